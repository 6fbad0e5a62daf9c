from pathlib import Path
from typing import Annotated, get_args

import typer

from circletool.cli.arguments import ArrayOption, checked_model_path
from circletool.errors import InputError, located
from circletool.ir import Format
from circletool.model import load


def command(
    source: Annotated[Path, typer.Argument(metavar="SRC", help="A model, in any of its forms.")],
    destination: Annotated[
        Path,
        typer.Argument(
            metavar="DST",
            callback=checked_model_path,
            help="Its suffix says what to write: .circle .tflite .tosa .json .h .cc",
        ),
    ],
    format: Annotated[
        Format | None,
        typer.Option(metavar="NAME", help="Inside JSON or a C array: circle, tflite or tosa; SRC's by default."),
    ] = None,
    array: ArrayOption = None,
    allow_inexact: Annotated[
        bool,
        typer.Option(
            "--allow-inexact", help="To TOSA: also convert operators whose integers can differ from TFLite Micro's."
        ),
    ] = False,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="Call a C array g_NAME.")] = None,
) -> None:
    """Write a model in another format, as JSON or as a C array.

    Example: circletool convert model.tflite model.circle
    """
    if format and destination.suffix.lower()[1:] in set(get_args(Format)) - {format}:
        raise InputError(f"{destination}: its suffix contradicts --format {format}")
    to_tosa = "tosa" in (format, destination.suffix.lower()[1:])
    if allow_inexact and not to_tosa:
        raise InputError("--allow-inexact applies only to a conversion to TOSA")
    model = load(source, array=array)
    if to_tosa:
        with located(source):
            model = model.to_tosa(allow_inexact=allow_inexact)
    elif format and format not in (model.format, destination.suffix.lower()[1:]):
        with located(source):
            model = load(model.to_bytes(format))
    model.save(destination, name=name)
