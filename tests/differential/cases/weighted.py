"""Convolutions and matrix products. A variant is the input's type, the weights' type and, for int16, the bias's."""

from math import prod

import numpy as np

from circletool import DType, Quantization
from tests.differential.draw import case

INTEGER = ("int8 int8", "uint8 uint8", "int16 int8 int64")
FLOAT = ("float32 float32", "float32 int8")


def layer(draw, variant, x_shape, weights_shape, axis=0, *, per_channel=None, biased=None):
    """The input, the weights, the bias, and the keywords that spread the result over its type."""
    x_type, weights_type, *bias_type = variant.split()
    if x_type != "float32":
        draw.aim_at_ties()
    channels = weights_shape[axis]
    biased = draw.integer(0, 3) if biased is None else biased
    x = draw.input(x_shape, x_type, draw.quantization(x_type))
    options = {"fused_activation_function": draw.activation()}
    if weights_type == "float32":
        weights_quantization = None
    else:
        per_channel = (weights_type != "uint8" and draw.flag()) if per_channel is None else per_channel
        high = DType.of(weights_type).bounds[1]
        count = channels if per_channel else 1
        scales = [draw.tie_scale() / 2 if draw.on_ties else draw.log_uniform(0.5, 2) / high for _ in range(count)]
        weights_quantization = Quantization(scales, draw.integer(90, 160) if weights_type == "uint8" else 0, axis)
    low = -127 if weights_type == "int8" and not draw.on_ties else None
    weights = draw.constant(weights_shape, weights_type, weights_quantization, low=low)
    if x_type == "float32":
        draw.atol = 1e-4
        return x, weights, draw.constant((channels,), "float32") if biased else None, options
    span = x.quantization.scale * 2**x.dtype.bits * (prod(weights_shape) / channels) ** 0.5
    options["quantization"] = draw.quantization(x_type, span / 4, 4 * span)
    bias_quantization = Quantization(np.float32(x.quantization.scale) * weights_quantization.scales)
    bound = 20 if draw.on_ties else 2**x.dtype.bits * 32
    bias = draw.constant((channels,), (*bias_type, "int32")[0], bias_quantization, -bound, bound)
    return x, weights, bias if biased else None, options


def geometry(draw, axes, dilated=True):
    """Input sizes, kernel sizes and options."""
    options, sizes, kernel = {"padding": draw.choice("SAME", "VALID")}, [], []
    for axis in axes:
        taps, dilation = draw.integer(1, 4), draw.choice(1, 1, 2, 3) if dilated else 1
        options[f"stride_{axis}"] = draw.choice(1, 1, 2, 3)
        if dilated:
            options[f"dilation_{axis}_factor"] = dilation
        kernel.append(taps)
        sizes.append(draw.integer(1, 7) + (taps - 1) * dilation * (options["padding"] == "VALID"))
    return sizes, kernel, options


@case("CONV_2D", *FLOAT, *INTEGER, "int8 int4", "int16 int8 int32", "int16 int4 int64")
def conv_2d(draw, kind, variant):
    sizes, kernel, window = geometry(draw, "hw")
    groups, depth = draw.choice(1, 1, 1, 2, 3), draw.choice(1, 2, 5, 70)
    x_shape, weights_shape = (draw.integer(1, 2), *sizes, groups * depth), (groups * draw.integer(1, 4), *kernel, depth)
    *inputs, options = layer(draw, variant, x_shape, weights_shape)
    return draw.operator(kind, *inputs, **window, **options)


@case("DEPTHWISE_CONV_2D", *FLOAT, *INTEGER, "int8 int4")
def depthwise_conv_2d(draw, kind, variant):
    sizes, kernel, window = geometry(draw, "hw")
    depth, multiplier = draw.integer(1, 5), draw.choice(1, 1, 2, 3)
    shapes = (draw.integer(1, 2), *sizes, depth), (1, *kernel, depth * multiplier)
    hybrid = True if variant == "float32 int8" else None
    *inputs, options = layer(draw, variant, *shapes, axis=3, per_channel=hybrid, biased=True)
    return draw.operator(kind, *inputs, depth_multiplier=multiplier, **window, **options)


@case("CONV_3D", "float32 float32")
def conv_3d(draw, kind, variant):
    sizes, kernel, window = geometry(draw, "dhw")
    depth = draw.integer(1, 3)
    *inputs, options = layer(
        draw, variant, (draw.integer(1, 2), *sizes, depth), (*kernel, depth, draw.integer(1, 3)), 4
    )
    return draw.operator(kind, *filter(None, inputs), **window, **options)


