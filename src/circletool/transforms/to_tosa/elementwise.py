"""Element-wise arithmetic, tables, comparisons and logic."""

from functools import partial, reduce

import numpy as np

from circletool.ir import Array, DType, Tensor
from circletool.numerics.curves import Interpolated, TwoSlopes
from circletool.numerics.fixed_point import Rescale, wide
from circletool.ops.circle.common.fused import activation_clamp
from circletool.primitives import Binary, Clip, Lookup, Prelu, QuantizedBinary, Requantization, Requantize
from circletool.transforms.emitting import NoEquivalentError, constant
from circletool.transforms.to_tosa.emitter import Emitter
from circletool.transforms.to_tosa.fixed_point import (
    Span,
    centered,
    high_multiply,
    quantized,
    reciprocal,
    requantized,
    rescaled,
    shift_right,
    wrapping_add,
)
from circletool.transforms.to_tosa.floats import below_zero, divide, square
from circletool.transforms.to_tosa.layout import broadcast, looked_up
from circletool.transforms.to_tosa.rules import Source, operator_rule, primitive_rule

_INT8 = np.arange(-128, 128, dtype=np.int8)
_KINDS = {"add": "ADD", "subtract": "SUB", "multiply": "MUL", "maximum": "MAXIMUM", "minimum": "MINIMUM"}
_RELATIONS = {
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
}


def interpolated(emit: Emitter, samples: Array, x: Tensor) -> Tensor:
    """LUTLookup of int16, as int32. Neighbouring samples must differ by an int16."""
    return shift_right(emit, emit("TABLE", x, constant(samples, DType.INT16)), 7, rounds=True)


@primitive_rule
def lookup(emit: Emitter, table: Lookup, x: Tensor) -> Tensor:
    function, dtype = table.function, table.result.dtype
    if isinstance(function, Interpolated) and np.abs(np.diff(function.samples)).max() < 2**15:
        return emit.cast(interpolated(emit, function.samples, x), dtype)
    if isinstance(function, TwoSlopes) and x.dtype is DType.INT16:
        values, span = centered(emit, x, table.input_zero_point), Span.of(x.dtype, table.input_zero_point)
        below, above = (rescaled(emit, values, side, span) for side in (function.negative, function.positive))
        values = below_zero(emit, values, emit("NEGATE", below) if function.negates else below, above)
        return quantized(emit, values, Requantization(Rescale(1), table.output_zero_point, *dtype.bounds, dtype))
    in_order = np.roll(table.table(), x.dtype.bounds[0])
    if x.dtype is dtype is DType.INT8:
        return emit("TABLE", x, constant(in_order, dtype))
    return looked_up(emit, in_order, dtype, centered(emit, x, x.dtype.bounds[0]))


@primitive_rule
def requantize(emit: Emitter, conversion: Requantize, x: Tensor) -> Tensor:
    zero_point = conversion.input_zero_point
    return requantized(emit, x, conversion.output_stage, Span.of(x.dtype, zero_point), zero_point)


@primitive_rule
def clip(emit: Emitter, clipping: Clip, x: Tensor) -> Tensor:
    return emit.clamp(x, clipping.clamp)


@primitive_rule
def binary(emit: Emitter, arithmetic: Binary, a: Tensor, b: Tensor) -> Tensor:
    return emit.clamp(_arithmetic(emit, arithmetic.operation, a, b), arithmetic.clamp)


def _arithmetic(emit: Emitter, operation: str, a: Tensor, b: Tensor) -> Tensor:
    """Integers wrap. TOSA's MUL does too, but its ADD and SUB must not overflow."""
    if operation == "divide":
        return divide(emit, a, b)
    if operation == "prelu":
        return below_zero(emit, a, emit.map("MUL", a, b), a)
    if a.dtype is DType.INT32 and operation in ("add", "subtract"):
        return wrapping_add(emit, a, b if operation == "add" else emit.map("MUL", b, -1))
    return emit.cast(emit.map(_KINDS[operation], widened(emit, a), widened(emit, b)), a.dtype)


