"""The plain recurrent layer: state = activation(weights · x + recurrent_weights · state + bias)."""

from collections.abc import Sequence

import numpy as np

from circletool.ir import Array, DType, TensorType
from circletool.ops import CIRCLE, Op, Operand, Prepared, State, Weights
from circletool.ops.circle.common.fused import Activation
from circletool.ops.circle.recurrent import recurrence
from circletool.ops.circle.recurrent.recurrence import Layer, Scan


@CIRCLE.operator("RNN", [DType.FLOAT32])
def rnn(
    op: Op,
    x: Operand,
    weights: Weights,
    recurrent_weights: Weights,
    bias: Weights,
    state: State,
    *,
    fused_activation_function: Activation = "TANH",
    asymmetric_quantize_inputs: bool = False,
) -> Prepared:
    """One time step of a plain recurrent layer."""
    batch, options = recurrence.batch_size(op, x, None), (fused_activation_function, asymmetric_quantize_inputs)
    return recurrence.one_step(_layer(op, batch, [(x, weights)], recurrent_weights, bias, state, *options))


@CIRCLE.operator("UNIDIRECTIONAL_SEQUENCE_RNN", [DType.FLOAT32])
def unidirectional_sequence_rnn(
    op: Op,
    x: Operand,
    weights: Weights,
    recurrent_weights: Weights,
    bias: Weights,
    state: State,
    *,
    time_major: bool = False,
    fused_activation_function: Activation = "TANH",
    asymmetric_quantize_inputs: bool = False,
) -> Prepared:
    """A plain recurrent layer over a sequence."""
    batch, options = recurrence.batch_size(op, x, time_major), (fused_activation_function, asymmetric_quantize_inputs)
    layer = _layer(op, batch, [(x, weights)], recurrent_weights, bias, state, *options)
    return recurrence.one_way(x, layer, time_major)


@CIRCLE.operator("BIDIRECTIONAL_SEQUENCE_RNN", [DType.FLOAT32], results="several")
def bidirectional_sequence_rnn(
    op: Op,
    x: Operand,
    fw_weights: Weights,
    fw_recurrent_weights: Weights,
    fw_bias: Weights,
    fw_state: State,
    bw_weights: Weights,
    bw_recurrent_weights: Weights,
    bw_bias: Weights,
    bw_state: State,
    aux_input: Operand | None = None,
    fw_aux_weights: Weights | None = None,
    bw_aux_weights: Weights | None = None,
    *,
    time_major: bool = False,
    fused_activation_function: Activation = "TANH",
    merge_outputs: bool = False,
    asymmetric_quantize_inputs: bool = False,
) -> Prepared:
    """Two plain recurrent layers over a sequence, one forward (fw) and one backward (bw)."""
    has_aux = fw_aux_weights is not None
    op.require_type(has_aux == (bw_aux_weights is not None), "only one direction has auxiliary weights")
    batch, options = recurrence.batch_size(op, x, time_major), (fused_activation_function, asymmetric_quantize_inputs)
    fw_sources, bw_sources = [(x, fw_weights)], [(recurrence.backward_input(op, x, aux_input, has_aux), bw_weights)]
    if aux_input and fw_aux_weights and bw_aux_weights:
        fw_sources.append((aux_input, fw_aux_weights))
        bw_sources.append((aux_input, bw_aux_weights))
    forward = _layer(op, batch, fw_sources, fw_recurrent_weights, fw_bias, fw_state, *options)
    backward = _layer(op, batch, bw_sources, bw_recurrent_weights, bw_bias, bw_state, *options)
    if time_major and fw_weights.dtype.is_integer:
        recurrence.note_litert_fault(op, "a time-major sequence with 8-bit weights")
    if aux_input and not (has_aux or time_major):
        recurrence.note_litert_fault(op, "a batch-major auxiliary input that has no weights")
    return recurrence.both_ways(x, forward, backward, has_aux, time_major, merge_outputs)


def _layer(
    op: Op,
    batch: int,
    sources: Sequence[tuple[Operand, Weights]],
    recurrent_weights: Weights,
    bias: Weights,
    state: State,
    activation: Activation,
    asymmetric: bool,
) -> Layer:
    recurrence.require_real_weights(op, recurrent_weights, *(weights for _, weights in sources))
    op.require_same_dtype(sources[0][0], bias, state)
    op.require_rank(bias, 1)
    units = bias.size
    op.require(units, f"{bias.name} must not be empty")
    for x, weights in sources:
        op.require_shape(weights, (units, x.shape[-1]))
    op.require_shape(recurrent_weights, (units, units))
    recurrence.require_state(op, state, batch, units)

    def make_scan() -> Scan:
        products = [recurrence.real_product([weights], asymmetric) for _, weights in sources]
        recur = recurrence.real_product([recurrent_weights], asymmetric)
        activate, offset = recurrence.activation_function(activation), bias.value

        def scan(inputs: Sequence[Array], state_array: Array) -> Array:
            outputs = np.asarray(sum((product(data) for product, data in zip(products, inputs, strict=True)), offset))
            hidden = state_array.reshape(batch, units)
            for output in outputs:
                output[...] = hidden[...] = activate(output + recur(hidden))
            return outputs

        return scan

    return Layer(TensorType(DType.FLOAT32, (batch, units)), make_scan)
