"""Bytes after the FlatBuffer that no field of the schema points to: NPU code, and bytes of unknown purpose.

LiteRT's compiler appends NPU code, and puts its file offset into DISPATCH_OP's custom options. A loaded operator keeps
those options, which are the key to its code; saving writes the new offset.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from circletool.errors import UnsupportedError, warn
from circletool.formats.files import Bytes
from circletool.ir import Array, Network, Operator

EXTRAS_KEY = "appended"
DISPATCH_OP = "CUSTOM:DISPATCH_OP"
_OFFSET_KEY, _SIZE_KEY = "bytecode_offset", "bytecode_size"
_LONGEST_OPTIONS = 2**12


class Span(NamedTuple):
    offset: int
    size: int


@dataclass(frozen=True)
class Appended:
    """Each part is keyed by its place in the loaded file."""

    npu_code: dict[Span, Array] = field(default_factory=dict)
    unknown: dict[Span, Array] = field(default_factory=dict)
    buffers_outside: int = 0
    """How many buffers and custom options the loaded file stored after its FlatBuffer."""


def appended_to(network: Network) -> Appended:
    found: Appended = network.extras.get(EXTRAS_KEY, Appended())
    return found


def describe_unknown(appended: Appended) -> str:
    return f"{sum(span.size for span in appended.unknown):,} bytes of unknown purpose after the FlatBuffer"


def refuse_npu_code(network: Network, form: str) -> None:
    """A file that is made from such a `form` would have the code's offset, but not the code."""
    if next(code_spans(network), None):
        raise UnsupportedError(f"{form} cannot hold the NPU code that follows the FlatBuffer, which DISPATCH_OP needs")


def warn_left_out(network: Network, form: str) -> None:
    """For a `form` of file that can hold nothing after the FlatBuffer."""
    if (after := appended_to(network)).unknown:
        warn(f"{form} cannot hold the {describe_unknown(after)}, so they are left out")
    if network.archive:
        warn(f"{form} cannot hold the appended zip of associated files, so it is left out")


def read_appended(network: Network, data: Bytes, known: list[Span], end: int, buffers_outside: int) -> None:
    """Keep the NPU code, and whatever else before `end` is neither in a `known` span nor zero padding."""
    content = np.frombuffer(data, np.uint8)
    code = {span: content[span.offset : sum(span)] for _, span in code_spans(network) if sum(span) <= len(data)}
    unknown, position = {}, 0
    for offset, size in sorted([*known, Span(end, len(data) - end)]):
        if (gap := content[position:offset]).any():
            unknown[Span(position, gap.size)] = gap
        position = max(position, offset + size)
    if code or unknown or buffers_outside:
        network.extras[EXTRAS_KEY] = Appended(code, unknown, buffers_outside)


def code_spans(network: Network) -> Iterator[tuple[Operator, Span]]:
    """Each operator that points to NPU code, and where the loaded file had that."""
    for graph in network.graphs:
        for operator in graph.operators:
            if span := code_span(operator):
                yield operator, span


def code_span(operator: Operator) -> Span | None:
    options = _dispatch_options(operator.custom_options) if operator.kind == DISPATCH_OP else {}
    offset, size = options.get(_OFFSET_KEY), options.get(_SIZE_KEY)
    return Span(offset, size) if isinstance(offset, int) and isinstance(size, int) and min(offset, size) > 0 else None


def npu_code(network: Network, operator: Operator) -> Array | None:
    span = code_span(operator)
    return appended_to(network).npu_code.get(span) if span else None


def options_without_offset(operator: Operator) -> dict[str, Any]:
    return {key: value for key, value in _dispatch_options(operator.custom_options).items() if key != _OFFSET_KEY}


def with_code_offset(options: bytes, offset: int) -> bytes:
    """The same options with another offset. Their length does not depend on it, because every number has 64 bits."""
    from flatbuffers import flexbuffers

    builder = flexbuffers.Builder(force_min_bit_width=flexbuffers.BitWidth.W64)
    with builder.Map():
        for key, value in (_dispatch_options(options) | {_OFFSET_KEY: offset}).items():
            builder.Key(key)
            (builder.UInt if type(value) is int and value >= 0 else builder.Add)(value)
    return bytes(builder.Finish())


def _dispatch_options(options: bytes) -> dict[str, Any]:
    """Empty unless the options are a small FlexBuffer map of numbers and strings."""
    from flatbuffers import flexbuffers

    # The library has no verifier, and raises errors of any type on damaged data.
    with suppress(Exception):
        entries = flexbuffers.GetRoot(options).AsMap
        if len(entries) < len(options) <= _LONGEST_OPTIONS:
            values = [entries.Values[index] for index in range(len(entries))]
            if all(value.IsNumeric or value.IsBool or value.IsString for value in values):
                return {entries.Keys[index].AsKey: value.Value for index, value in enumerate(values)}
    return {}
