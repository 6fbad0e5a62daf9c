"""The LSTM on integers: which runtime's arithmetic applies, and TFLite Micro's.

TFLite Micro runs only the plain LSTM over sequences. LiteRT runs only int8 inputs with five intermediate tensors.
"""

from math import log2

import numpy as np

from circletool.ir import DType, TensorType
from circletool.numerics.curves import Sigmoid16
from circletool.numerics.fixed_point import Rescale, Rounding, power_of_two
from circletool.ops import Op, Prepared
from circletool.ops.circle.recurrent.lstm_gates import Lstm
from circletool.ops.circle.recurrent.lstm_integer_base import (
    ACCUMULATOR_SCALE,
    GATE_SCALE,
    IntegerLstm,
    gate_stages,
)
from circletool.ops.circle.recurrent.lstm_integer_litert import INTERMEDIATES, FixedPointLstm
from circletool.ops.circle.recurrent.recurrence import Layer, saturating
from circletool.primitives import TabulatedCell

_INTERMEDIATES_OF_8_BIT_GATES = 12


def integer_lstm(op: Op, lstm: Lstm) -> Prepared:
    _check_types(op, lstm)
    lstm.check(op)
    op.support(not lstm.is_diagonal, "an integer LSTM with diagonal recurrent weights")
    output = op.quantized_output(lstm.x.dtype, (lstm.batch, lstm.width), default=lstm.hidden.quantization)
    if not _runs_in_fixed_point(op, lstm):
        return _tabulated(op, lstm, output)
    fixed_point = FixedPointLstm(op, lstm, op.quantization(output))
    return fixed_point.plain(output) if lstm.is_plain else lstm.scanned(Layer(output, fixed_point.make_scan))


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


def _tabulated(op: Op, lstm: Lstm, output: TensorType) -> Prepared:
    """TFLite Micro's lstm_internal::LstmStep."""
    rounding = op.arithmetic.rounding
    acc_rounding = rounding if lstm.x.dtype is DType.INT8 else Rounding.WIDE
    scales = IntegerLstm(op, lstm, [ACCUMULATOR_SCALE] * 4, np.float64, acc_rounding)
    to_gate_scale = scales.cell_exponent + 12
    update = TabulatedCell(
        Rescale(GATE_SCALE, rounding),
        Rescale(GATE_SCALE**2 / scales.cell.scale, rounding),
        Sigmoid16(3 << max(to_gate_scale, 0), max(-to_gate_scale, 0), tanh=True),
        saturating(Rescale(GATE_SCALE**2 / scales.hidden.scale, rounding), lstm.x.dtype, scales.hidden.zero_point),
    )
    from_input, from_hidden = gate_stages(scales.from_input, DType.INT16), gate_stages(scales.from_hidden, DType.INT16)
    clamp = scales.cell_clamp(clips=lstm.options.cell_clip > 0)
    return lstm.plain(
        output, from_input, from_hidden, update, clamp, lambda weights: op.quantization(weights).zero_point
    )
