"""Quantized activations as parameters, so that a back end need not store a table of all 65,536 int16 results.

Each takes values minus the input's zero point, and gives unsaturated results minus the output's zero point.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from circletool.ir import Array
from circletool.numerics.fixed_point import Rescale
from circletool.numerics.tables import RealFunction, interpolate, sigmoid16, table16, tanh16


@dataclass(frozen=True)
class Interpolated:
    """LUTLookup in a table of 513 samples that LUTPopulate makes in float32."""

    function: RealFunction
    input_scale: float
    output_scale: float

    @cached_property
    def samples(self) -> Array:
        return table16(self.function, self.input_scale, 0, self.output_scale, np.float32)

    def __call__(self, values: Array) -> Array:
        return interpolate(self.samples, values)


@dataclass(frozen=True)
class Sigmoid16:
    """reference_integer_ops::Logistic or Tanh on int16. The multiplier and shift give the scale 1 / (3 * 4096)."""

    multiplier: int
    shift: int
    tanh: bool

    def __call__(self, values: Array) -> Array:
        positions = (values * self.multiplier + ((1 << self.shift) >> 1)) >> self.shift
        return tanh16(positions) if self.tanh else sigmoid16(positions)


@dataclass(frozen=True)
class TwoSlopes:
    """reference_ops::QuantizeLeakyRelu: one rescale from zero up, and one below it, negated for a negative alpha."""

    positive: Rescale
    negative: Rescale
    negates: bool = False

    def __call__(self, values: Array) -> Array:
        below = self.negative(values)
        return np.where(values >= 0, self.positive(values), -below if self.negates else below)
