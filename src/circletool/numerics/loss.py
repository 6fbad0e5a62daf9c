"""How far real values are from the expected ones, summed over samples."""

import math
from dataclasses import dataclass

import numpy as np

from circletool.ir import Array


def differences(expected: Array, actual: Array) -> Array:
    """`actual` less `expected`. Equal infinities and two NaNs give 0, and a NaN on one side gives infinity."""
    same = (expected == actual) | (np.isnan(expected) & np.isnan(actual))
    with np.errstate(invalid="ignore"):
        errors = np.where(same, 0, actual - expected)
    return np.where(np.isnan(errors), np.inf, errors)


@dataclass
class Loss:
    """The error of one tensor."""

    signal: float = 0.0
    noise: float = 0.0
    largest_error: float = 0.0
    rows: int = 0
    agreeing_rows: int = 0

    def add(self, expected: Array, actual: Array) -> None:
        if expected.shape != actual.shape or expected.dtype.kind not in "biuf":
            self.noise += 0.0 if np.array_equal(expected, actual) else math.inf
            return
        expected, actual = expected.astype(np.float64), actual.astype(np.float64)
        self._add_errors(expected, np.abs(differences(expected, actual)))
        self._add_rows(expected, actual)

    def _add_errors(self, expected: Array, sizes: Array) -> None:
        self.signal += float(np.square(np.abs(expected[np.isfinite(expected)])).sum())
        self.noise += float(np.square(sizes).sum())
        self.largest_error = max(self.largest_error, float(sizes.max(initial=0)))

    def _add_rows(self, expected: Array, actual: Array) -> None:
        if expected.size and expected.ndim and expected.shape[-1] > 1 and expected.dtype.kind != "c":
            self.rows += expected[..., 0].size
            self.agreeing_rows += int(np.count_nonzero(expected.argmax(-1) == actual.argmax(-1)))

    @property
    def sqnr_db(self) -> float:
        if not self.noise:
            return math.inf
        return 10 * math.log10(ratio) if (ratio := self.signal / self.noise) > 0 else -math.inf

    @property
    def top1_agreement(self) -> float | None:
        """The share of rows, along the last axis, whose largest value has the same index."""
        return self.agreeing_rows / self.rows if self.rows else None
