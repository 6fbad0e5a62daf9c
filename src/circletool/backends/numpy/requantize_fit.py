"""A search for float32 numbers with which floor((acc + shift) * slope + offset) changes at given accumulators.

float32 is barely precise enough, so the obvious numbers put a threshold in the wrong place in some channels. Their
neighbours round in other ways, and a few tries nearly always find ones that fit. What is found is still proved.
"""

from itertools import product

import numpy as np

from circletool.ir import Array

_SLOPE_ULPS = (0, 1, -1, 2, -2)
_PIVOTS = (None, 64.3, 56.9, 71.1, 49.7, 83.3, 40.1, 99.7, 30.7, 120.1)
"""The results at which the shifted accumulator is zero, since small products have small errors. None is no shift."""


@np.errstate(invalid="ignore", over="ignore")
def fitted_line(acc: Array, levels: Array, ends: tuple[int, int], slope: Array, bias: Array) -> list[Array] | None:
    """Each channel's shift, slope and offset, such that `acc` [points, channels] give `levels`, clamped to `ends`."""
    # A float32 value reaches a level from half a unit in the last place below it.
    marks = np.arange(257, dtype=np.float32)
    thresholds = (marks.astype(np.float64) + np.nextafter(marks, np.float32(0))) / 2
    thresholds[: ends[0] + 1], thresholds[ends[1] + 1 :] = -np.inf, np.inf
    floors, ceilings = thresholds[levels], thresholds[levels + 1]
    line, pending = np.zeros((3, bias.size), np.float32), np.arange(bias.size)
    points, nearest = acc.astype(np.float32), slope.astype(np.float32).view(np.int32)
    for pivot, ulps in product(_PIVOTS, _SLOPE_ULPS):
        shift = np.zeros(bias.shape) if pivot is None else np.round(bias - pivot / np.maximum(slope, 2**-16))
        shifts = shift[pending].astype(np.float32)
        slopes = np.maximum(nearest[pending] + ulps, 0).view(np.float32)
        products = (points + shifts) * slopes
        least, beyond = (floors - products).max(axis=0), (ceilings - products).min(axis=0)
        offsets = np.nextafter(
            np.where(np.isfinite(least), least, beyond - 0.5).astype(np.float32), np.float32(-np.inf)
        )
        for _ in range(2):
            offsets = np.where(offsets <= least, np.nextafter(offsets, np.float32(np.inf)), offsets)
        line[:, pending] = shifts, slopes, offsets
        unfit = ~(offsets < beyond)
        if not unfit.any():
            return list(line)
        pending, points, floors, ceilings = pending[unfit], points[:, unfit], floors[:, unfit], ceilings[:, unfit]
    return None
