"""Decodes a FlatBuffer into a tree and checks every offset, because the `flatbuffers` package has no verifier."""

import struct
from itertools import pairwise
from typing import Any

import numpy as np

from circletool.errors import UnreadableModelError
from circletool.formats.files import Bytes, release
from circletool.formats.flatbuffer.schema import Field, Schema, Tree, UnknownField
from circletool.limits import limits

_SCALARS = {code: struct.Struct(f"<{code}") for code in "?bBhHiIqQfd"}
_UOFFSET, _SOFFSET, _VTABLE_HEADER = _SCALARS["I"], _SCALARS["i"], struct.Struct("<HH")
_SMALL_FILE = 2**14
_PAGE = 2**12


def decode(data: Bytes, schema: Schema) -> tuple[Tree, int]:
    """The root table, and the position after the last byte that belongs to the FlatBuffer."""
    decoder = _Decoder(data, schema)
    try:
        return decoder.table(decoder.follow(0), schema.root), decoder.end
    except _DamageError as damage:
        path = "".join(reversed(damage.path))
        raise UnreadableModelError(f"damaged {schema.name} file: {schema.root}{path}: {damage}") from None


class _DamageError(Exception):
    def __init__(self, fault: str) -> None:
        super().__init__(fault)
        self.path: list[str] = []


class _Decoder:
    def __init__(self, data: Bytes, schema: Schema) -> None:
        self.data, self.size, self.schema = data, len(data), schema
        self.end = 0
        self.expanded = 0
        self.allowance = limits.sharing_factor * max(self.size, _SMALL_FILE)
        self.vtables: dict[int, tuple[int, tuple[int, ...]]] = {}

    def check_range(self, start: int, length: int) -> None:
        end = start + length
        if start < 0 or end > self.size:
            raise _DamageError(f"bytes {start} to {end} are outside the file, which has {self.size}")
        if end > self.end:
            self.end = end
        self.expanded += length
        if self.expanded > self.allowance:
            factor = -(-self.expanded // max(self.size, _SMALL_FILE))
            limits.check("sharing_factor", factor, "growth through shared tables")

    def follow(self, position: int) -> int:
        self.check_range(position, 4)
        offset: int = _UOFFSET.unpack_from(self.data, position)[0]
        if offset < 4 or offset % 4:
            raise _DamageError(f"the offset {offset} at byte {position} is not a positive multiple of 4")
        return position + offset

    def vtable(self, position: int) -> tuple[int, tuple[int, ...]]:
        """The table's length, and the offset of each slot."""
        if position not in self.vtables:
            self.check_range(position, 4)
            length, table_length = _VTABLE_HEADER.unpack_from(self.data, position)
            if length < 4 or length % 2 or table_length < 4:
                raise _DamageError(f"there is no vtable at byte {position}")
            self.check_range(position, length)
            offsets = struct.unpack_from(f"<{length // 2 - 2}H", self.data, position + 4)
            if any(offset and not 4 <= offset < table_length for offset in offsets):
                raise _DamageError(f"the vtable at byte {position} puts a field outside its table")
            self.vtables[position] = table_length, offsets
        return self.vtables[position]

    def table(self, position: int, name: str | int) -> Tree:
        self.check_range(position, 4)
        length, offsets = self.vtable(position - _SOFFSET.unpack_from(self.data, position)[0])
        tree = dict(self.schema.defaults(name))
        fields = self.schema.fields(name)
        # Slots are numbered from 0 without gaps, and an older schema's vtable is shorter.
        for field, offset in zip(fields.values(), offsets, strict=False):
            if offset:
                try:
                    tree[field.name] = self.field(position + offset, field, tree)
                except _DamageError as damage:
                    damage.path.append(f".{field.name}")
                    raise
                if tree[field.name] is None:
                    del tree[field.name]
        if len(offsets) > len(fields):
            self.check_range(position, length)
            tree |= self.unknown_fields(position, length, offsets, len(fields))
        return tree

    def field(self, position: int, field: Field, siblings: Tree) -> Any:
        if field.is_inline:
            scalar = _SCALARS[field.code]
            self.check_range(position, scalar.size)
            number = scalar.unpack_from(self.data, position)[0]
            return self.schema.scalar(field, number) if field.target else number
        if field.kind == "union":
            member = siblings[f"{field.name}_type"]
            return None if member == "NONE" else self.table(self.follow(position), member)
        return self.vector(self.follow(position), field) if field.vector else self.item(self.follow(position), field)

    def item(self, position: int, field: Field) -> Tree | str:
        if field.kind == "table":
            return self.table(position, field.target)
        start, length = self.span(position, 1)
        self.check_range(start + length, 1)
        return str(self.data[start : start + length], "utf-8", "surrogateescape")

    def span(self, position: int, item_size: int) -> tuple[int, int]:
        self.check_range(position, 4)
        count = _UOFFSET.unpack_from(self.data, position)[0]
        self.check_range(position + 4, count * item_size)
        if count * item_size >= _PAGE:
            release(self.data)
        return position + 4, count

    def vector(self, position: int, field: Field) -> Any:
        if field.kind == "scalar":
            start, count = self.span(position, _SCALARS[field.code].size)
            numbers = np.frombuffer(self.data, field.code, count, start)
            if field.target:
                return [self.schema.scalar(field, number) for number in numbers]
            # Only tensor data stays a view, so that nothing else keeps a mapped file open.
            return numbers if field.name == "data" else np.frombuffer(numbers.tobytes(), field.code)
        start, count = self.span(position, 4)
        items = []
        for index in range(count):
            try:
                items.append(self.item(self.follow(start + 4 * index), field))
            except _DamageError as damage:
                damage.path.append(f"[{index}]")
                raise
        return items

    def unknown_fields(self, position: int, length: int, offsets: tuple[int, ...], first: int) -> Tree:
        self.expanded += len(offsets)
        starts = sorted({*offsets, length})
        ends = dict(pairwise(starts))
        found = {}
        for slot, offset in enumerate(offsets[first:], start=first):
            if offset:
                # A vtable stores no widths, but a field is aligned to its width, and padding is zero.
                start = position + offset
                width = next(size for size in (8, 4, 2, 1) if size <= ends[offset] - offset and start % size == 0)
                content = bytes(self.data[start : start + width])
                relative = int.from_bytes(content[:4], "little")
                may_be_offset = width >= 4 and relative % 4 == 0 and position + length <= start + relative < self.size
                found[f"#{slot}"] = UnknownField(content, may_be_offset and self.looks_like_target(start + relative))
        return found

    def looks_like_target(self, position: int) -> bool:
        """Whether a vector, a string or a table could start here."""
        if position + 4 > self.size:
            return False
        word: int = _SOFFSET.unpack_from(self.data, position)[0]
        return 0 <= word <= self.size - position - 4 or 0 <= position - word <= self.size - 4
