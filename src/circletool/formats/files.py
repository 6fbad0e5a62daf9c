"""Reading and writing files so that a failure gives a one-line error and leaves existing files intact."""

import errno
import mmap
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, BinaryIO, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from circletool.errors import CircletoolError, InputError
from circletool.ir import Array
from circletool.limits import limits

if TYPE_CHECKING:
    from zipfile import ZipFile, ZipInfo

PathLike: TypeAlias = str | os.PathLike[str]
Bytes: TypeAlias = bytes | mmap.mmap
Pieces: TypeAlias = list[bytes | memoryview]
"""The content of a file, in order. Large pieces are views of data that exists anyway."""

# A memory-mapped file changes if another program rewrites it, so only large files are mapped.
_MAP_FROM = 2**24
_MAPPINGS: WeakKeyDictionary[mmap.mmap, os.stat_result] = WeakKeyDictionary()
_CHUNK = 2**24
_FAILED_DOWNLOADS = {
    rb"version https://git-lfs": "it is a Git LFS pointer; fetch the file with `git lfs pull`",
    # Raw tensor bytes can begin with "<" and a letter, so a whole tag is required.
    rb"(?i)(?:\xef\xbb\xbf)?\s*+(?:<!doctype|<html|<head>|<\?xml|<!-- |404: Not Found)": (
        "it is a web page; download the raw file"
    ),
}


def read_bytes(path: PathLike) -> Bytes:
    try:
        with Path(path).open("rb") as file:
            if (status := os.fstat(file.fileno())).st_size < _MAP_FROM:
                return file.read()
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            _MAPPINGS[mapping] = status
            return mapping
    except (OSError, ValueError) as error:
        raise InputError(f"{path!s:.300}: cannot read: {getattr(error, 'strerror', error)}") from error


def has_model_identifier(data: Bytes) -> bool:
    """Whether the data starts as a circle, tflite or TOSA FlatBuffer does."""
    return data[4:8] in (b"CIR0", b"TFL3", b"TOSA")


def failed_download(data: Bytes) -> str | None:
    """The message for a file that a failed download left in place of the real one, or None for any other file."""
    return next((message for start, message in _FAILED_DOWNLOADS.items() if re.match(start, data)), None)


def open_zip_member(archive: "ZipFile", member: "ZipInfo", error: type[CircletoolError]) -> IO[bytes]:
    """Other compression methods are refused with `error`, because they cannot be stopped at the declared size."""
    from zipfile import ZIP_DEFLATED, ZIP_STORED

    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise error(f"{member.filename!r} must be stored or deflated")
    return archive.open(member)


def read_zip_member(archive: "ZipFile", member: "ZipInfo", error: type[CircletoolError]) -> bytes:
    limits.check("archive_bytes", member.file_size, f"bytes of {member.filename!r}")
    with open_zip_member(archive, member, error) as file:
        return file.read(member.file_size)


def mapping_of(data: object) -> mmap.mmap | None:
    """The memory-mapped file that `data` is a view of."""
    while isinstance(data, np.ndarray | memoryview):
        data = data.base if isinstance(data, np.ndarray) else data.obj
    return data if isinstance(data, mmap.mmap) else None


def mappings_of_file(path: PathLike) -> list[mmap.mmap]:
    """The mappings of this file that `read_bytes` made and that are still in use."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return []
    return [mapping for mapping, mapped in list(_MAPPINGS.items()) if os.path.samestat(mapped, status)]


def release(data: Bytes | Array | memoryview) -> None:
    """Release the resident pages of a memory-mapped file; reading one byte can page in megabytes around it."""
    if (mapping := mapping_of(data)) is not None and hasattr(mmap, "MADV_DONTNEED"):
        mapping.madvise(mmap.MADV_DONTNEED)


def chunks(pieces: Iterable[bytes | memoryview]) -> Iterator[memoryview]:
    """The same bytes, in such a way that only about one chunk of a memory-mapped file is resident at a time."""
    for piece in (memoryview(piece) for piece in pieces):
        for start in range(0, len(piece), _CHUNK):
            yield piece[start : start + _CHUNK]
            release(piece)


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Write a temporary file, and rename it to `path` atomically if the block ends without an error."""
    refuse_unwritable([path])
    with _writing(path):
        if Path(path).exists() and not Path(path).is_file():
            with Path(path).open("wb") as device:
                yield device
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".{os.urandom(8).hex()}.part")
        try:
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def refuse_unwritable(paths: Iterable[PathLike | None]) -> None:
    """Refuse, without writing anything, each path at which `replacing` would fail or would replace a read-only file."""
    for path in (path for path in paths if path is not None):
        with _writing(path):
            status = _status(Path(path))
            if status and stat.S_ISDIR(status.st_mode):
                raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
            # Renaming needs only the folder's permission, and `access` grants everything to root.
            if status and not (status.st_mode & 0o222 and os.access(path, os.W_OK)):
                raise OSError(errno.EACCES, "the file is read-only")
            if not status or stat.S_ISREG(status.st_mode):
                _require_writable_folder(Path(os.path.realpath(path)).parent)


def refuse_unwritable_folder(folder: Path | None) -> None:
    """Refuse a folder that can neither be written to nor be made."""
    if folder is not None:
        with _writing(folder):
            _require_writable_folder(next(path for path in (folder, *folder.absolute().parents) if _status(path)))


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{path!s:.300}: cannot write: {error.strerror}") from error


def _status(path: Path) -> os.stat_result | None:
    """None if nothing has that name. Any other fault, such as a loop of symbolic links, raises."""
    try:
        return path.stat()
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise OSError(errno.EINVAL, str(error)) from None


def _require_writable_folder(folder: Path) -> None:
    if not stat.S_ISDIR(folder.stat().st_mode):
        raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))
    if not os.access(folder, os.W_OK | os.X_OK):
        raise OSError(errno.EACCES, "the folder is read-only")
