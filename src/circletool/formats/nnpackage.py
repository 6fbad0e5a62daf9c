"""ONE's nnpackage: a folder or a zip whose metadata/MANIFEST lists its models."""

import os
import posixpath
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from circletool.errors import CircletoolError, InputError, InvalidModelError, located, warn
from circletool.formats.files import Bytes, read_bytes, read_zip_member
from circletool.formats.text import parse_json

_MANIFEST = "metadata/MANIFEST"


def model_in_folder(folder: Path) -> Bytes:
    if not (folder / _MANIFEST).is_file():
        raise InputError(f"it is a folder, and not an nnpackage: it has no {_MANIFEST}")

    def read(name: str) -> Bytes:
        path = Path(os.path.realpath(folder / name))
        if not path.is_relative_to(folder.resolve()):
            raise InvalidModelError(f"{name!r} leads outside the package")
        if not path.is_file():
            raise InvalidModelError(f"the package has no file {name!r}")
        return read_bytes(path)

    return read(_default_model(read(_MANIFEST)))


def listed_models(folder: Path) -> list[Path]:
    """Empty if the folder is no sound nnpackage, which loading it reports."""
    with suppress(CircletoolError):
        if os.path.isfile(manifest := folder / _MANIFEST):  # noqa: PTH113 - no errors
            return [folder / name for name in _models(read_bytes(manifest)) if isinstance(name, str)]
    return []


def roots(archive: zipfile.ZipFile) -> list[str]:
    """The folder of each nnpackage in the zip."""
    return [name.removesuffix(_MANIFEST) for name in archive.namelist() if f"/{name}".endswith(f"/{_MANIFEST}")]


def model_in_archive(archive: zipfile.ZipFile) -> bytes:
    root, *others = roots(archive)
    if others:
        raise InvalidModelError(f"it is a zip, and not one nnpackage: it has {len(others) + 1} files {_MANIFEST}")
    return _member(archive, root + _default_model(_member(archive, root + _MANIFEST)))


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if name not in archive.namelist():
        raise InvalidModelError(f"the package has no file {name!r}")
    return read_zip_member(archive, archive.getinfo(name), InvalidModelError)


def _models(manifest: Bytes) -> list[Any]:
    document = parse_json(manifest)
    models = document.get("models") if isinstance(document, dict) else None
    if not (isinstance(models, list) and models and isinstance(models[0], str) and models[0].isprintable()):
        raise InvalidModelError('"models" must list the paths of the models')
    return models


def _default_model(manifest: Bytes) -> str:
    with located(_MANIFEST):
        models = _models(manifest)
        name: str = posixpath.normpath(models[0])
        if posixpath.isabs(name) or name.split("/")[0] == "..":
            raise InvalidModelError(f"{models[0]!r} leads outside the package")
    if models[1:]:
        warn(f"the package has {len(models)} models; this is only the first, {name}")
    return name
