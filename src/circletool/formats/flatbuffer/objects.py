"""Converts objects of flatc's Python object API to trees, whichever package's bindings they come from.

Fields are matched by name. The objects' own `Pack` is not used, because it writes a NumPy array's bytes whatever its
dtype, and so turns an int64 shape or a float64 scale into other numbers.
"""

from typing import Any

import numpy as np

from circletool.errors import InvalidModelError, UnsupportedError
from circletool.formats.flatbuffer.json_form import tree_from_json
from circletool.formats.flatbuffer.schema import Field, Schema, Tree


def generated_class(value: object) -> Any:
    """The class that flatc generated, which `value` may have subclassed; None for any other object."""
    return next((cls for cls in type(value).__mro__ if "_UnPack" in vars(cls)), None)


def tree_from_object(root: object, schema: Schema) -> Tree:
    return tree_from_json(_table(root, schema.root, schema, schema.root), schema)


def _table(table: object, name: str, schema: Schema, path: str) -> Tree:
    generated = generated_class(table)
    if not generated or generated.__name__ != f"{name}T":
        raise InvalidModelError(f"{path}: expected {name}T, got {type(table).__name__}")
    # Bindings from before a field was deprecated have it without the prefix.
    fields = {
        (key.removeprefix("deprecated_") if field.deprecated else key).replace("_", ""): field
        for key, field in schema.fields(name).items()
    }
    document: Tree = {}
    for attribute, default in vars(generated()).items():
        value, field = getattr(table, attribute), fields.get(attribute.replace("_", "").lower())
        place = f"{path}.{field.name if field else attribute}"
        if value is None or (not field and np.array_equal(value, default)):
            continue
        if not field:
            raise UnsupportedError(f"{place} is set, but is not in our {schema.name} schema")
        if field.kind == "union":
            tag = schema.fields(name)[f"{field.name}_type"]
            member = document[tag.name] = _member(value, document.get(tag.name, 0), tag, schema, place)
            document[field.name] = _table(value, member, schema, place)
        else:
            document[field.name] = (_vector if field.vector else _item)(value, field, schema, place)
    return document


def _member(table: object, number: Any, tag: Field, schema: Schema, path: str) -> str:
    member: str = (generated_class(table) or type(table)).__name__.removesuffix("T")
    if member not in schema.enums[tag.target]:
        raise UnsupportedError(f"{path}: our {schema.name} schema has no {member} in {tag.target}")
    # A table without fields cannot be misread, and circle 0.5 numbers two of those differently.
    if schema.fields(member) and number != schema.enums[tag.target][member]:
        raise InvalidModelError(f"{path}: it is a {member}T, so {tag.name} must be {tag.target}.{member}")
    return member


def _vector(values: Any, field: Field, schema: Schema, path: str) -> Any:
    if field.code == "B" and isinstance(values, np.ndarray | bytes | bytearray | memoryview):
        if (width := getattr(values, "itemsize", 1)) > 1:
            raise InvalidModelError(f"{path}: expected bytes, got an array of {width}-byte values; use its tobytes()")
        return np.frombuffer(values.tobytes() if isinstance(values, np.ndarray) else bytes(values), np.uint8)
    values = values.tolist() if isinstance(values, np.ndarray) else values
    if not isinstance(values, list | tuple):
        return values
    if field.kind == "scalar":
        return list(values)
    return [_item(value, field, schema, f"{path}[{index}]") for index, value in enumerate(values)]


def _item(value: Any, field: Field, schema: Schema, path: str) -> Any:
    if field.kind == "table":
        return _table(value, field.target, schema, path)
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    return value.decode("utf-8", "surrogateescape") if isinstance(value, bytes) else value
