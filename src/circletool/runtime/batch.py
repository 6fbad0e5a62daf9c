"""Runs a data set in chunks, on several threads. Both back ends release the GIL while they compute."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import lru_cache

import numpy as np

from circletool.errors import CircletoolError, InputError, located
from circletool.ir import Array
from circletool.runtime.machine import GraphRunner
from circletool.runtime.program import KERNEL_SETTINGS, Program
from circletool.runtime.stacking import StackedProgram, can_stack
from circletool.runtime.threads import default_threads, single_threaded_blas

_CHUNK_ELEMENTS = 2**19
"""The size of a chunk's largest tensor: large enough to hide NumPy's call overhead, and small enough for the cache."""
_LARGEST_CHUNK = 512
_MOST_NUMPY_THREADS = 8
"""A cap on the default, because the threads compete for the GIL between NumPy calls."""


class Worker:
    """Runs chunks on its own `Machine`, so that the interpreter's state does not change."""

    def __init__(self, runner: GraphRunner) -> None:
        self.runner = runner
        self._stacked = lru_cache(2)(lambda shapes, size: StackedProgram(runner.program(shapes), size))

    def run(self, chunk: list[Array], first: int, size: int) -> Iterator[tuple[slice, list[Array]]]:
        """Yield slices of the samples with their results. A short chunk is padded to `size`, to reuse its program."""
        count, shapes = len(chunk[0]), tuple(array.shape[1:] for array in chunk)
        if size > 1 and can_stack(self.runner.program(shapes)):
            filled = chunk if count == size else [array[np.minimum(np.arange(size), count - 1)] for array in chunk]
            try:
                results = KERNEL_SETTINGS.copy().run(self._stacked(shapes, size).run, filled)
            except CircletoolError:
                pass  # Running the samples one by one, below, finds the faulty one.
            else:
                yield slice(first, first + count), [array[:count] for array in results]
                return
        for sample in range(count):
            self.runner.machine.restore({}, {})
            yield self.run_one(chunk, sample, first)

    def run_one(self, chunk: list[Array], sample: int, first: int) -> tuple[slice, list[Array]]:
        with located(f"sample {first + sample}"):
            program, values = self.runner.start([array[sample, ...] for array in chunk])
        return slice(first + sample, first + sample + 1), [values[slot][None] for slot in program.outputs]


class Batches:
    def __init__(self, make_runner: Callable[[], GraphRunner]) -> None:
        self._make_runner = make_runner
        self._workers = [Worker(make_runner())]

    def run(self, arrays: list[Array], threads: int | None, progress: Callable[[int], object] | None) -> list[Array]:
        """The graph's outputs, for its inputs with one more leading axis."""
        count = sample_count(arrays)
        if threads is not None and threads < 1:
            raise InputError(f"threads must be at least 1, not {threads}")
        program = self._workers[0].runner.fitting_program(tuple(array.shape[1:] for array in arrays))
        if threads is None:
            threads = default_threads()
            threads = threads if program.whole else min(threads, _MOST_NUMPY_THREADS)
        size = chunk_size(program, count, threads)
        threads = min(-(-count // size), threads)
        job = Job(arrays, size, progress)
        self._workers += [Worker(self._make_runner()) for _ in range(threads - len(self._workers))]
        if threads == 1:
            job.work(self._workers[0])
            return job.results
        with nullcontext() if program.whole else single_threaded_blas(), ThreadPoolExecutor(threads - 1) as pool:
            others = [pool.submit(job.work, worker) for worker in self._workers[1:threads]]
            job.work(self._workers[0])
            for other in others:
                other.result()
        return job.results


def sample_count(arrays: list[Array]) -> int:
    if not arrays:
        raise InputError("a model without inputs has no samples to run")
    counts = sorted({len(array) for array in arrays})
    if len(counts) != 1 or not counts[0]:
        raise InputError(f"every input needs the same number of samples, and at least one; got {counts}")
    return counts[0]


def chunk_size(program: Program, count: int, threads: int) -> int:
    largest = max((x.size for x in program.inference.operands.values() if not x.is_constant), default=1)
    most = max(1, min(_CHUNK_ELEMENTS // max(largest, 1), _LARGEST_CHUNK))
    if program.whole:
        # A native call costs so little that a small job is worth sharing out too.
        most = min(most, -(-count // threads))
    return -(-count // -(-count // most))


class Job:
    def __init__(self, arrays: list[Array], size: int, progress: Callable[[int], object] | None) -> None:
        self.arrays, self.size, self.progress = arrays, size, progress
        self.results: list[Array] = []
        self._starts = iter(range(0, len(arrays[0]), size))
        self._lock = threading.Lock()

    def work(self, worker: Worker) -> None:
        try:
            while (first := next(self._starts, None)) is not None:
                for part, outputs in worker.run(
                    [np.ascontiguousarray(array[first : first + self.size]) for array in self.arrays], first, self.size
                ):
                    self._keep(part, outputs)
        except BaseException:
            self._starts = iter(())
            raise

    def _keep(self, part: slice, outputs: Sequence[Array]) -> None:
        with self._lock:
            self.results = self.results or [np.empty((len(self.arrays[0]), *y.shape[1:]), y.dtype) for y in outputs]
            for position, (result, output) in enumerate(zip(self.results, outputs, strict=True)):
                if output.shape[1:] != result.shape[1:]:
                    raise InputError(
                        f"output {position} has shape {list(output.shape[1:])} for sample {part.start} "
                        f"and {list(result.shape[1:])} for another, so run the samples one by one"
                    )
                result[part] = output
            if self.progress:
                self.progress(part.stop - part.start)
