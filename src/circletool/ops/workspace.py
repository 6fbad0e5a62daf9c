"""Scratch memory that all kernels of an interpreter share, since only one runs at a time."""

from collections.abc import Callable, Hashable
from math import prod
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import DTypeLike

from circletool.ir import Array, Shape
from circletool.limits import limits

_CACHE_LINE = 64


class Workspace:
    def __init__(self) -> None:
        self._regions: dict[str, Array] = {}
        self._kept: WeakValueDictionary[Hashable, Array] = WeakValueDictionary()

    def array(self, role: str, shape: Shape, dtype: DTypeLike) -> Array:
        """An array whose contents last for one call of a kernel. Arrays of one role overlap."""
        size = prod(shape) * np.dtype(dtype).itemsize
        limits.check("tensor_bytes", size, "bytes of a work buffer")
        region = self._regions.get(role)
        if region is None or region.size < size:
            # Earlier kernels keep the smaller region; doubling bounds the sum, and untouched pages cost nothing.
            block = np.empty(max(size, 2**20 if region is None else 2 * region.size) + _CACHE_LINE, np.uint8)
            region = self._regions[role] = block[-block.ctypes.data % _CACHE_LINE :]
        return region[:size].view(dtype).reshape(shape)

    def kept(self, key: Hashable, make: Callable[[], Array]) -> Array:
        """An array that only kernels with an equal key write to, so what they all leave alone stays."""
        if (array := self._kept.get(key)) is None:
            array = self._kept[key] = make()
        return array
