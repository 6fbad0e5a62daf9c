"""The buffers that instructions refer to, before the linker gives them addresses."""

from dataclasses import dataclass
from functools import lru_cache
from math import prod

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from circletool.backends.numpy.workspace import aligned_bytes
from circletool.ir import Array

SLACK = 128
"""Bytes after each buffer, so that a kernel can finish a row with whole vectors."""
LARGEST_BUFFER = 2**31 - 2 * SLACK
"""Offsets have 32 bits."""
_LONGEST_SHARED_TABLE = 4096


@dataclass(eq=False, slots=True)
class Buffer:
    capacity: int
    data: Array | None = None
    """None for a buffer in the arena."""
    extremes: tuple[int, int, int] | None = None
    """For a table of offsets: how many there are, the least and the greatest."""


@dataclass(frozen=True, slots=True)
class Address:
    buffer: Buffer
    offset: int = 0

    def __add__(self, offset: int) -> "Address":
        return Address(self.buffer, self.offset + offset)


def scratch(size: int) -> Address:
    return Address(Buffer(size + SLACK))


def permanent(size: int) -> Address:
    """A buffer outside the arena, whose slack holds zeros."""
    data = aligned_bytes(size + SLACK)
    data[size:] = 0
    return Address(Buffer(data.size, data))


def constant(values: ArrayLike, dtype: DTypeLike | None = None) -> Address:
    """A copy of the values. A narrower `dtype` keeps the low bits."""
    source = np.asarray(values)
    typed = np.dtype(source.dtype if dtype is None else dtype)
    address = permanent(source.size * typed.itemsize)
    contents(address, source.size, typed).reshape(source.shape)[...] = source
    return address


def borrowed(values: Array) -> Address:
    """The array's own memory if it is contiguous, and so without slack."""
    data = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
    return Address(Buffer(data.size, data))


def offsets(values: ArrayLike) -> Address:
    table = np.asarray(values)
    address = constant(table, np.int32)
    address.buffer.extremes = table.size, int(table.min()), int(table.max())
    return address


def contents(address: Address, count: int, dtype: DTypeLike) -> Array:
    assert address.buffer.data is not None
    return address.buffer.data[address.offset : address.offset + count * np.dtype(dtype).itemsize].view(dtype)


def grid(*axes: tuple[int, int]) -> Array:
    """The offset of each element of a strided array, given the size and the stride of each axis."""
    flat = np.zeros(1, np.int64)
    for size, stride in axes:
        flat = flat if size == 1 else np.add.outer(flat, np.arange(size) * stride).reshape(-1)
    return flat


def grid_offsets(*axes: tuple[int, int]) -> Address:
    """Layers of one shape share their short tables, which kernels only read."""
    return _shared_offsets(axes) if prod(size for size, _ in axes) <= _LONGEST_SHARED_TABLE else offsets(grid(*axes))


@lru_cache(256)
def _shared_offsets(axes: tuple[tuple[int, int], ...]) -> Address:
    return offsets(grid(*axes))
