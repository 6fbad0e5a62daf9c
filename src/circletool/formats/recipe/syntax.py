"""The text format of Protocol Buffers, in which recipes are written. Every value keeps its line for messages."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import NamedTuple, TypeAlias

import numpy as np

from circletool.errors import InvalidModelError
from circletool.limits import limits

_TOKEN = re.compile(r"""\n|#.*|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|[\w.+-]++|\S""")
_KEY = re.compile(r"[A-Za-z_]\w*")
_WORD = re.compile(r"[\w.+-]+")
_INTEGER = re.compile(r"([+-]?)(?:0[xX]([0-9a-fA-F]{1,32})|0([0-7]{0,32})|([1-9][0-9]{0,32}))")
_REAL = re.compile(r"([+-]?(?:(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:e[+-]?[0-9]++)?|inf(?:inity)?|nan))f?", re.IGNORECASE)
_ESCAPE = re.compile(rb"\\(?:([0-3]?[0-7]{1,2})|[xX]([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{4})|(.))")
_ESCAPED = dict(zip(b"abfnrtv?\\'\"", b"\a\b\f\n\r\t\v?\\'\"", strict=True))
_FLAGS = {"true": True, "True": True, "t": True, "1": True, "false": False, "False": False, "f": False, "0": False}
_CLOSERS = {"{": "}", "<": ">"}
_LINE_LENGTH = 100


def fault(line: int, message: str) -> InvalidModelError:
    return InvalidModelError(f"line {line}: {message}")


def suggestion(word: str, choices: Iterable[str]) -> str:
    by_folded_name = {choice.lower(): choice for choice in choices}
    near = get_close_matches(word.lower()[:80], by_folded_name, 1)
    return "".join(f"; did you mean {by_folded_name[name]}?" for name in near)


def parse_real(text: str) -> float | None:
    match = _REAL.fullmatch(text)
    return float(match[1]) if match else None


@dataclass(slots=True)
class Value:
    """What follows a key: a bare word, a quoted string, or a block of further values."""

    key: str
    line: int
    word: str | None = None
    content: bytes | None = None
    block: dict[str, list["Value"]] | None = field(default=None, repr=False)

    def fault(self, message: str) -> InvalidModelError:
        return fault(self.line, message)

    def mismatch(self, wanted: str) -> InvalidModelError:
        got = "a block" if self.block is not None else self.word or quoted(self.content or b"")
        return self.fault(f"{self.key} must be {wanted}, got {got:.40}")

    def data(self) -> bytes:
        if self.content is None:
            raise self.mismatch("a quoted string")
        return self.content

    def text(self) -> str:
        return self.data().decode("utf-8", "surrogateescape")

    def integer(self, code: str = "i") -> int:
        """`code` is the `struct` format character of the type that must hold it."""
        if match := _INTEGER.fullmatch(self.word or ""):
            sign, hexadecimal, octal, decimal = match.groups()
            size = int(decimal) if decimal else int(hexadecimal, 16) if hexadecimal else int(octal or "0", 8)
            if np.iinfo(code).min <= (number := -size if sign == "-" else size) <= np.iinfo(code).max:
                return number
        raise self.mismatch(f"an integer that fits {np.dtype(code).name}")

    def real(self) -> float:
        """The nearest float32."""
        if (number := parse_real(self.word or "")) is None:
            raise self.mismatch("a number")
        with np.errstate(over="ignore"):
            return float(np.float32(number))

    def flag(self) -> bool:
        if self.word not in _FLAGS:
            raise self.mismatch("true or false")
        return _FLAGS[self.word]

    def member(self, enum: dict[str, int]) -> str:
        """The name of the enum's member, which may be given by its number."""
        for name, number in enum.items():
            if self.word in (name, str(number)):
                return name
        if hint := suggestion(self.word or "", enum):
            raise self.fault(f"there is no {self.key} {self.word:.40}{hint}")
        raise self.mismatch(f"one of {', '.join(enum)}")

    def fields(self, allowed: Collection[str] | None = None) -> dict[str, list["Value"]]:
        if self.block is None:
            raise self.mismatch("a block in braces")
        for key, values in self.block.items():
            if allowed is not None and key not in allowed:
                raise values[0].fault(f"{self.key} has no field {key:.60}{suggestion(key, allowed)}")
        return self.block

    def many(self, key: str) -> list["Value"]:
        return self.fields().get(key, [])

    def optional(self, key: str) -> "Value | None":
        if len(values := self.many(key)) > 1:
            raise values[1].fault(f"{self.key} has {key} twice")
        return values[0] if values else None

    def required(self, key: str) -> "Value":
        if (value := self.optional(key)) is None:
            raise self.fault(f"{self.key} has no {key}")
        return value


