"""Lists the differences between two models, independent of their formats and the order of their tensors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from circletool.analysis.changes import Aspect, Change, change, tensor_changes
from circletool.analysis.pairing import canonical, options_in_effect, pair_operators, pair_tensors
from circletool.formats.circle import appended
from circletool.formats.circle.reader import NEWER_FIELDS
from circletool.inference.findings import Places
from circletool.ir import DType, Graph, Network, Operator, Signature, Tensor
from circletool.ir.graph import require_network

INCIDENTAL: tuple[Aspect, ...] = ("names", "metadata", "order")
"""The aspects that do not affect a model's results."""


@dataclass(frozen=True, slots=True)
class Difference:
    aspect: Aspect
    place: str
    """The location in the first model, or in the second for something that exists only there."""
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


def diff(first: Network, second: Network, *, strict: bool = False) -> list[Difference]:
    """Differences in structure, options, quantization and weights; if `strict`, also in names, metadata and order."""
    require_network(first)
    require_network(second)
    found = [Difference(aspect, "the model", message) for aspect, message in _model_changes(first, second)]
    found += _signature_differences(first, second)
    for one, other in zip(first.graphs, second.graphs, strict=False):
        found += _GraphDiff(Places(first, one), Places(second, other))
    return [difference for difference in found if strict or difference.aspect not in INCIDENTAL]


def _model_changes(first: Network, second: Network) -> Iterator[Change]:
    yield from change("structure", "subgraphs", len(first.graphs), len(second.graphs))
    yield from change("metadata", "description", repr(first.description), repr(second.description))
    yield from change("names", "signatures", _signatures(first), _signatures(second))
    one, other = ({entry.name: entry.data.tobytes() for entry in model.metadata} for model in (first, second))
    for name in one | other:
        if one.get(name) != other.get(name):
            state = "added" if name not in one else "removed" if name not in other else "changed"
            yield "metadata", f"metadata {name!r} {state}"
    if first.archive != second.archive:
        yield "metadata", "other appended files"
    if _unknown_bytes(first) != _unknown_bytes(second):
        yield "structure", "other bytes of unknown purpose after the FlatBuffer"
    newer = (model.extras.get(NEWER_FIELDS) for model in (first, second))
    yield from change("structure", "fields newer than our schema", *newer)
    yield from _uninterpreted_changes(first.extras, second.extras)


def _uninterpreted_changes(one: dict[str, Any], other: dict[str, Any]) -> Iterator[Change]:
    """Among the extras of a model or a graph, those that may decide its results."""
    for name in one | other:
        if name.startswith(("#", "external_buffer")):
            yield from change("structure", f"stored {name}", canonical(one.get(name)), canonical(other.get(name)))


def _unknown_bytes(model: Network) -> list[bytes]:
    """The zeros around each part may be padding, which depends on where the part lies."""
    return [data.tobytes().strip(b"\0") for data in appended.appended_to(model).unknown.values()]


def _signatures(model: Network) -> dict[str, Any]:
    return {
        entry.name: (entry.graph, *({key: t.name for key, t in side.items()} for side in (entry.inputs, entry.outputs)))
        for entry in model.signatures
    }


def _signature_differences(first: Network, second: Network) -> Iterator[Difference]:
    """A name that both models have must mean the same in both, or the same call gives other results."""
    others = {entry.name: entry for entry in second.signatures}
    pairs = [(entry, others[entry.name]) for entry in first.signatures if entry.name in others]
    if not pairs and len(first.signatures) == len(second.signatures) == 1:
        # A model's only signature is called without its name.
        pairs = [(first.signatures[0], second.signatures[0])]
    for one, other in pairs:
        ours, theirs = _bindings(first, one), _bindings(second, other)
        for what in (what for what in ours if what in theirs):
            for aspect, message in change("structure", what, ours[what], theirs[what]):
                yield Difference(aspect, f"signature {one.name!r}", message)


def _bindings(model: Network, signature: Signature) -> dict[str, str]:
    graph = model.graph(signature.graph) or Graph()
    bindings = {"subgraph": str(signature.graph)}
    for role, named, tensors in (
        ("input", signature.inputs, graph.inputs),
        ("output", signature.outputs, graph.outputs),
    ):
        for name, tensor in named.items():
            bindings[f"{name!r} is {role}"] = str(tensors.index(tensor)) if tensor in tensors else repr(tensor.name)
    return bindings


