"""Primitives that work element by element. Two operands broadcast as in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from circletool.ir import Array, DType
from circletool.numerics.fixed_point import Rescale, wide
from circletool.primitives.base import Pairwise, Unary
from circletool.primitives.output_stages import Clamp, Requantization


def every_value(dtype: DType) -> Array:
    """All values of an 8- or 16-bit type, as int64, in the order of their bit patterns."""
    return wide(np.arange(256**dtype.numpy.itemsize, dtype=f"u{dtype.numpy.itemsize}").view(dtype.numpy))


@dataclass(frozen=True, eq=False)
class Lookup(Unary):
    """A function of 8- or 16-bit integers: `function(x - input_zero_point) + output_zero_point`, saturated."""

    function: Callable[[Array], Array]
    """Where an int16 function has a form smaller than its table, this is one of the classes of `numerics.curves`."""
    input_zero_point: int = 0
    output_zero_point: int = 0
    refuses_negatives: bool = False
    """An input below the zero point is an error, as for a square root."""

    def table(self) -> Array:
        """The result for each bit pattern of the input."""
        results = self.function(every_value(self.x.dtype) - self.input_zero_point) + self.output_zero_point
        return np.asarray(np.clip(results, *self.result.dtype.bounds), self.result.dtype.numpy)


@dataclass(frozen=True, eq=False)
class Requantize(Unary):
    """reference_ops::Requantize of `x - input_zero_point`. Per-channel multipliers run along the last axis."""

    input_zero_point: int
    output_stage: Requantization


@dataclass(frozen=True, eq=False)
class TosaRescale(Requantize):
    """TOSA's RESCALE (apply_scale_32 or apply_scale_16), whose result is defined only inside `domain`.

    `input_dtype` and the output stage's `dtype` say what the bits mean, which is unsigned where the operator says so.
    """

    input_dtype: DType
    scale32: bool

    @property
    def shifts(self) -> Array:
        return np.asarray(31 - self.output_stage.rescale.exponent)

    def domain(self) -> tuple[Array, Array]:
        """For each channel, the least and the greatest `x - input_zero_point` whose result is defined."""
        half, multipliers = 1 << (self.shifts - 1), self.output_stage.rescale.multiplier
        if self.scale32:
            return -half, half - 1
        # The scaled value must fit int32, with and without the zero point. The bounds on that outgrow int64.
        half, factors = half.astype(object), np.maximum(multipliers, 1).astype(object)
        zero_point = self.output_stage.zero_point
        least, beyond = -(2**31) - min(zero_point, 0), 2**31 - max(zero_point, 0)
        ends = -((half - least * 2 * half) // factors), (beyond * 2 * half - half - 1) // factors
        low, high = (np.clip(end, -(2**47), 2**47).astype(np.int64) for end in ends)
        return np.where(multipliers, low, -(2**47)), np.where(multipliers, high, 2**47)


@dataclass(frozen=True, eq=False)
class Clip(Unary):
    clamp: Clamp


@dataclass(frozen=True, eq=False)
class Quantize(Unary):
    """AffineQuantize: `round(x / scales) + zero_points` in float32, with ties away from zero, saturated."""

    scales: Array
    zero_points: Array


@dataclass(frozen=True, eq=False)
class Dequantize(Unary):
    """`(x - zero_points) * scales` in float32. Both broadcast against x."""

    scales: Array
    zero_points: Array


@dataclass(frozen=True, eq=False)
class Binary(Pairwise):
    """Arithmetic on floats, or on unquantized integers, which wrap."""

    operation: Literal["add", "subtract", "multiply", "divide", "maximum", "minimum", "prelu"]
    """PReLU is for floats: a where it is positive, and a * b elsewhere."""
    clamp: Clamp


@dataclass(frozen=True, eq=False)
class QuantizedBinary(Pairwise):
    """Each operand becomes `input_rescale((x - zero_point) << left_shift)`, and their result takes the output stage.

    These are AddFunc, SubElementwise, SquaredDifference, MulElementwise and DivElementwise. The last two have no input
    rescales, and a quotient follows `numerics.fixed_functions.quotient`.
    """

    operation: Literal["add", "subtract", "multiply", "divide", "squared_difference"]
    zero_points: tuple[int, int]
    output_stage: Requantization
    input_rescales: tuple[Rescale, Rescale] | None = None
    left_shift: int = 0


@dataclass(frozen=True, eq=False)
class Prelu(Pairwise):
    """BroadcastPrelu4DSlow: `a` takes the output stage from its zero point up; below, `a * b` takes its own rescale."""

    input_zero_point: int
    slope_zero_points: Array
    """These, like the multipliers of `negative_rescale`, broadcast against `b`."""
    output_stage: Requantization
    negative_rescale: Rescale
