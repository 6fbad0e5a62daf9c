"""Reads and writes the binary and JSON forms of a graph, with the schema that matches the file's version."""

from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np

from circletool.errors import InvalidModelError, UnreadableModelError, UnsupportedError, warn
from circletool.formats.files import Bytes
from circletool.formats.flatbuffer import Schema, Tree, decode, encode, load_schema
from circletool.formats.flatbuffer.json_form import tree_from_json, tree_to_json
from circletool.formats.tosa.reader import from_tree
from circletool.formats.tosa.upgrade import upgrade
from circletool.formats.tosa.writer import to_tree
from circletool.ir import Network
from circletool.limits import limits

_PLACEHOLDER = 1
"""An offset that a writer has yet to fill in."""


def read_binary(data: Bytes) -> Network:
    schema = _schema_for(decode(data, _version_schema())[0])
    tree, end = decode(data, schema)
    end = max(end, _attach_appended_data(tree, data))
    if np.frombuffer(data, np.uint8)[end:].any():
        warn(f"{len(data) - end:,} bytes of unknown purpose follow the TOSA graph; saving leaves them out")
    return _network(tree, schema)


def from_json(document: Any) -> Network:
    version = {"version": document.get("version")} if isinstance(document, dict) and "version" in document else {}
    schema = _schema_for(tree_from_json(version, _version_schema()))
    _attach_appended_data(tree := tree_from_json(document, schema), b"")
    return _network(tree, schema)


def write_binary(network: Network) -> list[bytes]:
    return [encode(to_tree(network), load_schema("tosa"))]


def to_json(network: Network) -> str:
    # Going through the binary form checks every value against its field.
    schema = load_schema("tosa")
    return tree_to_json(decode(write_binary(network)[0], schema)[0], schema)


@cache
def _version_schema() -> Schema:
    """A schema for the version table alone, which has the same layout in every version."""
    full = load_schema("tosa")
    tables = {
        full.root: [asdict(full.fields(full.root)["version"])],
        "Version": [asdict(field) for field in full.fields("Version").values()],
    }
    return Schema(full.name, {"identifier": "", "root": full.root, "enums": {}, "option_tables": {}, "tables": tables})


def _schema_for(tree: Tree) -> Schema:
    if "version" not in tree or tree["version"]["_major"] < 0:
        raise InvalidModelError("the graph does not state its TOSA version")
    major, minor = tree["version"]["_major"], tree["version"]["_minor"]
    if major != 1 and (major, minor) != (0, 80):
        raise UnsupportedError(f"this is TOSA {major}.{minor}; circletool reads 0.80 and 1.x")
    return load_schema("tosa" if major else "tosa_0_80")


def _network(tree: Tree, schema: Schema) -> Network:
    network = from_tree(tree, schema)
    if schema.name == "tosa_0_80":
        upgrade(network)
    return network


def _attach_appended_data(tree: Tree, data: Bytes) -> int:
    """A graph too large for a FlatBuffer keeps its constants after it. Returns the position at which they end."""
    blocks = (block for region in tree.get("regions", ()) for block in region.get("blocks", ()))
    appended = end = 0
    for table in (table for block in blocks for table in block.get("tensors", ())):
        for prefix in ("", "scale_"):
            offset, size = table.pop(f"{prefix}offset", 0), table.pop(f"{prefix}size", 0)
            if offset > _PLACEHOLDER:
                if offset + size > len(data):
                    name = table.get("name", "")
                    raise UnreadableModelError(
                        f"the data of tensor {name!r} ends at byte {offset + size}, past the file"
                    )
                table[f"{prefix}data"] = np.frombuffer(data, np.uint8, size, offset)
                appended, end = appended + size, max(end, offset + size)
    limits.check("sharing_factor", appended // max(len(data), 1), "growth through shared buffers")
    return end
