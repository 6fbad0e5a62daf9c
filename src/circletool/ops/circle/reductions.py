"""Operators that reduce or accumulate along axes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any

import numpy as np

from circletool.ir import Array, DType, Shape, TensorType
from circletool.limits import limits
from circletool.numerics.fixed_point import Rescale, Rounding, wide, wrap
from circletool.ops import CIRCLE, Ints, Kernel, Op, Operand, Prepared
from circletool.ops.circle.arithmetic import stored_sum
from circletool.ops.circle.common.elementwise import in_float32, note_unlike_quantization, to_stored
from circletool.ops.circle.common.types import FLOATS, INDICES, QUANTIZED

_NUMBERS = (*FLOATS, *QUANTIZED, *INDICES)


@dataclass(frozen=True, slots=True)
class _Reduction:
    axes: tuple[int, ...]
    keep_dims: bool
    shape: Shape
    count: int
    """The elements that go into each result."""

    @classmethod
    def of(cls, op: Op, x: Operand, axes: Ints, keep_dims: bool) -> "_Reduction":
        """An axis may be listed twice, and a scalar ignores its axes."""
        reduced = sorted({op.axis(axis, x.rank) for axis in axes.tolist()}) if x.rank else []
        shape = [
            1 if axis in reduced else size for axis, size in enumerate(x.shape) if keep_dims or axis not in reduced
        ]
        return cls(tuple(reduced), bool(keep_dims), tuple(shape), prod(x.shape[axis] for axis in reduced))

    def by(self, ufunc: np.ufunc, **arguments: Any) -> Callable[[Array], Array]:
        return partial(ufunc.reduce, axis=self.axes, keepdims=self.keep_dims, **arguments)

    def prepared(self, result: TensorType, run: Kernel) -> Prepared:
        return Prepared(result.with_shape(self.shape), run, batchable=bool(self.shape) and 0 not in self.axes)


@CIRCLE.operator("MEAN", _NUMBERS)
def mean(op: Op, x: Operand, axes: Ints, *, keep_dims: bool = False) -> Prepared:
    """The mean over `axes`; plain integers round toward zero."""
    if x.dtype in QUANTIZED:
        return _quantized_sum(op, x, axes, keep_dims, average=True)
    reduction = _Reduction.of(op, x, axes, keep_dims)
    if x.dtype.is_float:
        total = reduction.by(np.add)
        return reduction.prepared(x, in_float32(x, lambda data: total(data) / reduction.count))
    total, count = reduction.by(np.add, dtype=np.int64), max(reduction.count, 1)

    def run(data: Array) -> Array:
        sums = total(data)
        return np.asarray((sums - np.fmod(sums, count)) // count, data.dtype)

    return reduction.prepared(x, run)


@CIRCLE.operator("SUM", (*_NUMBERS, DType.BOOL))
def sum_(op: Op, x: Operand, axes: Ints, *, keep_dims: bool = False) -> Prepared:
    """The sum over `axes`."""
    if x.dtype in QUANTIZED:
        return _quantized_sum(op, x, axes, keep_dims, average=False)
    return _unquantized(op, x, axes, keep_dims, np.add)


@CIRCLE.operator("REDUCE_PROD", (*_NUMBERS, DType.BOOL))
def reduce_prod(op: Op, x: Operand, axes: Ints, *, keep_dims: bool = False) -> Prepared:
    """The product over `axes`."""
    if x.dtype not in (DType.INT8, DType.INT16) or not x.quantization:
        op.support(x.dtype is not DType.UINT8 or not x.quantization, "the product of quantized uint8")
        return _unquantized(op, x, axes, keep_dims, np.multiply)
    source, result = op.quantization(x), op.quantized_output(x.dtype, ())
    reduction, store = _Reduction.of(op, x, axes, keep_dims), to_stored(result)
    op.support(reduction.count, "a quantized product of no elements")
    # Each factor is rescaled by an equal share of the result's scale, so that the running product stays in 32 bits.
    rescale = Rescale(source.scale / op.quantization(result).scale ** (1 / reduction.count), Rounding.WIDE)

    def run(data: Array) -> Array:
        limits.check_steps(reduction.count, "factors of a quantized product")
        leading = np.moveaxis(wide(data) - source.zero_point, reduction.axes, range(len(reduction.axes)))
        factors = leading.reshape(reduction.count, *reduction.shape)
        product = factors[0]
        for factor in factors[1:]:
            product = wrap(rescale(product * factor), 32)
        return store(wrap(rescale(product), 32))

    return reduction.prepared(result, run)


@CIRCLE.operator("REDUCE_MAX", (*_NUMBERS, DType.BOOL))
def reduce_max(op: Op, x: Operand, axes: Ints, *, keep_dims: bool = False) -> Prepared:
    """The largest value over `axes`."""
    return _unquantized(op, x, axes, keep_dims, np.fmax, initial=_extremes(x.dtype)[0])


@CIRCLE.operator("REDUCE_MIN", (*_NUMBERS, DType.BOOL))
def reduce_min(op: Op, x: Operand, axes: Ints, *, keep_dims: bool = False) -> Prepared:
    """The smallest value over `axes`."""
    return _unquantized(op, x, axes, keep_dims, np.fmin, initial=_extremes(x.dtype)[1])


@CIRCLE.operator("REDUCE_ANY", [DType.BOOL])
def reduce_any(op: Op, x: Operand, axes: Ints, *, keep_dims: bool = False) -> Prepared:
    """Whether any value over `axes` is true."""
    return _unquantized(op, x, axes, keep_dims, np.logical_or)


@CIRCLE.operator("REDUCE_ALL", [DType.BOOL])
def reduce_all(op: Op, x: Operand, axes: Ints, *, keep_dims: bool = False) -> Prepared:
    """Whether every value over `axes` is true."""
    return _unquantized(op, x, axes, keep_dims, np.logical_and)


@CIRCLE.operator("ARG_MAX", (*_NUMBERS, DType.BOOL), keeps_type=False)
def arg_max(op: Op, x: Operand, axis: Ints, *, output_type: str = "INT32") -> Prepared:
    """The first index of the largest value along `axis`, as INT32 or INT64."""
    return _position(op, x, axis, output_type, np.argmax)


@CIRCLE.operator("ARG_MIN", (*_NUMBERS, DType.BOOL), keeps_type=False)
def arg_min(op: Op, x: Operand, axis: Ints, *, output_type: str = "INT32") -> Prepared:
    """The first index of the smallest value along `axis`, as INT32 or INT64."""
    return _position(op, x, axis, output_type, np.argmin)


@CIRCLE.operator("CUMSUM", (DType.FLOAT32, DType.INT8, *INDICES))
def cumsum(op: Op, x: Operand, axis: Ints, *, exclusive: bool = False, reverse: bool = False) -> Prepared:
    """Running sums along `axis`, from its end if `reverse`, and without each element's own value if `exclusive`."""
    along = _one_axis(op, x, axis)
    direction = -1 if reverse else 1

    def accumulate(terms: Array) -> Array:
        sums = np.zeros(terms.shape, terms.dtype)
        source, target = (array.swapaxes(0, along)[::direction] for array in (terms, sums))
        np.cumsum(source[:-1] if exclusive else source, 0, terms.dtype, target[1:] if exclusive else target)
        return sums

    if x.dtype is not DType.INT8:
        return Prepared(x.type, accumulate, batchable=along > 0)
    result, zero_point = op.quantized_output(x.dtype, x.shape), op.quantization(x).zero_point
    finish = stored_sum(op, x, result)
    return Prepared(result, lambda data: finish(accumulate(wide(data) - zero_point)), batchable=along > 0)


