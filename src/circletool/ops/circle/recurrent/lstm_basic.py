"""The LSTM's basic kernel: one matrix for all gates, in the order input, cell, forget, output."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from circletool.backends.numpy.exactness import Integers
from circletool.backends.numpy.float_functions import sigmoid
from circletool.backends.numpy.recurrent import fixed_point_sigmoid, fixed_point_tanh
from circletool.backends.numpy.row_products import integer_product
from circletool.ir import Array, DType, Quantization, TensorType
from circletool.numerics.fixed_point import high_multiply, multiply, power_of_two, rounding_shift, saturate
from circletool.ops import Kernel, Lazy, Op, Operand, Prepared, Weights
from circletool.ops.circle.recurrent import recurrence
from circletool.ops.circle.recurrent.lstm_integer_base import ACCUMULATOR_SCALE

_ACTIVATIONS = Quantization(2.0**-7, 128)
_CELL = Quantization(2.0**-11)
_ACCUMULATORS = Quantization(ACCUMULATOR_SCALE)

_Step: TypeAlias = Callable[[Array, Array], tuple[Array, Array, Array]]
"""One time step: the joined input and the cell state give the output, the new cell state and the accumulators."""


def basic_lstm(op: Op, x: Operand, hidden: Weights, weights: Weights, bias: Weights, cell: Weights) -> Prepared:
    """Gives the output, the cell, the joined input and the gates' accumulators.

    The states stand where the full kernel has weights, so they arrive as `Weights`, and one that is a variable tensor
    has its value among the host's resources.
    """
    op.require_dtype(x, DType.FLOAT32, DType.UINT8)
    op.require_same_dtype(x, hidden, weights)
    batch = recurrence.batch_size(op, x, None)
    op.require_rank(hidden, 2)
    cells = hidden.shape[1]
    for state in (hidden, cell):
        op.require_shape(state, (batch, cells))
    op.require_shape(weights, (4 * cells, x.shape[1] + cells))
    op.require_shape(bias, (4 * cells,))
    shapes = (hidden.shape, cell.shape, (batch, weights.shape[1]), (batch, 4 * cells))
    if x.dtype.is_integer:
        defaults = zip(
            (x.dtype, DType.INT16) * 2, shapes, (_ACTIVATIONS, _CELL, _ACTIVATIONS, _ACCUMULATORS), strict=True
        )
        results = [
            TensorType(dtype, shape, op.output(index).quantization or default)
            for index, (dtype, shape, default) in enumerate(defaults)
        ]
        make_step = _integer_step(op, weights, bias, cell, results[1])
    else:
        op.require_same_dtype(x, bias, cell)
        results, make_step = [TensorType(x.dtype, shape) for shape in shapes], _float_step(weights, bias)
    host, tensors = op.host, [op.operator.inputs[index] for index in (1, 4)] if op.operator else []

    def make() -> Kernel:
        step = make_step()

        def run(data: Array, *_: None) -> list[Array]:
            last = [
                host.resources.get(tensor, state.value) for tensor, state in zip(tensors, (hidden, cell), strict=True)
            ]
            joined = np.concatenate([data, last[0]], axis=1)
            *states, acc = step(joined, last[1])
            host.resources.update((t, state) for t, state in zip(tensors, states, strict=True) if t and t.is_variable)
            return [*states, joined, acc]

        return run

    return Prepared(results, Lazy(make), pure=False)


def _float_step(weights: Weights, bias: Weights) -> Callable[[], _Step]:
    def step(joined: Array, cell: Array) -> tuple[Array, Array, Array]:
        acc = joined @ weights.value.T + bias.value
        input_gate, candidate, forget_gate, output_gate = np.split(acc, 4, axis=1)
        cell = sigmoid(input_gate) * np.tanh(candidate) + sigmoid(forget_gate) * cell
        return sigmoid(output_gate) * np.tanh(cell), cell, acc

    return lambda: step


def _integer_step(op: Op, weights: Weights, bias: Weights, cell: Weights, new_cell: TensorType) -> Callable[[], _Step]:
    """LiteRT's uint8 LstmCell. It assumes that the input and output have `_ACTIVATIONS`, whatever they declare."""
    op.require_dtype(bias, DType.INT32)
    op.require_dtype(cell, DType.INT16)
    op.support(
        power_of_two(op.quantization(new_cell).scale) == -11, "a basic LSTM whose cell has a scale other than 2**-11"
    )
    to_acc = op.rescale(op.quantization(bias).scale, ACCUMULATOR_SCALE)
    up, down = max(int(to_acc.exponent), 0), max(-int(to_acc.exponent), 0)
    weights_zero, zero_point = op.quantization(weights).zero_point, _ACTIVATIONS.zero_point

    def make() -> _Step:
        matrix = weights.value.astype(np.int16) - weights_zero
        product = integer_product(matrix, Integers.of(DType.UINT8, zero_point))
        sigmoid, tanh = fixed_point_sigmoid(), fixed_point_tanh()

        def step(joined: Array, last: Array) -> tuple[Array, Array, Array]:
            # LiteRT has only an optimized kernel for this, which on x86-64 rounds twice, with ties up both times.
            scaled = multiply(product(joined) + bias.value, to_acc.multiplier, up)
            acc = saturate((scaled + (1 << down >> 1)) >> down, 16)
            input_gate, candidate, forget_gate, output_gate = np.split(acc, 4, axis=1)
            added = rounding_shift(high_multiply(sigmoid[input_gate], tanh[candidate], 16), 4)
            state = saturate(added + high_multiply(sigmoid[forget_gate], last, 16), 16)
            output = rounding_shift(high_multiply(sigmoid[output_gate], tanh[saturate(2 * state, 16)], 16), 8)
            return (saturate(output, 8) + zero_point).astype(np.uint8), state.astype(np.int16), acc.astype(np.int16)

        return step

    return make
