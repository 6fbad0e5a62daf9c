"""Matrix products."""

from dataclasses import replace
from functools import partial
from math import prod
from typing import Literal

import numpy as np

from circletool.ir import DType, TensorType
from circletool.numerics.fixed_point import Rounding
from circletool.ops import CIRCLE, Op, Operand, Prepared, Weights
from circletool.ops.circle.common.fused import Activation, requantization
from circletool.ops.circle.common.types import FLOATS, QUANTIZED
from circletool.ops.circle.common.weighted import BiasType, Layer
from circletool.primitives import Clamp, FullyConnected, Hybrid, MatMul, RawAccumulators


@CIRCLE.operator("FULLY_CONNECTED", (*FLOATS, *QUANTIZED), scales="free")
def fully_connected(
    op: Op,
    x: Operand,
    weights: Weights,
    bias: Weights | None = None,
    *,
    fused_activation_function: Activation = "NONE",
    keep_num_dims: bool = False,
    asymmetric_quantize_inputs: bool = False,
    weights_format: Literal["DEFAULT", "SHUFFLED4x16INT8", "SHUFFLED16x1FLOAT32"] = "DEFAULT",
    quantized_bias_type: BiasType = "FLOAT32",
) -> Prepared:
    """Multiply x, taken as rows of `in` values, by the transpose of weights [out, in]."""
    op.support(weights_format == "DEFAULT", f"weights_format {weights_format}")
    op.require_rank(weights, 2)
    units, depth = weights.shape
    fits = x.shape[-1:] == (depth,) if keep_num_dims else depth and x.size % depth == 0
    op.require(fits, f"{x} does not make rows for weights {weights}")
    shape = (*x.shape[:-1], units) if keep_num_dims else (x.size // depth, units)
    layer = Layer(op, x, weights, bias, shape, fused_activation_function, FullyConnected)
    if x.dtype.is_float:
        return layer.real(Hybrid(prod(shape[:-1]), asymmetric_quantize_inputs))
    per_channel = bool(weights.quantization and weights.quantization.per_channel)
    if _only_litert_runs(x, weights, per_channel) and op.arithmetic.rounding is Rounding.DOUBLE:
        op.arithmetic = replace(op.arithmetic, rounding=Rounding.FLOAT)
    return layer.integer(quantized_bias_type, symmetric=per_channel)


def _only_litert_runs(x: Operand, weights: Weights, per_channel: bool) -> bool:
    if weights.dtype is DType.INT4:
        return per_channel or x.dtype is DType.INT16
    return x.dtype is weights.dtype is DType.UINT8 and not per_channel


@CIRCLE.operator("BATCH_MATMUL", (*FLOATS, DType.INT8, DType.INT16, DType.UINT8), keeps_type=False, scales="free")
def batch_matmul(
    op: Op,
    a: Operand,
    b: Operand,
    *,
    adjoint_lhs: bool = False,
    adjoint_rhs: bool = False,
    asymmetric_quantize_inputs: bool = False,
) -> Prepared:
    """Multiply the matrices in the last two axes, transposed first if `adjoint`; the other axes broadcast."""
    if (a.dtype, b.dtype) not in ((DType.FLOAT32, DType.INT8), (DType.INT16, DType.INT8)):
        op.require_same_dtype(a, b)
    op.require(min(a.rank, b.rank) >= 2, f"the operands must have rank 2 or more, got {a} and {b}")
    rows, depth = a.shape[-2:][:: -1 if adjoint_lhs else 1]
    terms, columns = b.shape[-2:][:: -1 if adjoint_rhs else 1]
    op.require(depth == terms, f"{a} and {b} do not multiply: their inner dimensions differ, {depth} and {terms}")
    shape = (*op.broadcast(a.with_shape(a.shape[:-2]), b.with_shape(b.shape[:-2])), rows, columns)
    product = partial(MatMul, a.type, b.type, transpose_a=adjoint_lhs, transpose_b=adjoint_rhs)
    batchable = a.rank == len(shape) > 2 and (b.is_constant or b.rank == a.rank)
    if b.dtype.is_float:
        return Prepared.of(product(TensorType(a.dtype, shape), Clamp()), batchable)
    if a.dtype.is_float:
        scales = op.channel_quantization(b, -2 if adjoint_rhs else -1)[0].astype(np.float32)
        hybrid = Hybrid(a.size // max(depth, 1), asymmetric_quantize_inputs, scales)
        return Prepared.of(product(TensorType(a.dtype, shape), hybrid), batchable)
    if a.dtype is DType.INT8 and op.output().dtype is DType.INT32:
        result = TensorType(DType.INT32, shape, op.output().quantization)
        return Prepared.of(product(result, RawAccumulators(wraps=True)), batchable)
    result = op.quantized_output(a.dtype, shape)
    left, right, wide = op.quantization(a), op.quantization(b), a.dtype is DType.INT16
    rescale = op.rescale(left.scale * right.scale, op.quantization(result).scale, wide=wide)
    stage = requantization(result, rescale, accumulator_bits=64 if wide else 32)
    return Prepared.of(product(result, stage, (left.zero_point, right.zero_point)), batchable)


@CIRCLE.operator("CUSTOM:BatchMatMulV2", FLOATS)
def batch_matmul_v2(op: Op, a: Operand, b: Operand, *, adj_x: bool = False, adj_y: bool = False) -> Prepared:
    """TensorFlow's name for a float BATCH_MATMUL."""
    op.require_same_dtype(a, b)
    return batch_matmul(op, a, b, adjoint_lhs=adj_x, adjoint_rhs=adj_y)
