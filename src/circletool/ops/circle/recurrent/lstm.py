"""The three LSTM operators, which list their weights alike.

An LSTM may lack its input gate. It may have peepholes (`cell_to_*`), a projection and layer normalization (`*_norm`).
"""

from typing import Literal

from circletool.ir import DType
from circletool.ops import CIRCLE, Op, Operand, Prepared, State, Weights
from circletool.ops.circle.common.fused import Activation
from circletool.ops.circle.recurrent import recurrence
from circletool.ops.circle.recurrent.lstm_basic import basic_lstm
from circletool.ops.circle.recurrent.lstm_float import float_layer, plain_float
from circletool.ops.circle.recurrent.lstm_gates import Lstm, Options, sort_gates
from circletool.ops.circle.recurrent.lstm_integer import integer_lstm
from circletool.ops.context import TypeMismatchError


@CIRCLE.operator("LSTM", [DType.FLOAT32, DType.INT8, DType.UINT8])
def lstm(
    op: Op,
    x: Operand,
    input_to_input: Weights | None,
    input_to_forget: Weights,
    input_to_cell: Weights,
    input_to_output: Weights,
    recurrent_to_input: Weights | None = None,
    recurrent_to_forget: Weights | None = None,
    recurrent_to_cell: Weights | None = None,
    recurrent_to_output: Weights | None = None,
    cell_to_input: Weights | None = None,
    cell_to_forget: Weights | None = None,
    cell_to_output: Weights | None = None,
    input_bias: Weights | None = None,
    forget_bias: Weights | None = None,
    cell_bias: Weights | None = None,
    output_bias: Weights | None = None,
    projection: Weights | None = None,
    projection_bias: Weights | None = None,
    hidden_state: State | None = None,
    cell_state: State | None = None,
    input_norm: Weights | None = None,
    forget_norm: Weights | None = None,
    cell_norm: Weights | None = None,
    output_norm: Weights | None = None,
    *,
    fused_activation_function: Activation = "TANH",
    cell_clip: float = 0.0,
    proj_clip: float = 0.0,
    kernel_type: Literal["FULL", "BASIC"] = "FULL",
    asymmetric_quantize_inputs: bool = False,
) -> Prepared:
    """One time step of an LSTM. The BASIC kernel takes only x, the hidden state, weights, a bias and the cell state."""
    if kernel_type == "BASIC":
        if not input_to_input or recurrent_to_forget:
            raise TypeMismatchError("the basic kernel takes five inputs")
        return basic_lstm(op, x, input_to_input, input_to_forget, input_to_cell, input_to_output)
    if not (hidden_state and cell_state):
        raise TypeMismatchError("hidden_state or cell_state is missing")
    op.require_dtype(x, DType.FLOAT32, DType.INT8)
    gates = sort_gates(
        op,
        (input_to_input, input_to_forget, input_to_cell, input_to_output),
        (recurrent_to_input, recurrent_to_forget, recurrent_to_cell, recurrent_to_output),
        (cell_to_input, cell_to_forget, cell_to_output),
        (input_bias, forget_bias, cell_bias, output_bias),
        (input_norm, forget_norm, cell_norm, output_norm),
    )
    options = Options(fused_activation_function, cell_clip, proj_clip, asymmetric_quantize_inputs)
    batch = recurrence.batch_size(op, x, None)
    return _one_way(op, Lstm(x, batch, gates, projection, projection_bias, hidden_state, cell_state, options))


@CIRCLE.operator("UNIDIRECTIONAL_SEQUENCE_LSTM", [DType.FLOAT32, DType.INT8, DType.INT16])
def unidirectional_sequence_lstm(
    op: Op,
    x: Operand,
    input_to_input: Weights | None,
    input_to_forget: Weights,
    input_to_cell: Weights,
    input_to_output: Weights,
    recurrent_to_input: Weights | None,
    recurrent_to_forget: Weights,
    recurrent_to_cell: Weights,
    recurrent_to_output: Weights,
    cell_to_input: Weights | None,
    cell_to_forget: Weights | None,
    cell_to_output: Weights | None,
    input_bias: Weights | None,
    forget_bias: Weights,
    cell_bias: Weights,
    output_bias: Weights,
    projection: Weights | None,
    projection_bias: Weights | None,
    hidden_state: State,
    cell_state: State,
    input_norm: Weights | None = None,
    forget_norm: Weights | None = None,
    cell_norm: Weights | None = None,
    output_norm: Weights | None = None,
    *,
    fused_activation_function: Activation = "TANH",
    cell_clip: float = 0.0,
    proj_clip: float = 0.0,
    time_major: bool = False,
    asymmetric_quantize_inputs: bool = False,
) -> Prepared:
    """An LSTM over a sequence."""
    gates = sort_gates(
        op,
        (input_to_input, input_to_forget, input_to_cell, input_to_output),
        (recurrent_to_input, recurrent_to_forget, recurrent_to_cell, recurrent_to_output),
        (cell_to_input, cell_to_forget, cell_to_output),
        (input_bias, forget_bias, cell_bias, output_bias),
        (input_norm, forget_norm, cell_norm, output_norm),
    )
    options = Options(fused_activation_function, cell_clip, proj_clip, asymmetric_quantize_inputs, time_major)
    batch = recurrence.batch_size(op, x, time_major)
    return _one_way(op, Lstm(x, batch, gates, projection, projection_bias, hidden_state, cell_state, options))


