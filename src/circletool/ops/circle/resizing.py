"""Operators that resize NHWC images. They work on quantized values, whatever the scales."""

from circletool.ir import DType, TensorType
from circletool.ops import CIRCLE, Ints, Op, Operand, Prepared
from circletool.ops.circle.common.data_movement import moved
from circletool.ops.circle.common.types import ANY, FLOATS, QUANTIZED
from circletool.primitives import BilinearResize, NearestResize, ResizeAxis


def _geometry(op: Op, x: Operand, size: Ints, *alignment: bool) -> tuple[TensorType, ResizeAxis, ResizeAxis]:
    op.require_rank(x, 4)
    op.require_shape(size, (2,))
    batch, height, width, depth = x.shape
    new_height, new_width = size.tolist()
    op.require(min(new_height, new_width) > 0, f"size {size.tolist()} must be positive")
    op.require(height and width, f"{x} has no pixels")
    result = moved(op, x, (batch, new_height, new_width, depth))
    return result, ResizeAxis(height, new_height, *alignment), ResizeAxis(width, new_width, *alignment)


@CIRCLE.operator("RESIZE_NEAREST_NEIGHBOR", ANY, scales="same")
def resize_nearest_neighbor(
    op: Op, x: Operand, size: Ints, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Prepared:
    """Resize images to (height, width), taking the nearest pixel."""
    result, vertical, horizontal = _geometry(op, x, size, align_corners, half_pixel_centers)
    return Prepared.of(NearestResize(x.type, result, vertical, horizontal))


@CIRCLE.operator("RESIZE_BILINEAR", (*FLOATS, *QUANTIZED), scales="same")
def resize_bilinear(
    op: Op, x: Operand, size: Ints, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Prepared:
    """Resize images to (height, width), interpolating between the four nearest pixels."""
    op.require_type(
        not (align_corners and half_pixel_centers), "align_corners and half_pixel_centers exclude each other"
    )
    result, vertical, horizontal = _geometry(op, x, size, align_corners, half_pixel_centers)
    in_fixed_point = x.dtype in (DType.INT8, DType.INT16)
    if in_fixed_point and (vertical.overshoots or horizontal.overshoots):
        op.notes.append(f"to enlarge {x} this much, the runtimes read past its edge; circletool repeats the edge")
    return Prepared.of(BilinearResize(x.type, result, vertical, horizontal, in_fixed_point))
