"""Runs a data set from files, a chunk at a time, so that memory does not grow with the number of samples."""

from collections.abc import Callable, Iterator

from circletool.errors import CircletoolError, located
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
            outputs = _run_chunk(interpreter, chunk, first, progress, stream)
        first += len(chunk[0])
        yield outputs


def _run_chunk(
    interpreter: Interpreter, chunk: list[Array], first: int, progress: Callable[[int], object], stream: bool
) -> list[Array]:
    try:
        return (interpreter.run_stream if stream else interpreter.run_batch)(*chunk, progress=progress)
    except CircletoolError:
        # The error numbers the samples within this chunk, so find the faulty one's number in the data set.
        for index in range(len(chunk[0]) if first else 0):
            if not stream:
                interpreter.reset()
            with located(f"sample {first + index}"):
                interpreter.run(*(values[index, ...] for values in chunk))
        raise
