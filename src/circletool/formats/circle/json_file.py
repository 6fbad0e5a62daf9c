"""circle and tflite as flatc's JSON, which does not say which of the two it is."""

from typing import Any

from circletool.errors import InvalidModelError
from circletool.formats.circle.appended import refuse_npu_code
from circletool.formats.circle.binary import payloads, self_contained_tree
from circletool.formats.circle.operators import read_kind
from circletool.formats.circle.reader import USUAL_VERSION, from_tree
from circletool.formats.flatbuffer import Schema, Tree, load_schema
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
    network = from_tree(tree, schema)
    _require_agreeing_codes(document, tree, schema)
    refuse_npu_code(network, "JSON")
    return network


def _require_agreeing_codes(document: Tree, tree: Tree, schema: Schema) -> None:
    """Someone who edits an operator's name may overlook the number beside it, which would silently take precedence."""
    # With --defaults-json, flatc writes ADD beside the number of an old file, and this field of every operator.
    has_defaults = any("custom_options_format" in op for op in document["subgraphs"][0].get("operators") or ())
    for index, code in enumerate(tree.get("operator_codes", ())):
        named, kind = code["builtin_code"], read_kind(code, schema)
        stated = "builtin_code" in document["operator_codes"][index] and not (has_defaults and named == "ADD")
        if stated and isinstance(named, str) and named != kind.partition(":")[0]:
            fault = f"builtin_code is {named}, but deprecated_builtin_code says {kind}; remove one"
            raise InvalidModelError(f"Model.operator_codes[{index}]: {fault}")


def to_json(network: Network) -> str:
    schema = load_schema(network.format)
    return tree_to_json(self_contained_tree(network, schema, "JSON"), schema)
