"""What all integer LSTMs share. A gate's accumulator is Q3.12, and its value is Q0.15."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from math import log2
from typing import TypeAlias

import numpy as np

from circletool.backends.numpy.exactness import Integers
from circletool.ir import Array, Quantization
from circletool.numerics import fixed_functions
from circletool.numerics.fixed_point import Rescale, Rounding, saturate, wrap
from circletool.ops import Op, Weights
from circletool.ops.circle.recurrent.lstm_gates import Lstm
from circletool.ops.circle.recurrent.recurrence import Function, Scan, integer_product

ACCUMULATOR_SCALE = 2.0**-12
GATE_SCALE = 2.0**-15

Step: TypeAlias = Callable[[Array, Array, Array], tuple[Array, Array]]
"""One time step: the input and recurrent accumulators [batch, gates, cells] and the cell state give the new states."""


def all_int16() -> Array:
    """Every int16 value, placed so that it is its own index."""
    return wrap(np.arange(2**16), 16)


@cache
def sigmoid_table() -> Array:
    return fixed_functions.sigmoid(all_int16(), 3, 16)


@cache
def tanh_table(integer_bits: int = 3) -> Array:
    return fixed_functions.tanh(all_int16(), integer_bits, 16)


class IntegerLstm(ABC):
    """The constructor checks the scales; `make_scan` reads the weights."""

    def __init__(self, op: Op, lstm: Lstm, acc_scales: Sequence[float], ratio_type: type, rounding: Rounding) -> None:
        self.op, self.lstm = op, lstm
        self.source, self.hidden, self.cell = map(op.quantization, (lstm.x, lstm.hidden, lstm.cell))
        self.cell_exponent = round(log2(self.cell.scale))
        self.cell_limit = int(min(float(ratio_type(lstm.options.cell_clip) / self.cell.scale), 32767))

        def rescale(source: Quantization, matrices: Sequence[Weights]) -> Rescale:
            scales: Array = np.array([op.quantization(matrix).scale for matrix in matrices], ratio_type)
            return Rescale((scales * source.scale / np.array(acc_scales, ratio_type))[:, None], rounding)

        self.from_input = rescale(self.source, [gate.weights for gate in lstm.gates])
        self.from_hidden = rescale(self.hidden, [gate.recurrent_weights for gate in lstm.gates])

    @abstractmethod
    def matrix(self, weights: Weights) -> Array:
        """The weights as the kernel multiplies them."""

    @abstractmethod
    def make_step(self) -> Step: ...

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
        stacked = np.concatenate([self.matrix(weights) for weights in matrices])
        return integer_product(stacked, Integers.of(self.lstm.x.dtype, source.zero_point))
