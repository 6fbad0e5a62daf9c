"""Detects the format of a model from its bytes. Each reader is imported only when it is needed."""

import re
from pathlib import Path
from typing import Any

from circletool.errors import InputError, InvalidModelError, UnreadableModelError
from circletool.formats.circle.binary import read_binary
from circletool.formats.files import Bytes, failed_download, has_model_identifier, read_bytes
from circletool.formats.flatbuffer import load_schema
from circletool.formats.text import decode_text, is_utf16, parse_json
from circletool.ir import Network

C_SUFFIXES = (".h", ".hpp", ".c", ".cc", ".cpp")
WRITTEN_SUFFIXES = (".circle", ".tflite", ".tosa", ".json", ".recipe", *C_SUFFIXES)

_JSON_START = re.compile(r"(?:\s|//.*|/\*(?s:.*?)\*/)*+\{\s*+(?![-+.\d])")
_TITLE = re.compile(
    r"(?:(?![ \t]*+\{).*+\n){1,8}+"
    r"(?=\s*+\{\s*+[\"']?(?:version|operator_codes|subgraphs|buffers|description|regions)[\"']?\s*+:)"
)
_RECIPE_LINE = re.compile(r"^[ \t]*+(?:operand|operation|signature_def)\s*+:?\s*+[{<\[]", re.MULTILINE)
_RECIPE_START = re.compile(
    r"(?:\s|#[^\r\n]*)*+(?:operand|operation|input|output|name|version|graph|ext_offset)\s*+[:{<]"
)
_RECIPE_SNIFFED = 2**16
_MODEL_SUFFIXES = (*WRITTEN_SUFFIXES, ".zip", ".task")
_MISTAKES = (
    (rb"\Z", "it is empty"),
    (rb"\x1f\x8b", "it is compressed with gzip; unpack it first"),
    (rb"\x89HDF", "it is an HDF5 file, such as a Keras model or a data set"),
    (rb"\x93NUMPY", "it is a NumPy array, not a model"),
    (
        rb'ML\xefR|(?:\xef\xbb\xbf)?(?:\s|//.*|[#!]\w+ = .*)*+(?:module\b.*\{|func(?:\.func)? .*@|"builtin\.module")',
        "it is an MLIR module, which circletool does not read; export it as a .tflite or .tosa FlatBuffer first",
    ),
    (rb"LITERTLM", "it is a LiteRT-LM container; take the .tflite model out of it first"),
)


def read_network(data: Bytes, array: str | None = None) -> Network:
    try:
        content = _unwrapped(data, array)
    except InvalidModelError as error:
        raise UnreadableModelError(str(error)) from None
    if isinstance(content, Network):
        return content
    return _read_json(content) if isinstance(content, dict) else _read_binary(content)


def is_model_file(path: Path) -> bool:
    """Whether a path that may hold either a model or tensors is meant as a model."""
    if path.is_dir():
        return (path / "metadata" / "MANIFEST").is_file()
    return path.suffix.lower() in _MODEL_SUFFIXES or has_model_identifier(read_bytes(path))


def refuse_wrong_file(data: Bytes) -> None:
    """Raise an error that says what the file is, if it is a failed download or a commonly mistaken file type."""
    if mistake := failed_download(data):
        raise InvalidModelError(mistake)
    for pattern, mistake in _MISTAKES:
        if re.match(pattern, data):
            raise InvalidModelError(mistake)


def _unwrapped(data: Bytes, array: str | None) -> Bytes | dict[str, Any] | Network:
    """The bytes or the JSON document of the model, out of any zip or C source; or the network of a recipe."""
    if not _is_binary(data) and data[:16].lstrip(b"\0")[:2] == b"PK":
        from circletool.formats.bundle import model_in_zip

        data, array = model_in_zip(data, array), None
    if _is_binary(data):
        _refuse_array(array)
        return data
    refuse_wrong_file(data)
    if data.find(b"\0") >= 0 and not is_utf16(data):
        raise InvalidModelError("not a circle, tflite or TOSA model, in binary, as JSON or as a C array")
    if _JSON_START.match(text := _without_title(decode_text(data))):
        _refuse_array(array)
        return _document(text)
    if _RECIPE_START.match(text) or _RECIPE_LINE.search(text, 0, _RECIPE_SNIFFED):
        from circletool.formats.recipe import from_recipe

        _refuse_array(array)
        return from_recipe(text)
    from circletool.formats.c_source import model_bytes

    return model_bytes(text, array)


def _without_title(text: str) -> str:
    """Blank out the lines above a pasted JSON model, and any closing code fence. Line numbers stay as they are."""
    if _JSON_START.match(text) or not (title := _TITLE.match(text)):
        return text
    return "\n" * title[0].count("\n") + text[title.end() :].rstrip().removesuffix("```")


def _is_binary(data: Bytes) -> bool:
    return has_model_identifier(data) and data.find(b"\0") >= 0


def _refuse_array(array: str | None) -> None:
    if array is not None:
        raise InputError(f"the array {array!r} was asked for, but this is not a C source or a bundle")


def _read_binary(data: Bytes) -> Network:
    if not _is_binary(data):
        raise UnreadableModelError(f"not a circle, tflite or TOSA model: its identifier is {bytes(data[4:8])!r}")
    if data[4:8] == b"TOSA":
        from circletool.formats import tosa

        return tosa.read_binary(data)
    return read_binary(data, load_schema("circle" if data[4:8] == b"CIR0" else "tflite"))


def _document(text: str) -> dict[str, Any]:
    try:
        return dict(parse_json(text))
    except InputError as error:
        raise InvalidModelError(str(error)) from None


def _read_json(document: dict[str, Any]) -> Network:
    if "regions" in document:
        from circletool.formats import tosa

        return tosa.from_json(document)
    if "subgraphs" in document:
        from circletool.formats.circle.json_file import from_json

        return from_json(document)
    if "tosa_file" in document:
        raise UnreadableModelError(
            f"it describes a test, for `circletool test`; the graph is {document['tosa_file']!r:.80}"
        )
    raise UnreadableModelError('this JSON is not a model: it has neither "subgraphs" nor "regions"')
