"""SVDF: a layer over the last few inputs, factored into a filter over features and a filter over time."""

from dataclasses import replace

import numpy as np

from circletool.backends.numpy.recurrent import filtered_in_time, svdf_kernel
from circletool.ir import DType, TensorType
from circletool.ops import CIRCLE, Kernel, Lazy, Op, Operand, Prepared, State, Weights
from circletool.ops.circle.common.fused import Activation, real_range
from circletool.ops.circle.recurrent import recurrence
from circletool.primitives import Clamp, Requantization, Svdf, Weighted


@CIRCLE.operator("SVDF", [DType.FLOAT32, DType.INT8])
def svdf(
    op: Op,
    x: Operand,
    feature_weights: Weights,
    time_weights: Weights,
    bias: Weights | None,
    state: State,
    *,
    rank: int = 1,
    fused_activation_function: Activation = "RELU",
    asymmetric_quantize_inputs: bool = False,
) -> Prepared:
    """Filter the features, remember the result, and filter that memory. In int8 the runtimes skip the activation."""
    batch = recurrence.batch_size(op, x, None)
    op.require_rank(time_weights, 2)
    filters, memory = time_weights.shape
    op.require(time_weights.size, f"time_weights must not be empty, got {time_weights}")
    op.require(rank > 0 and filters % rank == 0, f"rank {rank} does not divide {filters} filters")
    units = filters // rank
    op.require_shape(feature_weights, (filters, x.shape[1]))
    if bias:
        op.require_shape(bias, (units,))
    recurrence.require_state(op, state, batch, filters * memory)

    if x.dtype.is_integer:
        result = op.quantized_output(x.dtype, (batch, units))
        to_state, to_result = _integer_stages(op, x, feature_weights, time_weights, bias, state, result)
        return _primitive(x, feature_weights, time_weights, bias, state, result, to_state, to_result)
    recurrence.require_real_weights(op, feature_weights, time_weights)
    op.require_same_dtype(x, state, bias or state)
    result, activation = TensorType(x.dtype, (batch, units)), fused_activation_function
    if feature_weights.dtype is time_weights.dtype is DType.FLOAT32 and activation not in ("TANH", "SIGN_BIT"):
        return _primitive(
            x, feature_weights, time_weights, bias, state, result, Clamp(), Clamp(*real_range(activation))
        )

    def make() -> Kernel:
        taps, offset = recurrence.real_values(time_weights).reshape(units, -1), bias.value if bias else np.float32(0)
        activate = recurrence.activation_function(activation)
        filter_features = recurrence.real_product([feature_weights], asymmetric_quantize_inputs)
        return svdf_kernel(
            (batch, filters, memory), filter_features, lambda past: activate(filtered_in_time(past, taps) + offset)
        )

    return Prepared(result, Lazy(make), pure=False)


def _primitive(
    x: Operand,
    feature_weights: Weights,
    time_weights: Weights,
    bias: Weights | None,
    state: State,
    result: TensorType,
    to_state: Clamp | Requantization,
    to_result: Clamp | Requantization,
) -> Prepared:
    batch, units = result.shape
    shape = (units, time_weights.size // units)
    by_unit = replace(time_weights, shape=shape, read=lambda: time_weights.value.reshape(shape))
    time = recurrence.product(by_unit, bias, state.type.with_shape((batch, time_weights.size)), to_result)
    features = recurrence.product(feature_weights, None, x.type, to_state)
    by_channel = Weighted(time.x, result, time.filter, time.input_zero_point, to_result)
    return Prepared(result, Svdf(x.type, result, state.type, time_weights.shape[1], features, by_channel), pure=False)


def _integer_stages(
    op: Op,
    x: Operand,
    feature_weights: Weights,
    time_weights: Weights,
    bias: Weights | None,
    state: State,
    result: TensorType,
) -> tuple[Requantization, Requantization]:
    """The output stages of the filter over features and of the filter over time."""
    op.require_same_dtype(x, feature_weights)
    op.require_dtype(state, DType.INT16, DType.INT8)
    op.require_same_dtype(state, time_weights)
    if bias:
        op.require_dtype(bias, DType.INT32)
    source, features, time, memory, wanted = map(op.quantization, (x, feature_weights, time_weights, state, result))
    op.support(state.dtype is DType.INT8 or not memory.zero_point, "an int16 state with a zero point")
    to_state = op.rescale(source.scale * features.scale, memory.scale)
    to_result = op.rescale(memory.scale * time.scale, wanted.scale)
    return recurrence.saturating(to_state, state.dtype), recurrence.saturating(to_result, x.dtype, wanted.zero_point)
