"""gemmlowp's arithmetic in TOSA's operators.

RESCALE with DOUBLE_ROUND equals MultiplyByQuantizedMultiplier wherever it is defined: for a shift from 2 to 62, and an
input from -2**(shift - 1) up to 2**(shift - 1). That is half of the inputs that gemmlowp takes without overflow, so
each RESCALE is emitted only with a proof that its inputs stay inside.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from circletool.ir import Array, DType, Tensor
from circletool.numerics.fixed_functions import NEWTON_SLOPE, NEWTON_START
from circletool.numerics.fixed_point import Rescale, Rounding, narrow_multiplier, wide
from circletool.primitives import Clamp, Requantization
from circletool.transforms.emitting import NoEquivalentError, constant
from circletool.transforms.to_tosa.emitter import Emitter, Value


@dataclass(frozen=True)
class Span:
    """The least and the greatest value that any input can give: one pair for all, or one for each channel."""

    low: Array
    high: Array

    @classmethod
    def between(cls, low: ArrayLike, high: ArrayLike) -> "Span":
        return cls(wide(low), wide(high))

    @classmethod
    def of(cls, dtype: DType, zero_point: int = 0) -> "Span":
        return cls.between(*(end - zero_point for end in dtype.bounds))

    def __mul__(self, other: "Span") -> "Span":
        corners = np.broadcast_arrays(*(a * b for a in (self.low, self.high) for b in (other.low, other.high)))
        return Span.between(np.min(corners, 0), np.max(corners, 0))

    def times(self, count: int) -> "Span":
        return Span(self.low * count, self.high * count)

    def fits(self, bits: ArrayLike) -> bool:
        """In signed integers of this width."""
        half = 1 << (wide(bits) - 1)
        return bool(np.all(self.low >= -half) and np.all(self.high < half))


def note_overflow(emit: Emitter, span: Span, bits: int = 32) -> None:
    """TFLite Micro's accumulators wrap, and TOSA calls their overflow unpredictable."""
    if not span.fits(bits):
        emit.differences.add(f"for inputs that overflow its {bits}-bit accumulators")


def centered(emit: Emitter, x: Tensor, zero_point: int) -> Tensor:
    """x less its zero point, as int32."""
    if x.is_constant:
        return constant(wide(x.values()) - zero_point, DType.INT32)
    if x.dtype is DType.INT8 and zero_point:
        return _rescale(emit, x, Rescale(1), DType.INT32, zero_point)
    if x.dtype is DType.INT32 and zero_point:
        return wrapping_add(emit, x, -zero_point)
    x = emit.cast(x, DType.INT32)
    return emit.map("SUB", x, zero_point) if zero_point else x


def high_multiply(emit: Emitter, a: Value, b: Value) -> Tensor:
    """SaturatingRoundingDoublingHighMul, for operands that are not both -2**31."""
    return emit("MUL", *emit.aligned(a, b), constant([31], DType.INT8))


def shift_right(emit: Emitter, x: Tensor, count: Value, rounds: bool = False) -> Tensor:
    """With `rounds`, ties go up."""
    return emit.map("ARITHMETIC_RIGHT_SHIFT", x, count, round=rounds)


def rounding_shift(emit: Emitter, x: Tensor, counts: ArrayLike) -> Tensor:
    """RoundingDivideByPOT, for x above -2**31. Taking 1 from a negative value sends its ties away from zero."""
    counts = wide(counts)
    if not counts.any():
        return x
    negative = shift_right(emit, x, 31)
    negative = negative if counts.all() else emit.map("BITWISE_AND", negative, -np.sign(counts))
    return shift_right(emit, emit.map("ADD", x, negative), counts, rounds=True)


def reciprocal(emit: Emitter, x: Tensor, leading_zeros: Tensor) -> Tensor:
    """GetReciprocal of a positive x, by the three Newton iterations of one_over_one_plus_x_for_x_in_0_1."""
    half = emit("LOGICAL_LEFT_SHIFT", x, emit.map("SUB", leading_zeros, 1))
    guess = emit.map("ADD", high_multiply(emit, half, NEWTON_SLOPE), NEWTON_START)
    for _ in range(3):
        error = emit.map("SUB", 2**29, high_multiply(emit, half, guess))
        guess = emit("ADD", guess, emit.map("MUL", high_multiply(emit, guess, error), 4))
    return emit("ADD", guess, emit("MINIMUM", guess, emit.map("SUB", 2**31 - 1, guess)))


def wrapping_add(emit: Emitter, a: Value, b: Value) -> Tensor:
    """The low 32 bits of a + b, from its half, which cannot overflow, and its last bit."""
    unlike = emit.map("BITWISE_XOR", a, b)
    half = emit.map("ADD", emit.map("BITWISE_AND", a, b), shift_right(emit, unlike, 1))
    return emit.map("BITWISE_OR", emit.map("LOGICAL_LEFT_SHIFT", half, 1), emit.map("BITWISE_AND", unlike, 1))


