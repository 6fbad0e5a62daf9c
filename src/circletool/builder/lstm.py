"""Splits an LSTM's stacked weights into the operands of its four gates."""

from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from circletool.builder.constants import Value, Values, as_array, as_tensor, constant, is_untyped
from circletool.errors import InputError
from circletool.ir import DType, Tensor

GATES = 4
_BIAS_TYPES = {DType.INT8: DType.INT32, DType.INT16: DType.INT64}


def gate_biases(given: Values | None, units: int, input_type: DType) -> list[Value]:
    """Zeros if none are given. Python numbers take the type of the accumulators."""
    dtype = _BIAS_TYPES.get(input_type, DType.FLOAT32)
    biases = per_gate(np.zeros(GATES * units) if given is None else given, "bias", 1)
    if wrong := [shape for bias in biases if (shape := as_tensor(bias).shape) != (units,)]:
        raise InputError(f"bias needs {units} values for each gate, not {list(wrong[0])}; sum PyTorch's two biases")
    return [constant("", cast(ArrayLike, bias), dtype) if is_untyped(bias) else bias for bias in biases]


def per_gate(given: Values, name: str, rank: int) -> list[Value]:
    """`given` has the gates along its first axis, or is a list with a value of this `rank` for each."""
    if isinstance(given, Tensor):
        if not given.is_constant or (given.quantization and given.quantization.scales.size > 1):
            raise InputError(
                f"{name} can be split only if it is a constant with at most one scale; pass a list of four"
            )
        parts = per_gate(given.values(), name, rank)
        return [Tensor.constant("", np.asarray(part), given.dtype, given.quantization) for part in parts]
    values: Any = given
    if isinstance(values, list | tuple) and any(isinstance(part, Tensor) for part in values):
        if len(values) != GATES:
            raise InputError(f"{name} needs a tensor for each of {GATES} gates, not {len(values)}")
        return list(values)
    array = as_array(values)
    if array.ndim == rank + 1 and len(array) == GATES:
        return list(array)
    if array.ndim != rank or len(array) % GATES:
        wanted = "[4 * units, features]" if rank == 2 else "[4 * units]"
        raise InputError(f"{name} must have shape {wanted}, not {list(array.shape)}")
    return list(np.split(array, GATES))
