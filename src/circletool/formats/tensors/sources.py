"""Detects the form of an `-i` argument, and opens it."""

import io
import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import IO

from circletool.errors import InputError, warn
from circletool.formats.files import Bytes, failed_download, read_bytes, release
from circletool.formats.tensors.conversion import Conversion
from circletool.formats.tensors.hdf5 import DataSet
from circletool.formats.tensors.numpy_files import Archive, StoredArray
from circletool.formats.tensors.raw import is_file, numbered_files, raw_size
from circletool.formats.tensors.rows import number
from circletool.formats.tensors.texts import ONE_HEADER, names_in
from circletool.formats.text import decode_text, is_utf16
from circletool.ir import Tensor


class Form(Enum):
    NPY = auto()
    NPZ = auto()
    HDF5 = auto()
    IMAGE = auto()
    SOUND = auto()
    TEXT = auto()
    RAW = auto()
    UNNAMED = auto()
    """A file that neither its suffix nor its magic number identifies; it is raw bytes or text."""
    FOLDER = auto()
    NUMBERED = auto()
    INLINE = auto()


_SUFFIXES = {
    "npy": Form.NPY,
    "npz": Form.NPZ,
    "h5|hdf5": Form.HDF5,
    "png|jpg|jpeg|bmp|gif|pgm|ppm|tif|tiff|webp": Form.IMAGE,
    "wav|wave": Form.SOUND,
    "csv|tsv|txt|log|json|jsonl|ndjson|c|cc|cpp|h|hpp|inc": Form.TEXT,
    "bin|raw|(input|output)?[0-9]+": Form.RAW,
}
_MAGIC_NUMBERS = {
    rb"\x93NUMPY": Form.NPY,
    rb"PK\x03\x04[\x2d\x14]\x00": Form.NPZ,
    rb"\x89HDF\r\n\x1a\n": Form.HDF5,
    rb"\x89PNG\r\n\x1a\n": Form.IMAGE,
    rb"(?s)R(?:IFF|IFX|F64)....WAVE": Form.SOUND,
    rb"(?:\xef\xbb\xbf)?" + ONE_HEADER.pattern.encode(): Form.TEXT,
}
_LOOKS_LIKE_TEXT = re.compile(rb"(?:\xef\xbb\xbf)?[\t\n\r -~]++|(?=[^\n]*+\n)[\t\n\r -\xff]++")
"""ASCII, or lines without control characters."""
_OTHER_SOUND = (".mp3", ".flac", ".ogg", ".opus", ".m4a", ".aac", ".aif", ".aiff")


def form_of(source: str) -> Form:
    if is_file(source):
        return form_of_file(Path(source))
    if os.path.isdir(source):  # noqa: PTH112 - no error for a long text
        return Form.FOLDER
    first = re.split(r"[\s,;]", source.strip().replace("\N{MINUS SIGN}", "-"), maxsplit=1)[0]
    if first.startswith(("[", "{")) or number(first) is not None:
        return Form.INLINE
    if source and numbered_files(source):
        return Form.NUMBERED
    raise InputError(f"{source[:200]}: there is no such file, and it is not a list of values")


def form_of_file(path: Path) -> Form:
    start, suffix = b"", path.suffix.lower()
    # Reading the magic number from a pipe would consume it.
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(64)
    if fault := failed_download(start):
        raise InputError(f"{path}: {fault}")
    if suffix in _OTHER_SOUND:
        raise InputError(f"{path}: sound is read from WAV files only; convert it first")
    named = (form for suffixes, form in _SUFFIXES.items() if re.fullmatch(suffixes, suffix[1:]))
    return form_of_start(start) or next(named, Form.UNNAMED)


def form_of_start(start: bytes) -> Form | None:
    return next((form for magic, form in _MAGIC_NUMBERS.items() if re.match(magic, start)), None)


