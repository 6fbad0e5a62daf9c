"""Runs samples in order, with the state carried from each to the next."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from circletool.errors import CircletoolError
from circletool.ir import Array
from circletool.runtime.batch import Job, Worker, sample_count, sample_shapes
from circletool.runtime.machine import GraphRunner
from circletool.runtime.program import KERNEL_SETTINGS
from circletool.runtime.stacking import can_stack


def run_in_order(runner: GraphRunner, arrays: list[Array], progress: Callable[[int], object] | None) -> list[Array]:
    """The graph's outputs, for its inputs with one more leading axis. If a sample fails, the state stays as it was."""
    count = sample_count(arrays)
    job = Job(runner.fitting_program(sample_shapes(arrays)), arrays, count, 1, progress)
    with runner.machine.undone_on_failure():
        job.work(_StreamWorker(runner))
    return job.results


class _StreamWorker(Worker):
    """If no operators share state, each one processes the whole chunk before the next one starts."""

    def run(self, chunk: list[Array], first: int, size: int) -> Iterator[tuple[slice, list[Array]]]:
        count, shapes = len(chunk[0]), sample_shapes(chunk)
        if count > 1 and can_stack(self.runner.program(shapes), in_order=True):
            results = None
            # After a failure, running the samples one by one finds the faulty one.
            with suppress(CircletoolError), self.runner.machine.undone_on_failure():
                results = KERNEL_SETTINGS.copy().run(self._stacked(shapes, count).run, chunk)
            if results is not None:
                yield slice(first, first + count), results
                return
        for sample in range(count):
            yield self.run_one(chunk, sample, first)
