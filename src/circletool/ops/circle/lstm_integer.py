"""The LSTM on integers. Its gates come from 16-bit sums with 12 fractional bits, and have 15 themselves.

TFLite Micro runs only the plain LSTM, and LiteRT only int8 inputs with five intermediate tensors, which hold the
scales of the four gates' sums before layer normalization and of the output before projection.
"""

from collections.abc import Callable, Sequence
from functools import cache
from math import log2
from typing import TypeAlias

import numpy as np

from circletool.ir import Array, DType, Quantization
from circletool.numerics import fixed_functions, tables
from circletool.numerics.fixed_point import Rescale, Rounding, multiply, rounding_shift, saturate, wrap
from circletool.ops import Op, Weights
from circletool.ops.circle import recurrence
from circletool.ops.circle.lstm_parts import Gate, Lstm
from circletool.ops.circle.recurrence import Function, Layer, Scan
from circletool.ops.kernels.exactness import Integers

_SUM_SCALE = 2.0**-12
_SUM_BITS = 3
"""The integer bits of a word with that scale."""
_GATE_SCALE = 2.0**-15
_GATE_ONE = 2**15 - 1
_INTERMEDIATES = 5

_Step: TypeAlias = Callable[[Array, Array, Array], tuple[Array, Array]]
"""From the input's and the hidden state's shares of the sums [batch, gates, cells], and the cell, to the new states."""


def integer_layer(op: Op, lstm: Lstm) -> Layer:
    _check_types(op, lstm)
    lstm.check(op)
    op.support(not lstm.is_diagonal, "an integer LSTM with diagonal recurrent weights")
    output = op.quantized_output(lstm.x.dtype, (lstm.batch, lstm.width), default=lstm.hidden.quantization)
    variant = _FixedPoint if _runs_in_fixed_point(op, lstm) else _Tabulated
    return Layer(output, variant(op, lstm, op.quantization(output)).make_scan)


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
    """The numerics choose where both runtimes run the case."""
    op.support(len(op.intermediates) != 12, "the LSTM with 8-bit gate sums, whose results depend on the C library,")
    exponent = log2(op.quantization(lstm.cell).scale)
    fits_words = abs(exponent - round(exponent)) < 1e-3 and -15 <= round(exponent) <= -9
    fixed_point = lstm.x.dtype is DType.INT8 and len(op.intermediates) == _INTERMEDIATES and fits_words
    tabulated = lstm.is_plain and lstm.x.rank == 3 and -26 <= exponent <= 0
    op.support(
        fixed_point or tabulated,
        f"this LSTM without an int8 input, {_INTERMEDIATES} intermediate tensors and a cell scale of 2**-15 to 2**-9",
    )
    tabulated &= not any(tensor.size for tensor in op.intermediates)
    return fixed_point and (op.numerics.lstm_in_fixed_point or not tabulated)


class _Arithmetic:
    """What the two runtimes have in common. Making one checks the scales; `make_scan` reads the weights."""

    def __init__(self, op: Op, lstm: Lstm, sum_scales: Sequence[float], ratio_type: type, rounding: Rounding) -> None:
        self.op, self.lstm = op, lstm
        self.given, self.hidden, self.cell = map(op.quantization, (lstm.x, lstm.hidden, lstm.cell))
        self.cell_exponent = round(log2(self.cell.scale))
        self.cell_limit = int(min(lstm.options.cell_clip / self.cell.scale, 32767))

        def rescale(source: Quantization, matrices: Sequence[Weights]) -> Rescale:
            scales = np.array([op.quantization(matrix).scale for matrix in matrices], ratio_type)
            return Rescale((scales * source.scale / np.array(sum_scales, ratio_type))[:, None], rounding)

        self.from_input = rescale(self.given, [gate.weights for gate in lstm.gates])
        self.from_hidden = rescale(self.hidden, [gate.recurrent_weights for gate in lstm.gates])

    def make_step(self) -> _Step:
        raise NotImplementedError

    def matrix(self, weights: Weights) -> Array:
        return weights.value

    def make_scan(self) -> Scan:
        lstm, step = self.lstm, self.make_step()
        shape = (lstm.batch, len(lstm.gates), lstm.cells)
        project = self._product([gate.weights for gate in lstm.gates], self.given)
        recur = self._product([gate.recurrent_weights for gate in lstm.gates], self.hidden)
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
            stored_hidden.flat, stored_cell.flat = hidden, cell
            return outputs

        return scan

    def _product(self, matrices: Sequence[Weights], source: Quantization) -> Function:
        stacked = np.concatenate([self.matrix(weights) for weights in matrices])
        return recurrence.integer_product(stacked, Integers.of(self.lstm.x.dtype, source.zero_point))