def widened(emit: Emitter, x: Tensor) -> Tensor:
    """Most of TOSA's operators take int32 and floats only."""
    return x if x.dtype.is_float else emit.cast(x, DType.INT32)


@primitive_rule
def quantized_binary(emit: Emitter, arithmetic: QuantizedBinary, a: Tensor, b: Tensor) -> Tensor:
    operation, zero_points, shift = arithmetic.operation, arithmetic.zero_points, arithmetic.left_shift
    if operation == "divide":
        return _quotient(emit, arithmetic, a, b)
    spans = [Span.of(a.dtype, zero_point) for zero_point in zero_points]
    if not arithmetic.input_rescales:
        factors = (centered(emit, x, zero_point) for x, zero_point in zip((a, b), zero_points, strict=True))
        return requantized(emit, emit.map("MUL", *factors), arithmetic.output_stage, spans[0] * spans[1])
    sides = list(zip((a, b), arithmetic.input_rescales, spans, zero_points, strict=True))
    terms = [rescaled(emit, *side, shift) for side in sides]
    most = sum(rescale(np.maximum(-span.low, span.high) << shift) for _, rescale, span, _ in sides)
    total, span = emit.map("ADD" if operation == "add" else "SUB", *terms), Span.between(-most, most)
    if operation == "squared_difference":
        total, span = square(emit, total), span * span
    return requantized(emit, total, arithmetic.output_stage, span)


def _quotient(emit: Emitter, arithmetic: QuantizedBinary, a: Tensor, b: Tensor) -> Tensor:
    """`numerics.fixed_functions.quotient`. TFLite Micro ends the run at a divisor of zero, so any result will do."""
    rescale = arithmetic.output_stage.rescale
    if rescale.exponent >= 31 - a.dtype.bits:
        raise NoEquivalentError(f"with a multiplier of {2 ** (30 - a.dtype.bits)} or more")
    a, b = (centered(emit, x, zero_point) for x, zero_point in zip((a, b), arithmetic.zero_points, strict=True))
    numerator, divisor = below_zero(emit, b, emit("NEGATE", a), a), emit.map("MAXIMUM", emit("ABS", b), 1)
    headroom = emit.map("SUB", emit("CLZ", emit("BITWISE_XOR", numerator, shift_right(emit, numerator, 31))), 1)
    leading_zeros = emit("CLZ", divisor)
    normalized = emit("LOGICAL_LEFT_SHIFT", numerator, headroom)
    unscaled = high_multiply(emit, normalized, reciprocal(emit, divisor, leading_zeros))
    product = high_multiply(emit, unscaled, rescale.multiplier)
    shift = emit.map("ADD", emit.map("SUB", headroom, leading_zeros), 31 - rescale.exponent)
    count, negative = emit.map("BITWISE_AND", shift, 31), shift_right(emit, product, 31)
    exact = shift_right(emit, emit("ADD", product, negative), count, rounds=True)
    overshifted = emit("ADD", shift_right(emit, product, count), emit.map("ADD", negative, 1))
    return quantized(emit, emit("SELECT", emit.map("GREATER", 32, shift), exact, overshifted), arithmetic.output_stage)


@primitive_rule
def prelu(emit: Emitter, rectifier: Prelu, x: Tensor, slopes: Tensor) -> Tensor:
    span, zero_points = Span.of(x.dtype, rectifier.input_zero_point), rectifier.slope_zero_points
    slope_span = Span.between(*(wide(slopes.dtype.bounds) - [zero_points.max(), zero_points.min()]))
    x, slopes = centered(emit, x, rectifier.input_zero_point), emit.cast(slopes, DType.INT32)
    slopes = emit.map("SUB", slopes, zero_points) if zero_points.any() else slopes
    below = rescaled(emit, emit.map("MUL", x, slopes), rectifier.negative_rescale, span * slope_span)
    above = rescaled(emit, x, rectifier.output_stage.rescale, span)
    return quantized(emit, below_zero(emit, x, below, above), rectifier.output_stage)


