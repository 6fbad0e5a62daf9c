"""Keeps a command from writing over a file that it reads."""

import os
from collections.abc import Iterable
from pathlib import Path

from circletool.errors import InputError
from circletool.formats.files import refuse_unwritable, refuse_unwritable_folder


def refuse_overwriting(
    outputs: Iterable[Path | None], sources: Iterable[Path | str | None], *, makes_folders: bool = False
) -> None:
    """The check that every command makes on its outputs before the work starts.

    It refuses outputs that cannot be written, or are the same file as one another or as a file that the command reads.
    """
    read = [file for source in sources if source is not None for file in _files_of(Path(source))]
    written: set[str] = set()
    for output in filter(None, outputs):
        if os.path.isfile(output) and any(map(output.samefile, read)):  # noqa: PTH113
            raise InputError(f"{output}: this command reads that file; choose another name for its output")
        if makes_folders and not os.path.lexists(output.parent):
            refuse_unwritable_folder(output.parent)
        else:
            refuse_unwritable([output])
        if (target := os.path.realpath(output)) in written:
            raise InputError(f"{output}: two outputs have that name")
        written.add(target)


def _files_of(source: Path) -> list[Path]:
    """The file itself, or the models of an nnpackage's folder."""
    paths = [source]
    if os.path.isdir(source):  # noqa: PTH112 - no errors
        from circletool.formats.nnpackage import listed_models  # It imports zipfile, which is slow.

        paths = listed_models(source)
    return list(filter(os.path.isfile, paths))
