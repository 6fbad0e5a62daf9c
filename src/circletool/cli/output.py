"""Printing. Control characters in users' text, such as tensor names, are escaped here.

Output fits the terminal, or $COLUMNS. Piped tables are never truncated, so that `grep` finds whole names.
"""

import json
import math
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import typer

if TYPE_CHECKING:
    from circletool.inference.findings import Finding

_GAP = "  "
_DEFAULT_WIDTH = 80
_MIN_TRUNCATED_WIDTH = 16
_MAX_COLUMN_WIDTH = 40
# Python calls these unprintable, but French, Persian, Indic and East Asian text needs its spaces and joiners.
_PARTS_OF_WORDS = "\u00a0\u200c\u200d\u202f\u3000"
_LONGEST_NAME = 60
# Converters join the names of fused operators, with no spaces, into names of hundreds of characters.
_LONG_NAME = re.compile(rf"(?<=')[^'\s]{{{_LONGEST_NAME + 1},}}(?=')")


def printable(text: str) -> str:
    """`text` with control characters and undecodable bytes written as escape sequences."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in _PARTS_OF_WORDS else ascii(c)[1:-1] for c in text)


def prose(text: str) -> str:
    """`text` with each long quoted name cut in the middle. Tables and JSON have the whole names."""
    return _LONG_NAME.sub(lambda name: _truncated(name[0], _LONGEST_NAME), printable(text))


def report(level: str, message: str) -> None:
    """One line on standard error, such as `warning: ...`."""
    print(f"{level}: {prose(message)}", file=sys.stderr)


def print_line(text: str = "") -> None:
    print(printable(text))


def print_findings(findings: Iterable["Finding"]) -> None:
    for finding in findings:
        print(prose(f"{finding.severity}: {finding} [{finding.code}]"))


def print_heading(text: str) -> None:
    print(heading(text))


def heading(text: str) -> str:
    return _bold(printable(text))


def print_json(document: Any) -> None:
    """Strict JSON. Dataclasses and NumPy values are converted; "NaN", "Infinity" and "-Infinity" are strings."""
    print(_indented(_json_compatible(document), "\n"))


def json_line(document: Any) -> str:
    return json.dumps(_json_compatible(document))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A header that starts with ">" aligns its column right. Only the last column is truncated; put names there.

    A header that starts with "<" keeps its column whole, for words that the reader needs.
    """
    print("\n".join(table_lines(headers, rows)))


def table_lines(headers: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> list[str]:
    """The header's line, then one for each row."""
    right = [header.startswith(">") for header in headers]
    cells = [[header.lstrip("<>") for header in headers], *([printable(str(c)) for c in row] for row in rows)]
    widths = [min(max(map(_display_width, column)), _MAX_COLUMN_WIDTH) for column in zip(*cells, strict=True)]
    limit = _columns()
    lines = []
    for row in cells:
        *front, last = (_pad(*cell) for cell in zip(row, widths, right, strict=True))
        start = indent + "".join(cell + _GAP for cell in front)
        last = last.rstrip()
        if limit and not headers[-1].startswith(("<", ">")):
            last = _truncated(last, max(limit - _display_width(start), _MIN_TRUNCATED_WIDTH))
        lines.append((start + last).rstrip())
    lines[0] = _bold(lines[0])
    return lines


def wrapped(items: Iterable[str], first: str = "", rest: str | None = None, separator: str = ", ") -> list[str]:
    """`items` on as few lines as they fit, none of them split; `first` and `rest` go before the lines."""
    if not (items := list(items)):
        return []
    width = _columns() or _DEFAULT_WIDTH
    rest = " " * len(first) if rest is None else rest
    mark = separator.rstrip()
    lines: list[str] = []
    for item in map(printable, items):
        if not lines:
            lines.append(first + item)
        elif _display_width(lines[-1] + separator + item + mark) <= width:
            lines[-1] += separator + item
        else:
            lines[-1] += mark
            lines.append(rest + item)
    return lines


def fitted(text: str) -> str:
    """One line of prose, whose quoted name is cut in the middle if the terminal is too narrow for it."""
    limit = _columns()
    if not (limit and (parts := re.fullmatch(r"""(.*?['"])(.+)(['"].*)""", printable(text)))):
        return prose(text)
    before, name, after = parts.groups()
    room = min(limit - _display_width(before + after), _LONGEST_NAME)
    return before + _truncated(name, max(room, _MIN_TRUNCATED_WIDTH)) + after


def element_text(value: object) -> str:
    """The text for one element of a tensor."""
    return ascii(value)[1:] if isinstance(value, bytes) else str(value)


def type_text(dtype: str, shape: Sequence[int]) -> str:
    return f"{dtype}[{','.join(map(str, shape))}]"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@contextmanager
def progress_bar(total: int, unit: str) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the bar by a count. The bar is drawn on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(unit, total=total)
        yield lambda done: bar.advance(task, done)


def _columns() -> int:
    """The terminal's width, or 0 if there is no limit."""
    return shutil.get_terminal_size((0, 0)).columns


def _bold(text: str) -> str:
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or not sys.stdout.isatty()
    return text if plain else typer.style(text, bold=True)


def _display_width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _pad(text: str, width: int, right: bool) -> str:
    padding = " " * (width - _display_width(text))
    return padding + text if right else text + padding


def _truncated(text: str, width: int) -> str:
    """Truncate in the middle, because generated names differ at both ends."""
    cut, kept = text, width - len("...")
    while _display_width(cut) > width:
        cut = f"{text[: kept // 2]}...{text[kept // 2 - kept :]}"
        kept -= 1
    return cut


def _indented(value: Any, margin: str) -> str:
    """Indent JSON as `indent=2` does, except that a list of numbers or strings stays on one line."""
    inner = margin + "  "
    if isinstance(value, dict) and value:
        entries = (f"{inner}{json.dumps(key)}: {_indented(item, inner)}" for key, item in value.items())
        return "{" + ",".join(entries) + margin + "}"
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        return "[" + ",".join(inner + _indented(item, inner) for item in value) + margin + "]"
    return json.dumps(value)


def _json_compatible(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if isinstance(value, list | tuple):
        return [_json_compatible(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): _json_compatible(item) for key, item in value.items()}
    if is_dataclass(value):
        return {field.name: _json_compatible(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, np.ndarray | np.generic):
        # Print the shortest decimal that round-trips to the same float32, rather than 17 digits.
        return _json_compatible((value.astype(str).astype(float) if value.dtype == np.float32 else value).tolist())
    if isinstance(value, complex):
        return _json_compatible([value.real, value.imag])
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else os.fspath(value)
