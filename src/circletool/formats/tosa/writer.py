"""Converts the IR to the tables of a TOSA 1.x FlatBuffer. Arm's reader needs every string and vector, even if empty."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

import numpy as np

from circletool.errors import InvalidModelError, UnsupportedError, located, warn
from circletool.formats.flatbuffer import Tree, load_schema
from circletool.formats.tosa.default_inputs import with_default_inputs
from circletool.formats.tosa.reader import MAIN
from circletool.formats.tosa.types import CLAMP_BOUNDS, SIGNED, TYPE_NAMES, usual_accumulator, write_number
from circletool.ir import DType, Graph, Network, Operator, Tensor, storage

T = TypeVar("T")

_VERSION = {"_major": 1, "_minor": 0, "_patch": 0, "_draft": False}
_SIGN_INDEPENDENT = frozenset(
    "COND_IF CONCAT GATHER IDENTITY PAD RESHAPE REVERSE SCATTER SELECT SLICE TILE TRANSPOSE WHILE_LOOP".split()  # noqa: SIM905
)


def to_tree(network: Network) -> Tree:
    if network.format != "tosa":
        raise UnsupportedError(f"a {network.format} model cannot be written as TOSA")
    others = network.graphs[1:]
    names = _unique_names({network.main: MAIN} | {graph: graph.name for graph in others}, "block")
    # Inputs, outputs and variables are looked up by name, so they have priority in keeping their names.
    variables = [tensor for graph in network.graphs for tensor in graph.tensors if tensor.is_variable]
    reserved_names = _unique_names(
        {t: t.name for t in (*network.main.inputs, *network.main.outputs, *variables)}, "tensor"
    )
    blocks = [_BlockWriter(network, graph, names, reserved_names).block() for graph in network.graphs]
    _warn_of_changes(network)
    return {"version": _VERSION, "regions": [{"name": b["name"], "blocks": [b]} for b in blocks]} | network.extras


def _unique_names(wanted: Mapping[T, str], stem: str) -> dict[T, str]:
    """The first item with a name keeps it, and later ones get a numeric suffix."""
    owners = {name: item for item, name in reversed(list(wanted.items())) if name}
    taken, names = set(owners), {}
    for number, (item, name) in enumerate(wanted.items()):
        if owners.get(name) is not item:
            name = f"{name or stem}_{number}"
            while name in taken:
                name += "_"
            taken.add(name)
        names[item] = name
    return names


def _warn_of_changes(network: Network) -> None:
    ends = dict.fromkeys((*network.main.inputs, *network.main.outputs))
    if changed := [f"{t.name!r} from {t.dtype} to {SIGNED[t.dtype]}" for t in ends if t.dtype in SIGNED]:
        warn(f"TOSA 1.0 has no unsigned types, so saving changes {', '.join(changed)}; the bits stay the same")
    results = (t for graph in network.graphs for op in graph.operators if op.kind == "RESHAPE" for t in op.outputs)
    if wide := next((tensor for tensor in results if tensor.dtype is DType.INT48), None):
        warn(f"TOSA 1.0 has no RESHAPE of int48, which {wide.name!r} needs; other tools may refuse the file")
    if any(tensor.quantization for graph in network.graphs for tensor in graph.tensors):
        warn("TOSA tensors have no scale or zero point, so saving leaves them out")


class _BlockWriter:
    def __init__(
        self, network: Network, graph: Graph, graph_names: Mapping[Graph, str], reserved_names: Mapping[Tensor, str]
    ) -> None:
        self.network, self.graph_names, self.name = network, graph_names, graph_names[graph]
        self.graph = graph = with_default_inputs(graph)
        self.schema = load_schema("tosa")
        reserved_first = sorted(graph.tensors, key=lambda tensor: tensor not in reserved_names)
        self.names = _unique_names(
            {tensor: reserved_names.get(tensor, tensor.name) for tensor in reserved_first}, "tensor"
        )

    def block(self) -> Tree:
        graph, operators = self.graph, []
        for index, operator in enumerate(graph.operators):
            with located(f"block {self.name!r}: operator {index} ({operator})"):
                operators.append(self.operator(operator))
        inputs = set(graph.inputs)
        constants = [self.constant(tensor) for tensor in graph.tensors if tensor.is_constant and tensor not in inputs]
        return {
            "name": self.name,
            "operators": constants + operators,
            "tensors": [self.tensor(tensor) for tensor in graph.tensors if not _is_shape(tensor)],
            "shapes": [self.shape(tensor) for tensor in graph.tensors if _is_shape(tensor)],
            "inputs": self.named(graph.inputs),
            "outputs": self.named(graph.outputs),
        } | graph.extras

    def named(self, tensors: Iterable[Tensor | None]) -> list[str]:
        names = []
        for tensor in tensors:
            if tensor is None:
                raise InvalidModelError("TOSA has no optional inputs, but one is absent")
            if tensor not in self.names:
                raise InvalidModelError(f"tensor {tensor.name!r} is used, but is not among its graph's tensors")
            names.append(self.names[tensor])
        return names

    def tensor(self, tensor: Tensor) -> Tree:
        dtype = SIGNED.get(tensor.dtype, tensor.dtype)
        if dtype not in TYPE_NAMES and "type" not in tensor.extras:
            raise UnsupportedError(f"tensor {tensor.name!r}: TOSA has no type {dtype}")
        return self.stored(tensor) | {
            "shape": tensor.shape_signature or tensor.shape,
            "type": tensor.extras.get("type", TYPE_NAMES.get(dtype)),
            "variable": tensor.is_variable,
            "variable_name": tensor.extras.get("variable_name", self.names[tensor] if tensor.is_variable else ""),
        }

    def shape(self, tensor: Tensor) -> Tree:
        return self.stored(tensor) | {"rank": tensor.shape[0]}

    def stored(self, tensor: Tensor) -> Tree:
        data = storage.pack(tensor.values(), tensor.dtype) if tensor.sparsity else tensor.data
        if data is None and tensor.is_variable:
            # It starts at zero here, whereas Arm's model refuses to read a variable that has no initial value.
            tensor.type.check_size()
            data = np.zeros(storage.stored_size(tensor.dtype, tensor.shape) or 0, np.uint8)
        extras = {key: value for key, value in tensor.extras.items() if key != "location"}
        return extras | {"name": self.names[tensor], "data": b"" if data is None else data}

    def constant(self, tensor: Tensor) -> Tree:
        extras = {key: value for key, value in tensor.extras.items() if key == "location"}
        return self.operator(Operator("CONST_SHAPE" if _is_shape(tensor) else "CONST", [], [tensor], extras=extras))

    def operator(self, operator: Operator) -> Tree:
        kind, _, detail = operator.kind.partition(":")
        table = {
            "op": int(detail) if kind == "UNKNOWN" and detail else kind,
            "inputs": self.named(operator.inputs),
            "outputs": self.named(operator.outputs),
            "location": {"text": ""},
        }
        _require_same_meaning_when_signed(operator)
        if name := self.schema.option_tables.get(kind):
            table |= {"attribute_type": name, "attribute": self.attribute(operator, name)}
        return table | operator.extras

    def attribute(self, operator: Operator, table_name: str) -> Tree:
        fields = self.schema.fields(table_name)
        empty = {name: () if field.vector else "" for name, field in fields.items() if not field.is_inline}
        options: Tree = empty | {name: value for name, value in operator.options.items() if value is not None}
        dtype = operator.present_inputs[0].dtype if operator.inputs else DType.UNKNOWN
        for name in fields:
            if name.endswith("_graph") and (callee := self.network.graph(options[name])):
                options[name] = self.graph_names[callee]
            elif name in CLAMP_BOUNDS and options[name] != ():
                options[name] = write_number(options[name], dtype, name)
            elif name == "acc_type":
                options.setdefault(name, usual_accumulator(operator.kind, dtype))
            elif name == "nan_mode":
                options.setdefault(name, "PROPAGATE")
        if operator.kind.startswith("CUSTOM:"):
            name = operator.kind.removeprefix("CUSTOM:")
            options |= {"operator_name": name, "implementation_attrs": operator.custom_options}
        return options


def _is_shape(tensor: Tensor) -> bool:
    return tensor.dtype is DType.SHAPE and len(tensor.shape) == 1


def _require_same_meaning_when_signed(operator: Operator) -> None:
    if operator.kind in _SIGN_INDEPENDENT or operator.kind == "CONST":
        return
    unsigned = [tensor for tensor in (*operator.present_inputs, *operator.outputs) if tensor.dtype in SIGNED]
    if operator.kind == "RESCALE":
        sides = {"input_unsigned": operator.present_inputs[:1], "output_unsigned": operator.outputs}
        unsigned = [t for flag, side in sides.items() for t in side if t in unsigned and not operator.options.get(flag)]
    if unsigned:
        raise UnsupportedError(f"TOSA 1.0 cannot express that {unsigned[0].name!r} is {unsigned[0].dtype} here")
