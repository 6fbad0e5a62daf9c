"""Conditions on data under which TOSA allows any result. The run is refused, and the element is named."""

import numpy as np

from circletool.errors import InputError
from circletool.ir import Array, DType


def refuse(broken: Array, name: str, values: Array, fault: str) -> None:
    """Raise for the first element of `values` at which `broken` is true."""
    if broken.any():
        at = np.unravel_index(broken.argmax(), broken.shape)
        element = f"{name}[{', '.join(map(str, at))}]" if at else name
        value = np.broadcast_to(values, broken.shape)[at]
        raise InputError(f"{element} is {value}, {fault}; TOSA calls the result unpredictable")


def require_within(name: str, values: Array, low: int, high: int, what: str = "") -> None:
    if values.size and (values.min() < low or values.max() > high):
        refuse((values < low) | (values > high), name, values, f"outside {what or f'{low} to {high}'}")


def narrowed(values: Array, dtype: DType) -> Array:
    """Results worked out in int64, as the type that they must fit."""
    values = np.asarray(values)
    require_within("result", values, *dtype.bounds, f"the range of {dtype}")
    return values.astype(dtype.numpy, copy=False)
