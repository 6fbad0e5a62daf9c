"""One-operator models whose results fall on rounding ties, with non-zero zero points and active clamps.

Each operator is built for each of its types and each `Setting`. Nothing is random, so the record holds for any NumPy.
"""

from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np

import circletool
from circletool import DType, Quantization, Tensor
from tests.support.models import Value, const, one_operator
from tests.support.recurrent import pattern

QUANTIZED = ("int8", "uint8", "int16")
INPUT_ZERO_POINTS = {"int8": -7, "uint8": 119, "int16": 0, "int32": 0}
SECOND_ZERO_POINTS = {"int8": 11, "uint8": 133, "int16": 0}
OUTPUT_ZERO_POINTS = {"int8": 5, "uint8": 141, "int16": 0, "int32": 0}


@dataclass(frozen=True)
class Setting:
    ratio: float
    """The real multiplier of the output stage."""
    output_scale: float
    activation: str
    spread: int
    """Most input values are within this many LSB of their zero point."""
    second_scale: float = 0.25
    """The scale of the weights, or of the second factor."""

    @property
    def input_scale(self):
        return self.ratio * self.output_scale

    def input(self, shape, dtype, scale=None, start=1, zero_points=INPUT_ZERO_POINTS):
        """The first and last values are the type's limits, so that results saturate."""
        zero_point, (low, high) = zero_points[dtype], DType.of(dtype).bounds
        low, high = max(low, -(2**20)), min(high, 2**20)
        values = np.clip(pattern(shape, start, min(self.spread, high)) + zero_point, low, high)
        values.flat[[0, -1]] = low, high
        return Value(values.astype(dtype), Quantization(scale or self.input_scale, zero_point))

    def factor(self, shape, dtype):
        """An input that will be multiplied by values of `second_scale`."""
        return self.input(shape, dtype, self.input_scale / self.second_scale)

    def output(self, dtype, factor=1):
        return Quantization(self.output_scale * factor, OUTPUT_ZERO_POINTS[dtype])

    def fused(self, dtype):
        return {"quantization": self.output(dtype), "fused_activation_function": self.activation}


SETTINGS = {
    # Ties in RoundingDivideByPOT, where double rounding differs from single rounding.
    "eighths": Setting(1 / 8, 1 / 2, "NONE", 23),
    # Ties in SaturatingRoundingDoublingHighMul, which go up even below zero.
    "halves": Setting(1 / 2, 1 / 16, "RELU_N1_TO_1", 18),
    # A multiplier above 1, which shifts left first.
    "three-halves": Setting(3 / 2, 1 / 8, "RELU6", 20),
    # Next to ties, on a side that depends on the precision of the ratio. The clamp's limits are ties too: 1 / 0.08.
    "decimal": Setting(1 / 4, 0.08, "RELU_N1_TO_1", 26, second_scale=0.1),
    # The whole range of the type, where a multiplier of 15 bits differs from one of 31.
    "full-range": Setting(0.2371, 0.0313, "RELU", 32749, second_scale=0.0171),
}

CASES = {}
"""A case's name to the function that gives its model and the input arrays of each run."""
WRONG_RESULTS = {}
"""A case's name to the oracle that runs it without an error but computes wrong results, and so is not recorded."""


def case(kinds, *variants, wrong_in=None, settings=tuple(SETTINGS)):
    """Register `function(setting, kind, variant)` for space-separated kinds. A variant is mostly a type."""

    def register(function):
        for kind in kinds.split():
            for variant in variants:
                for setting in settings:
                    name = f"{kind} {variant} {setting}"
                    CASES[name] = partial(function, SETTINGS[setting], kind, variant)
                    WRONG_RESULTS[name] = wrong_in
        return function

    return register


def one_run(kind, *operands, **options):
    model, arrays = one_operator(kind, *operands, **options)
    return model, [arrays]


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


def ramp(setting, dtype, scale=None):
    """Consecutive values around the zero point, between others that are spread as the setting says."""
    x = setting.input((48,), dtype, scale)
    x.array[8:40] = np.arange(-16, 16) + x.quantization.zero_point
    return x


@case("RELU RELU6", *QUANTIZED)
@case("RELU_N1_TO_1 RELU_0_TO_1 HARD_SWISH", "int8", "uint8")
@case("ABS", "int8", "int16")
@case("ELU GELU", "int8")
def rescaling(setting, kind, dtype):
    return one_run(kind, ramp(setting, dtype), quantization=setting.output(dtype))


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
    x = setting.input((12, 4), dtype, setting.input_scale / (1 if dtype != "int16" else 16))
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


