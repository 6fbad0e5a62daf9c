"""Measures the loss in a model's outputs, against the model that it was made from."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from circletool.formats.tensors.conversion import is_quantized
from circletool.ir import Array, Network, Tensor
from circletool.numerics.loss import Loss
from circletool.numerics.runtimes import Numerics
from circletool.runtime.interpreter import Interpreter

Run: TypeAlias = tuple[list[Array], list[Array]]
"""One sample's inputs and outputs, in real values."""


def as_real(values: Array, tensor: Tensor) -> Array:
    return tensor.quantization.dequantize(values) if tensor.quantization and is_quantized(tensor) else values


def as_quantized(real: Array, tensor: Tensor) -> Array:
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
        outputs = interpreter.run(*map(as_quantized, inputs, interpreter.inputs))
        for loss, want, got, tensor in zip(losses, expected, outputs, interpreter.outputs, strict=True):
            loss.add(want, as_real(got, tensor))
    return losses
