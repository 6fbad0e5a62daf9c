"""The hot kernels are lists of NumPy calls with their arguments bound, so a run decides nothing."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy._core.umath import clip  # type: ignore[attr-defined]

from circletool.ir import Array

Call: TypeAlias = Callable[[], object]
Store: TypeAlias = Callable[[Array], object]

_LONG_LOOP = 2048


class Finish(Protocol):
    """The end of a kernel: from sums to results."""

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def bind(self, sums: Array) -> tuple[list[Call], Store]:
        """For a work buffer [rows, channels]: calls that may change it, then one that fills an array like it."""


def clip_into(values: Array, low: float, high: float) -> Store:
    """The ufunc behind `np.clip`, whose Python wrapper costs more than clipping a small tensor."""
    return partial(clip, values, np.array(low, values.dtype), np.array(high, values.dtype))


def copy_from(values: Array) -> Store:
    return lambda out: np.copyto(out, values, "unsafe")


def per_channel(function: np.ufunc, values: Array, vector: Array) -> Call:
    """`function` in place, on rows of channels. The vector is repeated so that NumPy's inner loop is long."""
    if (vector == vector.flat[0]).all():
        return partial(function, values, np.array(vector.flat[0]), values)
    rows, channels = values.shape
    repeats = next(count for count in range(min(rows, -(-_LONG_LOOP // channels)), 0, -1) if rows % count == 0)
    lines = values.reshape(-1) if repeats == rows else values.reshape(-1, repeats * channels)
    return partial(function, lines, np.tile(vector, repeats), lines)
