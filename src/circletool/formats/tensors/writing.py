"""Saves a run's outputs."""

import csv
import io
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np

from circletool.errors import InputError, advice
from circletool.formats.files import replacing
from circletool.formats.tensors.numpy_files import new_member, portable, write_header
from circletool.ir import Array, DType, Shape, Tensor, storage

_RAW_SUFFIXES = (".bin", ".raw")


class Stack(AbstractContextManager["Stack"]):
    """One output over all samples of a data set, buffered in a temporary file until it is saved."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self.shape: Shape = ()
        self.dtype: np.dtype[Any] = np.dtype(np.float32)

    def append(self, chunk: Array) -> None:
        if chunk.dtype.hasobject or (self.shape and chunk.shape[1:] != self.shape[1:]):
            raise InputError("an output's size differs between samples, so it cannot be stacked; run them one by one")
        chunk = portable(chunk)
        self.shape, self.dtype = (sum(self.shape[:1]) + len(chunk), *chunk.shape[1:]), chunk.dtype
        self._file.write(chunk.tobytes())

    def copy_to(self, file: IO[bytes]) -> None:
        self._file.seek(0)
        shutil.copyfileobj(self._file, file)

    def rows(self) -> Iterator[Array]:
        self._file.seek(0)
        for _ in range(self.shape[0]):
            yield np.frombuffer(self._file.read(prod(self.shape[1:]) * self.dtype.itemsize), self.dtype)

    def __exit__(self, *_: object) -> None:
        self._file.close()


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

    def write(self, outputs: Sequence[Array | Stack]) -> None:
        """No file is replaced until all are written."""
        with ExitStack() as drafts:
            files = [drafts.enter_context(replacing(path)) for path in self.paths]
            if self.form == "npz":
                with zipfile.ZipFile(files[0], "w") as archive:
                    for position, values in enumerate(outputs):
                        with new_member(archive, f"output{position}") as member:
                            _write_npy(member, values)
            elif self.form == "csv":
                self._write_csv(files[0], outputs)
            elif self.form == "npy":
                _write_npy(files[0], outputs[0])
            else:
                for file, values, tensor in zip(files, outputs, self.tensors, strict=True):
                    _write_raw(file, values, tensor.dtype)

    def _write_csv(self, file: BinaryIO, outputs: Sequence[Array | Stack]) -> None:
        """A header, then a row for each sample. Spreadsheets need the byte-order mark to read labels as UTF-8."""
        header = ["index"]
        for position, values in enumerate(outputs):
            size = prod(values.shape[isinstance(values, Stack) :])
            names = self.labels if len(self.labels) == size else [""] * size
            header += [f"output{position}[{name or index}]" for index, name in enumerate(names)]
        columns = (v.rows() if isinstance(v, Stack) else [portable(v).reshape(-1)] for v in outputs)
        text = io.TextIOWrapper(file, "utf-8" if "".join(header).isascii() else "utf-8-sig", "replace", newline="")
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(header)
        for index, rows in enumerate(zip(*columns, strict=True)):
            writer.writerow([index, *(cell for row in rows for cell in row.astype(str).tolist())])
        text.detach()


def saving(chunks: Iterator[list[Array]], destinations: Sequence[Destination]) -> Iterator[list[Array]]:
    """Pass on each chunk of a data set's outputs, and write all of them to `destinations` after the last one."""
    with ExitStack() as files:
        stacks = [files.enter_context(Stack()) for _ in destinations[0].tensors] if destinations else []
        for outputs in chunks:
            for stack, values in zip(stacks, outputs, strict=False):
                stack.append(values)
            yield outputs
        for destination in destinations:
            destination.write(stacks)


def _write_npy(file: IO[bytes], values: Array | Stack) -> None:
    if isinstance(values, Stack):
        write_header(file, values.dtype, values.shape)
        values.copy_to(file)
    else:
        values = portable(values)
        write_header(file, values.dtype, values.shape)
        file.write(values.tobytes())


def _write_raw(file: IO[bytes], values: Array | Stack, dtype: DType) -> None:
    if not isinstance(values, Stack):
        file.write(storage.pack(values, dtype).tobytes())
    elif dtype.bits == 8 * values.dtype.itemsize:
        values.copy_to(file)
    else:
        raise InputError(f"a data set's {dtype} outputs cannot be saved as raw bytes; use .npz")
