"""ONE's nnpackage: a folder or a zip whose metadata/MANIFEST lists its models."""

import os
import posixpath
import zipfile
from pathlib import Path

from circletool.errors import InputError, InvalidModelError, located, warn
from circletool.formats.files import PACKAGE_MANIFEST, Bytes, read_bytes, read_zip_member
from circletool.formats.text import parse_json


def model_in_folder(folder: Path) -> Bytes:
    if not (folder / PACKAGE_MANIFEST).is_file():
        raise InputError(f"it is a folder, and not an nnpackage: it has no {PACKAGE_MANIFEST}")

    def read(name: str) -> Bytes:
        path = Path(os.path.realpath(folder / name))
        if not path.is_relative_to(folder.resolve()):
            raise InvalidModelError(f"{name!r} leads outside the package")
        if not path.is_file():
            raise InvalidModelError(f"the package has no file {name!r}")
        return read_bytes(path)

    return read(_default_model(read(PACKAGE_MANIFEST)))


def roots(archive: zipfile.ZipFile) -> list[str]:
    """The folder of each nnpackage in the zip."""
    return [
        name.removesuffix(PACKAGE_MANIFEST)
        for name in archive.namelist()
        if f"/{name}".endswith(f"/{PACKAGE_MANIFEST}")
    ]


def model_in_archive(archive: zipfile.ZipFile) -> bytes:
    root, *others = roots(archive)
    if others:
        raise InvalidModelError(
            f"it is a zip, and not one nnpackage: it has {len(others) + 1} files {PACKAGE_MANIFEST}"
        )
    return _member(archive, root + _default_model(_member(archive, root + PACKAGE_MANIFEST)))


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if name not in archive.namelist():
        raise InvalidModelError(f"the package has no file {name!r}")
    return read_zip_member(archive, archive.getinfo(name), InvalidModelError)


def _default_model(manifest: Bytes) -> str:
    with located(PACKAGE_MANIFEST):
        document = parse_json(manifest)
        models = document.get("models") if isinstance(document, dict) else None
        if not (isinstance(models, list) and models and isinstance(models[0], str) and models[0].isprintable()):
            raise InvalidModelError('"models" must list the paths of the models')
        name = posixpath.normpath(models[0])
        if posixpath.isabs(name) or name.split("/")[0] == "..":
            raise InvalidModelError(f"{models[0]!r} leads outside the package")
    if models[1:]:
        warn(f"the package has {len(models)} models; this is only the first, {name}")
    return name
