"""Fused activations, as the output stages of primitives."""

from typing import Literal, TypeAlias

import numpy as np

from circletool.ir import Array, DType, TensorType
from circletool.numerics.fixed_point import Rescale, round_away
from circletool.primitives import Clamp, Requantization

Activation: TypeAlias = Literal["NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"]

# The runtimes clamp, and so do nothing for TANH and SIGN_BIT, except in their recurrent kernels.
_REAL_RANGES = {"RELU": (0.0, np.inf), "RELU6": (0.0, 6.0), "RELU_N1_TO_1": (-1.0, 1.0)}
_LARGEST = float(np.finfo(np.float32).max)


def real_range(activation: Activation) -> tuple[float, float]:
    return _REAL_RANGES.get(activation, (-np.inf, np.inf))


def quantized_range(result: TensorType, low: float, high: float) -> tuple[int, int]:
    """CalculateActivationRangeQuantized: the values of an integer result that stand for `low` to `high`."""
    ends: Array = np.array([low, high], np.float32)
    if quantization := result.quantization:
        with np.errstate(all="ignore"):
            ends = round_away(np.where(ends, ends / quantization.scales[0], 0)).astype(float) + quantization.zero_point
    least, most = result.dtype.bounds
    first, last = (least if end <= least else most if end >= most else int(end) for end in ends.tolist())
    return first, last


def overflows_int32(scale: float, low: float, high: float) -> bool:
    """Whether a finite end of an activation's range is no int32 at this scale."""
    return any(abs(end) >= 2**31 * scale for end in (low, high) if np.isfinite(end))


def activation_range(result: TensorType, activation: Activation) -> tuple[int, int]:
    return quantized_range(result, *real_range(activation))


def activation_clamp(result: TensorType, activation: Activation) -> Clamp:
    """In float32 the runtimes clamp even without an activation, so infinity becomes the largest finite number."""
    low, high = real_range(activation)
    if result.dtype is DType.FLOAT32:
        return Clamp(max(low, -_LARGEST), min(high, _LARGEST))
    if result.dtype.is_integer and activation in _REAL_RANGES:
        return Clamp(*activation_range(result, activation))
    return Clamp(low, high)


def requantization(
    result: TensorType, rescale: Rescale, activation: Activation = "NONE", accumulator_bits: int = 32
) -> Requantization:
    zero_point = result.quantization.zero_point if result.quantization else 0
    return Requantization(rescale, zero_point, *activation_range(result, activation), result.dtype, accumulator_bits)
