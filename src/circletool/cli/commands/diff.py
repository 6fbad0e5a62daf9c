from pathlib import Path
from typing import Annotated

import typer

from circletool.analysis.diff import INCIDENTAL, diff
from circletool.cli.arguments import ArrayOption, JsonOption, ModelArgument
from circletool.cli.output import counted, print_json, print_line, prose
from circletool.errors import advising
from circletool.model import load


def command(
    first: ModelArgument,
    second: Annotated[Path, typer.Argument(metavar="OTHER", show_default=False, help="The model to compare it with.")],
    strict: Annotated[
        bool, typer.Option("--strict", help="Also count names, metadata and the order of independent operators.")
    ] = False,
    array: ArrayOption = None,
    as_json: JsonOption = False,
) -> None:
    """List what differs between two models' structure, options, quantization and weights. Exits 1 if anything does.

    Example: circletool diff model.tflite model.circle
    """
    model = load(first, array=array)
    # --array does not apply to the other model.
    with advising(()):
        other = load(second)
    everything = diff(model, other, strict=True)
    differences = [difference for difference in everything if strict or difference.aspect not in INCIDENTAL]
    incidental = len(everything) - len(differences)
    if as_json:
        print_json({"same": not differences, "differences": differences, "incidental": incidental})
    else:
        for difference in differences:
            print_line(str(difference) if difference.aspect in INCIDENTAL else prose(str(difference)))
        more = f"; --strict lists {incidental:,} in names, metadata or order" if incidental else ""
        print_line((counted(len(differences), "difference") if differences else "no differences") + more)
    if differences:
        raise typer.Exit(1)
