from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from circletool.analysis.compare import Comparison
from circletool.analysis.compare.causes import OVERWRITTEN, STOPPED, UNKNOWN
from circletool.analysis.compare.comparing import Comparer, each_sample
from circletool.analysis.compare.entry_points import matching_entry_point
from circletool.analysis.compare.errors import Location
from circletool.analysis.compare.report import FirstDifference, Layer
from circletool.cli.arguments import (
    ArrayOption,
    JsonOption,
    ModelArgument,
    NumericsOption,
    TargetOption,
    against_option,
    checked_folder,
    graph_key,
    plot_option,
)
from circletool.cli.inputs import DEFAULT_DATA, DataSetOptions, tolerance_option
from circletool.cli.output import (
    counted,
    fitted,
    print_json,
    print_line,
    print_table,
    progress_bar,
    prose,
    report,
    wrapped,
)
from circletool.cli.ranking_text import print_ranking
from circletool.errors import advising
from circletool.formats.board_log import COMPILED
from circletool.formats.overwriting import refuse_overwriting
from circletool.ir import Array
from circletool.ir.graph import operator_title
from circletool.runtime.interpreter import Interpreter
from circletool.testing.saving import require_format
from circletool.transforms.entry_point import entry_point_model

_MOST_LISTED = 12


def command(
    model: ModelArgument,
    against: Annotated[
        str,
        against_option(
            "A board's log, a dump (.npz, a folder, a lone output), numerics such as litert, or a second model."
        ),
    ],
    inputs: DataSetOptions = DEFAULT_DATA,
    numerics: NumericsOption = "micro",
    target: TargetOption = None,
    tolerance: Annotated[
        float | None,
        tolerance_option(
            "--rtol", "--tolerance", metavar="X", help="The relative tolerance for floats; 1e-4 for float32."
        ),
    ] = None,
    case: Annotated[
        Path | None,
        typer.Option(metavar="DIR", callback=checked_folder, help="Write the first differing operator as a test case."),
    ] = None,
    case_format: Annotated[str, typer.Option(metavar="NAME", help="npz, raw or onert-micro.")] = "npz",
    plot: Annotated[Path | None, plot_option("the error by layer")] = None,
    array: ArrayOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the first layer at which a device, another runtime or another model differs, and why. Exits 1 if any does.

    Example: circletool compare model.tflite --against board.log
    """
    require_format(case_format)
    interpreter = inputs.interpreter(model, array, numerics)
    refuse_overwriting([plot], [model, against, *inputs.files(interpreter)])
    # --array and the options that convert inputs do not apply to the other side.
    with advising(()):
        other = matching_entry_point(against, interpreter, inputs.signature, graph_key(inputs.subgraph))
        comparer = Comparer(
            entry_point_model(interpreter), other, numerics, inputs.is_data_set, tolerance, inputs.stream, target
        )
    result = _run(comparer, interpreter, inputs)
    if plot:
        result.plot(plot)
    if case and result.first_difference and result.first_difference.operator is not None:
        for path in result.write_case(case, case_format):
            report("wrote", str(path))
    elif case:
        report("warning", "no operator differs first, so no case is written")
    if as_json:
        print_json(result.to_json())
    else:
        _print(result)
        if comparer.may_have_other_inputs and result.layers[0].cause == UNKNOWN:
            _print_text("The other side may have had another input. Dump that too, as input0, to rule this out.")
        _print_wanted(result.first_difference, bool(comparer.log and comparer.log.kernels == COMPILED))
    if result.first_difference:
        raise typer.Exit(1)


def _run(comparer: Comparer, interpreter: Interpreter, inputs: DataSetOptions) -> Comparison:
    if not inputs.sources and inputs.seed is None and comparer.has_inputs:
        return comparer.run_own_inputs()
    if not inputs.is_data_set:
        return comparer.run([inputs.arrays(interpreter)])
    with inputs.samples(interpreter) as samples, progress_bar(len(samples), "samples") as advance:

        def counting() -> Iterator[Sequence[Array]]:
            for sample in each_sample(samples.chunks()):
                yield sample
                advance(1)

        return comparer.run(counting())


def _print(result: Comparison) -> None:
    headers = [">op", "kind", ">tensor", ">values", ">differ", ">largest", ">SQNR dB", ">new", "<cause"]
    print_table(headers, map(_row, result.layers))
    print_line()
    for layer in result.layers:
        if layer.is_output and result.samples > 1:
            print_line(fitted(f"Output {layer.name!r} over {result.samples:,} samples, in real values:"))
            top1 = "" if layer.top1_agreement is None else f", top-1 agreement {layer.top1_agreement:.2%}"
            print_line(f"  mean error {layer.mean_error:.3g}, largest {layer.largest_error:.3g}{top1}")
    if result.ranking and result.first_difference:
        print_ranking(result.ranking)
    elif first := result.first_difference:
        _print_difference(first, next(layer for layer in result.layers if layer.tensor == first.tensor), result.samples)
    else:
        partial = sum(not layer.is_whole for layer in result.layers)
        extent = f", but only some of the values were compared in {partial:,} of them" * bool(partial)
        _print_text(f"No difference in {counted(len(result.layers), 'tensor')}{extent}.")


def _row(layer: Layer) -> list[object]:
    largest = f"{layer.largest_error:.1e}" if layer.largest_steps is None else f"{layer.largest_steps:g}"

    def count(mismatches: int | None) -> str | int:
        return "?" if mismatches is None else f"{mismatches:,}+" if mismatches and not layer.is_whole else mismatches

    return [
        "" if layer.operator is None else layer.operator,
        layer.kind,
        layer.tensor,
        layer.values,
        count(layer.mismatches),
        "" if layer.mismatches and not (layer.is_whole or layer.largest_error) else largest,
        "" if layer.sqnr_db is None else f"{layer.sqnr_db:.1f}",
        count(layer.new_mismatches),
        layer.cause or "",
    ]


def _print_difference(first: FirstDifference, layer: Layer, samples: int) -> None:
    where = f"operator {first.operator} ({operator_title(layer.kind, layer.name)})"
    print_line(fitted(f"First difference: {f'{layer.kind} {layer.name!r}' if first.operator is None else where}"))
    if len(first.suspects) > 1:
        _print_text(
            f"No tensor is compared whole within operators {_listed(first.suspects)}, so any of them may be at fault."
        )
    print_line(f"Cause: {first.cause}")
    for fault in first.known_faults:
        condition = f"Possibly, in operator {fault.operator} on {' or '.join(fault.targets)}: " * (not fault.is_cause)
        _print_text(f"{condition}{fault.message} [{fault.code}]", "  - ")
    _print_explanations(first)
    if first.location and not first.explanations:
        _print_text(_location_text(first.location, f" in sample {first.sample}" * (samples > 1)))


def _print_wanted(first: FirstDifference | None, is_compiled: bool) -> None:
    if first and first.wanted:
        listed = ", ".join(map(str, first.wanted))
        print_line(f"Log these tensors whole: {listed}")
        macro, call = f"-D<NAME>_LOG_WHOLE={listed.replace(' ', '')}", f"board_log.Invoke(interpreter, {{{listed}}});"
        print_line(f"  {macro if is_compiled else call}")


def _print_explanations(first: FirstDifference) -> None:
    if first.explanations and first.explanations[0].cause not in (STOPPED, OVERWRITTEN):
        which = "Each of these reproduces" if first.explanations[1:] else "This reproduces"
        print_line(f"{which} the other side's values:")
    elif first.inconclusive:
        _print_text(
            "There is too little evidence: other faults could give these values too. Dump more layers or samples."
        )
        print_line("These are consistent with the values, but not confirmed:")
    for explanation in first.explanations or first.inconclusive[:_MOST_LISTED]:
        scope = f", in {counted(len(explanation.operators), 'operator')}: {_listed(explanation.operators)}"
        _print_text(explanation.description + scope * bool(first.suspects[1:] and explanation.operators), "  - ")
    if unlisted := first.inconclusive[_MOST_LISTED:]:
        print_line(f"  - and {len(unlisted):,} more")


def _location_text(location: Location, sample: str) -> str:
    channels, count = location.channels, location.channel_count
    which = "every channel" if len(channels) == count else f"{len(channels)} of {count} channels ({_listed(channels)})"
    border = f", all within {counted(location.border, 'pixel')} of the border" if location.border else ""
    return (
        f"The errors{sample} lie in {which}{border}. The first is at {location.first_index}; "
        f"above ours: {location.higher:,}, below: {location.lower:,}."
    )


def _listed(numbers: Sequence[int]) -> str:
    if len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1:
        return f"{numbers[0]}-{numbers[-1]}"
    return ", ".join([*map(str, numbers[:_MOST_LISTED]), *["..."] * (len(numbers) > _MOST_LISTED)])


def _print_text(text: str, first: str = "") -> None:
    print("\n".join(wrapped(prose(text).split(), first, separator=" ")))
