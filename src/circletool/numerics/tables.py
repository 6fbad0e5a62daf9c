"""The lookup tables through which integer kernels evaluate real functions."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from circletool.ir import Array
from circletool.numerics.fixed_point import round_away, wide, wrap

RealFunction: TypeAlias = Callable[[Array], Array]


def in_float64(function: RealFunction) -> RealFunction:
    """Evaluate in float64 and round to the argument's type, as near to a C library's result as is portable."""
    return lambda values: np.asarray(function(values.astype(np.float64))).astype(values.dtype)


def table8(function: RealFunction, centered: ArrayLike, input_scale: float, output_scale: float) -> Array:
    """LUTPopulate for 8 bits: a float32 function of quantized values minus their zero point, in the output's LSBs."""
    real = np.float32(input_scale) * np.asarray(centered, np.float32)
    results = round_away(function(real) * (np.float32(1) / np.float32(output_scale)))
    return wide(np.nan_to_num(results).clip(-(2**30), 2**30))


def table16(
    function: RealFunction, input_scale: float, input_zero_point: int, output_scale: float, dtype: DTypeLike
) -> Array:
    """LUTPopulate for int16: 513 samples for `interpolate`, each moved to halve the error at the next midpoint.

    Everything is computed in the float type `dtype`.
    """
    real: Callable[[float], Any] = np.dtype(dtype).type
    first, last = (real(input_scale) * real(end - input_zero_point) for end in (-32768, 32767))
    spacing = (last - first) / real(512)
    gain = real(65536) / (real(output_scale) * real(32767) - real(output_scale) * real(-32768))
    knots = first + np.arange(513, dtype=dtype) * spacing
    exact = function(knots) * gain
    samples = round_away(exact[:-1])
    error = round_away((exact[1:] + samples) / 2) - round_away(function(knots[:-1] + spacing / 2) * gain)
    table = np.append(samples - round_away(error / 2), round_away(function(np.array([last])) * gain))
    # Where the function overflows, so does the correction; the sample itself still saturates.
    return wide(np.nan_to_num(np.where(np.isfinite(table), table, exact)).clip(-32768, 32767))


def interpolate(table: Array, values: ArrayLike) -> Array:
    """LUTLookup: look int16 values up in a `table16`."""
    values = wide(values)
    index = 256 + (values >> 7)
    slope = wrap(table[index + 1] - table[index], 16)
    return wrap(table[index] + ((slope * (values & 127) + 64) >> 7), 16)


def sigmoid16(values: ArrayLike) -> Array:
    """reference_integer_ops::Logistic: the sigmoid of v / (3 * 4096), in Q0.15."""
    values = wide(values)
    upper = _between_sigmoid_samples(np.abs(values), 9, 32767 << 10)
    return np.where(values >= 0, upper + 512, 2**25 - upper + 511) >> 10


def tanh16(values: ArrayLike) -> Array:
    """reference_integer_ops::Tanh: tanh of v / (3 * 4096), in Q0.15."""
    values = wide(values)
    upper = _between_sigmoid_samples(np.abs(values), 8, 65535 << 8)
    return np.asarray(np.sign(values) * ((upper - 2**23 + 128) >> 8))


def _between_sigmoid_samples(magnitudes: Array, fraction_bits: int, beyond: int) -> Array:
    table, index = sigmoid_samples(), magnitudes >> fraction_bits
    below, above = table.take(index, mode="clip"), table.take(index + 1, mode="clip")
    between = (below << fraction_bits) + (magnitudes & (2**fraction_bits - 1)) * (above - below)
    return np.where(index >= 255, beyond, between)


@cache
def sigmoid_samples() -> Array:
    """sigmoid_table_uint16: 65536 * sigmoid(i / 24), each moved to halve the error at the next midpoint."""
    here, middle, following = (65536 / (1 + np.exp(-(np.arange(255) + offset) / 24)) for offset in (0, 0.5, 1))
    return wide(np.append(round_away(here + (middle - (here + following) / 2) / 2), 65535))
