"""Kernels for SVDF and the plain LSTM."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeAlias

import numpy as np

from circletool.backends import Kernel
from circletool.backends.numpy.exactness import Integers
from circletool.backends.numpy.float_functions import sigmoid
from circletool.backends.numpy.row_products import integer_product, times
from circletool.ir import Array, DType
from circletool.limits import limits
from circletool.numerics import fixed_functions
from circletool.numerics.curves import Sigmoid16
from circletool.numerics.fixed_point import Rescale, rounding_shift, saturate
from circletool.primitives import Clamp, FixedPointCell, FullyConnected, Lstm, Requantization, Svdf, TabulatedCell
from circletool.primitives.elementwise import every_value

Function: TypeAlias = Callable[[Array], Array]
_Update: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]
"""From the gates [batch, 4, cells] and the cell state to the new hidden and cell states."""

_GATE_SIGMOID, _GATE_TANH = Sigmoid16(3, 0, tanh=False), Sigmoid16(3, 0, tanh=True)
"""For gates in Q3.12."""


def svdf(primitive: Svdf) -> Kernel:
    features, time, stage = _products([primitive.features]), primitive.time, primitive.time.output_stage
    dtype = np.int64 if primitive.x.dtype.is_integer else np.float32
    taps, bias = time.filter.centered().astype(dtype), time.filter.bias().astype(dtype)
    zero_point = time.input_zero_point
    assert isinstance(stage, Requantization | Clamp)
    store = stage if isinstance(stage, Requantization) else _clamping(stage)
    return svdf_kernel(
        (primitive.x.shape[0], primitive.features.filter.channels, primitive.memory),
        lambda x: features(x)[:, 0] + zero_point,
        lambda remembered: store(filtered_in_time(remembered.astype(dtype) - zero_point, taps) + bias),
    )


def svdf_kernel(state_shape: tuple[int, int, int], filter_features: Function, filter_time: Function) -> Kernel:
    def run(x: Array, state: Array) -> Array:
        remembered = state.reshape(state_shape)
        remembered[..., :-1] = remembered[..., 1:]
        remembered[..., -1] = filter_features(x)
        return filter_time(remembered)

    return run


def filtered_in_time(remembered: Array, taps: Array) -> Array:
    """For `taps` [units, rank * memory]."""
    return np.asarray(np.einsum("bum,um->bu", remembered.reshape(len(remembered), *taps.shape), taps))


def lstm(primitive: Lstm) -> Kernel:
    result, steps, batch = primitive.result, primitive.steps, primitive.batch
    if not result.size:
        return lambda *_: np.empty(result.shape, result.dtype.numpy)
    limits.check_steps(steps, "time steps")
    project, recur, update = _products(primitive.from_input), _products(primitive.from_hidden), _update(primitive)
    layout, axes = ((steps, batch), (0, 1, 2)) if primitive.time_major else ((batch, steps), (1, 0, 2))

    def run(x: Array, hidden_state: Array, cell_state: Array) -> Array:
        outputs = np.empty((*layout, result.shape[-1]), x.dtype)
        hidden, cell = hidden_state.reshape(batch, -1), cell_state.reshape(batch, -1)
        by_time = outputs.transpose(axes)
        for time, from_input in enumerate(project(x.reshape(*layout, -1).transpose(axes))):
            hidden, cell = update(from_input + recur(hidden), cell)
            by_time[time] = hidden
        hidden_state.flat[:], cell_state.flat[:] = hidden, cell
        return outputs.reshape(result.shape)

    return run


@cache
def fixed_point_sigmoid() -> Array:
    """gemmlowp's logistic of each value in Q3.12. An int16 value is its own index into these tables."""
    return fixed_functions.sigmoid(every_value(DType.INT16), 3, 16)


@cache
def fixed_point_tanh(integer_bits: int = 3) -> Array:
    return fixed_functions.tanh(every_value(DType.INT16), integer_bits, 16)


@cache
def _tabulated(curve: Sigmoid16) -> Array:
    return curve(every_value(DType.INT16))


def _products(layers: Sequence[FullyConnected]) -> Function:
    """Layers with one input as one product, from rows to [..., layers, channels]. Integer results are int64."""
    first, stages = layers[0], [layer.output_stage for layer in layers]
    matrix = np.concatenate([layer.filter.centered() for layer in layers])
    bias = np.stack([layer.filter.bias() for layer in layers])
    if first.x.dtype.is_float:
        transposed, offset = matrix.T, bias.astype(np.float32)
        return lambda rows: times(rows, transposed).reshape(*rows.shape[:-1], *bias.shape) + offset
    product = integer_product(matrix, Integers.of(first.x.dtype, first.input_zero_point))
    quantized = [stage for stage in stages if isinstance(stage, Requantization)]
    rescale = Rescale([[stage.rescale.ratio.item()] for stage in quantized], quantized[0].rescale.rounding)
    clamp = _clamping(Clamp(quantized[0].low, quantized[0].high))
    return lambda rows: clamp(rescale(product(rows).reshape(*rows.shape[:-1], *bias.shape) + bias))


def _update(primitive: Lstm) -> _Update:
    clamp = _clamping(primitive.cell_clamp)
    if isinstance(primitive.update, TabulatedCell):
        return _tabulated_update(primitive.update, clamp)
    if isinstance(primitive.update, FixedPointCell):
        return _fixed_point_update(primitive.update, clamp)

    def update(acc: Array, cell: Array) -> tuple[Array, Array]:
        gates = sigmoid(acc)
        cell = clamp(gates[:, 1] * cell + gates[:, 0] * np.tanh(acc[:, 2]))
        return gates[:, 3] * np.tanh(cell), cell

    return update


def _tabulated_update(arithmetic: TabulatedCell, clamp: Function) -> _Update:
    logistic, tanh, cell_tanh = map(_tabulated, (_GATE_SIGMOID, _GATE_TANH, arithmetic.tanh))

    def update(acc: Array, cell: Array) -> tuple[Array, Array]:
        acc = saturate(acc, 16)
        gates = logistic[acc]
        added = saturate(arithmetic.update_rescale(gates[:, 0] * tanh[acc[:, 2]]), 16)
        cell = clamp(arithmetic.forget_rescale(gates[:, 1] * cell) + added)
        return arithmetic.output_stage(cell_tanh[cell] * gates[:, 3]), cell

    return update


def _fixed_point_update(arithmetic: FixedPointCell, clamp: Function) -> _Update:
    logistic, tanh, cell_tanh = fixed_point_sigmoid(), fixed_point_tanh(), fixed_point_tanh(arithmetic.integer_bits)

    def update(acc: Array, cell: Array) -> tuple[Array, Array]:
        acc = saturate(acc, 16)
        gates = logistic[acc]
        added = rounding_shift(gates[:, 0] * tanh[acc[:, 2]], 15 + arithmetic.integer_bits)
        cell = clamp(rounding_shift(gates[:, 1] * cell, 15) + added)
        return arithmetic.output_stage(cell_tanh[cell] * gates[:, 3]), cell

    return update


def _clamping(clamp: Clamp) -> Function:
    return (lambda values: np.minimum(np.maximum(values, clamp.low), clamp.high)) if clamp.is_active else np.asarray
