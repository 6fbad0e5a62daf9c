"""LiteRT runs these only in its XNNPACK delegate, whose indices are its own and whose pools do not overlap."""

import numpy as np

from tests.differential.draw import case


@case("CUSTOM:Convolution2DTransposeBias", "float32")
def transpose_bias(draw, kind, dtype):
    draw.oracles = ["xnnpack"]
    batch, *sizes, depth = draw.shape(4, 4, largest=5)
    channels, *kernel = draw.shape(3, 3, largest=4)
    strides, padding = [draw.integer(1, taps) for taps in kernel], draw.choice("SAME", "VALID")
    grown = [
        (size - 1) * stride + (1 if padding == "SAME" else taps) + draw.integer(0, stride - 1)
        for size, taps, stride in zip(sizes, kernel, strides, strict=True)
    ]
    x = draw.input((batch, *sizes, depth), dtype)
    weights, bias = draw.constant((channels, *kernel, depth), dtype), draw.constant((channels,), dtype)
    options = {"padding": padding, "stride_h": strides[0], "stride_w": strides[1]}
    draw.atol = 1e-4
    return draw.operator(kind, x, weights, bias, shape=(batch, *grown, channels), **options)


@case("CUSTOM:MaxUnpooling2D", "float32")
def pool_and_unpool(draw, kind, dtype):
    draw.oracles = ["xnnpack"]
    height, width = draw.integer(2, 3), draw.integer(1, 3)
    shape = np.multiply(draw.shape(4, 4, largest=4), (1, height, width, 1)).tolist()
    options = {"filter_height": height, "stride_h": height, "filter_width": width, "stride_w": width}
    largest, indices = draw.operator("CUSTOM:MaxPoolingWithArgmax2D", draw.input(shape, dtype), **options)
    return largest, *draw.operator(kind, largest, indices, **options)
