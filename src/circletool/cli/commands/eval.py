from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from circletool.analysis.evaluation.accuracy import Accuracy, Classifier, LabelledData
from circletool.analysis.evaluation.plots import plot_confusion
from circletool.cli.arguments import (
    ArrayOption,
    JsonOption,
    ModelArgument,
    against_option,
    graph_key,
    one_spelling,
    plot_option,
)
from circletool.cli.inputs import DEFAULT_READING, LabelsOption, ReadingOptions, sources_option
from circletool.cli.output import counted, print_heading, print_json, print_line, print_table, progress_bar
from circletool.cli.runtime_options import DEFAULT_RUNTIME, RuntimeOptions
from circletool.errors import InputError, advising
from circletool.formats.overwriting import refuse_overwriting
from circletool.formats.tensors import source_files
from circletool.numerics.runtimes import RUNTIMES

_DEFAULT_TOP = 5
_LARGEST_MATRIX = 12
_MOST_LISTED = 20


def command(
    model: ModelArgument,
    data: Annotated[
        str | None,
        typer.Argument(
            metavar="DATA",
            show_default=False,
            help="A folder with a subfolder for each class; or any data set, with --truth or --label-column.",
        ),
    ] = None,
    sources: Annotated[list[str] | None, sources_option("The same as DATA.")] = None,
    labels: LabelsOption = None,
    truth: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Each sample's true class, as text, CSV, JSON or .npy.")
    ] = None,
    label_column: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The column of DATA or of --truth, or array of an .npz, with the classes."),
    ] = None,
    against: Annotated[
        str | None, against_option("A second model, or other numerics, to set beside the first.")
    ] = None,
    top: Annotated[int | None, typer.Option(metavar="K", min=1, help="The k of top-k accuracy; 5 by default.")] = None,
    scores: Annotated[
        str | None, typer.Option(metavar="OUTPUT", help="The output with the class scores, by index or name.")
    ] = None,
    reading: ReadingOptions = DEFAULT_READING,
    runtime: RuntimeOptions = DEFAULT_RUNTIME,
    array: ArrayOption = None,
    plot: Annotated[Path | None, plot_option("the confusion matrix")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Print every class, mistake and disagreement.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Measure a classifier's accuracy on labelled data, with the arithmetic of the runtime you name.

    Example: circletool eval model.tflite images --labels labels.txt --pixels 0..1
    """
    if sources and sources[1:]:
        raise InputError("eval reads one data set; for a model with several inputs, give one file that holds them all")
    data = one_spelling(data, sources[0] if sources else None, "DATA", "-i")
    numerics = runtime.chosen_numerics
    first, second = Classifier(str(model), reading.interpreter(model, array, numerics), graph_key(scores)), None
    runtime.warn_of_faults(first.interpreter.model)
    if against and against.lower() in RUNTIMES:
        second = Classifier(f"{model} with {against}", reading.interpreter(model, array, against), graph_key(scores))
    elif against:
        with advising(["--scores"]):
            second = Classifier(against, reading.interpreter(Path(against), None, numerics), graph_key(scores))
    if plot:
        refuse_overwriting(
            [plot], [model, against, labels, truth, *source_files([data], first.interpreter.input_names)]
        )
    classes, labelled = first.classes(labels, second), LabelledData(data, reading.conversion, truth, label_column)
    first.warn_of_unlike_inputs(second or first, reading.conversion)
    results = [side.evaluate(labelled, classes, progress_bar) for side in (first, second) if side]
    if plot:
        plot_confusion(plot, results)
    k = top or _DEFAULT_TOP
    if as_json:
        others = [
            {"against": other.to_json(k), "disagreements": results[0].disagreements(other)} for other in results[1:]
        ]
        print_json(results[0].to_json(k) | (others[0] if others else {}))
        return
    most = None if everything else _MOST_LISTED
    _print_totals(results, k if k > 1 and (top or k < classes.count) else None)
    _print_classes(results, most)
    if second:
        _print_disagreements(results[0], results[1], most)
    else:
        _print_confusion(results[0], most)


def _print_totals(results: Sequence[Accuracy], k: int | None) -> None:
    ranks = [1, k] if k else [1]
    rows = ([len(r.truth), *(_percent(r.top(rank)) for rank in ranks), r.ties, r.name] for r in results)
    print_table([">samples", *(f">top-{rank}" for rank in ranks), ">ties", "model"], rows)


def _print_classes(results: Sequence[Accuracy], most: int | None) -> None:
    """The classes that occur. If they are too many, those with the lowest recall."""
    tables = [result.per_class() for result in results]
    shown = present = sorted({index for result in results for index in result.present()})
    if most and len(present) > most:
        shown = sorted(present, key=lambda index: (not tables[0][index]["samples"], tables[0][index]["recall"] or 0))
    headers = [">precision", ">recall", ">other precision", ">other recall"][: 2 * len(results)]
    rows = (
        [
            index,
            tables[0][index]["samples"],
            *(_percent(table[index][key]) for table in tables for key in ("precision", "recall")),
            tables[0][index]["label"] or "",
        ]
        for index in shown[:most]
    )
    print_line()
    print_table([">class", ">samples", *headers, "label" * bool(results[0].classes.labels)], rows)
    _print_rest(len(present), most, "classes, none with a lower recall")


def _print_confusion(result: Accuracy, most: int | None) -> None:
    print_line()
    if len(present := result.present()) <= _LARGEST_MATRIX:
        print_heading("Confusion: true classes down, predicted classes across")
        counts = {(true, wrong): count for true, wrong, count in result.mistakes()}
        counts |= {(index, index): int((result.predicted[result.truth == index] == index).sum()) for index in present}
        names = result.classes.labels
        rows = ([true, *(counts.get((true, p), 0) for p in present), names[true] if names else ""] for true in present)
        print_table([">", *(f">{index}" for index in present), ""], rows)
    elif mistakes := result.mistakes():
        print_heading("The most frequent mistakes")
        listed = ([count, result.label(true), result.label(wrong)] for true, wrong, count in mistakes[:most])
        print_table([">samples", "true", "predicted"], listed)
        _print_rest(len(mistakes), most, "pairs")


def _print_disagreements(first: Accuracy, second: Accuracy, most: int | None) -> None:
    found = first.disagreements(second)
    ours, theirs = (sum(entry[key] == entry["truth"] for entry in found) for key in ("predicted", "against"))
    print_line()
    if not found:
        print_line("The models agree on every sample.")
        return
    samples = counted(len(found), "sample")
    print_line(f"They disagree on {samples}; the first is right on {ours:,}, the other on {theirs:,}.")
    keys = ("truth", "predicted", "against")
    rows = ([*(first.label(entry[key]) for key in keys), entry["sample"]] for entry in found[:most])
    print_table(["true", "first", "other", "sample"], rows)
    _print_rest(len(found), most, "samples")


def _print_rest(count: int, most: int | None, what: str) -> None:
    if most and count > most:
        print_line(f"and {count - most:,} more {what}; --all prints them")


def _percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.2%}"