class _Tabulated(_Arithmetic):
    """TFLite Micro's."""

    def __init__(self, op: Op, lstm: Lstm, output: Quantization) -> None:
        rounding = op.numerics.rounding
        sum_rounding = rounding if lstm.x.dtype is DType.INT8 else Rounding.WIDE
        super().__init__(op, lstm, [_SUM_SCALE] * 4, np.float64, sum_rounding)
        self.keep = Rescale(_GATE_SCALE, rounding)
        self.admit = Rescale(_GATE_SCALE**2 / self.cell.scale, rounding)
        self.emit = Rescale(_GATE_SCALE**2 / self.hidden.scale, rounding)

    def matrix(self, weights: Weights) -> Array:
        return np.asarray(weights.value.astype(np.int16) - self.op.quantization(weights).zero_point)

    def make_step(self) -> _Step:
        sigmoid, tanh = _tabulated(tables.sigmoid16, -12), _tabulated(tables.tanh16, -12)
        squash, bits = _tabulated(tables.tanh16, self.cell_exponent), self.lstm.x.dtype.bits
        clips, zero_point = self.lstm.options.cell_clip > 0, self.hidden.zero_point

        def step(given: Array, recurring: Array, cell: Array) -> tuple[Array, Array]:
            sums = saturate(given + saturate(recurring, 16), 16)
            gates = sigmoid[sums]
            admitted = saturate(self.admit(gates[:, 0] * tanh[sums[:, 2]]), 16)
            cell = saturate(self.keep(gates[:, 1] * cell) + admitted, 16)
            cell = _clipped(cell, self.cell_limit) if clips else cell
            return saturate(self.emit(squash[cell] * gates[:, 3]) + zero_point, bits), cell

        return step