def rescaled(
    emit: Emitter, x: Tensor, rescale: Rescale, span: Span, zero_point: int = 0, left_shift: int = 0
) -> Tensor:
    """`rescale((x - zero_point) << left_shift)` as int32, where `span` bounds `x - zero_point`."""
    if x.is_constant:
        return constant(rescale((wide(x.values()) - zero_point) << left_shift), DType.INT32)
    if left_shift:
        # A left shift can join the multiplier only if there is no second rounding for it to displace.
        if (rescale.exponent >= 0).all():
            return rescaled(emit, x, Rescale.of(rescale.multiplier, rescale.exponent + left_shift), span, zero_point)
        if x.dtype is DType.INT8:
            x = rescaled(emit, x, Rescale(2**left_shift), span, zero_point)
        else:
            x = emit.map("LOGICAL_LEFT_SHIFT", centered(emit, x, zero_point), left_shift)
        return rescaled(emit, x, rescale, span.times(2**left_shift))
    if _is_one_rescale(emit, x, rescale, span):
        return _rescale(emit, x, rescale, DType.INT32, zero_point)
    x = centered(emit, _narrowed(emit, x), zero_point)
    left, right = np.maximum(rescale.exponent, 0), np.maximum(-rescale.exponent, 0)
    x = emit.map("LOGICAL_LEFT_SHIFT", x, left) if left.any() else x
    return rounding_shift(emit, high_multiply(emit, x, rescale.multiplier), right)


def requantized(emit: Emitter, x: Tensor, stage: Requantization, span: Span, zero_point: int = 0) -> Tensor:
    """The output stage, applied to `x - zero_point`, which `span` bounds."""
    rescale = stage.rescale
    if (stage.zero_point and stage.dtype is not DType.INT8) or not _is_one_rescale(emit, x, rescale, span):
        return quantized(emit, rescaled(emit, x, rescale, span, zero_point), stage)
    x = _rescale(emit, x, rescale, stage.dtype, zero_point, stage.zero_point)
    return emit.clamp(x, Clamp(stage.low, stage.high))


def quantized(emit: Emitter, x: Tensor, stage: Requantization) -> Tensor:
    """`Requantization.quantized`. Clamping first keeps the addition of the zero point from overflowing."""
    x = emit.clamp(x, Clamp(stage.low - stage.zero_point, stage.high - stage.zero_point))
    return emit.cast(emit.map("ADD", x, stage.zero_point) if stage.zero_point else x, stage.dtype)


def _narrowed(emit: Emitter, x: Tensor) -> Tensor:
    """int48 accumulators that stand for 32-bit ones."""
    return _rescale(emit, x, Rescale(1, Rounding.WIDE), DType.INT32) if x.dtype is DType.INT48 else x


def _factors(rescale: Rescale) -> tuple[Array, Array]:
    """RESCALE's multiplier and shift. A multiplier of 0 gets the shift that admits every input."""
    if rescale.rounding is Rounding.WIDE:
        multiplier, shift = narrow_multiplier(rescale.multiplier), 15 - rescale.exponent
    else:
        multiplier, shift = rescale.multiplier, 31 - rescale.exponent
    return multiplier, np.where(multiplier, shift, 62)


def _is_one_rescale(emit: Emitter, x: Tensor, rescale: Rescale, span: Span) -> bool:
    """Whether RESCALE is defined for all of `span`. A 15-bit multiplier has no other form, so its limits are noted."""
    multiplier, shift = _factors(rescale)
    if rescale.rounding is Rounding.WIDE:
        if (shift < 2).any():
            raise NoEquivalentError("with a multiplier of 8192 or more")
        if (np.maximum(-span.low, span.high) * (multiplier / 2.0**shift) > 2**31 - 2).any():
            emit.differences.add("for inputs whose result overflows 32 bits before it is clamped")
        return True
    if rescale.rounding is Rounding.FLOAT:
        emit.differences.add("by 1 LSB, as it is LiteRT's kernel, with a float64 multiplier")
    along_last_axis = multiplier.size == 1 or multiplier.shape == x.shape[-1:]
    return along_last_axis and bool((shift >= 2).all()) and span.fits(shift)


def _rescale(
    emit: Emitter, x: Tensor, rescale: Rescale, dtype: DType, input_zero_point: int = 0, output_zero_point: int = 0
) -> Tensor:
    (multiplier, shift), scale32 = _factors(rescale), rescale.rounding is not Rounding.WIDE
    if input_zero_point and x.dtype is not DType.INT8:
        x, input_zero_point = centered(emit, x, input_zero_point), 0
    x = _narrowed(emit, x) if scale32 else x
    per_channel = bool(np.ptp(multiplier) or np.ptp(shift))
    multiplier, shift = (np.ravel(factor)[: None if per_channel else 1] for factor in (multiplier, shift))
    # DOUBLE_ROUND is an extension, and changes nothing up to a shift of 31.
    rounds_twice = rescale.rounding in (Rounding.DOUBLE, Rounding.FLOAT) and (shift > 31).any()
    return emit(
        "RESCALE",
        x,
        constant(multiplier, DType.INT32 if scale32 else DType.INT16),
        constant(shift, DType.INT8),
        constant([input_zero_point], x.dtype),
        constant([output_zero_point], dtype),
        dtype=dtype,
        scale32=scale32,
        rounding_mode="DOUBLE_ROUND" if rounds_twice else "SINGLE_ROUND",
        per_channel=per_channel,
    )
