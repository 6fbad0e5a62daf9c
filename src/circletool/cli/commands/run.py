from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from circletool.analysis.summary.results import class_count, describe_output
from circletool.cli.arguments import (
    ArrayOption,
    JsonOption,
    ModelArgument,
    NumericsOption,
)
from circletool.cli.inputs import DEFAULT_DATA, DEFAULT_TOLERANCE, DataSetOptions, ToleranceOptions
from circletool.cli.output import counted, print_line, progress_bar
from circletool.cli.results import output_heading, print_outputs, print_samples
from circletool.errors import InputError, located
from circletool.formats.files import refuse_overwriting
from circletool.formats.tensors import (
    Destination,
    Samples,
    read_labels,
    source_files,
    write_npz,
)
from circletool.ir import Array
from circletool.runtime.data_sets import run_data_set
from circletool.runtime.interpreter import Interpreter
from circletool.testing.data_files import differences_from_expected

_DEFAULT_TOP = 5


def command(
    model: ModelArgument,
    inputs: DataSetOptions = DEFAULT_DATA,
    numerics: NumericsOption = "micro",
    array: ArrayOption = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Save the outputs as .npz; or one as .npy, .bin or .raw."),
    ] = None,
    output_prefix: Annotated[
        str | None, typer.Option(metavar="PREFIX", help="Save raw outputs as PREFIX0, PREFIX1 and so on.")
    ] = None,
    trace: Annotated[Path | None, typer.Option(metavar="FILE", help="Save every tensor by its index, as .npz.")] = None,
    expect: Annotated[
        str | None,
        typer.Option(metavar="DATA", help="The expected outputs, in any form of -i; exit with 1 if they differ."),
    ] = None,
    tolerance: ToleranceOptions = DEFAULT_TOLERANCE,
    top: Annotated[int | None, typer.Option(metavar="K", min=1, help="Print the K highest scores.")] = None,
    labels: Annotated[Path | None, typer.Option(metavar="FILE", help="The class names, one per line.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Print every value.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Run a model, and print or save its outputs.

    Example: circletool run model.tflite -i input.npy -o outputs.npz
    """
    if inputs.batch and (trace or expect):
        raise InputError("--batch does not go with --trace or --expect")
    if trace and trace.suffix.lower() != ".npz":
        raise InputError(f"{trace}: the suffix of a trace must be .npz")
    interpreter = inputs.interpreter(model, array, numerics)
    destinations = [
        *([Destination.file(output, interpreter.outputs)] if output else []),
        *([Destination.numbered(output_prefix, interpreter.outputs)] if output_prefix else []),
    ]
    expected_files = source_files([expect] if expect else (), interpreter.output_names)
    refuse_overwriting(
        [trace, *(path for destination in destinations for path in destination.paths)],
        [model, labels, *expected_files, *inputs.files(interpreter)],
    )
    names = read_labels(labels, [class_count(tensor.shape) for tensor in interpreter.outputs]) if labels else None
    top = top or (_DEFAULT_TOP if labels else None)
    describe = partial(_describe, interpreter, top, names)
    if inputs.batch:
        with inputs.samples(interpreter) as samples:
            results = _sample_results(
                model, interpreter, samples, destinations, prints=bool(as_json or top or everything)
            )
            print_samples(((name, describe(outputs)) for name, outputs in results), as_json, everything)
        return
    arrays = inputs.arrays(interpreter)
    outputs = _run_once(model, interpreter, arrays, trace)
    for destination in destinations:
        destination.write(outputs)
    differences = None if expect is None else differences_from_expected(interpreter, outputs, expect, tolerance)
    print_outputs(describe(outputs), differences, as_json, everything)
    if differences:
        raise typer.Exit(1)


def _describe(
    interpreter: Interpreter, top: int | None, labels: list[str] | None, outputs: Sequence[Array]
) -> list[dict[str, Any]]:
    named = zip(interpreter.output_names, interpreter.outputs, outputs, strict=True)
    with located("the outputs"):
        return [describe_output(name, tensor, values, top, labels) for name, tensor, values in named]


def _run_once(model: Path, interpreter: Interpreter, arrays: list[Array], trace: Path | None) -> list[Array]:
    with located(model):
        if trace is None:
            return interpreter.run(*arrays)
        layers = interpreter.trace(*arrays)
    write_npz(trace, layers)
    indices = interpreter.graph.indices()
    return [layers[indices[tensor]] for tensor in interpreter.outputs]


def _sample_results(
    model: Path, interpreter: Interpreter, samples: Samples, destinations: list[Destination], prints: bool
) -> Iterator[tuple[int | str, list[Array]]]:
    """Yield each sample's name and outputs, if they are to be printed. Output files are written at the end."""
    names: Iterator[int | str] = iter(samples.files or range(len(samples)))
    prints = prints or not destinations
    with progress_bar(len(samples), "samples") as advance:
        for outputs in run_data_set(interpreter, samples, model, advance, destinations):
            for index in range(len(outputs[0]) if prints and outputs else 0):
                yield next(names), [values[index, ...] for values in outputs]
    if not prints:
        print_line(counted(len(samples), "sample"))
        for position, (name, values) in enumerate(zip(interpreter.output_names, outputs, strict=True)):
            print_line(output_heading(position, name, str(values.dtype), (len(samples), *values.shape[1:])))
