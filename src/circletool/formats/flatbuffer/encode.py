"""Encodes a tree as a FlatBuffer. Equal trees give equal bytes."""

import struct
from typing import Any

import flatbuffers
import numpy as np
from flatbuffers import number_types as numbers

from circletool.errors import InvalidModelError, UnsupportedError
from circletool.formats.files import Pieces
from circletool.formats.flatbuffer.schema import Field, Schema, Tree

# Scalars are packed by `struct`, which checks their range, and placed as unsigned words.
_WORDS = {1: numbers.Uint8Flags, 2: numbers.Uint16Flags, 4: numbers.Uint32Flags, 8: numbers.Uint64Flags}
_UOFFSET = struct.Struct("<I")
_LARGE_VECTOR = 2**16
_MOST_BYTES = 2**31


def encode(tree: Tree, schema: Schema) -> bytes:
    """A key that is absent or None is not written, nor is a scalar that has its default."""
    return b"".join(encode_in_pieces(tree, schema))


def encode_in_pieces(tree: Tree, schema: Schema) -> Pieces:
    """The tables, and then each large vector of bytes as a view, so that weights are never copied."""
    encoder, too_large = _Encoder(schema), UnsupportedError(f"a {schema.name} FlatBuffer cannot exceed 2 GiB")
    try:
        encoder.builder.Finish(encoder.table(tree, schema.root), schema.identifier or None)
    except flatbuffers.builder.BuilderSizeError:
        raise too_large from None
    tables = bytearray(memoryview(encoder.builder.Bytes)[encoder.builder.Head() :])
    vectors: Pieces = []
    end = len(tables)
    for distance_from_end, content, alignment in encoder.large_vectors:
        padding = -(end + _UOFFSET.size) % max(alignment, _UOFFSET.size)
        start, reference = end + padding, len(tables) - distance_from_end
        if (end := start + _UOFFSET.size + len(content)) >= _MOST_BYTES:
            raise too_large
        _UOFFSET.pack_into(tables, reference, start - reference)
        vectors += [bytes(padding) + _UOFFSET.pack(len(content)), content]
    return [bytes(tables), *vectors]


class _Encoder:
    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.builder = flatbuffers.Builder()
        self.large_vectors: list[tuple[int, memoryview, int]] = []
        """For each, the position of the offset that must point to it, its content and its alignment."""

    def table(self, tree: Tree, name: str | int) -> int:
        fields = self.schema.fields(name)
        inline, children, large = self.unknown_fields(tree, name), {}, {}
        for field in fields.values():
            if (value := tree.get(field.name)) is None:
                continue
            try:
                if field.vector and field.code == "B" and _is_large(value):
                    large[field.slot] = np.ascontiguousarray(value).reshape(-1).data, field.alignment
                elif not field.is_inline:
                    children[field.slot] = self.child(value, field, tree)
                elif (packed := self.pack(value, field)) != struct.pack(f"<{field.code}", field.default):
                    inline[field.slot] = packed
            except (struct.error, OverflowError, TypeError, ValueError, AttributeError):
                raise InvalidModelError(f"{name}.{field.name} cannot hold {value!r:.60}") from None

        self.builder.StartObject(max([-1, *inline, *children, *large]) + 1)
        for slot, (content, alignment) in large.items():
            self.builder.PrependUint32(0)
            self.builder.Slot(slot)
            self.large_vectors.append((self.builder.Offset(), content, alignment))
        for slot, offset in children.items():
            self.builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        for slot, packed in sorted(inline.items(), key=lambda item: -len(item[1])):
            self.builder.Prepend(_WORDS[len(packed)], int.from_bytes(packed, "little"))
            self.builder.Slot(slot)
        return int(self.builder.EndObject())

    def unknown_fields(self, tree: Tree, name: str | int) -> dict[int, bytes]:
        fields, found = self.schema.fields(name), {}
        for key in sorted(tree.keys() - fields.keys()):
            if not key.startswith("#") or int(key[1:]) < len(fields):
                raise UnsupportedError(f"{self.schema.name} has no field {name}.{key}")
            if tree[key].may_be_offset:
                raise UnsupportedError(f"slot {key[1:]} of table {name} is newer than our schema and cannot be copied")
            found[int(key[1:])] = tree[key].content
        return found

    def number(self, value: Any, field: Field) -> Any:
        if not (field.target and isinstance(value, str)):
            return value
        if value not in self.schema.enums[field.target]:
            raise UnsupportedError(f"{self.schema.name} has no {field.target} {value}")
        return self.schema.enums[field.target][value]

    def pack(self, value: Any, field: Field) -> bytes:
        return struct.pack(f"<{field.code}", self.number(value, field))

    def child(self, value: Any, field: Field, siblings: Tree) -> int:
        if field.kind == "union":
            return self.table(value, siblings[f"{field.name}_type"])
        if not field.vector:
            return self.item(value, field)
        if field.kind == "scalar":
            return self.scalar_vector(value, field)
        offsets = [self.item(item, field) for item in value]
        self.builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self.builder.PrependUOffsetTRelative(offset)
        return int(self.builder.EndVector())

    def item(self, value: Any, field: Field) -> int:
        if field.kind == "table":
            return self.table(value, field.target)
        return int(self.builder.CreateString(value.encode("utf-8", "surrogateescape")))

    def scalar_vector(self, values: Any, field: Field) -> int:
        if isinstance(values, bytes):
            content = values
        elif isinstance(values, np.ndarray) and values.dtype == field.code:
            content = values.tobytes()
        else:
            content = struct.pack(f"<{len(values)}{field.code}", *(self.number(value, field) for value in values))
        width = struct.calcsize(f"<{field.code}")
        self.builder.StartVector(width, len(content) // width, max(width, field.alignment))
        self.builder.head -= len(content)
        self.builder.Bytes[self.builder.head : self.builder.head + len(content)] = content
        return int(self.builder.EndVector())


def _is_large(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.dtype == np.uint8 and values.size >= _LARGE_VECTOR
