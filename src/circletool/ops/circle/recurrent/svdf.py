"""SVDF: a layer over the last few inputs, factored into a filter over features and a filter over time."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from circletool.backends.numpy.exactness import Integers
from circletool.ir import Array, DType, TensorType
from circletool.numerics.fixed_point import saturate
from circletool.ops import CIRCLE, Kernel, Lazy, Op, Operand, Prepared, State, Weights
from circletool.ops.circle.common.fused import Activation
from circletool.ops.circle.recurrent import recurrence
from circletool.ops.circle.recurrent.recurrence import Function

_Stages: TypeAlias = Callable[[], tuple[Function, Function]]
"""Makes two functions: from the input to each filter's new value, and from each unit's memory to the output."""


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

    operands = (x, feature_weights, time_weights, bias, state)
    if x.dtype.is_integer:
        result = op.quantized_output(x.dtype, (batch, units))
        stages = _integer_stages(op, *operands, result)
    else:
        result = TensorType(x.dtype, (batch, units))
        stages = _real_stages(op, *operands, fused_activation_function, asymmetric_quantize_inputs)

    def make() -> Kernel:
        filter_features, filter_time = stages()

        def run(data: Array, state_array: Array) -> Array:
            remembered = state_array.reshape(batch, filters, memory)
            remembered[..., :-1] = remembered[..., 1:]
            remembered[..., -1] = filter_features(data)
            return filter_time(remembered.reshape(batch, units, rank * memory))

        return run

    return Prepared(result, Lazy(make), pure=False)


def _real_stages(
    op: Op,
    x: Operand,
    feature_weights: Weights,
    time_weights: Weights,
    bias: Weights | None,
    state: State,
    activation: Activation,
    asymmetric: bool,
) -> _Stages:
    recurrence.require_real_weights(op, feature_weights, time_weights)
    op.require_same_dtype(x, state, bias or state)

    def make() -> tuple[Function, Function]:
        taps, offset = recurrence.real_values(time_weights), bias.value if bias else np.float32(0)
        activate = recurrence.activation_function(activation)
        filter_features = recurrence.real_product([feature_weights], asymmetric)
        return filter_features, lambda remembered: activate(_summed(remembered, taps) + offset)

    return make


def _integer_stages(
    op: Op,
    x: Operand,
    feature_weights: Weights,
    time_weights: Weights,
    bias: Weights | None,
    state: State,
    result: TensorType,
) -> _Stages:
    op.require_same_dtype(x, feature_weights)
    op.require_dtype(state, DType.INT16, DType.INT8)
    op.require_same_dtype(state, time_weights)
    if bias:
        op.require_dtype(bias, DType.INT32)
    source, features, time, memory_quantization, wanted = map(
        op.quantization, (x, feature_weights, time_weights, state, result)
    )
    op.support(state.dtype is DType.INT8 or not memory_quantization.zero_point, "an int16 state with a zero point")
    to_state = op.rescale(source.scale * features.scale, memory_quantization.scale)
    to_result = op.rescale(memory_quantization.scale * time.scale, wanted.scale)
    state_bits, state_zero, result_zero = state.dtype.bits, memory_quantization.zero_point, wanted.zero_point

    def make() -> tuple[Function, Function]:
        product = recurrence.integer_product(feature_weights.value, Integers.of(x.dtype, source.zero_point))
        taps, offset = time_weights.value.astype(np.int64), bias.value if bias else 0

        def filter_features(data: Array) -> Array:
            # TFLite Micro saturates before it adds the zero point, so the quantized value can wrap.
            return saturate(to_state(product(data)), state_bits) + state_zero

        def filter_time(remembered: Array) -> Array:
            acc = _summed(remembered.astype(np.int64) - state_zero, taps) + offset
            return saturate(to_result(acc) + result_zero, 8).astype(np.int8)

        return filter_features, filter_time

    return make


def _summed(remembered: Array, taps: Array) -> Array:
    return np.asarray(np.einsum("bum,um->bu", remembered, taps.reshape(remembered.shape[1:])))
