"""Writes a recipe, in ONE's own words wherever it has them."""

from itertools import count

from circletool.errors import InvalidModelError, UnsupportedError, warn
from circletool.formats.circle import appended, compression
from circletool.formats.circle.conversion import inexpressible
from circletool.formats.circle.reader import NEWER_FIELDS
from circletool.formats.circle.stale import refuse_dropping_vela_plan
from circletool.formats.flatbuffer import load_schema
from circletool.formats.recipe.custom import custom_block
from circletool.formats.recipe.operands import operand_entries
from circletool.formats.recipe.options import block_entries
from circletool.formats.recipe.syntax import Entries, lines, quoted, repeated
from circletool.formats.recipe.vocabulary import FORMAT_COMMENT, TOOL_TYPES, TOOLS, spelling, tool_spellings
from circletool.ir import Graph, Network, Operator, Signature, Tensor

_TFLCHEF_ONLY = ("is_variable", "sparsity")
_LISTED = 5


def to_recipe(network: Network) -> str:
    """The recipe of a circle or tflite model."""
    if network.format == "tosa":
        raise UnsupportedError("a recipe holds circle or tflite operators; convert the TOSA graph to those first")
    compression.require_decompressed(network)
    _refuse_lost_fields(network)
    writer = _Writer(network)
    if lacking := inexpressible(network, writer.schema):
        raise UnsupportedError(f"{network.format} cannot express {'; '.join(lacking)}")
    entries = writer.graph(network.main)
    entries += [("graph", writer.graph(graph)) for graph in network.graphs[1:]]
    entries += [("signature_def", writer.signature(signature)) for signature in network.signatures]
    text = "\n".join([*([FORMAT_COMMENT] if network.format == "circle" else []), *lines(entries), ""])
    writer.give_warnings()
    return text


def _refuse_lost_fields(network: Network) -> None:
    """Without any of these, the recipe would be of a model with other results."""
    refuse_dropping_vela_plan(network)
    appended.refuse_npu_code(network, "a recipe")
    extras = [network.extras]
    for graph in network.graphs:
        if graph.data_format != "CHANNELS_LAST":
            raise UnsupportedError(f"a recipe cannot express the data format {graph.data_format}")
        for x in graph.tensors:
            if "compression_type" in x.extras or "external_buffer" in x.extras:
                raise UnsupportedError(f"a recipe cannot hold {x.name!r}, which is compressed or in another file")
        extras += [graph.extras, *(x.extras for x in graph.tensors), *(op.extras for op in graph.operators)]
    if any(key.startswith("#") for fields in extras for key in (*fields, *fields.get("quantization", ()))):
        raise UnsupportedError("a recipe cannot express a field that is newer than our schema")
    if newer := network.extras.get(NEWER_FIELDS):
        raise UnsupportedError(f"{newer[0]} is newer than our schema and cannot be copied")


def _unique_names(graph: Graph) -> dict[Tensor, str]:
    """Operations refer to operands by name, so a tensor whose name is empty or taken is named after its index."""
    names: dict[Tensor, str] = {}
    owners = {tensor.name: tensor for tensor in reversed(graph.tensors) if tensor.name}
    for index, tensor in enumerate(graph.tensors):
        spare = (f"{tensor.name or 'tensor'}_{index}{'_' * extra}" for extra in count())
        keeps_name = owners.get(tensor.name) is tensor
        names[tensor] = tensor.name if keeps_name else next(name for name in spare if name not in owners)
        owners[names[tensor]] = tensor
    return names


