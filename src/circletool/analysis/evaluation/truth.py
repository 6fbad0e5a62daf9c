"""Finds each sample's true class: in its folder's name, in a column of the data, or in a file of its own."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from circletool.errors import InputError, advice, located, warn
from circletool.formats.files import read_bytes
from circletool.formats.tensors import Samples
from circletool.formats.tensors.numpy_files import StoredArray
from circletool.formats.tensors.rows import number
from circletool.formats.tensors.sources import Form, form_of_start
from circletool.formats.text import decode_text, parse_json
from circletool.ir import Array


class Classes:
    """A model's classes, and how a user's text or numbers name them."""

    def __init__(self, count: int, labels: Sequence[str] | None) -> None:
        self.count, self.labels = count, labels
        self._by_name: dict[str, list[int]] = {}
        for index, label in enumerate(labels or ()):
            self._by_name.setdefault(_folded(label), []).append(index)

    def of_texts(self, texts: Sequence[str]) -> Array:
        """All are names, or all are indices. Names come first, since a class can be named by a number."""
        distinct = dict.fromkeys(texts)
        unnamed = [text for text in distinct if not text or _folded(text) not in self._by_name]
        indices = {text: _whole_number(text) for text in distinct} if unnamed else {t: self._named(t) for t in distinct}
        if wrong := [text for text, index in indices.items() if not 0 <= index < self.count]:
            text = next((text for text in unnamed if text in wrong), unnamed[0])
            names = "nor one of its labels" if self.labels else "and it has no labels"
            hint = advice("--labels", "; --labels FILE names them") * (not self.labels)
            raise InputError(
                f"sample {texts.index(text)}: {text[:60]!r} is not a class of the model: "
                f"it is no index from 0 to {self.count - 1}, {names}{hint}"
            )
        return np.array([indices[text] for text in texts], np.int64)

    def of_array(self, values: Array) -> Array:
        """Indices, names, or one-hot rows."""
        rows = values.reshape(len(values), -1) if values.ndim and values.size else values.reshape(-1, 1)
        if rows.shape[1] == 1 and values.dtype.kind in "SU":
            return self.of_texts(
                [text.decode(errors="replace") if isinstance(text, bytes) else text for text in rows[:, 0].tolist()]
            )
        if values.dtype.kind not in "biuf" or rows.shape[1] not in (1, self.count):
            held = f"{values.dtype}{list(values.shape)}"
            raise InputError(f"its {held} is neither class indices nor one-hot rows of {self.count}")
        if rows.shape[1] == 1:
            # Adding 0 turns a bool into an index.
            return Classes(self.count, None).of_texts([str(index + 0) for index in rows[:, 0].tolist()])
        if (wrong := np.flatnonzero(((rows == 1).sum(1) != 1) | ((rows != 0).sum(1) != 1))).size:
            raise InputError(f"sample {wrong[0]}: its row is not one-hot")
        return np.asarray(rows.argmax(1))

    def knows(self, text: str) -> bool:
        return _whole_number(text) >= 0 or _folded(text) in self._by_name

    def _named(self, text: str) -> int:
        found = self._by_name[_folded(text)]
        exact = [index for index in found if self.labels and self.labels[index] == text] if found[1:] else found
        if len(exact) != 1:
            raise InputError(f"{text[:60]!r} names the classes {found[:8]}; use indices, or labels that differ")
        return exact[0]


def true_classes(samples: Samples, data: str, truth: Path | None, classes: Classes) -> Array:
    """The class index of each sample."""
    content = read_bytes(truth) if truth else b""
    with located(truth or data):
        if truth and form_of_start(content[:64]) is Form.NPY:
            found = classes.of_array(StoredArray(io.BytesIO(content)).whole)
        elif truth:
            found = classes.of_texts(_listed(decode_text(content), samples, classes))
        elif isinstance(samples.labels, np.ndarray):
            found = classes.of_array(samples.labels)
        else:
            found = classes.of_texts(samples.labels or [name.partition("/")[0] for name in samples.files or ()])
        if len(found) != len(samples):
            raise InputError(f"it gives {len(found)} true classes for {len(samples)} samples")
    return found


def _listed(text: str, samples: Samples, classes: Classes) -> list[str]:
    """A class in each line or JSON item; or, for a folder, a file's name first and its class last."""
    if re.match(r"""\s*+(?:\[\s*+["'\d]|\{)""", text):
        document = parse_json(text)
        rows = [[str(c) for c in row] for row in (document.items() if isinstance(document, dict) else zip(document))]
    else:
        lines = [line.strip() for line in re.split(r"\r\n?|\n", text.strip())]
        rows = [[line] if classes.knows(line) else _cells(line) for line in lines]
    if samples.files and rows and len(rows[-1]) > 1:
        return _by_file(rows, samples.files)
    if samples.files:
        warn("the true classes name no files, so they pair with the folder's files in order, with 9 before 10")
    if len(rows) == 1 < len(samples):
        return rows[0]
    if rows[1:] and not classes.knows(rows[0][-1]) and len(rows) == len(samples) + 1:
        rows = rows[1:]
    for index, row in enumerate(rows):
        if row[:-1] not in ([], [str(index)]):
            raise InputError(f"sample {index}: {row[:4]} is neither a class nor the sample's index and a class")
    return [row[-1] for row in rows]


def _cells(line: str) -> list[str]:
    separator = next((mark for mark in "\t;," if mark in line), " ")
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise InputError(str(error)) from None
    return [cell.strip() for cell in cells if cell.strip()] or [""]


def _by_file(rows: list[list[str]], files: list[str]) -> list[str]:
    listed: dict[str, str] = {}
    for row in rows:
        name = unicodedata.normalize("NFC", PurePosixPath(row[0].replace("\\", "/")).name)
        if listed.setdefault(name, row[-1]) != row[-1]:
            raise InputError(f"{name!r} has two classes, {listed[name]!r} and {row[-1]!r}")
    names = [unicodedata.normalize("NFC", file) for file in files]
    keys = [name if name in listed else PurePosixPath(name).stem for name in names]
    if missing := [name for name, key in zip(names, keys, strict=True) if key not in listed]:
        raise InputError(f"it gives no class for {missing[0]!r}")
    # The first line may be a header.
    if unused := set(list(listed)[1:]) - {"", *keys}:
        warn(f"the true classes list files that the folder lacks: {min(unused)!r}, of {len(unused):,} in all")
    return [listed[key] for key in keys]


def _whole_number(text: str) -> int:
    """The index that `text` spells, as in 3, 3.0 or NumPy's 3.000e+00; or -1."""
    value = number(text)
    return int(value) if value is not None and 0 <= value < 2**31 and value == int(value) else -1


def _folded(text: str) -> str:
    """macOS stores a folder's name decomposed, and Windows ignores its case."""
    return unicodedata.normalize("NFC", text).casefold()
