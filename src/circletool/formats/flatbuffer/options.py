"""Option tables as the IR holds them."""

import numpy as np

from circletool.formats.flatbuffer.schema import Schema, Tree

_TFLITE_ONLY = ("quant_spec", "block_shape")
"""These are left out when absent, so that the same table gives the same options in circle and in tflite."""


def plain_options(table: Tree, name: str | int, schema: Schema) -> Tree:
    """Every field in slot order, as immutable values; an absent vector or string is None."""
    fields = schema.fields(name)
    options: Tree = {key: None for key, field in fields.items() if not field.deprecated and key not in _TFLITE_ONLY}
    for key, value in table.items():
        if isinstance(value, np.ndarray):
            options[key] = value.tobytes() if value.dtype == np.uint8 else tuple(value.tolist())
        else:
            options[key] = tuple(value) if isinstance(value, list) else value
    return options


def leftovers(table: Tree, name: str, schema: Schema, taken: frozenset[str]) -> Tree:
    """The fields outside `taken` that do not have their default."""
    defaults = schema.defaults(name)
    return {
        key: value
        for key, value in table.items()
        if key not in taken and (key not in defaults or value != defaults[key])
    }
