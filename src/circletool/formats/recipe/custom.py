"""The options of TensorFlow's operators, between a recipe's block and the FlexBuffer map that a model stores."""

from typing import Any

from flatbuffers import flexbuffers

from circletool.errors import InvalidModelError
from circletool.formats.flatbuffer import Schema, Tree, load_schema
from circletool.formats.recipe.syntax import Entries, Value

_TYPE_CODES = load_schema("tflite").enums["TensorType"]
_FLOAT = {"T": _TYPE_CODES["FLOAT32"]}
_ARGMAX = "MaxPoolWithArgmax"
_WINDOW = {"ksize": ("filter_height", "filter_width"), "strides": ("stride_h", "stride_w")}

# For each operator: the name of its block, the flags in it, and the attributes that ONE always stores.
_OPERATORS: dict[str, tuple[str, tuple[str, ...], Tree]] = {
    "AddV2": ("", (), _FLOAT),
    "All": ("all_options", ("keep_dims",), {"Tidx": _TYPE_CODES["INT32"]}),
    "BatchMatMulV2": ("batch_matmul_options", ("adj_x", "adj_y"), _FLOAT),
    "BroadcastTo": ("", (), _FLOAT | {"Tidx": _TYPE_CODES["INT32"]}),
    "Erf": ("", (), _FLOAT),
    "MatMul": ("matmul_options", ("transpose_a", "transpose_b"), _FLOAT),
    "MatrixBandPart": ("", (), _FLOAT | {"Tindex": _TYPE_CODES["INT64"]}),
    _ARGMAX: ("max_pool_with_argmax_options", ("include_batch_in_index",), _FLOAT),
}


def read_custom_block(block: Value | None, name: str, schema: Schema) -> bytes:
    if name not in _OPERATORS:
        if block is not None:
            raise block.fault(f"the options of {name!r:.60} are unknown; give their bytes as custom_options")
        return b""
    block = block or Value("options", 0, block={})
    _, flags, fixed = _OPERATORS[name]
    sizes = [key for keys in _WINDOW.values() for key in keys]
    block.fields((*flags, *(("padding", "output_type", *sizes) if name == _ARGMAX else ())))
    attributes = fixed | {flag: bool((value := block.optional(flag)) and value.flag()) for flag in flags}
    if name == _ARGMAX:
        padding, index_type = block.optional("padding"), block.optional("output_type")
        attributes["padding"] = padding.member(schema.enums["Padding"]) if padding else "VALID"
        attributes["Targmax"] = _TYPE_CODES[index_type.member(_TYPE_CODES) if index_type else "INT64"]
        for attribute, keys in _WINDOW.items():
            attributes[attribute] = [1, *(size.integer() if size else 1 for size in map(block.optional, keys)), 1]
    return _encoded(attributes)


def custom_block(name: str, data: bytes, schema: Schema) -> Entries | None:
    """The entries of an operation that give exactly these bytes, or None if ONE's blocks cannot."""
    if name not in _OPERATORS:
        return None
    key, flags, _ = _OPERATORS[name]
    try:
        stored = flexbuffers.GetRoot(data).AsMap
        words = {flag: str(bool(stored[flag].AsBool)).lower() for flag in flags}
        if name == _ARGMAX:
            words |= _window_words(stored, schema)
    except Exception:  # noqa: BLE001 - the FlexBuffer reader raises anything at all on damaged bytes
        return None
    block = Value(key, 0, block={field: [Value(field, 0, word)] for field, word in words.items()})
    try:
        is_exact = read_custom_block(block, name, schema) == data
    except InvalidModelError:
        return None
    return ([(key, [*words.items()])] if key else []) if is_exact else None


def _window_words(stored: Any, schema: Schema) -> dict[str, str]:
    words = {"padding": stored["padding"].AsString, "output_type": schema.names["TensorType"][stored["Targmax"].AsInt]}
    for attribute, keys in _WINDOW.items():
        words |= {key: str(stored[attribute].AsTypedVector[axis].AsInt) for axis, key in enumerate(keys, 1)}
    return words


def _encoded(attributes: Tree) -> bytes:
    builder = flexbuffers.Builder()
    with builder.Map():
        for key, value in attributes.items():
            builder.Key(key)
            # ONE reads these lists as typed vectors, which `Add` would not make.
            (builder.TypedVectorFromElements if isinstance(value, list) else builder.Add)(value)
    return bytes(builder.Finish())
