"""Measures a model's latency, its throughput and the time of each operator on this machine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from time import perf_counter

import numpy as np

from circletool.analysis.summary import macs
from circletool.backends.native.instruction_sets import choose, describe
from circletool.errors import InputError
from circletool.ir import Array
from circletool.numerics.runtimes import numerics_named
from circletool.runtime.backend import Backend
from circletool.runtime.interpreter import Interpreter
from circletool.runtime.machine import GraphRunner, Machine
from circletool.runtime.program import KERNEL_SETTINGS

_LEAST_RUNS = 3
_MOST_SAMPLES = 10_000
_MOST_BATCH_BYTES = 2**28


@dataclass(frozen=True)
class OperatorTime:
    index: int
    kind: str
    output: str
    seconds: float
    macs: int


@dataclass(frozen=True)
class Timings:
    runs: int
    median_seconds: float
    fastest_seconds: float
    samples_per_second: float | None
    """Measured with `run_batch`; None for a model without inputs."""
    operators: list[OperatorTime]
    """The median time of each operator. Constant-folded operators do not run, and are omitted."""
    backend: str


def bench(interpreter: Interpreter, arrays: Sequence[Array], seconds: float) -> Timings:
    """Latency, throughput and the operators get a third of `seconds` each."""
    if not 0 < seconds < float("inf"):
        raise InputError(f"the time to measure for must be positive, not {seconds}")
    latencies = _repeated(lambda: interpreter.run(*arrays), seconds / 3)
    latency = median(latencies)
    throughput = _throughput(interpreter, arrays, latency, seconds / 3) if arrays else None
    by_tensor = dict(zip(interpreter.inputs, arrays, strict=True))
    backend = Backend(choose(interpreter.backend))
    runner = GraphRunner(
        Machine(interpreter.model, numerics_named(interpreter.numerics), backend=backend), interpreter.graph
    )
    operators = _operator_times(runner, [by_tensor[tensor] for tensor in interpreter.graph.inputs], len(latencies))
    return Timings(len(latencies), latency, min(latencies), throughput, operators, describe(backend.instruction_set))


def _repeated(call: Callable[[], object], seconds: float) -> list[float]:
    call()
    times: list[float] = []
    deadline = perf_counter() + seconds
    while len(times) < _LEAST_RUNS or perf_counter() < deadline:
        start = perf_counter()
        call()
        times.append(perf_counter() - start)
    return times


def _throughput(interpreter: Interpreter, arrays: Sequence[Array], latency: float, seconds: float) -> float:
    samples_that_fit = _MOST_BATCH_BYTES // max(1, sum(tensor.type.size for tensor in interpreter.outputs) * 8)
    count = max(2, min(int(seconds / _LEAST_RUNS / latency), _MOST_SAMPLES, samples_that_fit))
    stacked = [np.broadcast_to(array, (count, *array.shape)) for array in arrays]
    return count / median(_repeated(lambda: interpreter.run_batch(*stacked), seconds))


def _operator_times(runner: GraphRunner, arrays: list[Array], runs: int) -> list[OperatorTime]:
    program, values = runner.start(arrays, keep=True)
    times: dict[int, list[float]] = {entry.operator: [] for entry in program.steps}

    def timed_run() -> None:
        runner.machine.iterations = 0
        for index, step, *_ in program.steps:
            start = perf_counter()
            step(values)
            times[index].append(perf_counter() - start)

    for _ in range(runs):
        KERNEL_SETTINGS.copy().run(timed_run)
    operators = {index: runner.graph.operators[index] for index in times}
    return [
        OperatorTime(index, op.kind, op.outputs[0].name if op.outputs else "", median(times[index]), macs(op))
        for index, op in operators.items()
    ]
