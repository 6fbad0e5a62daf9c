"""Reads values from text: JSON, JSON Lines, a C initializer, a printed NumPy array, ONE's three lines or a table."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import islice
from math import prod
from typing import Any, TypeAlias

import numpy as np

from circletool.errors import InputError, advice, located
from circletool.formats import c_source
from circletool.formats.tensors.columns import Columns
from circletool.formats.tensors.conversion import Conversion, described, from_numbers
from circletool.formats.tensors.raw import from_bytes, stored_type
from circletool.formats.tensors.shapes import one_sample
from circletool.formats.tensors.tables import Table
from circletool.formats.text import parse_json
from circletool.ir import MAX_RANK, Array, DType, Tensor

_TO_ASCII = str.maketrans({"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " "})
_FENCE = re.compile(r"^```\w*+[ \t]*+$", re.MULTILINE)
_JSON_LIST = re.compile(r"""\s*+\[\s*+(?:[-+.\d\["\]]|true|false|NaN|Infinity|null)""")
_JSON_OBJECTS = re.compile(r"""\s*+\[?\s*+\{\s*+(?:""|'|[A-Za-z_]\w*+\s*+:)""")
_LOG_PREFIX = re.compile(r"\s*+\[[\d\s.:,]*+\][ \t]*+(?:[<{]|\[?[A-Za-z])")
_TIMESTAMPS = re.compile(r"(?m)^(?:(?:\[(?:[\d/-]{5,10}[ T])?\d\d?:\d\d[\d:.,]*+Z?\]|\d\d:\d\d:[\d.]++ ->)[ \t]*+)++")
"""What a serial monitor and a logger put before each line."""
ONE_HEADER = re.compile(r"([0-9, ]{0,99})\r?\n((?:u?int|float)[0-9]+|bool) *\r?\n")
"""The shape and the type before the values of ONE's ref.input0 and ref.output0."""
_HEX_INTEGER = re.compile(r"0(?<![^\s,{\[]0)[xX][0-9a-fA-F]++(?![.pP])")
_BLOCK_LINES = 256
_Blocks: TypeAlias = Iterator[tuple[list[int], Array]]
"""Blocks of samples, each with the line number of every sample."""


def from_text(text: str, tensor: Tensor, conversion: Conversion) -> Array:
    columns = Columns(conversion.columns)
    if conversion.as_bytes:
        values = flat_numbers(text, Tensor(tensor.name, DType.UINT8, ()), columns)
        data = from_numbers(values, Tensor("--bytes", DType.UINT8, values.shape), Conversion()).tobytes()
        return from_bytes(data, tensor, conversion)
    if header := ONE_HEADER.match(text):
        return _from_one(header, text, tensor, conversion)
    if isinstance(found := _parse(text, tensor, columns, bool(tensor.dynamic_axes)), Table):
        return from_numbers(found.whole(tensor), tensor, conversion)
    values = _whole(found)
    return from_numbers(values.reshape(one_sample(values.shape, tensor)), tensor, conversion)


def flat_numbers(text: str, tensor: Tensor, columns: Columns) -> Array:
    """However many there are, and not yet in the tensor's type."""
    found = _parse(text, tensor, columns, counted=False)
    return found.whole(None) if isinstance(found, Table) else _whole(found).reshape(-1)


def text_samples(
    text: str, tensor: Tensor, conversion: Conversion, columns: Columns, advance: Callable[[int], object]
) -> Array:
    """A sample from each row of a table, line of JSON Lines or item of a list. `advance` counts the lines read."""
    if conversion.as_bytes:
        raise InputError("--bytes reads one sample from a text; put a file for each sample in a folder")
    convert = partial(from_numbers, tensor=tensor, conversion=conversion)
    if isinstance(found := _parse(text, tensor, columns, counted=True), np.ndarray):
        return convert(found)
    samples, count, done = None, 0, 0
    for lines, block in found.blocks(tensor) if isinstance(found, Table) else found:
        try:
            values = convert(block)
        except InputError:
            for index, line in enumerate(lines):
                with located(f"line {line}"):
                    convert(block[index : index + 1])
            raise
        if samples is None:
            # Joining the blocks at the end would need twice the memory. Rows that stay unused are never paged in.
            most = min(text.count("\n") + text.count("\r"), len(text) // max(values[:1].size, 1)) + 1
            samples = np.empty((most, *values.shape[1:]), values.dtype)
        samples[count : count + len(values)] = values
        advance(lines[-1] - done)
        count, done = count + len(values), lines[-1]
    assert samples is not None
    return samples[:count]


def names_in(text: str) -> Collection[str]:
    """The keys of a JSON object, or the arrays of a C source."""
    if "{" not in text or "{" not in (code := c_source.without_comments(text := cleaned(text))):
        return []
    if not _is_json(code):
        return [array.name for array in c_source.declarations(text)]
    document = _json(text.strip().partition("\n")[0] if _is_json_lines(code) else text)
    document = document[0] if isinstance(document, list) and document else document
    return document if isinstance(document, dict) else []


def _parse(text: str, tensor: Tensor, columns: Columns, counted: bool) -> Table | Array | _Blocks:
    text = cleaned(text, keeps_letters=tensor.dtype is DType.STRING)
    code = c_source.without_comments(text) if any(mark in text for mark in "[{xX") else ""
    has_objects = _JSON_OBJECTS.match(code)
    if has_objects and code.lstrip().startswith("["):
        return np.stack([values for _, values in _records(enumerate(_json(text)), "item", tensor, columns)])
    if columns:
        return _json_lines(text, code, tensor, columns) if has_objects else Table(text, columns, counted)
    if tensor.dtype.is_float and _HEX_INTEGER.search(code):
        hint = advice("--bytes", "; add --bytes if they are its bytes")
        raise InputError(f"it holds hex integers, but the model has {described(tensor)}{hint}")
    if _is_json(code):
        return _json_lines(text, code, tensor, columns) if _is_json_lines(code) else _from_json(_json(text), tensor)
    return _from_c(text, code, tensor) if "{" in code else Table(text, columns, counted)


def _whole(found: Array | _Blocks) -> Array:
    return found if isinstance(found, np.ndarray) else np.concatenate([block for _, block in found])


def cleaned(text: str, keeps_letters: bool = False) -> str:
    """The text with line feeds only, and without timestamps and code fences. Each test saves a slow pass."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = text if keeps_letters or text.isascii() else text.translate(_TO_ASCII)
    text = _TIMESTAMPS.sub("", text) if ":" in text else text
    return _FENCE.sub("", text) if "```" in text else text


def _from_one(header: re.Match[str], text: str, tensor: Tensor, conversion: Conversion) -> Array:
    if header[2] != stored_type(tensor, conversion):
        raise InputError(f"line 2 says {header[2]}, but the model has {described(tensor)}")
    shape = tuple(map(int, re.findall("[0-9]+", header[1])))
    values = flat_numbers("\n\n" + text[header.end() :], tensor, Columns())
    if values.size != prod(shape):
        raise InputError(f"it holds {values.size} values, but line 1 gives the shape {list(shape)}")
    return from_numbers(values.reshape(one_sample(shape, tensor)), tensor, conversion)


def _is_json_lines(code: str) -> bool:
    """Whether the first line is a whole document, and more follows."""
    match = re.match(r"\s*+(.*+)\s*+\S", code)
    return bool(match and sum(map(match[1].count, "[{")) == sum(map(match[1].count, "]}")))


def _json_lines(text: str, code: str, tensor: Tensor, columns: Columns) -> _Blocks:
    pairs = zip(re.finditer("(?m)^.*+", text), re.finditer("(?m)^.*+", code), strict=False)
    lines = ((line, words[0]) for line, (words, bare) in enumerate(pairs, 1) if bare[0].strip())
    records = _records(lines, "line", tensor, columns)
    while block := dict(islice(records, _BLOCK_LINES)):
        yield list(block), np.stack(list(block.values()))


def _records(
    items: Iterable[tuple[int, Any]], unit: str, tensor: Tensor, columns: Columns
) -> Iterator[tuple[int, Array]]:
    """The values of each numbered line of JSON, or item of a list. The first object fixes the order of the keys."""
    shape, keys = None, None
    for place, item in items:
        with located(f"{unit} {place}"):
            record = _json(item) if unit == "line" else item
            if columns:
                header = list(record) if isinstance(record, dict) else []
                keys = keys or [header[position] for position in columns.positions(header)]
                if missing := [key for key in keys if key not in header]:
                    raise InputError(f"it has no column {missing[0]!r}")
                record = columns.without_label([record[key] for key in keys])
            values = _from_json(record, tensor)
            if values.shape != (shape := values.shape if shape is None else shape):
                raise InputError(f"it has shape {list(values.shape)}, but the first has {list(shape)}")
        yield place, values


def _is_json(code: str) -> bool:
    return bool(_JSON_LIST.match(code) or _JSON_OBJECTS.match(code)) and not _LOG_PREFIX.match(code)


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
        raise InputError(f"it holds {len(arrays)} arrays ({names}); keep one, or name one {tensor.name!r}")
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
