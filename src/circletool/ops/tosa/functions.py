"""Real functions of one operand, clamping, and table lookup."""

from collections.abc import Callable

import numpy as np

from circletool.backends.numpy.unpredictable import refuse
from circletool.ir import Array, DType
from circletool.numerics import special
from circletool.numerics.fixed_point import wide
from circletool.ops import TOSA, Op, Operand, Prepared
from circletool.ops.tosa.arithmetic import LARGER, SMALLER
from circletool.ops.tosa.rules import FLOATS, NARROW, NanMode, like, result
from circletool.primitives import Lookup


@TOSA.operator("CEIL", FLOATS)
def ceil(op: Op, x: Operand) -> Prepared:
    """Round up."""
    return Prepared(like(op, x), np.ceil)


@TOSA.operator("FLOOR", FLOATS)
def floor(op: Op, x: Operand) -> Prepared:
    """Round down."""
    return Prepared(like(op, x), np.floor)


@TOSA.operator("RECIPROCAL", FLOATS)
def reciprocal(op: Op, x: Operand) -> Prepared:
    """1 / x."""
    return Prepared(like(op, x), np.reciprocal)


@TOSA.operator("RSQRT", FLOATS)
def rsqrt(op: Op, x: Operand) -> Prepared:
    """1 / sqrt(x)."""
    return _rounded_once(op, x, lambda values: 1 / np.sqrt(values))


@TOSA.operator("EXP", FLOATS)
def exp(op: Op, x: Operand) -> Prepared:
    """e to the power x."""
    return _rounded_once(op, x, np.exp)


@TOSA.operator("LOG", FLOATS)
def log(op: Op, x: Operand) -> Prepared:
    """The natural logarithm."""
    return _rounded_once(op, x, np.log)


@TOSA.operator("SIN", FLOATS)
def sin(op: Op, x: Operand) -> Prepared:
    """The sine of radians."""
    return _rounded_once(op, x, np.sin)


@TOSA.operator("COS", FLOATS)
def cos(op: Op, x: Operand) -> Prepared:
    """The cosine of radians."""
    return _rounded_once(op, x, np.cos)


@TOSA.operator("TANH", FLOATS)
def tanh(op: Op, x: Operand) -> Prepared:
    """The hyperbolic tangent."""
    return _rounded_once(op, x, np.tanh)


@TOSA.operator("SIGMOID", FLOATS)
def sigmoid(op: Op, x: Operand) -> Prepared:
    """1 / (1 + exp(-x))."""
    return _rounded_once(op, x, lambda values: 1 / (1 + np.exp(-values)))


@TOSA.operator("ERF", FLOATS)
def erf(op: Op, x: Operand) -> Prepared:
    """The error function."""
    return _rounded_once(op, x, special.erf)


@TOSA.operator("CLAMP", (*FLOATS, *NARROW))
def clamp(op: Op, x: Operand, *, min_val: float, max_val: float, nan_mode: NanMode = "PROPAGATE") -> Prepared:
    """Keep x between two values; with nan_mode IGNORE, NaN becomes the lower."""
    for name, bound in (("min_val", min_val), ("max_val", max_val)):
        fits = isinstance(bound, int | float) and bound == bound
        if fits and x.dtype.is_integer:
            fits = x.dtype.bounds[0] <= bound <= x.dtype.bounds[1] and bound == int(bound)
        op.require_type(fits, f"{name} must be a number of type {x.dtype}, got {bound!r:.40}")
    op.require_type(min_val <= max_val, f"min_val {min_val} is above max_val {max_val}")
    low, high = np.array([min_val, max_val], x.dtype.numpy)
    return Prepared(like(op, x), lambda data: SMALLER[nan_mode](LARGER[nan_mode](data, low), high))


@TOSA.operator("TABLE", NARROW, keeps_type=False)
def table(op: Op, x: Operand, table: Operand) -> Prepared:
    """Look int8 up among 256 entries, or interpolate int16 between 513 to give int32 with 7 fraction bits."""
    op.require_same_dtype(x, table)
    if x.dtype is DType.INT8:
        op.require_shape(table, (256,))
        if table.is_constant:
            lookup = Lookup(x.type, like(op, x), lambda values: wide(table.value)[values + 128])
            return Prepared(lookup.result, lookup)
        return Prepared(like(op, x), lambda data, entries: np.roll(entries, 128).take(data.view(np.uint8)))
    op.require_shape(table, (513,))
    return Prepared(result(op, DType.INT32, x.shape), _interpolate)


def _interpolate(data: Array, entries: Array) -> Array:
    bases = entries.astype(np.int32)
    slopes, index = np.diff(bases), (data >> 7) + 256
    if (steep := slopes != slopes.astype(np.int16)).any():
        refuse(steep[index], "x", data, "between two table entries whose difference does not fit int16")
    return np.asarray((bases << 7).take(index) + slopes.take(index) * (data & 127))


def _rounded_once(op: Op, x: Operand, function: Callable[[Array], Array]) -> Prepared:
    """Working in float64 keeps a result within TOSA's bound on every machine's libm."""
    return Prepared(like(op, x), lambda data: np.asarray(function(data.astype(np.float64)), data.dtype))
