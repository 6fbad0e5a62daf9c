"""The LSTM on float inputs, with float or 8-bit weights."""

from collections.abc import Callable, Sequence

import numpy as np

from circletool.backends.numpy.float_functions import sigmoid
from circletool.ir import Array, DType, TensorType
from circletool.ops import Op, Prepared
from circletool.ops.circle.recurrent import recurrence
from circletool.ops.circle.recurrent.lstm_gates import Gate, Lstm
from circletool.ops.circle.recurrent.recurrence import Function, Layer, Scan
from circletool.primitives import Clamp, FloatCell

_NORM_EPSILON = np.float32(1e-8)


def float_layer(op: Op, lstm: Lstm) -> Layer:
    op.require_same_dtype(lstm.x, lstm.hidden, lstm.cell, lstm.projection_bias or lstm.x)
    recurrence.require_real_weights(op, lstm.projection)
    for gate in lstm.gates:
        recurrence.require_real_weights(op, gate.weights, gate.recurrent_weights, gate.peephole, gate.aux_weights)
        op.require_same_dtype(lstm.x, gate.bias, gate.norm or gate.bias)
        op.require_same_dtype(lstm.gates[0].weights, gate.weights)
    lstm.check(op)
    if lstm.options.activation == "NONE":
        recurrence.note_litert_fault(op, "an LSTM without an activation")
    return Layer(TensorType(DType.FLOAT32, (lstm.batch, lstm.width)), lambda: _scan(lstm))


def plain_float(lstm: Lstm, output: TensorType) -> Prepared | None:
    """The primitive, if the LSTM has float weights, tanh, and nothing but the four gates."""
    matrices = [matrix for gate in lstm.gates for matrix in (gate.weights, gate.recurrent_weights)]
    has_float_weights = all(matrix.dtype is DType.FLOAT32 for matrix in matrices)
    if not (lstm.is_plain and has_float_weights and lstm.options.activation == "TANH") or lstm.is_diagonal:
        return None
    limit, stages = lstm.options.cell_clip or np.inf, [Clamp()] * 4
    return lstm.plain(output, stages, stages, FloatCell(), Clamp(-limit, limit))


def _scan(lstm: Lstm) -> Scan:
    gates, options, batch, cells, width = lstm.gates, lstm.options, lstm.batch, lstm.cells, lstm.width
    products = [recurrence.real_product([gate.weights for gate in gates], options.asymmetric)]
    if aux_weights := [gate.aux_weights for gate in gates if gate.aux_weights]:
        products.append(recurrence.real_product(aux_weights, options.asymmetric))
    offset = np.concatenate([np.zeros(cells, np.float32) if gate.norm else gate.bias.value for gate in gates])
    recur, project = _recurrent_product(lstm), _projection(lstm)
    activate = recurrence.activation_function(options.activation)
    functions = [sigmoid] * (len(gates) - 2) + [activate, sigmoid]
    *input_gate, forget_gate, cell_gate, output_gate = map(_gate, gates, functions)

    def scan(inputs: Sequence[Array], hidden_state: Array, cell_state: Array) -> Array:
        from_input = np.asarray(sum((product(data) for product, data in zip(products, inputs, strict=True)), offset))
        outputs = np.empty((len(from_input), batch, width), np.float32)
        hidden, cell = hidden_state.reshape(batch, width), cell_state.reshape(batch, cells)
        for time, row in enumerate(from_input):
            acc = (row + recur(hidden)).reshape(batch, len(gates), cells)
            forget = forget_gate(acc[:, -3], cell)
            update = input_gate[0](acc[:, 0], cell) if input_gate else 1 - forget
            cell = _clipped(forget * cell + update * cell_gate(acc[:, -2], cell), options.cell_clip)
            outputs[time] = hidden = project(output_gate(acc[:, -1], cell) * activate(cell))
        hidden_state.flat[:], cell_state.flat[:] = hidden, cell
        return outputs

    return scan


def _gate(gate: Gate, function: Function) -> Callable[[Array, Array], Array]:
    peephole = recurrence.real_values(gate.peephole) if gate.peephole else None
    norm, bias = gate.norm.value if gate.norm else None, gate.bias.value

    def activate_gate(acc: Array, cell: Array) -> Array:
        if peephole is not None:
            acc = acc + peephole * cell
        if norm is not None:
            centered = acc - acc.mean(axis=1, keepdims=True)
            acc = centered / np.sqrt(np.square(centered).mean(axis=1, keepdims=True) + _NORM_EPSILON) * norm + bias
        return function(acc)

    return activate_gate


def _recurrent_product(lstm: Lstm) -> Function:
    matrices = [gate.recurrent_weights for gate in lstm.gates]
    if not lstm.is_diagonal:
        return recurrence.real_product(matrices, lstm.options.asymmetric)
    diagonals = np.concatenate([recurrence.real_values(diagonal) for diagonal in matrices])
    return lambda hidden: np.tile(hidden, len(matrices)) * diagonals


def _projection(lstm: Lstm) -> Function:
    if not lstm.projection:
        return np.asarray
    product = recurrence.real_product([lstm.projection], lstm.options.asymmetric)
    offset = lstm.projection_bias.value if lstm.projection_bias else np.float32(0)
    return lambda values: _clipped(product(values) + offset, lstm.options.proj_clip)


def _clipped(values: Array, limit: float) -> Array:
    return recurrence.clipped(values, limit) if limit else values
