"""Runs a data set from files, a chunk at a time, so that memory does not grow with the number of samples."""

from collections.abc import Callable, Iterator

import numpy as np

from circletool.errors import CircletoolError, InputError, located
from circletool.formats.tensors import Samples
from circletool.ir import Array
from circletool.runtime.interpreter import Interpreter


def run_data_set(
    interpreter: Interpreter,
    samples: Samples,
    model_name: object,
    progress: Callable[[int], object],
    stream: bool = False,
) -> Iterator[list[Array]]:
    """Yield the stacked outputs of each chunk. In a `stream`, the state carries over from each sample to the next."""
    output_bytes = sum(abs(tensor.type.size) * tensor.dtype.numpy.itemsize for tensor in interpreter.outputs)
    first = 0
    for chunk in samples.chunks(output_bytes):
        with located(model_name):
            outputs = (_in_order if stream else _independently)(interpreter, chunk, first, progress)
        first += len(chunk[0])
        yield outputs


def _in_order(
    interpreter: Interpreter, chunk: list[Array], first: int, progress: Callable[[int], object]
) -> list[Array]:
    results = []
    for index in range(len(chunk[0])):
        results.append(_run_sample(interpreter, chunk, index, first))
        if [y.shape for y in results[-1]] != [y.shape for y in results[0]]:
            raise InputError(
                f"the outputs of samples {first} and {first + index} differ in shape and cannot be stacked"
            )
        progress(1)
    return [np.stack(column) for column in zip(*results, strict=True)]


def _independently(
    interpreter: Interpreter, chunk: list[Array], first: int, progress: Callable[[int], object]
) -> list[Array]:
    try:
        return interpreter.run_batch(*chunk, progress=progress)
    except CircletoolError:
        # `run_batch` numbers the samples within this chunk, so find the faulty one's number in the data set.
        for index in range(len(chunk[0]) if first else 0):
            interpreter.reset()
            _run_sample(interpreter, chunk, index, first)
        raise


def _run_sample(interpreter: Interpreter, chunk: list[Array], index: int, first: int) -> list[Array]:
    with located(f"sample {first + index}"):
        return interpreter.run(*(values[index, ...] for values in chunk))
