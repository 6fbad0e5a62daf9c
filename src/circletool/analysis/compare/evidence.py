"""Whether a match is evidence: few or saturated values are reproduced by many faults besides the true one."""

import math
import operator
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from circletool.analysis.compare.causes import ARITHMETIC, OLDER_RELEASE, OTHER_KERNEL, UNKNOWN, WRONG_ZERO_POINT
from circletool.analysis.compare.errors import Errors
from circletool.analysis.compare.references import real_values
from circletool.ir import Array, Tensor

_SPARE_BITS = 4
_SPARE_BITS_ACROSS_OPERATORS = 12
"""Later operators move their results together, as a softmax does, so each value says less than it seems to."""
_MOST_BITS_FROM_SATURATION = 4
"""All faults that push a layer the same way saturate it alike, however far they push."""
_ENOUGH_VALUES = 5
_ENOUGH_SHIFTED_VALUES = 16
_SIMILAR_SIZE = 4


@dataclass(frozen=True, slots=True)
class Explanation:
    """A hypothesis that reproduces the other side's values when `operators` follow it."""

    cause: str
    description: str
    operators: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Evidence:
    """How hard some errors are to reproduce by chance. It adds up over tensors and samples."""

    bits: float = 0.0
    """What it takes to say which values are wrong, and by how much."""
    unsaturated: int = 0
    right: int = 0
    """Of the unsaturated values."""
    beyond_one_lsb: int = 0

    @classmethod
    def of(cls, errors: Errors, tensor: Tensor, limits: Sequence[float] = ()) -> "Evidence":
        """`limits` are the quantized values at which an activation clamps."""
        errors = errors.where_seen()
        theirs, wrong = errors.theirs, errors.wrong
        lsbs = np.nan_to_num(np.abs(errors.real) / errors.resolution, nan=1, posinf=2**24)
        beyond_one_lsb = int(np.count_nonzero(wrong & (lsbs > 1.5)))
        never_written = (theirs == real_values(np.zeros(theirs.shape), tensor)).all()
        if never_written or np.unique(theirs).size < min(theirs.size, 2):
            return cls(beyond_one_lsb=beyond_one_lsb)
        unsaturated = np.isfinite(theirs)
        for limit in (*limits, *(tensor.dtype.bounds if tensor.dtype.is_integer else ())):
            unsaturated &= theirs != real_values(np.full(theirs.shape, limit, tensor.dtype.numpy), tensor)
        changed, kept = int(np.count_nonzero(wrong)), int(np.count_nonzero(unsaturated & ~wrong))
        clamped = wrong & ~unsaturated
        ends = _choices(
            *(int(np.count_nonzero(clamped & side)) for side in (errors.real.real > 0, errors.real.real < 0))
        )
        places = _choices(changed, kept) + min(ends + bool(clamped.any()), _MOST_BITS_FROM_SATURATION)
        # A value that repeats may be a clamp or a fill, so it counts once.
        _, firsts = np.unique(theirs[wrong & unsaturated], return_index=True)
        sizes = np.log2(np.maximum(2 * lsbs[wrong & unsaturated][firsts] - 1, 1)).sum()
        return cls(places + float(sizes), int(np.count_nonzero(unsaturated)), kept, beyond_one_lsb)

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(*map(operator.add, astuple(self), astuple(other)))

    def supports(self, cause: str, rivals: float, operators: int) -> bool:
        """`rivals` counts the hypotheses that could have matched, and `operators` those between two known tensors."""
        # Most boards run the older release, so it is the first guess and not one among the rivals.
        if cause == OLDER_RELEASE and self.bits >= _SPARE_BITS:
            return True
        if operators > 1:
            # Any fault that moves a narrow layer by 1 LSB looks like a wrong zero point in the operator that reads it.
            return cause != WRONG_ZERO_POINT and self.bits >= math.log2(rivals) + _SPARE_BITS_ACROSS_OPERATORS
        # Hardly any other fault leaves all of a layer's values within 1 LSB of the right ones.
        if cause in ARITHMETIC and not self.beyond_one_lsb:
            return self.unsaturated >= _ENOUGH_VALUES
        # It takes no bits to say that every value is 1 LSB off, but a wrong rounding leaves about half of them right.
        if cause == WRONG_ZERO_POINT and not (self.beyond_one_lsb or self.right):
            return self.unsaturated >= _ENOUGH_SHIFTED_VALUES
        # Few faults leave several values exactly right.
        return self.bits >= math.log2(rivals) + (_SPARE_BITS / 2 if self.right >= _ENOUGH_VALUES else _SPARE_BITS)


@dataclass(frozen=True, slots=True)
class Verdict:
    """The hypotheses that reproduce a layer, and whether that is more than chance."""

    matches: Sequence[Explanation] = ()
    conclusive: bool = False

    @property
    def causes(self) -> list[str]:
        """Another runtime's kernel is the cause only where nothing says how that kernel differs."""
        causes = dict.fromkeys(match.cause for match in self.matches if self.conclusive and match.cause != UNKNOWN)
        return [cause for cause in causes if cause != OTHER_KERNEL] or list(causes) or [UNKNOWN]


class Rivals:
    """The different results of the hypotheses whose errors are of about the size seen, and not many more."""

    def __init__(self, ours: Array, theirs: Array, tensor: Tensor, seen: Array | None = None) -> None:
        self.tensor, self.ours, self.seen = tensor, real_values(ours, tensor), True if seen is None else seen
        self.count, self.largest = self._extent(theirs)
        self.results: set[int] = set()

    def add(self, result: Array) -> None:
        count, largest = self._extent(result)
        if count <= 2 * self.count and self.largest / _SIMILAR_SIZE <= largest <= self.largest * _SIMILAR_SIZE:
            self.results.add(hash(result.tobytes()))

    def __len__(self) -> int:
        return max(len(self.results), 1)

    def _extent(self, values: Array) -> tuple[int, float]:
        sizes = np.nan_to_num(np.abs(real_values(values, self.tensor) - self.ours)) * self.seen
        return int(np.count_nonzero(sizes)), float(sizes.max(initial=0))


def _choices(some: int, others: int) -> float:
    """log2 of the number of ways to choose `some` values among `some + others`."""
    return (math.lgamma(some + others + 1) - math.lgamma(some + 1) - math.lgamma(others + 1)) / math.log(2)
