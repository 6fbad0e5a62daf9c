"""Finds each sample's true class: in its folder's name, in a column of the data, or in a file of its own."""

import io
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from circletool.errors import InputError, advice, located, warn
from circletool.formats.files import failed_download, read_bytes
from circletool.formats.tensors import Samples
from circletool.formats.tensors.columns import Columns
from circletool.formats.tensors.numpy_files import StoredArray
from circletool.formats.tensors.rows import Row, number, separator_of, split_rows
from circletool.formats.tensors.sources import Form, form_of_start
from circletool.formats.tensors.texts import cleaned
from circletool.formats.text import decode_text, parse_json
from circletool.ir import Array

_USUAL_HEADINGS = ("label", "class")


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


def true_classes(samples: Samples, data: str, truth: Path | None, column: str | None, classes: Classes) -> Array:
    """The class index of each sample."""
    content = read_bytes(truth) if truth else b""
    with located(truth or data):
        if fault := failed_download(content):
            raise InputError(fault)
        if truth and form_of_start(content[:64]) is Form.NPY:
            found = classes.of_array(StoredArray(io.BytesIO(content)).whole)
        elif truth:
            found = classes.of_texts(_listed(_rows(decode_text(content), samples, column, classes), samples))
        elif isinstance(samples.labels, np.ndarray):
            found = classes.of_array(samples.labels)
        else:
            found = classes.of_texts(samples.labels or [_class_folder(name) for name in samples.files or ()])
        if len(found) != len(samples):
            raise InputError(f"it gives {len(found)} true classes for {len(samples)} samples")
    return found


def _class_folder(file: str) -> str:
    if "/" not in file:
        raise InputError(f"{file!r} is in no class's folder")
    return file.partition("/")[0]


def _rows(text: str, samples: Samples, column: str | None, classes: Classes) -> list[list[str]]:
    """The cells of each JSON item or line of data, with the class last."""
    text = cleaned(text, keeps_letters=True).strip("\n ")
    if re.match(r"""\s*+(?:\[\s*+["'\d]|\{)""", text):
        document = parse_json(text)
        return [[str(c) for c in row] for row in (document.items() if isinstance(document, dict) else zip(document))]
    separator = separator_of(text)
    lines = zip(text.split("\n"), split_rows(text, separator), strict=False)
    rows = [_cells(line.strip(), row, separator, classes) for line, row in lines]
    if not (filled := list(filter(any, rows))):
        return []
    if column is not None and len(filled[-1]) > 1:
        return _chosen(filled, Columns(label=column), has_files=bool(samples.files))
    # Spreadsheets can end every row with a separator.
    width = max(position + 1 for row in filled for position, cell in enumerate(row) if cell)
    return _without_headings([row[:width] for row in rows], len(samples), classes)


def _cells(line: str, row: Row, separator: str, classes: Classes) -> list[str]:
    """A class's name can hold the separator, as "hot dog" does. Empty cells count, since one may be a missing class."""
    if classes.knows(line):
        return [line]
    if len(row.cells) > 2 and classes.knows(rest := line.partition(separator)[2].strip()):
        return [row.cells[0], rest]
    return row.cells + [""] * (max(row.length, 1) - len(row.cells))


def _without_headings(rows: list[list[str]], count: int, classes: Classes) -> list[list[str]]:
    """Rows that end in no class are skipped above the data, and empty ones anywhere, if `count` rows remain."""
    filled = list(filter(any, rows))
    start = next((at for at, row in enumerate(filled) if classes.knows(row[-1]) and row != ["", "0"]), 1)
    start = min(start, max(len(filled) - count, filled[0][-1].lower() in _USUAL_HEADINGS))
    if start and len(header := filled[start - 1]) > 2 and header[-1].lower() not in _USUAL_HEADINGS:
        hint = advice("--label-column", "; --label-column chooses another")
        warn(f"the true classes are taken from the last column, {header[-1][:60]!r}{hint}")
    return filled[start:] if len(filled) - start >= count or len(filled[-1]) > 1 else rows[start:]


def _chosen(rows: list[list[str]], columns: Columns, has_files: bool) -> list[list[str]]:
    """The class's column, after the first of the others if that must name a file."""
    header = next((row for row in rows if not columns.missing(row)), max(rows, key=len))
    first, *_, label = columns.positions(header)
    rows = rows[rows.index(header) + 1 :] if columns.has_names else rows
    if odd := next((row for row in rows if len(row) != len(header)), None):
        raise InputError(f"the row {odd[:4]} has {len(odd)} cells, but the header has {len(header)}")
    return [[row[first]] * has_files + [row[label]] for row in rows]


def _listed(rows: list[list[str]], samples: Samples) -> list[str]:
    """A class in each row, after any index; or, for a folder, a file's name first and its class last."""
    if samples.files and rows and len(rows[-1]) > 1:
        return _by_file(rows, samples.files)
    if samples.files and rows:
        warn("the true classes name no files, so they pair with the folder's files in order, with 9 before 10")
    if len(rows) == 1 < len(samples):
        return rows[0]
    for index, row in enumerate(rows):
        expected = [index + (_whole_number(rows[0][0]) == 1)] * (len(rows[0]) > 1)
        if list(map(_whole_number, row[:-1])) != expected:
            raise InputError(f"sample {index}: {row[:4]} is neither a class nor the sample's index and a class")
    return [row[-1] for row in rows]


def _by_file(rows: list[list[str]], files: list[str]) -> list[str]:
    """A row names a file with or without its suffix, and with as much of its path as tells it from the others."""
    listed: dict[str, str] = {}
    depth = len(PurePosixPath(files[0]).parts)
    for row in rows:
        name = "/".join(unicodedata.normalize("NFC", row[0]).replace("\\", "/").split("/")[-depth:])
        if listed.setdefault(name, row[-1]) != row[-1]:
            raise InputError(f"{name!r} has two classes, {listed[name]!r} and {row[-1]!r}")
    owners: dict[str, str] = {}
    for file in files:
        path = PurePosixPath(unicodedata.normalize("NFC", file))
        key = next((key for key in (str(path), str(path.with_suffix("")), path.name, path.stem) if key in listed), None)
        if key is None:
            raise InputError(f"it gives no class for {file!r}")
        if owners.setdefault(key, file) != file:
            raise InputError(f"{key!r} could be {owners[key]!r} or {file!r}")
    # The first line may be a header.
    if unused := set(list(listed)[1:]) - {"", *owners}:
        warn(f"the true classes list files that the folder lacks: {min(unused)!r}, of {len(unused):,} in all")
    return [listed[key] for key in owners]


def _whole_number(text: str) -> int:
    """The index that `text` spells, as in 3, 3.0 or NumPy's 3.000e+00; or -1."""
    value = number(text)
    return int(value) if value is not None and 0 <= value < 2**31 and value == int(value) else -1


def _folded(text: str) -> str:
    """macOS stores a folder's name decomposed, and Windows ignores its case."""
    return unicodedata.normalize("NFKC", text).casefold().strip()