@operator_rule(" ".join(_RELATIONS))
def comparison(emit: Emitter, source: Source, a: Tensor, b: Tensor) -> Tensor:
    """Quantized values are compared after a rescale, except that int16 is ordered without one."""
    kind, is_quantized = source.kind, any(x and x.quantization for x in source.operands)
    if is_quantized and a.dtype is DType.INT8:
        table = source.prepared.kernel()(_INT8[:, None], _INT8)
        if not np.array_equal(table, _RELATIONS[kind](_INT8[:, None], _INT8)):
            rows = emit.map("LOGICAL_LEFT_SHIFT", centered(emit, a, -128), 8)
            return looked_up(emit, table, DType.BOOL, emit.map("ADD", rows, centered(emit, b, -128)))
    if is_quantized and a.dtype is DType.INT16 and kind in ("EQUAL", "NOT_EQUAL"):
        raise NoEquivalentError("on quantized int16")
    a, b = widened(emit, a), widened(emit, b)
    if kind == "NOT_EQUAL":
        return emit("LOGICAL_NOT", emit.map("EQUAL", a, b))
    return emit.map(kind.replace("LESS", "GREATER"), b, a) if "LESS" in kind else emit.map(kind, a, b)


@operator_rule("LOGICAL_AND LOGICAL_OR LOGICAL_NOT BITWISE_XOR")
def same_operator(emit: Emitter, source: Source, *operands: Tensor) -> Tensor:
    return emit.map(source.kind, *operands)


@operator_rule("SQUARED_DIFFERENCE")
def squared_difference(emit: Emitter, source: Source, a: Tensor, b: Tensor) -> Tensor:
    return emit.cast(square(emit, _arithmetic(emit, "subtract", a, b)), a.dtype)


@operator_rule("DIV")
def integer_quotient(emit: Emitter, source: Source, a: Tensor, b: Tensor) -> Tensor:
    quotient = emit.cast(emit.map("INTDIV", widened(emit, a), widened(emit, b)), a.dtype)
    return emit.clamp(quotient, activation_clamp(source.result, source.options["fused_activation_function"]))


@operator_rule("POW")
def power(emit: Emitter, source: Source, x: Tensor, exponent: Tensor) -> Tensor:
    """TOSA's POW takes only positive bases, so a whole exponent becomes products."""
    exponents = np.unique(exponent.values()) if exponent.is_constant else np.empty(0)
    if len(exponents) == 1 and exponents[0] in range(1, 9):
        return broadcast(emit, reduce(partial(emit, "MUL"), [x] * int(exponents[0])), source.result.shape)
    if not (x.is_constant and (x.values() > 0).all()):
        emit.differences.add("for a base that is not positive")
    return emit.map("POW", x, exponent)


@operator_rule("SIGN")
def sign(emit: Emitter, source: Source, x: Tensor) -> Tensor:
    above = emit.map("SELECT", emit.map("GREATER", x, 0), constant(1, x.dtype), x)
    return below_zero(emit, x, constant(-1, x.dtype), above)


@operator_rule("ADD_N")
def add_n(emit: Emitter, source: Source, *terms: Tensor) -> Tensor:
    if terms[0].dtype is DType.INT8:
        raise NoEquivalentError("on int8")
    return reduce(partial(_arithmetic, emit, "add"), terms)


@operator_rule("NEG ABS")
def neg_or_abs(emit: Emitter, source: Source, x: Tensor) -> Tensor:
    """For integers without a scale. The minimum of the type wraps to itself."""
    values = widened(emit, x)
    negated = emit.map("MUL", values, -1)
    return emit.cast(negated if source.kind == "NEG" else emit("MAXIMUM", values, negated), x.dtype)
