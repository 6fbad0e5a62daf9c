"""SOFTMAX and LOG_SOFTMAX. The integer rules follow the kernels of `backends.numpy.reductions` step by step."""

import numpy as np

from circletool.ir import Array, DType, Tensor
from circletool.numerics.fixed_point import Rescale, Rounding
from circletool.primitives import Clamp, Requantization, Softmax, Softmax8, Softmax16
from circletool.transforms.emitting import NoEquivalentError, constant
from circletool.transforms.to_tosa.elementwise import interpolated
from circletool.transforms.to_tosa.emitter import Emitter
from circletool.transforms.to_tosa.fixed_point import (
    Span,
    centered,
    high_multiply,
    note_overflow,
    reciprocal,
    requantized,
    shift_right,
)
from circletool.transforms.to_tosa.floats import divide
from circletool.transforms.to_tosa.reductions import reduced
from circletool.transforms.to_tosa.rules import Source, operator_rule, primitive_rule


def _less_maximum(emit: Emitter, x: Tensor) -> Tensor:
    dtype = x.dtype if x.dtype.is_float else DType.INT32
    return emit("SUB", emit.cast(x, dtype), emit.cast(reduced(emit, "max", x), dtype))


@primitive_rule
def softmax(emit: Emitter, rows: Softmax, x: Tensor) -> Tensor:
    x = _less_maximum(emit, x)
    exps = emit("EXP", x if rows.beta == 1 else emit.map("MUL", x, rows.beta))
    return divide(emit, exps, reduced(emit, "sum", exps))


@operator_rule("LOG_SOFTMAX")
def log_softmax(emit: Emitter, source: Source, x: Tensor) -> Tensor:
    if x.dtype.is_integer:
        raise NoEquivalentError(f"on {x.dtype}")
    x = _less_maximum(emit, x)
    return emit("SUB", x, emit("LOG", reduced(emit, "sum", emit("EXP", x))))


@operator_rule("SOFTMAX")
def softmax_through_floats(emit: Emitter, source: Source, x: Tensor) -> Tensor:
    raise NoEquivalentError("with an output scale that TFLite Micro refuses")


@primitive_rule
def softmax8(emit: Emitter, rows: Softmax8, x: Tensor) -> Tensor:
    dtype, (_, table) = rows.result.dtype, rows.exp_table()
    exps = _by_distance(emit, table, x)
    # Each term is at most 2**19, and that of the maximum is exactly that, so the headroom is at most 12.
    note_overflow(emit, Span.between(0, x.shape[-1] << 19))
    total = reduced(emit, "sum", shift_right(emit, exps, 12, rounds=True))
    headroom = emit("CLZ", total)
    shares = high_multiply(emit, exps, reciprocal(emit, total, headroom))
    # Nothing is negative, so only the last of the two shifts has to round.
    shares = shift_right(emit, shares, emit.map("SUB", 12, headroom))
    stage = Requantization(Rescale(2.0 ** (dtype.bits - 31), Rounding.SINGLE), dtype.bounds[0], *dtype.bounds, dtype)
    return requantized(emit, shares, stage, Span.of(DType.INT32))


def _by_distance(emit: Emitter, table: Array, x: Tensor) -> Tensor:
    """The int32 entry for each value's distance from its row's maximum, with a TABLE for each of its bytes.

    One GATHER would do, but Ethos-U55 and U65 have none.
    """
    index = emit.cast(emit.map("ADD", _less_maximum(emit, x), 127), DType.INT8)

    def byte(shift: int) -> Tensor:
        return centered(emit, emit("TABLE", index, constant((table[::-1] >> shift & 255) - 128, DType.INT8)), -128)

    entry = byte(24)
    for shift in (16, 8, 0):
        entry = emit("ADD", emit.map("LOGICAL_LEFT_SHIFT", entry, 8), byte(shift))
    return entry


@primitive_rule
def softmax16(emit: Emitter, rows: Softmax16, x: Tensor) -> Tensor:
    int16, table = DType.INT16, rows.exp_table()
    to_table = Requantization(rows.input_rescale, 32767, *int16.bounds, int16)
    exps = interpolated(emit, table, requantized(emit, _less_maximum(emit, x), to_table, Span.between(-65535, 0)))
    note_overflow(emit, Span.between(0, x.shape[-1] * np.max(table)))
    total = reduced(emit, "sum", exps)
    headroom = emit("CLZ", total)
    leading = shift_right(emit, emit("LOGICAL_LEFT_SHIFT", total, emit.map("SUB", headroom, 1)), 14, rounds=True)
    fraction = emit.cast(emit.clamp(emit.map("SUB", leading, 98304), Clamp(high=32767)), int16)
    shares = emit("MUL", exps, interpolated(emit, rows.reciprocal_table(), fraction))
    shares = shift_right(emit, shares, emit.map("SUB", 31, headroom), rounds=True)
    return emit.cast(emit.clamp(shares, Clamp(0, 32767)), int16)
