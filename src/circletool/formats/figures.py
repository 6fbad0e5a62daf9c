"""Writes figures as PNG or SVG, all in one style."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from warnings import catch_warnings, filterwarnings

from circletool.errors import InputError
from circletool.extras import require
from circletool.formats.files import PathLike, replacing

BLUE, ORANGE, GREY = "#4477aa", "#ee7733", "#555555"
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


def label_text(text: str) -> str:
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[: _LONGEST_LABEL + 1])
    return shown if len(text) <= _LONGEST_LABEL else f"{shown}..."


def require_picture(path: PathLike) -> str:
    """The picture's format. Call it before long work, since it refuses what `new_figure` would."""
    form = Path(path).suffix.lower()[1:]
    if form not in ("png", "svg"):
        raise InputError(f"{path}: a picture's suffix must be .png or .svg")
    require("matplotlib", "plot")
    return form


@contextmanager
def new_figure(path: PathLike, width: float, height: float) -> Iterator[Any]:
    """A figure of this size in inches, saved when the block ends. It needs no display."""
    form = require_picture(path)
    with require("matplotlib", "plot").rc_context(_STYLE), catch_warnings():
        filterwarnings("ignore", "Glyph .* missing")
        figure = require("matplotlib.figure", "plot").Figure(figsize=(width, height), dpi=120, layout="constrained")
        yield figure
        with replacing(path) as file:
            figure.savefig(file, format=form, metadata={"Date": None} if form == "svg" else None)


@contextmanager
def two_panels(path: PathLike) -> Iterator[tuple[Any, Any]]:
    """A figure and its two rows."""
    with new_figure(path, 10, 6.5) as figure:
        yield figure, figure.subplots(2, sharex=True)
