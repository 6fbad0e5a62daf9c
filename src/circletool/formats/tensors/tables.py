"""Splits a text table into rows of numbers: CSV, TSV and plain text, as programs, spreadsheets and logs write them."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from math import isinf
from typing import NamedTuple

import numpy as np

from circletool.errors import InputError, advice, warn
from circletool.formats.tensors.columns import Columns
from circletool.ir import Array

_COMMENT = re.compile(
    r"/\*(?:[^*]++|\*(?!/))*+(?:\*/)?|//.*+|#(?<!\S#)(?![,;\t]|[A-Z/0]{3,}[!?]?(?:[,;\t\n]|\Z)).*+",
)
_EMPTY = re.compile(r"""[\s,;"]*+|"?sep=."?\s*+""")
_INTEGER = re.compile(r"[+-]?\d{1,400}")
_HEX = re.compile(r"[+-]?0x[0-9a-f]{1,100}")
_FLOAT = re.compile(r"([+-]?(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d++)?)f?")
_NOT_FINITE = re.compile(r"[+-]?(?:nan|inf|infinity)")
_DECIMAL_COMMA = re.compile(r"[+-]?\d++,\d++(?:[eE][+-]?\d++)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_MEANT_AS_NUMBER = re.compile(r"[(\[]?[+-]?\.?\d|(?i:#?n/?a|null|none|ovf|#[a-z/0]++[!?])$")
_INDEX_HEADINGS = ("", "#", "index", "idx", "id", "row", "unnamed: 0")
COMMA_HINT = "; if commas are decimal commas, write points"


class Row(NamedTuple):
    line: int
    cells: list[str]
    length: int
    """The number of cells with the empty ones at the end, which `cells` leaves out."""


def number(cell: str) -> int | float | None:
    word = cell.lower()
    if _INTEGER.fullmatch(word):
        return int(word)
    if match := _FLOAT.fullmatch(word):
        return None if isinf(value := float(match[1])) else value
    if _HEX.fullmatch(word):
        return int(word, 16)
    return float(word) if _NOT_FINITE.fullmatch(word) else {"true": 1, "false": 0}.get(word)


class Table:
    """The data rows of a text, without its comments, its headings and a labelled index column. It is read once."""

    def __init__(self, text: str, columns: Columns) -> None:
        text = text if columns else _COMMENT.sub(lambda found: "\n" * found[0].count("\n"), text)
        self.separator = _separator(text)
        self._is_chosen = bool(columns)
        self.headings: list[Row] = []
        self._comma: tuple[int, str] | None = None
        self._has_points = self._has_clear_commas = False
        lines = enumerate((found[0] for found in re.finditer(r"(?m)^.*+", text.rstrip("\n "))), 1)
        rows = (_split(line, words, self.separator) for line, words in lines)
        self._rows = self._chosen(rows, columns) if columns else self._unlabelled(rows)

    def rows(self, counts_rows: bool) -> Iterator[Row]:
        """If `counts_rows`, no fixed size shows that a row is missing, so no row is skipped in silence."""
        empty = blank = first = None
        warned = False
        for row in self._rows:
            if not row.cells:
                empty, blank = empty or (row if row.length else None), blank or (row if first else None)
                continue
            if empty and counts_rows:
                raise InputError(f"line {empty.line}: every cell is empty; fill the row or remove it")
            if blank and counts_rows and len(row.cells) == 1 and not warned:
                warn(f"line {blank.line} of the table is blank and is skipped; if it is a missing value, fill it in")
                warned = True
            first = first or row
            yield row
        if not first:
            raise InputError("it holds no numbers")
        if empty and counts_rows:
            warn(f"the table's rows from line {empty.line} on are empty, and are skipped")
        wide = [row for row in self.headings if len(row.cells) >= len(first.cells)]
        for row in wide if counts_rows else ():
            if row is not wide[0] or len(set(row.cells)) == 1 < len(row.cells):
                warn(
                    f"line {row.line} of the table holds no number and is skipped; if it is a heading, start it with #"
                )

    def numbers(self, rows: Sequence[Row]) -> Array:
        """The values of `rows`, flat. Python objects stand in where float64 could round an integer."""
        cells = [cell for row in rows for cell in row.cells]
        joined = "".join(cells)
        self._has_points |= "." in joined
        if re.fullmatch("[-+.0-9eE]*+", joined):
            with suppress(ValueError):
                if np.abs(values := np.array(cells, np.float64)).max() < 2**53:
                    return values if re.search("[.eE]", joined) else values.astype(np.int64)
        return np.array([self._number(row, column) for row in rows for column in range(len(row.cells))], object)

    def uneven(self, odd: Row, first: Row) -> InputError:
        hint = COMMA_HINT * (self.separator == ",")
        return InputError(
            f"line {odd.line} has {len(odd.cells)} values, but line {first.line} has {len(first.cells)}{hint}"
        )

    def refuse_doubtful_commas(self) -> None:
        """Call this after the last `numbers`, since any cell may settle what a comma means."""
        if self._comma and (self._has_points or not self._has_clear_commas):
            line, cell = self._comma
            raise InputError(
                f"line {line}: the comma in {cell[:40]!r} could be a decimal comma or a separator; "
                "write numbers as 1234.5"
            )

    def _number(self, row: Row, column: int) -> int | float:
        if _DECIMAL_COMMA.fullmatch(cell := row.cells[column]):
            self._comma = self._comma or (row.line, cell)
            self._has_clear_commas |= not _MAYBE_THOUSANDS.fullmatch(cell)
            cell = cell.replace(",", ".")
        if (value := number(cell)) is not None:
            return value
        is_first = bool(self.headings) and row.line == self.headings[-1].line + 1 and not self._is_chosen
        hint = advice("--columns", "; --columns chooses the columns that hold the data") * is_first
        if re.fullmatch(r"[+-]?[\d.,' ]++", cell):
            hint = "; use one separator, a decimal point and no thousands separator"
        elif re.fullmatch("[0-9a-fA-F]{2}", cell):
            hint = "; hex needs 0x"
        elif not self.headings and row.line < 4 and cell[:1].isalpha():
            hint = "; if this line is a title or a header, start it with #"
        fault = f"{cell[:40]!r} is not a number{hint}" if cell else "it is empty"
        raise InputError(f"line {row.line}, value {column + 1}: {fault}")

    def _after_headings(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Collect the headings, and yield all that follows the last of them."""
        skipped: list[Row] = []
        for row in rows:
            if row.cells and not _is_heading(row, is_first=not self.headings):
                yield from chain(skipped, [row], rows)
            elif row.cells:
                self.headings.append(row)
                skipped.clear()
            else:
                skipped.append(row)

    def _chosen(self, rows: Iterator[Row], columns: Columns) -> Iterator[Row]:
        if not (header := next((row for row in rows if row.cells and columns.find(row.cells)), None)):
            raise columns.not_found()
        self.headings += [header] * columns.has_names
        is_data = False
        for row in rows if columns.has_names else chain([header], rows):
            fits = len(row.cells) <= header.length and row.length >= len(header.cells)
            if not row.cells:
                yield row
            elif row.cells[0].startswith(("#", "//")) and not _MEANT_AS_NUMBER.match(row.cells[0]):
                if fits:
                    warn(f"line {row.line} of the table is skipped as a comment")
            elif not is_data and _is_heading(row, is_first=False):
                self.headings.append(row)
            elif fits:
                is_data, cells = True, row.cells + [""] * (row.length - len(row.cells))
                columns.keep_label(cells)
                yield Row(row.line, columns.values(cells), row.length)
            else:
                raise self.uneven(row, header)

    def _unlabelled(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Drop a first column whose heading says that it is an index."""
        name, is_first = None, True
        expected: tuple[str, ...] = ("0", "1")
        for row in self._after_headings(rows):
            if row.cells and is_first:
                self._refuse_short_header(row)
                names = [head.cells[0] for head in self.headings if len(head.cells) == len(row.cells) > 1]
                name, is_first = next(filter(None, names), "") if names else None, False
            if not row.cells or name is None or name.lower() not in _INDEX_HEADINGS:
                yield row
                continue
            if expected and row.cells[0] not in expected:
                warn(f"the table's first column, headed {name!r}, is dropped as an index; if it is data, rename it")
            expected = (str(int(row.cells[0]) + 1),) if row.cells[0] in expected else ()
            yield Row(row.line, row.cells[1:] or [""], row.length - 1)

    def _refuse_short_header(self, first: Row) -> None:
        """R writes no heading over its row names, and decimal commas that are read as separators add cells too."""
        named = max((len(row.cells) for row in self.headings), default=0)
        extra, whole = len(first.cells) - named, [bool(_INTEGER.fullmatch(cell)) for cell in first.cells]
        may_be_split = self.separator == "," and all(whole)
        is_title = (named == 1 or self.separator == " ") and not whole[0]
        if 0 < extra <= (named if may_be_split else min(named, 1)) and not is_title:
            raise InputError(
                f"line {first.line} has {len(first.cells)} values, but the header names {named}"
                f"{COMMA_HINT * may_be_split}; if the first column numbers the rows, give it the heading 'index'; "
                f"if line {self.headings[-1].line} is a title, start it with #"
            )


def _separator(text: str) -> str:
    """Detect the separator from the last lines, which are data. Semicolons and tabs take precedence over commas."""
    text = "\n".join([line.strip() for line in text.rstrip().rsplit("\n", 99) if not _EMPTY.fullmatch(line)][-2:])
    if ";" in text:
        return ";"
    if re.search(r"[^,\s] *+\t[ \t]*+[^,\s]", text):
        return "\t"
    return "," if "," in text else " "


def _split(line: int, text: str, separator: str) -> Row:
    """A blank line has no cells and the length 0, and a row of empty cells has no cells."""
    if _EMPTY.fullmatch(text):
        return Row(line, [], int(bool(text.strip(" " if separator == "\t" else None)) and "=" not in text))
    if separator == " ":
        cells = [cell.strip('"') for cell in text.split()]
        return Row(line, cells, len(cells))
    try:
        cells = (
            next(csv.reader([text], delimiter=separator, skipinitialspace=True))
            if '"' in text
            else text.split(separator)
        )
    except csv.Error as error:
        raise InputError(f"line {line}: {error}") from None
    length = len(cells := list(map(str.strip, cells)))
    while len(cells) > 1 and not cells[-1]:
        cells.pop()
    return Row(line, cells, length)


def _is_heading(row: Row, is_first: bool) -> bool:
    """A heading has only words, or is the row of column numbers that pandas writes after an empty first cell."""
    if is_first and row.cells == ["", *map(str, range(len(row.cells) - 1))]:
        return True
    return not any(_MEANT_AS_NUMBER.match(cell) or number(cell) is not None for cell in row.cells)
