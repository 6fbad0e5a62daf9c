"""What all integer LSTMs share. A gate's accumulator is Q3.12, and its value is Q0.15."""

from collections.abc import Sequence
from math import log2

import numpy as np

from circletool.ir import Array, DType, Quantization
from circletool.numerics.fixed_point import Rescale, Rounding
from circletool.ops import Op, Weights
from circletool.ops.circle.recurrent.lstm_gates import Lstm
from circletool.ops.circle.recurrent.recurrence import saturating
from circletool.ops.context import DEAD_SCALE
from circletool.primitives import Clamp, Requantization

ACCUMULATOR_SCALE = 2.0**-12
GATE_SCALE = 2.0**-15


class IntegerLstm:
    """The scales of the states, and the rescales of the gates' products."""

    def __init__(self, op: Op, lstm: Lstm, acc_scales: Sequence[float], ratio_type: type, rounding: Rounding) -> None:
        self.op, self.lstm = op, lstm
        self.source, self.hidden, self.cell = map(op.quantization, (lstm.x, lstm.hidden, lstm.cell))
        require_live(op, self.hidden.scale, self.cell.scale, *acc_scales)
        self.cell_exponent = round(log2(self.cell.scale))
        self.cell_limit = int(min(float(ratio_type(lstm.options.cell_clip) / self.cell.scale), 32767))

        def rescale(source: Quantization, matrices: Sequence[Weights]) -> Rescale:
            scales: Array = np.array([op.quantization(matrix).scale for matrix in matrices], ratio_type)
            to_scales: Array = np.array(acc_scales, ratio_type)
            products = scales * source.scale
            ratios = products / to_scales if ratio_type is np.float32 else op.arithmetic.ratio(products, to_scales)
            return Rescale(ratios[:, None], rounding)

        self.from_input = rescale(self.source, [gate.weights for gate in lstm.gates])
        self.from_hidden = rescale(self.hidden, [gate.recurrent_weights for gate in lstm.gates])

    def cell_clamp(self, clips: bool) -> Clamp:
        return Clamp(-self.cell_limit, self.cell_limit) if clips else Clamp(*DType.INT16.bounds)


def require_live(op: Op, *scales: float) -> None:
    """Refuse a near-zero scale that a ratio would be divided by."""
    op.support(min(scales) >= DEAD_SCALE, f"an integer LSTM whose state or gate has the scale {min(scales):.3g}")


def gate_stages(rescales: Rescale, dtype: DType) -> list[Requantization]:
    """The output stage of each gate's product."""
    return [saturating(Rescale(ratio, rescales.rounding), dtype) for ratio in rescales.ratio.ravel()]