def three_runs(setting, builder, outputs):
    model = builder.build(*outputs)
    (x,) = model.main.inputs
    return model, [[setting.input(x.shape, str(x.dtype), start=start).array] for start in (1, 30, 70)]


@case("SVDF", "int8,int16")
@case("SVDF", "int8,int8", wrong_in="litert")
def svdf(setting, kind, variant):
    """Both the state and the output are requantized by the setting's ratio. A variant ends in the state's type."""
    builder, state_type = circletool.Builder("circle"), variant.split(",")[1]
    state_scale = setting.input_scale / setting.second_scale
    source = Quantization(state_scale * setting.ratio / setting.second_scale, INPUT_ZERO_POINTS["int8"])
    x = builder.input("x", (4, 3), "int8", source)
    feature_weights = builder.constant(pattern((8, 3), 3, 3), "int8", Quantization(setting.second_scale))
    time_weights = builder.constant(pattern((8, 2), 9, 3), state_type, Quantization(setting.second_scale))
    bias = builder.constant(pattern((4,), 5, 9), "int32", Quantization(setting.input_scale))
    state = builder.variable("state", (4, 16), state_type, Quantization(state_scale, INPUT_ZERO_POINTS[state_type]))
    options = {"rank": 2, "fused_activation_function": "RELU", "quantization": setting.output("int8")}
    return three_runs(
        setting, builder, builder.operator(kind, x, feature_weights, time_weights, bias, state, **options)
    )


@case("UNIDIRECTIONAL_SEQUENCE_LSTM", "int8", "int16")
@case("LSTM", "int8", "int8,peepholes,projection,norms")
def lstm(setting, kind, variant):
    """The gates' accumulators are requantized to the scale 2**-12 by 8 times the setting's ratio."""
    (dtype, *extras), builder, cells = variant.split(","), circletool.Builder("circle"), 4
    is_int8 = dtype == "int8"
    ratio = setting.ratio * (8 if is_int8 else 1 / 4)
    hidden_quantization = Quantization(2**-8 if is_int8 else 2**-15, OUTPUT_ZERO_POINTS[dtype])

    def per_gate(shape, dtype, scale, most, start, count=4):
        return [
            builder.constant(pattern(shape, start + 13 * gate, most), dtype, Quantization(scale))
            for gate in range(count)
        ]

    shape = (4, 3) if kind == "LSTM" else (2, 2, 3)
    x = builder.input("x", shape, dtype, Quantization(2**-5, INPUT_ZERO_POINTS[dtype]))
    weights = per_gate((cells, 3), "int8", ratio * 2**-7, 125, 1)
    weights += per_gate((cells, cells), "int8", setting.ratio * 2**-4, 50, 7)
    peepholes = per_gate((cells,), "int16", setting.ratio / 8, 20, 3, count=3) if extras else [None] * 3
    biases = per_gate((cells,), "int32" if is_int8 else "int64", ratio * 2**-12, 3000, 5)
    projection = per_gate((cells, cells), "int8", setting.ratio / 4, 9, 2, count=1) if extras else [None]
    hidden = builder.variable("hidden", (shape[0], cells), dtype, hidden_quantization)
    cell = builder.variable("cell", (shape[0], cells), "int16", Quantization(2**-12))
    norms = per_gate((cells,), "int16", 2**-10, 2000, 11) if extras else [None] * 4
    intermediates = [Tensor("", DType.INT16, (0,), Quantization(2**-12)) for _ in range(4)]
    intermediates.append(Tensor("", DType.INT8, (0,), hidden_quantization))
    options = {"cell_clip": 0.75, "proj_clip": 0.25 * bool(extras), "intermediates": intermediates if is_int8 else []}
    operands = [x, *weights, *peepholes, *biases, *projection, None, hidden, cell, *norms]
    return three_runs(setting, builder, builder.operator(kind, *operands, **options))


@case("LSTM", "uint8,basic")
def basic_lstm(setting, kind, _):
    """All scales but the weights' are fixed. The gates' accumulators are requantized by the setting's ratio."""
    activations, scale = Quantization(2**-7, 128), setting.ratio * 2**-5
    x, hidden = (Value((pattern((4, 3), start, 127) + 128).astype(np.uint8), activations) for start in (1, 30))
    weights = const(pattern((12, 6), 3, 100) + 133, Quantization(scale, 133), "uint8")
    bias = const(pattern((12,), 5, 3000), Quantization(scale / 128), "int32")
    cell = Value(pattern((4, 3), 7, setting.spread, np.int16), Quantization(2**-11))
    return one_run(kind, x, hidden, weights, bias, cell, kernel_type="BASIC")
