"""Reads values as firmware prints them: behind a logger's prefixes, as hex bytes, or only the first few."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from circletool.errors import InputError, warn
from circletool.formats.tensors.columns import Columns
from circletool.formats.tensors.conversion import Conversion, described, from_numbers
from circletool.formats.tensors.rows import number
from circletool.formats.tensors.texts import ONE_HEADER, cleaned, flat_numbers, from_text
from circletool.ir import Array, Tensor

_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-9;?]{0,20}[A-Za-z]")
_PREFIX = re.compile(
    r"""^(?:\[[ ]*+\d++\.\d++\][ ](?=<))?(?:<(?:err|wrn|inf|dbg)>[ ][\w./-]++:[ ]*+                 # Zephyr
    |[EWIDV][ ]\([\d:.]++\)[ ][\w./-]++:[ ]*+)?                                                # ESP-IDF
    (?:(?:0x)?[0-9a-f]{4,16}(?:[ ]<[^>\n]*+>)?:[ \t]++(?=(?:0x)?[0-9a-f]{2}\b))?               # an address""",
    re.MULTILINE | re.VERBOSE,
)
_HEX_DUMP = re.compile(r"(?:(?:0x)?[0-9a-f]{8} {2,3})?(?<!\S)((?:[0-9a-f]{2} ++){1,16}+)\|.{1,18}$", re.MULTILINE)
"""A row of ESP-IDF's or Zephyr's hex dump: an address, the bytes, and the same bytes as characters."""
_ELLIPSIS = re.compile(r"\.\.\.(?=[\s\]}]*+\Z)")
_SEPARATORS = re.compile(r"[\s,;\[\]{}]++")
# printf("%02x") extends the sign of an int8_t.
_BYTE = re.compile(r"(?:0x)?(?:ffffff(?=[89a-f].))?([0-9a-f]{1,2})")
_BYTE_STRING = re.compile(r"(?:[0-9a-f]{2}){8,}")
_SUSPICIOUSLY_MANY = 8


def from_printed(text: str, tensor: Tensor, is_hex: bool | None = None) -> Array:
    """The whole tensor in its shape, or the values that the text has, flat.

    `is_hex` decides for words of two digits, such as 80 80 12, if the rest of their log shows what they are.
    """
    words = words_in(text := _ELLIPSIS.sub("", without_prefixes(text)))
    if is_hex is None and "," not in text and len(words) >= _SUSPICIOUSLY_MANY and _could_be_either(words):
        warn(f"the values of {tensor.name!r} all have two digits, and are read as decimal; print hex with 0x")
    if (data := _hex_bytes(words, bool(is_hex) and _could_be_either(words))) is None:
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


def are_hex(texts: Iterable[str]) -> bool | None:
    """None unless some of the texts show whether they are hex or decimal, and those agree."""
    found = {_hex_bytes(words) is not None for words in map(words_in, texts) if not _could_be_either(words)}
    return found.pop() if len(found) == 1 else None


def without_prefixes(text: str) -> str:
    text = _PREFIX.sub("", cleaned(_ESCAPE_SEQUENCE.sub("", text)))
    return _HEX_DUMP.sub(r"\1", text) if "|" in text else text


def words_in(text: str) -> list[str]:
    return [word for word in _SEPARATORS.split(_ELLIPSIS.sub("", text).lower()) if word]


def is_values(text: str) -> bool:
    words = words_in(text)
    return all(number(word) is not None or _BYTE.fullmatch(word) or _BYTE_STRING.fullmatch(word) for word in words)


def _could_be_either(words: list[str]) -> bool:
    return all(re.fullmatch("[1-9][0-9]", word) for word in words)


def _hex_bytes(words: list[str], is_hex: bool = False) -> bytes | None:
    """None unless the caller or something in the words rules out decimal numbers: 0x, a letter, or a leading zero."""
    if words and all(map(_BYTE_STRING.fullmatch, words[:-1] or words)) and re.fullmatch("(?:[0-9a-f]{2})++", words[-1]):
        is_number = all(len(word) <= 20 and word.isdecimal() for word in words)
        return None if is_number else bytes.fromhex("".join(words))
    digits = [found[1] for word in words if (found := _BYTE.fullmatch(word))]
    is_hex |= any(not word.isdecimal() or re.fullmatch(r"0\d", word) for word in words)
    return bytes(int(each, 16) for each in digits) if is_hex and len(digits) == len(words) else None
