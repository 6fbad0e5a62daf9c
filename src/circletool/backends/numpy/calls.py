"""The hot kernels are lists of NumPy calls with their arguments bound, so that a run makes no decisions."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, TypeAlias

import numpy as np

from circletool.backends.numpy.workspace import aligned
from circletool.ir import Array

Call: TypeAlias = Callable[[], object]
Store: TypeAlias = Callable[[Array], object]

LONG_LOOP = 1024
"""NumPy buffers an inner loop that is shorter than its buffer size, so runs set that size to this."""


class Stage(Protocol):
    """An output stage as NumPy calls."""

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def bind(self, acc: Array) -> tuple[list[Call], Store]:
        """For accumulators [rows, channels]: the calls that process them in place, and the one that stores them."""


def clip_into(values: Array, low: float, high: float) -> Store:
    return partial(values.clip, np.array(low, values.dtype), np.array(high, values.dtype))


def gather(target: Array, source: Array) -> Call:
    """A copy of a strided view that moves each contiguous run as one item, which saves NumPy an inner loop for each."""
    run = source.itemsize
    while source.ndim > 1 and source.strides[-1] == target.strides[-1] == run:
        run *= source.shape[-1]
        source, target = source.view(f"V{run}")[..., 0], target.view(f"V{run}")[..., 0]
    return partial(target.__setitem__, ..., source)


def copy_from(values: Array) -> Store:
    return lambda out: out.__setitem__(..., values)


def per_channel(function: np.ufunc, values: Array, vector: Array) -> list[Call]:
    """`function` in place, on rows of channels. The vector is repeated so that NumPy's inner loop is long."""
    if (vector == vector.flat[0]).all():
        return [partial(function, values, np.array(vector.flat[0]), values)]
    rows, flat = len(values), values.reshape(-1)
    least = rows if values.size <= 4 * LONG_LOOP else -(-LONG_LOOP // vector.size)
    repeats = next((count for count in range(least, 4 * least) if rows % count == 0), least)
    line = aligned(np.tile(vector, repeats))
    whole, rest = np.split(flat, [flat.size - flat.size % line.size])
    lines = whole if repeats == rows else whole.reshape(-1, line.size)
    return [partial(function, part, line[: part.shape[-1]], part) for part in (lines, rest) if part.size]
