"""What all integer LSTMs share. A gate comes from a 16-bit sum with 12 fractional bits, and has 15 itself."""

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
from circletool.ops.circle.recurrent.lstm_parts import Lstm
from circletool.ops.circle.recurrent.recurrence import Function, Scan, integer_product

SUM_SCALE = 2.0**-12
GATE_SCALE = 2.0**-15

Step: TypeAlias = Callable[[Array, Array, Array], tuple[Array, Array]]
"""From the input's and the hidden state's shares of the sums [batch, gates, cells], and the cell, to the new states."""


def all_words() -> Array:
    """Every int16 value, placed so that it is its own index."""
    return wrap(np.arange(2**16), 16)


@cache
def sigmoid_of_words() -> Array:
    return fixed_functions.sigmoid(all_words(), 3, 16)


@cache
def tanh_of_words(integer_bits: int = 3) -> Array:
    return fixed_functions.tanh(all_words(), integer_bits, 16)


class IntegerLstm(ABC):
    """Making one checks the scales; `make_scan` reads the weights."""

    def __init__(self, op: Op, lstm: Lstm, sum_scales: Sequence[float], ratio_type: type, rounding: Rounding) -> None:
        self.op, self.lstm = op, lstm
        self.given, self.hidden, self.cell = map(op.quantization, (lstm.x, lstm.hidden, lstm.cell))
        self.cell_exponent = round(log2(self.cell.scale))
        self.cell_limit = int(min(float(ratio_type(lstm.options.cell_clip) / self.cell.scale), 32767))

        def rescale(source: Quantization, matrices: Sequence[Weights]) -> Rescale:
            scales: Array = np.array([op.quantization(matrix).scale for matrix in matrices], ratio_type)
            return Rescale((scales * source.scale / np.array(sum_scales, ratio_type))[:, None], rounding)

        self.from_input = rescale(self.given, [gate.weights for gate in lstm.gates])
        self.from_hidden = rescale(self.hidden, [gate.recurrent_weights for gate in lstm.gates])

    @abstractmethod
    def matrix(self, weights: Weights) -> Array:
        """The integers that the weights count as."""

    @abstractmethod
    def make_step(self) -> Step: ...

    def make_scan(self) -> Scan:
        lstm, step = self.lstm, self.make_step()
        shape = (lstm.batch, len(lstm.gates), lstm.cells)
        project = self._product([gate.weights for gate in lstm.gates], self.given)
        recur = self._product([gate.recurrent_weights for gate in lstm.gates], self.hidden)
        # A gate that is normalized adds its bias afterwards.
        offset = np.stack([gate.bias.value * (gate.norm is None) for gate in lstm.gates])

        def scan(inputs: Sequence[Array], stored_hidden: Array, stored_cell: Array) -> Array:
            (data,) = inputs
            given = saturate(self.from_input(project(data).reshape(len(data), *shape) + offset), 16)
            outputs = np.empty((len(data), lstm.batch, lstm.width), data.dtype)
            hidden = stored_hidden.reshape(lstm.batch, lstm.width)
            cell = stored_cell.reshape(lstm.batch, lstm.cells).astype(np.int64)
            for time, row in enumerate(given):
                hidden, cell = step(row, self.from_hidden(recur(hidden).reshape(shape)), cell)
                outputs[time] = hidden
            stored_hidden.flat[:], stored_cell.flat[:] = hidden, cell
            return outputs

        return scan

    def _product(self, matrices: Sequence[Weights], source: Quantization) -> Function:
        stacked = np.concatenate([self.matrix(weights) for weights in matrices])
        return integer_product(stacked, Integers.of(self.lstm.x.dtype, source.zero_point))
