"""Splits a text table into rows of cells, and finds the rows and columns that hold the data."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from itertools import chain, islice
from math import isinf
from typing import NamedTuple

from circletool.errors import InputError, warn
from circletool.formats.tensors.columns import Columns

_COMMENT = re.compile(
    r"/\*(?:[^*]++|\*(?!/))*+(?:\*/|\Z(?P<unclosed>))|//.*+"
    r"|#(?<!\S#)(?![,;\t]|[A-Z/0]{3,}[!?]?(?:[,;\t\n]|\Z)|(?<![^\n]#)(?![-+.\d])[^\s,;]*+[,;\t]).*+"
)
"""A # that may start a cell, as in a spreadsheet's #N/A, is left to `_is_comment`. One before a number may not."""
_EMPTY = re.compile(r"""[\s,;"]*+|"?sep=."?\s*+""")
_MEANT_AS_NUMBER = re.compile(r"[(\[]?[+-]?\.?\d|(?i:#?n/?a|null|none|ovf|#[a-z/0]++[!?])$")
_INDEX_HEADINGS = ("", "#", "index", "idx", "id", "row", "unnamed: 0")
_MOST_LINES_ABOVE_HEADER = 10_000
_MOST_SUMMARY_ROWS = 6
COMMA_HINT = "; if commas are decimal commas, write points"


class Row(NamedTuple):
    line: int
    cells: list[str]
    length: int
    """The number of cells with the empty ones at the end, which `cells` leaves out. A blank line has none."""


class _Content(IntEnum):
    NOTHING, WORDS, DIGITS = range(3)


class _Summary:
    """Notices last rows such as "Total", in which a column that is no data loses its digits or becomes empty."""

    def __init__(self) -> None:
        self._changes: list[tuple[int, _Content]] = []
        self._last_line = 0

    def see(self, line: int, cell: str) -> None:
        content = _Content.DIGITS if any(map(str.isdigit, cell)) else _Content.WORDS if cell else _Content.NOTHING
        if not self._changes or self._changes[-1][1] is not content:
            self._changes.append((line, content))
        self._last_line = line

    def first_line(self) -> int | None:
        if len(self._changes) != 2:
            return None
        (start, usual), (line, final) = self._changes
        follows_data, is_short = line - start > 1, self._last_line - line < _MOST_SUMMARY_ROWS
        return line if final < usual and follows_data and is_short else None


def number(cell: str) -> int | float | None:
    """A decimal or hex integer, a float with or without C's suffix, true or false."""
    if "_" not in (word := cell.lower()):
        with suppress(ValueError):
            return int(word, 16 if "0x" in word else 10)
        with suppress(ValueError):
            value = float(word if "n" in word else word.removesuffix("f"))
            return None if isinf(value) and "inf" not in word else value
    return {"true": 1, "false": 0}.get(word)


class Rows:
    """The rows of data, which are read once. If `counted`, no fixed size would show that one is missing."""

    def __init__(self, text: str, columns: Columns, counted: bool) -> None:
        text = text if columns else _COMMENT.sub(_blanked, text)
        self.separator = separator_of(text)
        self.headings: list[Row] = []
        rows = split_rows(text, self.separator)
        if columns.has_names:
            self.separator, header = _header(text, self.separator, columns)
            self.headings, rows = [header], islice(split_rows(text, self.separator), header.line, None)
        first, rows = self._after_headings(row for row in rows if not _is_comment(row, self.separator))
        if columns:
            header = next((row for row in self.headings if not columns.missing(row.cells)), first)
            rows = self._chosen(rows, header, columns)
        else:
            self._refuse_short_header(first)
        names = [heading.cells[0] for heading in self.headings if len(heading.cells) == len(first.cells) > 1]
        if names and not columns.ranges and (name := next(filter(None, names), "")).lower() in _INDEX_HEADINGS:
            rows = rows if columns.label in (name, "@1") else _without_index(rows, name)
        self.data = self._counted(rows) if counted else (row for row in rows if row.cells)

    def uneven(self, odd: Row, first: Row) -> InputError:
        counts = f"line {odd.line} has {len(odd.cells)} values, but line {first.line} has {len(first.cells)}"
        return InputError(counts + COMMA_HINT * (self.separator == ","))

    def _chosen(self, rows: Iterator[Row], header: Row, columns: Columns) -> Iterator[Row]:
        positions = columns.positions(header.cells)
        unchosen, summary = next((at for at in range(len(header.cells)) if at not in positions), None), _Summary()
        for row in rows:
            if row.cells and (len(row.cells) > header.length or row.length < len(header.cells)):
                raise self.uneven(row, header)
            cells = row.cells + [""] * row.length
            if row.cells and unchosen is not None:
                summary.see(row.line, cells[unchosen])
            yield Row(row.line, row.cells and columns.without_label([cells[at] for at in positions]), row.length)
        if line := summary.first_line():
            warn(f"from line {line} on, the table looks like a summary; it is read as data, so remove it if it is")

    def _after_headings(self, rows: Iterator[Row]) -> tuple[Row, Iterator[Row]]:
        """The first row of data, and all rows that follow the last heading."""
        empty: list[Row] = []
        for row in rows:
            if not row.cells:
                empty.append(row)
            elif _is_heading(row, is_first=not self.headings):
                self.headings.append(row)
                empty.clear()
            else:
                return row, chain(empty, [row], rows)
        raise InputError("it holds no numbers")

    def _refuse_short_header(self, first: Row) -> None:
        """R writes no heading over its row names, and decimal commas that are read as separators add cells too."""
        named = max((len(row.cells) for row in self.headings), default=0)
        extra, whole = len(first.cells) - named, [cell.lstrip("+-").isdecimal() for cell in first.cells]
        may_be_split = self.separator == "," and all(whole)
        # Any title splits at its spaces, so there only R's first row number shows a header.
        is_title = first.cells[0] != "1" if self.separator == " " else named == 1 and not whole[0]
        if 0 < extra <= (named if may_be_split else min(named, 1)) and not is_title:
            raise InputError(
                f"line {first.line} has {len(first.cells)} values, but the header names {named}"
                f"{COMMA_HINT * may_be_split}; if the first column numbers the rows, give it the heading 'index'; "
                f"if line {self.headings[-1].line} is a title, start it with #"
            )

    def _counted(self, rows: Iterator[Row]) -> Iterator[Row]:
        """The rows with cells. None that could stand for a sample is skipped in silence."""
        empty = gap = blank = width = 0
        for row in rows:
            if not row.cells:
                empty, gap = empty or row.line * bool(row.length), gap or row.line * bool(width)
            elif empty:
                raise InputError(f"line {empty}: every cell is empty; fill the row or remove it")
            else:
                blank, width = gap, len(row.cells)
                yield row
        if blank and width == 1:
            warn(f"line {blank} of the table is blank and is skipped; if it is a missing value, fill it in")
        if empty:
            warn(f"the table's rows from line {empty} on are empty, and are skipped")
        for place, (line, cells, _) in enumerate(row for row in self.headings if len(row.cells) >= width):
            if place or len(set(cells)) == 1 < len(cells):
                warn(f"line {line} of the table holds no number and is skipped; if it is a heading, start it with #")


