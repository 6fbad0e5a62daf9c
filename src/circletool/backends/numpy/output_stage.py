"""The plain ways from a kernel's sums to its results."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from circletool.backends.numpy.calls import Call, Store, clip_into, copy_from, per_channel
from circletool.ir import Array


@dataclass(frozen=True)
class FloatFinish:
    """Add the bias and clamp."""

    bias: Array
    dtype: np.dtype[Any]
    low: float = -np.inf
    high: float = np.inf

    def bind(self, sums: Array) -> tuple[list[Call], Store]:
        calls = per_channel(np.add, sums, self.bias) if self.bias.any() else []
        clamps = np.isfinite([self.low, self.high]).any()
        return calls, clip_into(sums, self.low, self.high) if clamps else copy_from(sums)


@dataclass(frozen=True)
class IntegerFinish:
    """Add the bias in int64, and pass that through `function`, if any. A narrower `dtype` keeps the low bits."""

    bias: Array
    dtype: np.dtype[Any]
    function: Callable[[Array], Array] | None = None

    def bind(self, sums: Array) -> tuple[list[Call], Store]:
        return [], partial(self._store, sums)

    def _store(self, sums: Array, out: Array) -> None:
        totals = sums.astype(np.int64)
        totals += self.bias
        np.copyto(out, self.function(totals) if self.function else totals, "unsafe")
