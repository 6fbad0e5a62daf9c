"""The zip of associated files, such as labels, that may follow a FlatBuffer.

Its directory counts offsets from the start of the file, so they change whenever the FlatBuffer's length does.
"""

import struct

from circletool.errors import InvalidModelError, UnsupportedError
from circletool.formats.files import Bytes

_END_MARK, _ENTRY_MARK = b"PK\x05\x06", b"PK\x01\x02"
_END = struct.Struct("<4s6xHIIH")  # mark, entries, length of the directory, its offset, length of the comment
_ENTRY = struct.Struct("<4s24xHHH8xI")  # mark, lengths of name, extra field and comment, offset of the member
_OFFSET = struct.Struct("<I")


def detach(data: Bytes, earliest: int) -> bytes:
    """The zip that ends `data` and starts at or after `earliest`, as a file of its own; empty if there is none."""
    end = data.rfind(_END_MARK, max(earliest, len(data) - 2**16 - _END.size))
    if end < 0 or end + _END.size > len(data):
        return b""
    fields = _offset_fields(data, end)
    *members, directory = (_OFFSET.unpack_from(data, field)[0] for field in fields)
    first = min([*members, directory])
    start = end - _END.unpack_from(data, end)[2] - (directory - first)
    if start < earliest:
        raise InvalidModelError("the appended zip is damaged: it overlaps the model")
    return moved(bytes(data[start:]), -first)


def moved(archive: bytes, distance: int) -> bytes:
    """The same zip with its offsets shifted, for a position `distance` bytes further into a file."""
    result = bytearray(archive)
    for field in _offset_fields(archive, archive.rfind(_END_MARK)):
        offset = _OFFSET.unpack_from(archive, field)[0] + distance
        if offset >= 2**32:
            raise UnsupportedError("a zip cannot be appended beyond 4 GiB")
        _OFFSET.pack_into(result, field, offset)
    return bytes(result)


def _offset_fields(data: Bytes, end: int) -> list[int]:
    """The positions of each member's offset field, followed by that of the central directory's offset field."""
    if not 0 <= end <= len(data) - _END.size:
        raise InvalidModelError("the appended zip is damaged: it has no directory")
    _, entries, length, _, _ = _END.unpack_from(data, end)
    position, fields = end - length, []
    for _ in range(entries):
        if not 0 <= position <= end - _ENTRY.size or data[position : position + 4] != _ENTRY_MARK:
            raise InvalidModelError("the appended zip is damaged: its directory cannot be read")
        fields.append(position + _ENTRY.size - _OFFSET.size)
        position += _ENTRY.size + sum(_ENTRY.unpack_from(data, position)[1:4])
    return [*fields, end + 16]
