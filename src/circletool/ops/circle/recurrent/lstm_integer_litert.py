"""LiteRT's integer LSTM, with all its variants: lstm_eval::EvalInteger8x8_16."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from circletool.backends.numpy.exactness import Integers
from circletool.backends.numpy.recurrent import fixed_point_sigmoid, fixed_point_tanh
from circletool.backends.numpy.row_products import integer_product
from circletool.ir import Array, DType, Quantization, TensorType
from circletool.numerics.fixed_functions import inverse_sqrt
from circletool.numerics.fixed_point import Rescale, multiply, rounding_shift, saturate, truncating_divide, wrap
from circletool.ops import Op, Prepared, Weights
from circletool.ops.circle.recurrent.lstm_gates import Gate, Lstm
from circletool.ops.circle.recurrent.lstm_integer_base import (
    ACCUMULATOR_SCALE,
    GATE_SCALE,
    IntegerLstm,
    gate_stages,
    require_live,
)
from circletool.ops.circle.recurrent.recurrence import Function, Scan, clipped, saturating
from circletool.primitives import FixedPointCell

INTERMEDIATES = 5
"""The scales of the four gates' accumulators before layer normalization, and of the output before projection."""
_GATE_ONE = 2**15 - 1

Step: TypeAlias = Callable[[Array, Array, Array], tuple[Array, Array]]
"""One time step: the input and recurrent accumulators [batch, gates, cells] and the cell state give the new states."""


