"""Arranges a table's rows as one tensor or as a data set, and refuses a layout that suggests a mistake."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from math import prod

from circletool.errors import InputError, advice, warn
from circletool.formats.tensors.conversion import described
from circletool.formats.tensors.shapes import for_count, pattern
from circletool.formats.tensors.tables import COMMA_HINT, Row, Table
from circletool.ir import Array, Tensor

_BLOCK_CELLS = 2**15


def as_samples(table: Table, tensor: Tensor) -> Iterator[tuple[list[int], Array]]:
    """Yield blocks with a sample in each row, each with the line numbers of its rows."""
    rows = table.rows(counts_rows=True)
    first = next(rows)
    rows = chain([first], rows)
    while block := list(islice(rows, _BLOCK_CELLS // len(first.cells) + 1)):
        _require_even_rows(table, first, block)
        values = table.numbers(block).reshape(len(block), -1)
        if block[0] is first:
            _warn_of_numbering(table, block, tensor)
        yield [row.line for row in block], values
    table.refuse_doubtful_commas()


def as_tensor(table: Table, tensor: Tensor | None) -> Array:
    """The values in row-major order, or flat without a tensor. Any uniform row length is accepted."""
    rows = list(table.rows(counts_rows=bool(tensor and tensor.dynamic_axes)))
    values, height, width = table.numbers(rows), len(rows), len(rows[0].cells)
    table.refuse_doubtful_commas()
    if tensor is None:
        return values
    # The lines of one long list end with a separator, and may have any length.
    if any(row.length == len(row.cells) for row in rows[:-1]):
        _require_even_rows(table, rows[0], rows[:-1] if len(rows[-1].cells) < width else rows)
    shape = for_count(values.size, tensor)
    lengths = {prod(shape[axis:]) for axis in range(len(shape))} if shape and values.size == height * width else set()
    is_plain = shape is not None and (min(height, width) == 1 or width in lengths)
    if not (fits := is_plain or values.size == prod(tensor.shape)):
        _refuse_numbering(rows, tensor)
    if not is_plain and height in lengths:
        raise InputError(
            f"it has {height} rows of {width}, which looks transposed for {described(tensor)}; "
            f"write {width} rows of {height}, or all values in one row"
        )
    if shape is None or not fits:
        raise InputError(_count_fault(table, height, values.size, tensor))
    if tensor.dynamic_axes:
        _warn_of_numbering(table, rows, tensor)
    return values.reshape(shape)


def _require_even_rows(table: Table, first: Row, rows: Sequence[Row]) -> None:
    if odd := next((row for row in rows if len(row.cells) != len(first.cells)), None):
        raise table.uneven(odd, first)


def _is_numbering(cells: Sequence[str]) -> bool:
    return any(all(cell in (str(n), f"{n}.0") for n, cell in enumerate(cells, start)) for start in (0, 1))


def _warn_of_numbering(table: Table, rows: Sequence[Row], tensor: Tensor) -> None:
    """Warn if the first row or column looks like an index, where the tensor's shape cannot rule that out."""
    if table.headings or len(rows) == 1:
        return
    if _is_numbering(first := rows[0].cells) and first != ["1"] and first[0].isdecimal():
        warn(f"line {rows[0].line} of the table is taken as data; if it numbers the columns, remove it")
    if len(first) > 1 and pattern(tensor)[-1:] == (-1,) and _is_numbering([row.cells[0] for row in rows]):
        warn("the table's first column is taken as data; if it numbers the rows, remove it")


def _refuse_numbering(rows: Sequence[Row], tensor: Tensor) -> None:
    """Refuse a table that would fit without a first column or row that looks like an index."""
    size, height, width = prod(tensor.shape), len(rows), len(rows[0].cells)
    rest_fits = height * (width - 1) == size or (width > 2 and tensor.shape[-1:] == (width - 1,))
    if min(height, width) > 1 and rest_fits and _is_numbering([row.cells[0] for row in rows]):
        raise InputError("it has one column too many, and the first looks like an index; remove that column")
    if height > 1 and (height - 1) * width == size and _is_numbering(rows[0].cells):
        raise InputError(f"it has one row too many, and line {rows[0].line} looks like a header; remove it")


def _count_fault(table: Table, height: int, count: int, tensor: Tensor) -> str:
    size, sizes = prod(tensor.shape), pattern(tensor)
    takes, hint = str(size), ""
    if sizes.count(-1) > 1:
        takes += " from a table; to set several dynamic dimensions, use JSON or .npy"
    elif -1 in sizes:
        takes = f"a multiple of {-prod(sizes)}, as whole rows or in " * (prod(sizes) < -1) + "one row or one column"
    if table.separator == "," and height < count <= 2 * height and for_count(height, tensor) is not None:
        hint = COMMA_HINT
    elif height > 1 and count == height * size:
        hint = advice("--batch", "; add --batch if each row is a sample")
    elif table.headings:
        chooses = advice("--columns", "; --columns chooses some of its columns")
        hint = f"; line {table.headings[-1].line} was taken as a header" if count < size else chooses
    layout = f" in {height} rows" * (1 < height < count)
    return f"it holds {count} values{layout}, but {described(tensor)} takes {takes}{hint}"
