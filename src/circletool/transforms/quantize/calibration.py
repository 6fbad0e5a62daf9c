"""Runs a float model on samples, to learn the range of each tensor."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from circletool.errors import InputError, located
from circletool.ir import Array, Network, Tensor
from circletool.ops import CIRCLE
from circletool.runtime.interpreter import Interpreter
from circletool.transforms.quantize.scale_rules import is_float32
from circletool.transforms.quantize.schemes import LEAST_HUGE, Range

_BINS = 2**15
_INFINITE_BIN = 0x7F80
_EDGES = (np.arange(_INFINITE_BIN + 2, dtype=np.uint32).clip(max=_INFINITE_BIN) << 16).view(np.float32).astype(float)
"""The least magnitude in each bin."""
_SURELY_HUGE = 1e8
HUGE_RATIO = 64
"""A huge value is at least this many times larger than all the ordinary ones."""


@dataclass(frozen=True, slots=True)
class Statistics:
    """What one tensor held. Huge values, such as -1e9 or infinity, lie far beyond all of its ordinary ones."""

    whole: Range
    """Of the finite values, and zero."""
    ordinary: Range
    least_magnitude: float
    """Of the values other than zero."""
    huge_signs: tuple[int, ...]
    is_finite: bool


@dataclass(frozen=True)
class Calibration:
    statistics: dict[Tensor, Statistics] = field(default_factory=dict)
    example: dict[Tensor, Array] = field(default_factory=dict)
    """Every tensor's value for the first sample."""
    means: dict[Tensor, Array] = field(default_factory=dict)
    """The mean input of each layer with weights, over the samples in which it has the first one's shape."""


class _Histogram:
    """Counts by the upper 16 bits of a float32. So it needs no range in advance, and a bin is at most 0.8% wide."""

    def __init__(self) -> None:
        self.counts = np.zeros(2 * _BINS, np.int64)
        self.low = self.high = 0.0

    def add(self, values: Array) -> None:
        np.add.at(self.counts, np.ravel(values).view(np.uint32) >> 16, 1)
        finite = np.isfinite(values)
        self.low = float(values.min(initial=self.low, where=finite))
        self.high = float(values.max(initial=self.high, where=finite))

    def statistics(self, percentile: float) -> Statistics:
        positive, negative = self.counts.reshape(2, _BINS)
        occupied = np.flatnonzero(positive[1:] + negative[1:]) + 1
        huge = _first_huge_bin(occupied)
        return Statistics(
            self._range(_INFINITE_BIN, percentile),
            self._range(huge, percentile),
            float(_EDGES[occupied[0]]) if occupied.size else 0.0,
            tuple(sign for sign, counts in ((-1, negative), (1, positive)) if counts[huge:].any()),
            _INFINITE_BIN not in occupied,
        )

    def _range(self, end: int, percentile: float) -> Range:
        """Of the values in the bins before `end`."""
        sides = self.counts.reshape(2, _BINS)[:, :end]
        clipped = int(sides.sum() * (100 - percentile) / 100)
        kept_bins = (np.count_nonzero(counts[::-1].cumsum() > clipped) for counts in sides)
        high, low = (float(_EDGES[count]) if count > 1 else 0.0 for count in kept_bins)
        if not (low or high) and percentile < 100:
            # Nearly all the values are zero, so clipping the rest would leave no range.
            return self._range(end, 100)
        return max(-low, self.low), min(high, self.high)


class _Mean:
    def __init__(self) -> None:
        self.total, self.count = np.zeros(()), 0

    def add(self, values: Array) -> None:
        if not self.count or values.shape == self.total.shape:
            with np.errstate(invalid="ignore"):
                self.total, self.count = self.total + values, self.count + 1


def _first_huge_bin(occupied: Array) -> int:
    sizes = _EDGES[occupied]
    below = np.concatenate([[0], sizes])[:-1]
    after_gap = (sizes >= LEAST_HUGE) & (sizes >= HUGE_RATIO * below)
    # Data such as pressures in pascals are all large. If they are padded, it is the padding that is huge.
    certain = after_gap & ((below > 0) | (sizes >= _SURELY_HUGE))
    return int([*occupied[certain], *occupied[after_gap], _INFINITE_BIN][0])


def calibrate(network: Network, samples: Iterable[Sequence[Array]], percentile: float) -> Calibration:
    """The samples are successive runs, so state carries over from one to the next."""
    interpreter, graph = Interpreter(network), network.main
    indices, example = graph.indices(), {}
    histograms = {tensor: _Histogram() for tensor in graph.used_tensors() if is_float32(tensor)}
    weighted = (CIRCLE.input(op, "data") for op in graph.operators if CIRCLE.input(op, "weights"))
    means = {x: _Mean() for x in weighted if x and is_float32(x)}
    for number, sample in enumerate(samples):
        with located(f"sample {number}"):
            trace = interpreter.trace(*sample)
            for tensor, histogram in histograms.items():
                if not (number and tensor.is_constant) and indices[tensor] in trace:
                    if np.isnan(values := trace[indices[tensor]]).any():
                        raise InputError(f"tensor {tensor.name!r} holds NaN, which has no quantized form")
                    histogram.add(values)
        for x, mean in means.items():
            mean.add(trace[indices[x]])
        if not number:
            example = {x: trace[indices[x]] for x in graph.used_tensors() if indices[x] in trace}
    if not example:
        return Calibration()
    statistics = {x: histogram.statistics(100 if x.is_constant else percentile) for x, histogram in histograms.items()}
    return Calibration(statistics, example, {x: (m.total / m.count).astype(np.float32) for x, m in means.items()})
