"""SOFTMAX and LOG_SOFTMAX, along the last axis."""

from functools import partial
from typing import Any

import numpy as np

from circletool.ir import Array, DType, Quantization, TensorType
from circletool.numerics.fixed_functions import bit_length, exp_negative, log, reciprocal, reciprocal_of_one
from circletool.numerics.fixed_point import (
    Rescale,
    high_multiply,
    quantize_multiplier,
    round_away,
    rounding_shift,
    saturate,
    wide,
)
from circletool.numerics.tables import in_float64, interpolate, table16
from circletool.ops import CIRCLE, Kernel, Lazy, Op, Operand, Prepared
from circletool.ops.circle.common.elementwise import in_float32, is_near, look_up, to_stored
from circletool.ops.circle.common.types import FLOATS, QUANTIZED

_EXP_INPUT_STEP, _TABLE_OUTPUT_STEP = 10 / 65535, 2 / 65535


@CIRCLE.operator("SOFTMAX", (*FLOATS, *QUANTIZED), keeps_type=False)
def softmax(op: Op, x: Operand, *, beta: float = 1.0) -> Prepared:
    """exp(beta * x), divided by its sum over the last axis."""
    beta = float(np.float32(beta))
    if x.dtype.is_float:
        return _along_rows(op, x, x.type, in_float32(x, partial(_real_softmax, beta=beta)))
    dtype = DType.INT16 if op.output().dtype is DType.INT16 else x.dtype
    scale = op.quantization(x).scale
    op.require_type(0 <= beta < np.inf, f"beta must be finite and not negative, got {beta}")
    usual = Quantization(2**-15, 0) if x.dtype is DType.INT16 else Quantization(2.0**-dtype.bits, dtype.bounds[0])
    result = op.quantized_output(dtype, x.shape, usual)
    if not is_near(op.quantization(result), usual):
        return _through_floats(op, x, result, usual, partial(_real_softmax, beta=beta))
    if x.dtype is DType.INT16:
        rescale, table_type = Rescale(scale * beta / _EXP_INPUT_STEP), op.numerics.softmax_tables
        return _along_rows(op, x, result, Lazy(lambda: _softmax16(rescale, table_type)))
    return _along_rows(op, x, result, Lazy(lambda: _softmax8(scale * beta, dtype)))


@CIRCLE.operator("LOG_SOFTMAX", (*FLOATS, DType.INT8, DType.UINT8))
def log_softmax(op: Op, x: Operand) -> Prepared:
    """The logarithm of the softmax over the last axis."""
    if x.dtype.is_float:
        return _along_rows(op, x, x.type, in_float32(x, _real_log_softmax))
    scale, usual = op.quantization(x).scale, Quantization(1 / 16, x.dtype.bounds[1])
    result = op.quantized_output(x.dtype, x.shape, usual)
    if not is_near(op.quantization(result), usual):
        return _through_floats(op, x, result, usual, _real_log_softmax)

    def make() -> Kernel:
        (exponents, exps), store = _exp_table(scale), to_stored(result)
        terms = rounding_shift(exps, 12)

        def run(data: Array) -> Array:
            gaps = _gaps(data)
            total = look_up(terms, gaps).sum(-1, keepdims=True)
            # A sum past 32 bits is halved until it fits, and the logarithm of each halving added back.
            excess = np.maximum(bit_length(total) - 31, 0)
            logarithm = log(total >> excess) + excess * round(np.log(2) * 2**26)
            return store(rounding_shift(look_up(exponents, gaps) - logarithm, 22))

        return run

    return _along_rows(op, x, result, Lazy(make))


def _along_rows(op: Op, x: Operand, result: TensorType, run: Kernel | Lazy) -> Prepared:
    op.require(x.rank > 0, f"{x.name} must have an axis, got {x}")
    if not x.shape[-1]:
        return Prepared(result, lambda data: data.astype(result.dtype.numpy))
    return Prepared(result, run, batchable=x.rank > 1)


