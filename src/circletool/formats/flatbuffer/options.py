"""Option tables as the IR holds them."""

import numpy as np

from circletool.formats.flatbuffer.schema import Schema, Tree


def plain_options(table: Tree, name: str | int, schema: Schema) -> Tree:
    """Every field in slot order, as immutable values; an absent vector or string is None."""
    options: Tree = {key: None for key, field in schema.fields(name).items() if not field.deprecated}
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
