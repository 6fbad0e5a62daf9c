from typing import Annotated

import typer

from circletool.analysis.bench import bench
from circletool.cli.arguments import (
    ArrayOption,
    JsonOption,
    ModelArgument,
    NumericsOption,
)
from circletool.cli.inputs import DEFAULT_SEEDED, InputOptions
from circletool.cli.output import counted, print_json, print_line, print_table
from circletool.errors import located


def command(
    model: ModelArgument,
    inputs: InputOptions = DEFAULT_SEEDED,
    numerics: NumericsOption = "micro",
    seconds: Annotated[float, typer.Option(metavar="S", help="About how long to measure for.")] = 1.5,
    array: ArrayOption = None,
    as_json: JsonOption = False,
) -> None:
    """Time a model on this machine: latency, throughput, and each operator.

    Example: circletool bench model.tflite
    """
    interpreter = inputs.interpreter(model, array, numerics)
    arrays = inputs.arrays(interpreter)
    with located(model):
        timings = bench(interpreter, arrays, seconds)
    if as_json:
        print_json(timings)
        return
    median, fastest = _duration(timings.median_seconds), _duration(timings.fastest_seconds)
    print_line(f"back end    {timings.backend}")
    print_line(f"latency     {median} (median of {counted(timings.runs, 'run')}; fastest {fastest})")
    if timings.samples_per_second is not None:
        print_line(f"throughput  {timings.samples_per_second:,.1f} samples/s with run_batch")
    print_line()
    total = sum(entry.seconds for entry in timings.operators)
    print_table(
        [">#", "operator", ">time", ">share", ">MACs", "output"],
        (
            (
                e.index,
                e.kind,
                _duration(e.seconds),
                f"{e.seconds / total:.1%}",
                f"{e.macs:,}" if e.macs else "",
                e.output,
            )
            for e in timings.operators
        ),
    )


def _duration(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:,.2f} ms"
