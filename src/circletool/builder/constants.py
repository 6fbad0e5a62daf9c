"""Python values and arrays as constants. A value that its type cannot hold is refused, never wrapped."""

from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from itertools import islice, product
from typing import TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from circletool.errors import InputError
from circletool.ir import Array, DType, Format, Quantization, Tensor

Value: TypeAlias = Tensor | ArrayLike
"""An operator's input: a tensor, or the values of a constant."""
Values: TypeAlias = Value | Sequence[Value]
"""For an operator with any number of inputs: one of them, or a list of all."""

_MAX_TYPINGS = 256


def constant(name: str, values: ArrayLike, dtype: DType | None, quantization: Quantization | None = None) -> Tensor:
    """Without `dtype` an array keeps its type, and Python numbers become int32 or float32."""
    array = as_array(values)
    if dtype is None:
        dtype = DType.of(array.dtype) if isinstance(values, np.ndarray | np.generic) else _plain_type(array)
    if fault := _conversion_fault(array, dtype):
        raise InputError(fault)
    return Tensor.constant(name, array, dtype, quantization)


def as_tensor(value: Value) -> Tensor:
    """A tensor stays as it is, and values become a constant of their default type."""
    if isinstance(value, Tensor):
        return value
    return constant("", value, _plain_type(as_array(value)) if is_untyped(value) else None)


def literal(values: ArrayLike, declared: DType | None, data: DType | None) -> Tensor:
    """Integers take the `declared` type, or without one any numbers take that of the `data`. The rest keep theirs."""
    array = as_array(values)
    dtype, kinds = (declared, "iu") if declared else (data, "iufc")
    return constant("", values, dtype if dtype and array.dtype.kind in kinds else _plain_type(array))


def is_numeric(dtype: DType | None) -> bool:
    return dtype is not None and (dtype.is_integer or dtype.numpy.kind in "fcV")


def typings(
    values: Sequence[Value | None], indices: Container[int], result: DType | None, format: Format
) -> Iterator[list[Tensor | None]]:
    """The ways to give each value a type, likeliest first. A type that cannot hold its value is left out.

    `indices` are the positions of shapes and axes, which never take the type of the data.
    """
    fixed = [None if value is None or is_untyped(value) else as_tensor(value) for value in values]
    peers = [*(tensor.dtype for tensor in fixed if tensor), *([result] if result else [])]
    rarer = [DType.SHAPE, DType.INT8, DType.INT48] if format == "tosa" else [DType.INT64]
    last = [*rarer, DType.FLOAT32]
    choices: list[Sequence[Tensor | None]] = [
        _candidates(cast(ArrayLike, value), *(([], [DType.INT64]) if position in indices else (peers, last)))
        if is_untyped(value)
        else [tensor]
        for position, (value, tensor) in enumerate(zip(values, fixed, strict=True))
    ]
    if not all(choices):
        return
    yield [options[0] for options in choices]
    if any(options[1:] for options in choices):
        yield [options[: 1 if position in indices else 2][-1] for position, options in enumerate(choices)]
        yield from map(list, islice(product(*choices), 1, _MAX_TYPINGS))


def is_untyped(value: Value | None) -> bool:
    """True for Python values and for NumPy's default int64 and float64, whose type the builder may choose."""
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype in (np.int64, np.float64)
    return not (value is None or isinstance(value, Tensor))


def _candidates(values: ArrayLike, peers: Sequence[DType], last: Sequence[DType]) -> list[Tensor]:
    array = as_array(values)
    numbers = list(filter(is_numeric, peers))
    others = {"i": [*numbers, *last], "u": numbers, "f": numbers, "c": numbers}.get(array.dtype.kind, [])
    dtypes = dict.fromkeys([_plain_type(array), *others, *([] if array.size else [DType.INT32, *last])])
    return [Tensor.constant("", array, dtype) for dtype in dtypes if not _conversion_fault(array, dtype)]


def as_array(values: ArrayLike) -> Array:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError("a constant's rows must have equal lengths") from None
    if array.dtype.kind == "O" and not all(isinstance(item, str | bytes) for item in array.flat):
        if any(isinstance(item, Tensor) for item in array.flat):
            raise InputError("a list cannot hold tensors; pass them one by one, or join them with pack")
        raise InputError(f"a constant holds numbers of up to 64 bits, flags or strings, not {values!r:.60}")
    # NumPy's own string types drop trailing zero bytes.
    return np.array(values, object) if array.dtype.kind in "SU" else array


def _plain_type(array: Array) -> DType:
    narrow = {"i": DType.INT32, "f": DType.FLOAT32, "c": DType.COMPLEX64}
    return narrow.get(array.dtype.kind) or DType.of(array.dtype)


def _conversion_fault(array: Array, dtype: DType) -> str | None:
    if not array.size or (array.dtype == dtype.numpy and dtype.bits == 8 * array.itemsize):
        return None
    if dtype is DType.STRING or array.dtype.kind == "O" or (array.dtype.kind == "c" and dtype.numpy.kind != "c"):
        return f"{DType.of(array.dtype)} values cannot be {dtype}"
    if dtype.numpy.kind in "iub":
        low, high = (0, 1) if dtype is DType.BOOL else dtype.bounds
        if array.dtype.kind not in "iub" and (broken := array[~np.isfinite(array) | (array != np.floor(array))]).size:
            return f"{broken[0]} is not a whole number, as {dtype} needs"
        beyond = [value for value in (int(array.min()), int(array.max())) if not low <= value <= high]
        return f"{beyond[0]} does not fit {dtype}, which holds {low} to {high}" if beyond else None
    with np.errstate(all="ignore"), suppress(TypeError):
        if (lost := array[np.isfinite(array) & ~np.isfinite(array.astype(dtype.numpy))]).size:
            return f"{lost[0]} is too large for {dtype}"
    return None
