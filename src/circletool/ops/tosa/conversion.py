"""CAST and RESCALE."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from circletool.backends.numpy.unpredictable import refuse
from circletool.ir import Array, DType
from circletool.numerics.fixed_point import Rescale, Rounding, wide
from circletool.ops import TOSA, Const, Op, Operand, Prepared
from circletool.ops.tosa.rules import (
    BOOL,
    FLOATS,
    FP8,
    INTEGERS,
    NUMBERS,
    UNSIGNED,
    require_dtype,
    require_version_1_1,
    result,
    single,
)
from circletool.primitives import Requantization, TosaRescale

_HALVES = (DType.FLOAT16, DType.BFLOAT16)


@TOSA.operator("CAST", (*NUMBERS, *FP8, *BOOL), keeps_type=False)
def cast(op: Op, x: Operand, *, input_unsigned: bool = False) -> Prepared:
    """Convert to `dtype`: floats round half to even and saturate, and a narrower integer keeps the low bits."""
    dtype = op.output_dtype()
    if {x.dtype, dtype} == {DType.BOOL, DType.FLOAT32}:
        require_version_1_1(op, "a cast between bool and float32")
    else:
        require_dtype(op, "the result", dtype, _targets(x.dtype))
    if input_unsigned:
        op.require_type(x.dtype.is_integer, f"input_unsigned needs integers, got {x}")
        require_version_1_1(op, "input_unsigned")
    converted = result(op, dtype, x.shape)
    if not (x.dtype.is_float and dtype.is_integer):
        source = np.dtype(f"u{x.dtype}") if input_unsigned else x.dtype.numpy
        return Prepared(converted, lambda data: _converted(data.view(source), dtype))

    def run(data: Array) -> Array:
        refuse(np.isnan(data), "x", data, "which no integer stands for")
        return np.asarray(np.rint(data.astype(np.float64)).clip(*dtype.bounds), dtype.numpy)

    return Prepared(converted, run)


def _targets(source: DType) -> list[DType]:
    if source is DType.BOOL or source in FP8:
        return [*(FLOATS if source in FP8 else INTEGERS)]
    excluded = _HALVES if source in _HALVES else (source,)
    return [target for target in (*NUMBERS, *(FP8 if source in FLOATS else BOOL)) if target not in excluded]


def _converted(data: Array, dtype: DType) -> Array:
    if dtype is not DType.BFLOAT16 or data.dtype.kind not in "iu":
        return data.astype(dtype.numpy)
    # ml_dtypes goes through float32, which would round a large integer twice.
    fraction, exponent = np.frexp(data.astype(np.float64))
    return np.asarray(np.ldexp(np.rint(fraction * 256), exponent - 8), dtype.numpy)


@TOSA.operator(
    "RESCALE",
    (*INTEGERS, DType.INT48, *UNSIGNED),
    keeps_type=False,
    literals={"multiplier": DType.INT32, "shift": DType.INT8},
)
def rescale(
    op: Op,
    x: Operand,
    multiplier: Const,
    shift: Const,
    input_zp: Const | None = None,
    output_zp: Const | None = None,
    *,
    scale32: bool = True,
    rounding_mode: Literal["SINGLE_ROUND", "DOUBLE_ROUND", "INEXACT_ROUND"] = "SINGLE_ROUND",
    per_channel: bool = False,
    input_unsigned: bool = False,
    output_unsigned: bool = False,
) -> Prepared:
    """(x - input_zp) * multiplier / 2**shift + output_zp, rounded and saturated to `dtype`."""
    dtype = op.output_dtype(x.dtype)
    require_dtype(op, "the result", dtype, (*INTEGERS, *UNSIGNED))
    op.require_type(not (scale32 and x.dtype is DType.INT48), "int48 needs a 16-bit multiplier, so not scale32")
    op.require_type(scale32 or rounding_mode != "DOUBLE_ROUND", "DOUBLE_ROUND needs scale32")
    op.require_type(not (input_unsigned and output_unsigned), "the input and the output cannot both be unsigned")
    op.require_type(
        not (input_unsigned or output_unsigned) or max(x.dtype.bits, dtype.bits) <= 16,
        f"an unsigned input or output needs types of 8 or 16 bits, got {x.dtype} to {dtype}",
    )
    op.require_dtype(multiplier, DType.INT32 if scale32 else DType.INT16)
    op.require_dtype(shift, DType.INT8)
    op.require(x.rank or not per_channel, "per_channel needs an input with an axis")
    for factor in (multiplier, shift):
        op.require_shape(factor, (x.shape[-1] if per_channel else 1,))
    rescaled = result(op, dtype, x.shape)
    source = _Side.of(op, "input", x.dtype, input_zp, input_unsigned)
    target = _Side.of(op, "output", dtype, output_zp, output_unsigned)
    op.support(rounding_mode != "INEXACT_ROUND", "INEXACT_ROUND, which has no single right answer,")
    rounding = Rounding.DOUBLE if rounding_mode == "DOUBLE_ROUND" else Rounding.SINGLE
    scaling = Rescale.of(multiplier.value, 31 - wide(shift.value), rounding)
    stage = Requantization(scaling, target.zero_point, *target.dtype.bounds, target.dtype, 32 if scale32 else 64)
    return Prepared(rescaled, TosaRescale(x.type, rescaled, source.zero_point, stage, source.dtype, scale32))


@dataclass(frozen=True, slots=True)
class _Side:
    dtype: DType
    """What the bits mean, which is unsigned where the operator's flag says so."""
    zero_point: int

    @classmethod
    def of(cls, op: Op, side: str, stored: DType, zero_point: Const | None, unsigned: bool) -> "_Side":
        op.require_type(unsigned or stored not in UNSIGNED, f"{stored} needs {side}_unsigned")
        dtype = DType(f"uint{stored.bits}") if unsigned else stored
        value = int(single(op, zero_point, stored))
        value = value % 2**dtype.bits if unsigned else value
        allowed = (0, 32768) if dtype is DType.UINT16 else (0,)
        fault = f"{side}_zp is {value}, but must be {' or '.join(map(str, allowed))} for {dtype}"
        op.require(dtype.bits == 8 or value in allowed, fault)
        return cls(dtype, value)
