"""A circle or tflite file: a FlatBuffer, then any buffers too large for it, NPU code and other bytes, then any zip."""

from collections.abc import Iterator, Sized
from dataclasses import dataclass, field

import numpy as np

from circletool.errors import UnreadableModelError, UnsupportedError, warn
from circletool.formats.circle import appended, archive
from circletool.formats.circle.appended import Span
from circletool.formats.circle.reader import from_tree
from circletool.formats.circle.writer import to_tree
from circletool.formats.files import Bytes, Pieces
from circletool.formats.flatbuffer import Schema, Tree, decode, encode_in_pieces
from circletool.ir import Network
from circletool.limits import limits

_ALIGNMENT = 16
_LARGEST_PAGE = 2**16
_MOST_PADDING = 2**12
"""Bytes of unknown purpose keep their file offset if that takes no more padding than this."""
_PLACEHOLDER = 1
"""An offset or a size that a writer has yet to fill in; ONE refuses it in a finished file."""
MOST_INLINE_BYTES = 2**31 - 2**26
"""A FlatBuffer is limited to 2 GiB, and its tables need some of that."""


def read_binary(data: Bytes, schema: Schema) -> Network:
    tree, end = decode(data, schema)
    known = [Span(0, end)]
    for table, content, offset_key, size_key in payloads(tree):
        offset, size = table.pop(offset_key), table.pop(size_key)
        if offset > _PLACEHOLDER:
            if offset + size > len(data):
                raise UnreadableModelError(
                    f"damaged file: a buffer ends at byte {offset + size}, past the file's {len(data)}"
                )
            table[content] = np.frombuffer(data, np.uint8, size, offset)
            known.append(Span(offset, size))
    network, buffers_outside = from_tree(tree, schema), len(known) - 1
    known += {span for _, span in appended.code_spans(network) if sum(span) <= len(data)}
    limits.check("sharing_factor", sum(span.size for span in known[1:]) // len(data), "growth through shared buffers")
    network.archive = archive.detach(data, max(map(sum, known)))
    appended.read_appended(network, data, known, len(data) - len(network.archive), buffers_outside)
    return network


def write_binary(network: Network, schema: Schema) -> Pieces:
    """The file in pieces, of which the large ones are views of the model's own data."""
    tree, after = to_tree(network, schema), appended.appended_to(network)
    dispatches = _dispatches(network, tree)
    for table, _ in dispatches:
        table["custom_options"] = appended.with_code_offset(table["custom_options"], _PLACEHOLDER)
    outside = _buffers_outside(tree)
    contents = [memoryview(table.pop(content)) for table, content, _, _ in outside]
    for table, _, offset_key, size_key in outside:
        table[offset_key] = table[size_key] = _PLACEHOLDER
    flatbuffer = encode_in_pieces(tree, schema)
    tail = _Tail(sum(map(len, flatbuffer)))
    for (table, _, offset_key, size_key), payload in zip(outside, contents, strict=True):
        table[offset_key], table[size_key] = tail.add(payload, -tail.end % _ALIGNMENT), len(payload)
    code = {span: after.npu_code[span] for _, span in dispatches}
    offsets = _add_appended(tail, appended.Appended(code, after.unknown))
    for table, span in dispatches:
        table["custom_options"] = appended.with_code_offset(table["custom_options"], offsets[span])
    if network.archive:
        tail.add(archive.moved(network.archive, tail.end), 0)
    # Only numbers of a fixed width have changed, so the FlatBuffer keeps its length.
    return [*(encode_in_pieces(tree, schema) if outside or dispatches else flatbuffer), *tail.pieces]


def self_contained_tree(network: Network, schema: Schema, form: str) -> Tree:
    """The tree for a `form` that can hold nothing after the FlatBuffer."""
    tree = to_tree(network, schema)
    if not _fits_inline(tree):
        raise UnsupportedError(f"{form} cannot hold the data that this model stores after its FlatBuffer")
    appended.refuse_npu_code(network, form)
    appended.warn_left_out(network, form)
    return tree


def _fits_inline(tree: Tree) -> bool:
    lengths = (_length(table[content]) for table, content, _, _ in payloads(tree))
    return sum(length + _ALIGNMENT for length in lengths if length > _PLACEHOLDER) <= MOST_INLINE_BYTES


@dataclass
class _Tail:
    """What follows the FlatBuffer."""

    end: int
    pieces: Pieces = field(default_factory=list)

    def add(self, content: bytes | memoryview, padding: int) -> int:
        """Returns the offset of `content` in the file."""
        self.pieces += [bytes(padding), content]
        self.end += padding + len(content)
        return self.end - len(content)


def _dispatches(network: Network, tree: Tree) -> list[tuple[Tree, Span]]:
    """The table of each operator that has NPU code, and the key of that code."""
    operators = (operator for graph in network.graphs for operator in graph.operators)
    tables = (table for graph in tree["subgraphs"] for table in graph["operators"])
    spans = ((table, appended.code_span(operator)) for operator, table in zip(operators, tables, strict=True))
    code = appended.appended_to(network).npu_code
    return [(table, span) for table, span in spans if span and span in code]


def _buffers_outside(tree: Tree) -> list[tuple[Tree, str, str, str]]:
    """The payloads that must follow the FlatBuffer. If there are none, the metadata entry that says so is removed."""
    metadata = tree["metadata"] or ()
    if _fits_inline(tree):
        tree["metadata"] = [entry for entry in metadata if entry["name"] != "buffer_location"] or None
        return []
    # LiteRT looks for metadata and for DISPATCH_OP's options only inside the FlatBuffer.
    inside = {id(tree["buffers"][entry["buffer"]]) for entry in metadata}
    codes = [code["custom_code"] for code in tree["operator_codes"]]
    return [
        (table, content, offset_key, size_key)
        for table, content, offset_key, size_key in payloads(tree)
        if _length(table[content]) > _PLACEHOLDER
        and id(table) not in inside
        and not ("opcode_index" in table and codes[table["opcode_index"]] == "DISPATCH_OP")
    ]


def _add_appended(tail: _Tail, after: appended.Appended) -> dict[Span, int]:
    """Add the parts in their old order, and return the new offset of each."""
    offsets = {}
    for span, content in sorted((after.npu_code | after.unknown).items()):
        if span in after.npu_code:
            # The file does not state the alignment that the NPU needs, so the code keeps the one that it had.
            padding = -tail.end % min(max(span.offset & -span.offset, _ALIGNMENT), _LARGEST_PAGE)
        elif not 0 <= (padding := span.offset - tail.end) <= _MOST_PADDING:
            padding %= _ALIGNMENT
        offsets[span] = tail.add(content.data, padding)
    if moved := next((span for span in after.unknown if offsets[span] != span.offset), None):
        warn(
            f"{appended.describe_unknown(after)} were kept, but moved from offset {moved.offset:,} to "
            f"{offsets[moved]:,}; a program that finds them by their offset must be told"
        )
    return offsets


def payloads(tree: Tree) -> Iterator[tuple[Tree, str, str, str]]:
    """Each table whose bytes may follow the FlatBuffer, with its keys for them, their offset and their size."""
    for buffer in tree.get("buffers", ()):
        yield buffer, "data", "offset", "size"
    for graph in tree.get("subgraphs", ()):
        for operator in graph.get("operators", ()):
            yield operator, "custom_options", "large_custom_options_offset", "large_custom_options_size"


def _length(content: Sized | None) -> int:
    return 0 if content is None else len(content)
