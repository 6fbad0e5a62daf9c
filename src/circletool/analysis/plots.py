"""Pictures of an arena plan and of a comparison."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from warnings import catch_warnings, filterwarnings

import numpy as np

from circletool.errors import InputError
from circletool.extras import require
from circletool.formats.files import PathLike, replacing

if TYPE_CHECKING:
    from circletool.analysis.compare import Comparison
    from circletool.analysis.plan import Plan

_BLUE, _ORANGE, _GREY = "#4477aa", "#ee7733", "#555555"
_MOST_LABELS = 48
_LONGEST_LABEL = 70
_STYLE = {
    # Names from a model are text, never formulas; in an SVG they can be searched for.
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "circletool",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "legend.frameon": False,
}


def plot_arena(plan: "Plan", path: PathLike) -> None:
    """A rectangle for each tensor: its life across, and its bytes upward."""
    live = [allocation for allocation in plan.allocations if allocation.last >= 0]
    panels = [
        ("TFLite Micro's plan", plan.default_bytes, [allocation.default_offset for allocation in live]),
        ("Best plan found", plan.planned_bytes, [allocation.planned_offset for allocation in live]),
    ]
    top, steps = max(plan.default_bytes, 1), max((allocation.last for allocation in live), default=0) + 1
    colours = [_ORANGE if a.first <= plan.peak.step <= a.last else _BLUE for a in live]
    nested = any(allocation.subgraph for allocation in live)
    with _figure(path) as (figure, rows):
        polygons = require("matplotlib.collections", "plot").PolyCollection
        for axes, (title, head, offsets) in zip(rows, panels, strict=True):
            # Operator k runs at step k + 1, and gets the column around k.
            boxes = [(a.first - 1.5, a.last - 0.5, low, low + a.size) for a, low in zip(live, offsets, strict=True)]
            corners = [[(left, low), (right, low), (right, high), (left, high)] for left, right, low, high in boxes]
            axes.add_collection(
                polygons(corners, facecolors=colours, edgecolors="white", linewidths=min(1, 50 / steps))
            )
            for allocation, (left, right, low, high) in zip(live, boxes, strict=True):
                if allocation.size > top / 18 and right - left > steps / 32:
                    axes.text(
                        (left + right) / 2, (low + high) / 2, allocation.tensor, ha="center", va="center", color="white"
                    )
            bound = axes.axhline(plan.lower_bound_bytes, color=_GREY, linestyle="--", linewidth=1)
            axes.set(
                title=f"{title}: {head:,} bytes",
                ylabel="offset in bytes",
                xlim=(-1.5, steps - 1.5),
                ylim=(0, 1.05 * top),
            )
            axes.yaxis.set_major_formatter("{x:,.0f}")
            axes.locator_params(integer=True)
        rows[1].set_xlabel("step, with those of subgraphs" if nested else "operator")
        swatch = require("matplotlib.patches", "plot").Patch
        labels = [
            "tensor, with its index",
            _text(f"live at the peak, {plan.peak.place}"),
            f"lower bound, {plan.lower_bound_bytes:,} bytes",
        ]
        figure.legend([swatch(color=_BLUE), swatch(color=_ORANGE), bound], labels, loc="outside lower center", ncols=3)


def plot_errors(comparison: "Comparison", path: PathLike) -> None:
    """The share of values that differ and the SQNR, each in all and for the layer's own error."""
    layers, first = comparison.layers, comparison.first_difference
    places = np.arange(len(layers))
    with _figure(path) as (figure, (shares, ratios)):
        for label, colour, width, counts, decibels in (
            ("in all", _BLUE, 0.8, [x.mismatches for x in layers], [x.sqnr_db for x in layers]),
            ("new in this layer", _ORANGE, 0.4, [x.new_mismatches for x in layers], [x.new_sqnr_db for x in layers]),
        ):
            percent = 100 * np.array(counts, float) / [max(layer.values, 1) for layer in layers]
            shares.bar(places, percent, width, color=colour, label=label)
            ratios.plot(places, np.array(decibels, float), "o", color=colour, markersize=10 * width**0.7)
        shares.set(ylabel="values that differ, %", ylim=(0, None), title="No difference")
        ratios.set(ylabel="SQNR, dB (no mark if exact)")
        ratios.grid(axis="y", linewidth=0.4)
        names = [_text(f"{'' if layer.operator is None else layer.operator} {layer.kind}"[:24]) for layer in layers]
        every = len(layers) // _MOST_LABELS + 1
        ratios.set_xticks(places[::every], names[::every], rotation=60, ha="right", rotation_mode="anchor")
        if first:
            at = next(place for place, layer in enumerate(layers) if layer.tensor == first.tensor)
            source = layers[at].kind if first.operator is None else f"operator {first.operator}"
            shares.set_title(f"First difference at {source}: {first.cause}")
            for axes in (shares, ratios):
                axes.axvspan(at - 0.5, at + 0.5, color="#eeeeee", zorder=0)
        figure.legend(loc="outside lower center", ncols=2)


def _text(text: str) -> str:
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[: _LONGEST_LABEL + 1])
    return shown if len(text) <= _LONGEST_LABEL else f"{shown}..."


@contextmanager
def _figure(path: PathLike) -> Iterator[tuple[Any, Any]]:
    """A figure and its two rows, saved when the block ends. It needs no display."""
    form = Path(path).suffix.lower()[1:]
    if form not in ("png", "svg"):
        raise InputError(f"{path}: a picture's suffix must be .png or .svg")
    with require("matplotlib", "plot").rc_context(_STYLE), catch_warnings():
        filterwarnings("ignore", "Glyph .* missing")
        figure = require("matplotlib.figure", "plot").Figure(figsize=(10, 6.5), dpi=120, layout="constrained")
        yield figure, figure.subplots(2, sharex=True)
        with replacing(path) as file:
            figure.savefig(file, format=form, metadata={"Date": None} if form == "svg" else None)
