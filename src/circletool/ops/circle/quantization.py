"""Operators between real numbers and quantized ones."""

from math import prod

import numpy as np

from circletool.ir import Array, DType, QuantizationDetails, Shape, Tensor, TensorType
from circletool.ir.dtypes import MAX_RANK
from circletool.numerics.fixed_point import round_away, round_to_int32
from circletool.ops import CIRCLE, Kernel, Lazy, Op, Operand, Prepared
from circletool.ops.circle.common.elementwise import plain, rescaled, scales_and_zero_points
from circletool.ops.circle.common.fused import requantization
from circletool.ops.circle.common.types import QUANTIZED
from circletool.ops.context import AS_ON_X86, FAINT_SCALE
from circletool.primitives import Dequantize, Quantize, Requantize

_NARROW = (*QUANTIZED, DType.INT4, DType.UINT4)


@CIRCLE.operator("QUANTIZE", (DType.FLOAT32, *QUANTIZED, DType.INT32), keeps_type=False, scales="same")
def quantize(op: Op, x: Operand) -> Prepared:
    """Real or quantized values in the given `dtype` and `quantization`."""
    dtype = op.output_dtype(DType.INT8)
    op.support(not dtype.startswith("mx"), f"quantizing to {dtype}")
    op.require_type(dtype.is_integer, f"the result must be an integer, got {dtype}")
    op.support(dtype in _NARROW or (dtype is DType.INT32 and x.dtype in QUANTIZED), f"quantizing {x.dtype} to {dtype}")
    if x.dtype is DType.FLOAT32:
        return _quantize_reals(op, x, Operand(dtype, x.shape, op.output().quantization, "the result"))
    result = op.quantized_output(dtype, x.shape)
    stage = requantization(result, rescaled(op, x, result))
    return Prepared.of(Requantize(x.type, result, op.quantization(x).zero_point, stage))


@CIRCLE.operator("DEQUANTIZE", (*_NARROW, DType.INT2, DType.FLOAT16, DType.BFLOAT16), keeps_type=False)
def dequantize(op: Op, x: Operand) -> Prepared:
    """The real values, as float32."""
    result = TensorType(DType.FLOAT32, x.shape)
    if x.dtype.is_float:
        return Prepared(result, lambda data: data.astype(np.float32), batchable=True)
    if x.quantization and (details := x.quantization.details) and details.kind == "BlockwiseQuantization":
        return Prepared(result, _dequantize_blocks(op, x, details))
    scales, zero_points = scales_and_zero_points(op, x)
    return Prepared.of(Dequantize(x.type, result, scales, zero_points), batchable=scales.shape[:1] in ((), (1,)))


@CIRCLE.operator("FAKE_QUANT", [DType.FLOAT32])
def fake_quant(
    op: Op, x: Operand, *, min: float, max: float, num_bits: int = 8, narrow_range: bool = False
) -> Prepared:
    """Round to the 2**num_bits levels from min to max, which are first moved so that one level is zero."""
    op.require_type(2 <= num_bits <= 16, f"num_bits must be from 2 to 16, got {num_bits}")
    op.require_type(-np.inf < min < max < np.inf, f"min must be below max, got {min} and {max}")
    first, last = np.float32(narrow_range), np.float32(2**num_bits - 1)
    scale = (np.float32(max) - np.float32(min)) / (last - first)
    zero_point = round_away(np.clip(first - np.float32(min) / scale, first, last))
    low, high = (first - zero_point) * scale, (last - zero_point) * scale
    return plain(x, lambda data: round_away((data.clip(low, high) - low) * (1 / scale)) * scale + low)


def _quantize_reals(op: Op, x: Operand, result: Operand) -> Prepared:
    scales, zero_points = scales_and_zero_points(op, result)
    op.require_type(scales.all() or not op.building, f"the result {result} has the scale 0")
    if scales.min() < FAINT_SCALE:
        op.dead_scales.append(f"real values can overflow int32 at the scale {scales.min():.3g}; {AS_ON_X86}")
        bounds, offsets = result.dtype.bounds, zero_points.astype(np.int64)
        return Prepared(
            result.type,
            lambda data: np.asarray(round_to_int32(data / scales, offsets).clip(*bounds), result.dtype.numpy),
        )
    return Prepared.of(Quantize(x.type, result.type, scales, zero_points), batchable=scales.shape[:1] in ((), (1,)))


def _dequantize_blocks(op: Op, x: Operand, details: QuantizationDetails) -> Lazy:
    block = block_shape(op, x, details)
    counts = [size // length for size, length in zip(x.shape, block, strict=True)]
    scales, zero_points = (details.fields.get(name) for name in ("scales", "zero_points"))
    op.require_type(scales and scales.dtype.is_float, f"{x} has no float scales for its blocks")
    op.require_type(not zero_points or zero_points.dtype.is_integer, f"the zero points of {x} are not integers")
    for tensor in filter(None, (scales, zero_points)):
        fits = tensor.is_constant and tensor.type.size == prod(counts)
        op.require(fits, f"{x} needs a constant for each block of {list(block)}, got {tensor.type}")

    def per_block(tensor: Tensor | None) -> Array:
        shape = [size for count in counts for size in (count, 1)]
        return tensor.values().astype(np.float32).reshape(shape) if tensor else np.zeros((), np.float32)

    def make() -> Kernel:
        factors, offsets = per_block(scales), per_block(zero_points)
        split = [size for pair in zip(counts, block, strict=True) for size in pair]
        return lambda data: ((data.reshape(split) - offsets) * factors).reshape(data.shape)

    return Lazy(make)


def block_shape(op: Op, x: Operand, details: QuantizationDetails) -> Shape:
    """That of the elements that share a scale. Without one in the file, they are `block_size` along the last axis."""
    block = tuple(details.fields.get("block_shape") or (*[1] * (x.rank - 1), details.fields.get("block_size") or 0))
    divides = len(block) == x.rank and all(n > 0 and size % n == 0 for size, n in zip(x.shape, block, strict=True))
    op.require(divides, f"blocks of {list(block)} do not divide {x}")
    op.support(2 * x.rank <= MAX_RANK, f"blockwise quantization of {x.rank} axes")
    return block
