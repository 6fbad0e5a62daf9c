"""Which float type accumulates integers exactly.

A float holds every integer up to 2**24 (float32) or 2**53 (float64). If the absolute values of all terms add up to no
more, then every partial sum is exact, in whatever order BLAS takes them and whether or not it fuses operations.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from circletool.ir import Array, DType

_SHORTEST_PART = 128


@dataclass(frozen=True, slots=True)
class Integers:
    """The range of an integer input. Each value stands for itself minus `zero_point`."""

    low: int
    high: int
    zero_point: int = 0

    @classmethod
    def of(cls, dtype: DType, zero_point: int = 0) -> "Integers":
        return cls(*dtype.bounds, zero_point)

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)

    @property
    def centered(self) -> "Integers":
        """The same values with the zero point subtracted."""
        return Integers(self.low - self.zero_point, self.high - self.zero_point)


def exact_type(bound: float) -> type:
    """The fastest type in which terms whose absolute values add up to `bound` accumulate exactly."""
    return np.float32 if bound <= 2**24 else np.float64 if bound <= 2**53 else np.int64


def accumulator_bounds(weights: Array, magnitude: int) -> Array:
    """For `weights` [..., terms], the most that the absolute terms of each accumulator can add up to."""
    return np.asarray(np.abs(weights).sum(axis=-1, dtype=np.float64) * magnitude)


def float32_parts(weights: Array, magnitude: int) -> list[slice] | None:
    """Runs of the terms that float32 accumulates exactly; None if they would be too short to gain by it."""
    terms = weights.shape[-1]
    count = max(1, int(np.ceil(accumulator_bounds(weights, magnitude).max(initial=0) / 2**24)))
    if count == 1:
        return [slice(None)]
    while terms // count >= _SHORTEST_PART:
        parts = [slice(*ends) for ends in pairwise(terms * index // count for index in range(count + 1))]
        if all(accumulator_bounds(weights[..., part], magnitude).max() <= 2**24 for part in parts):
            return parts
        count += (count + 1) // 2
    return None


def exact_matmul(a: Array, b: Array, bound: float) -> Array:
    """`a @ b` for integers, as int64. `bound` is the most that the absolute terms of one accumulator can add up to."""
    dtype = exact_type(bound)
    return np.asarray(np.matmul(a.astype(dtype, copy=False), b.astype(dtype, copy=False))).astype(np.int64)
