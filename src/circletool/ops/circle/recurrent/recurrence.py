"""What the recurrent operators share: products with their weights, activations, and the loop over time steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from circletool.backends.numpy.hybrid import QUANTIZED_ROWS, quantize_rows
from circletool.backends.numpy.row_products import packed, times
from circletool.ir import Array, DType, TensorType
from circletool.limits import limits
from circletool.numerics.fixed_point import Rescale
from circletool.ops import Kernel, Lazy, Op, Operand, Prepared, State, Weights
from circletool.ops.circle.common.fused import Activation, real_range
from circletool.primitives import Clamp, Filter, FullyConnected, Requantization

Function: TypeAlias = Callable[[Array], Array]
Scan: TypeAlias = Callable[..., Array]
"""Called as `scan(inputs, *states)`, with each input [time, batch, features]. It changes the states in place."""


@dataclass(frozen=True, slots=True)
class Layer:
    """One direction of a recurrent operator, checked."""

    output: TensorType
    """Of one time step: [batch, width]."""
    make_scan: Callable[[], Scan]


def clipped(values: Array, limit: float) -> Array:
    return np.asarray(np.minimum(np.maximum(values, -limit), limit))


def activation_function(activation: Activation) -> Function:
    """Unlike other kernels, the recurrent ones do compute TANH and SIGN_BIT."""
    if activation == "TANH":
        return np.tanh
    if activation == "SIGN_BIT":
        return lambda values: np.signbit(values).astype(np.float32)
    low, high = real_range(activation)
    return lambda values: np.minimum(np.maximum(values, low), high)


def note_litert_fault(op: Op, what: str) -> None:
    op.notes.append(f"LiteRT computes {what} wrongly; circletool follows the operator's formula")


def require_real_weights(op: Op, *all_weights: Weights | None) -> None:
    """Weights for a float input."""
    for weights in filter(None, all_weights):
        op.require_dtype(weights, DType.FLOAT32, DType.INT8, DType.UINT8)
        if weights.dtype.is_integer:
            op.support(not op.quantization(weights).zero_point, f"a zero point on {weights.name} with a float input")


def require_state(op: Op, state: State, batch: int, width: int) -> None:
    """The runtimes ask only for the right number of elements."""
    op.require(state.size == batch * width, f"{state.name} must hold {batch} rows of {width}, got {state}")


def real_values(weights: Weights) -> Array:
    return _signed(weights) * _scale(weights) if weights.dtype.is_integer else weights.value


def real_product(matrices: Sequence[Weights], asymmetric: bool) -> Function:
    """Multiplies float rows with the matrices, side by side. For integer matrices each row is quantized first."""
    if not all(matrix.dtype.is_integer for matrix in matrices):
        transposed = np.concatenate([real_values(matrix) for matrix in matrices]).T
        return lambda rows: times(rows, transposed)
    transposed = packed(np.concatenate([_signed(matrix) for matrix in matrices]), QUANTIZED_ROWS)
    scales = np.concatenate([np.full(matrix.shape[0], _scale(matrix)) for matrix in matrices])

    def multiply(rows: Array) -> Array:
        whole, row_scales = quantize_rows(rows, asymmetric)
        return np.asarray(times(whole, transposed).astype(np.float32) * (row_scales * scales))

    return multiply


def product(
    weights: Weights, bias: Weights | None, x: TensorType, stage: Clamp | Requantization, zero_point: int = 0
) -> FullyConnected:
    """The primitive for one time step's product with rows `x`. `zero_point` is that of the weights."""
    read_bias = (lambda: bias.value) if bias else None
    matrix = Filter(weights.dtype, weights.shape, lambda: weights.value, np.array([zero_point]), read_bias)
    result = TensorType(stage.dtype if isinstance(stage, Requantization) else x.dtype, (x.shape[0], weights.shape[0]))
    return FullyConnected(
        x, result, matrix, x.quantization.zero_point if x.quantization and x.dtype.is_integer else 0, stage
    )


