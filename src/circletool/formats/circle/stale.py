"""Drops the metadata that an edit of the graphs makes stale.

Loading records, for each metadata entry that upstream defines, the facts about the graphs that it relies on. An entry
stays for as long as those hold. Entries of other names are opaque, and are kept.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

from circletool.errors import UnsupportedError, warn
from circletool.formats.circle import appended, buffers, compression, offline_plan
from circletool.ir import Metadata, Network
from circletool.ir.copying import AnyNetwork

_Facts: TypeAlias = frozenset[object]


def _operator_order(network: Network) -> _Facts:
    """One fact, which any insertion, removal or reordering changes."""
    graphs = (tuple((op.kind, *(y.name for y in op.outputs)) for op in graph.operators) for graph in network.graphs)
    return frozenset([tuple(graphs)])


def _operator_versions(network: Network) -> _Facts:
    return frozenset((operator.kind, operator.version) for graph in network.graphs for operator in graph.operators)


def _interface(network: Network) -> _Facts:
    """The main graph's inputs and outputs, except for their batch size."""
    sides = network.main.inputs, network.main.outputs
    # Names only tell apart the tensors of one side, so a lone input or output may be renamed.
    names = tuple(tensor.name for side in sides if len(side) > 1 for tensor in side)
    return frozenset([(names, *(tuple((t.dtype, t.shape[1:], t.quantization) for t in side) for side in sides))])


def _has_npu_code(network: Network) -> _Facts:
    return frozenset([any(op.kind == appended.DISPATCH_OP for graph in network.graphs for op in graph.operators)])


_RELIES_ON: dict[str, Callable[[Network], _Facts]] = {
    "model_control_dependencies": _operator_order,
    "rtmeta": _operator_order,
    "ONE_op_table": _operator_order,
    "ONE_execution_plan_table": _operator_order,
    "CIRCLE_TRAINING": _operator_order,
    "min_runtime_version": _operator_versions,
    "TFLITE_METADATA": _interface,
    "signature_defs_metadata": _interface,
    "LiteRtStamp": _has_npu_code,
}
"""An entry stays valid while its facts about the graphs are a subset of those recorded on loading."""
_MEMORY_PLANS = {offline_plan.METADATA_NAME: "`circletool plan`", "ONE_execution_plan_table": "ONE's execution planner"}
"""Metadata that holds memory offsets by tensor or operator index, and the tool that writes each."""
_DESCRIBES_TYPES = ("min_runtime_version", "CONVERSION_METADATA", "reduced_precision_support")
"""Metadata that states the model's types and the runtime version that they need."""
_HOLDS_FOR_ANY_PART = (
    *_DESCRIBES_TYPES,
    compression.METADATA_NAME,
    "LiteRtStamp",
    "ONE_source_table",
    "buffer_location",
    "debug_metadata",
    "keep_stablehlo_constant",
)


@dataclass(eq=False, slots=True)
class _LoadedEntry(Metadata):
    facts: _Facts


def note_loaded(network: Network) -> None:
    """Record what the entries of a newly loaded file rely on."""
    facts = {name: _RELIES_ON[name](network) for name in _RELIES_ON.keys() & {e.name for e in network.metadata}}
    network.metadata = [
        _LoadedEntry(entry.name, entry.data, facts[entry.name]) if entry.name in facts else entry
        for entry in network.metadata
    ]


def metadata_to_write(network: Network) -> list[Metadata]:
    """The entries that still hold. Users can change a model's graphs directly, with no call to an editor."""
    metadata = offline_plan.metadata_to_write(network)
    if len(metadata) < len(network.metadata):
        refuse_dropping_vela_plan(network)
    return _without(metadata, _outdated(network))


