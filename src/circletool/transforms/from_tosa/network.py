"""Applies the lowering rules to each graph, and collects everything that has no circle equivalent."""

from collections import defaultdict

import numpy as np

from circletool.errors import InvalidModelError, UnsupportedError, located, warn
from circletool.inference.findings import Places
from circletool.inference.operators import Bound
from circletool.inference.structure import require_sound
from circletool.ir import DType, Graph, Network, Operator, Tensor
from circletool.numerics.runtimes import MICRO
from circletool.ops import TOSA
from circletool.ops.tosa.rules import FP8, MOVABLE
from circletool.runtime.machine import Machine, declared_shapes
from circletool.transforms.emitting import NoEquivalentError, all_options, listed
from circletool.transforms.from_tosa import convolutions, data_movement, elementwise
from circletool.transforms.from_tosa.emitter import Emitter

_RULES = elementwise.RULES | data_movement.RULES | convolutions.RULES
_NO_KERNELS = (DType.BFLOAT16, *FP8)
_CARRIED = tuple(dtype for dtype in MOVABLE if dtype not in _NO_KERNELS)
_CALLS = {
    "COND_IF": ("IF", {"then_graph": "then_subgraph_index", "else_graph": "else_subgraph_index"}),
    "WHILE_LOOP": ("WHILE", {"cond_graph": "cond_subgraph_index", "body_graph": "body_subgraph_index"}),
}


def lower(network: Network) -> Network:
    """A circle network that computes what the TOSA `network` does, which is checked first."""
    lowering = _Lowering(network)
    with np.errstate(all="ignore"):
        graphs = [_GraphLowering(lowering, graph).lowered() for graph in lowering.graphs]
    if lowering.refusals:
        raise UnsupportedError(f"circle and tflite have no exact equivalent of {listed(lowering.refusals)}")
    if lowering.nan_sensitive_kinds:
        kinds = ", ".join(sorted(lowering.nan_sensitive_kinds))
        warn(f"circle and tflite leave open what {kinds} do with NaN; the results are the same for all other values")
    return Network("circle", graphs)


class _Lowering:
    def __init__(self, network: Network) -> None:
        self.network, self.graphs = network, network.reachable(network.main)
        self.source, self.target = Machine(network, MICRO), Machine(Network("circle", []), MICRO)
        self.refusals: dict[str, list[str]] = defaultdict(list)
        """For each feature that has no equivalent, the places where it occurs."""
        self.nan_sensitive_kinds: set[str] = set()

    def index(self, name: str) -> int:
        return self.graphs.index(self.network.graph(name) or self.network.main)


class _GraphLowering:
    def __init__(self, whole: _Lowering, graph: Graph) -> None:
        self.whole, self.graph, self.emit = whole, graph, Emitter(whole.target)
        require_sound(whole.network, graph)
        if None in (shapes := declared_shapes(graph)):
            raise UnsupportedError("a TOSA graph with a dynamic dimension cannot be converted")
        self.places = Places(whole.network, graph)
        self.inference = whole.source.infer(graph, shapes)
        self.tensors: dict[Tensor, Tensor] = {}

    def lowered(self) -> Graph:
        graph = self.graph
        for index, bound in enumerate(self.inference):
            # TOSA's declared shapes are binding, so what follows an unknown operator can be checked too.
            self.inference.guessed.clear()
            try:
                with located(self.places.of_operator(index)):
                    self.operator(bound)
            except NoEquivalentError as error:
                what = f"{bound.operator.kind} {error}".strip()
                self.whole.refusals[what].append(self.whole.network.place(graph, f"operator {index}"))
        for tensor in (*graph.inputs, *graph.outputs):
            if tensor.dtype not in _CARRIED or tensor.is_variable:
                what = "a variable" if tensor.is_variable else f"the type {tensor.dtype}"
                self.whole.refusals[what].append(self.whole.network.place(graph, f"tensor {tensor.name!r}"))
        inputs, outputs = [*map(self.tensor, graph.inputs)], [*map(self.tensor, graph.outputs)]
        lowered = Graph(graph.name, [], self.emit.operators, inputs, outputs)
        lowered.tensors = list(dict.fromkeys(lowered.used_tensors()))
        for index, tensor in enumerate(lowered.tensors):
            tensor.name = tensor.name or f"{'constant' if tensor.is_constant else 'intermediate'}_{index}"
        return lowered

    def tensor(self, tensor: Tensor) -> Tensor:
        if tensor not in self.tensors:
            operand = self.inference.operand(tensor)
            self.tensors[tensor] = (
                Tensor.constant(tensor.name, operand.value, tensor.dtype)
                if operand.is_constant and tensor.dtype in (*_CARRIED, DType.SHAPE)
                else Tensor(tensor.name, tensor.dtype, operand.shape)
            )
        return self.tensors[tensor]

    def operator(self, bound: Bound) -> None:
        operator = bound.operator
        if isinstance(bound.error, InvalidModelError):
            raise bound.error
        if bound.folded:
            return
        if operator.kind not in _RULES.keys() | _CALLS.keys():
            raise NoEquivalentError
        if any(tensor.is_variable for tensor in (*operator.present_inputs, *operator.outputs)):
            raise NoEquivalentError("on a variable")
        if bound.error:
            raise NoEquivalentError(f"where {bound.error}")
        if not bound.prepared:
            raise NoEquivalentError("with a non-constant parameter")
        if narrow := [x.dtype for x in (*operator.present_inputs, *operator.outputs) if x.dtype in _NO_KERNELS]:
            raise NoEquivalentError(f"on {narrow[0]}")
        if operator.kind in _CALLS:
            self.call(operator)
        elif (dtype := operator.present_inputs[0].dtype) not in _CARRIED:
            raise NoEquivalentError(f"on {dtype}")
        elif operator.options.get("input_unsigned"):
            raise NoEquivalentError("with input_unsigned")
        else:
            self.apply_rule(operator)

    def call(self, operator: Operator) -> None:
        kind, names = _CALLS[operator.kind]
        options = {new: self.whole.index(operator.options[old]) for old, new in names.items()}
        inputs, outputs = map(self.tensor, operator.present_inputs), map(self.tensor, operator.outputs)
        self.emit.operators.append(Operator(kind, [*inputs], [*outputs], options))

    def apply_rule(self, operator: Operator) -> None:
        emit, declared = self.emit, self.tensor(operator.outputs[0])
        options = all_options(operator, TOSA.definitions[operator.kind])
        if "nan_mode" in options and operator.present_inputs[0].dtype.is_float:
            if options["nan_mode"] == "IGNORE":
                raise NoEquivalentError("that ignores NaN")
            self.whole.nan_sensitive_kinds.add(operator.kind)
        first = len(emit.operators)
        # The runtimes have few kernels for float16. TOSA lets it be computed in float32 and rounded once.
        inputs = [x and self.tensor(x) for x in operator.inputs]
        inputs = [emit.cast(x, DType.FLOAT32) if x and x.dtype is DType.FLOAT16 else x for x in inputs]
        value = _RULES[operator.kind](emit, *inputs, **options, dtype=declared.dtype, shape=declared.shape)
        value = emit.cast(value, declared.dtype)
        if len(emit.operators) == first:
            value = emit.reshape(value, value.shape)
        value.name = declared.name
        self.tensors[operator.outputs[0]] = value
