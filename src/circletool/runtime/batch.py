"""Runs a data set in chunks, on several threads. Both back ends release the GIL while they compute."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import lru_cache

import numpy as np

from circletool.errors import CircletoolError, InputError, located
from circletool.ir import Array, Shape
from circletool.runtime.machine import GraphRunner
from circletool.runtime.program import KERNEL_SETTINGS, Program
from circletool.runtime.stacking import StackedProgram, can_stack
from circletool.runtime.threads import default_threads, single_threaded_blas

_CHUNK_ELEMENTS = 2**19
"""The size of a chunk's largest tensor: large enough to hide NumPy's call overhead, and small enough for the cache."""
_LARGEST_CHUNK = 512
_NATIVE_CHUNKS_PER_THREAD = 16
"""A native call costs so little that a small job is worth sharing out too, and finely, so that no thread waits long."""
_MOST_NUMPY_THREADS = 8
"""A cap on the default, because the threads compete for the GIL between NumPy calls."""


class Worker:
    """Runs chunks on its own `Machine`, so that the interpreter's state does not change."""

    def __init__(self, runner: GraphRunner) -> None:
        self.runner = runner
        self._stacked = lru_cache(2)(lambda shapes, size: StackedProgram(runner.program(shapes), size))

    def fill(self, chunk: list[Array], size: int, results: list[Array]) -> bool:
        """Write the results in place, if one native call does everything and finds no fault."""
        count, shapes = len(chunk[0]), sample_shapes(chunk)
        program = self.runner.program(shapes)
        segment = program.whole
        if segment and program.batched_layers and size > 1 and can_stack(program):
            segment = self._stacked(shapes, size).whole if count == size else None
        return bool(segment and segment.fill(count, chunk, results))

    def run(self, chunk: list[Array], first: int, size: int) -> Iterator[tuple[slice, list[Array]]]:
        """Yield slices of the samples with their results. A short chunk is padded to `size`, to reuse its program."""
        count, shapes = len(chunk[0]), sample_shapes(chunk)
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
        program = self._workers[0].runner.fitting_program(sample_shapes(arrays))
        if threads is None:
            threads = default_threads()
            threads = threads if program.whole else min(threads, _MOST_NUMPY_THREADS)
        job = Job(program, arrays, count, threads, progress)
        threads = min(-(-count // job.size), threads)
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


def sample_shapes(arrays: list[Array]) -> tuple[Shape, ...]:
    return tuple(array.shape[1:] for array in arrays)


def _chunk_size(program: Program, count: int, threads: int) -> int:
    largest = max((x.size for x in program.inference.operands.values() if not x.is_constant), default=1)
    most = max(1, min(_CHUNK_ELEMENTS // max(largest, 1), _LARGEST_CHUNK))
    if program.whole and threads > 1:
        most = min(most, -(-count // (threads * (1 if program.batched_layers else _NATIVE_CHUNKS_PER_THREAD))))
    return -(-count // -(-count // most))


class Job:
    def __init__(
        self, program: Program, arrays: list[Array], count: int, threads: int, progress: Callable[[int], object] | None
    ) -> None:
        self.arrays, self.size, self.progress = arrays, _chunk_size(program, count, threads), progress
        self.results = program.whole.empty_results((count,)) if program.whole else []
        self._starts = iter(range(0, count, self.size))
        self._lock = threading.Lock()

    def work(self, worker: Worker) -> None:
        try:
            while (first := next(self._starts, None)) is not None:
                samples = slice(first, first + self.size)
                chunk = [np.ascontiguousarray(array[samples]) for array in self.arrays]
                if worker.fill(chunk, self.size, [result[samples] for result in self.results]):
                    self._report(len(chunk[0]))
                    continue
                for part, outputs in worker.run(chunk, first, self.size):
                    self._keep(part, outputs)
                    self._report(part.stop - part.start)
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

    def _report(self, samples: int) -> None:
        if self.progress:
            with self._lock:
                self.progress(samples)
