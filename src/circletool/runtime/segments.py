"""Runs of consecutive operators that the native kernels compute in one call."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from circletool.backends.native.batching import for_samples, underused_weights
from circletool.backends.native.fusion import clamped
from circletool.backends.native.instruction_sets import InstructionSet
from circletool.backends.native.instructions import Instruction
from circletool.backends.native.linker import MOST_ARRAYS, Executable
from circletool.backends.native.lowering import fits_arena, is_exact, lower
from circletool.backends.native.memory import Address, scratch
from circletool.errors import InputError
from circletool.inference.operators import Bound, Inference
from circletool.ir import Array, Tensor
from circletool.primitives import Clip
from circletool.runtime.steps import Step, Values

_LEAST_WEIGHTS_TO_SHARE = 2**14


class Segment:
    """A step for several operators. `fallback` runs them on NumPy, whose kernels say which value is at fault."""

    def __init__(
        self, executable: Executable, inputs: dict[int, Any], outputs: dict[int, Any], fallback: Step, samples: int
    ) -> None:
        self.inputs, self.outputs, self._fallback, self._samples = list(inputs), list(outputs), fallback, samples
        self._executable, self._input_types, self._output_types = executable, [*inputs.values()], [*outputs.values()]

    def __call__(self, values: Values) -> None:
        if not self._compute(values, 1, ()):
            self._fallback(values)

    def stacked(self, count: int) -> Step:
        """The step for values with one more leading axis."""

        def step(values: Values) -> None:
            if not self._compute(values, count, (count,)):
                raise InputError("a value is outside an operator's domain")

        return step

    def shortcut(self, arrays: Sequence[Any]) -> list[Array] | None:
        """The outputs, or None unless the inputs have the exact shape, type and layout. This skips all other checks."""
        if len(arrays) != len(self._input_types):
            return None
        for array, (shape, dtype) in zip(arrays, self._input_types):  # noqa: B905 - the lengths are equal
            if (
                type(array) is not np.ndarray
                or array.shape != shape
                or array.dtype is not dtype
                or not array.flags.c_contiguous
            ):
                return None
        results = [*starmap(np.empty, self._output_types)]
        return results if self._executable.run(1, *arrays, *results) else None

    def empty_results(self, leading: tuple[int, ...]) -> list[Array]:
        return [np.empty(leading + shape, dtype) for shape, dtype in self._output_types]

    def fill(self, count: int, arrays: Iterable[Array], results: Sequence[Array]) -> bool:
        """Write the results of `count` samples. False if a value is outside an operator's domain."""
        return self._executable.run(count // self._samples, *map(np.ascontiguousarray, arrays), *results)

    def _compute(self, values: Values, count: int, leading: tuple[int, ...]) -> bool:
        results = self.empty_results(leading)
        if not self.fill(count, [values[slot] for slot in self.inputs], results):
            return False
        for slot, result in zip(self.outputs, results, strict=True):
            values[slot] = result
        return True


class NativeOperators:
    """The instructions of a program's native operators, by index. A reshape has none: it shares its input's buffer."""

    samples = 1
    """How many samples the instructions take at once."""

    def __init__(self, inference: Inference, operators: Sequence[Bound], target: InstructionSet, is_callee: bool):
        self.inference, self.operators, self.target = inference, operators, target
        self.instructions: dict[int, list[Instruction]] = {}
        self._addresses: dict[Tensor, Address] = {}
        self._varying = [
            [tensor for tensor in bound.operator.present_inputs if not inference.operand(tensor).is_constant]
            for bound in operators
        ]
        self._variables = set(inference.variables)
        self._must_be_exact = _upstream_of_integers(
            operators, [*self._variables, *(inference.graph.outputs if is_callee else ())]
        )

    def batched_layers(self) -> list[int]:
        """The operators whose weights should be read once for many samples, if they have enough for it to matter."""
        weights = {
            index: underused_weights(self.operators[index].primitive)
            for index in self.instructions
            if self._varying[index] == self.operators[index].operator.inputs[:1]
        }
        if sum(weights.values()) < _LEAST_WEIGHTS_TO_SHARE:
            return []
        return [index for index, count in weights.items() if count]

    def for_samples(self, count: int) -> "NativeOperators":
        """A copy for `count` samples at once, without instructions. The `batched_layers` can be added to it."""
        other = copy(self)
        other.samples, other.instructions, other._addresses = count, {}, {}
        return other

    def add(self, index: int, cache: dict[Any, Any]) -> bool:
        """Whether the operator, which comes after all that were added before it, has native instructions."""
        bound = self.operators[index]
        operator, prepared, primitive = bound.operator, bound.prepared, bound.primitive
        assert bound.definition
        if (
            not prepared
            or len(operator.outputs) != 1
            or not self._variables.isdisjoint([*operator.inputs, *operator.outputs])
        ):
            return False
        (result,), varying = operator.outputs, self._varying[index]
        if prepared.reshapes and varying == operator.inputs[:1] and fits_arena(prepared.types[0]):
            self._addresses[result], self.instructions[index] = self._address(varying[0]), []
            return False
        if not primitive or (result in self._must_be_exact and not is_exact(primitive)):
            return False
        entries = zip(operator.inputs, bound.definition.inputs_for(len(operator.inputs)), strict=False)
        data = [tensor for tensor, entry in entries if tensor and entry.reaches_kernel][: len(primitive.inputs)]
        # These are counted, because one tensor can be both the data and the weights, as in a Gram matrix.
        if len(varying) > sum(tensor in varying for tensor in data):
            return False
        inputs = [
            self._address(tensor) if tensor in varying else self.inference.operand(tensor).value for tensor in data
        ]
        primitive = for_samples(primitive, self.samples) if self.samples > 1 else primitive
        if instructions := lower(primitive, inputs, self._address(result), self.target, cache):
            self.instructions[index] = instructions
        return bool(instructions)

    def split(self, indices: list[int], last_use: Mapping[Tensor, float]) -> Iterator[tuple[list[int], list[Tensor]]]:
        """Split into parts with at most MOST_ARRAYS inputs and outputs, and yield each with its outputs."""
        results = [self.operators[index].operator.outputs[0] for index in indices]
        outputs = [tensor for tensor in results if last_use[tensor] > indices[-1]]
        if len(self._inputs(indices)) + len(outputs) <= MOST_ARRAYS:
            yield indices, outputs
        else:
            yield from self.split(indices[: len(indices) // 2], last_use)
            yield from self.split(indices[len(indices) // 2 :], last_use)

    def segment(
        self, indices: list[int], outputs: list[Tensor], slots: Mapping[Tensor, int], fallback: Step
    ) -> Segment:
        graph, inputs = self.inference.graph, self._inputs(indices)
        # A segment for the whole graph takes its arrays in the graph's order.
        inputs = graph.inputs if len(inputs) == len(graph.inputs) and set(inputs) == set(graph.inputs) else inputs
        outputs = (
            graph.outputs if len(outputs) == len(graph.outputs) and set(outputs) == set(graph.outputs) else outputs
        )
        instructions = self._joined(indices, outputs)
        ports = [[self._address(tensor) for tensor in tensors] for tensors in (inputs, outputs)]
        executable = Executable(self.target, instructions, ports[0], ports[1], self.inference.host.workspace.arena)
        types = [{slots[t]: (self.inference.operand(t).shape, t.dtype.numpy) for t in ts} for ts in (inputs, outputs)]
        return Segment(executable, types[0], types[1], fallback, self.samples)

    def _joined(self, indices: list[int], outputs: list[Tensor]) -> list[Instruction]:
        readers = Counter([*outputs, *(tensor for index in indices for tensor in self._varying[index])])
        parts = [self.instructions[indices[0]]]
        for before, index in pairwise(indices):
            (result,), clip = self.operators[before].operator.outputs, self.operators[index].primitive
            only_reader = readers[result] == 1 and self._varying[index] == [result]
            if only_reader and isinstance(clip, Clip) and clip.x.dtype.is_float:
                to = self._address(self.operators[index].operator.outputs[0])
                if fused := clamped(parts[-1], self._address(result), clip.clamp, to):
                    parts[-1] = fused
                    continue
            parts.append(self.instructions[index])
        return [instruction for part in parts for instruction in part]

    def _inputs(self, indices: list[int]) -> list[Tensor]:
        results = {self.operators[index].operator.outputs[0] for index in indices}
        return list({tensor: None for index in indices for tensor in self._varying[index] if tensor not in results})

    def _address(self, tensor: Tensor) -> Address:
        if tensor not in self._addresses:
            self._addresses[tensor] = scratch(
                self.samples * self.inference.operand(tensor).size * tensor.dtype.numpy.itemsize
            )
        return self._addresses[tensor]


def _upstream_of_integers(operators: Sequence[Bound], escaping: Iterable[Tensor]) -> set[Tensor]:
    """The tensors in which a float rounding error could change an integer, which must not depend on the back end."""
    found = set(escaping)
    for bound in reversed(operators):
        outputs = bound.operator.outputs
        opaque = not bound.prepared or not bound.prepared.pure or bound.operator.callees
        if not bound.folded and (opaque or any(tensor in found or not tensor.dtype.is_float for tensor in outputs)):
            found.update(bound.operator.present_inputs)
    return found
