"""Reads raw tensor bytes, with ONE's conventions for numbered files and `.shape` and `.dtype` files."""

import io
import os
import re
from math import prod
from pathlib import Path

import numpy as np

from circletool.errors import InputError, UnsupportedError, advice, located
from circletool.formats.files import Bytes, read_bytes
from circletool.formats.tensors.conversion import Conversion, described, from_array, is_quantized
from circletool.formats.tensors.shapes import one_sample, pattern
from circletool.formats.text import decode_text
from circletool.ir import Array, DType, Shape, Tensor, storage


def raw_size(tensor: Tensor, conversion: Conversion) -> int | None:
    return storage.stored_size(stored_type(tensor, conversion), tensor.shape)


def from_bytes(data: Bytes, tensor: Tensor, conversion: Conversion, shape: Shape | None = None) -> Array:
    """Dynamic dimensions keep their declared sizes; otherwise float32 bytes could be read as four int8 samples."""
    dtype, shape = stored_type(tensor, conversion), tensor.shape if shape is None else shape
    if (size := storage.stored_size(dtype, shape)) is None or min(shape, default=0) < 0:
        raise UnsupportedError(f"raw bytes do not determine the size of {described(tensor)}; use .npy")
    if len(data) != size:
        real = " as float32" * conversion.quantizes(tensor)
        hint = _size_hint(len(data), size, prod(shape), tensor)
        raise InputError(f"{len(data)} bytes, but {described(tensor)} takes {size}{real}{hint}")
    stored = np.frombuffer(data, np.uint8)
    values = stored.reshape(shape) if dtype is DType.BOOL else storage.unpack(stored, dtype, shape)
    return from_array(values, tensor, conversion)


def from_file(data: Bytes, path: Path, tensor: Tensor, conversion: Conversion) -> Array:
    """ONE's value tests state the type and the shape in files beside the data."""
    if (dtype := _side_file(path, "dtype")) and dtype != stored_type(tensor, conversion):
        raise InputError(f"{path.name}.dtype says {dtype[:40]}, but the model takes {described(tensor)}")
    if not (sizes := _side_file(path, "shape")):
        return from_bytes(data, tensor, conversion)
    with located(f"{path.name}.shape"):
        if not re.fullmatch(r"([0-9]{1,10},){0,31}[0-9]{1,10},?", sizes):
            raise InputError("it must hold sizes such as 1,3,3,2")
        shape = one_sample(tuple(map(int, sizes.rstrip(",").split(","))), tensor)
    return from_bytes(data, tensor, conversion, shape)


def back_to_back(data: Bytes, tensors: dict[int, Tensor], conversion: Conversion) -> dict[int, Array]:
    """Split a file that holds the raw bytes of all inputs, one after another."""
    sizes, file = {key: raw_size(tensor, conversion) or 0 for key, tensor in tensors.items()}, io.BytesIO(data)
    if len(data) != sum(sizes.values()):
        raise InputError(f"{len(data)} bytes, but the model's inputs take {' + '.join(map(str, sizes.values()))}")
    return {key: from_bytes(file.read(size), tensors[key], conversion) for key, size in sizes.items()}


def numbered_files(prefix: str) -> list[Path]:
    """PREFIX0, PREFIX1... as circle-interpreter names them, or PREFIX.0... as onert_run does."""
    files: list[Path] = []
    stem = prefix if is_file(f"{prefix}0") else f"{prefix}."
    while is_file(name := f"{stem}{len(files)}"):
        files.append(Path(name))
    return files


def is_file(name: str | Path) -> bool:
    """Whether `name` is a file or a pipe. Unlike Path.is_file, this accepts text that is too long for a path."""
    return os.path.exists(name) and not os.path.isdir(name)  # noqa: PTH110, PTH112


def stored_type(tensor: Tensor, conversion: Conversion) -> DType:
    return DType.FLOAT32 if conversion.quantizes(tensor) else tensor.dtype


def _side_file(path: Path, suffix: str) -> str:
    name = f"{path}.{suffix}"
    return "".join(decode_text(read_bytes(name)).lower().split()) if is_file(name) else ""


def _size_hint(got: int, wanted: int, count: int, tensor: Tensor) -> str:
    if not (got and wanted):
        return ""
    if got == 4 * count and tensor.dtype.is_integer:
        hint = advice("--quantize", ", which --quantize converts") * is_quantized(tensor)
        return f"; this is the size of float32 data{hint}"
    elements, remainder = divmod(got * count, wanted)
    if tensor.dynamic_axes and not remainder and elements % abs(prod(pattern(tensor))) == 0:
        return "; raw bytes cannot size a dynamic dimension, so use .npy, or state the shape in FILE.shape, such as 3,2"
    if width := {count: "8-bit", 2 * count: "16-bit", 8 * count: "64-bit"}.get(got):
        return f"; this is the size of {width} data"
    hint = advice("--batch", ", so use .npy or a folder, with --batch")
    return "" if got % wanted else f"; this is the size of {got // wanted} samples{hint}"
