"""TOSA's integer operators on rounding ties, with non-zero zero points and saturation."""

import numpy as np

from tests.support.models import const
from tests.support.recurrent import pattern
from tests.ties.settings import INPUT_ZERO_POINTS, OUTPUT_ZERO_POINTS, SECOND_ZERO_POINTS, case, one_run, ramp

EXACT_SETTINGS = ("eighths", "halves", "three-halves")
TWO_SPREADS = ("eighths", "full-range")


def tosa_run(kind, *operands, **options):
    return one_run(kind.removeprefix("tosa."), *operands, format="tosa", **options)


@case("tosa.RESCALE", "int32,int8", "int32,int8,twice", "int32,int8,twice,per-channel", "int32,int16,twice")
@case("tosa.RESCALE", "int8,int8", "int8,int32", "int16,int8,scale16", "uint8,int8", "int8,uint8")
def rescale(setting, kind, variant):
    source, result, *flags = variant.split(",")
    bits = 15 if "scale16" in flags else 31
    fractions, exponents = np.frexp(setting.ratio * np.array([1, 0.5, 0.75] if "per-channel" in flags else [1]))
    multiplier, shift = const(np.round(fractions * 2**bits).astype(f"int{bits + 1}")), const(np.int8(bits - exponents))
    # TOSA keeps unsigned values and their zero points in signed types.
    x = ramp(setting, source).array.reshape(16, 3).view(source.removeprefix("u"))
    zero_points = INPUT_ZERO_POINTS[source], int(np.array(OUTPUT_ZERO_POINTS[result]).astype(result.removeprefix("u")))
    options = {
        "dtype": result.removeprefix("u"),
        "scale32": bits == 31,
        "rounding_mode": "DOUBLE_ROUND" if "twice" in flags else "SINGLE_ROUND",
        "per_channel": "per-channel" in flags,
        "input_unsigned": source == "uint8",
        "output_unsigned": result == "uint8",
    }
    return tosa_run(kind, x, multiplier, shift, *zero_points, **options)


@case("tosa.AVG_POOL2D", "int8", "int16", settings=TWO_SPREADS)
def avg_pool2d(setting, kind, dtype):
    """The first channel is at the type's limit, from which the zero points carry its mean beyond."""
    x = setting.input((1, 4, 4, 3), dtype).array
    x[0, :2, :, 0] = np.iinfo(dtype).max
    return tosa_run(kind, x, INPUT_ZERO_POINTS[dtype], OUTPUT_ZERO_POINTS[dtype], kernel=(2, 3), pad=(0, 1, 1, 1))


@case("tosa.CONV2D tosa.DEPTHWISE_CONV2D tosa.TRANSPOSE_CONV2D tosa.CONV3D", "int8", settings=TWO_SPREADS)
def convolution(setting, kind, dtype):
    x_shape, weights_shape, options = {
        "tosa.CONV2D": ((1, 3, 3, 2), (4, 2, 2, 2), {"pad": (1, 0, 0, 1)}),
        "tosa.DEPTHWISE_CONV2D": ((1, 3, 3, 2), (2, 2, 2, 2), {"pad": (1, 0, 0, 1)}),
        "tosa.TRANSPOSE_CONV2D": ((1, 2, 2, 2), (4, 2, 2, 2), {"stride": (1, 2)}),
        "tosa.CONV3D": ((1, 2, 2, 2, 2), (4, 2, 2, 2, 2), {"pad": (1, 0, 0, 1, 1, 0)}),
    }[kind]
    weights, bias = const(pattern(weights_shape, 3, 20, np.int8)), const(pattern((4,), 5, 99, np.int32))
    x = setting.input(x_shape, dtype).array
    return tosa_run(kind, x, weights, bias, INPUT_ZERO_POINTS[dtype], SECOND_ZERO_POINTS[dtype], **options)


@case("tosa.MATMUL", "int8", settings=TWO_SPREADS)
def matmul(setting, kind, dtype):
    a, b = setting.input((2, 4, 3), dtype).array, setting.input((2, 3, 3), dtype, start=17).array
    return tosa_run(kind, a, b, INPUT_ZERO_POINTS[dtype], SECOND_ZERO_POINTS[dtype])


@case("tosa.NEGATE", "int8", "int16", settings=TWO_SPREADS)
def negate(setting, kind, dtype):
    return tosa_run(kind, ramp(setting, dtype).array, INPUT_ZERO_POINTS[dtype], OUTPUT_ZERO_POINTS[dtype])


@case("tosa.MUL", "int32", settings=TWO_SPREADS)
def mul(setting, kind, dtype):
    return tosa_run(kind, ramp(setting, dtype).array, pattern((48,), 4, 5, dtype), 3)


@case("tosa.ARITHMETIC_RIGHT_SHIFT", "int8", "int16", "int32", settings=TWO_SPREADS)
def shift(setting, kind, dtype):
    return tosa_run(kind, ramp(setting, dtype).array, pattern((48,), 4, 9, dtype) % 4, round=True)


@case("tosa.CAST", "float32,int8", "float32,int16", settings=EXACT_SETTINGS)
def cast(setting, kind, variant):
    x = (ramp(setting, "int32").array * setting.ratio).astype(np.float32)
    return tosa_run(kind, x, dtype=variant.removeprefix("float32,"))


@case("tosa.CLAMP", "int8", "int16", settings=TWO_SPREADS)
def clamp(setting, kind, dtype):
    return tosa_run(kind, ramp(setting, dtype).array, min_val=-12, max_val=6)


@case("tosa.TABLE", "int8", "int16", settings=TWO_SPREADS)
def table(setting, kind, dtype):
    entries = pattern((256,), 1, 127, dtype) if dtype == "int8" else pattern((513,), 1, 9000, dtype)
    return tosa_run(kind, ramp(setting, dtype).array, const(entries))
