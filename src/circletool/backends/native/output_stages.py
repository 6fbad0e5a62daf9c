"""Requantization as the kernels take it: the exact formula for each channel, and a float32 estimate of it."""

import numpy as np

from circletool import primitives
from circletool.backends.native.coverage import require
from circletool.backends.native.instruction_sets import InstructionSet
from circletool.backends.native.instructions import Requantization
from circletool.backends.native.memory import Address, constant
from circletool.ir import Array
from circletool.numerics.fixed_point import Rescale, Rounding, narrow_multiplier

ONE = 2.0**16
"""An estimate has 16 fraction bits."""
ESTIMATE_MARGIN = 16
"""Twice the error of a product's estimate, in units of its last bit.

Only results within 257 LSBs of the zero point escape the clamp, so there every intermediate value is below 2**24.01.
Rounding the accumulator, the scale, their product and the sum then costs at most 1.01 each, rounding the offset 0.5,
and truncating 1. That makes less than 6.
"""


def multipliers(rescale: Rescale, channels: int) -> Array:
    """A `struct multiplier` for each channel, as six int64."""
    multiplier, exponent, rounding = rescale.multiplier, rescale.exponent, rescale.rounding
    table = np.zeros((channels, 6), np.int64)
    table[:, 5] = np.asarray(rescale.ratio, np.float64).view(np.int64)
    if rounding is Rounding.FLOAT:
        require(np.isfinite(rescale.ratio).all())
        return table
    if rounding is Rounding.DOUBLE:
        left, shift = np.maximum(exponent, 0), 31 + np.maximum(-exponent, 0)
        positive = np.where(shift > 31, 2**30 + (1 << (shift - 1)), 2**30)
        negative = np.where(shift > 31, positive - 2**31, positive)
    else:
        wide = rounding is Rounding.WIDE
        multiplier, left = narrow_multiplier(multiplier) if wide else multiplier, np.zeros((), np.int64)
        shift = (15 if wide else 31) - exponent
        positive = negative = (1 << shift) >> 1
    require(left.max() <= 30 and shift.min() >= 0 and shift.max() <= 62 and multiplier.min() >= 0)
    for column, values in enumerate((left, multiplier, positive, negative, shift)):
        table[:, column] = values
    return table


def line(table: Array, rounding: Rounding) -> tuple[Array, Array, Array]:
    """The rescale as floor(acc * slope + offset), with an offset for positive accumulators and one for negative."""
    if rounding is Rounding.FLOAT:
        return table[:, 5].view(np.float64), np.full(len(table), 0.5), np.full(len(table), 0.5)
    left, multiplier, positive, negative, shift, _ = table.T
    return np.ldexp(multiplier, left - shift), np.ldexp(positive, -shift), np.ldexp(negative, -shift)


def exact(stage: primitives.Requantization, table: Array) -> Requantization:
    rounding = stage.rescale.rounding
    require(not stage.overflows_cast)
    wraps = rounding is Rounding.DOUBLE or stage.accumulator_bits == 32
    return Requantization(constant(table), wraps, rounding is Rounding.FLOAT, stage.zero_point, stage.low, stage.high)


def can_estimate(stage: primitives.Requantization, table: Array, bound: int) -> bool:
    """False if the left shift could overflow an accumulator of up to `bound`, since the exact formula then wraps."""
    left_shift = int(table[:, 0].max())
    return stage.dtype.bits == 8 and (not left_shift or bound << left_shift < 2**31)


def estimates(stage: primitives.Requantization, table: Array, target: InstructionSet) -> Address:
    """A `struct estimates` for each block of channels."""
    slope, positive, negative = line(table, stage.rescale.rounding)
    rows = np.zeros((3, -(-len(table) // target.block) * target.block))
    rows[1:] = 0.5
    rows[:, : len(table)] = slope, positive + stage.zero_point, negative + stage.zero_point
    rows *= ONE
    rows[1:] += ESTIMATE_MARGIN / 2
    return constant(rows.reshape(3, -1, target.block).swapaxes(0, 1), np.float32)
