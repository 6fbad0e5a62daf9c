"""The ways to quantize: which types they use, and how they choose scales."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from circletool.errors import InputError
from circletool.ir import Array, DType, Quantization, Tensor
from circletool.numerics.fixed_point import round_away

SchemeName: TypeAlias = Literal[
    "int8", "int16x8", "uint8", "int8x4", "int16", "weights-int8", "weights-int4", "float32"
]
Range: TypeAlias = tuple[float, float]
LEAST_HUGE = 2.0**9
"""The least magnitude of a mask or a pad that sets no scale. It is low enough for -999."""
FEWEST_LEVELS = 8
"""A tensor that a shared scale leaves fewer quantized values counts as ruined."""


@dataclass(frozen=True, slots=True)
class Scheme:
    name: SchemeName
    activations: DType
    weights: DType
    bias: DType
    lacking: frozenset[str] = frozenset()
    """Operators that LiteRT, or for int8 TFLite Micro, runs in float32 but not in this scheme."""
    substitute: SchemeName | None = None
    """The nearest scheme, for an operator that a target does not run in this one."""
    promotions: tuple[SchemeName, ...] = ("float32",)
    """The more precise schemes, cheapest first."""

    @property
    def is_integer(self) -> bool:
        return self.activations.is_integer

    def for_range(self, low: float, high: float) -> Quantization:
        """An activation's scale and zero point."""
        return _covering(np.array([low]), np.array([high]), self.activations, self.activations is DType.INT16)

    def for_weights(self, values: Array, axis: int | None, least_scale: Array) -> Quantization:
        """One scale for each index of `axis`, or one for all."""
        rows = values.reshape(1, -1) if axis is None else np.moveaxis(values, axis, 0).reshape(values.shape[axis], -1)
        least = least_scale if least_scale.size == len(rows) else least_scale.max()
        return _covering(rows.min(1), rows.max(1), self.weights, self.weights is not DType.UINT8, axis or 0, least)

    def least_weight_scale(self, bias: Array, input_scale: float) -> Array:
        """A smaller weight scale would make the bias, whose scale follows from theirs, overflow the accumulator."""
        room = 2.0**30 if self.bias is DType.INT32 else 2.0**40
        return np.abs(bias.astype(np.float64)).reshape(-1) / (room * input_scale)


_NO_INT8 = frozenset({"EXP", "LOG", "SQRT", "REVERSE_SEQUENCE"})
_NO_INT16 = frozenset(
    """ARG_MAX ARG_MIN DEPTH_TO_SPACE ONE_HOT RELU_0_TO_1 RELU_N1_TO_1 SCATTER_ND SPACE_TO_DEPTH SPARSE_TO_DENSE
    SQUARED_DIFFERENCE WHERE ZEROS_LIKE""".split()  # noqa: SIM905
)
_WIDER: tuple[SchemeName, ...] = ("int16x8", "float32")
_F32 = DType.FLOAT32

SCHEMES: dict[str, Scheme] = {
    scheme.name: scheme
    for scheme in (
        Scheme("int8", DType.INT8, DType.INT8, DType.INT32, _NO_INT8, promotions=_WIDER),
        Scheme("int16x8", DType.INT16, DType.INT8, DType.INT64, _NO_INT16),
        Scheme("uint8", DType.UINT8, DType.UINT8, DType.INT32, substitute="int8", promotions=_WIDER),
        Scheme("int8x4", DType.INT8, DType.INT4, DType.INT32, _NO_INT8, "int8", ("int8", *_WIDER)),
        Scheme("int16", DType.INT16, DType.INT16, DType.INT64, _NO_INT16, "int16x8"),
        Scheme("weights-int8", _F32, DType.INT8, _F32),
        Scheme("weights-int4", _F32, DType.INT4, _F32, frozenset(), "weights-int8", ("weights-int8", "float32")),
        Scheme("float32", _F32, _F32, _F32, promotions=()),
    )
}
FLOAT = SCHEMES["float32"]


def scheme_named(name: str) -> Scheme:
    if not isinstance(name, str) or name.lower() not in SCHEMES:
        raise InputError(f"the scheme must be one of {', '.join(SCHEMES)}, not {name!r}")
    return SCHEMES[name.lower()]


def joined(ranges: Iterable[Range]) -> Range:
    lows, highs = zip(*ranges, strict=True)
    return min(lows), max(highs)


def _quantized(real: Array, dtype: DType, quantization: Quantization) -> Array:
    scales, zero_points = quantization.along(real.ndim)
    values = round_away(real.astype(np.float64) / scales) + zero_points
    return np.asarray(np.clip(values, *dtype.bounds)).astype(dtype.numpy)


def quantized_constant(name: str, real: Array, dtype: DType, quantization: Quantization) -> Tensor:
    return Tensor.constant(name, _quantized(real, dtype, quantization), dtype, quantization)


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
