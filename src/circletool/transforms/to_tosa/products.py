"""Convolutions and matrix products."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from circletool.ir import Array, DType, Tensor
from circletool.numerics.fixed_point import Rescale
from circletool.primitives import (
    Axis,
    Clamp,
    Conv,
    Filter,
    FullyConnected,
    Hybrid,
    MatMul,
    OutputStage,
    Requantization,
    TransposeConv,
    Weighted,
)
from circletool.transforms.emitting import NoEquivalentError, constant
from circletool.transforms.to_tosa.emitter import Emitter
from circletool.transforms.to_tosa.fixed_point import Span, note_overflow, requantized, shift_right, wrapping_add
from circletool.transforms.to_tosa.hybrid import quantized_rows
from circletool.transforms.to_tosa.layout import around, block, broadcast, joined, padded, piece, with_size
from circletool.transforms.to_tosa.rules import primitive_rule
from circletool.transforms.to_tosa.windows import windowed

_ACCUMULATORS = {DType.INT8: DType.INT32, DType.INT16: DType.INT48}


@primitive_rule
def weighted(emit: Emitter, layer: Weighted, x: Tensor) -> Tensor:
    if isinstance(layer.output_stage, Hybrid):
        return _hybrid(emit, layer, layer.output_stage, x)
    if isinstance(layer, Conv):
        return _convolution(emit, layer, x)
    if isinstance(layer, TransposeConv):
        return _transposed(emit, layer, x)
    assert isinstance(layer, FullyConnected)
    depth = layer.filter.depth
    rows = emit.reshape(x, (layer.x.size // depth, 1, 1, depth))
    return _layer(emit, "CONV2D", layer, rows, layer.filter.read().reshape(-1, 1, 1, depth))


def _convolution(emit: Emitter, layer: Conv, x: Tensor) -> Tensor:
    weights, depth = layer.filter.read(), layer.filter.shape[-1]
    depthwise = depth == 1 < layer.groups and len(layer.window) == 2
    if layer.groups > 1 and not depthwise:
        parts = [
            _convolution(emit, _group(layer, group), piece(emit, x, len(x.shape) - 1, group * depth, depth))
            for group in range(layer.groups)
        ]
        return joined(emit, parts, len(x.shape) - 1)
    x, options = windowed(emit, x, layer.window)
    options["dilation"] = tuple(axis.dilation for axis in layer.window)
    if depthwise:
        weights = np.moveaxis(weights, 0, -1).reshape(*weights.shape[1:3], layer.groups, -1)
    return _layer(emit, "DEPTHWISE_CONV2D" if depthwise else f"CONV{len(layer.window)}D", layer, x, weights, **options)


def _group(layer: Conv, group: int) -> Conv:
    """The convolution of one group's channels. TOSA has no groups."""
    whole, stage = layer.filter, layer.output_stage
    count = whole.channels // layer.groups

    def own(per_channel: Array) -> Array:
        return np.broadcast_to(per_channel, whole.channels)[group * count :][:count]

    weights = whole.read()[group * count :][:count]
    part = Filter(whole.dtype, weights.shape, lambda: weights, own(whole.zero_points), lambda: own(whole.bias()))
    if isinstance(stage, Requantization):
        rescale = stage.rescale
        stage = replace(stage, rescale=Rescale.of(own(rescale.multiplier), own(rescale.exponent), rescale.rounding))
    x = layer.x.with_shape((*layer.x.shape[:-1], whole.shape[-1]))
    return replace(layer, x=x, filter=part, output_stage=stage)


def _transposed(emit: Emitter, layer: TransposeConv, x: Tensor) -> Tensor:
    window = layer.window
    if len(window) != 2 or any(axis.dilation > 1 for axis in window):
        return _transposed_by_spreading(emit, layer, x)
    # TOSA cannot crop a whole kernel, so what remains is cut from the result.
    after = [max(a.output + a.before - (a.size - 1) * a.stride - a.kernel, 1 - a.kernel) for a in window]
    out_pad = (-window[0].before, after[0], -window[1].before, after[1])
    stride = tuple(axis.stride for axis in window)
    y = _layer(emit, "TRANSPOSE_CONV2D", layer, x, layer.filter.read(), out_pad=out_pad, stride=stride)
    return block(emit, y, (0, 0, 0, 0), layer.result.shape)


def _transposed_by_spreading(emit: Emitter, layer: TransposeConv, x: Tensor) -> Tensor:
    """A convolution with mirrored weights, over the input with zeros between its elements."""
    window = []
    for position, axis in enumerate(layer.window, start=1):
        (before, size, after), shape = around(x.shape, position), with_size(x.shape, position, axis.size * axis.stride)
        margins = [0, 0, 0, (axis.stride - 1) * after]
        x = emit.reshape(padded(emit, emit.reshape(x, (before * size, after)), margins, layer.input_zero_point), shape)
        span = (axis.kernel - 1) * axis.dilation
        window.append(Axis(shape[position], axis.kernel, 1, axis.dilation, span - axis.before, axis.output))
    mirrored = replace(layer.filter, read=lambda: np.flip(layer.filter.read(), tuple(range(1, len(window) + 1))))
    plain = Conv(x.type, layer.result, mirrored, layer.input_zero_point, layer.output_stage, tuple(window))
    return _convolution(emit, plain, x)


