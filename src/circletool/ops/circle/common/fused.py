"""The fused activation that ends many kernels."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

from circletool.ir import Array, DType, TensorType
from circletool.numerics.fixed_point import round_away

Activation: TypeAlias = Literal["NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"]

# The runtimes clamp, and so do nothing for TANH and SIGN_BIT, except in their recurrent kernels.
_REAL_RANGES = {"RELU": (0.0, np.inf), "RELU6": (0.0, 6.0), "RELU_N1_TO_1": (-1.0, 1.0)}
_LARGEST = float(np.finfo(np.float32).max)


def real_range(activation: Activation) -> tuple[float, float]:
    return _REAL_RANGES.get(activation, (-np.inf, np.inf))


def float_range(dtype: DType, activation: Activation) -> tuple[float, float]:
    """In float32 the runtimes clamp even without an activation, so infinity becomes the largest finite number."""
    low, high = real_range(activation)
    return (max(low, -_LARGEST), min(high, _LARGEST)) if dtype is DType.FLOAT32 else (low, high)


def stored_range(result: TensorType, low: float, high: float) -> tuple[int, int]:
    """The stored values of an integer result that stand for `low` to `high`."""
    steps: Array = np.array([low, high], np.float32)
    if quantization := result.quantization:
        with np.errstate(over="ignore"):
            steps = round_away(steps / quantization.scales[0]).astype(float) + quantization.zero_point
    least, most = result.dtype.bounds
    first, last = (least if step <= least else most if step >= most else int(step) for step in steps.tolist())
    return first, last


def activation_range(result: TensorType, activation: Activation) -> tuple[int, int]:
    return stored_range(result, *real_range(activation))


def clamp_in_place(result: TensorType, activation: Activation, finite: bool = False) -> Callable[[Array], Array]:
    """Applies the activation to an unquantized array that the kernel has just made; with `finite`, `float_range`."""
    finite = finite and result.dtype is DType.FLOAT32
    if activation not in _REAL_RANGES and not finite:
        return np.asarray
    low, high = activation_range(result, activation) if result.dtype.is_integer else real_range(activation)
    low, high = float_range(result.dtype, activation) if finite else (low, high)
    bounds = np.array([low, high], result.dtype.numpy)

    def clamp(values: Array) -> Array:
        values = np.asarray(values)
        return values.clip(*bounds, out=values)

    return clamp
