"""A classifier's class names: one in each line, numbered, as a CSV class map, as JSON, or embedded in the model."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from circletool.errors import InputError, located
from circletool.formats.files import PathLike, failed_download, open_zip_member, read_bytes
from circletool.formats.tensors.numpy_files import reading_as
from circletool.formats.text import decode_text, parse_json
from circletool.ir import Network

_JSON = re.compile(r"""\s*+(?:\[\s*+["'{\[\d]|\{\s*+["'\d])""")
_NUMBERED = re.compile(r"([0-9]{1,9})(?:\s*+[:,;=)]|\.?\s)\s*+(.+)")
_NUMBERED_LAST = re.compile(r"([^:,;=\t]++)[:,;=\t]\s*+([0-9]{1,9})")
_INDEX = re.compile(r"[0-9]{1,9}")
_NAME_HEADINGS = ("display_name", "name", "class_name", "label", "class")
_MOST_EMBEDDED_BYTES = 2**24


def read_labels(path: PathLike, class_counts: Sequence[int]) -> list[str]:
    """The names by class index. Their count is one of `class_counts`, and a class without a name has ""."""
    data = read_bytes(path)
    with located(path):
        if fault := failed_download(data):
            raise InputError(fault)
        return _parse(decode_text(data), class_counts)


def embedded_labels(model: Network, class_counts: Sequence[int]) -> list[str] | None:
    """The first labels file that fits, among the files that TFLite's metadata tools append to a model."""
    if not model.archive:
        return None
    with suppress(InputError), reading_as("a zip"), zipfile.ZipFile(io.BytesIO(model.archive)) as archive:
        members = [member for member in archive.infolist() if re.search("(?i)label|class", member.filename)]
        for member in members:
            with suppress(InputError), open_zip_member(archive, member, InputError) as file:
                return _parse(decode_text(file.read(_MOST_EMBEDDED_BYTES)), class_counts)
    return None


def _parse(text: str, class_counts: Sequence[int]) -> list[str]:
    lines = [line.strip() for line in re.split(r"\r\n?|\n", text.rstrip())]
    filled = list(filter(None, lines))
    if _JSON.match(text):
        pairs = _json_pairs(parse_json(re.sub(r"(?<=[{,])(\s*+)([0-9]++)(?=\s*+:\s*+['\"])", r'\1"\2"', text)))
    else:
        pairs = _class_map(filled) or _numbered(filled, class_counts) or _numbered_last(filled)
    if pairs:
        return _by_index(pairs, class_counts)
    # Blank lines are classes without a name only if that gives the right count.
    for labels in (filled, lines):
        if len(labels) in class_counts:
            return labels
    raise _wrong_count(len(filled), class_counts)


def _json_pairs(document: Any) -> list[tuple[int, str]]:
    """A list of names, or an object from index to name or from name to index, alone or under a usual key."""
    if isinstance(document, dict):
        inner = (document.get(key) for key in ("id2label", "labels", "classes", "class_names"))
        document = next((value for value in inner if isinstance(value, dict | list)), document)
    pairs = []
    for key, value in document.items() if isinstance(document, dict) else enumerate(document):
        # Keras's ImageNet index gives a WordNet ID and then the name.
        value = value[-1] if isinstance(value, list) and value else value
        if isinstance(key, str) and type(value) is int:
            key, value = value, key
        if not _INDEX.fullmatch(str(key)) or not isinstance(value, str | int):
            raise InputError(f"{key!r:.40}: {value!r:.40} does not pair a class's index with its name")
        pairs.append((int(key), str(value)))
    return pairs


def _class_map(lines: list[str]) -> list[tuple[int, str]]:
    """A table with a header, a column of indices and a column of names."""
    for separator in ",;\t":
        with suppress(csv.Error, ValueError):
            table = [row for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if any(row)]
            table = table if any(row[-1] for row in table) else [row[:-1] for row in table]
            start = next((at for at, row in enumerate(table[1:], 1) if _is_entry(row, table[at - 1], table[-1])), 0)
            header, rows = table[start - 1] if start else [], table[start:]
            columns = dict(zip((name.lower() for name in header), zip(*rows, strict=True), strict=True))
            indices = [name for name in ("index", *columns) if all(map(_INDEX.fullmatch, columns.get(name, [""])))]
            names = [name for name in (*_NAME_HEADINGS, *reversed(columns)) if name in columns.keys() - indices[:1]]
            if indices and names:
                return list(zip(map(int, columns[indices[0]]), columns[names[0]], strict=True))
    return []


def _is_entry(row: list[str], above: list[str], last: list[str]) -> bool:
    """Whether a class map's entries can start at `row`, under a header and any titles."""
    is_header = all(above[1:]) and (above == ["", "0"] or not any(map(_INDEX.fullmatch, above)))
    return len(row) == len(above) == len(last) and is_header and any(map(_INDEX.fullmatch, row))


def _numbered(lines: list[str], class_counts: Sequence[int]) -> list[tuple[int, str]]:
    """Lines such as "0 cat". Names such as "0 degrees" and "90 degrees" are no indices, and stay whole."""
    pairs = [(int(match[1]), match[2].strip('"')) for line in lines if (match := _NUMBERED.fullmatch(line))]
    indices = sorted(index for index, _ in pairs)
    counts_up = bool(pairs) and indices[0] <= 1 and indices == list(range(indices[0], indices[0] + len(pairs)))
    return pairs if len(pairs) == len(lines) and (counts_up or len(lines) not in class_counts) else []


def _numbered_last(lines: list[str]) -> list[tuple[int, str]]:
    """Lines such as "cat,0", if they have every index once and every name once."""
    names = {match[1].strip('" '): int(match[2]) for line in lines if (match := _NUMBERED_LAST.fullmatch(line))}
    counts_up = any(sorted(names.values()) == list(range(start, start + len(lines))) for start in (0, 1))
    return [(index, name) for name, index in names.items()] if counts_up else []


def _by_index(pairs: list[tuple[int, str]], class_counts: Sequence[int]) -> list[str]:
    names = dict(pairs)
    if len(names) < len(pairs):
        raise InputError(f"class {Counter(index for index, _ in pairs).most_common(1)[0][0]} is named twice")
    end = max(names) + 1
    if min(names) == 1 and len(names) == end - 1 and len(names) in class_counts:
        return [names[index] for index in range(1, end)]
    if end not in class_counts:
        raise _wrong_count(end, class_counts)
    return [names.get(index, "") for index in range(end)]


def _wrong_count(count: int, class_counts: Sequence[int]) -> InputError:
    hint = "; is a background class missing?" * (count + 1 in class_counts)
    hint += "; is one a header or a background class?" * (count - 1 in class_counts)
    counts = " or ".join(map(str, dict.fromkeys(class_counts)))
    return InputError(f"it has {count} labels, but the model has {counts} classes{hint}")