class _Token(NamedTuple):
    text: str
    """Empty at the end of the file."""
    line: int

    def unexpected(self, wanted: str) -> InvalidModelError:
        if self.text in ("'", '"'):
            return fault(self.line, "this string has no closing quote")
        return fault(
            self.line, f"expected {wanted}, got {f'{self.text!r:.40}' if self.text else 'the end of the file'}"
        )

    @property
    def is_string(self) -> bool:
        return len(self.text) > 1 and self.text[0] in "'\""


def parse(text: str) -> Value:
    """The whole file as one block."""
    return _Parser(text).block(Value("the recipe", 1), "", 0)


def _tokens(text: str) -> Iterator[_Token]:
    line = 1
    for match in _TOKEN.finditer(text):
        if (token := match[0]) == "\n":
            line += 1
        elif token[0] != "#":
            yield _Token(token, line)
    while True:
        yield _Token("", line - text.endswith("\n"))


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens = _tokens(text)
        self.ahead = next(self.tokens)

    def take(self) -> _Token:
        token, self.ahead = self.ahead, next(self.tokens)
        return token

    def accept(self, *choices: str) -> bool:
        return self.ahead.text in choices and bool(self.take())

    def block(self, owner: Value, closer: str, depth: int) -> Value:
        limits.check("text_nesting", depth, "nesting of brackets")
        owner.block = {}
        while not self.accept(closer):
            if not (key := self.take()).text:
                raise owner.fault(f"this {owner.key:.60} has no closing {closer!r}")
            if not _KEY.fullmatch(key.text):
                raise key.unexpected("a field's name")
            if not self.accept(":") and self.ahead.text not in (*_CLOSERS, "["):
                raise fault(key.line, f"expected ':' or '{{' after {key.text:.60}")
            if values := self.bracketed(key.text, depth) if self.accept("[") else [self.value(key.text, depth)]:
                owner.block.setdefault(key.text, []).extend(values)
            self.accept(",", ";")
        return owner

    def bracketed(self, key: str, depth: int) -> list[Value]:
        values: list[Value] = []
        while not self.accept("]"):
            if values and not self.accept(","):
                raise self.ahead.unexpected("',' or ']'")
            values.append(self.value(key, depth))
        return values

    def value(self, key: str, depth: int) -> Value:
        token = self.take()
        if token.text in _CLOSERS:
            return self.block(Value(key, token.line), _CLOSERS[token.text], depth + 1)
        if token.is_string:
            pieces = [_unescaped(token)]
            while self.ahead.is_string:
                pieces.append(_unescaped(self.take()))
            return Value(key, token.line, content=b"".join(pieces))
        if not _WORD.fullmatch(token.text):
            raise token.unexpected(f"a value for {key:.60}")
        return Value(key, token.line, token.text)


def _unescaped(token: _Token) -> bytes:
    def replacement(match: re.Match[bytes]) -> bytes:
        octal, hexadecimal, code_point, letter = match.groups()
        if code_point:
            return chr(int(code_point, 16)).encode("utf-8", "surrogatepass")
        if letter and letter[0] not in _ESCAPED:
            raise fault(token.line, "this string has an unknown escape; write a backslash twice")
        return bytes([_ESCAPED[letter[0]] if letter else int(octal, 8) if octal else int(hexadecimal, 16)])

    content = token.text[1:-1].encode("utf-8", "surrogateescape")
    return _ESCAPE.sub(replacement, content) if b"\\" in content else content


Entries: TypeAlias = list[tuple[str, "str | Entries"]]
"""Keys to write, each with the text of its value or with a block."""


def quoted(content: str | bytes) -> str:
    text = content if isinstance(content, str) else content.decode("ascii", "surrogateescape")
    if text.isprintable() and '"' not in text and "\\" not in text:
        return f'"{text}"'
    return f'"{"".join(map(_escaped, text))}"'


def _escaped(character: str) -> str:
    if character.isprintable():
        return f"\\{character}" if character in '"\\' else character
    return "".join(f"\\{byte:03o}" for byte in character.encode("utf-8", "surrogateescape"))


def repeated(key: str, values: Iterable[object]) -> Entries:
    return [(key, str(value)) for value in values]


def lines(entries: Entries, indent: str = "") -> Iterator[str]:
    """The text in the layout of ONE's own recipes, where numbers under one key share lines."""
    row: list[str] = []
    row_key, length = "", 0
    for key, value in entries:
        if row and (key != row_key or key in ("input", "output") or length > _LINE_LENGTH):
            yield indent + " ".join(row)
            row, length = [], 0
        if isinstance(value, str):
            row.append(f"{key}: {value}")
            row_key, length = key, length + len(row[-1]) + 1
        else:
            yield from _block_lines(key, list(lines(value, indent + "  ")), indent)
    if row:
        yield indent + " ".join(row)


def _block_lines(key: str, inner: Sequence[str], indent: str) -> Iterator[str]:
    if len(inner) > 1:
        yield from (f"{indent}{key} {{", *inner, f"{indent}}}")
    else:
        yield " ".join([f"{indent}{key} {{", *map(str.strip, inner), "}"])
