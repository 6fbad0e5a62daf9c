"""Finds the array that holds the model in a C source."""

from circletool.errors import InputError, InvalidModelError, advice
from circletool.formats.c_source.declarations import Declaration, declarations, without_comments
from circletool.formats.c_source.literals import numbers
from circletool.formats.files import has_model_identifier
from circletool.ir import DType

_BYTE_TYPES = (DType.UINT8, DType.INT8)
_SIGNED_OR_NOT = (-128, 255)
_LISTED = 12


def model_bytes(text: str, array: str | None = None) -> bytes:
    """The bytes of the source's only model, or of the array that has this name or lies in this namespace."""
    try:
        found = declarations(text) or _bare_list(text)
    except InputError as error:
        raise InvalidModelError(str(error)) from None
    arrays = model_arrays(found) or [entry for entry in found if entry.element in _BYTE_TYPES]
    if not arrays:
        hint = "; a header that only declares one needs its .cc file" if "extern" in text else ""
        raise InvalidModelError(f"not a circle, tflite or TOSA model: there is no array of bytes in this text{hint}")
    chosen = arrays if array is None else _named(arrays, array)
    if not chosen:
        raise InputError(f"no model array is named {array!r}; there is {_listing(arrays)}")
    if len({entry.full_name for entry in chosen}) > 1:
        hint = advice("--array", "; choose with --array NAME or array=NAME")
        raise InputError(f"it holds several arrays{hint}: {_listing(chosen)}")
    first, *repeats = map(bytes_of, chosen)
    if any(repeat != first for repeat in repeats):
        raise InvalidModelError(f"an array is defined more than once, with different values: {_listing(chosen)}")
    if not first:
        raise InvalidModelError(f"line {chosen[0].line}: {chosen[0].name} is empty")
    return first


def model_arrays(found: list[Declaration]) -> list[Declaration]:
    """The arrays that start as a model does, or that are named as onert-micro names its models."""
    return [entry for entry in found if _is_named_as_model(entry) or has_model_identifier(_first_bytes(entry))]


def bytes_of(array: Declaration) -> bytes:
    """What the array holds in the memory of a little-endian machine."""
    try:
        if array.element in (None, DType.INT8):
            return array.values(DType.INT16, _SIGNED_OR_NOT).astype("u1").tobytes()
        assert array.element
        return array.values(array.element).astype(array.element.numpy.newbyteorder("<")).tobytes()
    except InputError as error:
        raise InvalidModelError(str(error)) from None


def _bare_list(text: str) -> list[Declaration]:
    """`xxd -i < model` prints the values alone, for an `#include` between braces."""
    return [Declaration((), "the list", None, 1, without_comments(text).rstrip().removesuffix(";"))]


def _is_named_as_model(array: Declaration) -> bool:
    return array.element in _BYTE_TYPES and array.name.endswith("circle")


def _first_bytes(array: Declaration) -> bytes:
    width = array.element.numpy.itemsize if array.element else 1
    try:
        values = numbers(",".join(array.body[:4096].split(",")[:8]))
        return b"".join((value % 256**width).to_bytes(width, "little") for value in values if isinstance(value, int))
    except InputError:
        return b""


def _named(arrays: list[Declaration], name: str) -> list[Declaration]:
    exact = [entry for entry in arrays if entry.full_name == name]
    return exact or [entry for entry in arrays if f"::{name}::" in f"::{entry.full_name}::"]


def _listing(arrays: list[Declaration]) -> str:
    more = f", and {len(arrays) - _LISTED} more" if len(arrays) > _LISTED else ""
    return ", ".join(f"{entry.full_name} (line {entry.line})" for entry in arrays[:_LISTED]) + more
