"""Finds the initialized arrays of a C or C++ source. Every regular expression here runs in linear time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import prod

from circletool.errors import InputError
from circletool.formats.c_source.listing import as_source
from circletool.formats.c_source.literals import numbers
from circletool.ir import Array, DType
from circletool.limits import limits

_COMMENT_OR_STRING = re.compile(
    r"""//[^\n]*+ | /\*(?:[^*]++|\*(?!/))*+(?:\*/)? | "(?:[^"\\\n]++|\\.)*+"? | '(?:[^'\\\n]|\\.)'""", re.VERBOSE
)
_BRACE = re.compile(r"[{}]")
_MOST_BRACES = 200_000
_LONGEST_HEAD = 2000
_NAMESPACE = re.compile(r"\bnamespace\s++([\w:]++)\s*+$")
_CONTAINER = re.compile(r"\b(?:vector|array)\s*+<([^<>,]*+)(?:,([^<>]*+))?>\s*+([\w:]++)\s*+=?\s*+$")
_ARRAY = re.compile(r"(?<![\w:])([\w:]++)\s*+((?:\[[^\[\]]*+\]\s*+){1,8}+)(?:[^=\[\]]*+=\s*+)?$")
_CONSTANT = re.compile(
    r"(?<!\w)(\w++)(?:\s*+=\s*+|[^\S\n]++)\(?([1-9][0-9]{0,17}|0x[0-9a-fA-F]{1,15}|0)[uUlL]*+\)?(?=[^\S\n]*+[;\n])"
)
_DIRECTIVE_OR_ARGUMENTS = re.compile(r"#.*|\([^()]*+\)")
_ELEMENT = re.compile(r"\b(?:u?int(?:8|16|32|64)(?=_t\b|\b)|(?:char|short|int|long|float|double|bool|byte|u8)\b)")
_ELEMENTS = {"char": "int8", "short": "int16", "int": "int32", "long": "int64", "float": "float32", "double": "float64"}


@dataclass(frozen=True)
class Declaration:
    """An array or a `std::vector` with its initializer, whose values are read when they are asked for."""

    scope: tuple[str, ...]
    name: str
    element: DType | None
    """None for a type that we do not know."""
    line: int
    body: str = field(repr=False)
    lengths: tuple[tuple[str, int], ...] = ()
    """Each length that the source states for it, as the declaration or constant that states it and the value."""

    @property
    def full_name(self) -> str:
        return "::".join((*self.scope, self.name))

    def values(self, dtype: DType, bounds: tuple[int, int] | None = None) -> Array:
        values = numbers(self.body, dtype, self.line, bounds)
        width = self.element.numpy.itemsize if self.element else 1
        for source, length in self.lengths:
            counts_bytes = source != "its declaration" and length == values.size * width
            if length != values.size and not counts_bytes:
                raise InputError(f"line {self.line}: {self.name} has {values.size} values, but {source} says {length}")
        return values


def without_comments(text: str) -> str:
    """`text` with its comments blanked and its strings emptied. Lines keep their numbers and end in a line feed."""
    return _COMMENT_OR_STRING.sub(
        lambda found: "\n" * found[0].count("\n") + (" " if found[0][0] == "/" else '""'), _line_feeds(text)
    )


def declarations(text: str) -> list[Declaration]:
    """The declarations in source order. A documentation page may repeat one several times."""
    text = without_comments(as_source(_line_feeds(text))) + "\n"
    found: list[tuple[Declaration, list[str]]] = []
    constants: dict[tuple[tuple[str, ...], str], int] = {}
    for scope, code, line, body in _pieces(text):
        constants.update({(scope, name.lower()): int(value, 0) for name, value in _CONSTANT.findall(code)})
        if body is not None and (declared := _declared(code)):
            qualified, element, sizes = declared
            *inner, name = qualified.split("::")
            full_scope = tuple(inner) if tuple(inner[: len(scope)]) == scope else (*scope, *inner)
            found.append((Declaration(full_scope, name, element, line, body), sizes))
    return [replace(entry, lengths=tuple(_lengths(entry, sizes, constants))) for entry, sizes in found]


def _line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _pieces(text: str) -> Iterator[tuple[tuple[str, ...], str, int, str | None]]:
    """The code before each brace, with its namespaces, the brace's line, and the initializer if it opens one."""
    blocks: list[tuple[str, ...]] = [()]
    position, line, count = 0, 1, 0
    while brace := _BRACE.search(text, position):
        code, position = text[position : brace.start()], brace.end()
        line += code.count("\n")
        if (count := count + 1) > _MOST_BRACES:
            raise InputError(
                f"line {line}: over {_MOST_BRACES:,} braces lie outside arrays; copy the array to a file of its own"
            )
        if brace[0] == "{" and (declared := _declared(code)):
            if (end := _closing_brace(text, position)) is None:
                raise InputError(f"line {line}: {declared[0]} has no closing brace; the file is truncated")
            yield blocks[-1], code, line, text[position:end]
            line += text.count("\n", position, end)
            position = end + 1
            continue
        if code:
            yield blocks[-1], code, line, None
        if brace[0] == "{":
            namespace = _NAMESPACE.search(code[-_LONGEST_HEAD:])
            blocks.append((*blocks[-1], *namespace[1].split("::")) if namespace else blocks[-1])
            limits.check("text_nesting", max(len(blocks) - 1, len(blocks[-1])), f"line {line}: nested braces")
        elif len(blocks) > 1:
            blocks.pop()
    yield blocks[-1], text[position:], line, None


def _closing_brace(text: str, position: int) -> int | None:
    depth = 1
    while (end := text.find("}", position)) >= 0:
        depth += text.count("{", position, end) - 1
        if not depth:
            return end
        position = end + 1
    return None


def _declared(code: str) -> tuple[str, DType | None, list[str]] | None:
    """The name, element type and written sizes of the array that `code` ends by declaring."""
    head = code[-_LONGEST_HEAD:].rpartition(";")[2]
    if "<" in head and (match := _CONTAINER.search(head)):
        return match[3], _element(match[1]), [match[2] or ""]
    if "[" in head and (match := _ARRAY.search(head)):
        type_words = _DIRECTIVE_OR_ARGUMENTS.sub(" ", head[: match.start()].rstrip().rpartition("\n\n")[2])
        return match[1], _element(type_words), re.findall(r"\[([^\]]*+)\]", match[2])
    return None


def _element(type_words: str) -> DType | None:
    if "*" in type_words or not (words := _ELEMENT.findall(type_words)):
        return None
    word = words[-2] if words[-2:] in (["short", "int"], ["long", "int"]) else words[-1]
    if word in ("byte", "u8"):
        return DType.UINT8
    name = _ELEMENTS.get(word, word)
    return DType(f"u{name}" if name.startswith("int") and "unsigned" in type_words.split() else name)


def _lengths(
    array: Declaration, sizes: list[str], constants: dict[tuple[tuple[str, ...], str], int]
) -> Iterator[tuple[str, int]]:
    def value_of(word: str) -> int | None:
        if match := re.fullmatch(r"([0-9]{1,18})[ul]*", word):
            return int(match[1])
        return constants.get((array.scope, word), constants.get(((), word)))

    known = [size for word in sizes if (size := value_of(word.strip().lower())) is not None]
    if len(known) == len(sizes):
        yield "its declaration", prod(known)
    for name in (f"{array.name}_{suffix}" for suffix in ("len", "length", "size")):
        if (length := constants.get((array.scope, name.lower()))) is not None:
            yield name, length
