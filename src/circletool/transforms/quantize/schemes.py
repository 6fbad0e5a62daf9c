"""The ways to quantize: which types they use, and how they choose scales."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from circletool.ir import Array, DType, Quantization, Tensor
from circletool.numerics.fixed_point import round_away

SchemeName: TypeAlias = Literal["int8", "int16x8", "uint8"]
Range: TypeAlias = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Scheme:
    activations: DType
    weights: DType
    bias: DType
    lacking: frozenset[str] = frozenset()
    """Operators that LiteRT, or for int8 TFLite Micro, runs in float32 but not in this scheme."""

    def for_range(self, low: float, high: float) -> Quantization:
        """An activation's scale and zero point."""
        return _covering(np.array([low]), np.array([high]), self.activations, self.activations is DType.INT16)

    def for_weights(self, values: Array, axis: int | None, least_scale: Array) -> Quantization:
        """One scale for each index of `axis`, or one for all."""
        rows = values.reshape(1, -1) if axis is None else np.moveaxis(values, axis, 0).reshape(values.shape[axis], -1)
        least = least_scale if least_scale.size == len(rows) else least_scale.max()
        return _covering(rows.min(1), rows.max(1), self.weights, self.weights is DType.INT8, axis or 0, least)

    def least_weight_scale(self, bias: Array, input_scale: float) -> Array:
        """A smaller weight scale would make the bias, whose scale follows from theirs, overflow the accumulator."""
        room = 2.0**30 if self.bias is DType.INT32 else 2.0**40
        return np.abs(bias.astype(np.float64)).reshape(-1) / (room * input_scale)


_NO_INT16 = """ARG_MAX ARG_MIN DEPTH_TO_SPACE ONE_HOT RELU_0_TO_1 RELU_N1_TO_1 SCATTER_ND SPACE_TO_DEPTH SPARSE_TO_DENSE
SQUARED_DIFFERENCE WHERE ZEROS_LIKE"""

SCHEMES: dict[SchemeName, Scheme] = {
    "int8": Scheme(DType.INT8, DType.INT8, DType.INT32, frozenset({"EXP", "LOG", "SQRT", "REVERSE_SEQUENCE"})),
    "int16x8": Scheme(DType.INT16, DType.INT8, DType.INT64, frozenset(_NO_INT16.split())),
    "uint8": Scheme(DType.UINT8, DType.UINT8, DType.INT32),
}


def _quantized(real: Array, dtype: DType, quantization: Quantization) -> Array:
    scales, zero_points = quantization.along(real.ndim)
    values = round_away(real.astype(np.float64) / scales) + zero_points
    return np.asarray(np.clip(values, *dtype.bounds)).astype(dtype.numpy)


def quantized_constant(tensor: Tensor, dtype: DType, quantization: Quantization) -> Tensor:
    return Tensor.constant(tensor.name, _quantized(tensor.values(), dtype, quantization), dtype, quantization)


def _covering(
    low: Array, high: Array, dtype: DType, symmetric: bool, axis: int = 0, least_scale: Array | float = 0.0
) -> Quantization:
    """As ChooseQuantizationParams does, it makes zero exactly representable, which padding needs."""
    low, high = np.minimum(low, 0, dtype=np.float64), np.maximum(high, 0, dtype=np.float64)
    first, last = dtype.bounds
    span, levels = (np.maximum(-low, high), last) if symmetric else (high - low, last - first)
    # Any scale holds a tensor of zeros; a very small or large one would put its neighbours' multipliers out of range.
    span = np.where(span > 0, span, span.max() or 1.0)
    scales = np.maximum(np.maximum(span / levels, least_scale), 2.0**-60).astype(np.float32)
    return Quantization(scales, 0 if symmetric else np.clip(round_away(first - low / scales), first, last), axis)
