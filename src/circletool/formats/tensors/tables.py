"""Reads tables of numbers: CSV, TSV and plain text, as programs, spreadsheets and serial logs write them."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from math import isinf, prod
from typing import Any

import numpy as np

from circletool.errors import InputError, advice, warn
from circletool.formats.tensors.conversion import described
from circletool.formats.tensors.shapes import for_count, pattern
from circletool.ir import Array, Shape, Tensor

_COMMENT = re.compile(
    r"/\*(?:[^*]++|\*(?!/))*+(?:\*/)?|//[^\n]*+|(?:^|(?<=\s))#(?![,;\t]|[A-Z/0]{3,}[!?]?[,;\t\n])[^\n]*+"
)
_NO_DATA = re.compile(r"""[\s,;"]*+|\s*+```\w*+\s*+|"?sep=."?\s*+""")
_INTEGER = re.compile(r"[+-]?\d{1,400}")
_HEX = re.compile(r"[+-]?0x[0-9a-f]{1,100}")
_FLOAT = re.compile(r"([+-]?(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d++)?)f?")
_NOT_FINITE = re.compile(r"[+-]?(?:nan|inf|infinity)")
_DECIMAL_COMMA = re.compile(r"[+-]?\d++,\d++(?:[eE][+-]?\d++)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_MEANT_AS_NUMBER = re.compile(r"[(\[]?[+-]?\.?\d|(?i:#?n/?a|null|none|#[a-z/0]++[!?])$")
_COMMA_HINT = "; if commas are decimal commas, write points"
_INDEX_HEADINGS = ("", "#", "index", "idx", "id", "row", "unnamed: 0")


@dataclass
class _Row:
    line: int
    cells: list[Any]
    has_trailing_separator: bool
    """Whether the line ends with a separator, as the lines of one long list do."""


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
    """The numbers of a text, without its comments, its headings and a labelled index column."""

    def __init__(self, text: str) -> None:
        lines = enumerate(_COMMENT.sub(lambda found: "\n" * found[0].count("\n"), text).split("\n"), 1)
        content = [(line, words) for line, words in lines if not _NO_DATA.fullmatch(words)]
        self._separator = _separator("\n".join(words for _, words in content[-2:]))
        rows = [_split(line, words, self._separator) for line, words in content]
        start = next((index for index, row in enumerate(rows) if not _is_heading(row, index)), len(rows))
        self._headings, self._rows = rows[:start], rows[start:]
        if not self._rows:
            raise InputError("it holds no numbers")
        self._read_decimal_commas()
        self._refuse_split_decimals()
        self._drop_labelled_index()
        for row in self._rows:
            row.cells = list(self._numbers(row))

    def samples(self, tensor: Tensor) -> Array:
        """One sample in each row."""
        self._require_even_rows(self._rows)
        self._warn_of_numbering(tensor)
        return np.array([row.cells for row in self._rows], object)

    def flat(self) -> Array:
        return np.array([value for row in self._rows for value in row.cells], object)

    def shaped(self, tensor: Tensor) -> Array:
        """The values in row-major order. Any uniform row length is accepted, unless it suggests a mistake."""
        values, height, width = self.flat(), len(self._rows), len(self._rows[0].cells)
        if not all(row.has_trailing_separator for row in self._rows[:-1]):
            self._require_even_rows(self._rows[:-1] if len(self._rows[-1].cells) < width else self._rows)
        shape, is_line = for_count(values.size, tensor), min(height, width) == 1
        lengths = _row_lengths(shape) if shape is not None and values.size == height * width else set()
        is_plain = shape is not None and (is_line or width in lengths)
        fits = is_plain or values.size == prod(tensor.shape)
        if not fits:
            self._refuse_index_row_or_column(tensor, height, width)
        if not is_plain and height in lengths:
            raise InputError(
                f"it has {height} rows of {width}, which looks transposed for {described(tensor)}; "
                f"write {width} rows of {height}, or all values in one row"
            )
        if shape is None or not fits:
            raise InputError(self._count_fault(values.size, tensor))
        if tensor.free_axes:
            self._warn_of_numbering(tensor)
        return values.reshape(shape)

    def _read_decimal_commas(self) -> None:
        cells = [(row.line, cell) for row in self._rows for cell in row.cells]
        commas = [(line, cell) for line, cell in cells if _DECIMAL_COMMA.fullmatch(cell)]
        if not commas:
            return
        if any("." in cell for _, cell in cells) or all(_MAYBE_THOUSANDS.fullmatch(cell) for _, cell in commas):
            line, cell = commas[0]
            raise InputError(
                f"line {line}: the comma in {cell[:40]!r} could be a decimal comma or a separator; "
                "write numbers as 1234.5"
            )
        for row in self._rows:
            row.cells = [cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell for cell in row.cells]

    def _refuse_split_decimals(self) -> None:
        """Refuse rows with more cells than headings, where decimal commas may have been read as separators."""
        named = max((len(row.cells) for row in self._headings), default=0)
        widest = max(self._rows, key=lambda row: len(row.cells))
        extra, fractions = len(widest.cells) - named, sum(cell.isdecimal() for cell in widest.cells[1:])
        is_split = self._separator == "," and 0 < extra <= min(named, fractions)
        if is_split and all(_INTEGER.fullmatch(cell) for row in self._rows for cell in row.cells):
            raise InputError(
                f"line {widest.line} has {len(widest.cells)} values, but the header names {named}{_COMMA_HINT}; "
                f"if line {self._headings[-1].line} is a title, start it with #"
            )

    def _drop_labelled_index(self) -> None:
        names = [row.cells[0] for row in self._headings if len(row.cells) == len(self._rows[0].cells) > 1]
        if names and (name := next(filter(None, names), "")).lower() in _INDEX_HEADINGS:
            dropped = [number(row.cells[0]) for row in self._rows]
            for row in self._rows:
                row.cells = row.cells[1:] or [""]
            if not _is_numbering(dropped):
                warn(f"the table's first column, headed {name!r}, is dropped as an index; if it is data, rename it")

    def _numbers(self, row: _Row) -> Iterator[int | float]:
        for column, cell in enumerate(row.cells, 1):
            if (value := number(cell)) is None:
                raise InputError(f"line {row.line}, value {column}: {self._cell_fault(cell, row)}")
            yield value

    def _cell_fault(self, cell: str, row: _Row) -> str:
        if not cell:
            return "it is empty"
        hint = ""
        if re.fullmatch(r"[+-]?[\d.,' ]++", cell):
            hint = "; use one separator, a decimal point and no thousands separator"
        elif re.fullmatch("[0-9a-fA-F]{2}", cell):
            hint = "; hex needs 0x"
        elif row is self._rows[0] and len(self._rows) > 1 and cell[0].isalpha():
            hint = "; if this line is a title or a header, start it with #"
        return f"{cell[:40]!r} is not a number{hint}"

    def _require_even_rows(self, rows: list[_Row]) -> None:
        first = self._rows[0]
        if odd := next((row for row in rows if len(row.cells) != len(first.cells)), None):
            hint = _COMMA_HINT * (self._separator == ",")
            raise InputError(
                f"line {odd.line} has {len(odd.cells)} values, but line {first.line} has {len(first.cells)}{hint}"
            )

    def _warn_of_numbering(self, tensor: Tensor) -> None:
        """Warn if the first row or column looks like an index, where the tensor's shape cannot rule that out."""
        if self._headings or len(self._rows) == 1:
            return
        first, column = self._rows[0], [row.cells[0] for row in self._rows]
        if _is_numbering(first.cells) and first.cells != [1] and isinstance(first.cells[0], int):
            warn(f"line {first.line} of the table is taken as data; if it numbers the columns, remove it")
        if len(first.cells) > 1 and pattern(tensor)[-1:] == (-1,) and _is_numbering(column):
            warn("the table's first column is taken as data; if it numbers the rows, remove it")

    def _refuse_index_row_or_column(self, tensor: Tensor, height: int, width: int) -> None:
        """Refuse a table that would fit without a first column or row that looks like an index."""
        size = prod(tensor.shape)
        rest_fits = height * (width - 1) == size or (width > 2 and tensor.shape[-1:] == (width - 1,))
        if min(height, width) > 1 and rest_fits and _is_numbering([row.cells[0] for row in self._rows]):
            raise InputError("it has one column too many, and the first looks like an index; remove that column")
        if height > 1 and (height - 1) * width == size and _is_numbering(self._rows[0].cells):
            raise InputError(f"it has one row too many, and line {self._rows[0].line} looks like a header; remove it")

    def _count_fault(self, count: int, tensor: Tensor) -> str:
        size, height = prod(tensor.shape), len(self._rows)
        layout = f" in {height} rows" * (1 < height < count)
        hint = ""
        if self._separator == "," and height < count <= 2 * height and for_count(height, tensor) is not None:
            hint = _COMMA_HINT
        elif height > 1 and count == height * size:
            hint = advice("--batch", "; add --batch if each row is a sample")
        elif count < size and self._headings:
            hint = f"; line {self._headings[-1].line} was taken as a header"
        return f"it holds {count} values{layout}, but {described(tensor)} takes {_expected_count(tensor)}{hint}"


def _expected_count(tensor: Tensor) -> str:
    """Describe how many values a table for this tensor must hold."""
    sizes = pattern(tensor)
    if -1 not in sizes:
        return str(prod(sizes))
    if sizes.count(-1) > 1:
        return f"{prod(tensor.shape)} from a table; to set several dynamic dimensions, use JSON or .npy"
    if (multiple := -prod(sizes)) == 1:
        return "one row or one column"
    return f"a multiple of {multiple}, in one row, one column or rows as long as its own"


def _separator(text: str) -> str:
    """Detect the separator from the last lines, which are data. Semicolons and tabs take precedence over commas."""
    text = "\n".join(line.strip() for line in text.split("\n"))
    if ";" in text:
        return ";"
    if re.search(r"[^,\s] *+\t[ \t]*+[^,\s]", text):
        return "\t"
    return "," if "," in text else " "


def _split(line: int, text: str, separator: str) -> _Row:
    if separator == " ":
        return _Row(line, [cell.strip('"') for cell in text.split()], has_trailing_separator=False)
    try:
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"line {line}: {error}") from None
    cells = [cell.strip() for cell in cells]
    has_trailing_separator = not cells[-1]
    while len(cells) > 1 and not cells[-1]:
        cells.pop()
    return _Row(line, cells, has_trailing_separator)


def _is_heading(row: _Row, index: int) -> bool:
    """A heading has only words, or is the row of column numbers that pandas writes after an empty first cell."""
    if index == 0 and row.cells[0] == "" and row.cells[1:] == [str(column) for column in range(len(row.cells) - 1)]:
        return True
    return not any(_MEANT_AS_NUMBER.match(cell) or number(cell) is not None for cell in row.cells)


def _is_numbering(values: list[Any]) -> bool:
    return values[0] in (0, 1) and values == list(range(int(values[0]), int(values[0]) + len(values)))


def _row_lengths(shape: Shape) -> set[int]:
    return {prod(shape[axis:]) for axis in range(len(shape))}
