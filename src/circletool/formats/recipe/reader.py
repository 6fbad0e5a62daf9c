"""Reads a recipe. Like ONE's tools it checks no shape and no type, so that invalid models can be written down too."""

import io
from collections.abc import Iterator

from circletool.formats.flatbuffer import load_schema
from circletool.formats.recipe.custom import read_custom_block
from circletool.formats.recipe.operands import OperandReader
from circletool.formats.recipe.options import read_block
from circletool.formats.recipe.syntax import Value, parse, suggestion
from circletool.formats.recipe.vocabulary import FORMAT_COMMENT, kind_of, type_names
from circletool.ir import Format, Graph, Network, Operator, Signature, Tensor

_GRAPH_FIELDS = ("operand", "operation", "input", "output", "name")
_OPERATION_FIELDS = ("type", "input", "output", "version", "custom_code", "custom_options", "intermediate")


def from_recipe(text: str) -> Network:
    recipe = parse(io.StringIO(text, newline=None).read())
    recipe.fields((*_GRAPH_FIELDS, "version", "graph", "signature_def", "ext_offset"))
    for block in recipe.many("graph"):
        block.fields(_GRAPH_FIELDS)
    blocks = [recipe, *recipe.many("graph")]
    is_circle = text.lstrip().startswith(FORMAT_COMMENT) or any(used for b in blocks for used in _circle_features(b))
    format: Format = "circle" if is_circle else "tflite"
    operands = OperandReader(load_schema(format))
    readers = [_GraphReader(block, number, operands) for number, block in enumerate(blocks)]
    graphs = [reader.graph for reader in readers]
    _share_versions([operator for graph in graphs for operator in graph.operators])
    return Network(format, graphs, signatures=[_signature(block, readers) for block in recipe.many("signature_def")])


def _circle_features(graph: Value) -> Iterator[bool]:
    """For each name in the graph that could show it, whether only circle has that name."""
    tflite = load_schema("tflite").enums
    # tflite has gained UINT4, but of ONE's tools only circlechef knows it.
    types = {"UINT4", *(load_schema("circle").enums["TensorType"].keys() - tflite["TensorType"].keys())}
    for operand in graph.many("operand"):
        yield bool(operand.many("mx_quant"))
        yield from (x.word in types for x in operand.many("type"))
    for operation in graph.many("operation"):
        yield _kind(operation).partition(":")[0] not in tflite["BuiltinOperator"]
        block = _options_block(operation)
        yield block is not None and bool(block.many("adjoint_lhs") or block.many("adjoint_rhs"))


def _kind(operation: Value) -> str:
    if (code := operation.optional("custom_code")) and code.text():
        return f"CUSTOM:{code.text()}"
    name = operation.required("type")
    if (kind := kind_of(name.text())) is None:
        raise name.fault(f"there is no operation {name.text()!r:.60}{suggestion(name.text(), type_names())}")
    if kind == "CUSTOM":
        raise name.fault("a Custom operation needs a custom_code")
    return kind


def _options_block(operation: Value) -> Value | None:
    keys = [key for key in operation.fields() if key.endswith("_options") and key not in _OPERATION_FIELDS]
    operation.fields((*_OPERATION_FIELDS, *keys))
    for extra in keys[1:]:
        raise operation.many(extra)[0].fault(f"operation has both {keys[0]:.60} and {extra:.60}")
    return operation.optional(keys[0]) if keys else None


def _share_versions(operators: list[Operator]) -> None:
    """ONE writes one operator code for each kind, with the highest version that the recipe states."""
    highest = {operator.kind: operator.version for operator in sorted(operators, key=lambda each: each.version)}
    for operator in operators:
        operator.version = highest[operator.kind]


class _GraphReader:
    def __init__(self, block: Value, number: int, operands: OperandReader) -> None:
        self.schema, name = operands.schema, block.optional("name")
        self.graph = Graph(name.text() if name else f"sub_{number}" if number else "main")
        self.named: dict[str, Tensor] = {}
        for operand in block.many("operand"):
            tensor = operands.tensor(operand, number)
            if self.named.setdefault(tensor.name, tensor) is not tensor:
                raise operand.fault(f"two operands are named {tensor.name!r:.60}")
            self.graph.tensors.append(tensor)
        self.graph.operators = [self.operator(operation) for operation in block.many("operation")]
        self.graph.inputs, self.graph.outputs = self.tensors(block, "input"), self.tensors(block, "output")

    def tensor(self, reference: Value) -> Tensor:
        if (name := reference.text()) not in self.named:
            raise reference.fault(f"no operand is named {name!r:.60}{suggestion(name, self.named)}")
        return self.named[name]

    def tensors(self, block: Value, key: str) -> list[Tensor]:
        return [self.tensor(reference) for reference in block.many(key)]

    def operator(self, operation: Value) -> Operator:
        kind, block, version = _kind(operation), _options_block(operation), operation.optional("version")
        inputs = [self.tensor(x) if x.text() or "" in self.named else None for x in operation.many("input")]
        operator = Operator(
            kind, inputs, self.tensors(operation, "output"), version=version.integer() if version else 1
        )
        operator.intermediates = self.tensors(operation, "intermediate")
        stored = operation.optional("custom_options")
        if not kind.startswith("CUSTOM:"):
            operator.options, operator.extras = read_block(block, kind, self.schema)
        elif stored is None:
            operator.custom_options = read_custom_block(block, kind.removeprefix("CUSTOM:"), self.schema)
        elif block is not None:
            raise block.fault(f"operation has both custom_options and {block.key:.60}")
        if stored is not None:
            operator.custom_options = stored.data()
        return operator


def _signature(block: Value, readers: list[_GraphReader]) -> Signature:
    block.fields(("signature_key", "subgraph_index", "inputs", "outputs"))
    key, index = block.optional("signature_key"), block.optional("subgraph_index")
    signature = Signature(key.text() if key else "", index.integer("I") if index else 0, {}, {})
    if signature.graph >= len(readers):
        raise (index or block).fault(f"there is no subgraph {signature.graph}, only {len(readers)} in all")
    for side, named in (("inputs", signature.inputs), ("outputs", signature.outputs)):
        for entry in block.many(side):
            entry.fields(("name", "tensor", "tensor_index"))
            named[entry.required("name").text()] = _mapped_tensor(entry, readers[signature.graph])
    return signature


def _mapped_tensor(entry: Value, reader: _GraphReader) -> Tensor:
    if reference := entry.optional("tensor"):
        return reader.tensor(reference)
    index, tensors = entry.required("tensor_index"), reader.graph.tensors
    if (number := index.integer("I")) >= len(tensors):
        raise index.fault(f"there is no tensor {number}, only {len(tensors)} in all")
    return tensors[number]