def transposed_sizes(axes, sizes, kernel, window):
    spans = [(taps - 1) * window.get(f"dilation_{axis}_factor", 1) for axis, taps in zip(axes, kernel, strict=True)]
    lost = spans if window["padding"] == "VALID" else [0] * len(axes)
    return [(size - cut - 1) // window[f"stride_{axis}"] + 1 for axis, size, cut in zip(axes, sizes, lost, strict=True)]


@case("TRANSPOSE_CONV", *FLOAT, *INTEGER, "int16 int8 int32")
def transpose_conv(draw, kind, variant):
    sizes, kernel, window = geometry(draw, "hw", dilated=False)
    batch, depth, channels = draw.integer(1, 2), draw.integer(1, 5), draw.integer(1, 4)
    x_shape = (batch, *transposed_sizes("hw", sizes, kernel, window), depth)
    x, weights, bias, options = layer(draw, variant, x_shape, (channels, *kernel, depth))
    if bias and variant == "int16 int8 int32":
        draw.distrust("micro", "it reads the int32 bias as int64")
    return draw.operator(kind, [batch, *sizes, channels], weights, x, *filter(None, [bias]), **window, **options)


@case("CONV_3D_TRANSPOSE", "float32 float32")
def conv_3d_transpose(draw, kind, variant):
    sizes, kernel, window = geometry(draw, "dhw")
    batch, depth, channels = draw.integer(1, 2), draw.integer(1, 3), draw.integer(1, 3)
    x_shape = (batch, *transposed_sizes("dhw", sizes, kernel, window), depth)
    x, weights, bias, options = layer(draw, variant, x_shape, (*kernel, channels, depth), 3)
    return draw.operator(kind, [batch, *sizes, channels], weights, x, *filter(None, [bias]), **window, **options)


@case(
    "FULLY_CONNECTED",
    *FLOAT,
    *INTEGER,
    "float32 int4",
    "int8 int4",
    "int16 int8 int32",
    "int16 int4 int64",
    "int16 int16 int64",
)
def fully_connected(draw, kind, variant):
    depth = draw.choice(1, 2, 7, 32, 1500)
    *inputs, options = layer(draw, variant, (*draw.shape(1, 3, largest=3), depth), (draw.integer(1, 8), depth))
    draw.atol *= 1 + depth / 100
    return draw.operator(kind, *inputs, keep_num_dims=draw.flag(), asymmetric_quantize_inputs=draw.flag(), **options)


@case("BATCH_MATMUL", *FLOAT, "int8 int8", "int16 int16", "int16 int8", "int8 int8 int32")
def batch_matmul(draw, kind, variant):
    a_type, b_type, *result_type = variant.split()
    if a_type != "float32":
        draw.aim_at_ties()
    rows, depth, columns = draw.integer(1, 5), draw.choice(1, 3, 40), draw.integer(1, 5)
    options = {"adjoint_lhs": draw.flag(), "adjoint_rhs": draw.flag(), "asymmetric_quantize_inputs": draw.flag()}
    a_batch, b_batch = draw.broadcast_shapes(most_rank=3)
    a_shape = (*a_batch, *(rows, depth)[:: -1 if options["adjoint_lhs"] else 1])
    b_shape = (*b_batch, *(depth, columns)[:: -1 if options["adjoint_rhs"] else 1])
    a = draw.input(a_shape, a_type, draw.quantization(a_type))
    b_quantization = draw.quantization(b_type, 1, 4)
    if a_type != b_type:
        b_quantization = Quantization(b_quantization.scale)
    b = draw.choice(draw.input, draw.constant)(b_shape, b_type, b_quantization)
    draw.atol = 1e-4
    if variant == "float32 int8" and max(len(a_batch), len(b_batch)) > 1:
        draw.distrust("litert", "above rank 3 its hybrid result is far from the float product, by up to 1e5")
    if result_type:
        options |= {"dtype": "int32", "quantization": Quantization(a.quantization.scale * b_quantization.scale)}
    elif a.quantization:
        span = a.quantization.scale * 2**a.dtype.bits * depth**0.5
        options["quantization"] = draw.quantization(a_type, span / 2, 8 * span)
    return draw.operator(kind, a, b, **options)


@case("AVERAGE_POOL_2D MAX_POOL_2D", "float32", "int8", "uint8", "int16")
@case("L2_POOL_2D", "float32")
def pool(draw, kind, dtype):
    sizes, (height, width), window = geometry(draw, "hw", dilated=False)
    if not draw.integer(0, 4):
        height, width = sizes
    x = draw.input((draw.integer(1, 2), *sizes, draw.integer(1, 4)), dtype, draw.quantization(dtype))
    activation = draw.activation()
    return draw.operator(
        kind, x, filter_height=height, filter_width=width, fused_activation_function=activation, **window
    )
