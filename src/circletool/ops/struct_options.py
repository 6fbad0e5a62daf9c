"""The options of MediaPipe's custom operators, which files store as the bytes of a C struct of int32 fields."""

import struct
from collections.abc import Mapping
from typing import Any

from circletool.errors import InputError, InvalidModelError

_STRIDES = ("padding", "stride_w", "stride_h")
_POOL = (*_STRIDES, "filter_width", "filter_height", "fused_activation_function")
STRUCTS = {
    "CUSTOM:Convolution2DTransposeBias": (_STRIDES, 12),
    "CUSTOM:MaxPoolingWithArgmax2D": (_POOL, 40),
    "CUSTOM:MaxUnpooling2D": (_POOL, 40),
}
"""The fields that are read, and the size in bytes, of TfLiteTransposeConvParams and TfLitePoolParams."""
_ENUMS = {
    "padding": {1: "SAME", 2: "VALID"},
    "fused_activation_function": {0: "NONE", 1: "RELU", 2: "RELU_N1_TO_1", 3: "RELU6"},
}


def decode_struct(kind: str, data: bytes) -> dict[str, Any]:
    names, _ = STRUCTS[kind]
    if len(data) < 4 * len(names):
        raise InvalidModelError(f"its custom options have {len(data)} bytes, too few for {', '.join(names)}")
    numbers = struct.unpack_from(f"<{len(names)}i", data)
    return {name: _ENUMS.get(name, {}).get(number, number) for name, number in zip(names, numbers, strict=True)}


def encode_struct(kind: str, options: Mapping[str, Any]) -> bytes:
    names, size = STRUCTS[kind]
    return b"".join(_field(name, options.get(name)) for name in names).ljust(size, b"\0")


def _field(name: str, value: Any) -> bytes:
    choices = {choice: number for number, choice in _ENUMS.get(name, {}).items()}
    try:
        return struct.pack("<i", choices[str(value).upper()] if choices else value)
    except (KeyError, struct.error):
        raise InputError(f"{name} must be {' or '.join(choices) or 'an int32'}, got {value!r:.60}") from None
