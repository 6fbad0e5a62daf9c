"""Turns a listing pasted from a documentation page back into source, line for line."""

import re

# In C, no line starts with a number and goes on with a word, a brace or an equals sign.
_FIRST_NUMBER = r"[^\S\n]*+([1-9][0-9]{0,8}+)[:|]?[^\S\n]*+(?=[{=]|(?![uUlL]{3})[A-Za-z_]{3})"
_NUMBERED_CODE = re.compile(_FIRST_NUMBER)
_ANY_NUMBERED_CODE = re.compile("\n" + _FIRST_NUMBER)
_TITLE = re.compile(r"\s*+([\w:]++)\s++Namespace\s++Reference\s*")
_ARRAY = re.compile(r"vector\s*+<|\[\s*+[0-9]*+\s*+\]")
_DEFINITION = re.compile(r"Definition\s++at\s++line\s")
_INITIAL_VALUE = re.compile(r"Initial\s++value:")


def as_source(text: str) -> str:
    """`text` without line numbers and Doxygen's captions. Other text comes back as it is."""
    if _NUMBERED_CODE.match(text) or _ANY_NUMBERED_CODE.search(text):
        text = _without_line_numbers(text)
    if _DEFINITION.search(text) or _INITIAL_VALUE.search(text):
        text = _without_captions(text)
    return text


def _without_line_numbers(text: str) -> str:
    lines, expected = text.split("\n"), ""
    for index, line in enumerate(lines):
        if not (code := line.lstrip()):
            continue
        if not (expected and code.startswith(expected)):
            expected = match[1] if (match := _NUMBERED_CODE.match(code)) else ""
        if expected:
            lines[index] = re.sub(r"^[:|](?!:)", "", code.removeprefix(expected))
            expected = str(int(expected) + 1)
    return "\n".join(lines)


def _without_captions(text: str) -> str:
    """Doxygen prints a declaration, then a caption, then the initializer, which may repeat one that it has shown."""
    lines, declaration = text.split("\n"), ""
    for index, line in enumerate(lines):
        if title := _TITLE.fullmatch(line):
            lines[index] = f"namespace {title[1]} {{"
        elif _DEFINITION.match(line.lstrip()):
            lines[index], declaration = f";{declaration}", ""
        elif _INITIAL_VALUE.match(line.lstrip()):
            lines[index] = line.partition(":")[2]
        elif _ARRAY.search(line):
            declaration = line.partition("=")[0].partition("{")[0]
    return "\n".join(lines)
