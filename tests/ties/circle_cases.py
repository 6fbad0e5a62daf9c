"""circle's and tflite's requantizing operators on rounding ties."""

from math import prod

import numpy as np

from circletool import DType, Quantization
from tests.support.models import Value, const
from tests.support.recurrent import pattern
from tests.ties.settings import (
    INPUT_ZERO_POINTS,
    OUTPUT_ZERO_POINTS,
    QUANTIZED,
    SECOND_ZERO_POINTS,
    case,
    one_run,
    ramp,
)


def layer(setting, variant, x_shape, weights_shape, axis=0):
    """The input, weights and bias. A variant names their types, and may end in `per-channel`."""
    x_type, weights_type, bias_type, *per_channel = variant.split(",")
    x, channels = setting.factor(x_shape, x_type), weights_shape[axis]
    scales = setting.second_scale * (np.resize([1, 0.5, 0.75], channels) if per_channel else np.ones(1))
    zero_point = SECOND_ZERO_POINTS["uint8"] if weights_type == "uint8" else 0
    values = pattern(weights_shape, 3, 2) + np.arange(prod(weights_shape)).reshape(weights_shape) % 2 + zero_point
    weights = const(values, Quantization(scales, zero_point, axis), weights_type)
    bias = const(pattern((channels,), 5, 9), Quantization(x.quantization.scale * scales), bias_type)
    return x, weights, bias


LAYERS = ("int8,int8,int32", "int8,int8,int32,per-channel", "uint8,uint8,int32", "int16,int8,int64,per-channel")


@case("CONV_2D", *LAYERS, "int16,int8,int32", "int8,int4,int32")
def conv_2d(setting, kind, variant):
    operands = layer(setting, variant, (1, 4, 4, 2), (3, 2, 2, 2))
    return one_run(kind, *operands, padding="SAME", **setting.fused(operands[0].array.dtype.name))


@case("DEPTHWISE_CONV_2D", *LAYERS)
def depthwise_conv_2d(setting, kind, variant):
    operands = layer(setting, variant, (1, 4, 3, 2), (1, 2, 2, 4), axis=3)
    return one_run(kind, *operands, padding="SAME", depth_multiplier=2, **setting.fused(operands[0].array.dtype.name))


@case("TRANSPOSE_CONV", *LAYERS)
@case("TRANSPOSE_CONV", "int16,int8,int32", wrong_in="micro")
def transpose_conv(setting, kind, variant):
    x, weights, bias = layer(setting, variant, (1, 4, 2, 2), (3, 2, 3, 2))
    options = {"padding": "SAME", "stride_w": 2, **setting.fused(x.array.dtype.name)}
    return one_run(kind, [1, 4, 4, 3], weights, x, bias, **options)


@case("FULLY_CONNECTED", *LAYERS, "int16,int8,int64", "int16,int8,int32", "int8,int4,int32")
def fully_connected(setting, kind, variant):
    operands = layer(setting, variant, (16, 3), (3, 3))
    return one_run(kind, *operands, **setting.fused(operands[0].array.dtype.name))


def second_factor(setting, shape, dtype, most=3):
    """Small values, none of which stands for zero."""
    values, zero_point = pattern(shape, 4, most), SECOND_ZERO_POINTS[dtype]
    values = np.where(values, values, most + 1) + zero_point
    return Value(values.astype(dtype), Quantization(setting.second_scale, zero_point))


@case("BATCH_MATMUL", "int8", "int16")
def batch_matmul(setting, kind, dtype):
    a, b = setting.factor((2, 8, 3), dtype), second_factor(setting, (2, 3, 3), dtype)
    return one_run(kind, a, b, quantization=setting.output(dtype))


@case("MUL", *QUANTIZED)
def mul(setting, kind, dtype):
    return one_run(kind, setting.factor((48,), dtype), second_factor(setting, (48,), dtype), **setting.fused(dtype))


@case("DIV", *QUANTIZED)
def div(setting, kind, dtype):
    a = setting.input((48,), dtype, 4 * setting.input_scale * setting.second_scale)
    return one_run(kind, a, second_factor(setting, (48,), dtype), **setting.fused(dtype))


