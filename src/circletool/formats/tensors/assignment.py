"""Assigns each `-i` argument to the model's inputs."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from circletool.errors import InputError
from circletool.formats.tensors.conversion import Conversion
from circletool.formats.tensors.raw import numbered_files
from circletool.formats.tensors.sources import Form, form_of, listed
from circletool.ir import Tensor


def assigned_tensors(
    arguments: Sequence[str], names: Sequence[str], tensors: Sequence[Tensor], conversion: Conversion
) -> Iterator[tuple[str, dict[int, Tensor]]]:
    """Each source with its tensors by position. They take `names`, since a signature has its own for the inputs."""
    pairs, tables = assign(arguments, names), (Form.TEXT, Form.UNNAMED, Form.INLINE, Form.FOLDER)
    if conversion.columns and not any(form_of(source) in tables for source, _ in pairs):
        raise InputError("--columns chooses from a table or from JSON Lines, and no input is one")
    for source, positions in pairs:
        yield source, {position: replace(tensors[position], name=names[position]) for position in positions}


def assign(arguments: Sequence[str], names: Sequence[str]) -> list[tuple[str, list[int]]]:
    """Pair each source with the positions of the inputs that it may hold; a single unnamed source may hold all."""
    pairs = [_split_name(argument, names) for argument in arguments]
    if len(pairs) == 1 and pairs[0][0] is None and (names or form_of(pairs[0][1]) is Form.NPZ):
        return [(pairs[0][1], list(range(len(names))))]
    if len(pairs) > len(names):
        times = "once" if len(pairs) == 1 else f"{len(pairs)} times"
        raise InputError(f"-i is given {times}, but the model's inputs are {listed(names)}")
    named = [name for name, _ in pairs if name is not None]
    for name in named:
        if named.count(name) > 1 or names.count(name) > 1:
            raise InputError(f"{name!r} is given twice, or names several inputs; give each input once, in order")
    rest = (position for position, name in enumerate(names) if name not in named)
    return [(source, [next(rest) if name is None else names.index(name)]) for name, source in pairs]


def _split_name(argument: str, names: Sequence[str]) -> tuple[str | None, str]:
    """Split NAME=DATA. Names and paths may both hold an equals sign."""
    if not os.path.exists(argument):  # noqa: PTH110 - no error for a long text
        for name in sorted(names, key=len, reverse=True):
            if argument.startswith(f"{name}="):
                return name, argument[len(name) + 1 :]
        if (match := re.match(r"([^={\[]++)=", argument)) and not numbered_files(argument):
            raise InputError(f"{match[1]!r} is not an input; the inputs are {listed(names)}")
    return None, argument