@CIRCLE.operator("BIDIRECTIONAL_SEQUENCE_LSTM", [DType.FLOAT32], results="several")
def bidirectional_sequence_lstm(
    op: Op,
    x: Operand,
    fw_input_to_input: Weights | None,
    fw_input_to_forget: Weights,
    fw_input_to_cell: Weights,
    fw_input_to_output: Weights,
    fw_recurrent_to_input: Weights | None,
    fw_recurrent_to_forget: Weights,
    fw_recurrent_to_cell: Weights,
    fw_recurrent_to_output: Weights,
    fw_cell_to_input: Weights | None,
    fw_cell_to_forget: Weights | None,
    fw_cell_to_output: Weights | None,
    fw_input_bias: Weights | None,
    fw_forget_bias: Weights,
    fw_cell_bias: Weights,
    fw_output_bias: Weights,
    fw_projection: Weights | None,
    fw_projection_bias: Weights | None,
    bw_input_to_input: Weights | None,
    bw_input_to_forget: Weights,
    bw_input_to_cell: Weights,
    bw_input_to_output: Weights,
    bw_recurrent_to_input: Weights | None,
    bw_recurrent_to_forget: Weights,
    bw_recurrent_to_cell: Weights,
    bw_recurrent_to_output: Weights,
    bw_cell_to_input: Weights | None,
    bw_cell_to_forget: Weights | None,
    bw_cell_to_output: Weights | None,
    bw_input_bias: Weights | None,
    bw_forget_bias: Weights,
    bw_cell_bias: Weights,
    bw_output_bias: Weights,
    bw_projection: Weights | None,
    bw_projection_bias: Weights | None,
    fw_hidden_state: State,
    fw_cell_state: State,
    bw_hidden_state: State,
    bw_cell_state: State,
    aux_input: Operand | None = None,
    fw_aux_to_input: Weights | None = None,
    fw_aux_to_forget: Weights | None = None,
    fw_aux_to_cell: Weights | None = None,
    fw_aux_to_output: Weights | None = None,
    bw_aux_to_input: Weights | None = None,
    bw_aux_to_forget: Weights | None = None,
    bw_aux_to_cell: Weights | None = None,
    bw_aux_to_output: Weights | None = None,
    *,
    fused_activation_function: Activation = "TANH",
    cell_clip: float = 0.0,
    proj_clip: float = 0.0,
    merge_outputs: bool = False,
    time_major: bool = False,
    asymmetric_quantize_inputs: bool = False,
) -> Prepared:
    """Two LSTMs over a sequence, one forward (fw) and one backward (bw)."""
    fw_gates = sort_gates(
        op,
        (fw_input_to_input, fw_input_to_forget, fw_input_to_cell, fw_input_to_output),
        (fw_recurrent_to_input, fw_recurrent_to_forget, fw_recurrent_to_cell, fw_recurrent_to_output),
        (fw_cell_to_input, fw_cell_to_forget, fw_cell_to_output),
        (fw_input_bias, fw_forget_bias, fw_cell_bias, fw_output_bias),
        aux_weights=(fw_aux_to_input, fw_aux_to_forget, fw_aux_to_cell, fw_aux_to_output),
    )
    bw_gates = sort_gates(
        op,
        (bw_input_to_input, bw_input_to_forget, bw_input_to_cell, bw_input_to_output),
        (bw_recurrent_to_input, bw_recurrent_to_forget, bw_recurrent_to_cell, bw_recurrent_to_output),
        (bw_cell_to_input, bw_cell_to_forget, bw_cell_to_output),
        (bw_input_bias, bw_forget_bias, bw_cell_bias, bw_output_bias),
        aux_weights=(bw_aux_to_input, bw_aux_to_forget, bw_aux_to_cell, bw_aux_to_output),
    )
    has_aux = fw_aux_to_forget is not None
    op.require_type(has_aux == (bw_aux_to_forget is not None), "only one direction has auxiliary weights")
    options = Options(fused_activation_function, cell_clip, proj_clip, asymmetric_quantize_inputs)
    batch, bw_x = recurrence.batch_size(op, x, time_major), recurrence.backward_input(op, x, aux_input, has_aux)
    fw = Lstm(x, batch, fw_gates, fw_projection, fw_projection_bias, fw_hidden_state, fw_cell_state, options, aux_input)
    bw = Lstm(
        bw_x, batch, bw_gates, bw_projection, bw_projection_bias, bw_hidden_state, bw_cell_state, options, aux_input
    )
    if merge_outputs and batch > 1 and not time_major:
        recurrence.note_litert_fault(op, "a batch-major batch with merged outputs")
    return recurrence.both_ways(x, float_layer(op, fw), float_layer(op, bw), has_aux, time_major, merge_outputs)


def _one_way(op: Op, parts: Lstm) -> Prepared:
    if parts.x.dtype.is_integer:
        return integer_lstm(op, parts)
    layer = float_layer(op, parts)
    return plain_float(parts, layer.output) or parts.scanned(layer)
