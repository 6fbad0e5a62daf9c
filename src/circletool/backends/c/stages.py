"""Output stages and their rescales, as small kernels that the general kernels call."""

import numpy as np

from circletool.backends.c.calls import Fields, InnerKernel, Kernel, Number, Structs, kernel, support
from circletool.ir import DType
from circletool.numerics.fixed_point import Rescale, Rounding, narrow_multiplier
from circletool.primitives import Clamp, OutputStage, RawAccumulators, Requantization


def rescale_table(rescale: Rescale) -> tuple[Kernel, list[dict[str, Number]]]:
    """The kernel for its rounding, and the parameters of each channel."""
    multipliers, exponents = np.broadcast_arrays(rescale.multiplier, rescale.exponent)
    if rescale.rounding is Rounding.FLOAT:
        support(np.isfinite(rescale.ratio).all(), "a scale of 0")
        file, columns = "float_rounding", {"ratio": rescale.ratio}
    elif rescale.rounding is Rounding.DOUBLE:
        shifts = {"left_shift": np.maximum(exponents, 0), "right_shift": np.maximum(-exponents, 0)}
        file, columns = "double_rounding", {"multiplier": multipliers, **shifts}
    elif rescale.rounding is Rounding.WIDE:
        file, columns = "single_rounding", {"multiplier": narrow_multiplier(multipliers), "shift": 15 - exponents}
    else:
        file, columns = "single_rounding", {"multiplier": multipliers, "shift": 31 - exponents}
    rows = zip(*(np.ravel(column).tolist() for column in columns.values()), strict=True)
    return kernel(file), [dict(zip(columns, row, strict=True)) for row in rows]


def one_rescale(rescale: Rescale) -> InnerKernel:
    rounding, rows = rescale_table(rescale)
    support(len(rows) == 1, "a scale for each channel")
    return rounding, rows[0]


def output_stage(stage: OutputStage, dtype: DType) -> InnerKernel:
    """A kernel that takes an accumulator and its channel to a result of `dtype`."""
    if isinstance(stage, Requantization):
        support(not stage.overflows_cast, "a ratio of scales that overflows the runtime's 32-bit arithmetic")
        rounding, channels = rescale_table(stage.rescale)
        rows = [tuple(channel.values()) for channel in channels]
        per_channel = len(set(rows)) > 1
        accumulator = DType.INT64 if stage.accumulator_bits > 32 else DType.INT32
        return kernel("requantization", OUTPUT=dtype, ACCUMULATOR=accumulator, RESCALE=rounding), {
            "rescales": Structs(rounding, rows if per_channel else rows[:1]),
            "per_channel": int(per_channel),
            "zero_point": stage.zero_point,
            "low": int(stage.low),
            "high": int(stage.high),
        }
    support(isinstance(stage, Clamp) or stage == RawAccumulators(wraps=True), "this output stage")
    clamp = kernel("clamp", OUTPUT=dtype, TOTAL=dtype if dtype.is_float else DType.INT64)
    return clamp, bounds(stage if isinstance(stage, Clamp) else Clamp(), dtype)


def bounds(clamp: Clamp, dtype: DType) -> Fields:
    if dtype.is_float:
        return {"low": np.float32(clamp.low), "high": np.float32(clamp.high)}
    support(dtype.is_integer, f"the type {dtype}")
    low, high = dtype.bounds
    return {"low": int(max(clamp.low, low)), "high": int(min(clamp.high, high))}
