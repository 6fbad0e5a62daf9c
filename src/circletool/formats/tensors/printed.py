"""Reads values as firmware prints them: behind a logger's prefixes, as hex bytes, or only the first few."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from circletool.errors import InputError
from circletool.formats.tensors.columns import Columns
from circletool.formats.tensors.conversion import Conversion, described, from_numbers
from circletool.formats.tensors.rows import number
from circletool.formats.tensors.texts import ONE_HEADER, cleaned, flat_numbers, from_text
from circletool.ir import Array, Tensor

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}[A-Za-z]")
_PREFIX = re.compile(
    r"""^(?:\[[ ]*+\d++\.\d++\][ ](?=<))?(?:<(?:err|wrn|inf|dbg)>[ ][\w./-]++:[ ]*+                 # Zephyr
    |[EWIDV][ ]\([\d:.]++\)[ ][\w./-]++:[ ]*+)?                                                # ESP-IDF
    (?:(?:0x)?[0-9a-f]{4,16}(?:[ ]<[^>\n]*+>)?:[ \t]++(?=(?:0x)?[0-9a-f]{2}\b))?               # an address""",
    re.MULTILINE | re.VERBOSE,
)
_LABEL = re.compile(
    r"(?<!\w)(?P<kind>op|operator|layer|tensor|input|output)[ _#]{0,2}(?:\[?(?P<number>\d{1,10})\]?)?"
    r"(?: \(?[A-Za-z][\w/-]{0,60}+\)?)? ?[:=](?P<values>[^:=]*+)$",
    re.IGNORECASE,
)
_ELLIPSIS = re.compile(r"\.\.\.(?=[\s\]}]*+\Z)")
_SEPARATORS = re.compile(r"[\s,;\[\]{}]++")
# printf("%02x") extends the sign of an int8_t.
_BYTE = re.compile(r"(?:0x)?(?:ffffff(?=[89a-f].))?([0-9a-f]{1,2})")
_BYTE_STRING = re.compile(r"(?:[0-9a-f]{2}){8,}")


def labelled_texts(text: str) -> Iterator[tuple[str, str]]:
    """Each label such as `op 3:` or `output:` as a key, with the values on its line and on the lines right below."""
    entries: list[tuple[str, list[str]]] = []
    is_open = False
    for line in _without_prefixes(text).split("\n"):
        label = _LABEL.search(line)
        if label and (label["number"] or label["kind"].lower().endswith("put")) and _is_values(label["values"]):
            entries.append((f"{label['kind'].lower()}{int(label['number'] or 0)}", [label["values"]]))
            is_open = True
        elif is_open := is_open and _is_values(line):
            entries[-1][1].append(line)
    return ((key, "\n".join(lines)) for key, lines in entries if any(map(_words, lines)))


def from_printed(text: str, tensor: Tensor) -> Array:
    """The whole tensor in its shape, or the values that the text has, flat."""
    words = _words(text := _ELLIPSIS.sub("", _without_prefixes(text)))
    if (data := _hex_bytes(words)) is None:
        if not ONE_HEADER.match(text) and 0 < (values := flat_numbers(text, tensor, Columns())).size < tensor.type.size:
            return from_numbers(values, tensor, Conversion())
        return from_text(text, tensor, Conversion())
    if words[0].startswith("0x") and len(words) == tensor.type.size and tensor.dtype.numpy.itemsize > 1:
        with suppress(InputError):
            return from_text(text, tensor, Conversion())
    size = tensor.dtype.numpy.itemsize
    if len(data) % size or tensor.dtype.numpy.hasobject:
        raise InputError(f"{len(data)} hex bytes are no whole values of {described(tensor)}")
    return np.frombuffer(data, tensor.dtype.numpy)


def _without_prefixes(text: str) -> str:
    return _PREFIX.sub("", cleaned(_COLOUR.sub("", text)))


def _words(text: str) -> list[str]:
    return [word for word in _SEPARATORS.split(_ELLIPSIS.sub("", text).lower()) if word]


def _is_values(text: str) -> bool:
    words = _words(text)
    return all(number(word) is not None or _BYTE.fullmatch(word) or _BYTE_STRING.fullmatch(word) for word in words)


def _hex_bytes(words: list[str]) -> bytes | None:
    """None unless something rules out decimal numbers: 0x, a letter, or a leading zero."""
    if words and all(map(_BYTE_STRING.fullmatch, words[:-1] or words)) and re.fullmatch("(?:[0-9a-f]{2})++", words[-1]):
        is_hex = any(len(word) > 20 or not word.isdecimal() for word in words)
        return bytes.fromhex("".join(words)) if is_hex else None
    digits = [found[1] for word in words if (found := _BYTE.fullmatch(word))]
    is_hex = any(not word.isdecimal() or re.fullmatch(r"0\d", word) for word in words)
    return bytes(int(each, 16) for each in digits) if is_hex and len(digits) == len(words) else None
