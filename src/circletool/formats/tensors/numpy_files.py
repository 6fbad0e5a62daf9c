"""`.npy` and `.npz` files. A header is checked before anything is allocated, and nothing is unpickled."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from math import prod
from typing import IO

import numpy as np
from numpy.lib import format as npy
from numpy.lib.npyio import NpzFile

from circletool.errors import CircletoolError, InputError, located
from circletool.formats.files import open_zip_member
from circletool.ir import MAX_RANK, Array, Shape
from circletool.limits import limits


@contextmanager
def reading_as(form: str) -> Iterator[None]:
    """Turn any exception into an InputError, since libraries raise many different types for a damaged file."""
    try:
        yield
    except CircletoolError:
        raise
    except Exception as error:
        raise InputError(f"cannot read it as {form}: {' '.join(str(error).split())[:200]}") from error


def check_size(shape: Shape, item_bytes: int) -> None:
    if min(shape, default=0) < 0 or len(shape) > MAX_RANK:
        raise InputError(f"{list(shape[:MAX_RANK])} is not a possible shape")
    limits.check("tensor_bytes", prod(size or 1 for size in shape) * max(item_bytes, 1), f"bytes of {list(shape)}")


class StoredArray:
    """An array in an open `.npy` file, read whole or a few samples at a time."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        with reading_as(".npy"), warnings.catch_warnings(action="ignore"):
            major, _ = npy.read_magic(file)
            header = npy.read_array_header_1_0(file) if major == 1 else npy.read_array_header_2_0(file)
            self._start = file.tell()
        self.shape: Shape = tuple(map(int, header[0]))
        self._column_major, self._dtype = header[1:]
        if self._dtype.hasobject:
            raise InputError("it holds pickled objects, which are never loaded; save an array of numbers")
        if self._dtype.names or self._dtype.subdtype or not self._dtype.itemsize or min(self.shape, default=0) < 0:
            raise InputError(f"it holds {self._dtype} data of shape {list(self.shape)}, which is not a tensor")

    @cached_property
    def whole(self) -> Array:
        return self._read(0, self.shape[::-1]).T if self._column_major else self._read(0, self.shape)

    def rows(self, start: int, stop: int) -> Array:
        if self._column_major:
            return self.whole[start:stop]
        return self._read(start * prod(self.shape[1:]), (stop - start, *self.shape[1:]))

    def _read(self, skipped: int, shape: Shape) -> Array:
        check_size(shape, self._dtype.itemsize)
        size = prod(shape) * self._dtype.itemsize
        with reading_as(".npy"):
            self._file.seek(self._start + skipped * self._dtype.itemsize)
            data = self._file.read(size)
        if len(data) < size:
            raise InputError(f"the file is truncated: it does not hold all of {self._dtype}{list(self.shape)}")
        return np.frombuffer(data, self._dtype).reshape(shape)


class Archive(NpzFile):
    """The arrays of an `.npz` file in the file's order, each read when it is asked for."""

    def __init__(self, file: IO[bytes]) -> None:
        with reading_as(".npz"):
            super().__init__(file)
        assert self.zip
        self._zip = self.zip
        self._members = dict(zip(self.files, self._zip.infolist(), strict=True))
        limits.check("archive_bytes", sum(member.file_size for member in self._members.values()), "expanded bytes")

    def stored(self, key: str) -> StoredArray:
        if key not in self._members:
            raise InputError(f"it has no array {key!r}; its arrays are {self.files[:12]}")
        with located(f"array {key!r}"), reading_as(".npz"):
            return StoredArray(open_zip_member(self._zip, self._members[key], InputError))

    def __getitem__(self, key: str) -> Array:
        stored = self.stored(key)
        with located(f"array {key!r}"):
            return stored.whole
