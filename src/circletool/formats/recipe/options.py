"""The options of builtin operators, between a recipe's block and the IR."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from circletool.errors import UnsupportedError
from circletool.formats.circle.operators import CIRCLE_OPTION_NAMES, read_options
from circletool.formats.flatbuffer import Field, Schema, Tree
from circletool.formats.recipe.syntax import Entries, Value, quoted, repeated
from circletool.formats.text import real_text
from circletool.ir import Operator

_RECIPE_NAMES = {"fused_activation_function": "activation", "squeeze_dims": "squeeze_dim"}
_DEFAULTS: Tree = {
    "padding": "VALID",
    "output_type": "INT64",
    "out_type": "INT32",
    "validate_indices": True,
    **dict.fromkeys(("stride_d", "stride_h", "stride_w", "filter_height", "filter_width", "depth_multiplier"), 1),
}
"""The defaults that differ from the schema's, by field. The next table has those of a single operator."""
_OPERATOR_DEFAULTS: dict[str, Tree] = {
    "INSTANCE_NORM": {"epsilon": float(np.float32(1e-5))},
    "LEAKY_RELU": {"alpha": float(np.float32(0.2))},
    "LOCAL_RESPONSE_NORMALIZATION": {"radius": 5, "bias": 1.0, "alpha": 1.0, "beta": 0.5},
    "ONE_HOT": {"axis": -1},
    "RMS_NORM": {"epsilon": float(np.float32(1e-6))},
    "SQUEEZE": {"squeeze_dims": ()},
}
_OPTIONAL_TABLES = ("CAST", "RESHAPE")
"""Without a block these have no options table. Any other operator has one with the defaults."""


def read_block(block: Value | None, kind: str, schema: Schema) -> tuple[Tree, Tree]:
    """An operator's options and extras."""
    if block is None and kind in _OPTIONAL_TABLES:
        return read_options({}, kind, schema)
    fields, table = _fields(kind, schema), _defaults(kind, schema)
    if block is not None:
        for key, values in block.fields(fields).items():
            field = fields[key]
            if field.vector and field.code != "B":
                table[field.name] = tuple(_read_item(value, field, schema) for value in values)
            else:
                table[field.name] = _read_item(block.required(key), field, schema)
    if kind not in schema.option_tables:
        return {}, {}
    return read_options({"builtin_options_type": schema.option_tables[kind], "builtin_options": table}, kind, schema)


def block_entries(operator: Operator, usual: tuple[str, ...], schema: Schema) -> Entries:
    """The options in `usual`, and any other that does not have its default; none if the table is absent."""
    if operator.kind in _OPTIONAL_TABLES and (operator.options, operator.extras) == read_block(
        None, operator.kind, schema
    ):
        return []
    fields, defaults = _fields(operator.kind, schema), _defaults(operator.kind, schema)
    names = {CIRCLE_OPTION_NAMES.get(field.name, field.name): key for key, field in fields.items()}
    entries: Entries = []
    for name, value in operator.options.items():
        if value is not None and name not in names:
            raise UnsupportedError(f"a recipe cannot express the option {name} of {operator.kind}")
        if value is not None and (names[name] in usual or value != defaults.get(fields[names[name]].name)):
            # circlechef declares this one enum as an integer.
            written = schema.enums["RoPEMode"].get(value, value) if operator.kind == "ROPE" else value
            entries += repeated(names[name], _words(written, fields[names[name]]))
    return entries


def _fields(kind: str, schema: Schema) -> dict[str, Field]:
    fields = schema.fields(schema.option_tables.get(kind, "")).values()
    return {_RECIPE_NAMES.get(field.name, field.name): field for field in fields if not field.deprecated}


def _defaults(kind: str, schema: Schema) -> Tree:
    scalars = schema.defaults(schema.option_tables.get(kind, ""))
    return {name: _DEFAULTS.get(name, value) for name, value in scalars.items()} | _OPERATOR_DEFAULTS.get(kind, {})


def _read_item(value: Value, field: Field, schema: Schema) -> Any:
    if field.kind == "string":
        return value.text()
    if field.vector and field.code == "B":
        return value.data()
    if field.target:
        return value.member(schema.enums[field.target])
    return value.flag() if field.code == "?" else value.real() if field.code == "f" else value.integer(field.code)


def _words(value: Any, field: Field) -> Iterator[str]:
    for item in value if isinstance(value, tuple | list) else [value]:
        if field.kind == "string" or isinstance(item, bytes):
            yield quoted(item)
        elif field.code == "?":
            yield str(bool(item)).lower()
        else:
            yield real_text(np.float32(item)) if field.code == "f" else str(item)
