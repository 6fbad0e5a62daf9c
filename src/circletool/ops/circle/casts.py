"""Operators that change how values are stored."""

import numpy as np

from circletool.ir import Array, DType, TensorType
from circletool.ops import CIRCLE, Op, Operand, Prepared
from circletool.ops.circle.common.types import FLOATS, INTEGERS

_NUMBERS = (*FLOATS, DType.FLOAT64, DType.BFLOAT16, *INTEGERS, DType.COMPLEX64)
_FLOAT8 = (DType.FLOAT8_E4M3FN, DType.FLOAT8_E5M2)
_TARGETS = (*_NUMBERS, *_FLOAT8, DType.BOOL)
_PACKED = (DType.INT2, DType.INT4, DType.UINT4)


@CIRCLE.operator("CAST", (*_TARGETS, *_PACKED), keeps_type=False)
def cast(op: Op, x: Operand) -> Prepared:
    """Convert to `dtype`, ignoring scales: floats round toward zero and saturate, and integers wrap."""
    dtype = op.output_dtype()
    op.support(dtype in _TARGETS or (dtype in _PACKED and x.dtype.is_float), f"a cast from {x.dtype} to {dtype}")
    takes_real_part = x.dtype is DType.COMPLEX64 and dtype is not DType.COMPLEX64
    truncates = dtype.is_integer and (x.dtype.is_float or takes_real_part)

    def run(data: Array) -> Array:
        values = data.real if takes_real_part else data
        if dtype is not x.dtype and (dtype in _FLOAT8 or x.dtype in _FLOAT8):
            # LiteRT goes through float32 both ways.
            values = values.astype(np.float32)
        return _truncate(values, dtype) if truncates else values.astype(dtype.numpy)

    return Prepared(TensorType(dtype, x.shape, op.output().quantization), run, batchable=True)


@CIRCLE.operator("BITCAST", _NUMBERS, keeps_type=False)
def bitcast(op: Op, x: Operand) -> Prepared:
    """The same bytes as the given `dtype`; a last axis is added for a narrower type and consumed by a wider one."""
    dtype, shape = op.output_dtype(), x.shape
    op.support(dtype in _NUMBERS, f"a bitcast to {dtype}")
    if dtype.bits < x.dtype.bits:
        shape = (*shape, x.dtype.bits // dtype.bits)
    elif dtype.bits > x.dtype.bits:
        parts, shape = dtype.bits // x.dtype.bits, shape[:-1]
        op.require(x.shape[-1:] == (parts,), f"the last axis must have {parts} elements to make {dtype}, got {x}")
    result = TensorType(dtype, shape, op.output().quantization)
    return Prepared(result, lambda data: data.ravel().view(dtype.numpy).reshape(shape))


@CIRCLE.operator("DENSIFY", (*FLOATS, DType.INT8))
def densify(op: Op, x: Operand) -> Prepared:
    """A sparse constant with its zeros filled in."""
    # Reading the constant has already done that.
    return Prepared(x.type, np.asarray)


def _truncate(values: Array, dtype: DType) -> Array:
    low, high = dtype.bounds
    # LiteRT clamps a packed type with std::min, which gives the upper bound for NaN.
    real = np.nan_to_num(values.astype(np.float64), nan=high if dtype in _PACKED else 0)
    # A 64-bit type's greatest value rounds up as a float, and would then overflow.
    inside = np.clip(real, low, np.nextafter(float(high + 1), 0)).astype(dtype.numpy)
    return np.where(real >= float(high), dtype.numpy.type(high), inside)
