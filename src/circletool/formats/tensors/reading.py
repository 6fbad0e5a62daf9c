"""Reads the input values for one run from files or inline text."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from circletool.errors import InputError, advice, located
from circletool.formats.files import Bytes, PathLike, read_bytes
from circletool.formats.tensors import raw
from circletool.formats.tensors.conversion import Conversion, from_array
from circletool.formats.tensors.hdf5 import DataSet
from circletool.formats.tensors.images import from_image
from circletool.formats.tensors.numpy_files import Archive, StoredArray
from circletool.formats.tensors.shapes import one_sample
from circletool.formats.tensors.sound import from_sound
from circletool.formats.tensors.sources import Form, assign, form_of, form_of_file, form_of_start, match_keys
from circletool.formats.tensors.texts import from_text, holds_names
from circletool.formats.text import decode_text, is_utf16
from circletool.ir import Array, Tensor

_NO_CONVERSION = Conversion()
_LOOKS_LIKE_TEXT = re.compile(rb"(?:\xef\xbb\xbf)?[\t\n\r -~]++")


def read_tensor(path: PathLike, tensor: Tensor, conversion: Conversion = _NO_CONVERSION) -> Array:
    """The values of a file in any form, in the tensor's type and shape."""
    return read_source(str(path), [tensor], conversion)[0]


def read_inputs(
    sources: Sequence[str], names: Sequence[str], tensors: Sequence[Tensor], conversion: Conversion = _NO_CONVERSION
) -> dict[int, Array]:
    """Read inputs by position. A source is a file, inline values, NAME=DATA, or one file that holds all inputs."""
    tensors = renamed(tensors, names)
    found: dict[int, Array] = {}
    require_table_for_columns(sources, names, conversion)
    for source, positions in assign(sources, names):
        arrays = read_source(source, [tensors[position] for position in positions], conversion)
        found |= {positions[index]: values for index, values in arrays.items()}
    return found


def source_files(sources: Sequence[str], names: Sequence[str]) -> Iterator[Path]:
    """Every file that reading `sources` may open."""
    for source, _ in assign(sources, names):
        form = form_of(source)
        if form is Form.FOLDER:
            yield from chain(Path(source).iterdir(), Path(source).glob("*/*"))
        elif form is not Form.INLINE:
            yield from raw.numbered_files(source) if form is Form.NUMBERED else [Path(source)]


def require_table_for_columns(sources: Sequence[str], names: Sequence[str], conversion: Conversion) -> None:
    tables = (Form.TEXT, Form.UNNAMED, Form.INLINE, Form.FOLDER)
    if conversion.columns and not any(form_of(source) in tables for source, _ in assign(sources, names)):
        raise InputError("--columns chooses from a table or from JSON Lines, and no input is one")


def renamed(tensors: Sequence[Tensor], names: Sequence[str]) -> list[Tensor]:
    """Copies of `tensors` under `names`, since a signature has its own names for the inputs."""
    return [replace(tensor, name=name) for tensor, name in zip(tensors, names, strict=True)]


def read_source(source: str, tensors: Sequence[Tensor], conversion: Conversion) -> dict[int, Array]:
    """Values for the `tensors` that the source holds, by index. A single-array format supplies the first tensor."""
    form, path = form_of(source), Path(source)
    if form is Form.NUMBERED:
        files = raw.numbered_files(source)
        if len(files) > len(tensors):
            raise InputError(f"{source}: there are {len(files)} numbered files, but the model has {len(tensors)}")
        return {i: _read_file(file, form_of_file(file), [tensors[i]], conversion)[0] for i, file in enumerate(files)}
    if form not in (Form.INLINE, Form.FOLDER, Form.NPZ, Form.HDF5):
        return _read_file(path, form, tensors, conversion)
    with located(f"-i {source[:37]}{'...' * (len(source) > 37)}" if form is Form.INLINE else source):
        if form is Form.INLINE:
            return _read_text(source, tensors, conversion)
        if form is Form.NPZ:
            with Archive(path) as archive:
                keys = match_keys(list(archive), [tensor.name for tensor in tensors])
                return {
                    index: _converted(archive.stored(key), tensors[index], conversion) for index, key in keys.items()
                }
        if form is Form.FOLDER:
            raise InputError("it is a folder" + advice("--batch", "; add --batch to use each of its files"))
        with DataSet(path) as data_set:
            if data_set.count != 1:
                raise InputError(f"it holds {data_set.count} samples" + advice("--batch", "; add --batch"))
            return dict(enumerate(data_set.sample(0, tensors, conversion)))


def _read_file(path: Path, form: Form, tensors: Sequence[Tensor], conversion: Conversion) -> dict[int, Array]:
    data, tensor = read_bytes(path), tensors[0]
    with located(path):
        if form is Form.UNNAMED:
            form = form_of_start(data[:64]) or _raw_or_text(data, tensor, conversion)
        if form is Form.TEXT:
            return _read_text(decode_text(data), tensors, conversion)
        if form is Form.NPY:
            return {0: _converted(StoredArray(io.BytesIO(data)), tensor, conversion)}
        if form is Form.IMAGE:
            return {0: from_image(data, tensor, conversion)}
        if form is Form.SOUND:
            return {0: from_sound(data, tensor, conversion)}
        if form is Form.RAW:
            return {0: raw.from_file(data, path, tensor, conversion)}
        raise InputError("an archive cannot be read from a pipe")


def _read_text(text: str, tensors: Sequence[Tensor], conversion: Conversion) -> dict[int, Array]:
    held = holds_names(text, [tensor.name for tensor in tensors]) if len(tensors) > 1 else []
    return {index: from_text(text, tensors[index], conversion) for index in held or [0]}


def _converted(stored: StoredArray, tensor: Tensor, conversion: Conversion) -> Array:
    shape = one_sample(stored.shape, tensor)
    return from_array(stored.whole, tensor, conversion).reshape(shape)


def _raw_or_text(data: Bytes, tensor: Tensor, conversion: Conversion) -> Form:
    text = str(data, "utf-16", "replace").encode() if is_utf16(data) else data
    if not _LOOKS_LIKE_TEXT.fullmatch(text):
        return Form.RAW
    if len(data) != raw.raw_size(tensor, conversion):
        return Form.TEXT
    if not re.fullmatch(rb"[-+.,;e0-9\s]++", text):
        return Form.RAW
    if not is_utf16(data):
        raise InputError("it could be text or raw bytes; give it the suffix .txt or .bin")
    return Form.TEXT
