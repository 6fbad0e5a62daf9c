"""circle and tflite as a `ModelT` of flatc's object API."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

from circletool.errors import InputError, InvalidModelError, UnsupportedError, warn
from circletool.formats.circle.appended import refuse_npu_code
from circletool.formats.circle.binary import payloads, read_binary, self_contained_tree
from circletool.formats.circle.operators import read_kind
from circletool.formats.flatbuffer import Schema, decode, encode, load_schema
from circletool.formats.flatbuffer.objects import generated_class, tree_from_object
from circletool.ir import Network


def from_object(model: object) -> Network:
    schema = _schema_of(model)
    tree = tree_from_object(model, schema)
    if any(table[offset] > 1 for table, _, offset, _ in payloads(tree)):
        raise InvalidModelError("a buffer is stored after the FlatBuffer, so the ModelT lacks its bytes; load the file")
    for index, code in enumerate(tree.get("operator_codes", ())):
        # ADD is 0, which is also what old files leave in the field.
        named, kind = code["builtin_code"], read_kind(code, schema).partition(":")[0]
        if isinstance(named, str) and named not in ("ADD", kind):
            fault = f"builtinCode is {named}, but deprecatedBuiltinCode says {kind}; set both"
            raise InvalidModelError(f"Model.operator_codes[{index}]: {fault}")
    network = read_binary(encode(tree, schema), schema)
    refuse_npu_code(network, "a ModelT")
    return network


def to_object(network: Network) -> Any:
    if network.format == "tosa":
        raise UnsupportedError('TOSA has no ModelT; convert the model first, with load(model.to_bytes("circle"))')
    schema = load_schema(network.format)
    tree = self_contained_tree(network, schema, "a ModelT")
    for signature in tree["signature_defs"] or ():
        if tag := signature.pop("deprecated_tag", None):
            warn(
                f"a ModelT cannot hold a signature's deprecated tag {tag!r}, which no runtime reads, so it is left out"
            )
    flatbuffer = encode(tree, schema)
    if lost := next(_without_attribute(decode(flatbuffer, schema)[0], schema.root), None):
        raise UnsupportedError(f"a ModelT cannot hold {lost}, which is deprecated or newer than our schema")
    # The object's arrays are views of this copy, which makes them writable.
    return import_module(f"circletool.schema.{schema.name}").ModelT.InitFromPackedBuf(bytearray(flatbuffer), 0)


def _schema_of(model: object) -> Schema:
    """A ModelT holds no file identifier, and its version field is only a convention, so the bindings decide."""
    generated = generated_class(model)
    if generated and generated.__name__ == "ModelT":
        has_identifier = getattr(generated.Pack.__globals__["Model"], "ModelBufferHasIdentifier", None)
        for schema in map(load_schema, ("circle", "tflite")):
            if has_identifier and has_identifier(bytes(4) + schema.identifier, 0):
                return schema
    hint = "; unpack it with ModelT.InitFromObj" if hasattr(model, "ModelBufferHasIdentifier") else ""
    raise InputError(f"load takes a path, bytes or a circle or tflite ModelT, not a {type(model).__name__}{hint}")


def _without_attribute(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _without_attribute(item, f"{path}[{index}]")
    elif isinstance(value, dict):
        for key, item in value.items():
            unknown_member = isinstance(item, dict) and isinstance(value.get(f"{key}_type"), int)
            if unknown_member or key.startswith("#") or key == "deprecated_data_format":
                yield f"{path}.{key}"
            yield from _without_attribute(item, f"{path}.{key}")
