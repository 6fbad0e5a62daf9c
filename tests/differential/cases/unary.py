import ctypes
import math

import numpy as np

from circletool import DType, Quantization
from circletool.numerics.tables import table16
from tests.differential.draw import case

QUANTIZED = ("int8", "uint8", "int16")


def operand(draw, dtype, quantization=None, low=None):
    """Often with enough values to reach every entry of a table."""
    if dtype == "float16":
        draw.rtol = draw.atol = 2e-3
    return draw.input(draw.choice(draw.shape(0), (2, 1000)), dtype, quantization, low)


@case("ABS NEG SIGN FLOOR CEIL ROUND SQUARE SIN COS EXP LOG SQRT RSQRT ELU HARD_SWISH LOGISTIC TANH", "float32")
@case("NEG FLOOR ROUND SIN COS LOGISTIC TANH", "float16")
@case("RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1", "float32")
@case("ABS NEG SIGN", "int32")
@case("NEG", "int8", "int16", "int64")
@case("SIGN", "float64")
@case("LOGICAL_NOT", "bool")
def unquantized(draw, kind, dtype):
    if dtype == "float32" and draw.flag():
        return draw.operator(kind, draw.given(np.round(draw.values(draw.shape(), dtype, -20, 20) * 2) / 2))
    return draw.operator(kind, operand(draw, dtype))


@case("ABS", "plain-int16")
def plain_abs(draw, kind, _):
    return draw.operator(kind, operand(draw, "int16", low=-32767))


@case("ABS EXP LOG", "int8", "int16")
@case("RELU RELU6", *QUANTIZED)
@case("RELU_N1_TO_1 RELU_0_TO_1 HARD_SWISH", "int8", "uint8")
@case("ELU", "int8")
def rescaling(draw, kind, dtype):
    if kind not in ("EXP", "LOG"):
        draw.aim_at_ties()
    source = draw.quantization(dtype)
    result = draw.choice(source, draw.quantization(dtype), draw.quantization(dtype))
    return draw.operator(kind, operand(draw, dtype, source), quantization=result)


@case("SQRT RSQRT", "int8", "int16")
def root(draw, kind, dtype):
    source = draw.quantization(dtype)
    return draw.operator(kind, operand(draw, dtype, source, source.zero_point), quantization=draw.quantization(dtype))


@case("LEAKY_RELU", "float32", *QUANTIZED)
def leaky_relu(draw, kind, dtype):
    draw.aim_at_ties()
    alpha = draw.log_uniform(0.01, 2) * draw.choice(1, 1, 1, -1, 0)
    x = operand(draw, dtype, draw.quantization(dtype))
    return draw.operator(kind, x, quantization=draw.quantization(dtype), alpha=alpha)


@case("GELU", "float32", "float16", *QUANTIZED)
def gelu(draw, kind, dtype):
    x = operand(draw, dtype, draw.quantization(dtype))
    result, approximate = draw.quantization(dtype), draw.flag()
    if dtype == "int16" and c_library_moves_gelu_table(x.quantization.scale, result.scale, approximate):
        draw.distrust("litert", "this C library's tanhf or erfcf is wrong in its last bit, which moves a table entry")
    return draw.operator(kind, x, quantization=result, approximate=approximate)


def c_library_moves_gelu_table(input_scale, output_scale, approximate):
    def table(function):
        each = np.vectorize(function, otypes=[np.float32])

        def gelu(v):
            if approximate:
                return 0.5 * v * (1 + each(math.sqrt(2 / math.pi) * (v + 0.044715 * v * v * v)))
            return 0.5 * v * each(-v * math.sqrt(0.5))

        return table16(gelu, input_scale, 0, output_scale, np.float32)

    name = "tanh" if approximate else "erfc"
    in_c = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_float)((f"{name}f", ctypes.CDLL(None)))
    return (table(in_c) != table(getattr(math, name))).any()


@case("LOGISTIC TANH", *QUANTIZED)
def squashing(draw, kind, dtype):
    source = draw.quantization(dtype, 0.1, 200)
    if dtype == "int16" and draw.flag():
        source = Quantization(2.0 ** draw.integer(-15, -9) * draw.choice(1, 1.0004, 0.9996))
    result = draw.choice(None, draw.quantization(dtype, 1, 4)) if kind == "TANH" and dtype != "int16" else None
    return draw.operator(kind, operand(draw, dtype, source), quantization=result)