class _FixedPoint(_Arithmetic):
    """LiteRT's."""

    def __init__(self, op: Op, lstm: Lstm, output: Quantization) -> None:
        rounding, intermediates = op.numerics.rounding, op.intermediates[4 - len(lstm.gates) : 4]
        sum_scales = [
            op.quantization(tensor).scale if gate.norm else _SUM_SCALE
            for gate, tensor in zip(lstm.gates, intermediates, strict=True)
        ]
        super().__init__(op, lstm, sum_scales, np.float32, rounding)
        self.unprojected = op.quantization(op.intermediates[4])
        self.emit = Rescale(np.float32(_GATE_SCALE**2 / self.unprojected.scale), rounding)
        self.peeps = [
            gate.peephole
            and Rescale(np.float32(2.0**self.cell_exponent * op.quantization(gate.peephole).scale / scale), rounding)
            for gate, scale in zip(lstm.gates, sum_scales, strict=True)
        ]
        self.norms = [
            gate.norm and Rescale(op.quantization(gate.norm).scale / _SUM_SCALE, rounding) for gate in lstm.gates
        ]
        projection_scale = op.quantization(lstm.projection).scales[0] if lstm.projection else np.float32(1)
        self.to_hidden = Rescale(projection_scale * self.unprojected.scale / self.hidden.scale, rounding)
        self.output_limit = int(min(np.float32(lstm.options.proj_clip) / output.scale, 127))

    def make_step(self) -> _Step:
        gates, shift = self.lstm.gates, 30 + self.cell_exponent
        sigmoid, tanh = word_table(fixed_functions.sigmoid, _SUM_BITS), word_table(fixed_functions.tanh, _SUM_BITS)
        lookups = [sigmoid] * (len(gates) - 2) + [tanh, sigmoid]
        *input_gate, forget_gate, cell_gate, output_gate = map(self._gate, gates, self.peeps, self.norms, lookups)
        squash, to_hidden = word_table(fixed_functions.tanh, 15 + self.cell_exponent), self._output()

        def step(given: Array, recurring: Array, cell: Array) -> tuple[Array, Array]:
            sums = saturate(given + recurring, 16)
            kept = forget_gate(sums[:, -3], cell)
            admitted = input_gate[0](sums[:, 0], cell) if input_gate else _GATE_ONE - kept
            added = rounding_shift(admitted * cell_gate(sums[:, -2], cell), shift)
            cell = saturate(rounding_shift(kept * cell, 15) + added, 16)
            cell = _clipped(cell, self.cell_limit) if self.cell_limit else cell
            return to_hidden(self.emit(output_gate(sums[:, -1], cell) * squash[cell])), cell

        return step

    def _gate(
        self, gate: Gate, peep: Rescale | None, to_sum: Rescale | None, table: Array
    ) -> Callable[[Array, Array], Array]:
        def finish(sums: Array, cell: Array) -> Array:
            if gate.peephole and peep:
                sums = saturate(sums + peep(gate.peephole.value * cell), 16)
            if gate.norm and to_sum:
                least_variance = max(1, int(np.float32(10000) * np.float32(to_sum.ratio * _SUM_SCALE)))
                scaled = wrap(_normalized(sums, least_variance) * gate.norm.value + gate.bias.value, 32)
                sums = saturate(to_sum(rounding_shift(scaled, 10)), 16)
            return np.asarray(table[sums])

        return finish

    def _output(self) -> Function:
        lstm, zero_point = self.lstm, self.unprojected.zero_point
        if not lstm.projection:
            return lambda values: saturate(values + zero_point, 8)
        # Before a projection, LiteRT takes the zero point with the opposite sign.
        product = recurrence.integer_product(lstm.projection.value, Integers.of(DType.INT8, -zero_point))
        offset = lstm.projection_bias.value if lstm.projection_bias else 0

        def project(values: Array) -> Array:
            sums = product(saturate(values - zero_point, 8)) + offset
            hidden = saturate(self.to_hidden(sums) + self.hidden.zero_point, 8)
            return _clipped(hidden, self.output_limit) if self.output_limit else hidden

        return project


def _normalized(sums: Array, least_variance: int) -> Array:
    """Each row less its mean and over its deviation, with 10 fractional bits."""
    count = sums.shape[1]
    mean = _truncated(sums.sum(axis=1, keepdims=True) << 10, count)
    variance = _truncated(np.square(sums).sum(axis=1, keepdims=True) * (2**20 // count) - mean * mean, 2**20)
    return multiply(
        (sums << 10) - mean, *fixed_functions.inverse_sqrt(np.where(variance < 1, least_variance, variance))
    )


def _truncated(values: Array, divisor: int) -> Array:
    return np.asarray(np.sign(values) * (np.abs(values) // divisor))


def _clipped(values: Array, limit: int) -> Array:
    return np.asarray(np.minimum(np.maximum(values, -limit), limit))


def _words() -> Array:
    """Every int16 value, placed so that it is its own index."""
    return wrap(np.arange(2**16), 16)


@cache
def word_table(function: Callable[[Array, int, int], Array], integer_bits: int) -> Array:
    """A fixed-point function of every 16-bit word."""
    return function(_words(), integer_bits, 16)


@cache
def _tabulated(function: Function, exponent: int) -> Array:
    """`sigmoid16` or `tanh16` of every word with the scale 2**exponent."""
    up, down = max(exponent + 12, 0), max(-exponent - 12, 0)
    return function(((3 * _words() << up) + (1 << down >> 1)) >> down)
