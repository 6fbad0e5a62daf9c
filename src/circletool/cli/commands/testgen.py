from pathlib import Path
from typing import Annotated

import typer

from circletool.cli.arguments import (
    ArrayOption,
    InputsOption,
    ModelArgument,
    NumericsOption,
    QuantizeOption,
    input_arrays,
    refuse_overwriting,
)
from circletool.cli.output import print_line
from circletool.errors import located
from circletool.formats.tensors import Conversion, source_files
from circletool.model import load
from circletool.runtime.interpreter import Interpreter
from circletool.testing import generate_cases


def command(
    model: ModelArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write to.")],
    format: Annotated[
        str,
        typer.Option(
            "--format", metavar="NAME", help="onert-micro (headers), npz, or raw (circle-interpreter's numbered files)."
        ),
    ] = "onert-micro",
    per_operator: Annotated[
        bool, typer.Option("--per-operator", help="One test for each operator, with its real activations.")
    ] = False,
    negative: Annotated[
        bool, typer.Option("--negative", help="Add invalid variants: a wrong type, a wrong shape, no quantization.")
    ] = False,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The seed for the inputs that -i leaves out.")] = 0,
    inputs: InputsOption = None,
    quantize: QuantizeOption = False,
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="What to call the tests, if not after the model's file."),
    ] = None,
    numerics: NumericsOption = "micro",
    array: ArrayOption = None,
) -> None:
    """Write kernel tests for a model, with circletool's results as the reference.

    Example: circletool testgen model.tflite -o tests --per-operator
    """
    network = load(model, array=array)
    with located(model):
        interpreter = Interpreter(network, numerics)
    arrays = input_arrays(interpreter, inputs, seed, Conversion(quantize=quantize))
    with located(model):
        cases = generate_cases(
            network, arrays, name=name or model.stem, per_operator=per_operator, negative=negative, numerics=numerics
        )
    sources = [model, *source_files(inputs or (), interpreter.input_names)]
    refuse_overwriting([path for case in cases for path in case.files(output, format)], sources)
    for case in cases:
        for path in case.save(output, format):
            print_line(str(path))
