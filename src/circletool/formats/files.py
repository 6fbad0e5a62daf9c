"""Reading and writing files so that a failure gives a one-line error and leaves existing files intact."""

import mmap
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, BinaryIO, TypeAlias

import numpy as np

from circletool.errors import CircletoolError, InputError
from circletool.ir import Array

if TYPE_CHECKING:
    from zipfile import ZipFile, ZipInfo

PathLike: TypeAlias = str | os.PathLike[str]
Bytes: TypeAlias = bytes | mmap.mmap

# A memory-mapped file changes if another program rewrites it, so only large files are mapped.
_MAP_FROM = 2**24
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
            if os.fstat(file.fileno()).st_size < _MAP_FROM:
                return file.read()
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError) as error:
        raise InputError(f"{path!s:.300}: cannot read: {getattr(error, 'strerror', error)}") from error


def failed_download(data: Bytes) -> str | None:
    """The message for a file that a failed download left in place of the real one, or None for any other file."""
    return next((message for start, message in _FAILED_DOWNLOADS.items() if re.match(start, data)), None)


def open_zip_member(archive: "ZipFile", member: "ZipInfo", error: type[CircletoolError]) -> IO[bytes]:
    """Other compression methods are refused with `error`, because they cannot be stopped at the declared size."""
    from zipfile import ZIP_DEFLATED, ZIP_STORED

    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise error(f"{member.filename!r} must be stored or deflated")
    return archive.open(member)


def release(data: Bytes | Array) -> None:
    """Release the resident pages of a memory-mapped file; reading one byte can page in megabytes around it."""
    owner: object = data
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Write a temporary file, and rename it to `path` atomically if the block ends without an error."""
    try:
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
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror}") from error


def refuse_overwriting(outputs: Iterable[Path | None], sources: Iterable[Path | str | None]) -> None:
    """Refuse outputs that are the same file as one another, or as a file that the command reads."""
    read = [Path(source) for source in sources if source is not None]
    written: set[Path] = set()
    for output in filter(None, outputs):
        if output.is_file() and any(source.is_file() and source.samefile(output) for source in read):
            raise InputError(f"{output}: this command reads that file; choose another name for its output")
        if output.resolve() in written:
            raise InputError(f"{output}: two outputs have that name")
        written.add(output.resolve())
