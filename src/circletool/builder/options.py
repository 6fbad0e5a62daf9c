"""An operator's options as a file holds them: complete, checked, and equal to what loading that file gives."""

import struct
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, TypeAlias

import numpy as np

from circletool.errors import InputError
from circletool.formats.flatbuffer import Schema, load_schema
from circletool.formats.flatbuffer.options import plain_options
from circletool.formats.flatbuffer.schema import Field
from circletool.formats.tosa.types import CLAMP_BOUNDS, read_number, usual_accumulator, write_number
from circletool.ir import DType, Format, Tensor
from circletool.ops import Definition
from circletool.ops.custom_options import encode_custom_options
from circletool.ops.struct_options import STRUCTS, encode_struct

_Rule: TypeAlias = Callable[[Sequence[Any], Mapping[str, Any], DType | None], Any]


def _type_number(inputs: Sequence[Any], *_: object) -> int | None:
    return load_schema("tflite").enums["TensorType"].get(inputs[0].dtype.name)


DERIVED: dict[str, dict[str, _Rule]] = {
    "CAST": {"in_data_type": lambda x, _, __: x[0].dtype, "out_data_type": lambda _, __, dtype: dtype},
    **{f"CUSTOM:Signal{name}": {"T": _type_number} for name in ("Irfft", "OverlapAdd", "Rfft")},
    "DEPTHWISE_CONV_2D": {"depth_multiplier": lambda x, _, __: x[1].shape[3] // x[0].shape[3]},
    "PACK": {"values_count": lambda x, _, __: len(x)},
    "SPLIT_V": {"num_splits": lambda x, _, __: x[1].shape[0]},
    "UNPACK": {"num": lambda x, options, _: x[0].shape[options.get("axis", 0)]},
}
"""circle's options that follow from the inputs, the other options and the result's type."""

DEFAULTS_BY_TYPE: dict[str, dict[str, Callable[[DType], Any]]] = {
    "RESCALE": {"scale32": lambda dtype: dtype is not DType.INT48}
}
"""TOSA's options whose default depends on the type of the first input."""

CALLEES = {
    **{f"{role}_{ending}": role for role in ("cond", "body", "then") for ending in ("subgraph_index", "graph")},
    **dict.fromkeys(("else_subgraph_index", "else_graph"), "else_"),
    "init_subgraph_index": "init",
    "decomposition_subgraph_index": "decomposition",
}
"""The options that refer to a subgraph, with the keywords that take a function in their place."""

RESULT_TYPE_OPTIONS = {"ARG_MAX": "output_type", "ARG_MIN": "output_type", "SHAPE": "out_type"}
"""circle's options that say what `dtype` says."""


def complete_options(
    kind: str,
    format: Format,
    definition: Definition | None,
    given: Mapping[str, Any],
    inputs: Sequence[Tensor | None],
    dtype: DType | None,
) -> dict[str, Any]:
    """`given`, then what follows from the inputs, then the definition's defaults, then the schema's."""
    declared = definition.options if definition else {}
    given = {name: value for name, value in given.items() if value is not None}
    defaults = {name: option.default for name, option in declared.items() if option.default is not option.empty}
    if kind.startswith("CUSTOM:"):
        if definition:
            _require_known(given, list(declared))
        derived = _derived(kind, format, inputs, given, dtype) if kind in DERIVED else {}
        return {name: _plain(value) for name, value in (defaults | derived | given).items()}

    # The IR uses circle's names for the options that both formats have.
    in_circle = format == "tflite" and kind in load_schema("circle").enums["BuiltinOperator"]
    schema = load_schema("circle" if in_circle else format)
    table = schema.option_tables.get(kind, "")
    fields = {name: field for name, field in schema.fields(table).items() if not field.deprecated}
    _require_known(given, list(fields | declared))
    chosen = {name: value for name, value in defaults.items() if value is not None and name in fields}
    chosen |= _derived(kind, format, inputs, chosen | given, dtype) | given
    if missing := [name for name in declared if name not in {*chosen, *defaults, *DERIVED.get(kind, ())}]:
        raise InputError(f"it needs the option {' and '.join(missing)}")
    stored = {}
    for name, value in chosen.items():
        if name in CLAMP_BOUNDS and inputs and inputs[0]:
            stored[name] = read_number(write_number(value, inputs[0].dtype, name), inputs[0].dtype)
        elif name in fields:
            # Each format has tensor types that the other lacks.
            own = load_schema(format) if fields[name].target == "TensorType" else schema
            stored[name] = _stored(value, fields[name], own)
        elif value != defaults.get(name):
            stored[name] = value
    return plain_options(schema.defaults(table) | stored, table, schema)


def has_option(kind: str, format: Format, name: str) -> bool:
    schema = load_schema(format)
    return name in schema.fields(schema.option_tables.get(kind, ""))


def custom_options(kind: str, options: Mapping[str, Any]) -> bytes:
    if kind in STRUCTS:
        return encode_struct(kind, options)
    present = {name: value for name, value in options.items() if value is not None}
    try:
        return encode_custom_options(present) if present else b""
    except (TypeError, ValueError, RuntimeError, struct.error):
        raise InputError("custom options must be numbers, flags, strings, or lists and dicts of those") from None


def suggestion(name: str, names: Sequence[str]) -> str:
    close = get_close_matches(name, names, n=1)
    return f"; did you mean {close[0]}?" if close else ""


def _require_known(given: Mapping[str, Any], names: Sequence[str]) -> None:
    for name in given:
        if name not in names:
            known = f"its options are {', '.join(names)}" if names else "it has none"
            raise InputError(f"there is no option {name!r}: {known}{suggestion(name, names)}")


def _derived(
    kind: str, format: Format, inputs: Sequence[Tensor | None], options: Mapping[str, Any], dtype: DType | None
) -> dict[str, Any]:
    if format == "tosa":
        if not (inputs and (x := inputs[0])):
            return {}
        if has_option(kind, format, "acc_type"):
            return {"acc_type": usual_accumulator(kind, x.dtype)}
        return {name: default(x.dtype) for name, default in DEFAULTS_BY_TYPE.get(kind, {}).items()}
    found = {RESULT_TYPE_OPTIONS[kind]: dtype} if kind in RESULT_TYPE_OPTIONS else {}
    for name, rule in DERIVED.get(kind, {}).items():
        try:
            found[name] = rule(inputs, options, dtype)
        except (AttributeError, IndexError, TypeError, ZeroDivisionError):
            continue  # The inputs are wrong, and the definition will say how.
    return {name: value for name, value in found.items() if value is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return tuple(map(_plain, value)) if isinstance(value, list | tuple) else value


def _stored(value: Any, field: Field, schema: Schema) -> Any:
    value = _plain(value)
    if field.kind == "string" and not field.vector:
        if not isinstance(value, str):
            raise InputError(f"{field.name} must be a string, got {value!r:.60}")
        return value
    if not field.vector:
        return _scalar(value, field, schema)
    if not isinstance(value, tuple | bytes):
        raise InputError(f"{field.name} must be a sequence, got {value!r:.60}")
    items = tuple(_scalar(item, field, schema) for item in value)
    return bytes(items) if field.code == "B" else items


def _scalar(value: Any, field: Field, schema: Schema) -> Any:
    if field.target:
        names = schema.enums[field.target]
        if field.target == "TensorType" and not isinstance(value, int):
            value = DType.of(value).name
            if value not in names:
                raise InputError(f"{schema.name} has no type {value.lower()}")
        if isinstance(value, str):
            if value.upper() not in names:
                raise InputError(f"{field.name} must be {' or '.join(names)}, got {value!r}")
            value = names[value.upper()]
    wanted = {"?": "True or False", "f": "a float32", "d": "a number"}.get(field.code)
    try:
        if field.code != "?" or value in (0, 1):
            return schema.scalar(field, *struct.unpack(f"<{field.code}", struct.pack(f"<{field.code}", value)))
    except (struct.error, OverflowError):
        wanted = wanted or f"an {np.dtype(field.code).name}"
    raise InputError(f"{field.name} must be {wanted}, got {value!r:.60}")
