"""A picture of an arena plan."""

from collections.abc import Sequence

from circletool.extras import require
from circletool.formats.figures import BLUE, GREY, ORANGE, label_text, two_panels
from circletool.formats.files import PathLike
from circletool.targets.arena.allocations import Allocation, Peak

_CHARACTERS_ACROSS = 90
"""How many wide characters fit across a panel."""


def plot_arena(
    allocations: Sequence[Allocation],
    peak: Peak,
    default_bytes: int,
    planned_bytes: int,
    lower_bound_bytes: int,
    has_scratch: bool,
    path: PathLike,
) -> None:
    """A rectangle for each tensor: its life across, and its bytes upward."""
    live = [allocation for allocation in allocations if allocation.last >= 0]
    panels = [
        ("TFLite Micro's plan", default_bytes, [allocation.default_offset for allocation in live]),
        ("Best plan found", planned_bytes, [allocation.planned_offset for allocation in live]),
    ]
    top, steps = max(default_bytes, 1), max((allocation.last for allocation in live), default=0) + 1
    colours = [ORANGE if a.first <= peak.step <= a.last else BLUE for a in live]
    nested = any(allocation.subgraph for allocation in live)
    note = ", without the kernels' scratch, which goes into the gaps" if has_scratch else ""
    with two_panels(path) as (figure, rows):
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
                    label = _label(allocation, (right - left) / steps)
                    axes.text((left + right) / 2, (low + high) / 2, label, ha="center", va="center", color="white")
            bound = axes.axhline(lower_bound_bytes, color=GREY, linestyle="--", linewidth=1)
            axes.set(
                title=f"{title}: {head:,} bytes{note}",
                ylabel="offset in bytes",
                xlim=(-1.5, steps - 1.5),
                ylim=(0, 1.05 * top),
            )
            axes.yaxis.set_major_formatter("{x:,.0f}")
            axes.locator_params(integer=True)
        rows[1].set_xlabel("step, with those of subgraphs" if nested else "operator")
        rows[1].xaxis.set_major_formatter(lambda place, _: "input" if place == -1 else f"{place:.0f}")
        swatch = require("matplotlib.patches", "plot").Patch
        labels = [
            "tensor, with its index",
            label_text(f"live at the peak, {peak.place}"),
            f"lower bound, {lower_bound_bytes:,} bytes",
        ]
        figure.legend([swatch(color=BLUE), swatch(color=ORANGE), bound], labels, loc="outside lower center", ncols=3)


def _label(allocation: Allocation, share_of_width: float) -> str:
    """The tensor's index, and its name if that fits in its rectangle."""
    named = label_text(f"{allocation.tensor}: {allocation.name}")
    return named if allocation.name and len(named) <= share_of_width * _CHARACTERS_ACROSS else str(allocation.tensor)
