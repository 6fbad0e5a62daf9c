"""Matrix products."""

from collections.abc import Callable
from math import prod
from typing import Literal

import numpy as np

from circletool.backends.numpy.convolution import dense
from circletool.backends.numpy.exactness import Integers, exact_matmul, exact_type
from circletool.backends.numpy.hybrid import QUANTIZED_ROWS, quantize_rows
from circletool.backends.numpy.requantize import Requantization, requantize
from circletool.ir import Array, DType, Shape, TensorType
from circletool.limits import limits
from circletool.numerics.fixed_point import Rescale, Rounding
from circletool.ops import CIRCLE, Kernel, Lazy, Op, Operand, Prepared, Weights
from circletool.ops.circle.common.fused import Activation
from circletool.ops.circle.common.types import FLOATS, QUANTIZED
from circletool.ops.circle.common.weighted import BiasType, Hybrid, WeightedSum


@CIRCLE.operator("FULLY_CONNECTED", (*FLOATS, *QUANTIZED))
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
    workspace = op.host.workspace
    layer = WeightedSum(
        op,
        x,
        weights,
        bias,
        shape,
        fused_activation_function,
        lambda packed, finish: dense(shape, packed, finish, workspace),
    )
    if x.dtype.is_float:
        return layer.real(Hybrid(prod(shape[:-1]), asymmetric_quantize_inputs))
    per_channel = bool(weights.quantization and weights.quantization.per_channel)
    return layer.integer(_rounding(op, x, weights, per_channel), quantized_bias_type, symmetric=per_channel)


def _rounding(op: Op, x: Operand, weights: Weights, per_channel: bool) -> Rounding:
    """Each runtime's own where both run these types, and otherwise that of the one that does."""
    if weights.dtype is DType.INT8 or (weights.dtype is DType.INT4 and x.dtype is DType.INT8 and not per_channel):
        return op.numerics.fully_connected_rounding
    only_litert = weights.dtype is DType.INT4 or (x.dtype is weights.dtype is DType.UINT8 and not per_channel)
    return Rounding.FLOAT if only_litert and op.numerics.rounding is Rounding.DOUBLE else op.numerics.rounding


@CIRCLE.operator("BATCH_MATMUL", (*FLOATS, DType.INT8, DType.INT16, DType.UINT8), keeps_type=False)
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
    (rows, depth), (terms, columns) = (
        a.shape[-2:][:: -1 if adjoint_lhs else 1],
        b.shape[-2:][:: -1 if adjoint_rhs else 1],
    )
    op.require(depth == terms, f"{a} and {b} do not multiply: {depth} columns meet {terms} rows")
    shape = (*op.broadcast(a.with_shape(a.shape[:-2]), b.with_shape(b.shape[:-2])), rows, columns)
    result, make = _product(op, a, b, shape, depth, asymmetric_quantize_inputs, adjoint_rhs)

    def oriented() -> Kernel:
        limits.check_terms(result.size, depth)
        multiply = make()
        return lambda x, y: multiply(x.mT if adjoint_lhs else x, y.mT if adjoint_rhs else y)

    stacks = a.rank == len(shape) > 2 and (b.is_constant or b.rank == a.rank)
    return Prepared(result, Lazy(oriented), batchable=stacks)


@CIRCLE.operator("CUSTOM:BatchMatMulV2", FLOATS)
def batch_matmul_v2(op: Op, a: Operand, b: Operand, *, adj_x: bool = False, adj_y: bool = False) -> Prepared:
    """TensorFlow's name for a float BATCH_MATMUL."""
    op.require_same_dtype(a, b)
    return batch_matmul(op, a, b, adjoint_lhs=adj_x, adjoint_rhs=adj_y)


def _product(
    op: Op, a: Operand, b: Operand, shape: Shape, depth: int, asymmetric: bool, adjoint_rhs: bool
) -> tuple[TensorType, Callable[[], Kernel]]:
    if b.dtype.is_float:
        dtype = a.dtype.numpy
        return TensorType(
            a.dtype, shape
        ), lambda: lambda x, y: np.matmul(x, y, dtype=np.float32).astype(dtype, copy=False)
    if a.dtype.is_float:
        scales = op.channel_quantization(b, -2 if adjoint_rhs else -1)[0].astype(np.float32)
        return TensorType(a.dtype, shape), lambda: _hybrid_product(scales, depth, asymmetric)
    if a.dtype is DType.INT8 and op.output().dtype is DType.INT32:
        result = TensorType(DType.INT32, shape, op.output().quantization)
        return result, lambda: lambda x, y: exact_matmul(x, y, depth * 2**14).astype(np.int32)
    result = op.quantized_output(a.dtype, shape)
    left, right, target = op.quantization(a), op.quantization(b), op.quantization(result)
    wide = a.dtype is DType.INT16
    rounding = Rounding.WIDE if wide and op.numerics.rounding is Rounding.DOUBLE else op.numerics.rounding
    rescale = Rescale(left.scale * right.scale / target.scale, rounding)
    formula = Requantization(rescale, target.zero_point, *a.dtype.bounds, a.dtype.numpy, 64 if wide else 32)
    inputs = Integers.of(a.dtype, left.zero_point), Integers.of(b.dtype, right.zero_point)
    return result, lambda: _integer_product(op, *inputs, depth, shape, formula)


def _hybrid_product(scales: Array, depth: int, asymmetric: bool) -> Kernel:
    def run(x: Array, y: Array) -> Array:
        quantized, steps = quantize_rows(x, asymmetric)
        sums = exact_matmul(quantized, y, depth * QUANTIZED_ROWS.magnitude * 128)
        return np.asarray(sums.astype(np.float32) * (steps * scales))

    return run


def _integer_product(
    op: Op, left: Integers, right: Integers, depth: int, shape: Shape, formula: Requantization
) -> Kernel:
    bound = depth * left.centred.magnitude * right.centred.magnitude
    dtype, workspace = exact_type(bound), op.host.workspace
    sums = workspace.array("sums", shape, dtype)
    finish = requantize(formula, np.zeros(1, np.int64), np.array([bound], np.float64), workspace)
    calls, store = finish.bind(sums.reshape(-1, 1))

    def run(x: Array, y: Array) -> Array:
        np.matmul(np.subtract(x, left.zero_point, dtype=dtype), np.subtract(y, right.zero_point, dtype=dtype), sums)
        for call in calls:
            call()
        result = np.empty(shape, formula.dtype)
        store(result.reshape(-1, 1))
        return result

    return run
