"""Checks that the operators which move elements share."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from circletool.errors import InputError
from circletool.ir import Array, DType, Shape
from circletool.ops import Const, Op, Operand


def check_indices(name: str, indices: Array, sizes: ArrayLike) -> None:
    """Each index must be in range for its size: one for all, or one for each position of the last axis."""
    outside = (indices < 0) | (indices >= np.asarray(sizes, np.int64))
    if outside.any():
        at = np.unravel_index(outside.argmax(), indices.shape)
        size = np.broadcast_to(sizes, indices.shape)[at]
        raise InputError(f"{element(name, at)} is {indices[at]}, which is out of range for an axis of size {size}")


def element(name: str, at: Sequence[object]) -> str:
    return f"{name}[{', '.join(map(str, at))}]" if at else name


def flat_positions(name: str, coordinates: Array, shape: Shape) -> Array:
    """Where each coordinate, a row of the last axis, falls in a flattened array of this shape."""
    check_indices(name, coordinates, shape)
    strides = np.cumprod((1, *shape[::-1]), dtype=np.int64)[-2::-1] if shape else np.zeros(0, np.int64)
    return np.asarray(coordinates.astype(np.int64) @ strides)


def scalar(op: Op, x: Const) -> int:
    """The one integer that `x` holds."""
    op.require(x.size == 1, f"{x.name} must have one element, got {x}")
    return int(x.tolist()[0])


def sizes(op: Op, x: Const) -> Shape:
    """The shape that `x` spells."""
    op.require_rank(x, 1)
    op.require(x.size <= 32, f"{x.name} has {x.size} axes")
    shape = x.tolist()
    op.require(min(shape, default=0) >= 0, f"{x.name} {shape} has a negative size")
    return tuple(shape)


def zero(dtype: DType) -> Array:
    """What an element holds that nothing was written to."""
    return np.array(b"", object) if dtype is DType.STRING else np.zeros((), dtype.numpy)


def all_vary(*operands: Operand) -> bool:
    """Samples can be stacked only in operands that are not constants."""
    return not any(x.is_constant for x in operands)
