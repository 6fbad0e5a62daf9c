"""One graph, ready to run on inputs of one set of shapes."""

from collections.abc import Sequence
from contextvars import Context

import numpy as np

from circletool.backends.numpy.calls import LONG_LOOP
from circletool.errors import CircletoolError, located
from circletool.inference.findings import Places
from circletool.inference.operators import Bound, Inference
from circletool.ir import Array, Format, Tensor
from circletool.runtime.steps import Step, Values, make_step

KERNEL_SETTINGS = Context()
"""NumPy's settings for a run. Entering a copy of a context is far quicker than `np.errstate`."""
KERNEL_SETTINGS.run(np.seterr, all="ignore")
KERNEL_SETTINGS.run(np.setbufsize, LONG_LOOP)


def checked_operators(inference: Inference, places: Places) -> list[Bound]:
    """Finish the inference, or raise its first fault."""
    operators = []
    for index, bound in enumerate(inference):
        if bound.error:
            bound.error.locate(places.of_operator(index))
            raise bound.error
        operators.append(bound)
    return operators


def initial_state(tensor: Tensor, format: Format) -> Array:
    """TFLite Micro clears a variable whatever its buffer holds, and LiteRT refuses one that has a buffer."""
    if tensor.data is not None and (format == "tosa" or not tensor.is_variable):
        return tensor.values()
    tensor.type.check_size()
    zero_point = tensor.quantization.zero_point if tensor.quantization and tensor.dtype.is_integer else 0
    return np.full(tensor.shape, np.int64(zero_point)).astype(tensor.dtype.numpy)


class Program:
    def __init__(self, inference: Inference, places: Places, state: dict[Tensor, Array]) -> None:
        graph = inference.graph
        self.inference, self.places, self.state = inference, places, state
        self.operators = checked_operators(inference, places)
        self.indices = graph.indices()
        self.inputs = [self.indices[tensor] for tensor in graph.inputs]
        self.outputs = [self.indices[tensor] for tensor in graph.outputs]
        self.variables = [
            (self.indices[tensor], tensor, initial_state(tensor, inference.host.format))
            for tensor in inference.variables
        ]
        self.constants: Values = [None] * (len(graph.tensors) + 1)
        self._load_constants(graph.outputs)

        live = [(index, bound) for index, bound in enumerate(self.operators) if not bound.folded]
        last_use = {
            t: index for index, bound in live for t in (*bound.operator.present_inputs, *bound.operator.outputs)
        }
        expired: dict[int, list[int]] = {index: [] for index, _ in live}
        for tensor in last_use.keys() - {*graph.outputs, *inference.variables}:
            if not inference.operand(tensor).is_constant:
                expired[last_use[tensor]].append(self.indices[tensor])
        self.steps = [(index, self._step(index, bound), expired[index]) for index, bound in live]
        """Each with its operator's index, and the tensors that nothing needs after it."""

    def run(self, arrays: Sequence[Array], keep: bool = False) -> Values:
        """Every tensor's array if `keep`, and otherwise at least the outputs'."""
        values = self.constants.copy()
        for slot, array in zip(self.inputs, arrays, strict=True):
            values[slot] = array
        self._load_state(values)
        index = 0
        try:
            for index, step, expired in self.steps:  # noqa: B007 - the handler names the operator
                step(values)
                if not keep:
                    for slot in expired:
                        values[slot] = None
        except (CircletoolError, MemoryError):
            with located(self.places.of_operator(index)):
                raise
        self._store_state(values)
        return values

    def _load_state(self, values: Values) -> None:
        for slot, tensor, initial in self.variables:
            values[slot] = self.state.get(tensor, initial)

    def _store_state(self, values: Values) -> None:
        for slot, tensor, _ in self.variables:
            if values[slot] is not self.state.get(tensor):
                self.state[tensor] = np.array(values[slot])

    def _sharing_state(self, call: Step) -> Step:
        """A TOSA variable belongs to every graph that names it, so a callee and its caller see each other's writes."""

        def step(values: Values) -> None:
            self._store_state(values)
            self._load_state(values)
            before = [values[slot] for slot, _, _ in self.variables]
            call(values)
            for (slot, tensor, _), old in zip(self.variables, before, strict=True):
                if values[slot] is old:
                    values[slot] = self.state[tensor]

        return step

    def _load_constants(self, tensors: Sequence[Tensor | None]) -> None:
        for tensor in tensors:
            if tensor and (operand := self.inference.operand(tensor)).is_constant:
                self.constants[self.indices[tensor]] = operand.value

    def _step(self, index: int, bound: Bound) -> Step:
        operator, inference = bound.operator, self.inference
        assert bound.definition
        entries = bound.definition.inputs_for(len(operator.inputs))
        with located(self.places.of_operator(index)):
            self._load_constants(
                [t for t, entry in zip(operator.inputs, entries, strict=False) if entry.reaches_kernel]
            )
            step = make_step(
                bound,
                inference.operands_of(operator),
                [self.indices[tensor] if tensor else -1 for tensor in operator.inputs],
                [self.indices[tensor] for tensor in operator.outputs],
                inference.host,
            )
        return self._sharing_state(step) if self.variables and operator.callees else step
