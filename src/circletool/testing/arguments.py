"""Argument checks for the public functions, so that a mistake raises an InputError that names the argument."""

import os
from collections.abc import Sequence
from pathlib import Path
from types import UnionType

import numpy as np
from numpy.typing import ArrayLike

from circletool.errors import InputError
from circletool.formats.files import PathLike
from circletool.ir import Array


def require_type(value: object, kind: type | UnionType, name: str, wanted: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{name} must be {wanted}, got {type(value).__name__}")


def require_list(arrays: object, name: str) -> None:
    require_type(arrays, Sequence, name, "a list with one array for each")


def as_path(path: PathLike) -> Path:
    require_type(path, str | os.PathLike, "a path", "one str or Path")
    return Path(path)


def as_array(values: ArrayLike, name: str) -> Array:
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"{name} has rows of unequal length") from None
