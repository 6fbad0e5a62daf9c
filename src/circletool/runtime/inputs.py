"""Matches a caller's arguments with a graph's inputs."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from circletool.errors import InputError, advice
from circletool.inference.structure import fits
from circletool.ir import Array, DType, Shape, Tensor


def in_order(names: Sequence[str], given: Sequence[ArrayLike], named: Mapping[str, ArrayLike]) -> Sequence[ArrayLike]:
    if len(given) == 1 and isinstance(given[0], Mapping):
        given, named = (), {**given[0], **named}
    rest = list(names[len(given) :])
    for name in named:
        if rest.count(name) != 1:
            fault = "names several inputs" if name in rest else "is given twice" if name in names else "is not an input"
            raise InputError(f"{name!r} {fault}; the inputs are {', '.join(map(repr, names))}")
    if len(given) + len(named) != len(names):
        listed = f" ({', '.join(map(repr, names))})" if names else ""
        raise InputError(
            f"the model takes {len(names)} input{'s' * (len(names) != 1)}{listed}, got {len(given) + len(named)}"
        )
    return [*given, *(named[name] for name in rest)]


def describe(position: int, tensor: Tensor) -> str:
    return f"input {position} {tensor.name!r} {tensor.type.with_shape(tensor.shape_signature or tensor.shape)}"


def as_input(value: ArrayLike, position: int, tensor: Tensor, batched: bool = False) -> Array:
    """An array must have the input's type; Python numbers are converted if they fit it."""
    array = _typed(value, position, tensor)
    shape = array.shape[1:] if batched else array.shape
    if (batched and not array.ndim) or (shape != tensor.shape and not fits(shape, tensor)):
        got = f"samples of shape {list(shape)}" if batched else f"shape {list(shape)}"
        raise InputError(f"{describe(position, tensor)} got {got}{_shape_hint(shape, tensor.shape)}")
    # NumPy sums floats in memory order, and equal inputs must give equal results.
    return array if batched else np.asarray(array, order="C")


def _typed(value: ArrayLike, position: int, tensor: Tensor) -> Array:
    dtype = tensor.dtype
    try:
        array = np.asarray(value)
    except ValueError:
        raise InputError(f"{describe(position, tensor)} got rows of unequal length") from None
    if dtype is DType.STRING and array.dtype.kind in "SUO":
        texts = [text.encode() if isinstance(text, str) else text for text in np.array(value, object).flat]
        if all(isinstance(text, bytes) for text in texts):
            return np.array(texts, object).reshape(array.shape)
    elif array.dtype == dtype.numpy or _converts(value, array, dtype):
        if dtype.is_integer and (array.dtype != dtype.numpy or dtype.bits < 8 * array.itemsize) and array.size:
            low, high = dtype.bounds
            if int(array.min()) < low or int(array.max()) > high:
                raise InputError(f"{describe(position, tensor)} got values outside {low} to {high}")
        if array.dtype == dtype.numpy:
            return array
        with np.errstate(over="ignore"):
            converted = array.astype(dtype.numpy)
        if not dtype.is_integer and (np.isinf(converted) != np.isinf(array)).any():
            raise InputError(f"{describe(position, tensor)} got values too large for it")
        return converted
    real = array.dtype.kind == "f" and tensor.quantization and dtype.is_integer
    hint = f"quantize it first, with {tensor.quantization}" if real else f"convert it to {dtype.numpy} first"
    raise InputError(f"{describe(position, tensor)} got {array.dtype} data; {hint}")


def _converts(value: ArrayLike, array: Array, dtype: DType) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return bool(array.dtype.newbyteorder("=") == dtype.numpy)
    kinds = "iu" if dtype.is_integer else "iuf" if dtype.is_float else "iufc" if dtype.numpy.kind == "c" else ""
    return array.dtype.kind in kinds or not array.size


def _shape_hint(got: Shape, wanted: Shape) -> str:
    if len(got) == len(wanted) == 4 and (got[0], *got[2:], got[1]) == wanted:
        return "; this looks like NCHW for NHWC, transpose it with (0, 2, 3, 1)"
    if len(got) == len(wanted) == 4 and (got[0], got[3], *got[1:3]) == wanted:
        return "; this looks like NHWC for NCHW, transpose it with (0, 3, 1, 2)"
    if (1, *got) == wanted:
        return "; add the leading axis of size 1"
    if got[1:] == wanted:
        return advice("--batch", "; for several samples use run_batch or --batch")
    return ""
