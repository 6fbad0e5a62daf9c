"""One operator as a program runs it."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from circletool.inference.operators import Bound, known, prepare, results_of
from circletool.ir import Array
from circletool.ops import Const, Operand, Prepared, State
from circletool.ops.context import Host
from circletool.ops.definition import Input

Values: TypeAlias = list[Any]
"""An array for each tensor, by index. The last entry is None, so the index -1 gives an absent input."""
Step: TypeAlias = Callable[[Values], None]


def make_step(
    bound: Bound,
    operands: list[Operand | None],
    inputs: list[int],
    outputs: list[int],
    host: Host,
    cache: dict[Any, Any],
) -> Step:
    """A NumPy step. `inputs` and `outputs` index the values, and `cache` keeps packed weights."""
    assert bound.definition
    entries = bound.definition.inputs_for(len(inputs))
    inputs = inputs + [-1] * (len(entries) - len(inputs))
    packed = (x for x, entry in zip(operands, entries, strict=False) if x and not entry.reaches_kernel)
    if bound.prepared and all(x.is_constant for x in packed):
        return _fixed_step(bound.prepared, entries, inputs, outputs, host, cache)
    return _AdaptiveStep(bound, operands, entries, inputs, outputs, host, cache)


def _fixed_step(
    prepared: Prepared,
    entries: Sequence[Input],
    inputs: list[int],
    outputs: list[int],
    host: Host,
    cache: dict[Any, Any],
) -> Step:
    kernel = prepared.kernel(host.workspace, cache)
    data = [index for index, entry in zip(inputs, entries, strict=True) if entry.reaches_kernel]
    states = [index for index, entry in zip(inputs, entries, strict=True) if entry.role is State and index >= 0]

    def checked(values: Values) -> None:
        for index in states:
            # The kernel changes a copy, so that views of the old state stay valid and a failed run can be undone.
            values[index] = values[index].copy()
        for index, array in zip(outputs, results_of(prepared, kernel(*[values[i] for i in data])), strict=True):
            values[index] = array

    if states or len(data) not in (1, 2) or len(outputs) != 1 or not prepared.types[0].rank:
        return checked
    first, last, (target,), dtype = data[0], data[-1], outputs, prepared.types[0].dtype.numpy
    is_unary = len(data) == 1

    def unchecked(values: Values) -> None:
        values[target] = result = kernel(values[first]) if is_unary else kernel(values[first], values[last])
        if result.dtype != dtype:
            results_of(prepared, result)

    return unchecked


class _AdaptiveStep:
    """Prepares its operator again whenever the shapes change, or the values that preparing reads."""

    def __init__(
        self,
        bound: Bound,
        operands: list[Operand | None],
        entries: Sequence[Input],
        inputs: list[int],
        outputs: list[int],
        host: Host,
        cache: dict[Any, Any],
    ) -> None:
        self.bound, self.operands, self.host, self.cache = bound, operands, host, cache
        self.entries, self.inputs, self.outputs = entries, inputs, outputs
        self.varying = [position for position, x in enumerate(operands) if x and not x.is_constant]
        roles = [entries[position] for position in self.varying]
        self.repacks = any(not entry.reaches_kernel and not issubclass(entry.role, Const) for entry in roles)
        self.only_data_varies = all(entry.reaches_kernel for entry in roles)
        self.key: object = None
        self.step: Step | None = None

    def __call__(self, values: Values) -> None:
        arrays = {position: values[self.inputs[position]] for position in self.varying}
        key = [
            (array.shape, issubclass(self.entries[position].role, Const) and array.tobytes())
            for position, array in arrays.items()
        ]
        if self.step is None or self.repacks or key != self.key:
            self.step, self.key = self._prepared_for(arrays), key
        self.step(values)

    def _prepared_for(self, arrays: dict[int, Array]) -> Step:
        operands = list(self.operands)
        for position, array in arrays.items():
            tensor = self.bound.operator.inputs[position]
            assert tensor
            if self.entries[position].reaches_kernel:
                operands[position] = Operand(tensor.dtype, array.shape, tensor.quantization)
            else:
                operands[position] = known(tensor, np.array(array))
        prepared = prepare(Bound(self.bound.operator, self.bound.definition), operands, self.host)
        for result in prepared.types:
            result.check_size(max((x.size for x in operands if x), default=0))
        return _fixed_step(
            prepared, self.entries, self.inputs, self.outputs, self.host, self.cache if self.only_data_varies else {}
        )
