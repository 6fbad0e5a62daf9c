"""Fillers, which give an operand its values."""

import re
from math import isfinite

import numpy as np

from circletool.errors import UnsupportedError, located
from circletool.formats.recipe.syntax import Entries, Value, parse_real, quoted, repeated, suggestion
from circletool.formats.text import real_text
from circletool.ir import Array, DType, Tensor, storage
from circletool.ir.sparsity import stored_positions

_TAGS = ("constant", "explicit", "gaussian")
_BOOLEANS = dict.fromkeys(("t", "true", "1"), True) | dict.fromkeys(("f", "false", "0"), False)
# ONE reads an integer up to its decimal point, and its recipes rely on that.
_WHOLE_PART = re.compile(r"([+-]?[0-9]{1,20})(?:\.[0-9]*+f?)?")


def has_filler(dtype: DType) -> bool:
    return dtype.is_integer or dtype.is_float or dtype in (DType.BOOL, DType.STRING)


def filled_values(filler: Value, dtype: DType, count: int, seed: list[int]) -> Array:
    """`count` values in a flat array."""
    filler.fields(("tag", "arg"))
    tag, arguments = filler.required("tag"), filler.many("arg")
    if (name := tag.text()) not in _TAGS:
        raise tag.fault(f"the tag must be {', '.join(_TAGS)}, not {name!r:.40}{suggestion(name, _TAGS)}")
    if not has_filler(dtype) or (name == "gaussian" and dtype in (DType.BOOL, DType.STRING)):
        raise tag.fault(f"there is no {name} filler for {dtype.name}")
    if name == "gaussian":
        return _gaussian(filler, dtype, count, seed)
    if name == "constant" and not arguments:
        raise filler.fault("a constant filler needs an arg")
    values = np.full(count, b"" if dtype is DType.STRING else 0, dtype.numpy)
    elements = [_element(argument, dtype) for argument in arguments]
    with np.errstate(over="ignore"):
        given = np.array(elements, np.float64 if dtype.is_float else dtype.numpy).astype(dtype.numpy)
    if name == "constant":
        values[:] = given[:1]
    else:
        values[: given.size] = given[:count]
    return values


def _element(argument: Value, dtype: DType) -> bytes | float:
    if dtype is DType.STRING:
        return argument.data()
    text = argument.text().strip()
    if dtype is DType.BOOL:
        if text.lower() not in _BOOLEANS:
            raise argument.mismatch("true or false")
        return _BOOLEANS[text.lower()]
    if dtype.is_float:
        if (real := parse_real(text)) is None:
            raise argument.mismatch("a number")
        return real
    low, high = dtype.bounds
    if not (match := _WHOLE_PART.fullmatch(text)) or not low <= int(match[1]) <= high:
        raise argument.mismatch(f"an integer from {low} to {high}")
    return int(match[1])


def _gaussian(filler: Value, dtype: DType, count: int, seed: list[int]) -> Array:
    numbers = [float(_element(argument, DType.FLOAT32)) for argument in filler.many("arg")]
    if len(numbers) != 2 or not all(map(isfinite, numbers)):
        raise filler.fault("a gaussian filler takes two finite args, the mean and the standard deviation")
    # NumPy promises that RandomState, unlike Generator, gives the same values in every version.
    draws = np.random.RandomState(seed).standard_normal(count)
    with np.errstate(over="ignore"):
        values = numbers[0] + numbers[1] * draws
        if dtype.is_integer:
            low, high = dtype.bounds
            values = np.clip(values, low, high if dtype.bits < 64 else np.nextafter(float(high), 0))
        return values.astype(dtype.numpy)


def filler_entries(tensor: Tensor) -> Entries:
    """The filler that gives exactly the values that a constant stores."""
    if tensor.data is None or not has_filler(tensor.dtype):
        raise UnsupportedError(f"tensor {tensor.name!r}: a recipe cannot express {tensor.dtype} constants")
    if tensor.sparsity is None:
        values = tensor.values().reshape(-1)
    else:
        with located(f"tensor {tensor.name!r}"):
            tensor.type.check_size()
            values = storage.unpack(tensor.data, tensor.dtype, stored_positions(tensor.sparsity, tensor.shape).shape)
    if tensor.dtype is DType.STRING:
        return [("tag", quoted("explicit")), *repeated("arg", map(quoted, values))]
    if tensor.dtype.is_float:
        words = [real_text(value) for value in values.astype(np.float64 if tensor.dtype.bits > 32 else np.float32)]
    else:
        words = [str(value).lower() for value in values.tolist()]
    # ONE has a constant filler for every number type but this one.
    is_uniform = len(words) > 1 and len(set(words)) == 1 and tensor.dtype is not DType.FLOAT16
    tag, arguments = ("constant", words[:1]) if is_uniform else ("explicit", words)
    return [("tag", quoted(tag)), *repeated("arg", map(quoted, arguments))]
