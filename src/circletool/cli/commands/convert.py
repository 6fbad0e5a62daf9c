from pathlib import Path
from typing import Annotated, get_args

import typer

from circletool.cli.arguments import ArrayOption, ModelArgument, checked_model_path, model_output_option, one_spelling
from circletool.errors import InputError, located
from circletool.ir import Format
from circletool.model import load


def command(
    source: ModelArgument,
    destination: Annotated[
        Path | None,
        typer.Argument(
            metavar="OUT",
            show_default=False,
            callback=checked_model_path,
            help="The model to write. Its suffix names the form: .circle .tflite .tosa .json .recipe .h .cc",
        ),
    ] = None,
    output: Annotated[Path | None, model_output_option("The same as OUT.", checked_model_path)] = None,
    format: Annotated[
        Format | None,
        typer.Option(metavar="NAME", help="Inside JSON or a C array: circle, tflite or tosa; MODEL's by default."),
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
    destination = one_spelling(destination, output, "OUT", "-o")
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
