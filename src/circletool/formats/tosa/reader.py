"""A TOSA tree to the IR. Attributes stay those of the file's own version."""

from collections.abc import Mapping

import numpy as np

from circletool.errors import InvalidModelError, located
from circletool.formats.flatbuffer import Schema, Tree
from circletool.formats.flatbuffer.options import leftovers, plain_options
from circletool.formats.tosa.implied import require_implied_inputs
from circletool.formats.tosa.types import CLAMP_BOUNDS, DTYPES, read_number
from circletool.ir import Array, DType, Graph, Network, Operator, Tensor, storage

MAIN = "main"
_CONSTANT_KINDS = ("CONST", "CONST_SHAPE")
_NO_BYTES = np.zeros(0, np.uint8)

# The fields that the IR has a place for; the others go to `extras`.
_TAKEN = {
    "TosaGraph": frozenset({"regions"}),
    "TosaBasicBlock": frozenset({"name", "operators", "tensors", "inputs", "outputs", "shapes"}),
    "TosaTensor": frozenset({"name", "shape", "type", "data", "variable"}),
    "TosaShape": frozenset({"name", "rank", "data"}),
    "TosaOperator": frozenset({"op", "attribute_type", "attribute", "inputs", "outputs"}),
}


def from_tree(tree: Tree, schema: Schema) -> Network:
    blocks = _named_blocks(tree)
    if not blocks:
        raise InvalidModelError("the graph has no block")
    graph_names = {block.get("name", ""): name for name, block in blocks} | {name: name for name, _ in blocks}
    graphs: list[Graph] = []
    variables: dict[str, Tensor] = {}
    for name, block in blocks:
        with located(f"block {name!r}"):
            graphs.append(_BlockReader(schema, graph_names, variables).graph(name, block))
    return Network("tosa", graphs, extras=_extras(tree, "TosaGraph", schema))


def _named_blocks(tree: Tree) -> list[tuple[str, Tree]]:
    """The main block, then the one that each other region starts at, under the region's name, then the rest."""
    entries, rest = [], []
    for region in tree.get("regions", ()):
        if blocks := region.get("blocks"):
            name = region.get("name", "")
            entry = next((block for block in blocks if block.get("name") == name), blocks[0])
            entries.append((name or entry.get("name", ""), entry))
            rest += [(block.get("name", ""), block) for block in blocks if block is not entry]
    return sorted(entries + rest, key=lambda named: named[0] != MAIN)


def _extras(table: Tree, name: str, schema: Schema) -> Tree:
    """Arm's tools write every string and vector, so an empty one says nothing."""
    found = leftovers(table, name, schema, _TAKEN[name])
    if "location" in found and not any(found["location"].values()):
        del found["location"]
    return {key: value for key, value in found.items() if not isinstance(value, str | np.ndarray) or len(value)}


