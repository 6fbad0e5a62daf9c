"""`.npy` and `.npz` files. A header is checked before anything is allocated, and nothing is unpickled."""

import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from circletool.errors import CircletoolError, InputError, located
from circletool.formats.files import PathLike, open_zip_member, replacing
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


class Archive(Mapping[str, Array], AbstractContextManager["Archive"]):
    """The arrays of an `.npz` file in the file's order, each read when it is asked for."""

    def __init__(self, path: PathLike) -> None:
        # ZipFile keeps a file that it opened open while any member is, so we open and close the file ourselves.
        with ExitStack() as stack, reading_as(".npz"):
            self._zip = zipfile.ZipFile(stack.enter_context(Path(path).open("rb")))
            self._members = {member.filename.removesuffix(".npy"): member for member in self._zip.infolist()}
            limits.check("archive_bytes", sum(member.file_size for member in self._members.values()), "expanded bytes")
            self._open = stack.pop_all()

    def stored(self, key: str) -> StoredArray:
        member = self._members[key]
        with located(f"array {key!r}"), reading_as(".npz"):
            return StoredArray(open_zip_member(self._zip, member, InputError))

    def __getitem__(self, key: str) -> Array:
        stored = self.stored(key)
        with located(f"array {key!r}"):
            return stored.whole

    def __contains__(self, key: object) -> bool:
        return key in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __exit__(self, *_: object) -> None:
        self._open.close()


def portable(values: Array) -> Array:
    """The same values in a type that NumPy loads without pickles and without `ml_dtypes`."""
    if values.dtype.hasobject:
        return values.astype(np.bytes_)
    return values.astype(np.float32) if values.dtype.isbuiltin == 2 else values


def write_header(file: IO[bytes], dtype: np.dtype[Any], shape: Shape) -> None:
    npy.write_array_header_1_0(file, {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": shape})


def new_member(archive: zipfile.ZipFile, key: object) -> IO[bytes]:
    """Open a zip member without a timestamp, so that equal arrays give identical files."""
    return archive.open(zipfile.ZipInfo(f"{key}.npy"), "w", force_zip64=True)


def write_npz(path: PathLike, arrays: Mapping[Any, Array]) -> None:
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for key, values in arrays.items():
            with new_member(archive, key) as member:
                npy.write_array(member, portable(values), allow_pickle=False)
