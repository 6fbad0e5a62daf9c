"""Requantization by a cheap float formula, wherever that is proved to be exact.

Neither the runtime's formula nor a cheap one decreases as the accumulator grows, and an 8-bit result changes at no more
than 255 thresholds. If two formulas agree at and just below each threshold, and at both accumulator bounds, they agree
everywhere.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from circletool.backends.numpy.calls import Call, Stage, Store, clip_into, copy_from, per_channel
from circletool.backends.numpy.output_stage import IntegerStage
from circletool.backends.numpy.requantize_fit import fitted_line
from circletool.backends.numpy.workspace import Workspace
from circletool.ir import Array
from circletool.numerics.fixed_point import Rescale, Rounding, wide
from circletool.primitives import Requantization

_NUDGE = 2.0**-42
"""Moves an exact tie to one side: far more than float64's error, and mostly less than the gap between accumulators."""
_MOST_PROVED = 4096
"""With more channels than this the proof is slow, and the output stage is a small part of the time anyway."""

Pass = tuple[np.ufunc, Array | None]


@dataclass(frozen=True)
class FloatFormula:
    """Passes in place over the accumulators, which give the result minus its type's minimum, before flooring."""

    precision: type
    passes: list[Pass]
    target: Requantization
    workspace: Workspace = field(repr=False)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.target.dtype.numpy

    def bind(self, acc: Array) -> tuple[list[Call], Store]:
        calls: list[Call] = []
        values = acc
        if acc.dtype != self.precision:
            values = self.workspace.array("requantized", acc.shape, self.precision)
            calls.append(partial(values.__setitem__, ..., acc))
        for function, vector in self.passes:
            calls += [partial(function, values, values)] if vector is None else per_channel(function, values, vector)
        least = np.iinfo(self.dtype).min
        calls.append(partial(clip_into(values, self.target.low - least, self.target.high - least), values))
        if not least:
            return calls, copy_from(values)
        unsigned = self.workspace.array("unsigned", acc.shape, np.uint8)
        calls.append(partial(unsigned.__setitem__, ..., values))
        return calls, partial(np.bitwise_xor, unsigned.view(np.int8), np.array(least, np.int8))


def requantize(target: Requantization, bias: Array, bounds: Array, workspace: Workspace) -> Stage:
    """The cheapest stage that equals `target(acc + bias)` for every accumulator within `bounds`."""
    provable = (
        target.dtype.bits == 8
        and not target.overflows_cast
        and bias.size <= _MOST_PROVED
        and _never_decreases(target, bias, bounds)
    )
    if provable and (points := _around_thresholds(target, bias, bounds)):
        for precision, passes in _candidates(target, bias, *points):
            if _agrees(FloatFormula(precision, passes, target, Workspace()), *points):
                return FloatFormula(precision, passes, target, workspace)
    return IntegerStage(bias, target.dtype.numpy, target)


def _never_decreases(target: Requantization, bias: Array, bounds: Array) -> bool:
    """False if a 32-bit value can overflow, since it then wraps."""
    largest = (bounds + np.abs(bias.astype(np.float64))) * 2.0 ** np.maximum(target.rescale.exponent, 0)
    return bool(
        bias.size and target.low <= target.high and (target.rescale.ratio >= 0).all() and (largest < 2**31).all()
    )


def _line(rescale: Rescale) -> tuple[Array, Array]:
    """The ratio in effect, and by how much the first of two roundings moves each threshold toward zero."""
    if rescale.rounding is Rounding.FLOAT:
        return rescale.ratio, np.zeros(())
    twice = rescale.rounding is Rounding.DOUBLE
    threshold_shift = np.where(twice & (rescale.exponent < 0), 2.0 ** (rescale.exponent - 1), 0)
    return rescale.multiplier * 2.0 ** (rescale.exponent - 31), threshold_shift


def _around_thresholds(target: Requantization, bias: Array, bounds: Array) -> tuple[Array, Array] | None:
    """Accumulators [points, channels] on both sides of every threshold and at both bounds, with their results."""
    slope, threshold_shift = _line(target.rescale)
    levels = np.arange(target.low, target.high + 2)[:, None]
    distance = levels - target.zero_point - 0.5
    with np.errstate(divide="ignore", over="ignore"):
        estimate = np.ceil((distance - np.sign(distance) * threshold_shift) / slope) - bias
    # The levels beyond the clamp stand for the two ends.
    estimate[0], estimate[-1] = -np.inf, np.inf
    for radius in (1, 3):
        acc = np.clip(estimate + np.arange(-radius, radius)[:, None, None], -bounds, bounds).astype(np.int64)
        results = wide(target(acc + bias))
        below, above = (results[0] < levels) | (acc[0] == -bounds), (results[-1] >= levels) | (acc[-1] == bounds)
        if ((below | (results[0, -1] < levels)) & (above | (results[0, 0] >= levels))).all():
            return acc.reshape(-1, bias.size), results.reshape(-1, bias.size)
    return None


def _candidates(target: Requantization, bias: Array, acc: Array, results: Array) -> Iterator[tuple[type, list[Pass]]]:
    """The formulas to try, cheapest first."""
    slope, threshold_shift = _line(target.rescale)
    slope, least = np.broadcast_to(slope, bias.shape), target.dtype.bounds[0]
    origin, away = np.full(bias.shape, target.zero_point - least + 0.5), 1 + _NUDGE
    # One line passes through the thresholds above zero. Those below are off it after two roundings, or on ties.
    if target.low >= target.zero_point or not threshold_shift.any():
        if line := fitted_line(acc, results - least, (target.low - least, target.high - least), slope, bias):
            passes: list[Pass] = list(zip((np.add, np.multiply, np.add), line, strict=True))
            yield np.float32, passes if line[0].any() else passes[1:]
        yield np.float64, [(np.multiply, slope), (np.add, bias * slope + (origin + threshold_shift + _NUDGE))]
    if not threshold_shift.any():
        yield np.float64, [(np.add, bias.astype(np.float64)), (np.multiply, slope * away), (np.add, origin)]
    if target.rescale.rounding is Rounding.DOUBLE:
        shift = np.broadcast_to(2.0 ** np.minimum(target.rescale.exponent, 0), bias.shape)
        first: list[Pass] = [(np.multiply, slope / shift), (np.add, bias * (slope / shift) + 0.5), (np.floor, None)]
        yield np.float64, [*first, (np.multiply, shift * away), (np.add, origin)]


def _agrees(formula: FloatFormula, acc: Array, results: Array) -> bool:
    calls, store = formula.bind(acc.astype(formula.precision))
    for call in calls:
        call()
    store(got := np.empty(results.shape, formula.dtype))
    return np.array_equal(got, results)
