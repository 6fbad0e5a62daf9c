"""Saves a run's outputs."""

import csv
import io
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from math import prod
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from circletool.errors import InputError, advice
from circletool.formats.files import PathLike, replacing
from circletool.ir import Array, DType, Shape, Tensor, storage

_RAW_SUFFIXES = (".bin", ".raw")


class _Spool:
    """One output over all samples of a data set, kept in a temporary file until it is saved."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._count = file, 0
        self.shape: Shape = ()

    def append(self, chunk: Array) -> None:
        if chunk.dtype.hasobject or (self.shape and chunk.shape[1:] != self.shape[1:]):
            raise InputError("an output's size differs between samples, so it cannot be stacked; run them one by one")
        self.shape, self._count = (sum(self.shape[:1]) + len(chunk), *chunk.shape[1:]), self._count + 1
        np.save(self._file, _portable(chunk))

    def __iter__(self) -> Iterator[Array]:
        self._file.seek(0)
        return (np.load(self._file) for _ in range(self._count))


@dataclass(frozen=True)
class Destination:
    """One `.npz` or `.csv` for all outputs, or a `.npy` or raw file for each. It is checked before anything runs."""

    paths: list[Path]
    form: str
    tensors: Sequence[Tensor]
    labels: Sequence[str] = ()
    """These name a CSV's columns for an output with as many values."""

    @classmethod
    def file(cls, path: Path, tensors: Sequence[Tensor], labels: Sequence[str] = ()) -> "Destination":
        suffix = path.suffix.lower()
        if suffix not in (".npz", ".npy", ".csv", *_RAW_SUFFIXES):
            raise InputError(f"{path}: the suffix must be .npz, .npy, .csv, or .bin or .raw for raw bytes")
        if suffix not in (".npz", ".csv") and len(tensors) != 1:
            hint = advice("--output-prefix", " or --output-prefix")
            raise InputError(f"{path}: the model has {len(tensors)} outputs; use .npz{hint}")
        if suffix == ".csv" and any(tensor.dtype is DType.STRING for tensor in tensors):
            raise InputError(f"{path}: a CSV holds numbers, and the model has a string output; use .npz")
        return cls([path], "raw" if suffix in _RAW_SUFFIXES else suffix[1:], tensors, labels)

    @classmethod
    def numbered(cls, prefix: str, tensors: Sequence[Tensor]) -> "Destination":
        """PREFIX0, PREFIX1..., as circle-interpreter writes them."""
        return cls([Path(f"{prefix}{position}") for position in range(len(tensors))], "raw", tensors)

    def write(self, outputs: Sequence[Array | _Spool]) -> None:
        """No file is replaced until all are written."""
        with ExitStack() as drafts:
            files = [drafts.enter_context(replacing(path)) for path in self.paths]
            if self.form == "npz":
                _write_npz(files[0], {f"output{position}": values for position, values in enumerate(outputs)})
            elif self.form == "csv":
                self._write_csv(files[0], outputs)
            elif self.form == "npy":
                _write_npy(files[0], outputs[0])
            else:
                for file, values, tensor in zip(files, outputs, self.tensors, strict=True):
                    _write_raw(file, values, tensor.dtype)

    def _write_csv(self, file: BinaryIO, outputs: Sequence[Array | _Spool]) -> None:
        """A header, then a row for each sample. Spreadsheets need the byte-order mark to read labels as UTF-8."""
        header = ["index"]
        for position, values in enumerate(outputs):
            size = prod(values.shape[isinstance(values, _Spool) :])
            names = self.labels if len(self.labels) == size else [""] * size
            header += [f"output{position}[{name or index}]" for index, name in enumerate(names)]
        columns = (chain.from_iterable(map(_portable, _chunks(values))) for values in outputs)
        text = io.TextIOWrapper(file, "utf-8" if "".join(header).isascii() else "utf-8-sig", "replace", newline="")
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(header)
        for index, rows in enumerate(zip(*columns, strict=True)):
            writer.writerow([index, *(cell for row in rows for cell in np.ravel(row).astype(str).tolist())])
        text.detach()


def saving(chunks: Iterator[list[Array]], destinations: Sequence[Destination]) -> Iterator[list[Array]]:
    """Pass on each chunk of a data set's outputs, and write all of them to `destinations` after the last one."""
    tensors = destinations[0].tensors if destinations else ()
    with ExitStack() as files:
        spools = [_Spool(files.enter_context(tempfile.TemporaryFile())) for _ in tensors]
        for outputs in chunks:
            for spool, values in zip(spools, outputs, strict=False):
                spool.append(values)
            yield outputs
        for destination in destinations:
            destination.write(spools)


def write_npz(path: PathLike, arrays: Mapping[Any, Array]) -> None:
    with replacing(path) as file:
        _write_npz(file, arrays)


def _write_npz(file: IO[bytes], arrays: Mapping[Any, Array | _Spool]) -> None:
    """Members have no timestamp, so that equal arrays give identical files."""
    with zipfile.ZipFile(file, "w") as archive:
        for key, values in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{key}.npy"), "w", force_zip64=True) as member:
                _write_npy(member, values)


def _write_npy(file: IO[bytes], values: Array | _Spool) -> None:
    for index, chunk in enumerate(map(_portable, _chunks(values))):
        if not index:
            header = {"descr": npy.dtype_to_descr(chunk.dtype), "fortran_order": False, "shape": values.shape}
            npy.write_array_header_1_0(file, header)
        file.write(chunk.tobytes())


def _write_raw(file: IO[bytes], values: Array | _Spool, dtype: DType) -> None:
    """Each sample starts on a whole byte."""
    pieces = chain.from_iterable(_chunks(values)) if dtype.bits < 8 and dtype.is_integer else _chunks(values)
    file.writelines(storage.pack(piece, dtype).tobytes() for piece in pieces)


def _chunks(values: Array | _Spool) -> Iterable[Array]:
    """Arrays with a sample in each row. The output of a single run is one sample."""
    return values if isinstance(values, _Spool) else [values[np.newaxis]]


def _portable(values: Array) -> Array:
    """The same values in a type that NumPy loads without pickles and without `ml_dtypes`."""
    if values.dtype.hasobject:
        return values.astype(np.bytes_)
    return values.astype(np.float32) if values.dtype.isbuiltin == 2 else values
