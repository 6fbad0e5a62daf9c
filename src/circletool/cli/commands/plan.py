from pathlib import Path
from typing import Annotated

import typer

from circletool.cli.arguments import (
    ArrayOption,
    JsonOption,
    ModelArgument,
)
from circletool.cli.output import fitted, print_json, print_line, print_table, wrapped
from circletool.errors import located
from circletool.formats.files import refuse_overwriting
from circletool.model import load
from circletool.targets.arena.plan import Plan, plan

_LARGEST_SHOWN = 5


def command(
    model: ModelArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="PLANNED", help="Write the model with the better plan.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="PICTURE", help="Draw the arena over time, as .png or .svg.")
    ] = None,
    array: ArrayOption = None,
    as_json: JsonOption = False,
) -> None:
    """Predict the arena that TFLite Micro needs, and find a plan that needs less.

    Example: circletool plan model.tflite -o planned.tflite
    """
    refuse_overwriting([output, plot], [model])
    loaded = load(model, array=array)
    with located(model):
        result = plan(loaded)
        planned = result.embed() if output else None
    if plot:
        result.plot(plot)
    if output and planned:
        planned.save(output)
    if as_json:
        print_json(result.to_json())
    else:
        _print_sizes(result)
        _print_peak(result)


def _print_sizes(result: Plan) -> None:
    scratch = result.scratch
    rows = [
        ("head, TFLite Micro's plan", result.default_bytes, "exact"),
        ("head, the model's own plan", result.embedded_bytes, "exact"),
        ("head, best plan found", result.planned_bytes, "exact"),
        ("head, lower bound", result.lower_bound_bytes, "exact"),
        ("with scratch, TFLite Micro's plan", scratch and scratch.default_bytes, "estimate"),
        ("with scratch, best plan found", scratch and scratch.planned_bytes, "estimate"),
        ("tail", result.tail_bytes, "estimate, for a 64-bit machine"),
    ]
    print_table(["arena", ">bytes", ""], [(what, f"{size:,}", how) for what, size, how in rows if size is not None])
    asking = f"The reference kernels of {', '.join(scratch.kinds)} add" if scratch else "No reference kernel here adds"
    note = f"The exact figures count tensors. {asking} scratch to the head. "
    if result.custom_operators:
        note += f"That of {', '.join(result.custom_operators)} is not known. "
    print_line()
    print("\n".join(wrapped((note + "Optimized kernels, such as CMSIS-NN's, may need more.").split(), separator=" ")))


def _print_peak(result: Plan) -> None:
    live = sorted((a for a in result.allocations if a.first <= result.peak.step <= a.last), key=lambda a: -a.size)
    print_line()
    print_line(fitted(f"Memory peaks at {result.peak.place}:"))
    print_table([">tensor", ">bytes", "name"], [(a.tensor, f"{a.size:,}", a.name) for a in live[:_LARGEST_SHOWN]])
    if rest := live[_LARGEST_SHOWN:]:
        print_line(f"and {len(rest):,} more, of {sum(a.size for a in rest):,} bytes")
