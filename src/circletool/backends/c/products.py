"""Convolutions and matrix products of any type. `int8` has faster kernels for the common cases."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from circletool.backends.c import int8
from circletool.backends.c.calls import Call, Fields, InnerKernel, Kernel, kernel, support
from circletool.backends.c.geometry import Geometry, geometry_of
from circletool.backends.c.stages import bounds, output_stage
from circletool.backends.c.walks import broadcast_strides, walk
from circletool.ir import Array, DType
from circletool.primitives import Clamp, FullyConnected, Hybrid, MatMul, TransposeConv, Weighted

_LANES = 4
_HYBRID_MAGNITUDE = 255


@dataclass(frozen=True)
class _Types:
    """The narrowest types that hold the weights, the accumulator, the bias, and the accumulator with the bias."""

    weight: DType
    accumulator: DType
    bias: DType
    total: DType


def weighted(layer: Weighted) -> list[Call]:
    geometry = geometry_of(layer)
    if isinstance(layer.output_stage, Hybrid):
        return [_hybrid(layer, layer.output_stage, geometry)]
    if call := int8.weighted(layer, geometry):
        return [call]
    if isinstance(layer, FullyConnected) and layer.x.dtype is DType.INT8:
        return [_dense_rows(layer, geometry.batches)]
    return [Call(*_convolution(layer, geometry))]


def matmul(product: MatMul) -> list[Call]:
    a, b, result, depth = product.a, product.b, product.result, product.depth
    support(not isinstance(product.output_stage, Hybrid), "a float and a quantized operand")
    *batch, rows, columns = result.shape
    stage, stage_fields = output_stage(product.output_stage, result.dtype)
    a_steps, b_steps = (
        (1, rows) if product.transpose_a else (depth, 1),
        (depth, 1) if product.transpose_b else (1, columns),
    )
    parameters: Fields = {
        "batches": result.size // (rows * columns),
        "rows": rows,
        "columns": columns,
        "depth": depth,
        "a": walk(batch, broadcast_strides(a.shape, result.shape)[:-2], a_steps[1]),
        "b": walk(batch, broadcast_strides(b.shape, result.shape)[:-2], b_steps[1]),
        "a_row_step": a_steps[0],
        "b_column_step": b_steps[0],
        "a_zero_point": product.zero_points[0],
        "b_zero_point": product.zero_points[1],
        "stage": stage_fields,
    }
    total = a.dtype if a.dtype.is_float else _holding(depth << (a.dtype.bits + b.dtype.bits))
    return [
        Call(kernel("matmul", A=a.dtype, B=b.dtype, OUTPUT=result.dtype, SUM=total, STAGE=stage), parameters, (0, 1))
    ]


def dense(layers: Sequence[Weighted], dtype: DType) -> tuple[Kernel, list[Fields]]:
    """One instance of `dense.c` that serves all the layers, with results of `dtype`, and the parameters of each."""
    x, matrices = layers[0].x, [_weights(layer).reshape(layer.filter.channels, -1) for layer in layers]
    biases = [
        layer.filter.bias() - layer.input_zero_point * w.sum(1) for layer, w in zip(layers, matrices, strict=True)
    ]
    types = _types(x.dtype, 0, matrices, biases)
    dot = kernel("dot", INPUT=x.dtype, WEIGHT=types.weight, SUM=types.accumulator)
    if (x.dtype, types.weight, types.accumulator) == (DType.INT8, DType.INT8, DType.INT32):
        dot = kernel("dot_int8")
    stages = [output_stage(layer.output_stage, dtype) for layer in layers]
    macros = {"INPUT": x.dtype, "OUTPUT": dtype, "WEIGHT": types.weight, "BIAS": types.bias, "TOTAL": types.total}
    return kernel("dense", **macros, DOT=dot, STAGE=stages[0][0]), [
        {"depth": w.shape[1], "weights": w.astype(types.weight.numpy), "bias": _bias(bias, types), "stage": stage}
        for w, bias, (_, stage) in zip(matrices, biases, stages, strict=True)
    ]


def _dense_rows(layer: FullyConnected, rows: int) -> Call:
    """For the int8 layers that the tuned kernels refuse: it takes any weights and any rounding."""
    function, (fields,) = dense([layer], layer.result.dtype)
    loop = kernel("dense_rows", INPUT=layer.x.dtype, OUTPUT=layer.result.dtype, DENSE=function)
    return Call(loop, {"rows": rows, "channels": layer.filter.channels, "dense": fields})


def _convolution(layer: Weighted, geometry: Geometry, magnitude: int | None = None) -> InnerKernel:
    x, result, channels = layer.x, layer.result, layer.filter.channels
    weights, bias = _weights(layer).reshape(channels, -1), layer.filter.bias()
    types = _types(x.dtype, layer.input_zero_point, [weights], [bias], magnitude)
    if result.dtype.is_float:
        types = replace(types, bias=result.dtype, total=result.dtype)
    lanes = 1 if channels // geometry.groups % _LANES else _LANES
    stage, stage_fields = output_stage(layer.output_stage, result.dtype)
    return kernel(
        "conv",
        INPUT=x.dtype,
        OUTPUT=result.dtype,
        WEIGHT=types.weight,
        SUM=types.accumulator,
        BIAS=types.bias,
        TOTAL=types.total,
        LANES=lanes,
        HAS_ZERO_POINT=layer.input_zero_point != 0,
        TRANSPOSED=isinstance(layer, TransposeConv),
        STAGE=stage,
    ), {
        "batches": geometry.batches,
        "rows": asdict(geometry.rows),
        "columns": asdict(geometry.columns),
        "groups": geometry.groups,
        "group_inputs": layer.filter.shape[-1],
        "group_outputs": channels // geometry.groups,
        "input_zero_point": layer.input_zero_point,
        "weights": weights.reshape(-1, lanes, weights.shape[1]).swapaxes(1, 2).astype(types.weight.numpy),
        "bias": _bias(bias, types),
        "stage": stage_fields,
    }


def _hybrid(layer: Weighted, hybrid: Hybrid, geometry: Geometry) -> Call:
    support(hybrid.weight_scales is not None, "blockwise weights")
    assert hybrid.weight_scales is not None
    rows, channels = hybrid.rows, layer.filter.channels
    on_integers = replace(
        layer, x=replace(layer.x, dtype=DType.INT16), filter=replace(layer.filter, read_bias=None), output_stage=Clamp()
    )
    one_row = replace(geometry, batches=geometry.batches // rows)
    product, product_fields = _convolution(on_integers, one_row, _HYBRID_MAGNITUDE)
    parameters: Fields = {
        "rows": rows,
        "inputs": layer.x.size // rows,
        "outputs": layer.result.size // rows,
        "channels": channels,
        "product": product_fields,
        "weight_scales": np.broadcast_to(hybrid.weight_scales, channels).astype(np.float32),
        "bias": layer.filter.bias().astype(np.float32),
        **bounds(hybrid.clamp, DType.FLOAT32),
    }
    loop = kernel("hybrid", PRODUCT=product, ASYMMETRIC=hybrid.asymmetric, WEIGHT_SCALE_FIRST=hybrid.weight_scale_first)
    return Call(loop, parameters, scratch_bytes=2 * layer.x.size // rows)


def _weights(layer: Weighted) -> Array:
    return layer.filter.centered().astype(np.float32 if layer.x.dtype.is_float else np.int64)


def _types(
    dtype: DType, zero_point: int, matrices: Sequence[Array], biases: Sequence[Array], magnitude: int | None = None
) -> _Types:
    """`magnitude` bounds an input less its zero point, if its type is wider than its values."""
    if dtype.is_float:
        return _Types(dtype, dtype, dtype, dtype)
    magnitude = magnitude or max(abs(bound - zero_point) for bound in dtype.bounds)
    largest_weight = max(max(int(w.max()), ~int(w.min())) for w in matrices)
    accumulator_bound = magnitude * max(int(np.abs(w).sum(1).max()) for w in matrices)
    largest_bias = max(max(int(bias.max()), -int(bias.min())) for bias in biases)
    weight = _holding(largest_weight, DType.INT8, DType.INT16)
    return _Types(
        weight, _holding(accumulator_bound), _holding(largest_bias), _holding(accumulator_bound + largest_bias)
    )


def _holding(magnitude: int, *narrower: DType) -> DType:
    return next((dtype for dtype in (*narrower, DType.INT32) if magnitude <= dtype.bounds[1]), DType.INT64)


def _bias(values: Array, types: _Types) -> Array | None:
    return values.astype(types.bias.numpy) if values.any() else None
