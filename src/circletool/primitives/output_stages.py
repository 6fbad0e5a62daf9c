"""Output stages: how accumulators, with their bias added, become results."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from circletool.ir import Array, DType
from circletool.numerics.fixed_point import Rescale, Rounding, round_to_int32, wrap

_DEAD_RATIO = 16
"""Above this, one unit of the accumulator is so many LSBs that the result holds next to no information."""


@dataclass(frozen=True, slots=True)
class Clamp:
    """The output stage of floats and plain integers. An infinite bound clamps nothing."""

    low: float = -np.inf
    high: float = np.inf

    @property
    def is_active(self) -> bool:
        return self.low > -np.inf or self.high < np.inf


@dataclass(frozen=True, eq=False)
class Requantization:
    """MultiplyByQuantizedMultiplier, then the output's zero point, then the fused activation's clamp."""

    rescale: Rescale
    zero_point: int
    low: int
    high: int
    dtype: DType
    accumulator_bits: int = 32

    def __call__(self, accumulators: Array) -> Array:
        """The defining formula, which every back end must equal."""
        if self.accumulator_bits < 64 and self.rescale.rounding is not Rounding.DOUBLE:  # That one wraps by itself.
            accumulators = wrap(accumulators, self.accumulator_bits)
        if self.overflows_cast and self.rescale.rounding is Rounding.WIDE:
            return self.quantized(wrap(self.rescale(accumulators) + self.zero_point, 32) - self.zero_point)
        if self.overflows_cast:
            return self.quantized(round_to_int32(accumulators * self.rescale.ratio, self.zero_point) - self.zero_point)
        return self.quantized(self.rescale(accumulators))

    @property
    def overflows_cast(self) -> bool:
        """Whether the cast of a 64-bit or float64 product to int32 can overflow, as for a near-zero output scale."""
        is_cast = self.rescale.rounding in (Rounding.FLOAT, Rounding.WIDE)
        return is_cast and not (self.rescale.ratio <= _DEAD_RATIO).all()

    def quantized(self, rescaled: Array) -> Array:
        """Add the zero point to values that are already rescaled, and clamp."""
        return np.asarray(np.minimum(np.maximum(rescaled + self.zero_point, self.low), self.high), self.dtype.numpy)


@dataclass(frozen=True, slots=True)
class RawAccumulators:
    """The integer accumulators are the results."""

    wraps: bool
    """If not, a result that does not fit its type is refused, as TOSA calls it unpredictable."""


@dataclass(frozen=True, eq=False)
class Hybrid:
    """LiteRT's dynamic-range kernels: the float input is quantized on each run, and accumulators are scaled back."""

    rows: int
    """The input is split into this many rows, each quantized with its own scale."""
    asymmetric: bool
    weight_scales: Array | None = None
    """For each channel, in float32. None for blockwise weights, which read as floats."""
    weight_scale_first: bool = False
    """An accumulator is multiplied by the weights' scale and then by the input's, not by their product."""
    clamp: Clamp = Clamp()


OutputStage: TypeAlias = Clamp | Requantization | RawAccumulators | Hybrid
