"""Reductions and softmax."""

from dataclasses import dataclass
from math import prod
from typing import Literal, TypeAlias

import numpy as np

from circletool.ir import Array
from circletool.numerics.fixed_functions import exp_negative
from circletool.numerics.fixed_point import Rescale, high_multiply, quantize_multiplier, rounding_shift, saturate
from circletool.numerics.tables import in_float64, interpolate, table16
from circletool.primitives.base import Unary
from circletool.primitives.output_stages import Requantization

Reduction: TypeAlias = Literal["sum", "mean", "product", "max", "min", "any", "all"]

EXP_TABLE_INPUT_SCALE = 10 / 65535
_TABLE_OUTPUT_SCALE = 2 / 65535


@dataclass(frozen=True, eq=False)
class Reduce(Unary):
    """Combines the elements along `axes`. The result's shape says whether those axes are kept.

    An output stage requantizes the sum of `x - input_zero_point`, with a mean's divisor in its multiplier
    (QuantizedMeanOrSum).
    Without one, a mean of integers rounds toward zero, and "max" and "min" skip NaN.
    """

    operation: Reduction
    axes: tuple[int, ...]
    input_zero_point: int = 0
    output_stage: Requantization | None = None

    @property
    def count(self) -> int:
        """How many elements go into each result."""
        return prod(self.x.shape[axis] for axis in self.axes)


@dataclass(frozen=True, eq=False)
class Softmax(Unary):
    """The softmax of floats, along the last axis."""

    beta: float


@dataclass(frozen=True, eq=False)
class Softmax8(Unary):
    """reference_ops::Softmax, from 8 bits to 8 or 16, along the last axis."""

    input_beta: float
    """The input's scale times beta."""

    def exp_table(self) -> tuple[Array, Array]:
        """For each distance from a row's maximum: the exponent in Q5.26, and its exponential in Q0.31."""
        # The multiplier is PreprocessSoftmaxScaling's, and the radius is CalculateInputRadius's.
        multiplier, exponent = quantize_multiplier(min(self.input_beta * 2**26, 2**31 - 1))
        left, right = max(int(exponent), 0), max(-int(exponent), 0)
        distances = np.arange(256)
        in_radius = distances <= (31 << 26) >> left
        exponents = rounding_shift(high_multiply(-(distances * in_radius) << left, multiplier), right)
        return np.where(in_radius, exponents, -(2**31)), np.where(in_radius, exp_negative(exponents, 5), 0)


@dataclass(frozen=True, eq=False)
class Softmax16(Unary):
    """reference_ops::SoftmaxInt16, along the last axis."""

    input_rescale: Rescale
    """From a distance below a row's maximum to the scale of `exp_table`."""
    table_precision: str

    def exp_table(self) -> Array:
        """513 samples of exp(x) from -10 to 0."""
        return table16(in_float64(np.exp), EXP_TABLE_INPUT_SCALE, 32767, _TABLE_OUTPUT_SCALE, self.table_precision)

    def exp_of_distances(self) -> Array:
        """The exponential for each distance from a row's maximum."""
        return interpolate(self.exp_table(), saturate(self.input_rescale(-np.arange(2**16)) + 32767, 16))

    def reciprocal_table(self) -> Array:
        """513 samples of 1 / (1 + x) from 0 to 1."""
        return table16(lambda x: 1 / (1 + x), 1 / 65535, -32768, _TABLE_OUTPUT_SCALE, self.table_precision)
