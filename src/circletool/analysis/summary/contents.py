"""Previews of constants, custom options and appended files, which stay cheap for models of any size."""

import io
from contextlib import suppress
from typing import Any

import numpy as np

from circletool.analysis.summary.cost import element_count
from circletool.formats.files import release
from circletool.ir import Array, Tensor, storage

_MAX_FULLY_DECODED = 2**18
_MIN_RELEASED_BYTES = 2**12
_LONGEST_CUSTOM_OPTIONS = 2**12


def first_values(tensor: Tensor, count: int) -> Array:
    """Strings and sparse tensors cannot be decoded in part, so large ones show nothing."""
    assert tensor.data is not None
    total = element_count(tensor.shape)
    size = storage.stored_size(tensor.dtype, (total,))
    if not count:
        return np.empty(0)
    if size is not None and tensor.sparsity is None:
        # Asking for everything from a buffer that is too short gives the error that says so.
        shape = (min(count, total),) if tensor.data.size >= size else (total,)
        values = storage.unpack(tensor.data, tensor.dtype, shape).copy()
        if tensor.data.size >= _MIN_RELEASED_BYTES:
            release(tensor.data)
        return values
    if max(total, tensor.data.size) > _MAX_FULLY_DECODED and (tensor.sparsity is not None or tensor.dtype == "string"):
        return np.empty(0)
    return tensor.values().reshape(-1)[:count].copy()


def custom_options(data: bytes) -> dict[str, Any] | None:
    """The numbers, flags and strings of a FlexBuffer map. None if the options are not such a map."""
    if not 0 < len(data) <= _LONGEST_CUSTOM_OPTIONS:
        return None
    from flatbuffers import flexbuffers

    with suppress(Exception):
        entries = flexbuffers.GetRoot(data).AsMap
        if len(entries) < len(data):
            pairs = ((entries.Keys[index].AsKey, entries.Values[index]) for index in range(len(entries)))
            return {key: _scalar(value) for key, value in pairs}
    return None


def associated_files(archive: bytes) -> list[dict[str, Any]]:
    if not archive:
        return []
    import zipfile

    with suppress(Exception), zipfile.ZipFile(io.BytesIO(archive)) as files:
        return [{"name": member.filename, "bytes": member.file_size} for member in files.infolist()]
    return [{"name": "(a zip that cannot be listed)", "bytes": len(archive)}]


def _scalar(value: Any) -> Any:
    return value.Value if value.IsNumeric or value.IsBool or value.IsString else None
