from typing import Annotated

import typer

from circletool.cli.arguments import (
    ArrayOption,
    FolderOutputOption,
    JsonOption,
    ModelArgument,
    NumericsOption,
)
from circletool.cli.inputs import DEFAULT_SEEDED, InputOptions
from circletool.cli.output import print_json, print_line, progress_bar
from circletool.errors import InputError, located
from circletool.formats.overwriting import refuse_overwriting
from circletool.model import Model
from circletool.testing import generate_cases
from circletool.testing.gtest_writer import gtest_path, save_gtest
from circletool.testing.saving import require_format
from circletool.transforms.entry_point import entry_point_model


def command(
    model: ModelArgument,
    output: FolderOutputOption,
    format: Annotated[
        str,
        typer.Option(
            "--format",
            metavar="NAME",
            help="onert-micro (C++ tests), npz, raw (circle-interpreter's numbered files), or tosa (Arm's folders).",
        ),
    ] = "onert-micro",
    per_operator: Annotated[
        bool, typer.Option("--per-operator", help="One test for each operator, with its real activations.")
    ] = False,
    negative: Annotated[
        bool, typer.Option("--negative", help="Add invalid variants: a wrong type, a wrong shape, no quantization.")
    ] = False,
    inputs: InputOptions = DEFAULT_SEEDED,
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="The name of the tests; by default, that of the model's file."),
    ] = None,
    numerics: NumericsOption = "micro",
    array: ArrayOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write kernel tests for a model, with circletool's results as the reference.

    Example: circletool testgen model.tflite -o tests --per-operator
    """
    require_format(format)
    name = name or model.stem
    interpreter = inputs.interpreter(model, array, numerics)
    network, arrays = entry_point_model(interpreter), inputs.arrays(interpreter)
    if format == "tosa":
        if numerics != "micro" and network.format != "tosa":
            raise InputError(f"a conversion to TOSA has the micro numerics, so --numerics {numerics} does not apply")
        with located(model):
            network = Model.of(network).to_tosa()
    with located(model), progress_bar(len(network.main.operators) if per_operator else 1, "making") as advance:
        cases = generate_cases(
            network,
            arrays,
            name=name,
            per_operator=per_operator,
            negative=negative,
            numerics=numerics,
            progress=advance,
        )
    sources = [model, *inputs.files(interpreter)]
    gtest = [gtest_path(cases, output, name)] if format == "onert-micro" else []
    paths = [path for case in cases for path in case.files(output, format)]
    refuse_overwriting([*paths, *gtest], sources, makes_folders=True)
    written = []
    with progress_bar(len(cases), "writing") as advance:
        for case in cases:
            written += case.save(output, format)
            advance(1)
    if gtest:
        written.append(save_gtest(cases, output, name))
    if as_json:
        print_json({"cases": [case.name for case in cases], "files": written})
        return
    for path in written:
        print_line(str(path))
