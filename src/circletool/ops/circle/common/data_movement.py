"""Checks that the operators which move elements share."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from circletool.errors import InputError
from circletool.ir import MAX_RANK, Array, DType, Quantization, Shape, TensorType
from circletool.ops import Const, Kernel, Op, Operand, Prepared


def moved(op: Op, x: Operand, shape: Sequence[int], *others: Operand, index: int = 0) -> TensorType:
    """The type of a result that holds the quantized values of `x` and `others`, in new places."""
    op.require_same_dtype(x, *others)
    declared = op.output(index).quantization
    if x.quantization and (x.quantization.per_channel or x.quantization.details):
        op.require_type(
            declared or not op.building, f"{x.name} has several scales, so the result's quantization must be given"
        )
        return TensorType(x.dtype, tuple(shape), declared)
    for source in (x, *others):
        note_copied(op, source, declared or x.quantization)
    return x.with_shape(tuple(shape))


def note_copied(op: Op, x: Operand, target: Quantization | None) -> None:
    """Add a note if the result is quantized differently, because the copied values then change their meaning."""
    if x.dtype.is_integer and x.quantization and target and x.quantization != target:
        note = f"{x} has {x.quantization}, but is copied unchanged to a result with {target}"
        if note not in op.notes:
            op.notes.append(note)


def check_indices(name: str, indices: Array, sizes: ArrayLike, negative_allowed: bool = False) -> None:
    """Each index must be in range for its size: one for all, or one for each position of the last axis."""
    outside = indices >= np.asarray(sizes, np.int64)
    if not negative_allowed:
        outside |= indices < 0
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
    require_one_element(op, x)
    return int(x.tolist()[0])


def require_one_element(op: Op, *operands: Operand) -> None:
    for x in operands:
        op.require(x.size == 1, f"{x.name} must have one element, got {x}")


def sizes(op: Op, x: Const) -> Shape:
    """The shape that `x` holds."""
    op.require_rank(x, 1)
    op.require(x.size <= MAX_RANK, f"{x.name} has {x.size} axes")
    shape = x.tolist()
    op.require(min(shape, default=0) >= 0, f"{x.name} {shape} has a negative size")
    return tuple(shape)


def window(slices: Iterable[slice]) -> tuple[Any, ...]:
    """An index that selects an array, not an element, even of a scalar."""
    return (*slices, ...)


def zero(dtype: DType) -> Array:
    """The value of an element that is never written."""
    return np.array(b"", object) if dtype is DType.STRING else np.zeros((), dtype.numpy)


def all_non_constant(*operands: Operand) -> bool:
    """Samples can be stacked only in operands that are not constants."""
    return not any(x.is_constant for x in operands)


def rearranged(result: TensorType, run: Kernel, batchable: bool = False) -> Prepared:
    """Skips `run` for an empty result, because its intermediate shapes could then be too large for NumPy."""
    if result.size:
        return Prepared(result, run, batchable=batchable)
    return Prepared(result, lambda *_: np.empty(result.shape, result.dtype.numpy))