@case("SOFTMAX", "float32", *QUANTIZED, "int8-to-int16")
@case("LOG_SOFTMAX", "float32", "int8", "uint8")
def softmax(draw, kind, variant):
    dtype, *_, result_type = variant.split("-") * 2
    shape = (*draw.shape(0, 3, largest=3), draw.choice(draw.integer(1, 12), draw.integer(1, 400)))
    options = {"beta": draw.choice(1.0, draw.log_uniform(0.1, 10))} if kind == "SOFTMAX" else {}
    x = draw.input(shape, dtype, draw.quantization(dtype, 0.1, 300))
    return draw.operator(kind, x, dtype=result_type, **options)


def channel_quantization(draw, shape, dtype):
    axis, (low, high) = draw.integer(0, len(shape) - 1), DType.of(dtype).bounds
    zero_points = draw.values((shape[axis],), dtype) * (dtype != "int16")
    return Quantization([draw.log_uniform(1, 20) / (high - low) for _ in zero_points], zero_points, axis)


@case("QUANTIZE", *QUANTIZED)
def quantize(draw, kind, dtype):
    shape = draw.shape()
    result = draw.choice(draw.quantization(dtype), draw.quantization(dtype), channel_quantization(draw, shape, dtype))
    ties = ((draw.values(shape, "int8") + 0.5) * result.scale).astype(np.float32)
    x = draw.input(shape, "float32") if draw.flag() else draw.given(ties)
    return draw.operator(kind, x, dtype=dtype, quantization=result)


@case("QUANTIZE", "int8-int8", "int8-uint8", "int8-int16", "int8-int32", "uint8-int8", "uint8-uint8", "uint8-int16")
@case("QUANTIZE", "int16-int8", "int16-int16", "int16-int32", "int32-int8", "int32-int16")
def requantize(draw, kind, variant):
    draw.aim_at_ties()
    dtypes = variant.split("-")
    source, result = (draw.quantization(dtype) or Quantization(draw.log_uniform(1e-4, 1e-2)) for dtype in dtypes)
    return draw.operator(kind, operand(draw, dtypes[0], source), dtype=dtypes[1], quantization=result)


@case("DEQUANTIZE", *QUANTIZED, "float16", "int4")
def dequantize(draw, kind, dtype):
    shape = draw.shape()
    source = draw.quantization(dtype)
    if dtype == "int4" or (dtype in ("int8", "uint8") and draw.flag()):
        source = channel_quantization(draw, shape, dtype)
        draw.distrust("micro", "it uses one scale for all channels")
    draw.rtol = draw.atol = 0
    return draw.operator(kind, (draw.constant if dtype == "int4" else draw.input)(shape, dtype, source))


@case("FAKE_QUANT", "float32")
def fake_quant(draw, kind, dtype):
    low = draw.choice(0.0, -draw.log_uniform(0.1, 4), draw.log_uniform(0.01, 0.09))
    options = {"min": low, "max": draw.log_uniform(0.1, 4), "num_bits": draw.integer(2, 16)}
    return draw.operator(kind, operand(draw, dtype), **options)


@case("DENSIFY", "float32", "float16", "int8")
def densify(draw, kind, dtype):
    shape = draw.shape(2, 2, largest=9)
    kept = draw.values(shape, "bool") | np.eye(*shape, dtype=bool)
    rows = {"format": "DENSE", "dense_size": shape[0]}
    columns = {"format": "SPARSE_CSR", "dense_size": 0}
    for name, values in (("array_segments", [0, *kept.sum(1).cumsum()]), ("array_indices", kept.nonzero()[1])):
        columns |= {f"{name}_type": "Int32Vector", name: {"values": np.int32(values)}}
    sparse = draw.constant((int(kept.sum()),), dtype, draw.quantization(dtype) and Quantization(0.1))
    sparse.shape, sparse.sparsity = shape, {"traversal_order": [0, 1], "dim_metadata": [rows, columns]}
    return draw.operator(kind, sparse)


NUMBERS = ("float32", "float16", "float64", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64")


@case("CAST", *NUMBERS, "bool", "complex64")
def cast(draw, kind, dtype):
    target = draw.choice(*NUMBERS, "bool", "complex64")
    # C++ leaves a float undefined in an integer type that cannot hold it.
    low = 0 if target.startswith("uint") and np.dtype(dtype).kind in "fc" else None
    return draw.operator(kind, operand(draw, dtype, low=low), dtype=target)


@case("BITCAST", *NUMBERS)
def bitcast(draw, kind, dtype):
    target = draw.choice(*NUMBERS)
    parts = np.dtype(target).itemsize // np.dtype(dtype).itemsize
    draw.rtol = draw.atol = 0
    return draw.operator(kind, draw.input((*draw.shape(0, 3), *[parts] * (parts > 1)), dtype), dtype=target)
