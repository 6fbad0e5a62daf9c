"""A zip of models without a manifest, such as a MediaPipe `.task` bundle, which may hold further bundles."""

import io
import re
from collections.abc import Iterator
from zipfile import ZipFile, ZipInfo

from circletool.errors import CircletoolError, InputError, InvalidModelError, advice
from circletool.formats import nnpackage
from circletool.formats.files import Bytes, has_model_identifier, open_zip_member, read_zip_member

# MediaPipe puts zeros before a zip to align its members.
_ZIP_START = re.compile(rb"\0*+PK")
_MOST_NESTING = 1


def model_in_zip(data: Bytes, name: str | None) -> Bytes:
    """The model of an nnpackage; otherwise the zip's only model, or the one with this name."""
    try:
        with ZipFile(io.BytesIO(data)) as archive:
            if not nnpackage.roots(archive):
                return read_zip_member(*_chosen(dict(_models(archive, "", 0)), name), InvalidModelError)
            if name is not None:
                raise InputError(f"the model {name!r} was asked for, but an nnpackage opens as its first model")
            return nnpackage.model_in_archive(archive)
    except CircletoolError:
        raise
    except Exception as error:
        raise InvalidModelError(f"it is a damaged or encrypted zip: {error}") from error


def _models(archive: ZipFile, prefix: str, depth: int) -> Iterator[tuple[str, tuple[ZipFile, ZipInfo]]]:
    """Models are recognized by their content, because those of a language model's bundle have no suffix."""
    for member in archive.infolist():
        with open_zip_member(archive, member, InvalidModelError) as file:
            start = file.read(8)
        if has_model_identifier(start):
            yield prefix + member.filename, (archive, member)
        elif _ZIP_START.match(start) and member.filename.endswith(".task") and depth < _MOST_NESTING:
            # A nested bundle is stored uncompressed, so it is read in place.
            inner = ZipFile(open_zip_member(archive, member, InvalidModelError))
            yield from _models(inner, f"{prefix}{member.filename}/", depth + 1)


def _chosen(models: dict[str, tuple[ZipFile, ZipInfo]], name: str | None) -> tuple[ZipFile, ZipInfo]:
    if not models:
        raise InvalidModelError("it is a zip that holds no model")
    matching = [path for path in models if name is None or f"/{path}".endswith((f"/{name}", f"/{name}.tflite"))]
    chosen = [path for path in matching if path == name] or matching
    if not chosen:
        raise InputError(f"no model in the bundle is named {name!r}; there is {', '.join(models)}")
    if len(chosen) > 1:
        hint = advice("--array", "; choose with --array NAME or array=NAME")
        raise InputError(f"it is a bundle of several models{hint}: {', '.join(chosen)}")
    return models[chosen[0]]
