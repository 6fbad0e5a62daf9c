"""A program for several samples at once: every computed tensor has one more axis in front."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from circletool.errors import CircletoolError
from circletool.inference.operators import Bound, prepare
from circletool.ir import Array, Shape, Tensor
from circletool.ops import Operand, Prepared
from circletool.runtime.program import Program
from circletool.runtime.steps import Step, Values, make_step


def can_stack(program: Program, in_order: bool = False) -> bool:
    """False if the graph has state or data-dependent shapes. Samples `in_order` may pass through private state."""
    steps = (bound.prepared for bound in program.operators if not bound.folded)
    plain = (step and (step.pure or (in_order and step.private_state)) and not step.dynamic for step in steps)
    return all(plain) and not program.variables and not _rounds_computed_floats(program)


def _rounds_computed_floats(program: Program) -> bool:
    """Stacking can change the last bit of a float sum, which must never change an integer."""
    inexact: set[Tensor] = set()
    for bound in program.operators:
        outputs = bound.operator.outputs
        floats = [tensor for tensor in outputs if tensor.dtype.is_float or tensor.dtype.numpy.kind == "c"]
        if len(floats) < len(outputs) and not bound.folded and not inexact.isdisjoint(bound.operator.present_inputs):
            return True
        inexact.update(() if bound.folded else floats)
    return False


class StackedProgram:
    def __init__(self, program: Program, count: int) -> None:
        entries = program.fused_for(count)
        self.program, self.count, self.whole = program, count, program.only_segment(entries)
        self.steps = [
            (segment.stacked(count) if segment else self._step(program.operators[index], step), expired)
            for index, step, expired, segment in entries
        ]

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        program = self.program
        values = program.constants.copy()
        for slot, array in zip(program.inputs, arrays, strict=True):
            values[slot] = array
        for step, expired in self.steps:
            step(values)
            for slot in expired:
                values[slot] = None
        return [
            values[slot]
            if program.constants[slot] is None
            else np.broadcast_to(values[slot], (self.count, *values[slot].shape))
            for slot in program.outputs
        ]

    def _step(self, bound: Bound, single: Step) -> Step:
        program, operator, prepared = self.program, bound.operator, bound.prepared
        assert prepared
        operands, host = program.inference.operands_of(operator), program.inference.host
        inputs = [program.indices[tensor] if tensor else -1 for tensor in operator.inputs]
        varying = list({slot: None for slot, x in zip(inputs, operands, strict=True) if x and not x.is_constant})
        results = {
            program.indices[tensor]: result for tensor, result in zip(operator.outputs, prepared.types, strict=True)
        }
        shapes = {slot: (self.count, *result.shape) for slot, result in results.items()}
        if prepared.reshapes and varying == inputs[:1]:
            return _reshaping(varying[0], shapes)
        if prepared.stacks and varying:
            stacked = replace(prepared, result=[result.with_shape(shapes[slot]) for slot, result in results.items()])
            return make_step(replace(bound, prepared=stacked), operands, inputs, list(results), host, {})
        if merged := self._merged(bound, prepared, operands):
            step = make_step(*merged, inputs, list(results), host, program.backend.cache(*merged))
            return _on_merged_axes(step, varying, shapes)
        return _one_by_one(single, varying, shapes, self.count)

    def _merged(
        self, bound: Bound, single: Prepared, operands: list[Operand | None]
    ) -> tuple[Bound, list[Operand | None]] | None:
        """The operator prepared for the samples joined along axis 0, if that gives their results joined likewise."""
        assert bound.definition
        entries = bound.definition.inputs_for(len(operands))
        varying = [(x, entry) for x, entry in zip(operands, entries, strict=False) if x and not x.is_constant]
        alike = len({(x.rank, x.shape[:1]) for x, _ in varying}) == 1
        if not (single.batchable and alike and all(x.rank and entry.reaches_kernel for x, entry in varying)):
            return None
        operands = [replace(x, shape=self._joined(x.shape)) if x and not x.is_constant else x for x in operands]
        merged = Bound(bound.operator, bound.definition)
        try:
            merged.prepared = prepare(merged, operands, self.program.inference.host)
        except CircletoolError:
            return None
        pairs = zip(single.types, merged.prepared.types, strict=True)
        is_joined = all(one.rank and joined.shape == self._joined(one.shape) for one, joined in pairs)
        return (merged, operands) if is_joined else None

    def _joined(self, shape: Shape) -> Shape:
        return (self.count * shape[0], *shape[1:])


def _reshaping(source: int, shapes: dict[int, Shape]) -> Step:
    ((target, shape),) = shapes.items()

    def step(values: Values) -> None:
        values[target] = values[source].reshape(shape)

    return step


def _on_merged_axes(merged: Step, varying: list[int], shapes: dict[int, Shape]) -> Step:
    def step(values: Values) -> None:
        stacked = [values[slot] for slot in varying]
        for slot, array in zip(varying, stacked, strict=True):
            values[slot] = array.reshape(array.shape[0] * array.shape[1], *array.shape[2:])
        merged(values)
        for slot, array in zip(varying, stacked, strict=True):
            values[slot] = array
        for slot, shape in shapes.items():
            values[slot] = values[slot].reshape(shape)

    return step


def _one_by_one(single: Step, varying: list[int], shapes: dict[int, Shape], count: int) -> Step:
    def step(values: Values) -> None:
        stacked = [values[slot] for slot in varying]
        results: dict[int, list[Array]] = {slot: [] for slot in shapes}
        for sample in range(count):
            for slot, array in zip(varying, stacked, strict=True):
                values[slot] = array[sample, ...]
            single(values)
            for slot, arrays in results.items():
                arrays.append(values[slot])
        for slot, array in zip(varying, stacked, strict=True):
            values[slot] = array
        for slot, arrays in results.items():
            values[slot] = np.stack(arrays)

    return step