@case("DIV", "int8,exact", "uint8,exact", "int16,exact", settings=("eighths", "halves"))
def div_exactly(setting, kind, variant):
    """The fixed-point reciprocal of most divisors is a little off, which moves a quotient off its tie. Not of these."""
    dtype, divisors = variant.removesuffix(",exact"), np.resize([11, -15, -11, 15], 48)
    a, b = setting.factor((48,), dtype), second_factor(setting, (48,), dtype)
    a.quantization = Quantization(setting.input_scale * setting.second_scale, a.quantization.zero_point)
    a.array[:] = divisors * pattern((48,), 1, 7) + a.quantization.zero_point
    b.array[:] = divisors + b.quantization.zero_point
    return one_run(kind, a, b, **setting.fused(dtype))


@case("PRELU", *QUANTIZED)
def prelu(setting, kind, dtype):
    alpha = second_factor(setting, (4,), "int8" if dtype == "int16" else dtype)
    alpha.is_constant = True
    return one_run(kind, setting.input((12, 4), dtype), alpha, quantization=setting.output(dtype))


def terms(setting, dtype, second_scale, second_shape=(4, 12)):
    return setting.input((4, 12), dtype), setting.input(second_shape, dtype, second_scale, 17, SECOND_ZERO_POINTS)


@case("ADD SUB", *QUANTIZED, "int8,broadcast")
def add(setting, kind, variant):
    dtype, *broadcast = variant.split(",")
    operands = terms(setting, dtype, 3 * setting.input_scale, (12,) if broadcast else (4, 12))
    return one_run(kind, *operands, **setting.fused(dtype))


@case("ADD SUB", "int16,pot-scale", settings=("eighths", "halves"))
def add_by_shifting(setting, kind, _):
    return one_run(kind, *terms(setting, "int16", setting.output_scale), pot_scale_int16=True, **setting.fused("int16"))


@case("SQUARED_DIFFERENCE", "int8", "int16")
def squared_difference(setting, kind, dtype):
    magnitude = 1 + min(setting.spread, DType.of(dtype).bounds[1]) // 32
    result = setting.output(dtype, 2 * setting.input_scale * magnitude)
    return one_run(kind, *terms(setting, dtype, setting.input_scale / 2), quantization=result)


@case("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER_EQUAL", *QUANTIZED, settings=("eighths", "halves"))
@case("GREATER", "int8", "uint8", settings=("eighths", "halves"))
@case("GREATER", "int16", wrong_in="micro", settings=("eighths", "halves"))
def comparison(setting, kind, dtype):
    """The runtimes round each real value to 1/256. Here b is exact at that scale, and a is within 1 of it."""
    centred = np.arange(-24, 24)
    nearby = np.floor(centred * setting.ratio) + pattern((48,), 2, 3) % 2
    a = Value(
        (centred + INPUT_ZERO_POINTS[dtype]).astype(dtype), Quantization(setting.ratio / 256, INPUT_ZERO_POINTS[dtype])
    )
    b = Value((nearby + SECOND_ZERO_POINTS[dtype]).astype(dtype), Quantization(1 / 256, SECOND_ZERO_POINTS[dtype]))
    return one_run(kind, a, b)


@case("ADD_N", "int8")
def add_n(setting, kind, dtype):
    operands = [setting.input((48,), dtype, start=start) for start in (1, 9, 20)]
    return one_run(kind, *operands, quantization=setting.output(dtype))


@case("CUMSUM", "int8")
def cumsum(setting, kind, dtype):
    return one_run(kind, setting.input((12, 4), dtype), 1, quantization=setting.output(dtype))


@case("SUM", *QUANTIZED)
def sum_(setting, kind, dtype):
    return one_run(kind, setting.input((48, 3), dtype), [1], quantization=setting.output(dtype))


@case("MEAN", *QUANTIZED, "int8,of-six")
def mean(setting, kind, variant):
    dtype, *of_six = variant.split(",")
    shape = (4, 2, 3 if of_six else 2, 12)
    x = setting.input(shape, dtype, setting.input_scale * prod(shape[1:3]))
    return one_run(kind, x, [1, 2], keep_dims=True, quantization=setting.output(dtype))


