"""Lowers primitives that only move elements."""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from circletool.backends.native.instructions import Copy, Instruction
from circletool.backends.native.memory import Address, constant, grid, offsets
from circletool.ir import Shape, TensorType
from circletool.primitives import Concatenate, Pad

_FILL_LENGTH = 4096


def pad(primitive: Pad, x: Address, y: Address) -> Iterator[Instruction]:
    result = primitive.result
    size, length = result.dtype.numpy.itemsize, min(result.size, _FILL_LENGTH)
    # The last run may overlap the one before it.
    starts = np.minimum(np.arange(0, result.size, length), result.size - length)
    fill = constant(np.full(length, primitive.value, result.dtype.numpy))
    yield Copy(fill, offsets(np.zeros_like(starts)), y, offsets(starts * size), starts.size, length * size)
    yield _insert(primitive.x, x, result.shape, y, [before for before, _ in primitive.margins])


def concatenate(primitive: Concatenate, *addresses: Address) -> Iterator[Instruction]:
    *parts, y = addresses
    corner = [0] * primitive.result.rank
    for part, address in zip(primitive.parts, parts, strict=True):
        yield _insert(part, address, primitive.result.shape, y, corner)
        corner[primitive.axis] += part.shape[primitive.axis]


def _insert(part: TensorType, x: Address, shape: Shape, y: Address, corner: Sequence[int]) -> Copy:
    """Copies a tensor into a larger one, in the longest runs that are contiguous in both."""
    size = part.dtype.numpy.itemsize
    strides = [prod(shape[axis + 1 :]) * size for axis in range(len(shape))]
    outer = max((axis for axis in range(len(shape)) if part.shape[axis] != shape[axis]), default=0)
    rows, run = prod(part.shape[:outer]), prod(part.shape[outer:]) * size
    start = sum(position * stride for position, stride in zip(corner, strides, strict=True))
    targets = grid(*zip(part.shape[:outer], strides, strict=False))
    return Copy(x, offsets(grid((rows, run))), y + start, offsets(targets), rows, run)
