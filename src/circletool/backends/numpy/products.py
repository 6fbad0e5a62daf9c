"""Kernels for convolutions and matrix products: packed weights, an accumulation and an output stage."""

from typing import Any

import numpy as np

from circletool.backends import Kernel
from circletool.backends.numpy.calls import Stage
from circletool.backends.numpy.convolution import convolution, dense
from circletool.backends.numpy.exactness import Integers, exact_matmul, exact_type
from circletool.backends.numpy.hybrid import QUANTIZED_ROWS, quantize_rows
from circletool.backends.numpy.output_stage import FloatStage, IntegerStage, clamp_in_place
from circletool.backends.numpy.packed_weights import PackedWeights
from circletool.backends.numpy.requantize import requantize
from circletool.backends.numpy.transposed import transposed_convolution
from circletool.backends.numpy.unpredictable import narrowed
from circletool.backends.numpy.workspace import Workspace
from circletool.ir import Array
from circletool.limits import limits
from circletool.primitives import Clamp, Conv, Hybrid, MatMul, RawAccumulators, Requantization, TransposeConv, Weighted


def weighted(layer: Weighted, workspace: Workspace, cache: dict[Any, Any]) -> Kernel:
    stage, dtype = layer.output_stage, layer.result.dtype
    if isinstance(stage, Clamp):
        return _float(layer, stage, workspace, cache)
    if isinstance(stage, Hybrid):
        return _hybrid(layer, stage, workspace, cache)
    packed = _pack(layer, layer.filter.bias(), Integers.of(layer.x.dtype, layer.input_zero_point), cache)
    assert packed.bounds is not None
    if isinstance(stage, Requantization):
        return _accumulate(layer, packed, requantize(stage, packed.bias, packed.bounds, workspace), workspace)
    if stage.wraps or (packed.bounds + np.abs(packed.bias)).max() <= dtype.bounds[1]:
        return _accumulate(layer, packed, IntegerStage(packed.bias, dtype.numpy), workspace)
    in_int64 = _accumulate(layer, packed, IntegerStage(packed.bias, np.dtype(np.int64)), workspace)
    return lambda x: narrowed(in_int64(x), dtype)


def matmul(product: MatMul, workspace: Workspace) -> Kernel:
    limits.check_terms(product.result.size, product.depth)
    multiply = _multiplication(product, workspace)
    return lambda a, b: multiply(a.mT if product.transpose_a else a, b.mT if product.transpose_b else b)


def _pack(layer: Weighted, bias: Array | None, inputs: Integers | None, cache: dict[Any, Any]) -> PackedWeights:
    transposed = isinstance(layer, TransposeConv)
    splittable = not transposed and (not isinstance(layer, Conv) or layer.groups == 1)
    if (key := (PackedWeights, splittable)) not in cache:
        inputs = inputs.centered if inputs and transposed else inputs
        cache[key] = PackedWeights(layer.filter.centered(), bias, inputs, splittable)
    packed: PackedWeights = cache[key]
    return packed


def _accumulate(layer: Weighted, packed: PackedWeights, stage: Stage, workspace: Workspace) -> Kernel:
    if isinstance(layer, TransposeConv):
        return transposed_convolution(layer.x.shape, layer.window, packed, layer.input_zero_point, stage, workspace)
    if isinstance(layer, Conv):
        return convolution(layer.x.shape, layer.window, packed, stage, workspace)
    return dense(layer.result.shape, packed, stage, workspace)


def _float(layer: Weighted, clamp: Clamp, workspace: Workspace, cache: dict[Any, Any]) -> Kernel:
    packed = _pack(layer, layer.filter.bias(), None, cache)
    stage = FloatStage(packed.bias, layer.result.dtype.numpy, clamp.low, clamp.high)
    return _accumulate(layer, packed, stage, workspace)


def _hybrid(layer: Weighted, hybrid: Hybrid, workspace: Workspace, cache: dict[Any, Any]) -> Kernel:
    scales, depth = hybrid.weight_scales, layer.filter.depth
    if scales is None:
        multiply = _float(layer, hybrid.clamp, workspace, cache)
        return lambda x: multiply(
            np.multiply(*quantize_rows(x.reshape(-1, depth).astype(np.float32), hybrid.asymmetric))
        )
    packed = _pack(layer, None, QUANTIZED_ROWS, cache)
    accumulate = _accumulate(layer, packed, FloatStage(packed.bias, np.dtype(np.float32)), workspace)
    bias, clamp = layer.filter.bias().astype(np.float32), clamp_in_place(hybrid.clamp, layer.result.dtype)
    if not layer.result.size:
        return accumulate

    def run(x: Array) -> Array:
        quantized, input_scales = quantize_rows(x.reshape(hybrid.rows, -1), hybrid.asymmetric)
        acc = accumulate(quantized.reshape(x.shape)).reshape(hybrid.rows, -1, scales.size)
        input_scales = input_scales[..., None]
        real = acc * scales * input_scales if hybrid.weight_scale_first else acc * (input_scales * scales)
        return clamp((real + bias).reshape(layer.result.shape))

    return run


def _multiplication(product: MatMul, workspace: Workspace) -> Kernel:
    stage, dtype, (a_zero, b_zero) = product.output_stage, product.result.dtype, product.zero_points
    if isinstance(stage, Clamp):
        clamp = clamp_in_place(stage, dtype)
        return lambda a, b: clamp(np.matmul(a, b, dtype=np.float32).astype(dtype.numpy, copy=False))
    if isinstance(stage, Hybrid):
        return _hybrid_multiplication(stage, product.depth)
    left, right = Integers.of(product.a.dtype, a_zero), Integers.of(product.b.dtype, b_zero)
    bound = product.depth * left.centered.magnitude * right.centered.magnitude
    if isinstance(stage, Requantization):
        return _requantized_multiplication(product, stage, bound, workspace)

    def run(a: Array, b: Array) -> Array:
        acc = exact_matmul(np.subtract(a, a_zero, dtype=np.float32), np.subtract(b, b_zero, dtype=np.float32), bound)
        return acc.astype(dtype.numpy) if stage == RawAccumulators(wraps=True) else narrowed(acc, dtype)

    return run


def _hybrid_multiplication(hybrid: Hybrid, depth: int) -> Kernel:
    def run(a: Array, b: Array) -> Array:
        quantized, input_scales = quantize_rows(a, hybrid.asymmetric)
        acc = exact_matmul(quantized, b, depth * QUANTIZED_ROWS.magnitude * 128)
        return np.asarray(acc.astype(np.float32) * (input_scales * hybrid.weight_scales))

    return run


def _requantized_multiplication(product: MatMul, target: Requantization, bound: int, workspace: Workspace) -> Kernel:
    dtype, shape, (a_zero, b_zero) = exact_type(bound), product.result.shape, product.zero_points
    acc = workspace.array("accumulators", shape, dtype)
    stage = requantize(target, np.zeros(1, np.int64), np.array([bound], np.float64), workspace)
    calls, store = stage.bind(acc.reshape(-1, 1))

    def run(a: Array, b: Array) -> Array:
        np.matmul(np.subtract(a, a_zero, dtype=dtype), np.subtract(b, b_zero, dtype=dtype), acc)
        for call in calls:
            call()
        result = np.empty(shape, stage.dtype)
        store(result.reshape(-1, 1))
        return result

    return run
