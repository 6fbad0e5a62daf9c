import numpy as np

from circletool import DType, Quantization
from tests.differential.draw import case

QUANTIZED = ("int8", "uint8", "int16")


def operands(draw, dtype, first=None, second=None, **bounds):
    """Two that broadcast; the second may be a constant."""
    shape_a, shape_b = draw.broadcast_shapes()
    if dtype == "float16":
        draw.rtol = draw.atol = 2e-3
    make_second = draw.choice(draw.input, draw.input, draw.constant)
    return draw.input(shape_a, dtype, first, **bounds), make_second(shape_b, dtype, second, **bounds)


def without_zeros(draw, shape, dtype, zero_point=0, **bounds):
    values = draw.values(shape, dtype, **bounds)
    return np.where(values == zero_point, zero_point + (1 if zero_point < 1 else -1), values).astype(dtype)


@case("ADD SUB MUL", "float32", "int32", "int64", *QUANTIZED)
@case("ADD MUL", "float16")
def arithmetic(draw, kind, dtype):
    draw.aim_at_ties()
    a, b = operands(draw, dtype, draw.quantization(dtype), draw.quantization(dtype))
    result = draw.quantization(dtype, 1, 200 if kind == "MUL" else 60)
    return draw.operator(kind, a, b, quantization=result, fused_activation_function=draw.activation())


@case("ADD SUB", "powers-of-two")
def by_shifts(draw, kind, _):
    power = draw.integer(-15, -8)
    scales = [2.0**power, 2.0 ** (power - draw.integer(0, 5)) * draw.choice(1, 1.0003)]
    a, b = operands(draw, "int16", *map(Quantization, scales[:: draw.choice(1, -1)]))
    options = {"fused_activation_function": draw.activation(), "pot_scale_int16": draw.flag()}
    if options["pot_scale_int16"] and a.shape != b.shape and kind == "ADD":
        # LiteRT aborts, and its numerics go on shifting where TFLite Micro does not.
        options["pot_scale_int16"] = False
    return draw.operator(kind, a, b, quantization=Quantization(2.0**power), **options)


@case("ADD MUL", "plain-int16")
@case("MUL", "plain-uint32", "plain-complex64")
def unquantized(draw, kind, variant):
    dtype = variant.removeprefix("plain-")
    if (kind, dtype) == ("MUL", "int16"):
        draw.distrust("micro", "it rescales by the missing scales, and gives zeros")
    bounds = {"low": -150, "high": 150} if dtype == "int16" else {}
    activation = "NONE" if dtype == "complex64" else draw.choice("NONE", "RELU", "RELU6")
    return draw.operator(kind, *operands(draw, dtype, **bounds), fused_activation_function=activation)


@case("DIV", "float32", "int32", *QUANTIZED)
def div(draw, kind, dtype):
    draw.aim_at_ties()
    (shape_a, shape_b), second = draw.broadcast_shapes(), draw.quantization(dtype)
    a = draw.input(shape_a, dtype, draw.quantization(dtype))
    b = draw.given(without_zeros(draw, shape_b, dtype, second.zero_point if second else 0), second)
    result = draw.quantization(dtype, 0.5, 100)
    return draw.operator(kind, a, b, quantization=result, fused_activation_function=draw.activation())


@case("SQUARED_DIFFERENCE", "float32", "int32", "int8", "int16")
def squared_difference(draw, kind, dtype):
    draw.aim_at_ties()
    a, b = operands(draw, dtype, draw.quantization(dtype, 1, 10), draw.quantization(dtype, 1, 10))
    return draw.operator(kind, a, b, quantization=draw.quantization(dtype, 2, 200))


@case("ADD_N", "float32", "int32", "int8")
def add_n(draw, kind, dtype):
    draw.aim_at_ties()
    shape, quantization = draw.shape(0), draw.quantization(dtype)
    terms = [draw.input(shape, dtype, quantization) for _ in range(draw.integer(2, 5))]
    return draw.operator(kind, *terms, quantization=draw.quantization(dtype, 2, 100))


@case("MAXIMUM MINIMUM", "float32", "float16", "int32", "int64", *QUANTIZED)
def extreme(draw, kind, dtype):
    first = draw.quantization(dtype)
    return draw.operator(kind, *operands(draw, dtype, first, draw.choice(first, draw.quantization(dtype))))


@case("POW", "float32", "int32")
def power(draw, kind, dtype):
    shape_a, shape_b = draw.broadcast_shapes()
    (least, most), exponents = ((-9, 9), (0, 9)) if dtype == "int32" else ((-1, 4), (-3, 3))
    return draw.operator(
        kind, draw.input(shape_a, dtype, None, least, most), draw.input(shape_b, dtype, None, *exponents)
    )


@case("FLOOR_DIV FLOOR_MOD", "float32", "int8", "int16", "int32")
@case("FLOOR_MOD", "int64")
def floored(draw, kind, dtype):
    shape_a, shape_b = draw.broadcast_shapes()
    bounds = draw.choice({}, {"low": -7, "high": 7})
    # The least value over -1 overflows, which is refused.
    dividend = draw.input(shape_a, dtype, low={"int8": -127, "int16": -32767}.get(dtype))
    return draw.operator(kind, dividend, draw.given(without_zeros(draw, shape_b, dtype, **bounds)))


@case("ATAN2", "float32", "float16", "float64")
def atan2(draw, kind, dtype):
    shape = draw.shape(0)
    draw.rtol = 2e-3 if dtype == "float16" else draw.rtol
    return draw.operator(kind, draw.input(shape, dtype), draw.input(shape, dtype))


@case("BITWISE_XOR RIGHT_SHIFT", "int8", "uint8", "int16", "uint16", "int32", "uint32")
def bitwise(draw, kind, dtype):
    (shape_a, shape_b), (low, high) = draw.broadcast_shapes(), DType.of(dtype).bounds
    counts = (max(low, -3), 40) if kind == "RIGHT_SHIFT" else (low, high)
    return draw.operator(kind, draw.input(shape_a, dtype, None, low, high), draw.input(shape_b, dtype, None, *counts))


@case("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", "float32", "float16", "int32", "int64", *QUANTIZED)
@case("EQUAL NOT_EQUAL LOGICAL_AND LOGICAL_OR", "bool")
def comparison(draw, kind, dtype):
    first = draw.quantization(dtype)
    if (kind, dtype) == ("GREATER", "int16"):
        draw.distrust("micro", "it accepts int16 here alone, and the results do not follow the values")
    bounds = draw.choice({}, {"low": 0, "high": 3})
    return draw.operator(kind, *operands(draw, dtype, first, draw.choice(first, draw.quantization(dtype)), **bounds))


@case("PRELU", "float32", *QUANTIZED)
def prelu(draw, kind, dtype):
    draw.aim_at_ties()
    shape = draw.shape()
    slopes_shape = tuple(draw.choice(size, 1) for size in shape[draw.integer(0, len(shape) - 1) :])
    slopes_type = "int8" if dtype == "int16" else dtype
    x = draw.input(shape, dtype, draw.quantization(dtype))
    alpha = draw.constant(slopes_shape, slopes_type, draw.quantization(slopes_type, 0.1, 3))
    return draw.operator(kind, x, alpha, quantization=draw.quantization(dtype))
