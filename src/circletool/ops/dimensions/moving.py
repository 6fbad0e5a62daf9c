"""Dimension rules of the operators that move elements."""

from collections.abc import Sequence
from math import prod
from typing import Any

from circletool.ops.dimensions.symbols import (
    UNNAMED,
    Dim,
    DimensionRule,
    Dims,
    Symbolic,
    agreed,
    derived,
    inserted,
    replaced,
    rule,
)


@rule("moved")
def copied(x: Symbolic, *_: Symbolic, **__: Any) -> Dims:
    return x.dims


@rule("sizes")
def shape_of(_: Symbolic, **__: Any) -> Dims:
    return [Dim()]


@rule("static")
def rank_of(_: Symbolic) -> Dims:
    return []


def stated_by(position: int) -> DimensionRule:
    """The result's shape is the values of this input."""
    return DimensionRule(lambda *inputs, **_: inputs[position].values)


@rule("moved", decisive=True)
def reshaped(x: Symbolic, shape: Symbolic | None, *, new_shape: Sequence[int] = ()) -> Dims | None:
    is_input = shape and len(shape.dims) == 1
    if not (is_input or new_shape):
        return None
    wanted = shape.values if shape and is_input else [Dim(size) for size in new_shape]
    given = [dim for dim in wanted if dim.dynamic or dim.size != -1]
    sides = x.dims, given
    ours, theirs = ([dim for dim in side if dim.dynamic] for side in sides)
    have, need = (prod(dim.size for dim in side if not dim.dynamic) for side in sides)
    factors = [sorted((dim.symbol, dim.stored) for dim in side) for side in (ours, theirs)]
    # As in reshape(x, [batch, -1]), the dynamic factors of both sides cancel, and what -1 stands for is static.
    if factors[0] == factors[1] and have and all(dim.symbol != UNNAMED for dim in ours):
        return wanted
    for dim in (*ours, *theirs):
        dim.fit(1)
    if ours:
        ours[0].fit(need if theirs or given != wanted else need // have)
    if theirs:
        theirs[0].fit(have if ours else have // need)
    rest = ours[0] if len(ours) == 1 and not theirs and have == need > 0 else Dim(symbol=UNNAMED)
    return [dim if dim in given else rest for dim in wanted]


@rule("moved")
def squeezed(x: Symbolic, *, squeeze_dims: Sequence[int]) -> Dims | None:
    """Without `squeeze_dims`, even the rank depends on the dynamic dimensions."""
    if not squeeze_dims and any(x.symbols):
        return None
    dropped = [x.dims[axis] for axis in squeeze_dims] or [dim for dim in x.dims if dim.size == 1]
    agreed(Dim(), *dropped)
    return [dim for dim in x.dims if dim not in dropped]


@rule("moved", decisive=True)
def expanded(x: Symbolic, axis: Symbolic) -> Dims:
    return inserted(x.dims, axis.ints[0], Dim())


@rule("moved", decisive=True)
def permuted(x: Symbolic, perm: Symbolic | None = None, *, perms: Sequence[int] = ()) -> Dims:
    return [x.dims[axis] for axis in (perm.ints if perm else perms)]


@rule("moved", decisive=True)
def sliced(x: Symbolic, begin: Symbolic, size: Symbolic) -> Dims:
    dims = []
    for whole, start, length in zip(x.dims, begin.values, size.values, strict=True):
        start.fit(0)
        length.fit(1)
        whole.fit(start.size + max(length.size, 1))
        rest = derived(whole, start) if start.dynamic or start.size else whole
        dims.append(rest if length.size == -1 else length)
    return dims


@rule("moved")
def stride_sliced(x: Symbolic, begin: Symbolic, end: Symbolic, strides: Symbolic, **masks: int) -> Dims:
    """Bounds are clamped to the axis, so any part of a dynamic dimension is dynamic."""
    dims, rest = [], x.dims.copy()
    for i, (start, stop, step) in enumerate(zip(begin.values, end.values, strides.values, strict=True)):
        flags = {name for name, mask in masks.items() if name.endswith("_mask") and mask >> i & 1}
        if "ellipsis_mask" in flags:
            later = sum(not masks["new_axis_mask"] >> j & 1 for j in range(i + 1, len(begin.values)))
            dims += [rest.pop(0) for _ in range(len(rest) - later)]
        elif "new_axis_mask" in flags:
            dims.append(Dim())
        else:
            whole = rest.pop(0)
            whole.fit(abs(start.size) + abs(stop.size) + 1)
            bounds = [bound for bound, mask in ((start, "begin_mask"), (stop, "end_mask")) if mask not in flags]
            if "shrink_axis_mask" not in flags:
                dims.append(derived(whole, step, *bounds) if bounds or step.dynamic or step.size != 1 else whole)
    return dims + rest


@rule("moved", decisive=True)
def joined(*parts: Symbolic, axis: int, **_: Any) -> Dims:
    columns = list(zip(*(part.dims or [Dim()] for part in parts), strict=True))
    return [derived(*column) if i == axis % len(columns) else agreed(*column) for i, column in enumerate(columns)]


@rule("moved", decisive=True)
def packed(*parts: Symbolic, axis: int, **_: Any) -> Dims:
    return inserted([agreed(*column) for column in zip(*(part.dims for part in parts), strict=True)], axis, Dim())


@rule("moved")
def unpacked(x: Symbolic, *, axis: int, num: int = 1) -> Dims:
    x.dims[axis].fit(num)
    return replaced(x.dims, axis)


@rule("moved", decisive=True)
def split_evenly(axis: Symbolic, x: Symbolic, *, num_splits: int) -> Dims:
    (whole := x.dims[axis.ints[0]]).fit(num_splits)
    return replaced(x.dims, axis.ints[0], derived(whole))


@rule("moved", decisive=True)
def split_by_sizes(x: Symbolic, sizes: Symbolic, axis: Symbolic, **_: Any) -> tuple[Dims, ...]:
    (whole := x.dims[axis.ints[0]]).fit(sum(abs(size.size) for size in sizes.values))
    rest = derived(whole, *sizes.values)
    return tuple(replaced(x.dims, axis.ints[0], rest if size.size == -1 else size) for size in sizes.values)


@rule("moved")
def gathered(x: Symbolic, indices: Symbolic, *, axis: int, batch_dims: int) -> Dims:
    batch_rank, axis = batch_dims + len(indices.dims) * (batch_dims < 0), range(len(x.dims))[axis]
    _fit_indices([x.dims[axis]], indices)
    batch = map(agreed, x.dims[:batch_rank], indices.dims)
    return [*batch, *x.dims[batch_rank:axis], *indices.dims[batch_rank:], *x.dims[axis + 1 :]]


@rule("moved")
def gathered_nd(x: Symbolic, indices: Symbolic) -> Dims | None:
    *places, depth = indices.dims
    _fit_indices(x.dims[: depth.size], indices)
    return None if depth.dynamic else [*places, *x.dims[depth.size :]]


def _fit_indices(dims: Dims, indices: Symbolic) -> None:
    for dim in dims:
        if dim.dynamic and indices.operand.is_constant:
            dim.fit(int(indices.operand.value.max(initial=0)) + 1)


@rule()
def gathered_rows(values: Symbolic, indices: Symbolic) -> Dims:
    return [agreed(values.dims[0], indices.dims[0]), indices.dims[1], values.dims[2]]


@rule()
def looked_up(ids: Symbolic, table: Symbolic) -> Dims:
    return [*ids.dims, *table.dims[1:]]


@rule()
def one_hot_encoded(indices: Symbolic, depth: Symbolic, *_: Symbolic, axis: int) -> Dims:
    return inserted(indices.dims, axis, depth.values[0])


@rule("moved")
def scaled(x: Symbolic, factors: Symbolic, *_: Symbolic) -> Dims:
    """Each dimension follows from the input's and its factor, and a factor of 1 keeps it."""
    pairs = zip(x.dims, factors.values, strict=True)
    return [derived(dim, factor) if factor.dynamic or factor.size != 1 else dim for dim, factor in pairs]


@rule()
def padded_by(x: Symbolic, paddings: Symbolic, *_: Symbolic | None, **__: Any) -> Dims:
    dims = []
    for dim, before, after in zip(x.dims, paddings.values[::2], paddings.values[1::2], strict=True):
        dim.fit(max(before.size, after.size) + 1)
        dims.append(derived(dim, before, after) if before.size or after.size else dim)
    return dims


@rule()
def blocks_in_depth(x: Symbolic, *, block_size: int) -> Dims:
    batch, *rest = x.dims
    for dim in rest:
        dim.fit(block_size**2)
    return [batch, *map(derived, rest)]


@rule()
def blocks_in_batch(x: Symbolic, block_shape: Symbolic, margins: Symbolic) -> Dims:
    """The sizes suit both directions: they exceed the crops, and with the paddings they divide into blocks."""
    batch, *space, depth = x.dims
    batch.fit(prod(block_shape.ints))
    dims = []
    for dim, block, before, after in zip(
        space, block_shape.ints, margins.values[::2], margins.values[1::2], strict=True
    ):
        dim.fit(block + (before.size + after.size) * (block - 1 or 1))
        dims.append(derived(dim, before, after))
    return [derived(batch), *dims, depth]
