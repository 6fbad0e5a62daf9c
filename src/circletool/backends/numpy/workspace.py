"""Scratch memory that all kernels of an interpreter share, since only one runs at a time."""

from collections.abc import Hashable
from math import prod

import numpy as np
from numpy.typing import DTypeLike

from circletool.ir import Array, Shape
from circletool.limits import limits

_CACHE_LINE = 64
_MOST_KEPT = 64


class Workspace:
    def __init__(self) -> None:
        self._regions: dict[str, Array] = {}
        self._kept: dict[Hashable, Array] = {}

    def array(self, role: str, shape: Shape, dtype: DTypeLike) -> Array:
        """An array whose contents last for one call of a kernel. Arrays of one role overlap."""
        size = prod(shape) * np.dtype(dtype).itemsize
        limits.check("tensor_bytes", size, "bytes of a work buffer")
        return self._region(role, size)[:size].view(dtype).reshape(shape)

    def arena(self, size: int) -> Array:
        """Bytes for one call of the native kernels. The size of each tensor in it has been checked."""
        return self._region("arena", size)

    def _region(self, role: str, size: int) -> Array:
        region = self._regions.get(role)
        if region is None or region.size < size:
            # Earlier kernels keep the smaller region; doubling bounds the sum, and untouched pages cost nothing.
            room = max(size, 2**20 if region is None else 2 * region.size)
            region = self._regions[role] = aligned_bytes(room)
        return region

    def kept(self, key: Hashable, shape: Shape, fill: float, dtype: type) -> Array:
        """An array shared only by kernels with the same key, so that the padding, which none writes, stays `fill`."""
        if (key := (key, shape, fill, dtype)) not in self._kept:
            if len(self._kept) == _MOST_KEPT:
                self._kept.clear()
            self._kept[key] = aligned(np.full(shape, fill, dtype))
        return self._kept[key]


def aligned(values: Array) -> Array:
    """A contiguous copy that starts on a cache line. Vector loads that straddle two lines halve the speed of BLAS."""
    copy = aligned_bytes(values.nbytes).view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


def aligned_bytes(size: int) -> Array:
    block = np.empty(size + _CACHE_LINE, np.uint8)
    return block[-block.ctypes.data % _CACHE_LINE :][:size]
