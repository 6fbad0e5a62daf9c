"""Kernels for reductions and softmax."""

from functools import partial
from typing import Any

import numpy as np

from circletool.backends import Kernel
from circletool.backends.numpy.elementwise import in_float32, look_up
from circletool.ir import Array
from circletool.ir.dtypes import finite_bounds
from circletool.numerics.fixed_functions import bit_length, reciprocal, reciprocal_of_one
from circletool.numerics.fixed_point import rounding_shift, saturate, truncating_divide, wide
from circletool.numerics.tables import interpolate
from circletool.primitives import Reduce, Softmax, Softmax8, Softmax16

_UFUNCS: dict[str, np.ufunc] = {
    "sum": np.add,
    "mean": np.add,
    "product": np.multiply,
    "max": np.fmax,
    "min": np.fmin,
    "any": np.logical_or,
    "all": np.logical_and,
}


def reduce(primitive: Reduce) -> Kernel:
    x, operation, count = primitive.x, primitive.operation, primitive.count
    combine = partial(_UFUNCS[operation].reduce, axis=primitive.axes, keepdims=primitive.result.rank == x.rank)
    if stage := primitive.output_stage:
        dtype, offset = np.int32 if count < 2 ** (31 - x.dtype.bits) else np.int64, count * primitive.input_zero_point
        return lambda data: stage(wide(combine(data, dtype=dtype)) - offset)
    if operation == "mean" and x.dtype.is_float:
        return in_float32(x, lambda data: combine(data) / count)
    if operation == "mean":
        return lambda data: truncating_divide(combine(data, dtype=np.int64), max(count, 1)).astype(data.dtype)
    if operation in ("max", "min"):
        combine = partial(combine, initial=finite_bounds(x.dtype)[operation == "min"])
    return in_float32(x, partial(combine, dtype=None if x.dtype.is_float else x.dtype.numpy))


def softmax(primitive: Softmax) -> Kernel:
    return in_float32(primitive.x, partial(real_softmax, beta=primitive.beta))


def real_softmax(x: Array, beta: float) -> Array:
    exps: Array = x - np.maximum.reduce(x, -1, keepdims=True)
    if beta != 1:
        exps *= beta
    np.exp(exps, out=exps)
    exps /= np.add.reduce(exps, -1, keepdims=True)
    return exps


def softmax8(primitive: Softmax8) -> Kernel:
    (_, exps), dtype = primitive.exp_table(), primitive.result.dtype
    terms = rounding_shift(exps, 12)
    levels = np.arange(dtype.bounds[0], dtype.bounds[1] + 1).astype(dtype.numpy)
    extra_shift = 42 - dtype.bits

    def run(x: Array) -> Array:
        distances = distances_from_maximum(x).astype(np.intp)
        totals = np.add.reduce(look_up(terms, distances), -1, keepdims=True)
        inverse: Any
        shift: Any
        if totals.size == 1:
            total = totals.item()
            inverse, shift = reciprocal_of_one(total), min(total.bit_length() + extra_shift, 63)
        else:
            inverse, shift = reciprocal(totals), np.minimum(bit_length(totals) + extra_shift, 63)
        # Nothing is negative, so the product's rounding and the shift's are one addition.
        scaled = look_up(exps, distances)
        scaled *= inverse
        scaled += 2**30 + (1 << (shift - 1))
        scaled >>= shift
        return levels.take(scaled, mode="clip")

    return run


def softmax16(primitive: Softmax16) -> Kernel:
    exp_of_distance, reciprocals = primitive.exp_of_distances(), primitive.reciprocal_table()

    def run(x: Array) -> Array:
        exps = exp_of_distance.take(wide(x.max(-1, keepdims=True)) - x)
        totals = exps.sum(-1, keepdims=True)
        width = bit_length(totals)
        leading = totals << np.maximum(31 - width, 0) >> np.maximum(width - 31, 0)
        inverse = interpolate(reciprocals, saturate(((leading + 2**13) >> 14) - 98304, 16))
        return np.asarray(rounding_shift(exps * inverse, width - 1).clip(0, 32767), np.int16)

    return run


def distances_from_maximum(x: Array) -> Array:
    """How far each 8-bit value is below its row's largest. Where int8 wraps, the bits are still right."""
    distances: Array = np.maximum.reduce(x, -1, keepdims=True) - x
    return distances.view(np.uint8)
