"""Finds the cases in files and folders."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from circletool.errors import CircletoolError, InputError, warn
from circletool.formats.files import PathLike, read_bytes
from circletool.formats.recognize import refuse_wrong_file
from circletool.formats.text import decode_text, is_utf16
from circletool.formats.tosa.conformance import DESCRIPTION
from circletool.testing.arguments import as_path
from circletool.testing.cases import Case
from circletool.testing.contents import Contents
from circletool.testing.header_reader import header_cases
from circletool.testing.saving import MODEL_SUFFIXES, read_saved, saved_formats
from circletool.testing.tosa_folders import read_folder

_HEADERS = (".h", ".hh", ".hpp")
_SOURCES = (*_HEADERS, ".c", ".cc", ".cpp")


def load_cases(*paths: PathLike) -> list[Case]:
    """The cases in these files and folders, in a fixed order, for `pytest.mark.parametrize("case", ..., ids=str)`.

    A file that cannot be read gives a case that fails. A path that does not exist, or finding no case, is an error.
    """
    if not paths:
        raise InputError("give the files or folders that hold the cases")
    cases: list[Case] = []
    counts: dict[str, int] = {}
    empty: list[PathLike] = []
    for path in map(as_path, paths):
        if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises if the name is too long
            raise InputError(f"{path}: there is no such file or folder")
        is_folder, has_cases = path.is_dir(), False
        for file in _files_under(path) if is_folder else [path]:
            if (real := os.path.realpath(file)) not in counts:
                found = list(_cases_in(file, path if is_folder else path.parent, is_named=not is_folder))
                cases += found
                counts[real] = len(found)
            has_cases |= counts[real] > 0
        if is_folder and not has_cases:
            empty.append(path)
    if not cases:
        raise InputError(
            f"no test case in {', '.join(map(str, paths))}; a case is an onert-micro header, "
            f"a folder with {DESCRIPTION}, or a model with the files that testgen writes beside it"
        )
    if empty:
        warn(f"no test case in {', '.join(map(str, empty))}")
    return cases


def _files_under(root: Path) -> Iterator[Path]:
    """A folder that cannot be listed is yielded too, so that it becomes a failing case."""
    unlisted: list[OSError] = []
    for folder, inner, names in os.walk(root, onerror=unlisted.append):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        # Reading a pipe would wait for ever; a broken link is an unreadable file.
        yield from (path for path in paths if os.path.isfile(path) or not os.path.exists(path))  # noqa: PTH110, PTH113
    yield from (Path(error.filename) for error in unlisted)


def _cases_in(path: Path, root: Path, is_named: bool) -> list[Case]:
    suffix = path.suffix.lower()
    if path.name == DESCRIPTION:
        return [Case(path.absolute().parent.name, path, partial(read_folder, path, root))]
    if suffix in MODEL_SUFFIXES:
        return [Case(path.stem, path, partial(read_saved, path, format)) for format in saved_formats(path)]
    if not (is_named or suffix in (*_SOURCES, ".txt") or os.path.isdir(path)):  # noqa: PTH112
        return []
    try:
        data = read_bytes(path)
        # A test folder also holds files that are not cases, such as the data beside a model.
        searched = decode_text(data).encode() if suffix in _SOURCES and is_utf16(data) else data
        may_hold_cases = suffix in _HEADERS or searched.find(b"_circle") >= 0 or searched.find(b"reference_output") >= 0
        if may_hold_cases or suffix in _SOURCES:
            refuse_wrong_file(data)
        if not may_hold_cases:
            return []
        return [Case(name or path.stem, path, read) for name, read in header_cases(decode_text(data))]
    except CircletoolError as error:
        return [Case(path.stem, path, partial(_unreadable, str(error).removeprefix(f"{path}: ")))]


def _unreadable(reason: str) -> Contents:
    raise InputError(reason)
