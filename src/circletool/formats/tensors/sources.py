"""Detects the format of each `-i` argument, and assigns it to a model input."""

import os
import re
from collections.abc import Sequence
from enum import Enum, auto
from pathlib import Path

from circletool.errors import InputError, warn
from circletool.formats.files import failed_download
from circletool.formats.tensors.raw import is_file, numbered_files
from circletool.formats.tensors.tables import number
from circletool.formats.tensors.texts import ONE_HEADER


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
    f".{suffix}": form
    for form, suffixes in {
        Form.NPY: "npy",
        Form.NPZ: "npz",
        Form.HDF5: "h5 hdf5",
        Form.IMAGE: "png jpg jpeg bmp gif pgm ppm tif tiff webp",
        Form.SOUND: "wav wave",
        Form.TEXT: "csv tsv txt log json jsonl ndjson c cc cpp h hpp inc",
    }.items()
    for suffix in suffixes.split()
}
_RAW_SUFFIX = re.compile(r"\.(?:bin|raw|(?:input|output)?[0-9]+)")
_MAGIC_NUMBERS = {
    rb"\x93NUMPY": Form.NPY,
    rb"PK\x03\x04[\x2d\x14]\x00": Form.NPZ,
    rb"\x89HDF\r\n\x1a\n": Form.HDF5,
    rb"\x89PNG\r\n\x1a\n": Form.IMAGE,
    rb"(?s)R(?:IFF|F64)....WAVE": Form.SOUND,
    rb"(?:\xef\xbb\xbf)?" + ONE_HEADER.pattern.encode(): Form.TEXT,
}
_OTHER_SOUND = (".mp3", ".flac", ".ogg", ".opus", ".m4a", ".aac", ".aif", ".aiff")


def form_of(source: str) -> Form:
    if is_file(source):
        return form_of_file(Path(source))
    if _is_folder(source):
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
    return form_of_start(start) or _SUFFIXES.get(suffix, Form.RAW if _RAW_SUFFIX.fullmatch(suffix) else Form.UNNAMED)


def form_of_start(start: bytes) -> Form | None:
    return next((form for magic, form in _MAGIC_NUMBERS.items() if re.match(magic, start)), None)


def split_name(argument: str, names: Sequence[str]) -> tuple[str | None, str]:
    """Split NAME=DATA. Names and paths may both hold an equals sign."""
    if not is_file(argument) and not _is_folder(argument):
        for name in sorted(names, key=len, reverse=True):
            if argument.startswith(f"{name}="):
                return name, argument[len(name) + 1 :]
        if (match := re.match(r"([^={\[]++)=", argument)) and not numbered_files(argument):
            raise InputError(f"{match[1]!r} is not an input; the inputs are {_listed(names)}")
    return None, argument


def assign(arguments: Sequence[str], names: Sequence[str]) -> list[tuple[str, list[int]]]:
    """Pair each source with the positions of the inputs that it may hold; a single unnamed source may hold all."""
    pairs = [split_name(argument, names) for argument in arguments]
    if len(pairs) == 1 and pairs[0][0] is None and (names or form_of(pairs[0][1]) is Form.NPZ):
        return [(pairs[0][1], list(range(len(names))))]
    if len(pairs) > len(names):
        times = "once" if len(pairs) == 1 else f"{len(pairs)} times"
        raise InputError(f"-i is given {times}, but the model's inputs are {_listed(names)}")
    named = [name for name, _ in pairs if name is not None]
    for name in named:
        if named.count(name) > 1 or names.count(name) > 1:
            raise InputError(f"{name!r} is given twice, or names several inputs; give each input once, in order")
    rest = (position for position, name in enumerate(names) if name not in named)
    return [(source, [next(rest) if name is None else names.index(name)]) for name, source in pairs]


def match_keys(keys: Sequence[str], names: Sequence[str]) -> dict[int, str]:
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
        f"its arrays are {_listed(keys)}, but the model has {_listed(names)}; "
        "use those names, or keys that count from 0 such as arr_0"
    )


def _is_folder(name: str) -> bool:
    return os.path.isdir(name)  # noqa: PTH112


def _listed(names: Sequence[str]) -> str:
    return ", ".join([*map(repr, names[:12]), *["..."] * (len(names) > 12)]) or "none"
