from pathlib import Path
from typing import Annotated

import typer

from circletool.cli.arguments import (
    ArrayOption,
    JsonOption,
    ModelArgument,
    TargetOption,
    checked_circle_path,
    model_output_option,
    plot_option,
)
from circletool.cli.output import counted, fitted, print_json, print_line, print_table, wrapped
from circletool.errors import located
from circletool.formats.circle.offline_plan import ETHOS_U
from circletool.formats.overwriting import refuse_overwriting
from circletool.targets.arena.budget import Shortfall, byte_count, shortfalls
from circletool.targets.arena.plan import Plan, plan, plan_file

_LARGEST_SHOWN = 5


def command(
    model: ModelArgument,
    target: TargetOption = None,
    ram: Annotated[
        str | None, typer.Option(metavar="BYTES", help="Exit with 1 if the arena is larger, as in 65536 or 64K.")
    ] = None,
    flash: Annotated[str | None, typer.Option(metavar="BYTES", help="Exit with 1 if the model is larger.")] = None,
    output: Annotated[
        Path | None, model_output_option("Write the model with the best plan.", checked_circle_path)
    ] = None,
    plot: Annotated[Path | None, plot_option("the arena over time")] = None,
    array: ArrayOption = None,
    as_json: JsonOption = False,
) -> None:
    """Predict the arena and the flash that a model needs on TFLite Micro, and find a plan that needs less.

    Example: circletool plan model.tflite --target cmsis-nn-dsp --ram 128K
    """
    refuse_overwriting([output, plot], [model])
    ram_bytes, flash_bytes = byte_count(ram, "--ram"), byte_count(flash, "--flash")
    result = plan_file(model, array, target)
    with located(model):
        planned = result.embed() if output else None
        deployed = plan(planned, target) if planned else result
        missing = shortfalls(deployed, ram_bytes, flash_bytes)
    if plot:
        result.plot(plot)
    if output and planned:
        planned.save(output)
    if as_json:
        print_json(result.to_json() | ({} if ram is None and flash is None else {"fits": not missing}))
    else:
        _print_needs(deployed, output)
        _print_sizes(result, deployed)
        _print_peak(result)
        if ram is not None or flash is not None:
            _print_verdict(deployed, missing)
    if missing:
        raise typer.Exit(1)


def _print_needs(result: Plan, output: Path | None) -> None:
    build = "the tflite-micro wheel (x86-64)" if result.target == "micro" else result.target
    subject = f" for {output}" if output else ""
    print_line(f"Arena{subject}: {result.arena_bytes} bytes on {build}, {'estimated' if result.caveats else 'exact'}")
    print_line(f"  alignas(16) static uint8_t tensor_arena[{result.arena_bytes}];")
    print_line(f"Flash{subject}: {result.flash_bytes} bytes for the model, without the code of the kernels")
    notes = [f"The arena is an estimate: {caveat}." for caveat in result.caveats]
    if count := result.resource_variables:
        notes.append(
            f"The model has {counted(count, 'resource variable')}, which the arena includes. Pass the interpreter "
            f"MicroResourceVariables::Create(allocator, {count})."
        )
    if result.planned_arena_bytes < result.arena_bytes:
        notes.append(f"With the plan that -o writes, an arena of {result.planned_arena_bytes} bytes is enough.")
    if result.target == "micro":
        notes.append("A board needs another size, which may be larger: name its kernels with --target.")
    for note in notes:
        _print_paragraph(note)


def _print_sizes(result: Plan, deployed: Plan) -> None:
    scratch = result.scratch
    # Only Vela's plan can be used with an Ethos-U operator.
    is_fixed = ETHOS_U in result.custom_operators
    rows = [
        ("head, TFLite Micro's plan", None if is_fixed else result.default_bytes),
        ("head, the model's own plan", result.embedded_bytes),
        ("head, best plan found", result.planned_bytes),
        ("head, lower bound", None if is_fixed else result.lower_bound_bytes),
        ("with scratch, TFLite Micro's plan", scratch.default_bytes if scratch and not is_fixed else None),
        ("with scratch, best plan found", scratch and scratch.planned_bytes),
        ("tail", deployed.tail_bytes),
        ("in use after loading", deployed.used_bytes),
    ]
    print_line()
    print_table(["arena", ">bytes"], [(what, f"{size:,}") for what, size in rows if size is not None])
    if scratch:
        _print_paragraph(f"Scratch is for {', '.join(scratch.kinds)}.")


def _print_peak(result: Plan) -> None:
    live = sorted((a for a in result.allocations if a.first <= result.peak.step <= a.last), key=lambda a: -a.size)
    print_line()
    print_line(fitted(f"Memory peaks at {result.peak.place}:"))
    print_table([">tensor", ">bytes", "name"], [(a.tensor, f"{a.size:,}", a.name) for a in live[:_LARGEST_SHOWN]])
    if rest := live[_LARGEST_SHOWN:]:
        print_line(f"and {len(rest):,} more, of {sum(a.size for a in rest):,} bytes")


def _print_verdict(result: Plan, missing: list[Shortfall]) -> None:
    print_line()
    for memory, needed, available in missing:
        print_line(f"It does not fit: it needs {needed:,} bytes of {memory}, {needed - available:,} more than given.")
    if not missing:
        print_line("It fits, by this estimate." if result.caveats else "It fits.")


def _print_paragraph(text: str) -> None:
    for line in wrapped(text.split(), separator=" "):
        print_line(line)
