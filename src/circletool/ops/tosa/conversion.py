"""CAST and RESCALE."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from circletool.ir import Array, DType, TensorType
from circletool.ops import TOSA, Const, Kernel, Lazy, Op, Operand, Prepared
from circletool.ops.tosa.rules import BOOL, FLOATS, INTEGERS, NUMBERS, UNSIGNED, require_dtype, result, single
from circletool.ops.tosa.unpredictable import refuse, require_within

_RUN_LENGTH = 2**13
"""Elements that RESCALE takes through all its passes at once, so that they stay in the cache."""


@TOSA.operator("CAST", (*NUMBERS, *BOOL), keeps_type=False)
def cast(op: Op, x: Operand, *, input_unsigned: bool = False) -> Prepared:
    """Convert to `dtype`: floats round half to even and saturate, and a narrower integer keeps the low bits."""
    dtype = op.output_dtype()
    op.support(not input_unsigned, "input_unsigned, from TOSA 1.1,")
    op.support({x.dtype, dtype} != {DType.BOOL, DType.FLOAT32}, "a cast between bool and float32, from TOSA 1.1,")
    targets = INTEGERS if x.dtype is DType.BOOL else NUMBERS if x.dtype in FLOATS else (*NUMBERS, *BOOL)
    require_dtype(op, "the result", dtype, [target for target in targets if target is not x.dtype])
    converted = result(op, dtype, x.shape)
    if not (x.dtype.is_float and dtype.is_integer):
        return Prepared(converted, lambda data: data.astype(dtype.numpy))

    def run(data: Array) -> Array:
        refuse(np.isnan(data), "x", data, "which no integer stands for")
        return np.asarray(np.rint(data, dtype=np.float64).clip(*dtype.bounds), dtype.numpy)

    return Prepared(converted, run)


@TOSA.operator("RESCALE", (*INTEGERS, DType.INT48, *UNSIGNED), keeps_type=False)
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
    multipliers, shifts = multiplier.value.astype(np.int64), shift.value.astype(np.int64)
    scaling = _Scaling(multipliers, shifts, scale32, rounding_mode == "DOUBLE_ROUND")
    return Prepared(rescaled, Lazy(lambda: _rescaler(scaling, source, target, rescaled)))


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


@dataclass(frozen=True, slots=True)
class _Scaling:
    multipliers: Array
    shifts: Array
    scale32: bool
    rounds_twice: bool

    def domain(self, target: _Side) -> tuple[Array, Array]:
        """For each channel, the least and the greatest x - input_zp whose result is defined."""
        half = 1 << (self.shifts - 1)
        if self.scale32:
            return -half, half - 1
        # The scaled value must fit int32, with and without the zero point. The bounds on that outgrow int64.
        half, factors = half.astype(object), np.maximum(self.multipliers, 1).astype(object)
        least, beyond = -(2**31) - min(target.zero_point, 0), 2**31 - max(target.zero_point, 0)
        ends = -((half - least * 2 * half) // factors), (beyond * 2 * half - half - 1) // factors
        low, high = (np.clip(end, -(2**47), 2**47).astype(np.int64) for end in ends)
        return np.where(self.multipliers, low, -(2**47)), np.where(self.multipliers, high, 2**47)


def _rescaler(scaling: _Scaling, source: _Side, target: _Side, rescaled: TensorType) -> Kernel:
    refuse(scaling.multipliers < 0, "multiplier", scaling.multipliers, "below 0")
    require_within("shift", scaling.shifts, 2, 62)
    lows, highs = (end + source.zero_point for end in scaling.domain(target))
    safe_low, safe_high = int(lows.max()), int(highs.min())
    always_safe = safe_low <= source.dtype.bounds[0] and source.dtype.bounds[1] <= safe_high

    channels = scaling.shifts.size
    repeats = max(1, min(_RUN_LENGTH, rescaled.size) // channels)
    second_rounding = (scaling.rounds_twice & (scaling.shifts > 31)) * 2**30
    vectors = [scaling.multipliers, -2 * second_rounding, (1 << (scaling.shifts - 1)) + second_rounding, scaling.shifts]
    tiled, rounds_twice = np.tile(vectors, repeats), second_rounding.any()
    low, high = (np.int64(bound - target.zero_point) for bound in target.dtype.bounds)

    def run(data: Array) -> Array:
        data = data.view(source.dtype.numpy)
        if not always_safe and (int(data.min()) < safe_low or int(data.max()) > safe_high):
            outside = ((data < lows) | (data > highs)).reshape(data.shape)
            refuse(outside, "x", data, "too large for its multiplier and shift")
        flat, out = data.reshape(-1), np.empty(data.size, target.dtype.numpy)
        for start in range(0, flat.size, channels * repeats):
            part = slice(start, start + channels * repeats)
            values = flat[part].astype(np.int64)
            multipliers, if_negative, rounding, shifts = tiled[:, : values.size]
            if source.zero_point:
                values -= source.zero_point
            values *= multipliers
            if rounds_twice:
                values += (values >> 63) & if_negative
            values += rounding
            values >>= shifts
            np.add(values.clip(low, high, values), target.zero_point, out[part], casting="unsafe")
        return out.view(rescaled.dtype.numpy).reshape(rescaled.shape)

    return run
