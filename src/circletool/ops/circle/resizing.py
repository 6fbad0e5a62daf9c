"""Operators that resize NHWC images. They work on quantized values, whatever the scales."""

from dataclasses import dataclass

import numpy as np

from circletool.ir import Array, DType, TensorType
from circletool.numerics.fixed_point import round_away, rounding_shift
from circletool.ops import CIRCLE, Ints, Kernel, Lazy, Op, Operand, Prepared
from circletool.ops.circle.common.data_movement import moved
from circletool.ops.circle.common.types import ANY, FLOATS, QUANTIZED

_FRACTION_BITS = 10
_ONE = 1 << _FRACTION_BITS


@dataclass(frozen=True)
class _Axis:
    """Where the output pixels of one axis lie among the input's."""

    old: int
    new: int
    align_corners: bool
    half_pixel_centers: bool

    @property
    def spans(self) -> tuple[int, int]:
        return (self.old - 1, self.new - 1) if self.align_corners and self.new > 1 else (self.old, self.new)

    @property
    def center(self) -> np.float32:
        return np.float32(0.5 if self.half_pixel_centers else 0)

    def positions(self) -> Array:
        old, new = self.spans
        return (np.arange(self.new).astype(np.float32) + self.center) * (np.float32(old) / np.float32(new))

    def nearest(self) -> Array:
        return self._inside(round_away(self.positions()) if self.align_corners else np.floor(self.positions()))

    def neighbours(self) -> list[tuple[Array, Array]]:
        """The indices of the pixels before and after, each with their float32 weights."""
        positions = self.positions() - self.center
        before = self._inside(np.floor(positions))
        past = positions - before.astype(np.float32)
        return [(before, 1 - past), (self._inside(np.ceil(positions)), past)]

    def fixed_point_neighbours(self) -> list[tuple[Array, Array]]:
        first, stride = self._fixed_point_start_and_stride()
        positions = first + stride * np.arange(self.new, dtype=np.int64)
        before = self._inside(positions // _ONE)
        past = positions - _ONE * before
        return [(before, _ONE - past), (self._inside(-(-positions // _ONE)), past)]

    @property
    def overshoots(self) -> bool:
        """The rounding of the fixed-point stride adds up to a position beyond the last pixel."""
        first, stride = self._fixed_point_start_and_stride()
        return first + stride * (self.new - 1) >= _ONE * self.old

    def _fixed_point_start_and_stride(self) -> tuple[int, int]:
        old, new = self.spans
        stride = (_ONE * old + new // 2) // new
        return stride // 2 - _ONE // 2 if self.half_pixel_centers else 0, stride

    def _inside(self, indices: Array) -> Array:
        return np.clip(indices.astype(np.int64), 0, self.old - 1)


def _geometry(op: Op, x: Operand, size: Ints, *alignment: bool) -> tuple[TensorType, _Axis, _Axis]:
    op.require_rank(x, 4)
    op.require_shape(size, (2,))
    batch, height, width, depth = x.shape
    new_height, new_width = size.tolist()
    op.require(min(new_height, new_width) > 0, f"size {size.tolist()} must be positive")
    op.require(height and width, f"{x} has no pixels")
    result = moved(op, x, (batch, new_height, new_width, depth))
    return result, _Axis(height, new_height, *alignment), _Axis(width, new_width, *alignment)


@CIRCLE.operator("RESIZE_NEAREST_NEIGHBOR", ANY, scales="same")
def resize_nearest_neighbor(
    op: Op, x: Operand, size: Ints, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Prepared:
    """Resize images to (height, width), taking the nearest pixel."""
    result, vertical, horizontal = _geometry(op, x, size, align_corners, half_pixel_centers)

    def make() -> Kernel:
        rows, columns = vertical.nearest(), horizontal.nearest()
        return lambda data: _pixels(data, rows, columns)

    return Prepared(result, Lazy(make), batchable=True)


@CIRCLE.operator("RESIZE_BILINEAR", (*FLOATS, *QUANTIZED), scales="same")
def resize_bilinear(
    op: Op, x: Operand, size: Ints, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Prepared:
    """Resize images to (height, width), interpolating between the four nearest pixels."""
    op.require_type(
        not (align_corners and half_pixel_centers), "align_corners and half_pixel_centers exclude each other"
    )
    result, vertical, horizontal = _geometry(op, x, size, align_corners, half_pixel_centers)
    in_fixed_point = x.dtype in (DType.INT8, DType.INT16)
    if in_fixed_point and (vertical.overshoots or horizontal.overshoots):
        op.notes.append(f"to enlarge {x} this much, the runtimes read past its edge; circletool repeats the edge")

    def make() -> Kernel:
        rows, columns = (
            axis.fixed_point_neighbours() if in_fixed_point else axis.neighbours() for axis in (vertical, horizontal)
        )

        def run(data: Array) -> Array:
            # The order of the terms and of their factors decides how uint8 rounds.
            total = sum(
                _pixels(data, row, column) * row_weight[:, None, None] * column_weight[:, None]
                for column, column_weight in columns
                for row, row_weight in rows
            )
            if in_fixed_point:
                return rounding_shift(total, 2 * _FRACTION_BITS).astype(data.dtype)
            return np.asarray(total + np.float32(0.5) if x.dtype is DType.UINT8 else total).astype(data.dtype)

        return run

    return Prepared(result, Lazy(make), batchable=True)


def _pixels(data: Array, rows: Array, columns: Array) -> Array:
    # Resizing in this order keeps the intermediate image within the sizes of the input and the result.
    if rows.size * data.shape[2] <= data.shape[1] * columns.size:
        return data.take(rows, 1).take(columns, 2)
    return data.take(columns, 2).take(rows, 1)
