"""Operators that reduce or accumulate along axes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from circletool.ir import Array, DType, TensorType
from circletool.limits import limits
from circletool.numerics.fixed_point import wide, wrap
from circletool.ops import CIRCLE, Ints, Op, Operand, Prepared
from circletool.ops.circle.arithmetic import sum_output_stage
from circletool.ops.circle.common.data_movement import scalar
from circletool.ops.circle.common.elementwise import note_unlike_quantization, to_quantized
from circletool.ops.circle.common.fused import requantization
from circletool.ops.circle.common.types import FLOATS, INDICES, QUANTIZED
from circletool.primitives.reductions import Reduce, Reduction

_NUMBERS = (*FLOATS, *QUANTIZED, *INDICES)


@CIRCLE.operator("MEAN", _NUMBERS, scales="free")
def mean(op: Op, x: Operand, axes: Ints, *, keep_dims: bool = False) -> Prepared:
    """The mean over `axes`; plain integers round toward zero."""
    if x.dtype in QUANTIZED:
        return _quantized_sum(op, x, axes, keep_dims, "mean")
    return _prepared(_reduction(op, x, axes, keep_dims, "mean"))


@CIRCLE.operator("SUM", (*_NUMBERS, DType.BOOL), scales="free")
def sum_(op: Op, x: Operand, axes: Ints, *, keep_dims: bool = False) -> Prepared:
    """The sum over `axes`."""
    if x.dtype in QUANTIZED:
        return _quantized_sum(op, x, axes, keep_dims, "sum")
    return _unquantized(op, x, axes, keep_dims, "sum")


@CIRCLE.operator("REDUCE_PROD", (*_NUMBERS, DType.BOOL), scales="free")
def reduce_prod(op: Op, x: Operand, axes: Ints, *, keep_dims: bool = False) -> Prepared:
    """The product over `axes`."""
    if x.dtype not in (DType.INT8, DType.INT16) or not x.quantization:
        op.support(x.dtype is not DType.UINT8 or not x.quantization, "the product of quantized uint8")
        return _unquantized(op, x, axes, keep_dims, "product")
    source, result = op.quantization(x), op.quantized_output(x.dtype, ())
    reduction, store = _reduction(op, x, axes, keep_dims, "product"), to_quantized(result)
    op.support(reduction.count, "a quantized product of no elements")
    # QuantizedReduceProd rescales each factor by an equal share of the result's scale, to stay in 32 bits.
    rescale = op.rescale(source.scale, op.quantization(result).scale ** (1 / reduction.count), wide=True)

    def run(data: Array) -> Array:
        limits.check_steps(reduction.count, "factors of a quantized product")
        leading = np.moveaxis(wide(data) - source.zero_point, reduction.axes, range(len(reduction.axes)))
        factors = leading.reshape(reduction.count, *reduction.result.shape)
        product = factors[0]
        for factor in factors[1:]:
            product = wrap(rescale(product * factor), 32)
        return store(wrap(rescale(product), 32))

    return replace(_prepared(reduction), result=result.with_shape(reduction.result.shape), run=run)


@CIRCLE.operator("REDUCE_MAX", (*_NUMBERS, DType.BOOL), scales="same")
def reduce_max(op: Op, x: Operand, axes: Ints, *, keep_dims: bool = False) -> Prepared:
    """The largest value over `axes`."""
    return _unquantized(op, x, axes, keep_dims, "max")


@CIRCLE.operator("REDUCE_MIN", (*_NUMBERS, DType.BOOL), scales="same")
def reduce_min(op: Op, x: Operand, axes: Ints, *, keep_dims: bool = False) -> Prepared:
    """The smallest value over `axes`."""
    return _unquantized(op, x, axes, keep_dims, "min")


@CIRCLE.operator("REDUCE_ANY", [DType.BOOL])
def reduce_any(op: Op, x: Operand, axes: Ints, *, keep_dims: bool = False) -> Prepared:
    """Whether any value over `axes` is true."""
    return _unquantized(op, x, axes, keep_dims, "any")


@CIRCLE.operator("REDUCE_ALL", [DType.BOOL])
def reduce_all(op: Op, x: Operand, axes: Ints, *, keep_dims: bool = False) -> Prepared:
    """Whether every value over `axes` is true."""
    return _unquantized(op, x, axes, keep_dims, "all")


@CIRCLE.operator("ARG_MAX", (*_NUMBERS, DType.BOOL), keeps_type=False, scales="same")
def arg_max(op: Op, x: Operand, axis: Ints, *, output_type: str = "INT32") -> Prepared:
    """The first index of the largest value along `axis`, as INT32 or INT64."""
    return _position(op, x, axis, output_type, np.argmax)


@CIRCLE.operator("ARG_MIN", (*_NUMBERS, DType.BOOL), keeps_type=False, scales="same")
def arg_min(op: Op, x: Operand, axis: Ints, *, output_type: str = "INT32") -> Prepared:
    """The first index of the smallest value along `axis`, as INT32 or INT64."""
    return _position(op, x, axis, output_type, np.argmin)


@CIRCLE.operator("CUMSUM", (DType.FLOAT32, DType.INT8, *INDICES))
def cumsum(op: Op, x: Operand, axis: Ints, *, exclusive: bool = False, reverse: bool = False) -> Prepared:
    """Running sums along `axis`, from its end if `reverse`, and without each element's own value if `exclusive`."""
    along = op.axis(scalar(op, axis), x.rank)
    direction = -1 if reverse else 1

    def accumulate(terms: Array) -> Array:
        sums = np.zeros(terms.shape, terms.dtype)
        source, target = (array.swapaxes(0, along)[::direction] for array in (terms, sums))
        np.cumsum(source[:-1] if exclusive else source, 0, terms.dtype, target[1:] if exclusive else target)
        return sums

    if x.dtype is not DType.INT8:
        return Prepared(x.type, accumulate, batchable=along > 0)
    result, zero_point = op.quantized_output(x.dtype, x.shape), op.quantization(x).zero_point
    stage = sum_output_stage(op, x, result)
    return Prepared(result, lambda data: stage(accumulate(wide(data) - zero_point)), batchable=along > 0)


