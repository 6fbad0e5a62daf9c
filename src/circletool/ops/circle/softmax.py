"""SOFTMAX and LOG_SOFTMAX, along the last axis."""

from functools import partial

import numpy as np

from circletool.backends.numpy.elementwise import in_float32, look_up
from circletool.backends.numpy.reductions import distances_from_maximum, real_softmax
from circletool.ir import Array, DType, Quantization, TensorType
from circletool.numerics.fixed_functions import bit_length, log
from circletool.numerics.fixed_point import round_away, rounding_shift
from circletool.ops import CIRCLE, Kernel, Lazy, Op, Operand, Prepared
from circletool.ops.circle.common.elementwise import is_near, to_quantized
from circletool.ops.circle.common.types import FLOATS, QUANTIZED
from circletool.ops.context import FAINT_SCALE
from circletool.primitives import Primitive, Softmax, Softmax8, Softmax16
from circletool.primitives.reductions import EXP_TABLE_INPUT_SCALE


@CIRCLE.operator("SOFTMAX", (*FLOATS, *QUANTIZED), keeps_type=False, scales="fixed")
def softmax(op: Op, x: Operand, *, beta: float = 1.0) -> Prepared:
    """exp(beta * x), divided by its sum over the last axis."""
    beta = float(np.float32(beta))
    if x.dtype.is_float:
        return _along_rows(op, x, x.type, Softmax(x.type, x.type, beta))
    dtype = DType.INT16 if op.output().dtype is DType.INT16 else x.dtype
    scale = op.quantization(x).scale
    op.require_type(0 <= beta < np.inf, f"beta must be finite and not negative, got {beta}")
    usual = Quantization(2**-15, 0) if x.dtype is DType.INT16 else Quantization(2.0**-dtype.bits, dtype.bounds[0])
    result = op.quantized_output(dtype, x.shape, usual)
    if not is_near(op.quantization(result), usual):
        return _through_floats(op, x, result, usual, partial(real_softmax, beta=beta))
    if x.dtype is DType.INT16:
        rescale = op.rescale(scale * beta, EXP_TABLE_INPUT_SCALE)
        return _along_rows(op, x, result, Softmax16(x.type, result, rescale, op.arithmetic.constant_precision))
    return _along_rows(op, x, result, Softmax8(x.type, result, scale * beta))


@CIRCLE.operator("LOG_SOFTMAX", (*FLOATS, DType.INT8, DType.UINT8), scales="fixed")
def log_softmax(op: Op, x: Operand) -> Prepared:
    """The logarithm of the softmax over the last axis."""
    if x.dtype.is_float:
        return _along_rows(op, x, x.type, in_float32(x, _real_log_softmax))
    scale, usual = op.quantization(x).scale, Quantization(1 / 16, x.dtype.bounds[1])
    result = op.quantized_output(x.dtype, x.shape, usual)
    if not is_near(op.quantization(result), usual):
        return _through_floats(op, x, result, usual, _real_log_softmax)

    def make() -> Kernel:
        (exponents, exps), store = Softmax8(x.type, result, scale).exp_table(), to_quantized(result)
        terms = rounding_shift(exps, 12)

        def run(data: Array) -> Array:
            """reference_integer_ops::LogSoftmax."""
            distances = distances_from_maximum(data)
            total = look_up(terms, distances).sum(-1, keepdims=True)
            # An accumulator past 32 bits is halved until it fits, and the logarithm of each halving added back.
            excess = np.maximum(bit_length(total) - 31, 0)
            logarithm = log(total >> excess) + excess * round(np.log(2) * 2**26)
            return store(rounding_shift(look_up(exponents, distances) - logarithm, 22))

        return run

    return _along_rows(op, x, result, Lazy(make))


def _along_rows(op: Op, x: Operand, result: TensorType, run: Primitive | Kernel | Lazy) -> Prepared:
    op.require(x.rank > 0, f"{x.name} must have an axis, got {x}")
    if not x.shape[-1]:
        return Prepared(result, lambda data: data.astype(result.dtype.numpy))
    return Prepared(result, run, batchable=x.rank > 1)


def _real_log_softmax(data: Array) -> Array:
    shifted: Array = data - data.max(-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(-1, keepdims=True))
    return shifted


def _through_floats(op: Op, x: Operand, result: TensorType, usual: Quantization, function: Kernel) -> Prepared:
    """As ONE computes a result whose scale is not the one that the fixed-point kernels assume."""
    scale = op.quantization(result).scale
    op.support(scale >= FAINT_SCALE, f"a result with the scale {scale:.3g}, where the runtimes assume {usual},")
    op.notes.append(f"TFLite Micro and LiteRT need the result to have {usual}; it is computed through floats")
    source, store = op.quantization(x), to_quantized(result)
    return _along_rows(op, x, result, lambda data: store(round_away(function(source.dequantize(data)) / scale)))
