"""Trees to and from the JSON that flatc reads and writes."""

import json
import struct
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

import numpy as np

from circletool.errors import InvalidModelError, UnsupportedError
from circletool.formats.flatbuffer.schema import Field, Schema, Tree
from circletool.formats.text import real_text

_NUMBERS_PER_LINE = 16


def tree_from_json(document: Any, schema: Schema) -> Tree:
    """The tree that decoding the same model's binary file would give."""
    return _read_table(document, schema.root, schema, schema.root)


def tree_to_json(tree: Tree, schema: Schema) -> str:
    """Strict JSON without the fields that have their default. Floats have the shortest form that round-trips."""
    return "".join(_write_table(tree, schema.root, schema, "\n")) + "\n"


def _read_table(document: Any, name: str | int, schema: Schema, path: str) -> Tree:
    if not isinstance(document, dict):
        raise InvalidModelError(f"{path}: expected {{...}}, got {document!r:.40}")
    fields, tree = schema.fields(name), dict(schema.defaults(name))
    for key in document:
        if key not in fields:
            hint = "".join(f"; did you mean {near!r}?" for near in get_close_matches(key.lower(), fields, 1))
            raise InvalidModelError(f"{path}: {schema.name}'s {name} has no field {key!r:.60}{hint}")
    for key, field in fields.items():
        if (value := document.get(key)) is None:
            continue
        place = f"{path}.{key}"
        if field.kind == "union":
            if tree[f"{key}_type"] == "NONE":
                raise InvalidModelError(f"{place}: {key}_type must say which table this is")
            tree[key] = _read_table(value, tree[f"{key}_type"], schema, place)
        else:
            tree[key] = (_read_vector if field.vector else _read_item)(value, field, schema, place)
    return tree


def _read_vector(values: Any, field: Field, schema: Schema, path: str) -> Any:
    if isinstance(values, np.ndarray) and values.dtype == field.code:
        return values
    if not isinstance(values, list):
        raise InvalidModelError(f"{path}: expected [...], got {values!r:.40}")
    numbers = field.kind == "scalar" and not field.target
    if numbers and field.code != "?":
        try:
            return np.frombuffer(struct.pack(f"<{len(values)}{field.code}", *values), field.code)
        except (struct.error, OverflowError):
            pass  # The slow path below accepts quoted numbers, and names a bad element.
    items = [_read_item(value, field, schema, f"{path}[{index}]") for index, value in enumerate(values)]
    return np.array(items, field.code) if numbers else items


def _read_item(value: Any, field: Field, schema: Schema, path: str) -> Any:
    if field.kind == "table":
        return _read_table(value, field.target, schema, path)
    try:
        if field.kind == "string":
            return value.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")
        number = _number(value, field, schema) if isinstance(value, str) else value
        if field.code != "?" or number in (0, 1):
            return schema.scalar(field, struct.unpack(field.code, struct.pack(f"<{field.code}", number))[0])
    except (struct.error, OverflowError, TypeError, ValueError, AttributeError):
        pass
    wanted = field.target or (np.dtype(field.code).name if field.code else "string")
    raise InvalidModelError(f"{path}: {value!r:.40} is not a valid {wanted} in {schema.name}")


def _number(word: str, field: Field, schema: Schema) -> float:
    if field.target:
        by_folded_name = {name.upper(): number for name, number in schema.enums[field.target].items()}
        if word.upper() in by_folded_name:
            return by_folded_name[word.upper()]
    if field.code == "?" and word.lower() in ("true", "false"):
        return word.lower() == "true"
    return float(word) if field.code in "fd" else int(word, 0)


def _write_table(tree: Tree, name: str | int, schema: Schema, newline: str) -> Iterator[str]:
    fields, defaults, inner = schema.fields(name), schema.defaults(name), newline + "  "
    if unknown := tree.keys() - fields.keys():
        raise UnsupportedError(f"JSON cannot express {name}.{min(unknown)}, which is not in our {schema.name} schema")
    separator = "{"
    for key, field in fields.items():
        if (value := tree.get(key)) is None:
            continue
        if field.is_inline:
            text = _scalar(value, field, schema)
            if key not in defaults or text != _scalar(defaults[key], field, schema):
                yield f'{separator}{inner}"{key}": {text}'
                separator = ","
            continue
        yield f'{separator}{inner}"{key}": '
        separator = ","
        if field.kind == "union":
            yield from _write_table(value, tree[f"{key}_type"], schema, inner)
        else:
            yield from (_write_vector if field.vector else _write_item)(value, field, schema, inner)
    yield "{}" if separator == "{" else newline + "}"


def _write_item(value: Any, field: Field, schema: Schema, newline: str) -> Iterator[str]:
    if field.kind == "table":
        yield from _write_table(value, field.target, schema, newline)
    elif any("\udc80" <= character <= "\udcff" for character in value):
        raise UnsupportedError(f"JSON cannot express the {field.name} {value!r:.60}, which is not UTF-8")
    else:
        yield json.dumps(value)


def _write_vector(values: Any, field: Field, schema: Schema, newline: str) -> Iterator[str]:
    inner = newline + "  "
    if field.kind != "scalar":
        for index, value in enumerate(values):
            yield ("," if index else "[") + inner
            yield from _write_item(value, field, schema, inner)
        yield newline + "]" if values else "[]"
        return
    items = values.tolist() if isinstance(values, np.ndarray) else values
    format_item = str if field.code == "B" and not field.target else lambda value: _scalar(value, field, schema)
    starts = range(0, len(items), _NUMBERS_PER_LINE)
    lines = [", ".join(map(format_item, items[start : start + _NUMBERS_PER_LINE])) for start in starts]
    yield f"[{inner}{f',{inner}'.join(lines)}{newline}]" if len(lines) > 1 else f"[{''.join(lines)}]"


def _scalar(value: Any, field: Field, schema: Schema) -> str:
    if field.target:
        return json.dumps(value if isinstance(value, str) else schema.scalar(field, value))
    if field.code == "f":
        return _float32(np.float32(value))
    return json.dumps(schema.scalar(field, value))


def _float32(value: np.float32) -> str:
    if not np.isfinite(value):
        word = "-" * bool(np.signbit(value)) + str(abs(value))
        if np.float32(word).tobytes() != value.tobytes():
            raise UnsupportedError("JSON cannot express a NaN with a payload")
        return f'"{word}"'
    return real_text(value)