class _BlockReader:
    def __init__(self, schema: Schema, graph_names: Mapping[str, str], variables: dict[str, Tensor]) -> None:
        self.schema, self.graph_names, self.variables = schema, graph_names, variables
        self.tensors: dict[str, Tensor] = {}

    def graph(self, name: str, block: Tree) -> Graph:
        for tensor in (*map(self.tensor, block.get("tensors", ())), *map(self.shape, block.get("shapes", ()))):
            if tensor.name in self.tensors:
                raise InvalidModelError(f"two tensors are named {tensor.name!r}")
            self.tensors[tensor.name] = self.shared(tensor) if tensor.is_variable else tensor
        graph = Graph(name, extras=_extras(block, "TosaBasicBlock", self.schema))
        graph.inputs, graph.outputs = self.named(block, "inputs"), self.named(block, "outputs")
        for index, table in enumerate(block.get("operators", ())):
            with located(f"operator {index} ({table['op']})"):
                operator = self.operator(table)
                if operator.kind in _CONSTANT_KINDS:
                    _define_constant(operator)
                else:
                    graph.operators.append(operator)
        for tensor in (*graph.inputs, *(tensor for operator in graph.operators for tensor in operator.outputs)):
            if not tensor.is_variable:
                tensor.data = None
        graph.tensors = list(self.tensors.values())
        return graph

    def shared(self, variable: Tensor) -> Tensor:
        """All blocks that declare a variable of one name use the same one."""
        first = self.variables.setdefault(variable.name, variable)
        if first.type != variable.type:
            raise InvalidModelError(f"the variable {variable.name!r} is {variable.type} here, but {first.type} before")
        if first.data is None:
            first.data = variable.data
        return first

    def named(self, table: Tree, side: str) -> list[Tensor]:
        for name in table.get(side, ()):
            if name not in self.tensors:
                if name not in self.variables:
                    raise InvalidModelError(f"its {side} name {name!r}, which is not a tensor of the block")
                self.tensors[name] = self.variables[name]
        return [self.tensors[name] for name in table.get(side, ())]

    def tensor(self, table: Tree) -> Tensor:
        stated = tuple(table["shape"].tolist()) if "shape" in table else ()
        dtype = DTYPES.get(table["type"], DType.UNKNOWN)
        tensor = Tensor(
            table.get("name", ""),
            dtype,
            tuple(1 if size == -1 else size for size in stated),
            is_variable=table["variable"],
            shape_signature=stated if -1 in stated else None,
            extras=_extras(table, "TosaTensor", self.schema),
        )
        if dtype is DType.UNKNOWN:
            tensor.extras["type"] = table["type"]
        tensor.data = self.data(table, tensor)
        return tensor

    def shape(self, table: Tree) -> Tensor:
        extras = _extras(table, "TosaShape", self.schema)
        tensor = Tensor(table.get("name", ""), DType.SHAPE, (table["rank"],), extras=extras)
        tensor.data = self.data(table, tensor)
        return tensor

    def data(self, table: Tree, tensor: Tensor) -> Array | None:
        """Without the padding that writers add."""
        data: Array = table.get("data", _NO_BYTES)
        if not data.size:
            return None
        if tensor.dtype is DType.SHAPE and self.schema.name == "tosa_0_80":
            return storage.pack(storage.unpack(data, DType.INT48, tensor.shape), DType.SHAPE)
        size = storage.stored_size(tensor.dtype, tensor.shape)
        return data[:size] if size is not None and 0 <= data.size - size < 8 else data

    def operator(self, table: Tree) -> Operator:
        kind = table["op"] if isinstance(table["op"], str) else f"UNKNOWN:{table['op']}"
        extras = _extras(table, "TosaOperator", self.schema)
        operator = Operator(kind, [*self.named(table, "inputs")], self.named(table, "outputs"), extras=extras)
        stored = table["attribute_type"] if "attribute" in table else "NONE"
        if self.schema.name == "tosa_0_80":
            operator.options = plain_options(table.get("attribute", {}), stored, self.schema)
        elif expected := self.schema.option_tables.get(kind):
            if stored != expected and self.schema.fields(expected):
                raise InvalidModelError(f"its attribute must be a {expected}, got {stored}")
            operator.options = plain_options(table["attribute"], expected, self.schema) if stored == expected else {}
            absent = (name for name, value in operator.options.items() if value is None)
            operator.options |= {name: () for name in absent if self.schema.fields(expected)[name].vector}
            require_implied_inputs(operator)
        elif stored != "NONE":
            extras |= {"attribute_type": stored, "attribute": table["attribute"]}
        self.interpret_options(operator)
        return operator

    def interpret_options(self, operator: Operator) -> None:
        options = operator.options
        for name, value in options.items():
            if name.endswith(("_graph", "_branch")):
                options[name] = self.graph_names.get(value, value)
            elif name in CLAMP_BOUNDS and operator.inputs:
                options[name] = read_number(value or b"", operator.present_inputs[0].dtype)
        if operator.kind == "CUSTOM":
            operator.kind = f"CUSTOM:{options.pop('operator_name', None) or ''}"
            operator.custom_options = options.pop("implementation_attrs", None) or b""


def _define_constant(operator: Operator) -> None:
    if operator.inputs or len(operator.outputs) != 1:
        raise InvalidModelError(
            f"it has {len(operator.inputs)} inputs and {len(operator.outputs)} outputs, but takes none and gives one"
        )
    (tensor,) = operator.outputs
    if operator.kind == "CONST_SHAPE" and tensor.dtype is not DType.SHAPE:
        raise InvalidModelError(f"its result must be a shape, got {tensor.type}")
    if tensor.data is None:
        tensor.data = _NO_BYTES
    if "location" in operator.extras:
        tensor.extras["location"] = operator.extras["location"]