class _GraphDiff:
    def __init__(self, first: Places, second: Places) -> None:
        self.first, self.second = first, second
        self.operators = pair_operators(first.graph, second.graph)
        self.tensors = pair_tensors(first.graph, second.graph, self.operators)
        self.paired_in_second = set(self.tensors.values())
        self.origins = _origins(first.graph) | _origins(second.graph)

    def __iter__(self) -> Iterator[Difference]:
        one, other = self.first.graph, self.second.graph
        place = self.first.network.place(one, "the graph")
        yield from (Difference(aspect, place, message) for aspect, message in self._graph_changes(one, other))
        for index, operator in enumerate(one.operators):
            for aspect, message in self._operator_changes(operator, self.operators.get(operator)):
                yield Difference(aspect, self.first.of_operator(index), message)
        paired = set(self.operators.values())
        for index, operator in enumerate(other.operators):
            if operator not in paired:
                yield Difference("structure", self.second.of_operator(index), "only in the second model")

    def _graph_changes(self, one: Graph, other: Graph) -> Iterator[Change]:
        yield from change("names", "name", repr(one.name), repr(other.name))
        yield from change("structure", "data format", one.data_format, other.data_format)
        yield from _uninterpreted_changes(one.extras, other.extras)
        yield from self._results("input", one.inputs, other.inputs)
        yield from self._operands("output", one.outputs, other.outputs)
        unused = (len(set(graph.tensors) - set(graph.used_tensors())) for graph in (one, other))
        yield from change("metadata", "unused tensors", *unused)
        positions = {operator: index for index, operator in enumerate(other.operators)}
        moved = [(positions[self.operators[op]], _has_effects(op)) for op in one.operators if op in self.operators]
        if (with_effects := [position for position, effects in moved if effects]) != sorted(with_effects):
            yield "structure", "the operators that use state run in another order"
        elif moved != sorted(moved):
            yield "order", "the operators run in another order"

    def _operator_changes(self, one: Operator, other: Operator | None) -> Iterator[Change]:
        if other is None:
            yield "structure", "only in the first model"
            return
        yield from change("structure", "kind", one.kind, other.kind)
        if one.kind == other.kind:
            ours, theirs = options_in_effect(one), options_in_effect(other)
            for name in ours | theirs:
                yield from change("options", name, ours.get(name), theirs.get(name))
            yield from self._custom_changes(one, other)
            if canonical(one.extras) != canonical(other.extras):
                has_newer_field = any(name.startswith("#") for name in one.extras | other.extras)
                may_matter = has_newer_field or (not ours and one.kind.startswith("UNKNOWN"))
                yield "options" if may_matter else "metadata", "other stored fields"
            yield from change("metadata", "version", one.version, other.version)
        yield from self._operands("input", one.inputs, other.inputs)
        yield from self._results("intermediate", one.intermediates, other.intermediates)
        yield from self._results("output", one.outputs, other.outputs)

    def _custom_changes(self, one: Operator, other: Operator) -> Iterator[Change]:
        ours, theirs = appended.npu_code(self.first.network, one), appended.npu_code(self.second.network, other)
        if ours is None or theirs is None:
            yield from change("weights", "NPU code in the file", ours is not None, theirs is not None)
            same_options = one.custom_options == other.custom_options
        else:
            if not np.array_equal(ours, theirs):
                yield "weights", f"other NPU code ({ours.size:,} -> {theirs.size:,} bytes)"
            same_options = appended.options_without_offset(one) == appended.options_without_offset(other)
        if not same_options:
            yield "options", "other custom options"

    def _results(self, role: str, ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> Iterator[Change]:
        yield from change("structure", f"{role}s", len(ours), len(theirs))
        for position, (one, other) in enumerate(zip(ours, theirs, strict=False)):
            yield from tensor_changes(f"{role} {position} {one.name!r}", one, other)

    def _operands(self, role: str, ours: Sequence[Tensor | None], theirs: Sequence[Tensor | None]) -> Iterator[Change]:
        for position, (one, other) in enumerate(zip_longest(ours, theirs)):
            if one and other and one not in self.origins and other not in self.origins and self._can_pair(one, other):
                yield from tensor_changes(f"{role} {position} {one.name!r}", one, other)
            elif (one or other) and (not one or not other or self.tensors.get(one) is not other):
                yield "structure", f"{role} {position} is {self._origin(one)} -> {self._origin(other)}"

    def _can_pair(self, one: Tensor, other: Tensor) -> bool:
        """Equal constants may be stored once or twice, but state that is shared differs from state that is not."""
        if one.is_variable and other.is_variable:
            if one not in self.tensors and other not in self.paired_in_second:
                self.tensors[one] = other
                self.paired_in_second.add(other)
            return self.tensors.get(one) is other
        return True

    def _origin(self, tensor: Tensor | None) -> str:
        if tensor is None:
            return "absent"
        return self.origins.get(tensor) or f"the {'variable' if tensor.is_variable else 'constant'} {tensor.name!r}"


def _origins(graph: Graph) -> dict[Tensor, str]:
    origins = {tensor: f"the graph's input {position}" for position, tensor in enumerate(graph.inputs)}
    for index, operator in enumerate(graph.operators):
        origins |= {tensor: f"{tensor.name!r} of operator {index}" for tensor in operator.outputs}
    return origins


def _has_effects(operator: Operator) -> bool:
    stateful = any(tensor.is_variable or tensor.dtype is DType.RESOURCE for tensor in operator.present_inputs)
    return stateful or bool(operator.callees)