def separator_of(text: str) -> str:
    """Detect the separator from the last lines, which are data. Semicolons and tabs take precedence over commas."""
    lines = (line.strip() for line in text.rstrip().rsplit("\n", 99) if not _EMPTY.fullmatch(line))
    text = "\n".join([line for line in lines if not line.startswith("#")][-2:])
    if ";" in text:
        return ";"
    if re.search(r"[^,\s] *+\t[ \t]*+[^,\s]", text):
        return "\t"
    return "," if "," in text else " "


def split_rows(text: str, separator: str) -> Iterator[Row]:
    lines = re.finditer(r"(?m)^.*+", text.rstrip("\n "))
    return (_split(line, found[0], separator) for line, found in enumerate(lines, 1))


def _header(text: str, likely: str, columns: Columns) -> tuple[str, Row]:
    """The first row with the columns. Names overrule a separator that is only in a cell's text."""
    for separator in dict.fromkeys([likely, *",;\t"]):
        for line, cells, length in islice(split_rows(text, separator), _MOST_LINES_ABOVE_HEADER):
            if cells and not columns.missing(cells := [cells[0].removeprefix("# "), *cells[1:]]):
                return separator, Row(line, cells, length)
    raise columns.not_found(max((row.cells for row in islice(split_rows(text, likely), 100)), key=len))


def _without_index(rows: Iterator[Row], heading: str) -> Iterator[Row]:
    expected: tuple[int, ...] = (0, 1)
    for row in rows:
        if row.cells and expected and not (expected := tuple(n + 1 for n in expected if row.cells[0] == str(n))):
            warn(f"the table's first column, headed {heading!r}, is dropped as an index; if it is data, rename it")
        yield Row(row.line, row.cells[1:] or [""], row.length - 1) if row.cells else row


def _split(line: int, text: str, separator: str) -> Row:
    if _EMPTY.fullmatch(text):
        return Row(line, [], int(bool(text.strip(" " if separator == "\t" else None)) and "=" not in text))
    words = " ".join(text.split()) if separator == " " else text
    try:
        cells = list(map(str.strip, next(csv.reader([words], delimiter=separator, skipinitialspace=True))))
    except csv.Error as error:
        raise InputError(f"line {line}: {error}") from None
    length = len(cells)
    while len(cells) > 1 and not cells[-1]:
        cells.pop()
    return Row(line, cells, length)


def _is_heading(row: Row, is_first: bool) -> bool:
    """A heading has only words, or is the row of column numbers that pandas writes after an empty first cell."""
    if is_first and row.cells == ["", *map(str, range(len(row.cells) - 1))]:
        return True
    return not any(_MEANT_AS_NUMBER.match(cell) or number(cell) is not None for cell in row.cells)


def _is_comment(row: Row, separator: str) -> bool:
    """A spreadsheet's error, such as #NV, starts as a comment does. A lone # heads an index."""
    first = row.cells[0] if row.cells else ""
    if not first.startswith(("#", "//")) or _MEANT_AS_NUMBER.match(first) or (first == "#" and separator != " "):
        return False
    if row.cells[1:] and (row.cells[-1].startswith("#") or any(number(cell) is not None for cell in row.cells)):
        warn(f"line {row.line} of the table is skipped as a comment")
    return True


def _blanked(comment: re.Match[str]) -> str:
    return comment[0] if comment.lastgroup == "unclosed" else "\n" * comment[0].count("\n")
