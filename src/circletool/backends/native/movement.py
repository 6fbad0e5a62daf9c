"""Lowers primitives that only move elements."""

from collections.abc import Iterator, Sequence
from functools import reduce
from math import prod

import numpy as np

from circletool.backends.native.coverage import require
from circletool.backends.native.instructions import Copy, Instruction
from circletool.backends.native.memory import Address, constant, grid, grid_offsets, offsets
from circletool.ir import Array, Shape, TensorType
from circletool.primitives import Concatenate, NearestResize, Pad, Slice, Transpose

_FILL_LENGTH = 4096
_SHORT_RUN_BYTES, _MOST_SHORT_RUNS = 16, 1024
"""NumPy moves many short runs faster, and needs no table of them."""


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
        copy = _insert(part, address, primitive.result.shape, y, corner)
        _require_few_short_runs(copy.row_count, copy.size)
        yield copy
        corner[primitive.axis] += part.shape[primitive.axis]


def slice_(primitive: Slice, x: Address, y: Address) -> Iterator[Instruction]:
    picks = [np.arange(taken.start, taken.stop, taken.step) for taken in primitive.ranges]
    yield _gather(primitive.x, primitive.x.shape, list(enumerate(picks)), x, y)


def transpose(primitive: Transpose, x: Address, y: Address) -> Iterator[Instruction]:
    picks = [(axis, np.arange(primitive.shape[axis])) for axis in primitive.order]
    yield _gather(primitive.x, primitive.shape, picks, x, y)


def nearest(primitive: NearestResize, x: Address, y: Address) -> Iterator[Instruction]:
    images, _, _, channels = primitive.x.shape
    picks = np.arange(images), primitive.rows.nearest(), primitive.columns.nearest(), np.arange(channels)
    yield _gather(primitive.x, primitive.x.shape, list(enumerate(picks)), x, y)


def _require_few_short_runs(count: int, size: int) -> None:
    require(size >= _SHORT_RUN_BYTES or count <= _MOST_SHORT_RUNS)


def _gather(source: TensorType, shape: Shape, picks: list[tuple[int, Array]], x: Address, y: Address) -> Copy:
    """Each axis of the result is an axis of the source, viewed in `shape`, and the indices that it takes from it."""
    size = run = source.dtype.numpy.itemsize
    axes = [indices * prod(shape[axis + 1 :]) * size for axis, indices in picks]
    first = sum(int(along[0]) for along in axes)
    while axes and (np.diff(axes[-1]) == run).all():
        run *= len(axes.pop())
    count = prod(map(len, axes))
    _require_few_short_runs(count, run)
    starts = reduce(np.add.outer, [along - along[0] for along in axes], np.array(first))
    return Copy(x, offsets(starts), y, grid_offsets((count, run)), count, run)


def _insert(part: TensorType, x: Address, shape: Shape, y: Address, corner: Sequence[int]) -> Copy:
    """Copies a tensor into a larger one, in the longest runs that are contiguous in both."""
    size = part.dtype.numpy.itemsize
    strides = [prod(shape[axis + 1 :]) * size for axis in range(len(shape))]
    outer = max((axis for axis in range(len(shape)) if part.shape[axis] != shape[axis]), default=0)
    rows, run = prod(part.shape[:outer]), prod(part.shape[outer:]) * size
    start = sum(position * stride for position, stride in zip(corner, strides, strict=True))
    targets = grid(*zip(part.shape[:outer], strides, strict=False))
    return Copy(x, grid_offsets((rows, run)), y + start, offsets(targets), rows, run)
