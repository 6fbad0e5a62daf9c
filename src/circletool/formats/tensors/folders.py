"""Lists the samples in a folder, and checks that the folders of several inputs pair up."""

import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

from circletool.errors import InputError

_SIDE_FILES = (".shape", ".dtype")
_SYSTEM_FILES = ("desktop.ini", "thumbs.db", "__macosx", "icon\r")


def entries(folder: Path) -> list[Path]:
    """What a user put in the folder, in natural order (9 before 10)."""
    visible = (path for path in folder.iterdir() if not path.name.startswith(".") and path.suffix not in _SIDE_FILES)
    return sorted((p for p in visible if p.name.lower() not in _SYSTEM_FILES), key=lambda p: (_pieces(p.name), p.name))


def sample_names(folder: Path, by_class: bool) -> list[str]:
    """The samples' paths within `folder`. They lie in subfolders if it has only those, as `by_class` demands."""
    stray = next((path for path in entries(folder) if not path.is_dir()), None)
    if by_class and stray:
        raise InputError(f"{stray}: it is in no class's folder")
    paths = [path for inner in ([folder] if stray else entries(folder)) for path in entries(inner)]
    if inner := next((path for path in paths if not path.is_file()), None):
        raise InputError(f"{inner}: a folder of samples holds a file for each, and nothing else")
    return [path.relative_to(folder).as_posix() for path in paths]


def require_pairs(folders: Mapping[str, Sequence[str]]) -> None:
    """The files must have the same names, but for their suffixes and for what all names in a folder share."""
    (first, ours), *others = folders.items()
    for other, theirs in others:
        if _keys(ours) == _keys(theirs) or (stems := [_stems(ours), _stems(theirs)])[0] == stems[1]:
            continue
        keys = stems if set(stems[0]) & set(stems[1]) else [_keys(ours), _keys(theirs)]
        at = next(place for place, (one, another) in enumerate(zip_longest(*keys)) if one != another)
        sides = [(first, ours, other), (other, theirs, first)]
        has_partner = at == len(ours) or (at < len(theirs) and keys[0][at] in keys[1])
        folder, names, lacking = sides[has_partner]
        raise InputError(f"{Path(folder, names[at])}: it has no partner in {lacking}; the folders' files pair by name")


def _pieces(name: str) -> tuple[int | str, ...]:
    return tuple(int(piece) if index % 2 else piece for index, piece in enumerate(re.split("([0-9]+)", name)))


def _stems(names: Sequence[str]) -> list[tuple[int | str, ...]]:
    return [_pieces(re.sub(r"\.[^.]*[^.0-9][^.]*$", "", name)) for name in names]


def _keys(names: Sequence[str]) -> list[tuple[int | str, ...]]:
    """Each name without the words and numbers that every name has in that place."""
    stems = [tuple(piece for part in stem for piece in _words(part)) for stem in _stems(names)]
    shared = {place for place, pieces in enumerate(zip(*stems, strict=False)) if len(set(pieces)) == 1}
    return [tuple(piece for place, piece in enumerate(stem) if place not in shared) for stem in stems]


def _words(part: int | str) -> Sequence[int | str]:
    return [part] if isinstance(part, int) else re.split(r"[-_. ]", part)
