"""A picture of a comparison."""

from collections.abc import Sequence

import numpy as np

from circletool.analysis.compare.report import FirstDifference, Layer
from circletool.formats.figures import BLUE, ORANGE, label_text, two_panels
from circletool.formats.files import PathLike

_MOST_LABELS = 48


def plot_errors(layers: Sequence[Layer], first: FirstDifference | None, path: PathLike) -> None:
    """The share of values that differ and the SQNR, each in all and for the layer's own error."""
    places = np.arange(len(layers))
    with two_panels(path) as (figure, (shares, ratios)):
        for label, colour, width, counts, decibels in (
            ("in all", BLUE, 0.8, [x.mismatches for x in layers], [x.sqnr_db for x in layers]),
            ("new in this layer", ORANGE, 0.4, [x.new_mismatches for x in layers], [x.new_sqnr_db for x in layers]),
        ):
            percent = 100 * np.array(counts, float) / [max(layer.values, 1) for layer in layers]
            shares.bar(places, percent, width, color=colour, label=label)
            ratios.plot(places, np.array(decibels, float), "o", color=colour, markersize=10 * width**0.7)
        shares.set(ylabel="values that differ, %", ylim=(0, None), title="No difference")
        ratios.set(ylabel="SQNR, dB (no mark if exact)")
        ratios.grid(axis="y", linewidth=0.4)
        names = [
            label_text(f"{'' if layer.operator is None else layer.operator} {layer.kind}"[:24]) for layer in layers
        ]
        every = len(layers) // _MOST_LABELS + 1
        ratios.set_xticks(places[::every], names[::every], rotation=60, ha="right", rotation_mode="anchor")
        if first:
            at = next(place for place, layer in enumerate(layers) if layer.tensor == first.tensor)
            source = layers[at].kind if first.operator is None else f"operator {first.operator}"
            shares.set_title(f"First difference at {source}: {first.cause}")
            for axes in (shares, ratios):
                axes.axvspan(at - 0.5, at + 0.5, color="#eeeeee", zorder=0)
        figure.legend(loc="outside lower center", ncols=2)