class _Writer:
    def __init__(self, network: Network) -> None:
        self.network, self.format, self.schema = network, network.format, load_schema(network.format)
        self.names = {tensor: name for graph in network.graphs for tensor, name in _unique_names(graph).items()}
        self.beyond_tool: list[str] = []
        """What the recipe uses that circletool reads and ONE's tool does not."""

    def references(self, key: str, tensors: list[Tensor | None] | list[Tensor]) -> Entries:
        for tensor in tensors:
            if tensor is not None and tensor not in self.names:
                raise InvalidModelError(f"tensor {tensor.name!r} is used, but is not among its graph's tensors")
        return repeated(key, (quoted(self.names[tensor] if tensor else "") for tensor in tensors))

    def graph(self, graph: Graph) -> Entries:
        if any(tensor.data is not None for tensor in (*graph.inputs, *graph.outputs)):
            self.beyond_tool.append("a constant as a graph's input or output")
        return [
            *(("operand", self.operand(tensor)) for tensor in graph.tensors),
            *(("operation", self.operation(operator)) for operator in graph.operators),
            *self.references("input", graph.inputs),
            *self.references("output", graph.outputs),
            ("name", quoted(graph.name)),
        ]

    def operand(self, tensor: Tensor) -> Entries:
        entries = operand_entries(tensor, self.names[tensor])
        if tensor.dtype.name not in TOOL_TYPES[self.format]:
            self.beyond_tool.append(f"the type {tensor.dtype.name}")
        if min(tensor.shape, default=0) < 0:
            self.beyond_tool.append("a negative dimension")
        if self.format == "circle":
            self.beyond_tool += [key for key, _ in entries if key in _TFLCHEF_ONLY]
        return entries

    def operation(self, operator: Operator) -> Entries:
        family, _, name = operator.kind.partition(":")
        if family == "UNKNOWN":
            raise UnsupportedError(f"a recipe cannot express {operator.kind}, which is not in our schema")
        if operator.intermediates:
            self.beyond_tool.append("intermediate")
        return [
            ("type", quoted(spelling(family, self.format).type)),
            *(self.custom(name, operator.custom_options) if family == "CUSTOM" else self.builtin(operator)),
            *repeated("version", [operator.version] if operator.version != 1 else []),
            *self.references("input", operator.inputs),
            *self.references("output", operator.outputs),
            *self.references("intermediate", operator.intermediates),
        ]

    def builtin(self, operator: Operator) -> Entries:
        spelt = spelling(operator.kind, self.format)
        block = block_entries(operator, spelt.fields, self.schema)
        if operator.kind not in tool_spellings(self.format):
            self.beyond_tool.append(spelt.type)
        else:
            self.beyond_tool += [f"{spelt.type}'s {key}" for key, _ in block if key not in spelt.fields]
        # tflchef requires the block of a SQUEEZE even if it lists no axes.
        has_block = block or operator.kind == "SQUEEZE"
        entries: Entries = [(spelt.block, block)] if has_block else []
        return entries + (self.stored_options(operator.custom_options) if operator.custom_options else [])

    def custom(self, name: str, options: bytes) -> Entries:
        block = custom_block(name, options, self.schema)
        if self.format == "circle":
            self.beyond_tool.append("Custom")
        return [("custom_code", quoted(name)), *(self.stored_options(options) if block is None else block)]

    def stored_options(self, options: bytes) -> Entries:
        self.beyond_tool.append("custom_options")
        return [("custom_options", quoted(options))]

    def signature(self, signature: Signature) -> Entries:
        if self.format == "circle":
            self.beyond_tool.append("signature_def")
        entries: Entries = [("signature_key", quoted(signature.name)), ("subgraph_index", str(signature.graph))]
        for side, named in (("inputs", signature.inputs), ("outputs", signature.outputs)):
            entries += [(side, [("name", quoted(key)), *self.references("tensor", [x])]) for key, x in named.items()]
        return entries

    def give_warnings(self) -> None:
        appended.warn_left_out(self.network, "a recipe")
        if left_out := [f"the metadata {entry.name!r}" for entry in self.network.metadata]:
            warn(f"a recipe has no place for {_listed(left_out)}, so that is left out")
        if renamed := [repr(name) for tensor, name in self.names.items() if name != tensor.name]:
            warn(f"a recipe needs a unique name for each tensor, so it has the new names {_listed(renamed)}")
        if self.beyond_tool:
            warn(f"circletool reads this recipe, but ONE's {TOOLS[self.format]} lacks {_listed(self.beyond_tool)}")


def _listed(items: list[str]) -> str:
    distinct = list(dict.fromkeys(items))
    return ", ".join(distinct[:_LISTED]) + (f" and {len(distinct) - _LISTED} more" if distinct[_LISTED:] else "")