def _reduction(op: Op, x: Operand, axes: Ints, keep_dims: bool, operation: Reduction) -> Reduce:
    """An axis may be listed twice, and a scalar ignores its axes."""
    reduced = sorted({op.axis(axis, x.rank) for axis in axes.tolist()}) if x.rank else []
    shape = [1 if axis in reduced else size for axis, size in enumerate(x.shape) if keep_dims or axis not in reduced]
    return Reduce(x.type, x.with_shape(shape), operation, tuple(reduced))


def _prepared(reduction: Reduce) -> Prepared:
    return Prepared.of(reduction, batchable=reduction.result.rank > 0 and 0 not in reduction.axes)


def _unquantized(op: Op, x: Operand, axes: Ints, keep_dims: bool, operation: Reduction) -> Prepared:
    note_unlike_quantization(op, x)
    return _prepared(_reduction(op, x, axes, keep_dims, operation))


def _quantized_sum(op: Op, x: Operand, axes: Ints, keep_dims: bool, operation: Reduction) -> Prepared:
    """reference_ops::QuantizedMeanOrSum."""
    result = op.quantized_output(x.dtype, ())
    source, reduction = op.quantization(x), _reduction(op, x, axes, keep_dims, operation)
    divisor = reduction.count if operation == "mean" and 0 < reduction.count < 2**63 else 1
    stage = requantization(result, op.rescale(source.scale, op.quantization(result).scale, divisor=divisor))
    result = result.with_shape(reduction.result.shape)
    return _prepared(replace(reduction, result=result, input_zero_point=source.zero_point, output_stage=stage))


def _position(op: Op, x: Operand, axis: Ints, output_type: str, find: Callable[[Array, int], Any]) -> Prepared:
    # Some writers leave the option unset, so the tensor's own type decides.
    dtype = op.output().dtype or DType.of(output_type)
    op.require_type(dtype in INDICES, f"the result must be int32 or int64, got {dtype}")
    along = op.axis(scalar(op, axis), x.rank)
    op.require(x.shape[along], f"axis {along} of {x} is empty")
    result = TensorType(dtype, x.shape[:along] + x.shape[along + 1 :])
    return Prepared(result, lambda data: np.asarray(find(data, along), dtype.numpy), batchable=along > 0)
