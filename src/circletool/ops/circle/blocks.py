"""Operators that move blocks between the spatial axes and the batch or the channels."""

from math import prod

from circletool.ir import Array
from circletool.ops import CIRCLE, Ints, Op, Operand, Prepared
from circletool.ops.circle.types import ANY


@CIRCLE.operator("BATCH_TO_SPACE_ND", ANY)
def batch_to_space_nd(op: Op, x: Operand, block_shape: Ints, crops: Ints) -> Prepared:
    """Deal the batch out to the spatial axes, then crop."""
    op.require_rank(x, 3, 4)
    batch, *space, depth = x.shape
    n = len(space)
    op.require_shape(block_shape, (n,))
    op.require_shape(crops, (n, 2))
    block, cuts = block_shape.tolist(), crops.value.tolist()
    op.require(min(block) > 0 and batch % prod(block) == 0, f"block_shape {block} does not divide batch {batch}")
    grown = [size * factor for size, factor in zip(space, block, strict=True)]
    kept = [size - before - after for size, (before, after) in zip(grown, cuts, strict=True)]
    op.require(min(crops.tolist()) >= 0 and min(kept) >= 0, f"crops {cuts} do not fit in {grown}")

    images = batch // prod(block)
    # The block offset is the slow part of the batch index; it becomes the fast part of each spatial index.
    order = (n, *(axis for i in range(n) for axis in (n + 1 + i, i)), 2 * n + 1)
    window = (slice(None), *(slice(before, before + size) for (before, _), size in zip(cuts, kept, strict=True)))

    def run(data: Array) -> Array:
        return data.reshape(*block, images, *space, depth).transpose(order).reshape(images, *grown, depth)[window]

    return Prepared(x.with_shape((images, *kept, depth)), run)
