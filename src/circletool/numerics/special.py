"""Real functions that NumPy lacks."""

import math
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from circletool.ir import Array

_KNOTS_PER_UNIT = 256
_SATURATION = 6
"""Beyond this, erf is 1 in float64."""


def erf(values: ArrayLike) -> Array:
    """The error function to within 2 units in the last place: in float32 for float32, and otherwise in float64."""
    x = np.asarray(values)
    x = x if x.dtype == np.float32 else x.astype(np.float64)
    position = x.clip(-_SATURATION, _SATURATION) * _KNOTS_PER_UNIT
    knot = np.rint(position)
    with np.errstate(invalid="ignore"):
        offset, index = position - knot, (knot + _SATURATION * _KNOTS_PER_UNIT).astype(np.intp)
    highest, *others = _taylor_coefficients(x.dtype.name)
    # NaN has no knot, but its offset carries it to the result.
    result = highest.take(index, mode="clip")
    for coefficients in others:
        result *= offset
        result += coefficients.take(index, mode="clip")
    return np.asarray(result)


@cache
def _taylor_coefficients(dtype: str) -> list[Array]:
    """For each power of the offset from a knot, highest first, its coefficient at every knot."""
    knots = np.arange(-_SATURATION * _KNOTS_PER_UNIT, _SATURATION * _KNOTS_PER_UNIT + 1) / _KNOTS_PER_UNIT
    rows = [np.array([math.erf(knot) for knot in knots])]
    previous, derivative = np.zeros_like(knots), 2 / math.sqrt(math.pi) * np.exp(-knots * knots)
    for order in range(1, 4 if dtype == "float32" else 6):
        rows.append(derivative / (math.factorial(order) * _KNOTS_PER_UNIT**order))
        previous, derivative = derivative, -2 * (knots * derivative + (order - 1) * previous)
    return [row.astype(dtype) for row in reversed(rows)]
