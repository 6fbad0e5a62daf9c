"""Operators that read or replace a window of a tensor."""

from collections.abc import Sequence

import numpy as np

from circletool.errors import InputError
from circletool.ir import MAX_RANK, Array, DType, TensorType
from circletool.ops import CIRCLE, Ints, Op, Operand, Prepared
from circletool.ops.circle.common.data_movement import moved, window
from circletool.ops.circle.common.types import ANY, INDICES
from circletool.primitives import Slice


@CIRCLE.operator("SLICE", ANY, scales="same")
def slice_(op: Op, x: Operand, begin: Ints, size: Ints) -> Prepared:
    """The window of this size that starts at `begin`; a size of -1 reaches to the end."""
    op.require_shape(begin, (x.rank,))
    op.require_shape(size, (x.rank,))
    spans, shape = [], []
    for axis, (start, length, whole) in enumerate(zip(begin.tolist(), size.tolist(), x.shape, strict=True)):
        stop = whole if length == -1 else start + length
        if not 0 <= start <= stop <= whole:
            raise InputError(f"begin[{axis}] is {start} and size[{axis}] is {length}, which is out of range for {x}")
        spans.append(slice(start, None if length == -1 else stop))
        shape.append(stop - start)
    return Prepared.of(_slice(x, moved(op, x, shape), spans), batchable=spans[:1] == [slice(0, None)])


@CIRCLE.operator("STRIDED_SLICE", ANY, scales="same")
def strided_slice(
    op: Op,
    x: Operand,
    begin: Ints,
    end: Ints,
    strides: Ints,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    offset: bool = False,
) -> Prepared:
    """Slice as NumPy does. Bit i of a mask is about entry i; with `offset`, `end` counts from `begin`."""
    op.require(
        begin.rank == 1 and begin.size <= MAX_RANK, f"begin must be a list of at most {MAX_RANK} entries, got {begin}"
    )
    op.require_shape(end, begin.shape)
    op.require_shape(strides, begin.shape)
    entries = range(begin.size)
    ellipses = [i for i in entries if ellipsis_mask >> i & 1]
    op.require(len(ellipses) <= 1, f"ellipsis_mask {ellipsis_mask:#b} has more than one ellipsis")
    indexed = sum(not (ellipsis_mask | new_axis_mask) >> i & 1 for i in entries)
    op.require(indexed <= x.rank, f"it slices {indexed} axes of {x}")

    key: list[int | slice | None] = []
    axis = 0
    for i, start, stop, stride in zip(entries, begin.tolist(), end.tolist(), strides.tolist(), strict=True):
        if i in ellipses:
            key += [slice(None, None, 1)] * (x.rank - indexed)
            axis += x.rank - indexed
        elif new_axis_mask >> i & 1:
            key.append(None)
        else:
            op.require(stride, f"strides[{i}] must not be 0")
            span = slice(None if begin_mask >> i & 1 else start, None if end_mask >> i & 1 else stop, stride)
            if shrink_axis_mask >> i & 1:
                key.append(_one_index(span, i, x.shape[axis]))
            else:
                key.append(_counted_from_start(span, i, x.shape[axis]) if offset else span)
            axis += 1
    keeps_batch = key[:1] in ([slice(None, None, 1)], [slice(0, None, 1)])
    return Prepared.of(_slice(x, moved(op, x, _sliced_shape(x, key)), key), keeps_batch)


def _slice(x: Operand, result: TensorType, key: Sequence[int | slice | None]) -> Slice:
    """`key` is a NumPy index, which may leave out the last axes."""
    entries = [
        slice(entry, entry + 1 or None) if isinstance(entry, int) else entry for entry in key if entry is not None
    ]
    entries += [slice(None)] * (x.rank - len(entries))
    return Slice(x.type, result, tuple(range(size)[entry] for size, entry in zip(x.shape, entries, strict=True)))


def _one_index(span: slice, entry: int, size: int) -> int:
    index: int = span.indices(size)[0] if span.start is None else span.start
    if not -size <= index < size:
        raise InputError(f"begin[{entry}] is {index}, which is out of range for an axis of size {size}")
    return index


def _counted_from_start(span: slice, entry: int, size: int) -> slice:
    if span.stop is None:
        return span
    start = span.indices(size)[0]
    taken = range(start, start + span.stop, span.step)
    if not taken:
        return slice(0, 0)
    if not (0 <= taken[0] < size and 0 <= taken[-1] < size):
        raise InputError(f"end[{entry}] is {span.stop} from {start}, which is out of range for an axis of size {size}")
    return slice(start, taken.stop if taken.stop >= 0 else None, span.step)


def _sliced_shape(x: Operand, key: list[int | slice | None]) -> list[int]:
    sizes, shape = iter(x.shape), []
    for entry in key:
        if entry is None:
            shape.append(1)
        elif isinstance(entry, slice):
            shape.append(len(range(next(sizes))[entry]))
        elif isinstance(entry, int):
            next(sizes)
    return [*shape, *sizes]


@CIRCLE.operator("DYNAMIC_UPDATE_SLICE", ANY, scales="same", literals={"start": DType.INT32})
def dynamic_update_slice(op: Op, x: Operand, update: Operand, start: Operand) -> Prepared:
    """Replace the window at `start`, which is moved as far as the update needs to fit."""
    op.require_dtype(start, *INDICES)
    result = moved(op, x, x.shape, update)
    op.require_shape(start, (x.rank,))
    op.require_rank(update, x.rank)
    room = np.array([whole - part for whole, part in zip(x.shape, update.shape, strict=True)], np.int64)
    op.require((room >= 0).all(), f"the update {update} does not fit in {x}")

    def run(data: Array, patch: Array, corner: Array) -> Array:
        updated, firsts = data.copy(), np.clip(corner, 0, room).tolist()
        updated[window(slice(first, first + size) for first, size in zip(firsts, patch.shape, strict=True))] = patch
        return updated

    return Prepared(result, run)
