"""MediaPipe's custom operators. `ops/struct_options.py` reads their options."""

from math import prod

import numpy as np

from circletool.errors import InputError
from circletool.ir import Array, DType, TensorType
from circletool.limits import limits
from circletool.ops import CIRCLE, Ints, Op, Operand, Prepared, Weights
from circletool.ops.circle.common.fused import Activation, activation_clamp
from circletool.ops.circle.common.windows import Padding, padded_window
from circletool.ops.circle.convolutions import transpose_conv
from circletool.ops.circle.tensorflow import first_maxima
from circletool.primitives.windows import output_shape


@CIRCLE.operator("CUSTOM:Convolution2DTransposeBias", [DType.FLOAT32])
def convolution_2d_transpose_bias(
    op: Op,
    x: Operand,
    weights: Weights,
    bias: Weights,
    *,
    padding: Padding = "SAME",
    stride_h: int = 1,
    stride_w: int = 1,
) -> Prepared:
    """TRANSPOSE_CONV to the result's declared height and width, with weights [out, height, width, in]."""
    op.require_same_dtype(x, weights, bias)
    op.require_rank(x, 4)
    op.require_rank(weights, 4)
    sizes, kernel, strides = x.shape[1:3], weights.shape[1:3], (stride_h, stride_w)
    declared = op.output().shape or ()
    grown = tuple(declared[1:3])
    if len(declared) == 4 and min(grown) > 0:
        reduced = tuple(axis.output for axis in padded_window(op, grown, kernel, strides, (1, 1), padding))
        op.require(reduced == sizes, f"a result of height and width {list(grown)} does not fit {x}")
    else:
        op.support(op.building or padding == "VALID", "SAME padding for a result of unknown height or width")
        grown = tuple(map(_grown, sizes, kernel, strides, [padding] * 2))
    shape = np.array([x.shape[0], *grown, weights.shape[0]])
    wanted = Ints(DType.INT32, (4,), None, "the result's shape", lambda: shape)
    return transpose_conv(op, wanted, weights, x, bias, padding=padding, stride_h=stride_h, stride_w=stride_w)


def _grown(size: int, taps: int, stride: int, padding: Padding) -> int:
    return size * stride if padding == "SAME" else (size - 1) * stride + taps


@CIRCLE.operator("CUSTOM:MaxPoolingWithArgmax2D", [DType.FLOAT32], results="several")
def max_pooling_with_argmax_2d(
    op: Op,
    x: Operand,
    *,
    filter_height: int,
    filter_width: int,
    padding: Padding = "VALID",
    stride_h: int = 1,
    stride_w: int = 1,
    fused_activation_function: Activation = "NONE",
) -> Prepared:
    """The first largest value in each window, and its position there, row by row, as a float that is 0.1 more."""
    op.require_rank(x, 4)
    rows, columns = window = padded_window(
        op, x.shape[1:3], (filter_height, filter_width), (stride_h, stride_w), (1, 1), padding
    )
    result = TensorType(x.dtype, output_shape(x.shape[0], window, x.shape[3]))
    limits.check_terms(result.size, prod(min(axis.kernel, 2 * axis.size) for axis in window))
    clamp, lowest = activation_clamp(result, fused_activation_function), np.finfo(np.float32).min

    def run(data: Array) -> tuple[Array, Array]:
        # MediaPipe starts from the lowest float at position 0, which NaN never exceeds.
        largest, found = first_maxima(np.fmax(data, lowest), window)
        _, row, column, _ = np.unravel_index(found, data.shape)
        row = row + rows.before - stride_h * np.arange(rows.output)[:, None, None]
        column = column + columns.before - stride_w * np.arange(columns.output)[:, None]
        position = np.where(largest > lowest, row * filter_width + column, 0)
        return np.clip(largest, clamp.low, clamp.high), position.astype(np.float32) + np.float32(0.1)

    return Prepared([result, result], run, batchable=True)


@CIRCLE.operator("CUSTOM:MaxUnpooling2D", [DType.FLOAT32])
def max_unpooling_2d(
    op: Op,
    x: Operand,
    indices: Operand,
    *,
    filter_height: int,
    filter_width: int,
    padding: Padding = "VALID",
    stride_h: int = 1,
    stride_w: int = 1,
) -> Prepared:
    """Put each value at its index, among zeros: in its window if that is a float, in the flattened image if int32."""
    op.require_dtype(indices, DType.FLOAT32, DType.INT32)
    op.require_rank(x, 4)
    op.require_shape(indices, x.shape)
    kernel, strides = (filter_height, filter_width), (stride_h, stride_w)
    op.require(min(*kernel, *strides) > 0, f"the window and strides must be positive, got {kernel} and {strides}")
    in_window = indices.dtype.is_float
    op.support(not in_window or kernel == strides, "unpooling by float indices with strides unlike the window")
    batch, height, width, depth = x.shape
    image = (*map(_grown, (height, width), kernel, strides, [padding] * 2), depth)
    count = prod(kernel if in_window else image)

    def run(data: Array, found: Array) -> Array:
        if (outside := found[~((found > -1) & (found < count))]).size:
            raise InputError(f"the index {outside[0]} is outside {'a window' if in_window else 'an image'} of {count}")
        found = found.astype(np.int64)
        if in_window:
            _, row, column, channel = np.indices(x.shape, sparse=True)
            place = row * stride_h + found // filter_width, column * stride_w + found % filter_width, channel
            found = np.ravel_multi_index(place, image)
        result = np.zeros((batch, *image), np.float32)
        # Of values with the same index, `put` keeps the last, as LiteRT does.
        np.put(result, found + prod(image) * np.arange(batch)[:, None, None, None], data)
        return result

    return Prepared(TensorType(x.dtype, (batch, *image)), run, batchable=True)
