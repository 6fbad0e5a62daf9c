"""Writes arrays as C."""

import re
from pathlib import Path

import numpy as np

from circletool.ir import Array

_WIDTH = 100
_LONGEST_NAME = 128
_BYTES_PER_LINE = 16
_HEX = np.array([b" 0x%02x," % byte for byte in range(256)])


def c_array(data: bytes, path: Path) -> str:
    """Source that defines `g_<stem>` and `g_<stem>_len`: a header or a file to link, according to the suffix."""
    name = f"g_{identifier(path.stem) or 'model'}"
    is_header = path.suffix.lower().startswith(".h")
    storage = "static const" if is_header else "const"
    definitions = (
        "#ifndef __cplusplus\n#include <stdalign.h>\n#endif\n\n"
        f"alignas(16) {storage} unsigned char {name}[] = {initializer(data)};\n"
        f"{storage} unsigned int {name}_len = {len(data)};\n"
    )
    if is_header:
        guard = f"{name.upper()}_H"
        return f"#ifndef {guard}\n#define {guard}\n\n{definitions}\n#endif\n"
    return f"extern const unsigned char {name}[];\nextern const unsigned int {name}_len;\n\n{definitions}"


def identifier(text: str) -> str:
    """The letters and digits of `text`, joined by underscores: safe inside a C name, a comment or a file's name."""
    return "_".join(re.findall(r"[A-Za-z0-9]+", text))[:_LONGEST_NAME].rstrip("_")


def initializer(values: bytes | Array) -> str:
    """A braced list from which a compiler makes the same values. Infinity and NaN need <cmath>."""
    if isinstance(values, bytes):
        text, per_row = _HEX[np.frombuffer(values, np.uint8)].tobytes().decode(), _BYTES_PER_LINE * _HEX.itemsize
        rows = [f" {text[start : start + per_row]}\n" for start in range(0, len(text), per_row)]
    else:
        words = _literals(values.reshape(-1))
        per_row = (_WIDTH - 1) // (max(map(len, words), default=0) + 2)
        rows = [f"  {', '.join(words[start : start + per_row])},\n" for start in range(0, len(words), per_row)]
    return "".join(["{\n", *rows, "}"]) if rows else "{}"


def _literals(values: Array) -> list[str]:
    if values.dtype == np.bool_:
        return ["true" if value else "false" for value in values.tolist()]
    if values.dtype.kind == "f":
        return [_float_literal(value) for value in values]
    # C has no literal for INT64_MIN, and a value above INT64_MAX needs the unsigned suffix.
    return ["INT64_MIN" if value == -(2**63) else f"{value}{'u' * (value >= 2**63)}" for value in values.tolist()]


def _float_literal(value: np.floating) -> str:
    if not np.isfinite(value):
        return "-" * bool(np.signbit(value)) + ("NAN" if np.isnan(value) else "INFINITY")
    if value.dtype != np.float32:
        return repr(float(value))
    shortest = np.format_float_scientific(value, trim="0")
    # A parser that reads a double first rounds twice, and the shortest form does not always round-trip then.
    return f"{float(shortest) if np.float32(float(shortest)) == value else float(value)!r}f"
