"""circle and tflite as flatc's JSON, which does not say which of the two it is."""

from typing import Any

from circletool.errors import InvalidModelError, warn
from circletool.formats.circle.binary import payloads
from circletool.formats.circle.reader import USUAL_VERSION, from_tree
from circletool.formats.circle.writer import to_tree
from circletool.formats.flatbuffer import load_schema
from circletool.formats.flatbuffer.json_form import tree_from_json, tree_to_json
from circletool.ir import Network


def from_json(document: dict[str, Any]) -> Network:
    """Version 3 means tflite and any other circle, unless only the other schema has the names that are used."""
    likely, other = ("tflite", "circle") if document.get("version") == USUAL_VERSION["tflite"] else ("circle", "tflite")
    try:
        tree = tree_from_json(document, schema := load_schema(likely))
    except InvalidModelError as error:
        try:
            tree = tree_from_json(document, schema := load_schema(other))
        except InvalidModelError:
            raise error from None
    for table, _, offset_key, size_key in payloads(tree):
        if table.pop(offset_key) > 1:
            raise InvalidModelError("a buffer has an offset into the binary file, so its bytes are not in this JSON")
        del table[size_key]
    return from_tree(tree, schema)


def to_json(network: Network) -> str:
    schema = load_schema(network.format)
    text = tree_to_json(to_tree(network, schema), schema)
    if network.archive:
        warn("JSON cannot express the appended zip of associated files, so it is left out")
    return text
