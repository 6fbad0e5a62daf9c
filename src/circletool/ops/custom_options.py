"""The options of custom operators, which files store as a FlexBuffer map."""

from collections.abc import Iterable, Mapping
from inspect import Parameter
from typing import Any, Literal, get_args, get_origin

from flatbuffers import flexbuffers

from circletool.errors import InvalidModelError


def decode_custom_options(data: bytes, names: Iterable[str] | Mapping[str, Parameter]) -> dict[str, Any]:
    """The named entries; nothing else in the map is touched, so its size and nesting cannot matter.

    Each is a number or a flag, unless its parameter is annotated as a `Literal` of strings or a tuple of integers.
    """
    if not data:
        return {}
    annotations = {name: names[name].annotation if isinstance(names, Mapping) else None for name in names}
    try:
        entries = flexbuffers.GetRoot(data).AsMap
        found = {name: _entry(entries, name, annotation) for name, annotation in annotations.items()}
    except Exception as error:
        raise InvalidModelError("its custom options are not a FlexBuffer map of numbers") from error
    return {name: value for name, value in found.items() if value is not None}


def first_option_names(data: bytes, count: int) -> list[str]:
    try:
        keys = flexbuffers.GetRoot(data).AsMap.Keys if data and count else []
        return [keys[index].AsKey for index in range(min(len(keys), count))]
    except Exception as error:
        raise InvalidModelError("its custom options are not a FlexBuffer map") from error


def encode_custom_options(options: Mapping[str, Any]) -> bytes:
    builder = flexbuffers.Builder()
    with builder.Map():
        for name, value in options.items():
            builder.Key(name)
            # TensorFlow's converter stores a list of integers as a typed vector, and ONE reads only that.
            is_integers = isinstance(value, list | tuple) and {type(item) for item in value} == {int}
            (builder.TypedVectorFromElements if is_integers else builder.Add)(value)
    return bytes(builder.Finish())


def _entry(entries: Any, name: str, annotation: Any) -> Any:
    try:
        entry = entries[name]
    except KeyError:
        return None
    if entry.IsNull:
        return None
    if get_origin(annotation) is Literal and isinstance(get_args(annotation)[0], str):
        return entry.AsString
    if get_origin(annotation) is tuple:
        items = entry.AsTypedVector if entry.IsTypedVector else entry.AsVector
        return tuple(items[index].AsInt for index in range(len(items)))
    return bool(entry.AsBool) if entry.IsBool else entry.AsFloat if entry.IsFloat else entry.AsInt