def _layer(emit: Emitter, kind: str, layer: Weighted, x: Tensor, weights: Array, **options: Any) -> Tensor:
    """One of TOSA's convolutions, with the weights in its own order, and the output stage."""
    stage, bias, zero_points = layer.output_stage, layer.filter.bias(), layer.filter.zero_points
    if isinstance(stage, Clamp):
        return emit.clamp(emit(kind, x, constant(weights, x.dtype), constant(bias, x.dtype), **options), stage)
    if layer.filter.dtype not in (DType.INT8, DType.INT4):
        raise NoEquivalentError(f"with {layer.filter.dtype} weights")
    if np.ptp(zero_points):
        raise NoEquivalentError("with a weight zero point for each channel")
    if np.abs(bias.astype(float)).max() >= 2**47:
        raise NoEquivalentError("with a bias beyond 48 bits")
    rows, bits = layer.filter.centered().reshape(layer.filter.channels, -1), _accumulator_bits(stage)
    positive, negative = (side(rows, 0).sum(1, dtype=np.int64) for side in (np.maximum, np.minimum))
    weights_tensor, weight_zero_point = constant(weights, DType.INT8), constant(zero_points[:1], DType.INT8)

    def span_of(dtype: DType, zero_point: int) -> Span:
        """The accumulator bounds. They hold for partial sums too, as the zero point is among the inputs."""
        low, high = (end - zero_point for end in dtype.bounds)
        return Span(positive * low + negative * high, positive * high + negative * low)

    def accumulated(x: Tensor, zero_point: int, bias: ArrayLike = (0,)) -> Tensor:
        note_overflow(emit, span_of(x.dtype, zero_point), bits)
        operands = constant(bias, _ACCUMULATORS[x.dtype]), constant([zero_point], x.dtype), weight_zero_point
        return emit(kind, x, weights_tensor, *operands, **options)

    products, zero_point = span_of(x.dtype, layer.input_zero_point), layer.input_zero_point
    biased = Span(products.low + bias, products.high + bias)
    if bits > 32 or (products.fits(32) and biased.fits(32) and (x.dtype is DType.INT8 or not zero_point)):
        return _output_stage(emit, accumulated(x, zero_point, bias), stage, biased)
    # TFLite Micro's accumulators can wrap here, so they are put together from parts that cannot.
    if x.dtype is DType.INT16:
        x = emit.cast(x, DType.INT32)
        high, low = shift_right(emit, x, 8), emit.map("SUB", emit.map("BITWISE_AND", x, 255), 128)
        high = accumulated(emit.cast(high, DType.INT8), zero_point >> 8)
        low = accumulated(emit.cast(low, DType.INT8), (zero_point & 255) - 128)
        total = wrapping_add(emit, emit.map("LOGICAL_LEFT_SHIFT", high, 8), low)
    else:
        total = accumulated(x, zero_point)
    return _output_stage(emit, wrapping_add(emit, total, bias), stage, Span.of(DType.INT32))


def _accumulator_bits(stage: OutputStage) -> int:
    return min(stage.accumulator_bits, 48) if isinstance(stage, Requantization) else 32


def _output_stage(emit: Emitter, accumulators: Tensor, stage: OutputStage, span: Span) -> Tensor:
    note_overflow(emit, span, _accumulator_bits(stage))
    return requantized(emit, accumulators, stage, span) if isinstance(stage, Requantization) else accumulators


def _hybrid(emit: Emitter, layer: Weighted, hybrid: Hybrid, x: Tensor) -> Tensor:
    """Whole numbers are multiplied as floats, since the quantized input has a zero point for each row."""
    whole, input_scales = quantized_rows(emit, emit.reshape(x, (hybrid.rows, 1, x.type.size // hybrid.rows)), hybrid)
    unscaled = replace(layer, filter=replace(layer.filter, read_bias=None), output_stage=Clamp())
    y = weighted(emit, unscaled, emit.reshape(whole, x.shape))
    channels = layer.filter.channels
    y = emit.reshape(y, (hybrid.rows, y.type.size // hybrid.rows // channels, channels))
    scales = input_scales if hybrid.weight_scales is None else emit.map("MUL", input_scales, hybrid.weight_scales)
    return emit.clamp(emit.map("ADD", emit("MUL", y, scales), layer.filter.bias()), hybrid.clamp)


@primitive_rule
def matmul(emit: Emitter, product: MatMul, a: Tensor, b: Tensor) -> Tensor:
    stage, (*batch, rows, columns), b_dtype = product.output_stage, product.result.shape, b.dtype
    a, b = _matrices(emit, a, product.transpose_a), _matrices(emit, emit.cast(b, a.dtype), product.transpose_b)
    a = broadcast(emit, a, (*batch, rows, product.depth))
    if prod(b.shape[:-2]) == 1:
        a, b = emit.reshape(a, (1, prod(batch) * rows, product.depth)), emit.reshape(b, (1, *b.shape[-2:]))
    else:
        b = broadcast(emit, b, (*batch, product.depth, columns))
        a, b = (emit.reshape(x, (prod(batch), *x.shape[-2:])) for x in (a, b))
    if isinstance(stage, Hybrid):
        assert stage.weight_scales is not None
        whole, scales = quantized_rows(emit, a, stage)
        return emit("MUL", emit("MATMUL", whole, b), emit.map("MUL", scales, stage.weight_scales))
    y = emit("MATMUL", a, b, *(constant([zero_point], a.dtype) for zero_point in product.zero_points))
    if isinstance(stage, Clamp):
        return emit.clamp(y, stage)
    span = Span.of(a.dtype, product.zero_points[0]) * Span.of(b_dtype, product.zero_points[1])
    return _output_stage(emit, y, stage, span.times(product.depth))


def _matrices(emit: Emitter, x: Tensor, transposed: bool) -> Tensor:
    rank = len(x.shape)
    return emit.transpose(x, (*range(rank - 2), rank - 1, rank - 2)) if transposed else x
