"""Parses the numbers of a C initializer."""

import math
import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from circletool.errors import InputError
from circletool.ir import Array, DType

_CHUNK = 2**20
_LONGEST_LITERAL = 400
_INTEGER = re.compile(r"(0x[0-9a-f]+|0b[01]+|[0-9]+)[ul]{0,3}")
_FLOAT = re.compile(r"((?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:e[+-]?[0-9]++)?)[fl]?")
_HEX_FLOAT = re.compile(r"(0x(?:[0-9a-f]++\.?[0-9a-f]*+|\.[0-9a-f]++)p[+-]?[0-9]{1,4})[fl]?")
_NAMED: dict[str, int | float] = {
    "true": 1,
    "false": 0,
    **dict.fromkeys(("inf", "infinity", "huge_val", "huge_valf"), math.inf),
    "nan": math.nan,
    **{f"std::numeric_limits<{real}>::infinity()": math.inf for real in ("float", "double")},
    **{f"std::numeric_limits<{real}>::quiet_nan()": math.nan for real in ("float", "double")},
    **{f"int{bits}_min": -(2 ** (bits - 1)) for bits in (8, 16, 32, 64)},
    **{f"int{bits}_max": 2 ** (bits - 1) - 1 for bits in (8, 16, 32, 64)},
}


def numbers(text: str, dtype: DType | None = None, line: int = 1, bounds: tuple[int, int] | None = None) -> Array:
    """The values of a comma-separated list without comments, flattened; `line` is where it starts.

    A value that does not fit `dtype`, or `bounds` if they are given, is refused. Without a type, the result holds
    Python's ints and floats.
    """
    if "{" in text:
        text = re.sub(r",(?=\s*+\})", " ", text).replace("{", " ").replace("}", " ")
    held_as = dtype.numpy if dtype else np.dtype(object)
    convert = _converter(dtype, bounds)
    parts = [np.empty(0, held_as)]
    for chunk in _chunks(text.rstrip()):
        tokens = chunk.split(",")
        # A model array has only a few hundred distinct tokens, so each is parsed once.
        values: dict[str, int | float] = {}
        for token in dict.fromkeys(tokens):
            try:
                values[token] = convert(token.strip())
            except ValueError as error:
                before = "".join(tokens[: tokens.index(token)]) + token.removesuffix(token.lstrip())
                lines_before = before.count("\n")
                raise InputError(f"line {line + lines_before}: {error}") from None
        parts.append(np.fromiter(map(values.__getitem__, tokens), held_as, len(tokens)))
        line += chunk.count("\n")
    return np.concatenate(parts)


def _chunks(text: str) -> Iterator[str]:
    """Split a long list into chunks at commas, and drop a trailing comma."""
    start, stop = 0, len(text) - text.endswith(",")
    while (comma := text.find(",", start + _CHUNK, stop)) >= 0:
        yield text[start:comma]
        start = comma + 1
    if text:
        yield text[start:stop]


def _converter(dtype: DType | None, bounds: tuple[int, int] | None) -> Callable[[str], int | float]:
    if dtype is None:
        return _number
    if dtype.is_float:
        return partial(_real, dtype)
    return partial(_whole, *(bounds or ((0, 1) if dtype is DType.BOOL else dtype.bounds)))


def _whole(low: int, high: int, token: str) -> int:
    value = _number(token)
    if not low <= value <= high or value != int(value):
        raise ValueError(f"{token} is not a whole number from {low} to {high}")
    return int(value)


def _real(dtype: DType, token: str) -> float:
    value = _number(token)
    # Every floating-point type holds values up to 448, so most values need no overflow check.
    if 448 < abs(value) < math.inf:
        with np.errstate(over="ignore"):
            if abs(value) >= 2**1024 or not np.isfinite(dtype.numpy.type(float(value))):
                raise ValueError(f"{token} is too large for {dtype}")
    return float(value)


def _number(token: str) -> int | float:
    if not token:
        raise ValueError("a value is missing between two commas")
    if len(token) <= _LONGEST_LITERAL:
        sign, digits = (token[0], token[1:].lstrip()) if token[0] in "+-" else ("+", token)
        if (value := _unsigned(digits.lower())) is not None:
            return -value if sign == "-" else value
    words = token[:_LONGEST_LITERAL].split()
    if len(words) > 1 and _unsigned(words[0].lower().lstrip("+-")) is not None:
        raise ValueError(f"a comma is missing after {words[0][:40]}")
    raise ValueError(f"{token[:40]!r} is not a number")


def _unsigned(digits: str) -> int | float | None:
    if match := _INTEGER.fullmatch(digits):
        if not match[1].isdecimal():
            return int(match[1], 0)
        if digits[0] == "0" and int(match[1]) > 7:
            raise ValueError(f"{digits} has a leading zero, which C reads as octal; write it in decimal or in hex")
        return int(match[1])
    if match := _FLOAT.fullmatch(digits):
        return value if math.isfinite(value := float(match[1])) else None
    if match := _HEX_FLOAT.fullmatch(digits):
        try:
            return float.fromhex(match[1])
        except OverflowError:
            return None
    return _NAMED.get(digits)
