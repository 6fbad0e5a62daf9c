"""The layout of a schema's tables, as scripts/generate_bindings.py records it."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeAlias

Tree: TypeAlias = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    slot: int
    kind: Literal["scalar", "string", "table", "union"]
    code: str = ""
    """A scalar's `struct` format character."""
    target: str = ""
    """The table that the field points to, or the enum that names its values."""
    vector: bool = False
    default: float = 0
    alignment: int = 1
    deprecated: bool = False

    @property
    def is_inline(self) -> bool:
        return self.kind == "scalar" and not self.vector


@dataclass(frozen=True, slots=True)
class UnknownField:
    """A field from a newer schema, under the key "#<slot>"."""

    content: bytes
    may_be_offset: bool
    """An offset cannot be written back, because the size of its target is unknown."""


class Schema:
    def __init__(self, name: str, layout: dict[str, Any]) -> None:
        self.name = name
        self.identifier: bytes = layout["identifier"].encode()
        self.root: str = layout["root"]
        self.enums: dict[str, dict[str, int]] = layout["enums"]
        self.names = {enum: {number: name for name, number in values.items()} for enum, values in self.enums.items()}
        self.option_tables: dict[str, str] = layout["option_tables"]
        """The table that holds each operator's options."""
        self._tables: dict[str, list[dict[str, Any]]] = layout["tables"]
        self._fields: dict[str | int, dict[str, Field]] = {}
        self._defaults: dict[str | int, Tree] = {}

    def fields(self, table: str | int) -> dict[str, Field]:
        """The table's fields by name, in slot order. An unknown union member, given by its tag, has none."""
        if table not in self._fields:
            self._fields[table] = {entry["name"]: Field(**entry) for entry in self._tables.get(str(table), ())}
        return self._fields[table]

    def defaults(self, table: str | int) -> Tree:
        """What an empty table decodes to; the caller must not change it."""
        if table not in self._defaults:
            scalars = (field for field in self.fields(table).values() if field.is_inline and not field.deprecated)
            self._defaults[table] = {field.name: self.scalar(field, field.default) for field in scalars}
        return self._defaults[table]

    def scalar(self, field: Field, number: float) -> Any:
        """Convert a scalar to its form in a tree: an enum name, a bool, a float or an int."""
        if field.target:
            return self.names[field.target].get(int(number), int(number))
        return bool(number) if field.code == "?" else float(number) if field.code in "fd" else int(number)


@cache
def load_schema(name: str) -> Schema:
    return Schema(name, json.loads((Path(__file__).parent / "layouts" / f"{name}.json").read_bytes()))
