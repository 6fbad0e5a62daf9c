"""RESIZE."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from circletool.ir import Array, DType
from circletool.ops import TOSA, Const, Op, Operand, Prepared
from circletool.ops.tosa.rules import FLOATS, FP8, NARROW, require_version_1_1, result, shape_values

_SIZE_LIMIT = 2**14
_LARGEST_NUMERATOR = 2**11
_INTERPOLATED = {DType.INT8: DType.INT32, DType.INT16: DType.INT48}


@TOSA.operator(
    "RESIZE",
    (*FLOATS, *FP8, *NARROW),
    keeps_type=False,
    literals={"scale": DType.SHAPE, "offset": DType.SHAPE, "border": DType.SHAPE},
)
def resize(
    op: Op, x: Operand, scale: Const, offset: Const, border: Const, *, mode: Literal["NEAREST", "BILINEAR"] = "NEAREST"
) -> Prepared:
    """Resample NHWC by scale [y_n, y_d, x_n, x_d]; integer BILINEAR results are y_n * x_n times too large."""
    if x.dtype in FP8:
        require_version_1_1(op, "RESIZE of fp8")
    op.require_rank(x, 4)
    scales, offsets, borders = shape_values(op, scale, 4), shape_values(op, offset, 2), shape_values(op, border, 2)
    rows, columns = (_Sampling.of(op, x, 1 + i, scales[2 * i : 2 * i + 2], offsets[i], borders[i]) for i in range(2))
    dtype = _INTERPOLATED.get(x.dtype, x.dtype) if mode == "BILINEAR" else x.dtype
    resized = result(op, dtype, (x.shape[0], rows.low.size, columns.low.size, x.shape[3]))
    # In this order the image between the two passes is no larger than the input or the result.
    first, second = sorted((rows, columns), key=lambda sampling: sampling.low.size / x.shape[sampling.axis])
    if mode == "NEAREST":
        return Prepared(resized, lambda data: second.nearest(first.nearest(data)))
    work = np.dtype(np.float32) if dtype.is_float else dtype.numpy
    return Prepared(resized, lambda data: second.blend(first.blend(data, work), work).astype(dtype.numpy, copy=False))


def bilinear_in_float64(image: Array, scale: list[int], offset: list[int], border: list[int]) -> Array:
    """For operands that `resize` has accepted."""
    for i in range(2):
        sampling = _Sampling.at(1 + i, image.shape[1 + i], scale[2 * i : 2 * i + 2], offset[i], border[i])
        image = sampling.blend(image, np.dtype(np.float64))
    return image


@dataclass(frozen=True, slots=True)
class _Sampling:
    """Along one axis, each result lies `remainder / numerator` of the way from input `low` to input `high`."""

    axis: int
    numerator: int
    low: Array
    high: Array
    remainder: Array

    @classmethod
    def of(cls, op: Op, x: Operand, axis: int, scale: list[int], offset: int, border: int) -> "_Sampling":
        (n, d), size = scale, x.shape[axis]
        op.require(
            0 < n <= _LARGEST_NUMERATOR and 0 < d < 16 * n,
            f"the scale {n}/{d} must be above 1/16, with a positive numerator of at most {_LARGEST_NUMERATOR}",
        )
        op.require(-n <= offset < 16 * n, f"offset {offset} is outside {-n} to {16 * n - 1}")
        op.require(-16 * n <= border < n, f"border {border} is outside {-16 * n} to {n - 1}")
        last, rest = divmod(span := (size - 1) * n - offset + border, d)
        op.require(rest == 0, f"axis {axis} spans {span}, which the scale's denominator {d} does not divide")
        op.require(
            0 < size < _SIZE_LIMIT and 0 < last + 1 < _SIZE_LIMIT,
            f"axis {axis} goes from size {size} to {last + 1}; both must be from 1 to {_SIZE_LIMIT - 1}",
        )
        return cls.at(axis, size, scale, offset, border)

    @classmethod
    def at(cls, axis: int, size: int, scale: list[int], offset: int, border: int) -> "_Sampling":
        n, d = scale
        index, remainder = np.divmod(np.arange(offset, (size - 1) * n + border + 1, d), n)
        return cls(axis, n, np.maximum(index, 0), np.minimum(index + 1, size - 1), remainder)

    def nearest(self, image: Array) -> Array:
        return image.take(np.where(2 * self.remainder >= self.numerator, self.high, self.low), self.axis)

    def blend(self, image: Array, dtype: np.dtype[Any]) -> Array:
        weights = np.stack([self.numerator - self.remainder, self.remainder]).reshape(2, -1, *[1] * (3 - self.axis))
        of_low, of_high = (weights / self.numerator if dtype.kind == "f" else weights).astype(dtype)
        return np.asarray(image.take(self.low, self.axis) * of_low + image.take(self.high, self.axis) * of_high)