def _unquantized(op: Op, x: Operand, axes: Ints, keep_dims: bool, ufunc: np.ufunc, **arguments: Any) -> Prepared:
    note_unlike_quantization(op, x)
    reduction = _Reduction.of(op, x, axes, keep_dims)
    dtype = None if x.dtype.is_float else x.dtype.numpy
    return reduction.prepared(x, in_float32(x, reduction.by(ufunc, dtype=dtype, **arguments)))


def _quantized_sum(op: Op, x: Operand, axes: Ints, keep_dims: bool, average: bool) -> Prepared:
    result = op.quantized_output(x.dtype, ())
    source, reduction = op.quantization(x), _Reduction.of(op, x, axes, keep_dims)
    divisor = reduction.count if average and 0 < reduction.count < 2**63 else 1
    rescale = Rescale(source.scale / op.quantization(result).scale, op.numerics.rounding, divisor)
    total = reduction.by(np.add, dtype=np.int32 if reduction.count < 2 ** (31 - x.dtype.bits) else np.int64)
    offset, store = reduction.count * source.zero_point, to_stored(result)
    return reduction.prepared(result, lambda data: store(rescale(wide(total(data)) - offset)))


def _extremes(dtype: DType) -> tuple[float, float]:
    """Where the runtimes start a search, which for floats is not at infinity."""
    if dtype.is_float:
        return float(np.finfo(dtype.numpy).min), float(np.finfo(dtype.numpy).max)
    return (False, True) if dtype is DType.BOOL else dtype.bounds


def _one_axis(op: Op, x: Operand, axis: Ints) -> int:
    op.require(axis.size == 1, f"axis must be one number, got {axis}")
    return op.axis(axis.tolist()[0], x.rank)


def _position(op: Op, x: Operand, axis: Ints, output_type: str, find: Callable[[Array, int], Any]) -> Prepared:
    # Some writers leave the option unset, so the tensor's own type decides.
    dtype = op.output().dtype or DType.of(output_type)
    op.require_type(dtype in INDICES, f"the result must be int32 or int64, got {dtype}")
    along = _one_axis(op, x, axis)
    op.require(x.shape[along], f"axis {along} of {x} is empty")
    result = TensorType(dtype, x.shape[:along] + x.shape[along + 1 :])
    return Prepared(result, lambda data: np.asarray(find(data, along), dtype.numpy), batchable=along > 0)
