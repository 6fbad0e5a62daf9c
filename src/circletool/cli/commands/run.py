from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import numpy as np
import typer

from circletool.analysis.evaluation.outputs import OutputReader
from circletool.analysis.evaluation.plots import plot_stream
from circletool.cli.arguments import ArrayOption, JsonOption, ModelArgument, plot_option
from circletool.cli.inputs import DEFAULT_DATA, DEFAULT_TOLERANCE, DataSetOptions, LabelsOption, ToleranceOptions
from circletool.cli.output import counted, print_line, progress_bar
from circletool.cli.results import output_heading, print_outputs, print_samples
from circletool.cli.runtime_options import DEFAULT_RUNTIME, RuntimeOptions
from circletool.errors import InputError, located, warn
from circletool.formats.overwriting import refuse_overwriting
from circletool.formats.tensors import Destination, Samples, saving, source_files, write_npz
from circletool.ir import Array
from circletool.runtime.data_sets import run_data_set
from circletool.runtime.interpreter import Interpreter
from circletool.testing.data_files import differences_from_expected

_Chunks: TypeAlias = Iterator[list[Array]]


def command(
    model: ModelArgument,
    inputs: DataSetOptions = DEFAULT_DATA,
    runtime: RuntimeOptions = DEFAULT_RUNTIME,
    array: ArrayOption = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Save the outputs as .npz or .csv; or one as .npy, .bin or .raw."
        ),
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
    labels: LabelsOption = None,
    plot: Annotated[Path | None, plot_option("a stream's outputs over time")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Print every value.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Run a model, and print or save its outputs.

    Example: circletool run model.tflite -i input.npy -o outputs.npz
    """
    if inputs.is_data_set and (trace or expect):
        raise InputError(f"{'--batch' if inputs.batch else '--stream'} does not go with --trace or --expect")
    if expect is None and tolerance != DEFAULT_TOLERANCE:
        warn("nothing is checked, because a tolerance applies only to --expect")
    if trace and trace.suffix.lower() != ".npz":
        raise InputError(f"{trace}: the suffix of a trace must be .npz")
    if plot and not inputs.is_data_set:
        raise InputError("--plot draws the outputs of many samples; add --stream or --batch")
    interpreter = inputs.interpreter(model, array, runtime.chosen_numerics)
    runtime.warn_of_faults(interpreter.model)
    reader = OutputReader(interpreter, top, labels)
    destinations = [
        *([Destination.file(output, interpreter.outputs, reader.labels or ())] if output else []),
        *([Destination.numbered(output_prefix, interpreter.outputs)] if output_prefix is not None else []),
    ]
    written = [trace, plot, *(path for destination in destinations for path in destination.paths)]
    expected_files = source_files([expect] if expect else (), interpreter.output_names)
    refuse_overwriting(written, [model, labels, *expected_files, *inputs.files(interpreter)])
    if inputs.is_data_set:
        with inputs.samples(interpreter) as samples:
            chunks = saving(_chunks(model, interpreter, samples, inputs.stream), destinations)
            chunks = _plotting(chunks, plot, interpreter, reader.labels, inputs.hop) if plot else chunks
            if as_json or reader.top or everything or not (destinations or plot):
                print_samples(_described(chunks, samples, reader), as_json, everything)
            else:
                _print_shapes(chunks, interpreter, len(samples))
        return
    arrays = inputs.arrays(interpreter)
    outputs = _run_once(model, interpreter, arrays, trace)
    for destination in destinations:
        destination.write(outputs)
    differences = None if expect is None else differences_from_expected(interpreter, outputs, expect, tolerance)
    print_outputs(reader.describe(outputs), differences, as_json, everything)
    if differences:
        raise typer.Exit(1)


def _run_once(model: Path, interpreter: Interpreter, arrays: list[Array], trace: Path | None) -> list[Array]:
    with located(model):
        if trace is None:
            return interpreter.run(*arrays)
        layers = interpreter.trace(*arrays)
    write_npz(trace, layers)
    indices = interpreter.graph.indices()
    return [layers[indices[tensor]] for tensor in interpreter.outputs]


def _chunks(model: Path, interpreter: Interpreter, samples: Samples, stream: bool) -> _Chunks:
    with progress_bar(len(samples), "samples") as advance:
        yield from run_data_set(interpreter, samples, model, advance, stream)


def _plotting(
    chunks: _Chunks, path: Path, interpreter: Interpreter, labels: list[str] | None, hop: int | None
) -> _Chunks:
    kept = []
    for outputs in chunks:
        kept.append(outputs)
        yield outputs
    plot_stream(path, interpreter, [np.concatenate(column) for column in zip(*kept, strict=True)], labels, hop)


def _described(chunks: _Chunks, samples: Samples, reader: OutputReader) -> Iterator[tuple[int | str, dict[str, Any]]]:
    names: Iterator[int | str] = iter(samples.files or range(len(samples)))
    for outputs in chunks:
        for index in range(len(outputs[0]) if outputs else 0):
            yield next(names), reader.describe([values[index, ...] for values in outputs])


def _print_shapes(chunks: _Chunks, interpreter: Interpreter, count: int) -> None:
    (last,) = deque(chunks, maxlen=1)
    print_line(counted(count, "sample"))
    for position, (name, values) in enumerate(zip(interpreter.output_names, last, strict=True)):
        print_line(output_heading(position, name, str(values.dtype), (count, *values.shape[1:])))
