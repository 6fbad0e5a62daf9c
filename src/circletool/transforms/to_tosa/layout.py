"""Moving elements: the steps that other rules share, and the rules of the primitives that do nothing else."""

from collections.abc import Sequence
from itertools import accumulate
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from circletool.ir import DType, Shape, Tensor
from circletool.primitives import Concatenate, Pad, Slice, Split, Stack, Transpose
from circletool.transforms.emitting import constant
from circletool.transforms.to_tosa.emitter import Emitter, sizes
from circletool.transforms.to_tosa.rules import primitive_rule

_LONGEST_LIST = 64
"""Level 8K's MAX_TENSOR_LIST_SIZE."""


def block(emit: Emitter, x: Tensor, starts: Sequence[int], shape: Sequence[int]) -> Tensor:
    return x if x.shape == tuple(shape) else emit("SLICE", x, sizes(starts), sizes(shape))


def piece(emit: Emitter, x: Tensor, axis: int, start: int, size: int) -> Tensor:
    return block(emit, x, with_size((0,) * len(x.shape), axis, start), with_size(x.shape, axis, size))


def with_size(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def around(shape: Shape, axis: int) -> tuple[int, int, int]:
    """The number of elements before, along and after an axis."""
    return prod(shape[:axis]), shape[axis], prod(shape[axis + 1 :])


def padded(emit: Emitter, x: Tensor, margins: ArrayLike, value: ArrayLike = 0) -> Tensor:
    return emit("PAD", x, sizes(margins), constant(np.reshape(value, 1), x.dtype)) if np.any(margins) else x


def joined(emit: Emitter, parts: Sequence[Tensor], axis: int) -> Tensor:
    if len(parts) > _LONGEST_LIST:
        runs = [parts[start : start + _LONGEST_LIST] for start in range(0, len(parts), _LONGEST_LIST)]
        return joined(emit, [joined(emit, run, axis) for run in runs], axis)
    return emit("CONCAT", *parts, axis=axis) if len(parts) > 1 else parts[0]


def tiled(emit: Emitter, x: Tensor, counts: Sequence[int]) -> Tensor:
    return emit("TILE", x, sizes(counts)) if prod(counts) > 1 else x


def broadcast(emit: Emitter, x: Tensor, shape: Shape) -> Tensor:
    x = emit.reshape(x, (1,) * (len(shape) - len(x.shape)) + x.shape)
    return tiled(emit, x, [wanted // size for wanted, size in zip(shape, x.shape, strict=True)])


def gathered(emit: Emitter, x: Tensor, axis: int, indices: Tensor, batch_rank: int = 0) -> Tensor:
    """NumPy's `take`. The first `batch_rank` axes pair each part of x with its own indices."""
    (before, size, after), batch = around(x.shape, axis), prod(x.shape[:batch_rank])
    count = prod(indices.shape[batch_rank:])
    rows = emit.reshape(emit.cast(indices, DType.INT32), (batch, count))
    rows = emit.reshape(tiled(emit, rows, (1, before // batch)), (before, count))
    values = emit.reshape(emit.cast(x, DType.INT8) if x.dtype is DType.BOOL else x, (before, size, after))
    picked = emit.cast(emit("GATHER", values, rows), x.dtype)
    return emit.reshape(picked, (*x.shape[:axis], *indices.shape[batch_rank:], *x.shape[axis + 1 :]))


def looked_up(emit: Emitter, table: ArrayLike, dtype: DType, indices: Tensor) -> Tensor:
    return gathered(emit, constant(np.ravel(table), dtype), 0, indices)


def _every_nth(emit: Emitter, x: Tensor, axis: int, step: int) -> Tensor:
    before, size, after = around(x.shape, axis)
    count = -(-size // step)
    whole = padded(emit, emit.reshape(x, (before, size, after)), [0, 0, 0, count * step - size, 0, 0])
    firsts = piece(emit, emit.reshape(whole, (before * count, step * after)), 1, 0, after)
    return emit.reshape(firsts, with_size(x.shape, axis, count))


@primitive_rule
def slice_(emit: Emitter, selection: Slice, x: Tensor) -> Tensor:
    ranges = selection.ranges
    x = block(emit, x, [min(r[0], r[-1]) for r in ranges], [abs(r[-1] - r[0]) + 1 for r in ranges])
    for axis, taken in enumerate(ranges):
        if len(taken) > 1 and abs(taken.step) > 1:
            x = _every_nth(emit, x, axis, abs(taken.step))
        if len(taken) > 1 and taken.step < 0:
            x = emit("REVERSE", x, axis=axis)
    return x


@primitive_rule
def transpose(emit: Emitter, transposition: Transpose, x: Tensor) -> Tensor:
    return emit.transpose(emit.reshape(x, transposition.shape), transposition.order)


@primitive_rule
def pad(emit: Emitter, padding: Pad, x: Tensor) -> Tensor:
    return padded(emit, x, padding.margins, padding.value)


@primitive_rule
def concatenate(emit: Emitter, joining: Concatenate, *parts: Tensor) -> Tensor:
    return joined(emit, [part for part in parts if part.type.size], joining.axis)


@primitive_rule
def stack(emit: Emitter, stacking: Stack, *parts: Tensor) -> Tensor:
    shape = with_size(stacking.result.shape, stacking.axis, 1)
    return joined(emit, [emit.reshape(part, shape) for part in parts], stacking.axis)


@primitive_rule
def split(emit: Emitter, cut: Split, x: Tensor) -> list[Tensor]:
    starts = accumulate(cut.sizes, initial=0)
    return [piece(emit, x, cut.axis, start, size) for size, start in zip(cut.sizes, starts, strict=False)]
