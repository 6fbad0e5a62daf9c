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
        self.ranges = [[end.strip() for end in item.split("..", 1)] for item in items]
        self.label = label
        self._wanted = [end for ends in self.ranges for end in ends] + ([] if label is None else [label])
        self.has_names = not all(map(_POSITION.fullmatch, self._wanted))
        self.labels: list[str] = []

    def __bool__(self) -> bool:
        return bool(self._wanted)

    def missing(self, header: Sequence[str]) -> list[str]:
        return [name for name in self._wanted if _position(name, header) < 0]

    def not_found(self, header: Sequence[str]) -> InputError:
        hint = f"; the most likely header is {', '.join(header)[:200]!r}" * bool(header)
        return InputError(f"it has no column {self.missing(header)[0]!r}{hint}")

    def positions(self, header: Sequence[str]) -> list[int]:
        """Those of the data, and then that of any label."""
        if self.missing(header):
            raise self.not_found(header)
        if twice := [name for name in self._wanted if header.count(name) > 1]:
            raise InputError(f"several columns are named {twice[0]!r}; choose one by its position, such as @2")
        spans = [range(_position(ends[0], header), _position(ends[-1], header) + 1) for ends in self.ranges]
        if not all(spans):
            raise InputError("a range of columns must run from left to right")
        label = [] if self.label is None else [_position(self.label, header)]
        data = [at for span in spans for at in span] or [at for at in range(len(header)) if at not in label]
        if set(label) & set(data) or not data:
            raise InputError(f"the label's column, {self.label!r}, cannot be data too")
        return data + label

    def without_label(self, chosen: list[T]) -> list[T]:
        """The data among a row's cells at `positions`. Its label is added to `labels`."""
        if self.label is not None:
            self.labels.append(str(chosen.pop()))
        return chosen


def _position(name: str, header: Sequence[str]) -> int:
    if name in header:
        return header.index(name)
    if (folded := [heading.casefold() for heading in header]).count(name.casefold()) == 1:
        return folded.index(name.casefold())
    return int(match[1]) - 1 if (match := _POSITION.fullmatch(name)) and int(match[1]) <= len(header) else -1