@case("REDUCE_PROD", "int8", "int16")
def reduce_prod(setting, kind, dtype):
    """Each of the two factors is rescaled by the input's scale over the root of the output's."""
    x = setting.input((48, 2), dtype, setting.ratio / 4 / (1 + min(setting.spread, DType.of(dtype).bounds[1]) // 1024))
    return one_run(kind, x, [1], quantization=Quantization(1 / 4, OUTPUT_ZERO_POINTS[dtype]))


@case("AVERAGE_POOL_2D MAX_POOL_2D", *QUANTIZED)
def pool(setting, kind, dtype):
    x = setting.input((1, 4, 4, 3), dtype, setting.output_scale * 2)
    window = {"filter_height": 2, "filter_width": 3, "padding": "SAME"}
    return one_run(kind, x, fused_activation_function=setting.activation, **window)


@case("RELU RELU6", *QUANTIZED)
@case("RELU_N1_TO_1 RELU_0_TO_1 HARD_SWISH", "int8", "uint8")
@case("ABS", "int8", "int16")
@case("ELU", "int8")
def rescaling(setting, kind, dtype):
    return one_run(kind, ramp(setting, dtype), quantization=setting.output(dtype))


@case("GELU", "int8")
def gelu(setting, kind, dtype):
    """The scales are large, because GELU lands on ties only where it equals its input."""
    return one_run(kind, ramp(setting, dtype, 16 * setting.input_scale), quantization=setting.output(dtype, 16))


@case("LEAKY_RELU", *QUANTIZED)
def leaky_relu(setting, kind, dtype):
    return one_run(kind, ramp(setting, dtype), alpha=2 * setting.second_scale, quantization=setting.output(dtype))


@case("QUANTIZE", "int8,int8", "int8,uint8", "int8,int16", "int8,int32", "uint8,int8", "uint8,uint8", "uint8,int16")
@case("QUANTIZE", "int16,int8", "int16,int16", "int16,int32", "int32,int8", "int32,int16")
def requantize(setting, kind, variant):
    source, result = variant.split(",")
    return one_run(kind, ramp(setting, source), dtype=result, quantization=setting.output(result))


@case("QUANTIZE", "float32,int8", "float32,uint8", "float32,int16")
def quantize(setting, kind, variant):
    dtype = variant.removeprefix("float32,")
    x = (ramp(setting, "int32").array * setting.input_scale).astype(np.float32)
    return one_run(kind, x, dtype=dtype, quantization=setting.output(dtype))


def unit_output(dtype):
    """For functions whose results lie around 1, whatever the setting."""
    return Quantization(1 / 32 if dtype == "int8" else 1 / 4096, OUTPUT_ZERO_POINTS[dtype])


@case("RSQRT SQRT LOG", "int8", "int16")
def positive(setting, kind, dtype):
    x = ramp(setting, dtype)
    zero_point, (_, high) = x.quantization.zero_point, DType.of(dtype).bounds
    x.array = np.minimum(np.abs(x.array.astype(int) - zero_point) + zero_point, high).astype(dtype)
    return one_run(kind, x, quantization=unit_output(dtype))


@case("EXP", "int8", "int16")
def exp(setting, kind, dtype):
    scale = setting.input_scale / (1 if dtype == "int8" else 128)
    return one_run(kind, ramp(setting, dtype, scale), quantization=unit_output(dtype))


@case("LOGISTIC TANH", *QUANTIZED)
def squashing(setting, kind, dtype):
    return one_run(kind, ramp(setting, dtype, setting.input_scale / (1 if dtype != "int16" else 32)))


@case("SOFTMAX", *QUANTIZED, "int8,int16")
@case("LOG_SOFTMAX", "int8", "uint8")
def softmax(setting, kind, variant):
    dtype, result = (variant.split(",") * 2)[:2]
    x = setting.input((6, 8), dtype, setting.input_scale / (1 if dtype != "int16" else 16))
    return one_run(kind, x, dtype=result)


@case("L2_NORMALIZATION", "int8", "uint8")
def l2_normalization(setting, kind, dtype):
    return one_run(kind, setting.input((16, 3), dtype))


@case("CONCATENATION", "uint8")
def concatenation(setting, kind, dtype):
    operands = ramp(setting, dtype), setting.input((4,), dtype, setting.output_scale, 17, SECOND_ZERO_POINTS)
    return one_run(kind, *operands, axis=0, quantization=setting.output(dtype))


@case("RESIZE_BILINEAR", *QUANTIZED, settings=("eighths", "full-range"))
def resize_bilinear(setting, kind, dtype):
    return one_run(kind, setting.input((1, 3, 4, 1), dtype), [6, 8])
