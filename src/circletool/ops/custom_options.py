"""The options of custom operators, which files store as a FlexBuffer map."""

from collections.abc import Iterable, Mapping
from typing import Any

from flatbuffers import flexbuffers

from circletool.errors import InvalidModelError


def decode_custom_options(data: bytes, names: Iterable[str]) -> dict[str, Any]:
    """The named numbers and flags; nothing else in the map is touched, so its size and nesting cannot matter."""
    if not data:
        return {}
    try:
        entries = flexbuffers.GetRoot(data).AsMap
        found = {name: _entry(entries, name) for name in names}
    except Exception as error:
        raise InvalidModelError("its custom options are not a FlexBuffer map of numbers") from error
    return {name: value for name, value in found.items() if value is not None}


def encode_custom_options(options: Mapping[str, Any]) -> bytes:
    return bytes(flexbuffers.Dumps(dict(options)))


def _entry(entries: Any, name: str) -> bool | int | float | None:
    try:
        entry = entries[name]
    except KeyError:
        return None
    return (
        None
        if entry.IsNull
        else bool(entry.AsBool)
        if entry.IsBool
        else entry.AsFloat
        if entry.IsFloat
        else entry.AsInt
    )
