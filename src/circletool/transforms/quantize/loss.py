"""How far a model's outputs are from those of the model that it was made from."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from circletool.formats.tensors.conversion import is_quantized
from circletool.ir import Array, Network, Tensor
from circletool.numerics.runtimes import Numerics
from circletool.runtime.interpreter import Interpreter

Run: TypeAlias = tuple[list[Array], list[Array]]
"""One sample's inputs and outputs, in real values."""


@dataclass
class Loss:
    """The error of one tensor, summed over samples."""

    signal: float = 0.0
    noise: float = 0.0
    largest_error: float = 0.0
    rows: int = 0
    agreeing_rows: int = 0

    def add(self, expected: Array, actual: Array) -> None:
        if expected.shape != actual.shape or expected.dtype.kind not in "biuf":
            self.noise += 0.0 if np.array_equal(expected, actual) else math.inf
            return
        expected, actual = expected.astype(np.float64), actual.astype(np.float64)
        differing = expected != actual
        errors = np.nan_to_num(np.abs(actual[differing] - expected[differing]), nan=np.inf, posinf=np.inf)
        self.signal += float(np.square(expected[np.isfinite(expected)]).sum())
        self.noise += float(np.square(errors).sum())
        self.largest_error = max(self.largest_error, float(errors.max(initial=0)))
        if expected.size and expected.ndim and expected.shape[-1] > 1:
            self.rows += expected[..., 0].size
            self.agreeing_rows += int(np.count_nonzero(expected.argmax(-1) == actual.argmax(-1)))

    @property
    def sqnr_db(self) -> float:
        if not self.noise:
            return math.inf
        return 10 * math.log10(ratio) if (ratio := self.signal / self.noise) > 0 else -math.inf

    @property
    def top1_agreement(self) -> float | None:
        """The share of rows, along the last axis, whose largest value has the same index."""
        return self.agreeing_rows / self.rows if self.rows else None


def as_real(values: Array, tensor: Tensor) -> Array:
    return tensor.quantization.dequantize(values) if tensor.quantization and is_quantized(tensor) else values


def as_stored(real: Array, tensor: Tensor) -> Array:
    return tensor.quantization.quantize(real, tensor.dtype) if tensor.quantization and is_quantized(tensor) else real


def reference_runs(original: Network, samples: Iterable[Sequence[Array]]) -> Iterator[Run]:
    interpreter = Interpreter(original)
    for inputs in samples:
        outputs = interpreter.run(*inputs)
        yield list(map(as_real, inputs, interpreter.inputs)), list(map(as_real, outputs, interpreter.outputs))


def output_losses(model: Network, runs: Iterable[Run], numerics: Numerics) -> list[Loss]:
    interpreter = Interpreter(model, numerics)
    losses = [Loss() for _ in interpreter.outputs]
    for inputs, expected in runs:
        outputs = interpreter.run(*map(as_stored, inputs, interpreter.inputs))
        for loss, want, got, tensor in zip(losses, expected, outputs, interpreter.outputs, strict=True):
            loss.add(want, as_real(got, tensor))
    return losses
