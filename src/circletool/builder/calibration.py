"""Runs a float model on samples, to learn the range of each tensor."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from circletool.builder.scale_rules import is_real
from circletool.builder.schemes import Range
from circletool.errors import InputError, located
from circletool.ir import Array, Network, Tensor
from circletool.runtime.interpreter import Interpreter

Sample: TypeAlias = ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike]
"""The one input's array, or all inputs in order or by name."""


@dataclass(frozen=True)
class Calibration:
    ranges: dict[Tensor, Range]
    example: dict[Tensor, Array]
    """Every tensor's value for the first sample."""


def calibrate(network: Network, samples: Iterable[Sample]) -> Calibration:
    """The samples are successive runs, so state carries over from one to the next."""
    if isinstance(samples, Mapping) or not isinstance(samples, Iterable):
        raise InputError("samples must be a sequence with the inputs of one run in each item")
    interpreter, graph = Interpreter(network), network.main
    indices = graph.indices()
    varying = [tensor for tensor in dict.fromkeys(graph.used_tensors()) if is_real(tensor) and not tensor.is_constant]
    ranges = dict.fromkeys(varying, (0.0, 0.0))
    example = None
    for number, sample in enumerate(samples):
        with located(f"sample {number}"):
            several = isinstance(sample, tuple) or (isinstance(sample, list) and len(graph.inputs) != 1)
            trace = interpreter.trace(*sample) if several else interpreter.trace(sample)  # type: ignore[arg-type,misc]
            for tensor in varying:
                if indices[tensor] in trace:
                    ranges[tensor] = joined([ranges[tensor], range_of(tensor, trace[indices[tensor]])])
        if example is None:
            example = {graph.tensors[int(index)]: trace[index] for index in trace}
    if example is None:
        raise InputError("there are no samples to take the tensors' ranges from")
    return Calibration(ranges, example)


def range_of(tensor: Tensor, values: Array) -> Range:
    low, high = float(values.min(initial=0)), float(values.max(initial=0))
    if not np.isfinite([low, high]).all():
        raise InputError(f"tensor {tensor.name!r} holds NaN or infinity, which no scale covers")
    return low, high


def joined(ranges: Iterable[Range]) -> Range:
    lows, highs = zip(*ranges, strict=True)
    return min(lows), max(highs)
