"""Lists the samples in a folder, and checks that the folders of several inputs pair up."""

import re
from collections.abc import Mapping, Sequence
from itertools import permutations
from pathlib import Path

from circletool.errors import InputError

_SIDE_FILES = (".shape", ".dtype")
_SYSTEM_FILES = ("desktop.ini", "thumbs.db", "__macosx", "icon\r")


def _entries(folder: Path) -> list[Path]:
    """What a user put in the folder, in natural order (9 before 10)."""
    visible = (path for path in folder.iterdir() if not path.name.startswith(".") and path.suffix not in _SIDE_FILES)
    return sorted((p for p in visible if p.name.lower() not in _SYSTEM_FILES), key=lambda p: (_pieces(p.name), p.name))


def sample_names(folder: Path) -> list[str]:
    """The samples' paths within `folder`. They lie in its subfolders if it has only those."""
    stray = next((path for path in _entries(folder) if not path.is_dir()), None)
    paths = [path for inner in ([folder] if stray else _entries(folder)) for path in _entries(inner)]
    if inner := next((path for path in paths if not path.is_file()), None):
        name = inner.relative_to(folder).as_posix()
        if stray and inner.is_dir():
            raise InputError(f"{stray.name!r} is in no class's folder, but beside {name!r}; move one of them out")
        raise InputError(f"{name!r} is no file; a sample is one file, in the folder or in its class's subfolder")
    return [path.relative_to(folder).as_posix() for path in paths]


def require_pairs(folders: Mapping[str, Sequence[str]]) -> None:
    """The files must have the same names, but for their suffixes and for what all names in a folder share."""
    for (folder, names), (other, theirs) in permutations(folders.items(), 2):
        known = {*_keys(theirs), *map(_words, theirs)}
        for name, key in zip(names, _keys(names), strict=True):
            if key not in known and _words(name) not in known:
                raise InputError(f"{Path(folder, name)}: it has no partner in {other}; the folders' files pair by name")
    if len({tuple(_keys(names)) for names in folders.values()}) > 1:
        raise InputError(f"the files of {' and '.join(folders)} do not pair up in order; give partners the same name")


def _pieces(name: str) -> tuple[int | str, ...]:
    return tuple(int(piece) if index % 2 else piece for index, piece in enumerate(re.split("([0-9]+)", name)))


def _words(name: str) -> tuple[int | str, ...]:
    """The words and numbers of a name without its suffix."""
    stem = re.sub(r"\.[^.]*[^.0-9][^.]*$", "", name)
    return tuple(piece for word in re.split(r"[-_. ]", stem) for piece in _pieces(word))


def _keys(names: Sequence[str]) -> list[tuple[int | str, ...]]:
    """Each name without the words and numbers that every name has in that place."""
    words = list(map(_words, names))
    shared = {place for place, pieces in enumerate(zip(*words, strict=False)) if len(set(pieces)) == 1}
    return [tuple(piece for place, piece in enumerate(name) if place not in shared) for name in words]
