"""The LSTM on integers: which runtime's arithmetic applies, and TFLite Micro's.

TFLite Micro runs only the plain LSTM over sequences. LiteRT runs only int8 inputs with five intermediate tensors.
"""

from functools import cache
from math import log2

import numpy as np

from circletool.ir import Array, DType
from circletool.numerics import tables
from circletool.numerics.fixed_point import Rescale, Rounding, power_of_two, saturate
from circletool.ops import Op, Weights
from circletool.ops.circle.recurrent.lstm_gates import Lstm
from circletool.ops.circle.recurrent.lstm_integer_base import (
    ACCUMULATOR_SCALE,
    GATE_SCALE,
    IntegerLstm,
    Step,
    all_int16,
)
from circletool.ops.circle.recurrent.lstm_integer_litert import INTERMEDIATES, FixedPointLstm
from circletool.ops.circle.recurrent.recurrence import Function, Layer, clipped

_INTERMEDIATES_OF_8_BIT_GATES = 12


def integer_layer(op: Op, lstm: Lstm) -> Layer:
    _check_types(op, lstm)
    lstm.check(op)
    op.support(not lstm.is_diagonal, "an integer LSTM with diagonal recurrent weights")
    output = op.quantized_output(lstm.x.dtype, (lstm.batch, lstm.width), default=lstm.hidden.quantization)
    if _runs_in_fixed_point(op, lstm):
        return Layer(output, FixedPointLstm(op, lstm, op.quantization(output)).make_scan)
    return Layer(output, _TabulatedLstm(op, lstm).make_scan)


def _check_types(op: Op, lstm: Lstm) -> None:
    op.require_same_dtype(lstm.x, lstm.hidden)
    op.require_dtype(lstm.cell, DType.INT16)
    bias_type = DType.INT32 if lstm.x.dtype is DType.INT8 else DType.INT64
    typed = [(lstm.projection, DType.INT8), (lstm.projection_bias, bias_type)]
    for gate in lstm.gates:
        typed += [(gate.weights, DType.INT8), (gate.recurrent_weights, DType.INT8), (gate.bias, bias_type)]
        typed += [(gate.peephole, DType.INT16), (gate.norm, DType.INT16)]
    for weights, dtype in typed:
        if weights:
            op.require_dtype(weights, dtype)


def _runs_in_fixed_point(op: Op, lstm: Lstm) -> bool:
    """The numerics choose only where both runtimes run the case."""
    op.support(
        len(op.intermediates) != _INTERMEDIATES_OF_8_BIT_GATES,
        "the LSTM with 8-bit gate accumulators, whose results depend on the C library,",
    )
    scale = op.quantization(lstm.cell).scale
    fits_int16 = power_of_two(scale) in range(-15, -8)
    fixed_point = lstm.x.dtype is DType.INT8 and len(op.intermediates) == INTERMEDIATES and fits_int16
    tabulated = lstm.is_plain and lstm.x.rank == 3 and -30 <= log2(scale) <= 0
    op.support(
        fixed_point or tabulated,
        f"this LSTM, unless it has int8 inputs, {INTERMEDIATES} intermediate tensors and a cell scale "
        "that is a power of two from 2**-15 to 2**-9,",
    )
    tabulated &= not any(tensor.size for tensor in op.intermediates)
    return fixed_point and (op.arithmetic.lstm_in_fixed_point or not tabulated)


class _TabulatedLstm(IntegerLstm):
    """TFLite Micro's lstm_internal::LstmStep."""

    def __init__(self, op: Op, lstm: Lstm) -> None:
        rounding = op.arithmetic.rounding
        acc_rounding = rounding if lstm.x.dtype is DType.INT8 else Rounding.WIDE
        super().__init__(op, lstm, [ACCUMULATOR_SCALE] * 4, np.float64, acc_rounding)
        self.rescale_forget = Rescale(GATE_SCALE, rounding)
        self.rescale_update = Rescale(GATE_SCALE**2 / self.cell.scale, rounding)
        self.rescale_output = Rescale(GATE_SCALE**2 / self.hidden.scale, rounding)

    def matrix(self, weights: Weights) -> Array:
        return np.asarray(weights.value.astype(np.int16) - self.op.quantization(weights).zero_point)

    def make_step(self) -> Step:
        sigmoid, tanh = _table(tables.sigmoid16, -12), _table(tables.tanh16, -12)
        cell_tanh, bits = _table(tables.tanh16, self.cell_exponent), self.lstm.x.dtype.bits
        clips, zero_point = self.lstm.options.cell_clip > 0, self.hidden.zero_point

        def step(from_input: Array, from_hidden: Array, cell: Array) -> tuple[Array, Array]:
            acc = saturate(from_input + saturate(from_hidden, 16), 16)
            gates = sigmoid[acc]
            update = saturate(self.rescale_update(gates[:, 0] * tanh[acc[:, 2]]), 16)
            cell = saturate(self.rescale_forget(gates[:, 1] * cell) + update, 16)
            cell = clipped(cell, self.cell_limit) if clips else cell
            return saturate(self.rescale_output(cell_tanh[cell] * gates[:, 3]) + zero_point, bits), cell

        return step


@cache
def _table(function: Function, exponent: int) -> Array:
    """`sigmoid16` or `tanh16` of every int16 value with the scale 2**exponent."""
    up, down = max(exponent + 12, 0), max(-exponent - 12, 0)
    return function(((3 * all_int16() << up) + (1 << down >> 1)) >> down)
