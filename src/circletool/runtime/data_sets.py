"""Runs a data set from files, a chunk at a time, so that memory does not grow with the number of samples."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack

from circletool.errors import located
from circletool.formats.tensors import Destination, Samples, Stack
from circletool.ir import Array
from circletool.runtime.interpreter import Interpreter


def run_data_set(
    interpreter: Interpreter,
    samples: Samples,
    model_name: object,
    progress: Callable[[int], object],
    destinations: Sequence[Destination] = (),
) -> Iterator[list[Array]]:
    """Yield the stacked outputs of each chunk, and write all outputs to `destinations` after the last one."""
    output_bytes = sum(abs(tensor.type.size) * tensor.dtype.numpy.itemsize for tensor in interpreter.outputs)
    with ExitStack() as files:
        stacks = [files.enter_context(Stack()) for _ in interpreter.outputs] if destinations else []
        for chunk in samples.chunks(output_bytes):
            with located(model_name):
                outputs = interpreter.run_batch(*chunk, progress=progress)
            for stack, values in zip(stacks, outputs, strict=False):
                stack.append(values)
            yield outputs
        for destination in destinations:
            destination.write(stacks)
