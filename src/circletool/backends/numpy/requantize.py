"""From integer sums to quantized results, by a cheap float formula wherever that is proved to be exact.

The runtime's formula and each cheap one never decrease as the sum grows, and an 8-bit result has at most 255 steps. So
if two formulas agree just below and at each step, and at both ends of the sums that can occur, they agree everywhere.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from circletool.backends.numpy.calls import Call, Finish, Store, clip_into, copy_from, per_channel
from circletool.backends.numpy.output_stage import IntegerFinish
from circletool.backends.numpy.requantize_fit import fitted_line
from circletool.backends.numpy.workspace import Workspace
from circletool.ir import Array
from circletool.numerics.fixed_point import Rescale, Rounding, wrap

_NUDGE = 2.0**-42
"""Moves an exact tie to one side: far more than float64's error, and mostly less than the way to the next sum."""
_MOST_PROVED = 4096
"""Channels. Beyond this the proof takes long, and the product dwarfs the finish anyway."""

Pass = tuple[np.ufunc, Array | None]


@dataclass(frozen=True)
class Requantization:
    """The runtime's formula: rescale the sum with its bias, add the zero point, and clamp."""

    rescale: Rescale
    zero_point: int
    low: int
    high: int
    dtype: np.dtype[Any]
    sum_bits: int = 32

    def __call__(self, totals: Array) -> Array:
        return np.asarray(np.clip(self.rescale(wrap(totals, self.sum_bits)) + self.zero_point, self.low, self.high))


@dataclass(frozen=True)
class FloatFormula:
    """Passes in place over the sums, which leave them counted from the type's least value; a cast then floors them."""

    precision: type
    passes: list[Pass]
    target: Requantization
    workspace: Workspace = field(repr=False)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.target.dtype

    def bind(self, sums: Array) -> tuple[list[Call], Store]:
        calls: list[Call] = []
        values = sums
        if sums.dtype != self.precision:
            values = self.workspace.array("requantized", sums.shape, self.precision)
            calls.append(partial(values.__setitem__, ..., sums))
        for function, vector in self.passes:
            calls += [partial(function, values, values)] if vector is None else per_channel(function, values, vector)
        least = np.iinfo(self.dtype).min
        calls.append(partial(clip_into(values, self.target.low - least, self.target.high - least), values))
        if not least:
            return calls, copy_from(values)
        unsigned = self.workspace.array("unsigned", sums.shape, np.uint8)
        calls.append(partial(unsigned.__setitem__, ..., values))
        return calls, partial(np.bitwise_xor, unsigned.view(np.int8), np.array(least, np.int8))


def requantize(target: Requantization, bias: Array, reach: Array, workspace: Workspace) -> Finish:
    """The cheapest finish that equals `target(sum + bias)` for every sum of at most `reach` in size."""
    provable = target.dtype.itemsize == 1 and bias.size <= _MOST_PROVED and _never_decreases(target, bias, reach)
    if provable and (steps := _around_the_steps(target, bias, reach)):
        for precision, passes in _candidates(target, bias, *steps):
            if _agrees(FloatFormula(precision, passes, target, Workspace()), *steps):
                return FloatFormula(precision, passes, target, workspace)
    return IntegerFinish(bias, target.dtype, target)


def _never_decreases(target: Requantization, bias: Array, reach: Array) -> bool:
    """It would where a 32-bit value overflows."""
    largest = (reach + np.abs(bias.astype(np.float64))) * 2.0 ** np.maximum(target.rescale.exponent, 0)
    return bool(
        bias.size and target.low <= target.high and (target.rescale.ratio >= 0).all() and (largest < 2**31).all()
    )


def _line(rescale: Rescale) -> tuple[Array, Array]:
    """The ratio in effect, and by how much the first of two roundings moves each step toward zero."""
    if rescale.rounding is Rounding.FLOAT:
        return rescale.ratio, np.zeros(())
    twice = rescale.rounding is Rounding.DOUBLE
    head_start = np.where(twice & (rescale.exponent < 0), 2.0 ** (rescale.exponent - 1), 0)
    return rescale.multiplier * 2.0 ** (rescale.exponent - 31), head_start


def _around_the_steps(target: Requantization, bias: Array, reach: Array) -> tuple[Array, Array] | None:
    """Sums [points, channels] that include both sides of every step and both ends, with their exact results."""
    slope, head_start = _line(target.rescale)
    levels = np.arange(target.low, target.high + 2)[:, None]
    distance = levels - target.zero_point - 0.5
    with np.errstate(divide="ignore", over="ignore"):
        estimate = np.ceil((distance - np.sign(distance) * head_start) / slope) - bias
    # The levels beyond the clamp stand for the two ends.
    estimate[0], estimate[-1] = -np.inf, np.inf
    for radius in (1, 3):
        sums = np.clip(estimate + np.arange(-radius, radius)[:, None, None], -reach, reach).astype(np.int64)
        results = target(sums + bias)
        below, above = (results[0] < levels) | (sums[0] == -reach), (results[-1] >= levels) | (sums[-1] == reach)
        if ((below | (results[0, -1] < levels)) & (above | (results[0, 0] >= levels))).all():
            return sums.reshape(-1, bias.size), results.reshape(-1, bias.size)
    return None


def _candidates(target: Requantization, bias: Array, sums: Array, results: Array) -> Iterator[tuple[type, list[Pass]]]:
    """Cheapest first."""
    slope, head_start = _line(target.rescale)
    slope, least = np.broadcast_to(slope, bias.shape), np.iinfo(target.dtype).min
    origin, away = np.full(bias.shape, target.zero_point - least + 0.5), 1 + _NUDGE
    # One line passes through the steps above zero. Those below are off it after two roundings, or on ties.
    if target.low >= target.zero_point or not head_start.any():
        if line := fitted_line(sums, results - least, (target.low - least, target.high - least), slope, bias):
            passes: list[Pass] = list(zip((np.add, np.multiply, np.add), line, strict=True))
            yield np.float32, passes if line[0].any() else passes[1:]
        yield np.float64, [(np.multiply, slope), (np.add, bias * slope + (origin + head_start + _NUDGE))]
    if not head_start.any():
        yield np.float64, [(np.add, bias.astype(np.float64)), (np.multiply, slope * away), (np.add, origin)]
    if target.rescale.rounding is Rounding.DOUBLE:
        shift = np.broadcast_to(2.0 ** np.minimum(target.rescale.exponent, 0), bias.shape)
        first: list[Pass] = [(np.multiply, slope / shift), (np.add, bias * (slope / shift) + 0.5), (np.floor, None)]
        yield np.float64, [*first, (np.multiply, shift * away), (np.add, origin)]


def _agrees(formula: FloatFormula, sums: Array, results: Array) -> bool:
    calls, store = formula.bind(sums.astype(formula.precision))
    for call in calls:
        call()
    store(got := np.empty(results.shape, formula.dtype))
    return np.array_equal(got, results)
