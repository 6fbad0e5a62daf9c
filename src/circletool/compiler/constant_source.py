"""Prints parameters as initializers, and gathers the arrays that they point to."""

import re
from collections.abc import Mapping

import numpy as np

from circletool.backends.c.calls import Fields, Kernel, Number, Structs, Value, c_type
from circletool.compiler.kernel_source import KernelSource
from circletool.formats.c_source.writer import initializer
from circletool.ir import Array, DType

_WIDTH = 116
_WORD = 4


class ConstantSource:
    """Equal arrays are stored once."""

    def __init__(self, kernels: KernelSource) -> None:
        self.kernels = kernels
        self.names: dict[tuple[str, str], str] = {}
        self.bytes = 0

    def array(self, values: Array, name: str) -> str:
        """The name under which the values are defined. An empty array gets one element, as C demands."""
        values = values.astype(np.uint8) if values.dtype == np.bool_ else values
        values = values if values.size else np.zeros(1, values.dtype)
        return self._define(f"ALIGNED {c_type(DType.of(values.dtype))}", initializer(values), name, values.nbytes)

    def struct(self, fields: Fields, name: str, indent: str = "") -> str:
        """An initializer. `name` is the stem for the names of its arrays."""
        inner = indent + "  "
        return _braced(
            [f".{key} = {self._value(value, f'{name}_{key}', inner)}" for key, value in fields.items()], indent
        )

    def text(self) -> str:
        return "\n".join(f"static const {kind} {name}[] = {values};\n" for (kind, values), name in self.names.items())

    def _value(self, value: Value, name: str, indent: str) -> str:
        if value is None:
            return "NULL"
        if isinstance(value, Kernel):
            return self.kernels.name(value)
        if isinstance(value, Mapping):
            return self.struct(value, name, indent)
        if isinstance(value, list):
            return _braced([self.struct(item, f"{name}{i}", indent + "  ") for i, item in enumerate(value)], indent)
        if isinstance(value, Structs):
            kind = value.type if isinstance(value.type, str) else self.kernels.name(value.type)
            rows = [f"  {{{', '.join(map(number, row))}}},\n" for row in value.rows]
            return self._define(f"struct {kind}", "".join(["{\n", *rows, "}"]), name, value.row_bytes * len(rows))
        return self.array(value, name) if isinstance(value, np.ndarray) else number(value)

    def _define(self, kind: str, values: str, name: str, size: int) -> str:
        if (kind, values) not in self.names:
            self.names[kind, values] = name
            self.bytes += size
        return self.names[kind, values]


def number(value: Number) -> str:
    return initializer(np.array(value)).strip("{},\n ")


def comment(text: str) -> str:
    """Text from a model, such that it cannot end a comment, start one, or continue a line."""
    return re.sub(r"[^ -~]|[*\\?]", "_", text)[:_WIDTH]


def string(text: str) -> str:
    """A literal with the text's UTF-8 bytes."""
    plain = re.compile(rb"[ !#-)+->@-\[\]-~]")
    data = text.encode(errors="replace")
    return '"' + "".join(chr(byte) if plain.match(bytes([byte])) else f"\\{byte:03o}" for byte in data) + '"'


def _braced(items: list[str], indent: str) -> str:
    line = f"{{{', '.join(items)}}}"
    if len(indent) + len(line) < _WIDTH - 16 and "\n" not in line:
        return line
    return "".join(["{\n", *(f"{indent}  {item},\n" for item in items), indent, "}"])