def drop_stale_metadata(network: Network, *, types_changed: bool = False) -> None:
    """Drop the buffer numbering and each entry that no longer holds. Every edit and transform calls this."""
    compression.require_decompressed(network)
    refuse_dropping_vela_plan(network)
    loaded = network.extras.pop(buffers.EXTRAS_KEY, buffers.LoadedBuffers())
    network.extras.pop("metadata_buffer", None)
    if size := sum(data.size for index in loaded.unused if (data := loaded.contents[index]) is not None):
        warn(f"{size:,} bytes in buffers that no tensor and no metadata entry uses were dropped")
    for name, tool in _MEMORY_PLANS.items():
        if any(entry.name == name for entry in network.metadata):
            warn(f"the memory plan ({name}) no longer holds and was dropped; {tool} makes a new one")
    metadata = [entry for entry in network.metadata if entry.name not in _MEMORY_PLANS]
    # An entry that was added after loading has no recorded facts, and operator indices rarely survive an edit.
    unchecked = (e for e in metadata if not isinstance(e, _LoadedEntry) and _RELIES_ON.get(e.name) is _operator_order)
    stale = {*_outdated(network), *(entry.name for entry in unchecked), *(_DESCRIBES_TYPES if types_changed else ())}
    network.metadata = _without(metadata, stale)


def drop_whole_model_metadata(piece: Network) -> None:
    """Like `drop_stale_metadata`, for a part that was cut out of a model."""
    # The piece leaves out most buffers, so the unused ones need no warning of their own.
    piece.extras.pop(buffers.EXTRAS_KEY, None)
    drop_stale_metadata(piece)
    piece.metadata = _without(piece.metadata, {entry.name for entry in piece.metadata} - set(_HOLDS_FOR_ANY_PART))
    if piece.archive:
        warn("the appended zip of associated files belongs to the whole model, and was left out")
    piece.archive = b""
    if (after := appended.appended_to(piece)).unknown:
        warn(f"{appended.describe_unknown(after)} were left out")
        piece.extras[appended.EXTRAS_KEY] = replace(after, unknown={})


def warn_left_out_of_tosa(network: Network) -> None:
    """What only tells a tflite runtime how to read the file needs no warning."""
    appended.warn_left_out(network, "TOSA")
    if any(key.startswith("#") for key in network.extras):
        warn("TOSA cannot hold a field of the model that is newer than our schema, so it is left out")
    for_runtime = (*_DESCRIBES_TYPES, *_MEMORY_PLANS, compression.METADATA_NAME, "buffer_location")
    if names := dict.fromkeys(repr(entry.name) for entry in network.metadata if entry.name not in for_runtime):
        warn(f"TOSA cannot hold metadata, so this is left out: {', '.join(names)}")


def graphs_alone(network: AnyNetwork) -> AnyNetwork:
    """A view without metadata and appended files, for a model that circletool makes for its own use or for a test."""
    compression.require_decompressed(network)
    extras = {key: value for key, value in network.extras.items() if key not in (buffers.EXTRAS_KEY, "metadata_buffer")}
    if appended.EXTRAS_KEY in extras:
        extras[appended.EXTRAS_KEY] = replace(appended.appended_to(network), unknown={})
    return replace(network, metadata=[], archive=b"", extras=extras)


def _outdated(network: Network) -> set[str]:
    loaded = (entry for entry in network.metadata if isinstance(entry, _LoadedEntry) and entry.name in _RELIES_ON)
    return {entry.name for entry in loaded if not _RELIES_ON[entry.name](network) <= entry.facts}


def _without(metadata: list[Metadata], stale: set[str]) -> list[Metadata]:
    if dropped := dict.fromkeys(repr(entry.name) for entry in metadata if entry.name in stale):
        warn(f"metadata that no longer describes the model was dropped: {', '.join(dropped)}")
    return [entry for entry in metadata if entry.name not in stale]


def refuse_dropping_vela_plan(network: Network) -> None:
    kinds = (operator.kind for graph in network.graphs for operator in graph.operators)
    if offline_plan.embedded(network) and offline_plan.ETHOS_U in kinds:
        raise UnsupportedError(
            "the change would invalidate Vela's memory plan, whose offsets are part of the Ethos-U command stream; "
            "change the original model and compile it again"
        )
