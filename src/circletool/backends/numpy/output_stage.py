"""Output stages: add the bias, requantize, clamp."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from circletool.backends.numpy.calls import Call, Store, clip_into, copy_from, per_channel
from circletool.ir import Array, DType
from circletool.primitives import Clamp


@dataclass(frozen=True)
class FloatStage:
    """Add the bias and clamp."""

    bias: Array
    dtype: np.dtype[Any]
    low: float = -np.inf
    high: float = np.inf

    def bind(self, acc: Array) -> tuple[list[Call], Store]:
        calls = per_channel(np.add, acc, self.bias) if self.bias.any() else []
        clamps = np.isfinite([self.low, self.high]).any()
        return calls, clip_into(acc, self.low, self.high) if clamps else copy_from(acc)


@dataclass(frozen=True)
class IntegerStage:
    """Add the bias in int64, and pass that through `function`, if any. A narrower `dtype` keeps the low bits."""

    bias: Array
    dtype: np.dtype[Any]
    function: Callable[[Array], Array] | None = None

    def bind(self, acc: Array) -> tuple[list[Call], Store]:
        return [], partial(self._store, acc)

    def _store(self, acc: Array, out: Array) -> None:
        biased = acc.astype(np.int64)
        biased += self.bias
        np.copyto(out, self.function(biased) if self.function else biased, "unsafe")


def clamp_in_place(clamp: Clamp, dtype: DType) -> Callable[[Array], Array]:
    """For an array that the kernel has just made."""
    if not clamp.is_active:
        return np.asarray
    bounds = np.array([clamp.low, clamp.high], dtype.numpy)

    def run(values: Array) -> Array:
        values = np.asarray(values)
        return values.clip(*bounds, out=values)

    return run
