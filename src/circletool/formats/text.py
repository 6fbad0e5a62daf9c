"""Text files, and the relaxed JSON that flatc writes."""

import codecs
import re
from typing import Any

import numpy as np

from circletool.errors import InputError
from circletool.formats.files import Bytes
from circletool.limits import limits

# flatc allows a bare word as a value, which JSON5 does not. Strings and comments are matched only to be skipped.
_BARE_WORD = re.compile(
    r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|//.*|/\*(?s:.*?)(?:\*/|\Z)|(?<![\w.+-])([+-]?[A-Za-z_]\w*+)(?!\s*+:)"""
)
_JSON5_WORDS = ("true", "false", "null", "NaN", "Infinity")
_PARSER_TERMS = {"IdentifierStart": "a key", "JSON5Value": "a value", "NumericLiteral": "number"}


def is_utf16(data: Bytes) -> bool:
    """Whether the data starts with a UTF-16 byte-order mark, as files from PowerShell's `>` do."""
    return data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def decode_text(data: Bytes) -> str:
    """UTF-8, or UTF-16 with a byte-order mark. Bytes of a legacy code page are kept as lone surrogates."""
    text = str(data, "utf-16", "replace") if is_utf16(data) else str(data, "utf-8-sig", "surrogateescape")
    if "\0" in text:
        raise InputError("it is neither UTF-8 text nor UTF-16 with a byte-order mark; save it as UTF-8")
    return text


def real_text(value: np.floating) -> str:
    """The shortest text that gives this value back, even to a reader that rounds to float64 first."""
    text = str(value)
    return text if type(value)(float(text)) == value else repr(float(value))


def parse_json(data: Bytes | str) -> Any:
    import pyjson5

    text = data if isinstance(data, str) else decode_text(data)
    try:
        try:
            return pyjson5.decode(text, limits.text_nesting)
        except pyjson5.Json5IllegalCharacter:
            text = _BARE_WORD.sub(_quoted, text)
            return pyjson5.decode(text, limits.text_nesting)
    except pyjson5.Json5NestingTooDeep:
        limits.check("text_nesting", limits.text_nesting + 1, "nesting of brackets")
    except (pyjson5.Json5Exception, ValueError) as error:
        raise InputError(f"not valid JSON: {_readable(getattr(error, 'message', None) or str(error), text)}") from None


def _quoted(match: re.Match[str]) -> str:
    word = match[1]
    return f'"{word}"' if word and word.lstrip("+-") not in _JSON5_WORDS else match[0]


def _readable(message: str, text: str) -> str:
    message = re.sub(r"\bb'([^']+)'", lambda term: _PARSER_TERMS.get(term[1], term[1]), message)
    message = re.sub(r"near (\d+)", lambda near: f"on line {text.count(chr(10), 0, int(near[1])) + 1}", message)
    return re.sub(r"U\+([0-9a-fA-F]{4,5})\b", lambda code: repr(chr(int(code[1], 16))), message)
