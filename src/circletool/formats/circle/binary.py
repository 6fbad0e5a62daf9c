"""A circle or tflite file: a FlatBuffer, then any buffers too large for it, then any zip."""

from collections.abc import Iterator, Sized

import numpy as np

from circletool.errors import UnreadableModelError
from circletool.formats.circle import archive
from circletool.formats.circle.reader import from_tree
from circletool.formats.circle.writer import to_tree
from circletool.formats.files import Bytes
from circletool.formats.flatbuffer import Schema, Tree, decode, encode
from circletool.ir import Network
from circletool.limits import limits

_ALIGNMENT = 16
_PLACEHOLDER = 1
"""An offset or a size that a writer has yet to fill in; ONE refuses it in a finished file."""
MOST_INLINE_BYTES = 2**31 - 2**26
"""A FlatBuffer is limited to 2 GiB, and its tables need some of that."""


def read_binary(data: Bytes, schema: Schema) -> Network:
    tree, end = decode(data, schema)
    appended = 0
    for table, content, offset_key, size_key in payloads(tree):
        offset, size = table.pop(offset_key), table.pop(size_key)
        if offset > _PLACEHOLDER:
            if offset + size > len(data):
                raise UnreadableModelError(
                    f"damaged file: a buffer ends at byte {offset + size}, past the file's {len(data)}"
                )
            table[content] = np.frombuffer(data, np.uint8, size, offset)
            end, appended = max(end, offset + size), appended + size
    limits.check("sharing_factor", appended // len(data), "growth through shared buffers")
    network = from_tree(tree, schema)
    network.archive = archive.detach(data, end)
    return network


def write_binary(network: Network, schema: Schema) -> list[bytes | memoryview]:
    """The file in pieces, so that a large one never has to be in memory at once."""
    tree = to_tree(network, schema)
    filled = [entry for entry in payloads(tree) if _length(entry[0][entry[1]]) > _PLACEHOLDER]
    total = sum(len(table[content]) + _ALIGNMENT for table, content, _, _ in filled)
    if total <= MOST_INLINE_BYTES:
        pieces: list[bytes | memoryview] = [encode(tree, schema, total)]
    else:
        contents = [memoryview(table.pop(content)) for table, content, _, _ in filled]
        for table, _, offset_key, size_key in filled:
            table[offset_key] = table[size_key] = _PLACEHOLDER
        pieces, position = [], len(encode(tree, schema))
        for (table, _, offset_key, size_key), payload in zip(filled, contents, strict=True):
            padding = -position % _ALIGNMENT
            table[offset_key], table[size_key] = position + padding, len(payload)
            pieces += [bytes(padding), payload]
            position += padding + len(payload)
        pieces.insert(0, encode(tree, schema))
    if network.archive:
        pieces.append(archive.moved(network.archive, sum(map(len, pieces))))
    return pieces


def payloads(tree: Tree) -> Iterator[tuple[Tree, str, str, str]]:
    """Each table whose bytes may follow the FlatBuffer, with its keys for them, their offset and their size."""
    for buffer in tree.get("buffers", ()):
        yield buffer, "data", "offset", "size"
    for graph in tree.get("subgraphs", ()):
        for operator in graph.get("operators", ()):
            yield operator, "custom_options", "large_custom_options_offset", "large_custom_options_size"


def _length(content: Sized | None) -> int:
    return 0 if content is None else len(content)
