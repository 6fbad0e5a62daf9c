"""Resizing: with RESIZE where that samples the same pixels with the same weights, and otherwise with GATHER."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd

import numpy as np

from circletool.ir import Array, DType, Tensor
from circletool.primitives import BilinearResize, NearestResize, ResizeAxis
from circletool.primitives.resizing import FRACTION_BITS
from circletool.transforms.emitting import constant
from circletool.transforms.to_tosa.emitter import Emitter, sizes
from circletool.transforms.to_tosa.fixed_point import rounding_shift, shift_right
from circletool.transforms.to_tosa.layout import gathered
from circletool.transforms.to_tosa.rules import primitive_rule

_ONE = 1 << FRACTION_BITS


@dataclass(frozen=True)
class _Grid:
    """Output pixel i lies at input position (offset + i * step) / unit."""

    axis: ResizeAxis
    unit: int
    step: int
    offset: int

    @classmethod
    def exact(cls, axis: ResizeAxis, nearest: bool) -> "_Grid":
        """RESIZE rounds to the nearest pixel, so a position that circle rounds down lies half a pixel earlier."""
        old, new = axis.spans
        moves_back = not axis.align_corners if nearest else axis.half_pixel_centers
        parts = 2 * new, 2 * old, old * axis.half_pixel_centers - new * moves_back
        return cls(axis, *(part // gcd(*parts) for part in parts))

    @classmethod
    def in_fixed_point(cls, axis: ResizeAxis) -> "_Grid":
        start, stride = axis.fixed_point_start_and_stride()
        return cls(axis, _ONE, stride, start)

    @property
    def border(self) -> int:
        return self.offset + (self.axis.new - 1) * self.step - (self.axis.old - 1) * self.unit

    @property
    def is_allowed(self) -> bool:
        """By the ERROR_IF rules of RESIZE, and level 8K's MAX_SCALE."""
        unit = self.unit
        scale = unit <= 2048 and unit <= 256 * self.step and self.step < 16 * unit
        margins = -unit <= self.offset < 16 * unit and -16 * unit <= self.border < unit
        return scale and margins and max(self.axis.old, self.axis.new) < 2**14

    def nearest(self) -> Array:
        positions = self.offset + np.arange(self.axis.new) * self.step
        return np.asarray(np.clip((2 * positions + self.unit) // (2 * self.unit), 0, self.axis.old - 1))


def _resized(emit: Emitter, x: Tensor, grids: Sequence[_Grid], mode: str) -> Tensor:
    scale, offset, border = [(g.unit, g.step) for g in grids], [g.offset for g in grids], [g.border for g in grids]
    return emit("RESIZE", x, sizes(scale), sizes(offset), sizes(border), mode=mode)


@primitive_rule
def nearest(emit: Emitter, resize: NearestResize, x: Tensor) -> Tensor:
    grids = [_Grid.exact(axis, nearest=True) for axis in (resize.rows, resize.columns)]
    alike = all(grid.is_allowed and np.array_equal(grid.nearest(), grid.axis.nearest()) for grid in grids)
    if alike and x.dtype not in (DType.INT32, DType.BOOL):
        return _resized(emit, x, grids, "NEAREST")
    for position, grid in enumerate(grids, start=1):
        x = gathered(emit, x, position, constant(grid.axis.nearest(), DType.INT32))
    return x


@primitive_rule
def bilinear(emit: Emitter, resize: BilinearResize, x: Tensor) -> Tensor:
    axes, dtype = (resize.rows, resize.columns), x.dtype
    grids = [_Grid.in_fixed_point(axis) if dtype.is_integer else _Grid.exact(axis, nearest=False) for axis in axes]
    # int16 gives int48, which only RESCALE reads, and that cannot round its ties away from zero.
    if dtype is not DType.INT16 and all(grid.is_allowed for grid in grids):
        total = _resized(emit, x, grids, "BILINEAR")
    elif dtype is not DType.INT16:
        total = _blended(emit, resize, _blended(emit, resize, x, 1), 2)
    else:
        # The sum has 36 bits, so it is made in two parts. Taking 1 from a negative sum sends its ties away from zero.
        rows = _blended(emit, resize, x, 1)
        high = _blended(emit, resize, shift_right(emit, rows, FRACTION_BITS), 2)
        low = _blended(emit, resize, emit.map("BITWISE_AND", rows, _ONE - 1), 2)
        negative = shift_right(emit, emit("ADD", high, shift_right(emit, low, FRACTION_BITS)), 31)
        total = emit("ADD", high, shift_right(emit, emit("ADD", low, negative), FRACTION_BITS))
        return emit.cast(shift_right(emit, total, FRACTION_BITS, rounds=True), dtype)
    return total if dtype.is_float else emit.cast(rounding_shift(emit, total, 2 * FRACTION_BITS), dtype)


def _blended(emit: Emitter, resize: BilinearResize, x: Tensor, position: int) -> Tensor:
    """The weighted sum of the two neighbours along one axis, in float32 or int32."""
    (before, _), (after, weights) = resize.neighbours(resize.rows if position == 1 else resize.columns)
    # Beyond the edge both neighbours are one pixel, and the weights may be large.
    weights = np.where(before == after, 0, weights).reshape(-1, *[1] * (3 - position))
    x, one = (x, 1) if x.dtype.is_float else (emit.cast(x, DType.INT32), _ONE)
    first, second = (gathered(emit, x, position, constant(indices, DType.INT32)) for indices in (before, after))
    return emit("ADD", emit.map("MUL", first, one - weights), emit.map("MUL", second, weights))