class FixedPointLstm(IntegerLstm):
    def __init__(self, op: Op, lstm: Lstm, output: Quantization) -> None:
        rounding, gates = op.arithmetic.rounding, lstm.gates
        acc_scales = [
            op.quantization(tensor).scale if gate.norm else ACCUMULATOR_SCALE
            for gate, tensor in zip(gates, op.intermediates[4 - len(gates) : 4], strict=True)
        ]
        super().__init__(op, lstm, acc_scales, np.float32, rounding)
        if gates[-1].peephole and lstm.width != lstm.cells:
            op.support(lstm.width < lstm.cells, "an integer LSTM with peepholes and more outputs than cells")
            op.notes.append(f"LiteRT applies its peepholes as if it had {lstm.width} cells, not {lstm.cells}")

        def rescale(weights: Weights | None, factor: float) -> Rescale | None:
            return Rescale(np.float32(op.quantization(weights).scale * factor), rounding) if weights else None

        cell_scale = 2.0**self.cell_exponent
        self.peeps = [rescale(gate.peephole, cell_scale / scale) for gate, scale in zip(gates, acc_scales, strict=True)]
        self.norms = [rescale(gate.norm, 1 / ACCUMULATOR_SCALE) for gate in gates]
        self.unprojected = op.quantization(op.intermediates[4])
        require_live(op, self.unprojected.scale)
        self.rescale_output = Rescale(np.float32(GATE_SCALE**2 / self.unprojected.scale), rounding)
        self.to_hidden = lstm.projection and Rescale(
            op.quantization(lstm.projection).scales[0] * self.unprojected.scale / self.hidden.scale, rounding
        )
        self.output_limit = int(min(float(np.nan_to_num(np.float32(lstm.options.proj_clip) / output.scale)), 127))

    def plain(self, output: TensorType) -> Prepared:
        """The primitive. Unlike the product with the input, that with the hidden state does not saturate."""
        update = FixedPointCell(
            15 + self.cell_exponent, saturating(self.rescale_output, DType.INT8, self.unprojected.zero_point)
        )
        from_input, from_hidden = gate_stages(self.from_input, DType.INT16), gate_stages(self.from_hidden, DType.INT32)
        return self.lstm.plain(output, from_input, from_hidden, update, self.cell_clamp(clips=self.cell_limit > 0))

    def make_scan(self) -> Scan:
        lstm, step = self.lstm, self.make_step()
        shape = (lstm.batch, len(lstm.gates), lstm.cells)
        project = self._product([gate.weights for gate in lstm.gates], self.source)
        recur = self._product([gate.recurrent_weights for gate in lstm.gates], self.hidden)
        # A gate that is normalized adds its bias afterwards.
        offset = np.stack([gate.bias.value * (gate.norm is None) for gate in lstm.gates])

        def scan(inputs: Sequence[Array], hidden_state: Array, cell_state: Array) -> Array:
            (data,) = inputs
            from_input = saturate(self.from_input(project(data).reshape(len(data), *shape) + offset), 16)
            outputs = np.empty((len(data), lstm.batch, lstm.width), data.dtype)
            hidden = hidden_state.reshape(lstm.batch, lstm.width)
            cell = cell_state.reshape(lstm.batch, lstm.cells).astype(np.int64)
            for time, row in enumerate(from_input):
                hidden, cell = step(row, self.from_hidden(recur(hidden).reshape(shape)), cell)
                outputs[time] = hidden
            hidden_state.flat[:], cell_state.flat[:] = hidden, cell
            return outputs

        return scan

    def _product(self, matrices: Sequence[Weights], source: Quantization) -> Function:
        stacked = np.concatenate([weights.value for weights in matrices])
        return integer_product(stacked, Integers.of(self.lstm.x.dtype, source.zero_point))

    def make_step(self) -> Step:
        gates, shift = self.lstm.gates, 30 + self.cell_exponent
        tables = [fixed_point_sigmoid()] * (len(gates) - 2) + [fixed_point_tanh(), fixed_point_sigmoid()]
        *input_gate, forget_gate, cell_gate, output_gate = map(self._gate, gates, self.peeps, self.norms, tables)
        cell_tanh, to_hidden = fixed_point_tanh(15 + self.cell_exponent), self._output()

        def step(from_input: Array, from_hidden: Array, cell: Array) -> tuple[Array, Array]:
            acc = saturate(from_input + from_hidden, 16)
            forget = forget_gate(acc[:, -3], cell)
            update = input_gate[0](acc[:, 0], cell) if input_gate else _GATE_ONE - forget
            added = rounding_shift(update * cell_gate(acc[:, -2], cell), shift)
            cell = saturate(rounding_shift(forget * cell, 15) + added, 16)
            cell = clipped(cell, self.cell_limit) if self.cell_limit else cell
            return to_hidden(self.rescale_output(output_gate(acc[:, -1], cell) * cell_tanh[cell])), cell

        return step

    def _gate(
        self, gate: Gate, peep: Rescale | None, to_acc: Rescale | None, table: Array
    ) -> Callable[[Array, Array], Array]:
        peephole = self._peephole(gate.peephole) if gate.peephole else 0
        norm, bias = gate.norm.value if gate.norm else 1, gate.bias.value
        least_variance = max(1, int(np.float32(10000) * np.float32(to_acc.ratio * ACCUMULATOR_SCALE))) if to_acc else 1

        def activate_gate(acc: Array, cell: Array) -> Array:
            if peep:
                acc = saturate(acc + peep(peephole * cell), 16)
            if to_acc:
                scaled = wrap(_normalized(acc, least_variance) * norm + bias, 32)
                acc = saturate(to_acc(rounding_shift(scaled, 10)), 16)
            return np.asarray(table[acc])

        return activate_gate

    def _peephole(self, weights: Weights) -> Array:
        """A weight for each cell. LiteRT takes the rows of the state to be as long as the output's."""
        lstm = self.lstm
        rows_at_once = lstm.batch if lstm.options.time_major else 1
        spread = np.zeros(rows_at_once * lstm.cells, np.int64)
        spread[: rows_at_once * lstm.width] = np.tile(weights.value[: lstm.width], rows_at_once)
        return spread.reshape(rows_at_once, lstm.cells)

    def _output(self) -> Function:
        lstm, zero_point, to_hidden = self.lstm, self.unprojected.zero_point, self.to_hidden
        if not (lstm.projection and to_hidden):
            return lambda values: saturate(values + zero_point, 8)
        # Before a projection, LiteRT takes the zero point with the opposite sign.
        product = integer_product(lstm.projection.value, Integers.of(DType.INT8, -zero_point))
        offset = lstm.projection_bias.value if lstm.projection_bias else 0

        def project(values: Array) -> Array:
            hidden = saturate(to_hidden(product(saturate(values - zero_point, 8)) + offset) + self.hidden.zero_point, 8)
            return clipped(hidden, self.output_limit) if self.output_limit else hidden

        return project


def _normalized(acc: Array, least_variance: int) -> Array:
    """ApplyLayerNorm: each row minus its mean, divided by its standard deviation, with 10 fractional bits."""
    count = acc.shape[1]
    mean = truncating_divide(acc.sum(axis=1, keepdims=True) << 10, count)
    variance = truncating_divide(np.square(acc).sum(axis=1, keepdims=True) * (2**20 // count) - mean * mean, 2**20)
    return multiply((acc << 10) - mean, *inverse_sqrt(np.where(variance < 1, least_variance, variance)))
