"""Runs a float model on samples, to learn the range of each tensor."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from circletool.errors import InputError, located
from circletool.ir import Array, Network, Tensor
from circletool.runtime.interpreter import Interpreter
from circletool.transforms.quantize.scale_rules import is_real
from circletool.transforms.quantize.schemes import Range

Sample: TypeAlias = ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike]
"""The one input's array, or all inputs in order or by name. A leading axis of size 1 may be left out."""


@dataclass(frozen=True)
class Calibration:
    ranges: dict[Tensor, Range]
    """Of each real tensor's finite values, and zero."""
    infinite: set[Tensor] = field(default_factory=set)
    example: dict[Tensor, Array] = field(default_factory=dict)
    """Every tensor's value for the first sample."""

    def observe(self, tensor: Tensor, values: Array) -> None:
        if not np.isfinite(values).all():
            if np.isnan(values).any():
                raise InputError(f"tensor {tensor.name!r} holds NaN, which has no quantized form")
            self.infinite.add(tensor)
            values = values[np.isfinite(values)]
        self.ranges[tensor] = joined(
            [self.ranges[tensor], (float(values.min(initial=0)), float(values.max(initial=0)))]
        )


def calibrate(network: Network, samples: Iterable[Sample]) -> Calibration:
    """The samples are successive runs, so state carries over from one to the next."""
    if isinstance(samples, Mapping) or not isinstance(samples, Iterable):
        raise InputError("samples must be a sequence with the inputs of one run in each item")
    interpreter, graph = Interpreter(network), network.main
    indices = graph.indices()
    calibration = Calibration(dict.fromkeys(filter(is_real, graph.used_tensors()), (0.0, 0.0)))
    for number, sample in enumerate(samples):
        with located(f"sample {number}"):
            trace = interpreter.trace(*_arguments(sample, graph.inputs))
            for tensor in calibration.ranges:
                if not (number and tensor.is_constant) and indices[tensor] in trace:
                    calibration.observe(tensor, trace[indices[tensor]])
        if not number:
            calibration.example.update({x: trace[indices[x]] for x in graph.used_tensors() if indices[x] in trace})
    if not calibration.example:
        raise InputError("there are no samples to take the tensors' ranges from")
    return calibration


def _arguments(sample: Any, inputs: Sequence[Tensor]) -> list[Any]:
    if isinstance(sample, Mapping):
        named = {tensor.name: tensor for tensor in inputs}
        return [{name: _batched(x, named[name]) if name in named else x for name, x in sample.items()}]
    # For one input, a list is its values, unless it holds an item that has all of the input's axes.
    is_listed = isinstance(sample, list) and (
        len(inputs) != 1 or (len(sample) == 1 and _rank(sample[0]) == len(inputs[0].shape))
    )
    values = list(sample) if is_listed or isinstance(sample, tuple) else [sample]
    return [*map(_batched, values, inputs), *values[len(inputs) :]]


def _batched(values: Any, tensor: Tensor) -> Any:
    if tensor.shape[:1] != (1,) or _rank(values) != len(tensor.shape) - 1:
        return values
    return np.expand_dims(values, 0) if hasattr(values, "dtype") else [values]


def _rank(values: Any) -> int | None:
    with suppress(ValueError):
        return np.ndim(values)
    return None


def joined(ranges: Iterable[Range]) -> Range:
    lows, highs = zip(*ranges, strict=True)
    return min(lows), max(highs)
