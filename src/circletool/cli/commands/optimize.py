import re
from typing import Annotated

import typer

from circletool.analysis.optimization import Report, optimize_file
from circletool.cli.arguments import ArrayOption, CircleOutputOption, JsonOption, ModelArgument, TargetOption
from circletool.cli.inputs import tolerance_option
from circletool.cli.output import counted, print_findings, print_json, print_line, print_table, report
from circletool.errors import InputError
from circletool.formats.overwriting import refuse_overwriting
from circletool.testing.assertions import DEFAULT_ATOL
from circletool.transforms.optimize.check import ResultsDifferError
from circletool.transforms.optimize.optimizer import PASSES, Settings, chosen_passes

_SHAPE = re.compile(r"[\[(]?\s*(\d{1,10}(?:\s*[,xX\N{MULTIPLICATION SIGN} ]\s*\d{1,10})*),?\s*[\])]?")


def command(
    model: ModelArgument,
    output: CircleOutputOption,
    target: TargetOption = None,
    input_shapes: Annotated[
        list[str] | None,
        typer.Option("--input-shape", metavar="1,96,96,3", help="Fix an input's shape; in order, or as NAME=SHAPE."),
    ] = None,
    integer_io: Annotated[
        bool, typer.Option("--integer-io", help="Give a quantized model integer inputs and outputs.")
    ] = False,
    strip: Annotated[
        bool, typer.Option("--strip", help="Remove names, metadata and all else that the target never reads.")
    ] = False,
    passes: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help=f"Run only these of the passes: {', '.join(PASSES)}.")
    ] = None,
    skip: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Leave out these passes.")] = None,
    no_check: Annotated[bool, typer.Option("--no-check", help="Do not run the two models to compare them.")] = False,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Draw the inputs of the check from this seed.")] = 0,
    atol: Annotated[
        float,
        tolerance_option(metavar="X", help="The tolerance for floats, times an output's largest magnitude above 1."),
    ] = DEFAULT_ATOL,
    array: ArrayOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a smaller model with the same results, for --target if given. Exits 1 if the target still has an error.

    Example: circletool optimize model.tflite -o small.tflite --target cmsis-nn-mve --strip
    """
    refuse_overwriting([output], [model])
    shapes = _shapes(input_shapes or [])
    settings = Settings(target, chosen_passes(passes, skip or ()), shapes, integer_io, strip, not no_check, seed, atol)
    try:
        result = optimize_file(model, array, output, settings)
    except ResultsDifferError as error:
        report("error", f"{error}; nothing was written; --skip leaves a pass out, and --atol allows more for floats")
        raise typer.Exit(1) from None
    if as_json:
        print_json(result)
    else:
        _print_report(result, target)
    if any(finding.severity == "error" for finding in result.findings):
        raise typer.Exit(1)


def _shapes(texts: list[str]) -> dict[int | str, list[int]]:
    shapes: dict[int | str, list[int]] = {}
    for position, text in enumerate(texts):
        name, named, sizes = text.rpartition("=")
        if not (match := _SHAPE.fullmatch(sizes.strip())):
            raise InputError(f"--input-shape takes sizes such as 1,96,96,3, or NAME=1,96,96,3; {text!r:.60} is neither")
        if (key := name.strip() if named else position) in shapes:
            raise InputError(f"--input-shape gives {key!r} twice")
        shapes[key] = [int(size) for size in re.findall(r"\d+", match[1])]
    return shapes


def _print_report(result: Report, target: str | None) -> None:
    rows = [
        ("operators", result.before.operators, result.after.operators),
        ("bytes", result.before.bytes, result.after.bytes),
        ("arena bytes", result.before.arena_bytes, result.after.arena_bytes),
    ]
    print_table(
        ["", ">before", ">after"], [(what, *("-" if n is None else f"{n:,}" for n in both)) for what, *both in rows]
    )
    print_line()
    if result.rewrites:
        print_table(["pass", ">rewrites"], result.rewrites.items())
        print_line()
    print_line("The results agree in every numerics profile." if result.checked else "The results were not checked.")
    if target:
        print_findings(result.findings)
        errors = sum(finding.severity == "error" for finding in result.findings)
        print_line(
            f"{counted(errors, 'error')} and {counted(len(result.findings) - errors, 'warning')} remain for {target}"
        )
