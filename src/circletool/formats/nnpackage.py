"""ONE's nnpackage: a folder or a zip whose metadata/MANIFEST lists its models."""

import io
import posixpath
import zipfile
from pathlib import Path

from circletool.errors import CircletoolError, InputError, InvalidModelError, located, warn
from circletool.formats.files import Bytes, open_zip_member, read_bytes
from circletool.formats.text import parse_json
from circletool.limits import limits

_MANIFEST = "metadata/MANIFEST"


def model_in_folder(folder: Path) -> Bytes:
    if not (folder / _MANIFEST).is_file():
        raise InputError(f"it is a folder, and not an nnpackage: it has no {_MANIFEST}")

    def read(name: str) -> Bytes:
        path = (folder / name).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise InvalidModelError(f"{name!r} leads outside the package")
        if not path.is_file():
            raise InvalidModelError(f"the package has no file {name!r}")
        return read_bytes(path)

    return read(_default_model(read(_MANIFEST)))


def model_in_zip(data: Bytes) -> Bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            roots = [
                name.removesuffix(_MANIFEST) for name in archive.namelist() if f"/{name}".endswith(f"/{_MANIFEST}")
            ]
            if len(roots) != 1:
                raise InvalidModelError(f"it is a zip, and not one nnpackage: it has {len(roots)} files {_MANIFEST}")
            name = _default_model(_member(archive, roots[0] + _MANIFEST))
            return _member(archive, roots[0] + name)
    except CircletoolError:
        raise
    except Exception as error:
        raise InvalidModelError(f"it is a damaged or encrypted zip: {error}") from error


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if name not in archive.namelist():
        raise InvalidModelError(f"the package has no file {name!r}")
    entry = archive.getinfo(name)
    limits.check("archive_bytes", entry.file_size, f"bytes of {name!r}")
    with open_zip_member(archive, entry, InvalidModelError) as file:
        return file.read(entry.file_size)


def _default_model(manifest: Bytes) -> str:
    with located(_MANIFEST):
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
