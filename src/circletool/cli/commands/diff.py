from pathlib import Path
from typing import Annotated

import typer

from circletool.analysis.diff import INCIDENTAL, diff
from circletool.cli.arguments import JsonOption
from circletool.cli.output import counted, print_json, print_line
from circletool.model import load


def command(
    first: Annotated[Path, typer.Argument(metavar="A", show_default=False, help="A model, in any of its forms.")],
    second: Annotated[Path, typer.Argument(metavar="B", show_default=False, help="The model to compare it with.")],
    strict: Annotated[
        bool, typer.Option("--strict", help="Also count names, metadata and the order of independent operators.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """List what differs between two models' structure, options, quantization and weights. Exits 1 if anything does.

    Example: circletool diff model.tflite model.circle
    """
    everything = diff(load(first), load(second), strict=True)
    differences = [difference for difference in everything if strict or difference.aspect not in INCIDENTAL]
    incidental = len(everything) - len(differences)
    if as_json:
        print_json({"same": not differences, "differences": differences, "incidental": incidental})
    else:
        for difference in differences:
            print_line(str(difference))
        more = f"; --strict lists {incidental:,} in names, metadata or order" if incidental else ""
        print_line((counted(len(differences), "difference") if differences else "no differences") + more)
    if differences:
        raise typer.Exit(1)
