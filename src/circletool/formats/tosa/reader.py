"""Converts a decoded TOSA FlatBuffer to the IR. Attributes stay those of the file's own version."""

import numpy as np

from circletool.errors import InvalidModelError, located
from circletool.formats.flatbuffer import Schema, Tree
from circletool.formats.flatbuffer.options import leftovers, plain_options
from circletool.formats.tosa.default_inputs import require_default_inputs
from circletool.formats.tosa.scopes import Scope
from circletool.formats.tosa.types import CLAMP_BOUNDS, DTYPES, read_number
from circletool.ir import Array, DType, Graph, Network, Operator, Tensor, storage
from circletool.limits import limits

MAIN = "main"
_CONSTANT_KINDS = ("CONST", "CONST_SHAPE")
_NO_BYTES = np.zeros(0, np.uint8)

# The fields that the IR has a place for; the others go to `extras`.
_IR_FIELDS = {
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
    reader = _Reader(schema, blocks)
    graphs = [reader.scope(index, None, 0).graph for index in range(len(blocks))]
    return Network("tosa", graphs, extras=_extras(tree, "TosaGraph", schema))


def _named_blocks(tree: Tree) -> list[tuple[str, Tree]]:
    """The main block, then each other region's entry block under the region's name, then the remaining blocks."""
    entries, rest = [], []
    for region in tree.get("regions", ()):
        if blocks := region.get("blocks"):
            name = region.get("name", "")
            entry = next((block for block in blocks if block.get("name") == name), blocks[0])
            entries.append((name or entry.get("name", ""), entry))
            rest += [(block.get("name", ""), block) for block in blocks if block is not entry]
    return sorted(entries + rest, key=lambda named: named[0] != MAIN)


def _extras(table: Tree, name: str, schema: Schema) -> Tree:
    """Arm's tools write every string and vector, so empty ones are dropped."""
    found = leftovers(table, name, schema, _IR_FIELDS[name])
    if "location" in found and not any(found["location"].values()):
        del found["location"]
    return {key: value for key, value in found.items() if not isinstance(value, str | np.ndarray) or len(value)}


class _Reader:
    def __init__(self, schema: Schema, blocks: list[tuple[str, Tree]]) -> None:
        self.schema, self.blocks = schema, blocks
        last_first = list(enumerate(blocks))[::-1]
        self.indices = {block.get("name", ""): index for index, (_, block) in last_first}
        self.indices |= {name: index for index, (name, _) in last_first}
        self.scopes: dict[int, Scope] = {}
        self.variables: dict[str, Tensor] = {}

    def scope(self, index: int, caller: Scope | None, depth: int) -> Scope:
        """A block is read when it is first called, so that it can see its caller's tensors."""
        if index not in self.scopes:
            limits.check("subgraph_depth", depth, "depth of subgraph calls")
            name, block = self.blocks[index]
            graph = Graph(name, extras=_extras(block, "TosaBasicBlock", self.schema))
            self.scopes[index] = scope = Scope(graph, caller)
            with located(f"block {name!r}"):
                self.fill(scope, block)
            for operator in graph.operators:
                keys = [key for key in operator.options if key.endswith(("_graph", "_branch"))]
                called = {key: self.indices[name] for key in keys if (name := operator.options[key]) in self.indices}
                callees = {key: self.scope(number, scope, depth + 1) for key, number in called.items()}
                operator.options |= {key: callee.graph.name for key, callee in callees.items()}
                scope.pass_captures(operator, list(callees.values()))
        return self.scopes[index]

    def fill(self, scope: Scope, block: Tree) -> None:
        graph = scope.graph
        for tensor in (*map(self.tensor, block.get("tensors", ())), *map(self.shape, block.get("shapes", ()))):
            scope.declare(self.shared(tensor) if tensor.is_variable else tensor)
        graph.inputs, graph.outputs = ([*map(scope.find, block.get(side, ()))] for side in ("inputs", "outputs"))
        for index, table in enumerate(block.get("operators", ())):
            with located(f"operator {index} ({table['op']})"):
                operator = self.operator(table, scope)
                if operator.kind in _CONSTANT_KINDS:
                    _define_constant(operator)
                else:
                    graph.operators.append(operator)
        # A block's input may carry stale data.
        for tensor in (*graph.inputs, *(tensor for operator in graph.operators for tensor in operator.outputs)):
            if not tensor.is_variable:
                tensor.data = None

    def shared(self, variable: Tensor) -> Tensor:
        """All blocks that declare a variable of one name use the same one."""
        first = self.variables.setdefault(variable.name, variable)
        if first.type != variable.type:
            raise InvalidModelError(f"the variable {variable.name!r} is {variable.type} here, but {first.type} before")
        if first.data is None:
            first.data = variable.data
        return first

    def tensor(self, table: Tree) -> Tensor:
        stated = tuple(table["shape"].tolist()) if "shape" in table else ()
        # Without their scales, the values of a block-scaled tensor mean nothing.
        is_scaled = table.get("scale_type", "UNKNOWN") != "UNKNOWN"
        dtype = DType.UNKNOWN if is_scaled else DTYPES.get(table["type"], DType.UNKNOWN)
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
        """The tensor's bytes, without the padding that writers add."""
        data: Array = table.get("data", _NO_BYTES)
        if not data.size:
            return None
        if tensor.dtype is DType.SHAPE and self.schema.name == "tosa_0_80":
            return storage.pack(storage.unpack(data, DType.INT48, tensor.shape), DType.SHAPE)
        size = storage.stored_size(tensor.dtype, tensor.shape)
        return data[:size] if size is not None and 0 <= data.size - size < 8 else data

    def operator(self, table: Tree, scope: Scope) -> Operator:
        kind = table["op"] if isinstance(table["op"], str) else f"UNKNOWN:{table['op']}"
        extras = _extras(table, "TosaOperator", self.schema)
        inputs, outputs = (map(scope.find, table.get(side, ())) for side in ("inputs", "outputs"))
        operator = Operator(kind, [*inputs], [*outputs], extras=extras)
        stored = table["attribute_type"] if "attribute" in table else "NONE"
        if self.schema.name == "tosa_0_80":
            operator.options = plain_options(table.get("attribute", {}), stored, self.schema)
        elif expected := self.schema.option_tables.get(kind):
            if stored != expected and self.schema.fields(expected):
                raise InvalidModelError(f"its attribute must be a {expected}, got {stored}")
            operator.options = plain_options(table["attribute"], expected, self.schema) if stored == expected else {}
            absent = (name for name, value in operator.options.items() if value is None)
            operator.options |= {name: () for name in absent if self.schema.fields(expected)[name].vector}
            require_default_inputs(operator)
        elif stored != "NONE":
            extras |= {"attribute_type": stored, "attribute": table["attribute"]}
        _interpret_options(operator)
        return operator


def _interpret_options(operator: Operator) -> None:
    options = operator.options
    for name in CLAMP_BOUNDS:
        if name in options and operator.inputs:
            options[name] = read_number(options[name] or b"", operator.present_inputs[0].dtype)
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
