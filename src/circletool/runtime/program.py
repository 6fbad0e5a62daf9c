"""One graph, ready to run on inputs of one set of shapes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from contextvars import Context
from functools import cached_property
from itertools import groupby
from math import inf
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from circletool.backends.numpy.calls import LONG_LOOP
from circletool.errors import CircletoolError, UnsupportedError, located
from circletool.inference.findings import Places
from circletool.inference.operators import Bound, Inference
from circletool.ir import Array, DType, Format, Tensor
from circletool.runtime.backend import Backend
from circletool.runtime.steps import Step, Values, make_step

if TYPE_CHECKING:
    from circletool.runtime.segments import NativeOperators, Segment

KERNEL_SETTINGS = Context()
"""NumPy's settings for a run. Entering a copy of a context is far quicker than `np.errstate`."""
KERNEL_SETTINGS.run(np.seterr, all="ignore")
KERNEL_SETTINGS.run(np.setbufsize, LONG_LOOP)


class Entry(NamedTuple):
    operator: int
    """The index of the step's operator, or of the first of several."""
    step: Step
    expired: list[int]
    """The tensors whose last use is this step."""
    segment: "Segment | None" = None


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
    """ResetVariableTensor, which uses the zero point only for int8. It ignores the buffer, unlike TOSA."""
    if tensor.data is not None and (format == "tosa" or not tensor.is_variable):
        return tensor.values()
    tensor.type.check_size()
    zero_point = tensor.quantization.zero_point if tensor.quantization and tensor.dtype is DType.INT8 else 0
    return np.full(tensor.shape, np.int64(zero_point)).astype(tensor.dtype.numpy)


class Program:
    def __init__(
        self, inference: Inference, places: Places, state: dict[Tensor, Array], backend: Backend, is_callee: bool
    ) -> None:
        graph = inference.graph
        self.inference, self.places, self.state, self.backend = inference, places, state, backend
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

        self._live = [index for index, bound in enumerate(self.operators) if not bound.folded]
        self._last_use: dict[Tensor, float] = {
            tensor: index
            for index in self._live
            for tensor in (*graph.operators[index].present_inputs, *graph.operators[index].outputs)
        }
        self._last_use |= dict.fromkeys((*graph.outputs, *inference.variables), inf)
        self._expired: dict[float, list[int]] = defaultdict(list)
        for tensor, last in self._last_use.items():
            if not inference.operand(tensor).is_constant:
                self._expired[last].append(self.indices[tensor])
        self._numpy_steps: dict[int, Step] = {}
        self._native: NativeOperators | None = None
        if backend.instruction_set:
            from circletool.runtime import segments  # It needs the compiled module.

            self._native = segments.NativeOperators(inference, self.operators, backend.instruction_set, is_callee)
        for index in self._live:
            self._prepare(index)
        self.fused = list(self._fuse(self._native))
        """The steps of an ordinary run, in which consecutive native operators are one segment."""

    @cached_property
    def steps(self) -> list[Entry]:
        """One step for each operator, so that a trace sees every result."""
        return [
            self._segment(self._native, [index], self.operators[index].operator.outputs)
            if self._native and self._native.instructions.get(index)
            else self._on_numpy(index)
            for index in self._live
        ]

    @cached_property
    def whole(self) -> "Segment | None":
        return self.only_segment(self.fused)

    def only_segment(self, entries: list[Entry]) -> "Segment | None":
        """The segment that takes the graph's inputs and gives its outputs, if there is nothing else to run."""
        segment = entries[0].segment if len(entries) == 1 and not self.variables else None
        return segment if segment and (segment.inputs, segment.outputs) == (self.inputs, self.outputs) else None

    @cached_property
    def batched_layers(self) -> list[int]:
        """The native operators that take many samples at once, to read their weights only once."""
        return self._native.batched_layers() if self._native else []

    def fused_for(self, count: int) -> list[Entry]:
        """Like `fused`, but the batched layers have segments of their own, which take exactly `count` samples."""
        if not (self._native and self.batched_layers):
            return self.fused
        batched = self._native.for_samples(count)
        for index in self.batched_layers:
            # A layer that passes a limit only with so many samples takes them one at a time.
            with suppress(UnsupportedError):
                batched.add(index, self._cache(self.operators[index]))
        return list(self._fuse(batched, self._native))

    def run(self, arrays: Sequence[Array], keep: bool = False) -> Values:
        """Every tensor's array if `keep`, and otherwise at least the outputs'."""
        values = self.constants.copy()
        for slot, array in zip(self.inputs, arrays, strict=True):
            values[slot] = array
        self._load_state(values)
        self._execute(self.steps if keep else self.fused, values, keep)
        self._store_state(values)
        return values

    def _execute(self, entries: Iterable[Entry], values: Values, keep: bool = True) -> None:
        for index, step, expired, segment in entries:
            try:
                step(values)
            except (CircletoolError, MemoryError):
                if segment:  # Its fallback has named the operator.
                    raise
                with located(self.places.of_operator(index)):
                    raise
            if not keep:
                for slot in expired:
                    values[slot] = None

    def _prepare(self, index: int) -> None:
        bound = self.operators[index]
        with located(self.places.of_operator(index)):
            native = self._native and self._native.add(index, self._cache(bound))
        if not native:
            self._on_numpy(index)

    def _fuse(self, *natives: "NativeOperators | None") -> Iterator[Entry]:
        """Each operator goes to the first of `natives` that has it, or else to NumPy."""
        owners = {index: native for native in reversed(natives) if native for index in native.instructions}
        for native, group in groupby(self._live, owners.get):
            indices = list(group)
            if native and any(native.instructions[index] for index in indices):
                yield from (self._segment(native, *part) for part in native.split(indices, self._last_use))
            else:
                yield from map(self._on_numpy, indices)

    def _segment(self, native: "NativeOperators", indices: list[int], outputs: list[Tensor]) -> Entry:
        segment = native.segment(
            indices, outputs, self.indices, lambda values: self._execute(map(self._on_numpy, indices), values)
        )
        return Entry(indices[0], segment, [slot for index in indices for slot in self._expired[index]], segment)

    def _on_numpy(self, index: int) -> Entry:
        if index not in self._numpy_steps:
            self._numpy_steps[index] = self._numpy_step(index, self.operators[index])
        return Entry(index, self._numpy_steps[index], self._expired[index])

    def _cache(self, bound: Bound) -> dict[Any, Any]:
        return self.backend.cache(bound, self.inference.operands_of(bound.operator))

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

    def _numpy_step(self, index: int, bound: Bound) -> Step:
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
                self._cache(bound),
            )
        return self._sharing_state(step) if self.variables and operator.callees else step
