"""Pools over the spatial axes of a channels-last tensor. Padding is no part of any window."""

from dataclasses import dataclass

import numpy as np

from circletool.ir import Array
from circletool.primitives.base import Unary
from circletool.primitives.output_stages import Clamp
from circletool.primitives.windows import Window, element_counts


@dataclass(frozen=True, eq=False)
class Pool(Unary):
    window: Window
    clamp: Clamp


@dataclass(frozen=True, eq=False)
class MaxPool(Pool):
    initial: float
    """Where the search for the largest value starts."""
    propagates_nan: bool = False


@dataclass(frozen=True, eq=False)
class AveragePool(Pool):
    """For integers, reference_integer_ops::AveragePool: the mean of the quantized values, with ties away from zero."""


@dataclass(frozen=True, eq=False)
class L2Pool(Pool):
    """The root of the mean square, of floats."""


@dataclass(frozen=True, eq=False)
class TosaAveragePool(Pool):
    """TOSA's integer mean, which multiplies by a reciprocal that is a little too large and rounds once."""

    input_zero_point: int
    output_zero_point: int

    def reciprocals(self) -> tuple[Array, Array]:
        """The specification's reciprocal_scale: a multiplier and a right shift for each window."""
        counts = element_counts(self.window)
        bits = np.frexp(counts - 1)[1].astype(np.int64)
        return ((2**30 + 1) << bits) // counts, 30 + bits
