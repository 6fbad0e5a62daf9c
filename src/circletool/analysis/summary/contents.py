"""Previews of constants, custom options and appended files, which stay cheap for models of any size."""

import io
from contextlib import suppress
from typing import Any

import numpy as np

from circletool.analysis.summary.cost import element_count
from circletool.formats.files import release
from circletool.ir import Array, DType, Metadata, Operator, Tensor, storage

_MAX_FULLY_DECODED = 2**18
_MIN_RELEASED_BYTES = 2**12
_LONGEST_CUSTOM_OPTIONS = 2**12
_LONGEST_METADATA_TEXT = 64
_TYPE_OPTIONS = ("quantized_bias_type", "in_data_type", "out_data_type", "output_type", "out_type")
"""FLOAT32 has the code 0, so it is what these read as when a converter leaves them out."""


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


def metadata_text(entry: Metadata) -> str | None:
    """The content of an entry that is a short line of text, such as min_runtime_version, which NULs pad."""
    text = entry.data[: _LONGEST_METADATA_TEXT + 1].tobytes().rstrip(b"\0").decode("latin-1")
    is_text = entry.data.size <= _LONGEST_METADATA_TEXT and text.isascii() and text.isprintable()
    return text if text and is_text else None


def unset_options(operator: Operator) -> list[str]:
    """The options whose value is a default that stands for "not set", though it reads like a choice."""
    unset = [name for name in _TYPE_OPTIONS if operator.options.get(name) == "FLOAT32"]
    if operator.options.get("pot_scale_int16") and all(tensor.dtype is not DType.INT16 for tensor in operator.outputs):
        unset.append("pot_scale_int16")
    return unset


def associated_files(archive: bytes) -> list[dict[str, Any]]:
    if not archive:
        return []
    import zipfile

    with suppress(Exception), zipfile.ZipFile(io.BytesIO(archive)) as files:
        return [{"name": member.filename, "bytes": member.file_size} for member in files.infolist()]
    return [{"name": "(a zip that cannot be listed)", "bytes": len(archive)}]


def _scalar(value: Any) -> Any:
    return value.Value if value.IsNumeric or value.IsBool or value.IsString else None
