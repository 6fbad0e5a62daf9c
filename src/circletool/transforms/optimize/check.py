"""Runs a model and its optimized form on the same inputs, and compares their results."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from circletool.errors import CircletoolError, InputError, InvalidModelError, UnsupportedError, advice
from circletool.ir import Array, Network, Tensor
from circletool.ir.copying import copy_network
from circletool.numerics.runtimes import RUNTIMES
from circletool.runtime.interpreter import Interpreter
from circletool.testing.assertions import Tolerance, mismatch
from circletool.testing.inputs import seeded_inputs
from circletool.transforms.quantize.loss import as_quantized

_RUNS = 3
"""Successive runs of one interpreter, so that state carries over."""
_DYNAMIC_FACTOR = 3


class ResultsDifferError(CircletoolError):
    """The optimized model does not compute what the original does."""


class Reference:
    """The original's results for each entry point and numerics profile."""

    def __init__(self, network: Network, seed: int) -> None:
        self.runs: dict[tuple[str | None, str], list[tuple[list[Array], list[Array]]]] = {}
        network = _with_seeds(network)
        try:
            for signature in (None, *(entry.name for entry in network.signatures if entry.graph)):
                samples = None
                for numerics in RUNTIMES:
                    interpreter = Interpreter(network, numerics, signature=signature)
                    samples = samples or [seeded_inputs(interpreter, seed + run) for run in range(_RUNS)]
                    self.runs[signature, numerics] = list(_results(interpreter, samples))
        except (InputError, UnsupportedError) as error:
            way_out = advice("--no-check", "; --no-check (check=False) optimizes it all the same")
            raise UnsupportedError(f"it cannot be run to check the result: {error}{way_out}") from None

    def check(self, optimized: Network, atol: float) -> None:
        """`atol` is relative to an output's largest magnitude, where that is above 1."""
        kept, optimized = {None, *(entry.name for entry in optimized.signatures)}, _with_seeds(optimized)
        for (signature, numerics), runs in self.runs.items():
            if signature in kept and (fault := _first_fault(optimized, signature, numerics, runs, atol)):
                place = f"signature {signature!r}, " * (signature is not None)
                raise ResultsDifferError(f"the optimized model differs in the {numerics} numerics: {place}{fault}")


def _with_seeds(network: Network) -> Network:
    """A random operator without a seed would draw other numbers in each of the two models."""
    seeded = copy_network(network)
    for operator in (operator for graph in seeded.graphs for operator in graph.operators):
        if operator.options.get("seed") == operator.options.get("seed2") == 0:
            operator.options["seed"] = 1
    return seeded


def _results(interpreter: Interpreter, samples: list[list[Array]]) -> Iterator[tuple[list[Array], list[Array]]]:
    for arrays in samples:
        yield arrays, interpreter.run(*arrays)
    if any(tensor.dynamic_axes for tensor in interpreter.inputs):
        larger = [_enlarged(x, tensor) for x, tensor in zip(samples[0], interpreter.inputs, strict=True)]
        # The sizes of dynamic dimensions may be subject to rules that the file does not state.
        with suppress(InputError, InvalidModelError, UnsupportedError):
            yield larger, interpreter.run(*larger)


def _enlarged(array: Array, tensor: Tensor) -> Array:
    shape = [size * _DYNAMIC_FACTOR if axis in tensor.dynamic_axes else size for axis, size in enumerate(array.shape)]
    tensor.type.with_shape(shape).check_size()
    return np.resize(array, shape)


def _first_fault(
    network: Network, signature: str | None, numerics: str, runs: list[tuple[list[Array], list[Array]]], atol: float
) -> str | None:
    try:
        interpreter = Interpreter(network, numerics, signature=signature)
        for arrays, expected in runs:
            results = interpreter.run(*map(_as_input, arrays, interpreter.inputs))
            for position, (tensor, got, wanted) in enumerate(zip(interpreter.outputs, results, expected, strict=True)):
                if got.dtype != wanted.dtype and tensor.quantization:
                    got = tensor.quantization.dequantize(got)
                largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=1) if wanted.dtype.kind == "f" else 1
                if fault := mismatch(got, wanted, tensor.quantization, Tolerance(atol * float(largest))):
                    return f"output {position}: {fault}"
    except (InputError, InvalidModelError, UnsupportedError) as error:
        return f"it does not run: {error}"
    return None


def _as_input(array: Array, tensor: Tensor) -> Array:
    """A float input may have become an integer one."""
    return array if array.dtype == tensor.dtype.numpy else as_quantized(array, tensor)