def saturating(rescale: Rescale, dtype: DType, zero_point: int = 0, accumulator_bits: int = 64) -> Requantization:
    """An output stage without an activation."""
    return Requantization(rescale, zero_point, *dtype.bounds, dtype, accumulator_bits)


def batch_size(op: Op, x: Operand, time_major: bool | None) -> int:
    """Checks the input of a sequence, or that of a single time step if `time_major` is None."""
    op.require_rank(x, 2 if time_major is None else 3)
    op.require(x.shape[-1], f"{x.name} must have features, got {x}")
    return x.shape[1 if time_major else 0]


def one_step(layer: Layer) -> Prepared:
    """The kernel takes the input and the states."""

    def make() -> Kernel:
        scan = layer.make_scan()
        return lambda x, *states: scan([x[None]], *states)[0]

    return Prepared(layer.output, Lazy(make), pure=False)


def one_way(x: Operand, layer: Layer, time_major: bool) -> Prepared:
    """The kernel takes the input and the states."""

    def make() -> Kernel:
        walk = _walk(layer, time_major, backward=False)
        return lambda data, *states: walk([data], *states)

    return Prepared(_sequence(x, layer.output), Lazy(make), pure=False)


def backward_input(op: Op, x: Operand, aux_input: Operand | None, has_aux_weights: bool) -> Operand:
    """An auxiliary input that has no weights of its own takes the place of `x` in the backward direction."""
    if aux_input is None:
        op.require_type(not has_aux_weights, "it has auxiliary weights, but no aux_input")
        return x
    op.require_same_dtype(x, aux_input)
    op.require_rank(aux_input, 3)
    op.require(aux_input.shape[:2] == x.shape[:2], f"aux_input {aux_input} differs from x {x} in time or batch")
    if has_aux_weights and aux_input.shape != x.shape:
        note_litert_fault(op, "an auxiliary input with other features than x")
    return x if has_aux_weights else aux_input


def both_ways(
    x: Operand, forward: Layer, backward: Layer, has_aux_weights: bool, time_major: bool, merge_outputs: bool
) -> Prepared:
    """The kernel takes the input, the forward states, the backward states and the auxiliary input."""

    def make() -> Kernel:
        walk_on, walk_back = _walk(forward, time_major, backward=False), _walk(backward, time_major, backward=True)

        def run(data: Array, *rest: Array) -> Array | list[Array]:
            *states, aux = rest
            inputs, half = [data, aux] if has_aux_weights else [data], len(states) // 2
            backward_inputs = inputs if has_aux_weights or aux is None else [aux]
            results = [walk_on(inputs, *states[:half]), walk_back(backward_inputs, *states[half:])]
            return np.concatenate(results, axis=-1) if merge_outputs else results

        return run

    outputs = [forward.output, backward.output]
    if merge_outputs:
        outputs = [forward.output.with_shape([sum(output.shape[-1] for output in outputs)])]
    return Prepared([_sequence(x, output) for output in outputs], Lazy(make), pure=False)


def _walk(layer: Layer, time_major: bool, backward: bool) -> Scan:
    scan, order = layer.make_scan(), slice(None, None, -1 if backward else 1)
    axes = (0, 1, 2) if time_major else (1, 0, 2)

    def walk(inputs: Sequence[Array], *states: Array) -> Array:
        if not inputs[0].size:
            return np.empty((*inputs[0].shape[:2], layer.output.shape[-1]), layer.output.dtype.numpy)
        limits.check_steps(inputs[0].shape[axes[0]], "time steps")
        return scan([data.transpose(axes)[order] for data in inputs], *states)[order].transpose(axes)

    return walk


def _sequence(x: Operand, step: TensorType) -> TensorType:
    return step.with_shape((*x.shape[:2], step.shape[-1]))


def _signed(weights: Weights) -> Array:
    """Old files declare their symmetric weights uint8, though the bytes are signed."""
    return weights.value.view(np.int8)


def _scale(weights: Weights) -> np.float32:
    assert weights.quantization
    return np.float32(weights.quantization.scale)
