"""The operators that Python's arithmetic and NumPy's basic indexing stand for."""

from collections.abc import Callable
from operator import index
from typing import Any, TypeAlias

import numpy as np

from circletool.builder.constants import Value, as_array
from circletool.errors import InputError, UnsupportedError, located
from circletool.ir import Format, Tensor

Add: TypeAlias = Callable[..., Tensor]
"""Adds an operator of a kind, with its inputs and options, and gives its one result."""
_Entry: TypeAlias = int | slice

_COMMON = {"+": "ADD", "-": "SUB", "*": "MUL", "**": "POW", "abs": "ABS"}
_CIRCLE = _COMMON | {"/": "DIV", "//": "FLOOR_DIV", "%": "FLOOR_MOD", "@": "BATCH_MATMUL", "-x": "NEG"}
_TOSA = _COMMON | {"@": "MATMUL", "-x": "NEGATE"}
_LARGEST_BOUND = 2**30
"""Beyond any size, and far enough from the limit of int32 that a kernel can add a size to it."""


def arithmetic(add: Add, format: Format, symbol: str, *operands: Value) -> Tensor:
    tensors = [x for x in operands if isinstance(x, Tensor)]
    if format == "tosa":
        if symbol not in _TOSA:
            raise UnsupportedError(f"TOSA has no operator for {symbol}; use reciprocal or intdiv")
        rank = len(tensors[0].shape)
        return add(_TOSA[symbol], *(x if isinstance(x, Tensor) else _with_rank(x, rank) for x in operands))
    if symbol == "/" and any(x.dtype.is_integer and not x.quantization for x in tensors):
        raise InputError("/ of integers would truncate; use // to round down, or div to round toward zero")
    return add(_CIRCLE[symbol], *operands)


def indexed(add: Add, format: Format, x: Tensor, key: object) -> Tensor:
    """No ellipsis_mask or new_axis_mask is set, and every axis has an entry, as the microcontroller runtimes need."""
    with located(f"indexing {x.name!r}"):
        entries = _entries(key, x)
        kept = [entry for entry in entries if not isinstance(entry, int)]
        sliced = [entry for entry in entries if entry is not None]
        if format == "tosa":
            return _tosa_slice(add, x, sliced, [axis for axis, entry in enumerate(kept) if entry is None])
    if any(entry != slice(None, None, 1) for entry in sliced):
        x = _strided_slice(add, x, sliced)
    for axis, entry in enumerate(kept):
        if entry is None:
            x = add("EXPAND_DIMS", x, axis)
    return x


def _with_rank(values: Any, rank: int) -> Value:
    """TOSA broadcasts only between equal ranks."""
    array = as_array(values)
    return array.reshape((1,) * (rank - array.ndim) + array.shape)


def _entries(key: object, x: Tensor) -> list[_Entry | None]:
    """One for each axis, and None for each new one."""
    given = key if isinstance(key, tuple) else (key,)
    ellipses = [position for position, entry in enumerate(given) if entry is ...]
    count, rank = sum(entry is not None and entry is not ... for entry in given), len(x.shape)
    if len(ellipses) > 1:
        raise InputError("an index can have only one ellipsis")
    if count > rank:
        raise InputError(f"{count} indices are too many for {x.type}")
    at = ellipses[0] if ellipses else len(given)
    entries = [_entry(entry) for entry in (*given[:at], *[slice(None)] * (rank - count), *given[at + 1 :])]
    for axis, entry in enumerate(entry for entry in entries if entry is not None):
        if isinstance(entry, int) and axis not in x.dynamic_axes and not -x.shape[axis] <= entry < x.shape[axis]:
            raise InputError(f"index {entry} is out of range for axis {axis} of {x.type}")
    return entries


def _entry(entry: object) -> _Entry | None:
    if not isinstance(entry, slice):
        return _bound(entry)
    if (step := _bound(entry.step)) == 0:
        raise InputError("a slice's step cannot be 0")
    return slice(_bound(entry.start), _bound(entry.stop), step or 1)


def _bound(value: Any) -> int | None:
    if value is None:
        return None
    if isinstance(value, bool | np.bool_) or np.ndim(value) or not hasattr(value, "__index__"):
        raise InputError(f"an index is a whole number, a slice of those, None or ..., not {value!r:.60}; use gather")
    return max(-_LARGEST_BOUND, min(index(value), _LARGEST_BOUND))


def _strided_slice(add: Add, x: Tensor, entries: list[_Entry]) -> Tensor:
    spans = [entry if isinstance(entry, slice) else slice(entry, entry + 1, 1) for entry in entries]
    return add(
        "STRIDED_SLICE",
        x,
        [span.start or 0 for span in spans],
        [span.stop or 0 for span in spans],
        [span.step for span in spans],
        begin_mask=sum(1 << axis for axis, span in enumerate(spans) if span.start is None),
        end_mask=sum(1 << axis for axis, span in enumerate(spans) if span.stop is None),
        shrink_axis_mask=sum(1 << axis for axis, entry in enumerate(entries) if isinstance(entry, int)),
    )


def _tosa_slice(add: Add, x: Tensor, entries: list[_Entry], new_axes: list[int]) -> Tensor:
    if x.dynamic_axes or any(isinstance(entry, slice) and entry.step != 1 for entry in entries):
        raise UnsupportedError("TOSA's SLICE takes neither a step nor a dynamic dimension")
    taken = [range(size)[entry] for size, entry in zip(x.shape, entries, strict=True)]
    spans = [range(part, part + 1) if isinstance(part, int) else part for part in taken]
    if (sizes := tuple(map(len, spans))) != x.shape:
        x = add("SLICE", x, [span.start for span in spans], sizes)
    shape = [len(part) for part in taken if isinstance(part, range)]
    for axis in new_axes:
        shape.insert(axis, 1)
    return x if tuple(shape) == x.shape else add("RESHAPE", x, shape)
