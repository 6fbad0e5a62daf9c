"""Resizing NHWC images."""

from dataclasses import dataclass

import numpy as np

from circletool.ir import Array
from circletool.numerics.fixed_point import round_away
from circletool.primitives.base import Unary

FRACTION_BITS = 10
"""The fraction bits of the positions and weights that interpolate int8 and int16."""
_ONE = 1 << FRACTION_BITS


@dataclass(frozen=True)
class ResizeAxis:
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
        """GetNearestNeighbor."""
        return self._inside(round_away(self.positions()) if self.align_corners else np.floor(self.positions()))

    def neighbours(self) -> list[tuple[Array, Array]]:
        """The indices of the pixels before and after, each with their float32 weights."""
        positions = self.positions() - self.center
        before = self._inside(np.floor(positions))
        past = positions - before.astype(np.float32)
        return [(before, 1 - past), (self._inside(np.ceil(positions)), past)]

    def fixed_point_neighbours(self) -> list[tuple[Array, Array]]:
        """ComputeInterpolationValuesInteger."""
        first, stride = self.fixed_point_start_and_stride()
        positions = first + stride * np.arange(self.new, dtype=np.int64)
        before = self._inside(positions // _ONE)
        past = positions - _ONE * before
        return [(before, _ONE - past), (self._inside(-(-positions // _ONE)), past)]

    @property
    def overshoots(self) -> bool:
        """The rounding of the fixed-point stride adds up to a position beyond the last pixel."""
        first, stride = self.fixed_point_start_and_stride()
        return first + stride * (self.new - 1) >= _ONE * self.old

    def fixed_point_start_and_stride(self) -> tuple[int, int]:
        old, new = self.spans
        stride = (_ONE * old + new // 2) // new
        return stride // 2 - _ONE // 2 if self.half_pixel_centers else 0, stride

    def _inside(self, indices: Array) -> Array:
        return np.clip(indices.astype(np.int64), 0, self.old - 1)


@dataclass(frozen=True, eq=False)
class Resize(Unary):
    rows: ResizeAxis
    columns: ResizeAxis


@dataclass(frozen=True, eq=False)
class NearestResize(Resize):
    """Each pixel is a copy of the one that `ResizeAxis.nearest` names."""


@dataclass(frozen=True, eq=False)
class BilinearResize(Resize):
    """In fixed point (ResizeBilinearInteger), the sum of four weighted pixels is rounded once, ties away from 0."""

    in_fixed_point: bool

    def neighbours(self, axis: ResizeAxis) -> list[tuple[Array, Array]]:
        return axis.fixed_point_neighbours() if self.in_fixed_point else axis.neighbours()
