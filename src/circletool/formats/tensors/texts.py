"""Reads values from text: JSON, a C initializer, a printed NumPy array or a table."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from circletool.errors import InputError, advice
from circletool.formats import c_source
from circletool.formats.tensors.conversion import Conversion, described, from_numbers
from circletool.formats.tensors.raw import from_bytes
from circletool.formats.tensors.shapes import one_sample
from circletool.formats.tensors.tables import Table
from circletool.formats.text import parse_json
from circletool.ir import MAX_RANK, Array, DType, Tensor

_TO_ASCII = str.maketrans({"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " "})
_FENCE = re.compile(r"^```\w*+[ \t]*+$", re.MULTILINE)
_JSON = re.compile(r"""\s*+(?:\[\s*+(?:[-+.\d\["\]]|true|false|NaN|Infinity|null)|\{\s*+(?:""|'|[A-Za-z_]\w*+\s*+:))""")
_LOG_PREFIX = re.compile(r"\s*+\[[\d\s.:,]*+\][ \t]*+(?:[<{]|\[?[A-Za-z])")
_TIMESTAMP = re.compile(
    r"^(?:\[(?:[\d/-]{5,10}[ T])?\d\d?:\d\d[\d:.,]*+Z?\]|\d\d:\d\d:[\d.]++ ->)[ \t]*+", re.MULTILINE
)
"""The timestamp that a serial monitor puts before each line."""


def from_text(text: str, tensor: Tensor, conversion: Conversion) -> Array:
    if conversion.as_bytes:
        return from_bytes(_bytes(text, tensor), tensor, conversion)
    found = _parse(text, tensor)
    values = found.shaped(tensor) if isinstance(found, Table) else found.reshape(one_sample(found.shape, tensor))
    return from_numbers(values, tensor, conversion)


def text_samples(text: str, tensor: Tensor, conversion: Conversion) -> Array:
    """Read one sample from each row of a table, or from each item of a list."""
    if conversion.as_bytes:
        raise InputError("--bytes reads one sample from a text; put a file for each sample in a folder")
    found = _parse(text, tensor)
    return from_numbers(found.samples(tensor) if isinstance(found, Table) else found, tensor, conversion)


def holds_names(text: str, names: Sequence[str]) -> list[int]:
    """The indices of the `names` that are keys of a JSON object, or arrays of a C source."""
    text, code = _cleaned(text, _TO_ASCII)
    if "{" not in code:
        return []
    held = _json(text) if _is_json(code) else [array.name for array in c_source.declarations(text)]
    return [index for index, name in enumerate(names) if name in held and names.count(name) == 1]


def _bytes(text: str, tensor: Tensor) -> bytes:
    found = _parse(text, Tensor(tensor.name, DType.UINT8, ()))
    values = found.flat() if isinstance(found, Table) else found.reshape(-1)
    return from_numbers(values, Tensor("--bytes", DType.UINT8, values.shape), Conversion()).tobytes()


def _parse(text: str, tensor: Tensor) -> Table | Array:
    text, code = _cleaned(text, {} if tensor.dtype is DType.STRING else _TO_ASCII)
    if tensor.dtype.is_float and re.search(r"[\s,{\[]0[xX][0-9a-fA-F]++(?![.pP])", f" {code}"):
        hint = advice("--bytes", "; add --bytes if they are its bytes")
        raise InputError(f"it holds hex integers, but the model has {described(tensor)}{hint}")
    if _is_json(code):
        return _from_json(_json(text), tensor)
    return _from_c(text, code, tensor) if "{" in code else Table(text)


def _cleaned(text: str, replacements: dict[int, str]) -> tuple[str, str]:
    """The text without timestamps and code fences, and a copy of that without comments and strings."""
    text = _FENCE.sub("", _TIMESTAMP.sub("", re.sub(r"\r\n?", "\n", text).translate(replacements)))
    return text, c_source.without_comments(text)


def _is_json(code: str) -> bool:
    return bool(_JSON.match(code)) and not _LOG_PREFIX.match(code)


def _json(text: str) -> Any:
    """NumPy prints its arrays as JSON without the commas."""
    if not re.search("[,\"'/:]", text):
        text = re.sub(r"(?<=[\w.\]])\s++(?=[-+\w.\[])", ",", text)
    return parse_json(text)


def _from_json(document: Any, tensor: Tensor) -> Array:
    """Nested lists, alone or in an object: under the tensor's name, or under "data" beside any "shape"."""
    shape = None
    if isinstance(document, dict):
        if tensor.name in document:
            document = document[tensor.name]
        elif "data" in document:
            document, shape = document["data"], document.get("shape")
        else:
            raise InputError(f"the JSON object has neither {tensor.name!r} nor 'data'; it has {list(document)[:8]}")
    try:
        values = np.array(document, object)
    except ValueError:
        raise InputError("its lists have unequal lengths") from None
    if values.ndim > MAX_RANK or any(isinstance(value, list) for value in values.reshape(-1)):
        raise InputError("its lists have unequal lengths, or too many levels")
    try:
        return values if shape is None else values.reshape(shape)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"'data' has {values.size} values, but 'shape' is {str(shape)[:80]}") from None


def _from_c(text: str, code: str, tensor: Tensor) -> Array:
    """The only array, or the one with the tensor's name. Lines of a log around it do not matter."""
    arrays = c_source.declarations(text)
    arrays = [array for array in arrays if array.name == tensor.name] or arrays
    if len(arrays) > 1:
        names = ", ".join(array.name for array in arrays[:8])
        raise InputError(
            f"it holds {len(arrays)} arrays ({names}); keep one, or name one as the input, {tensor.name!r}"
        )
    if arrays:
        return _rows(arrays[0].body, arrays[0].line, arrays[0])
    start, end = code.index("{"), code.rfind("}")
    if code.count("{") != code.count("}") or end < start:
        raise InputError("its braces are unbalanced; is it truncated?")
    body = code[start + 1 : end]
    if body.find("}") < body.find("{"):
        raise InputError("it holds several lists in braces; keep one")
    return _rows(body, code.count("\n", 0, start) + 1, None)


def _rows(body: str, line: int, declaration: c_source.Declaration | None) -> Array:
    """Inner braces give the row length, so that a transposed array can be detected."""
    values = c_source.numbers(body, line=line)
    for source, length in declaration.lengths if declaration else ():
        if source == "its declaration" and length != values.size:
            raise InputError(f"line {line}: the array has {values.size} values, but {source} says {length}")
    if "{" not in body:
        return values
    skeleton = re.sub(r"[^{},\s][^{},]*+", "0", body).replace("{", "[").replace("}", "]")
    try:
        return values.reshape(np.array(parse_json(f"[{skeleton}]")).shape)
    except ValueError:
        raise InputError(f"line {line}: the rows in braces have unequal lengths") from None
