"""The operators that circletool runs, read from their definitions."""

import inspect
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any, Literal, get_args, get_origin

from circletool.errors import InputError
from circletool.formats.flatbuffer import load_schema
from circletool.ir import Format
from circletool.ops import Definition, operator_set
from circletool.ops.circle.common.types import ANY

ANY_TYPES = tuple(map(str, ANY))
"""What "any" stands for in `type_names`."""

# Schema entries that stand for no operator of their own; TOSA's constants are read as tensors.
_NOT_OPERATORS = {"CUSTOM", "UNKNOWN", "PLACEHOLDER_FOR_GREATER_OP_CODES", "CONST", "CONST_SHAPE"}


def catalog(format: Format, names: Sequence[str] = ()) -> dict[str, Any]:
    """The format's operators, or those with `names`, and those of its schema that are not supported."""
    definitions = operator_set(format).definitions
    listed = set(load_schema(format).enums["Op" if format == "tosa" else "BuiltinOperator"]) - _NOT_OPERATORS
    kinds = [kind for kind in definitions if format != "tflite" or kind in listed or kind.startswith("CUSTOM:")]
    left_out = sorted(listed - set(kinds))
    if names:
        chosen = [_kind_named(name, [*kinds, *left_out], format) for name in names]
        kinds, left_out = ([kind for kind in chosen if kind in group] for group in (kinds, left_out))
    return {"format": format, "operators": [_operator(definitions[kind]) for kind in kinds], "left_out": left_out}


def type_names(types: Sequence[str]) -> list[str]:
    return ["any", *(name for name in types if name not in ANY_TYPES)] if set(types) >= set(ANY_TYPES) else [*types]


def _kind_named(name: str, kinds: Sequence[str], format: Format) -> str:
    spellings = {spelling.upper(): kind for kind in kinds for spelling in (kind, kind.removeprefix("CUSTOM:"))}
    if (wanted := name.upper()) in spellings:
        return spellings[wanted]
    close = ", ".join(spellings[spelling] for spelling in get_close_matches(wanted, spellings))
    raise InputError(f"{format} has no operator {name!r}" + f"; did you mean {close}?" * bool(close))


def _operator(definition: Definition) -> dict[str, Any]:
    return {
        "kind": definition.kind,
        "types": [str(dtype) for dtype in definition.types],
        "description": " ".join(inspect.cleandoc(definition.function.__doc__ or "").split()),
        "inputs": [{"name": x.name, "optional": x.optional, "repeats": x.variadic} for x in definition.inputs],
        "options": [
            {"name": name, "choices": get_args(option.annotation) if get_origin(option.annotation) is Literal else None}
            for name, option in definition.options.items()
        ],
    }
