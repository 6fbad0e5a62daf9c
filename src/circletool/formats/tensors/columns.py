"""Chooses the columns of a table, or the keys of JSON objects, that hold the data and the true class."""

import csv
import re
from collections.abc import Sequence
from typing import TypeVar

from circletool.errors import InputError

T = TypeVar("T")
_POSITION = re.compile(r"@([1-9][0-9]{0,8})")


class Columns:
    """`chosen` lists names, positions such as @2, and ranges such as a..c. Without it, all but `label` are data."""

    def __init__(self, chosen: str | None = None, label: str | None = None) -> None:
        items = next(csv.reader([" ".join((chosen or "").splitlines())], skipinitialspace=True), [])
        self._ranges = [[end.strip() for end in item.split("..", 1)] for item in items]
        self._label = label
        self._wanted = [end for ends in self._ranges for end in ends] + ([] if label is None else [label])
        self._closest: tuple[list[str], Sequence[str]] = self._wanted, ()
        self._data: list[int] = []
        self._label_position: int | None = None
        self.has_names = not all(map(_POSITION.fullmatch, self._wanted))
        self.labels: list[str] = []
        """The label of each row that has been read."""

    def __bool__(self) -> bool:
        return bool(self._wanted)

    def find(self, header: Sequence[str]) -> bool:
        """Whether `header` has every column that is asked for. If so, later rows are read by it."""
        names = [header[0].removeprefix("# "), *header[1:]] if header else []
        found = {name: _position(name, names) for name in self._wanted}
        if missing := [name for name in self._wanted if found[name] < 0]:
            if (-len(missing), len(header)) > (-len(self._closest[0]), len(self._closest[1])):
                self._closest = missing, header
            return False
        if twice := [name for name in self._wanted if names.count(name) > 1]:
            raise InputError(f"several columns are named {twice[0]!r}; choose one by its position, such as @2")
        spans = [range(found[ends[0]], found[ends[-1]] + 1) for ends in self._ranges]
        if not all(spans):
            raise InputError("a range of columns must run from left to right")
        self._label_position = None if self._label is None else found[self._label]
        rest = [position for position in range(len(names)) if position != self._label_position]
        self._data = [position for span in spans for position in span] or rest
        if self._label_position in self._data or not self._data:
            raise InputError(f"the label's column, {self._label!r}, cannot be data too")
        return True

    def not_found(self) -> InputError:
        missing, header = self._closest
        hint = f"; the most likely header is {', '.join(header)[:200]!r}" * bool(header)
        return InputError(f"it has no column {missing[0]!r}{hint}")

    def take(self, cells: Sequence[T]) -> list[T]:
        """The data of a row, whose label is kept."""
        if self._label_position is not None:
            self.labels.append(str(cells[self._label_position]))
        return [cells[position] for position in self._data]


def _position(name: str, header: list[str]) -> int:
    if name in header:
        return header.index(name)
    return int(match[1]) - 1 if (match := _POSITION.fullmatch(name)) and int(match[1]) <= len(header) else -1
