"""Reads the numbers of a text table as one tensor or as a data set, and refuses a layout that suggests a mistake."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from math import prod

import numpy as np

from circletool.errors import InputError, advice, warn
from circletool.formats.tensors.rows import COMMA_HINT, Row, Rows, number
from circletool.formats.tensors.shapes import for_count, one_sample, pattern
from circletool.ir import Array, Tensor

_BLOCK_CELLS = 2**15
_DECIMAL_COMMA = re.compile(r"[+-]?\d++,\d++(?:[eE][+-]?\d++)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class Table(Rows):
    """Rows as numbers. Whether a comma in a cell is a decimal comma is known only after the last of them."""

    _first_comma = ""
    _has_points = _has_clear_commas = False

    def blocks(self, tensor: Tensor) -> Iterator[tuple[list[int], Array]]:
        """Yield blocks with a sample in each row, each with the line numbers of its rows."""
        rows = chain([first := next(self.data)], self.data)
        while block := list(islice(rows, _BLOCK_CELLS // len(first.cells) + 1)):
            self._require_even(first, block)
            values = self._numbers(block).reshape(len(block), -1)
            if block[0] is first:
                self._warn_of_numbering(block, tensor)
            yield [row.line for row in block], values
        self._refuse_doubtful_commas()

    def whole(self, tensor: Tensor | None) -> Array:
        """The values in the tensor's shape, or flat without a tensor."""
        rows = list(self.data)
        values, height, width = self._numbers(rows), len(rows), len(rows[0].cells)
        self._refuse_doubtful_commas()
        if tensor is None:
            return values
        # The lines of one long list end with a separator, and may have any length, if the size is the declared one.
        if tensor.dynamic_axes and values.size != prod(tensor.shape):
            self._require_even(rows[0], rows)
        elif any(row.length == len(row.cells) for row in rows[:-1]):
            self._require_even(rows[0], rows[:-1] if len(rows[-1].cells) < width else rows)
        if min(height, width) > 1 and values.size == height * width:
            values = values.reshape(height, width)
        shape = for_count(values.size, tensor)
        # A row may hold any trailing axes. At the declared size it may have any length, unless a column holds them.
        lengths = {prod(shape[axis:]) for axis in range(len(shape))} if shape and values.ndim == 2 else set()
        if not (shape and (width in lengths or (shape == tensor.shape and height not in lengths))):
            shape = one_sample(values.shape, tensor, self._hint(rows, values.size, tensor, height in lengths))
        if tensor.dynamic_axes:
            self._warn_of_numbering(rows, tensor)
        return values.reshape(shape)

    def _hint(self, rows: Sequence[Row], count: int, tensor: Tensor, is_swapped: bool) -> str:
        height, size = len(rows), prod(tensor.shape)
        if self.separator == "," and height < count <= 2 * height and for_count(height, tensor) and not is_swapped:
            return COMMA_HINT
        if count > size and not self.headings and (doubt := _numbering(rows, in_column=True)):
            return f"; {doubt}"
        if tensor.shape and count > size > len(rows[0].cells) == tensor.shape[-1]:
            return advice("--stream", "; --stream --hop N cuts a long signal into windows")
        if is_swapped or not self.headings:
            return "; it looks transposed" * is_swapped
        if count < size:
            return f"; line {self.headings[-1].line} was taken as a header"
        return advice("--columns", "; --columns chooses some of its columns") * (count != height * size)

    def _warn_of_numbering(self, rows: Sequence[Row], tensor: Tensor) -> None:
        """For a table whose size cannot show that a row or a column is none of the data."""
        if not self.headings and (doubt := _numbering(rows, in_column=pattern(tensor)[-1:] == (-1,))):
            warn(f"{doubt}; it is taken as data, so remove it if that is wrong")

    def _require_even(self, first: Row, rows: Sequence[Row]) -> None:
        if odd := next((row for row in rows if len(row.cells) != len(first.cells)), None):
            raise self.uneven(odd, first)

    def _numbers(self, rows: Sequence[Row]) -> Array:
        """The values of `rows`, flat. Python objects stand in where float64 could round an integer."""
        cells = [cell for row in rows for cell in row.cells]
        joined = "".join(cells)
        self._has_points |= "." in joined
        if re.fullmatch("[-+.0-9eE]*+", joined):
            with suppress(ValueError):
                if np.abs(values := np.array(cells, np.float64)).max() < 2**53:
                    return values if re.search("[.eE]", joined) else values.astype(np.int64)
        return np.array([self._number(row, column) for row in rows for column in range(len(row.cells))], object)

    def _number(self, row: Row, column: int) -> int | float:
        if _DECIMAL_COMMA.fullmatch(cell := row.cells[column]):
            self._first_comma = self._first_comma or f"line {row.line}: the comma in {cell[:40]!r}"
            self._has_clear_commas |= not _MAYBE_THOUSANDS.fullmatch(cell)
            cell = cell.replace(",", ".")
        if (value := number(cell)) is not None:
            return value
        hint = advice("--columns", "; --columns chooses the columns that hold the data") * bool(self.headings)
        if re.fullmatch(r"[+-]?[\d.,' ]++", cell):
            hint = "; use one separator, a decimal point and no thousands separator"
        elif re.fullmatch("[0-9a-fA-F]{2}", cell):
            hint = "; hex needs 0x"
        elif not self.headings and row.line < 4 and cell[:1].isalpha():
            hint = "; if this line is a title or a header, start it with #"
        fault = f"{cell[:40]!r} is not a number{hint}" if cell else "it is empty"
        raise InputError(f"line {row.line}, value {column + 1}: {fault}")

    def _refuse_doubtful_commas(self) -> None:
        if self._first_comma and (self._has_points or not self._has_clear_commas):
            raise InputError(f"{self._first_comma} could be a decimal comma or a separator; write numbers as 1234.5")


def _numbering(rows: Sequence[Row], in_column: bool) -> str:
    """Says whether the first row counts up, or else the first column."""
    if rows[1:] and _counts_up(first := rows[0].cells) and first != ["1"] and first[0].isdecimal():
        return f"the table's line {rows[0].line} looks like a header that numbers the columns"
    is_index = in_column and len(rows) > 1 < len(rows[0].cells) and _counts_up([row.cells[0] for row in rows])
    return "the table's first column looks like an index" * is_index


def _counts_up(cells: Sequence[str]) -> bool:
    return any(all(cell in (str(n), f"{n}.0") for n, cell in enumerate(cells, start)) for start in (0, 1))