def _real_softmax(data: Array, beta: float) -> Array:
    exps: Array = data - np.maximum.reduce(data, -1, keepdims=True)
    if beta != 1:
        exps *= beta
    np.exp(exps, out=exps)
    exps /= np.add.reduce(exps, -1, keepdims=True)
    return exps


def _real_log_softmax(data: Array) -> Array:
    shifted: Array = data - data.max(-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(-1, keepdims=True))
    return shifted


def _through_floats(op: Op, x: Operand, result: TensorType, usual: Quantization, function: Kernel) -> Prepared:
    """As ONE computes a result whose scale is not the one that the fixed-point kernels assume."""
    op.notes.append(f"TFLite Micro and LiteRT need the result to have {usual}; it is computed through floats")
    source, scale, store = op.quantization(x), op.quantization(result).scale, to_stored(result)
    return _along_rows(op, x, result, lambda data: store(round_away(function(source.dequantize(data)) / scale)))


def _gaps(data: Array) -> Array:
    """How far each 8-bit value is below its row's largest. Where int8 wraps, the bits are still right."""
    gaps: Array = np.maximum.reduce(data, -1, keepdims=True) - data
    return gaps.view(np.uint8)


def _exp_table(step: float) -> tuple[Array, Array]:
    """For each gap, -step * gap with 5 integer bits, and its exponential."""
    multiplier, exponent = quantize_multiplier(min(step * 2**26, 2**31 - 1))
    left, right = max(int(exponent), 0), max(-int(exponent), 0)
    gaps = np.arange(256)
    counts = gaps <= (31 << 26) >> left
    exponents = rounding_shift(high_multiply(-(gaps * counts) << left, multiplier), right)
    return np.where(counts, exponents, -(2**31)), np.where(counts, exp_negative(exponents, 5), 0)


def _softmax8(step: float, dtype: DType) -> Kernel:
    _, exps = _exp_table(step)
    terms = rounding_shift(exps, 12)
    levels = np.arange(dtype.bounds[0], dtype.bounds[1] + 1).astype(dtype.numpy)
    extra_shift = 42 - dtype.bits

    def run(data: Array) -> Array:
        gaps = _gaps(data).astype(np.intp)
        totals = np.add.reduce(look_up(terms, gaps), -1, keepdims=True)
        inverse: Any
        shift: Any
        if totals.size == 1:
            total = totals.item()
            inverse, shift = reciprocal_of_one(total), min(total.bit_length() + extra_shift, 63)
        else:
            inverse, shift = reciprocal(totals), np.minimum(bit_length(totals) + extra_shift, 63)
        # Nothing is negative, so the product's rounding and the shift's are one addition.
        steps = look_up(exps, gaps)
        steps *= inverse
        steps += 2**30 + (1 << (shift - 1))
        steps >>= shift
        return levels.take(steps, mode="clip")

    return run


def _softmax16(rescale: Rescale, table_type: str) -> Kernel:
    exp_table = table16(in_float64(np.exp), _EXP_INPUT_STEP, 32767, _TABLE_OUTPUT_STEP, table_type)
    inverse_table = table16(lambda v: 1 / (1 + v), 1 / 65535, -32768, _TABLE_OUTPUT_STEP, table_type)
    exp_of_gap = interpolate(exp_table, saturate(rescale(-np.arange(2**16)) + 32767, 16))

    def run(data: Array) -> Array:
        exps = exp_of_gap.take(wide(data.max(-1, keepdims=True)) - data)
        totals = exps.sum(-1, keepdims=True)
        width = bit_length(totals)
        leading = totals << np.maximum(31 - width, 0) >> np.maximum(width - 31, 0)
        inverse = interpolate(inverse_table, saturate(((leading + 2**13) >> 14) - 98304, 16))
        return np.asarray(rounding_shift(exps * inverse, width - 1).clip(0, 32767), np.int16)

    return run
