"""Applies the rules to a model's main graph, and collects everything that TOSA cannot compute exactly."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from circletool.errors import InvalidModelError, UnsupportedError, advice, located, warn
from circletool.inference.findings import Places
from circletool.inference.operators import Bound
from circletool.inference.structure import require_sound
from circletool.ir import DType, Graph, Network, Operator, Tensor, TensorType
from circletool.numerics.runtimes import MICRO
from circletool.ops.operands import ValueNeededError
from circletool.runtime.interpreter import require_understood
from circletool.runtime.machine import Machine, stored_shapes
from circletool.transforms.emitting import NoEquivalentError, all_options, listed
from circletool.transforms.to_tosa import (  # noqa: F401 - importing registers the rules
    elementwise,
    floats,
    layout,
    movement,
    products,
    reductions,
    resizing,
    softmax,
    windows,
)
from circletool.transforms.to_tosa.emitter import Emitter
from circletool.transforms.to_tosa.names import tosa_names, unused
from circletool.transforms.to_tosa.rules import BY_KIND, BY_PRIMITIVE, Source

_TYPES = (DType.FLOAT32, DType.FLOAT16, DType.INT8, DType.INT16, DType.INT32, DType.BOOL)
_MOST_AXES = 6


def convert(network: Network, allow_inexact: bool = False) -> Network:
    """A TOSA network that computes what the main graph of `network` does, which is checked first."""
    conversion = _Conversion(network)
    with np.errstate(all="ignore"):
        graph = conversion.graph()
    faults = [f"TOSA has no equivalent of {listed(conversion.refusals)}"] if conversion.refusals else []
    differences = f"in TOSA, results can differ from TFLite Micro's: {listed(conversion.differences)}"
    if conversion.differences and not allow_inexact:
        faults.append(differences + advice("--allow-inexact", "; --allow-inexact accepts that"))
    if faults:
        raise UnsupportedError("; ".join(faults))
    if conversion.differences:
        warn(differences)
    if dynamic := [f"{x.name!r} is {x.type}" for x in network.main.inputs if x.dynamic_axes]:
        warn(f"dynamic dimensions take their stored sizes in TOSA, so {', '.join(dynamic)}")
    if others := [repr(signature.name) for signature in network.signatures if signature.graph]:
        warn(f"TOSA has one entry point, so it leaves out the signatures {', '.join(others)}")
    return Network("tosa", [graph])


def _unsupported_part(tensor: TensorType) -> str | None:
    if tensor.dtype not in _TYPES:
        return str(tensor.dtype)
    if tensor.rank > _MOST_AXES:
        return f"more than {_MOST_AXES} axes"
    return None if tensor.size else "an empty tensor"


class _Conversion:
    def __init__(self, network: Network) -> None:
        self.source = graph = network.main
        require_understood(network, graph)
        require_sound(network, graph)
        if None in (shapes := stored_shapes(graph)):
            raise UnsupportedError("TOSA needs a size for each dimension, but an input's stored shape has none")
        self.places, self.inference = Places(network, graph), Machine(network, MICRO).infer(graph, shapes)
        self.emit = Emitter(Machine(Network("tosa", []), MICRO))
        self.names = tosa_names(graph)
        self.taken = Counter(self.names.values())
        self.tensors: dict[Tensor, Tensor] = {}
        self.refusals: dict[str, list[str]] = defaultdict(list)
        self.differences: dict[str, list[str]] = defaultdict(list)
        """Like `refusals`, the places where each feature occurs."""

    def graph(self) -> Graph:
        inputs = [*map(self.tensor, self.source.inputs)]
        for index, bound in enumerate(self.inference):
            kind, place = bound.operator.kind, f"operator {index}"
            try:
                with located(self.places.of_operator(index)):
                    self.operator(bound)
            except NoEquivalentError as error:
                self.refusals[f"{kind} {error}".strip()].append(place)
            for difference in sorted(self.emit.differences):
                self.differences[f"{kind} {difference}"].append(place)
            self.emit.differences.clear()
            # What follows an operator that cannot run is judged by the shapes that the file declares.
            self.inference.guessed.clear()
        outputs = [*map(self.tensor, self.source.outputs)]
        if not self.refusals:
            for tensor in (*inputs, *outputs):
                if part := _unsupported_part(tensor.type):
                    self.refusals[f"a graph with {part}"].append(f"tensor {tensor.name!r}")
        for position, tensor in enumerate(outputs):
            if not self.refusals and (tensor in inputs or tensor in outputs[:position]):
                outputs[position] = self.emit("IDENTITY", tensor)
                outputs[position].name = unused(f"{tensor.name}_output", self.taken)
        graph = Graph("main", [], self.emit.operators, inputs, outputs)
        graph.tensors = list(dict.fromkeys(graph.used_tensors()))
        return graph

    def tensor(self, tensor: Tensor) -> Tensor:
        if tensor not in self.tensors:
            operand, name = self.inference.operand(tensor), self.names[tensor]
            self.tensors[tensor] = (
                Tensor.constant(name, operand.value, None if tensor.dtype not in _TYPES else tensor.dtype)
                if operand.is_constant
                else Tensor(name, tensor.dtype, operand.shape)
            )
        return self.tensors[tensor]

    def operator(self, bound: Bound) -> None:
        operator, emit = bound.operator, self.emit
        # After a refusal the shapes may be stale ones from the file, so a fault proves nothing.
        if isinstance(bound.error, InvalidModelError) and not self.refusals:
            raise bound.error
        if bound.folded:
            return
        first = len(emit.operators)
        try:
            results = self.results(bound)
        except ValueNeededError as error:
            raise NoEquivalentError(f"with non-constant {error}") from None
        except (InvalidModelError, UnsupportedError) as error:
            raise NoEquivalentError(f"where {error}") from None
        for output, value in zip(operator.outputs, results, strict=True):
            value = emit.reshape(value, self.inference.operand(output).shape)
            value = emit.cast(value, output.dtype) if output.dtype is DType.FLOAT16 else value
            value = emit("IDENTITY", value) if value.name or value.is_constant else value
            value.name, self.tensors[output] = self.names[output], value
        made = dict.fromkeys(x for new in emit.operators[first:] for x in (*new.present_inputs, *new.outputs))
        for number, tensor in enumerate(x for x in made if not x.name):
            tensor.name = unused(f"{self.names[operator.outputs[0]]}/{number}", self.taken)

    def results(self, bound: Bound) -> Sequence[Tensor]:
        operator, prepared, definition, primitive = bound.operator, bound.prepared, bound.definition, bound.primitive
        if any(tensor in self.inference.variables for tensor in operator.present_inputs):
            raise NoEquivalentError("with state")
        if bound.error:
            raise bound.error
        if not definition:
            raise NoEquivalentError
        if not prepared:
            raise NoEquivalentError("with a non-constant shape or parameter")
        bases = (BY_PRIMITIVE[base] for base in type(primitive).__mro__ if base in BY_PRIMITIVE)
        if primitive and (rule := next(bases, None)):
            roles = zip(operator.inputs, definition.inputs_for(len(operator.inputs)), strict=False)
            data = [x for x, role in roles if role.reaches_kernel][: len(primitive.inputs)]
            results = rule(self.emit, primitive, *self.operands(operator, data))
        elif rule := BY_KIND.get(operator.kind):
            operands, declared = self.inference.operands_of(operator), operator.outputs[0].type
            source = Source(operator.kind, operands, all_options(operator, definition), prepared, declared)
            results = rule(self.emit, source, *self.operands(operator, operator.inputs))
        elif prepared.reshapes:
            results = self.operands(operator, operator.inputs[:1])
        else:
            raise NoEquivalentError
        return [results] if isinstance(results, Tensor) else results

    def operands(self, operator: Operator, inputs: Sequence[Tensor | None]) -> list[Tensor]:
        """These inputs in TOSA, if it has the operator's types. float16 is computed in float32 and rounded once."""
        operands = [self.inference.operand(x) for x in (*operator.present_inputs, *operator.outputs)]
        if operator.kind in ("ARG_MAX", "ARG_MIN"):
            operands.pop()
        if part := next(filter(None, (_unsupported_part(x) for x in operands if not x.is_constant)), None):
            raise NoEquivalentError(f"with {part}")
        tensors = [self.tensor(x) for x in inputs if x]
        return [self.emit.cast(x, DType.FLOAT32) if x.dtype is DType.FLOAT16 else x for x in tensors]