class Source(ExitStack):
    """An argument, opened for the `tensors` that it may hold. Its content settles a form that its name leaves open."""

    def __init__(self, argument: str, tensors: dict[int, Tensor], conversion: Conversion) -> None:
        super().__init__()
        self.name, self.form, self.tensors, self.first = argument, form_of(argument), tensors, next(iter(tensors), 0)
        self.conversion = conversion
        self.data: Bytes = read_bytes(argument) if is_file(argument) else b""
        if self.form is Form.INLINE:
            self.name = f"-i {argument[:37]}{'...' * (len(argument) > 37)}"
            self.form, self.data = Form.TEXT, argument.encode(errors="surrogatepass")
        elif self.form is Form.UNNAMED:
            self.form = form_of_start(self.data[:64]) or self._raw_or_text()

    def text(self) -> tuple[str, list[int]]:
        """The text, and the tensors that it holds by name, or else the first."""
        text, names = decode_text(self.data), [tensor.name for tensor in self.tensors.values()]
        release(self.data)
        held = names_in(text) if len(names) > 1 else []
        keys = [key for key, name in zip(self.tensors, names, strict=True) if name in held and names.count(name) == 1]
        return text, keys or [self.first]

    def arrays(self, label: str | None = None) -> dict[int, StoredArray]:
        """Those of an `.npy` or `.npz` file. An archive's array `label` is no input."""
        if self.form is Form.NPY:
            return {self.first: StoredArray(self._file())}
        keys, names = list(self.tensors), [tensor.name for tensor in self.tensors.values()]
        matches = _match_keys([key for key in self.archive if key != label], names)
        return {keys[index]: self.archive.stored(key) for index, key in matches.items()}

    @cached_property
    def archive(self) -> Archive:
        return self.enter_context(Archive(self._file()))

    def data_set(self) -> DataSet:
        return self.enter_context(DataSet(self._file(), self.tensors, self.conversion))

    def _file(self) -> IO[bytes]:
        """A pipe cannot be read again. A mapped file is, because its pages would stay resident."""
        return io.BytesIO(self.data) if isinstance(self.data, bytes) else self.enter_context(Path(self.name).open("rb"))

    def _raw_or_text(self) -> Form:
        text = str(self.data, "utf-16", "replace").encode() if is_utf16(self.data) else self.data
        if not _LOOKS_LIKE_TEXT.fullmatch(text):
            return Form.RAW
        if len(self.data) != sum(raw_size(tensor, self.conversion) or 0 for tensor in self.tensors.values()):
            return Form.TEXT
        if not re.fullmatch(rb"[-+.,;e0-9\s]++", text):
            return Form.RAW
        if not is_utf16(self.data):
            raise InputError(f"{self.name}: it could be text or raw bytes; give it the suffix .txt or .bin")
        return Form.TEXT


def _match_keys(keys: Sequence[str], names: Sequence[str]) -> dict[int, str]:
    """Match an archive's keys to inputs, by name or by keys that are numbered from 0."""
    named = {position: name for position, name in enumerate(names) if name in keys and names.count(name) == 1}
    if len(named) == len(names) or len(named) == len(keys) > 0:
        return named
    if len(keys) == len(names) == 1:
        return {0: keys[0]}
    for stem in {re.sub(r"[0-9]+$", "", key) for key in keys[:1]}:
        counted = [f"{stem}{position}" for position in range(len(names))]
        if sorted(keys) == sorted(counted) and all(counted[position] == name for position, name in named.items()):
            return dict(enumerate(counted))
    runs = len(keys) // len(names)
    if runs and set(keys) == {f"{run}.{position}" for run in range(runs) for position in range(len(names))}:
        warn(f"the archive holds {runs} runs, keyed RUN.POSITION; only the first is used")
        return {position: f"0.{position}" for position in range(len(names))}
    raise InputError(
        f"its arrays are {listed(keys)}, but the model has {listed(names)}; "
        "use those names, or keys that count from 0 such as arr_0"
    )


def listed(names: Sequence[str]) -> str:
    return ", ".join([*map(repr, names[:12]), *["..."] * (len(names) > 12)]) or "none"
