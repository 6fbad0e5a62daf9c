"""Draws a confusion matrix, and a stream's outputs over time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from circletool.analysis.evaluation.accuracy import Accuracy
from circletool.analysis.evaluation.outputs import real_rows
from circletool.errors import InputError
from circletool.formats.figures import label_text, new_figure
from circletool.ir import Array
from circletool.runtime.interpreter import Interpreter

_MOST_LINES = 10
_MOST_TICKS = 40
_MOST_COUNTS_SHOWN = 20
_MOST_PANELS = 8
_LONGEST_NAME = 50


def plot_confusion(path: Path, results: Sequence[Accuracy]) -> None:
    """A panel for each model. Each row is shaded by its share of the true class's samples."""
    present = sorted({index for result in results for index in result.present()})
    with new_figure(path, 7 * len(results), 6.5) as figure:
        for axes, result in zip(figure.subplots(1, len(results), squeeze=False)[0], results, strict=True):
            counts = result.confusion()[np.ix_(present, present)]
            shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
            image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
            axes.set(xlabel="predicted class", ylabel="true class")
            name = result.name if len(result.name) <= _LONGEST_NAME else f"...{result.name[-_LONGEST_NAME:]}"
            axes.set_title(f"{label_text(name)}\ntop-1 {result.top(1):.2%} of {len(result.truth):,} samples")
            ticks = range(0, len(present), -(-len(present) // _MOST_TICKS))
            names = [label_text(result.label(present[tick])) for tick in ticks]
            axes.set_xticks(ticks, names, rotation=45, ha="right", rotation_mode="anchor")
            axes.set_yticks(ticks, names)
            for row, column in np.argwhere(counts) if len(present) <= _MOST_COUNTS_SHOWN else ():
                colour = "white" if shares[row, column] > 0.5 else "black"
                axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour)
        figure.colorbar(image, ax=figure.axes, label="share of the true class", shrink=0.7)


def plot_stream(
    path: Path, interpreter: Interpreter, outputs: Sequence[Array], labels: Sequence[str] | None, hop: int | None
) -> None:
    """A panel for each output, in real values. `outputs` have the samples along their first axis."""
    named = zip(interpreter.output_names, interpreter.outputs, outputs, strict=True)
    panels = [(name, t, values) for name, t, values in named if values.size and not values.dtype.hasobject]
    if not (panels := panels[:_MOST_PANELS]):
        raise InputError(f"{path}: no output holds numbers to draw")
    with new_figure(path, 10, 1 + 3 * len(panels)) as figure:
        rows = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
        for axes, (name, tensor, values) in zip(rows, panels, strict=True):
            _draw_series(axes, real_rows(tensor, values), labels, hop or 1)
            axes.set_title(label_text(name))
        rows[-1].set_xlabel("time step at the start of the window" if hop else "sample")


def _draw_series(axes: Any, series: Array, labels: Sequence[str] | None, hop: int) -> None:
    """A line for each of a few values, and a heat map, such as a spectrogram, for more."""
    count, width = series.shape
    names = [label_text(name) for name in labels] if labels and len(labels) == width else None
    if width <= _MOST_LINES:
        lines = axes.plot(np.arange(count) * hop, series, marker="." if count < 100 else None)
        axes.legend(lines, names or list(map(str, range(width))), loc="upper left", bbox_to_anchor=(1, 1))
        axes.set_ylabel("real value")
        return
    extent = (-hop / 2, (count - 0.5) * hop, -0.5, width - 0.5)
    image = axes.imshow(series.T, aspect="auto", origin="lower", extent=extent, interpolation="nearest")
    axes.figure.colorbar(image, ax=axes, label="real value")
    axes.set_ylabel("element")
    if names and width <= _MOST_TICKS:
        axes.set_yticks(range(width), names)
