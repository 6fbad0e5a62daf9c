"""Operators that move blocks between the spatial axes and the batch or the channels."""

from math import prod

from circletool.backends.numpy.movement import padded
from circletool.ir import Array, Shape, TensorType
from circletool.ops import CIRCLE, Ints, Op, Operand, Prepared
from circletool.ops.circle.common.data_movement import moved, rearranged
from circletool.ops.circle.common.types import ANY
from circletool.ops.circle.padding import default_padding, margins_of
from circletool.primitives import Transpose


@CIRCLE.operator("BATCH_TO_SPACE_ND", ANY, scales="same")
def batch_to_space_nd(op: Op, x: Operand, block_shape: Ints, crops: Ints) -> Prepared:
    """Move blocks from the batch to the spatial axes, then crop."""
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

    return rearranged(moved(op, x, (images, *kept, depth)), run)


@CIRCLE.operator("SPACE_TO_BATCH_ND", ANY, scales="same")
def space_to_batch_nd(op: Op, x: Operand, block_shape: Ints, paddings: Ints) -> Prepared:
    """Pad the spatial axes with zeros, then make an image of each position within a block."""
    op.require_rank(x, 3, 4)
    batch, *space, depth = x.shape
    n = len(space)
    op.require_shape(block_shape, (n,))
    value, block, margins = default_padding(op, x), block_shape.tolist(), margins_of(op, paddings, n)
    grown = [size + sum(margin) for size, margin in zip(space, margins, strict=True)]
    divides = all(factor > 0 and size % factor == 0 for size, factor in zip(grown, block, strict=True))
    op.require(divides, f"block_shape {block} does not divide the padded sizes {grown}")

    kept = [size // factor for size, factor in zip(grown, block, strict=True)]
    tiled = (batch, *(size for pair in zip(kept, block, strict=True) for size in pair), depth)
    order = (*range(2, 2 * n + 1, 2), 0, *range(1, 2 * n, 2), 2 * n + 1)
    shape = (batch * prod(block), *kept, depth)

    def run(data: Array) -> Array:
        return padded(data, [(0, 0), *margins, (0, 0)], value).reshape(tiled).transpose(order).reshape(shape)

    return rearranged(moved(op, x, shape), run)


@CIRCLE.operator("SPACE_TO_DEPTH", ANY, scales="same")
def space_to_depth(op: Op, x: Operand, *, block_size: int) -> Prepared:
    """Move each block of pixels into the channels."""
    _check_block_size(op, x, block_size)
    batch, height, width, depth = x.shape
    op.require(height % block_size == width % block_size == 0, f"block_size {block_size} does not divide the image {x}")
    rows, columns = height // block_size, width // block_size
    shape = (batch, rows, columns, depth * block_size**2)
    return _exchanged(x, moved(op, x, shape), (rows, block_size, columns, block_size * depth))


@CIRCLE.operator("DEPTH_TO_SPACE", ANY, scales="same")
def depth_to_space(op: Op, x: Operand, *, block_size: int) -> Prepared:
    """Spread each pixel's channels over a block of pixels."""
    _check_block_size(op, x, block_size)
    batch, height, width, depth = x.shape
    op.require(depth % block_size**2 == 0, f"the square of block_size {block_size} does not divide the channels of {x}")
    shape = (batch, height * block_size, width * block_size, depth // block_size**2)
    return _exchanged(x, moved(op, x, shape), (height, width, block_size, depth // block_size))


def _check_block_size(op: Op, x: Operand, block_size: int) -> None:
    op.require_type(block_size > 0, f"block_size must be positive, got {block_size}")
    op.require_rank(x, 4)


def _exchanged(x: Operand, result: TensorType, image: Shape) -> Prepared:
    """View each image in four axes, and exchange the middle two."""
    return Prepared.of(Transpose(x.type, result, (x.shape[0], *image), (0, 1, 3, 2, 4)))
