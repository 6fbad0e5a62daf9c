"""Quantization that is legal, but ruins a model's results."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from circletool.inference.operators import Bound
from circletool.ir import Array, DType, Operator, Tensor, TensorType
from circletool.primitives import AveragePool, MatMul, Primitive, Reduce, Requantization, Weighted
from circletool.primitives.windows import element_counts
from circletool.transforms.quantize.schemes import FEWEST_LEVELS, LEAST_HUGE

Fault: TypeAlias = tuple[str, str]
"""A warning's code and message."""

_QUANTIZED = (DType.INT8, DType.UINT8, DType.INT16)
_WIDEST_RANGE = 1e8
"""Of real values. A mask of -1e9 gives more, and no healthy model that we know comes near."""
_KEEP_THE_RANGE = ("QUANTIZE", "RESHAPE", "TRANSPOSE", "SQUEEZE", "EXPAND_DIMS", "SLICE", "STRIDED_SLICE")
_FIXED_RANGES = {"LOGISTIC": 1.0, "SOFTMAX": 1.0, "TANH": 2.0}
_ELEMENTS_AT_ONCE = 2**22


def operator_faults(bound: Bound, writers: dict[Tensor, Operator]) -> Iterator[Fault]:
    """Raises CircletoolError if weights cannot be read."""
    operator, primitive = bound.operator, bound.primitive
    if primitive:
        yield from _accumulator_faults(primitive)
    if operator.kind in ("CONCATENATION", "PACK"):
        yield from _squeezed_ranges(operator, writers, "make it an output of its own, or bring the inputs to one range")
    if operator.kind == "ADD" and any(map(_is_mask, operator.present_inputs)):
        yield from _squeezed_ranges(operator, writers, "a mask has set that scale, which `circletool quantize` avoids")


def absurd_scale(tensor: Tensor) -> str | None:
    if (width := _range(tensor)) and width > _WIDEST_RANGE and tensor.quantization:
        scale = tensor.quantization.scale
        return f"its scale {scale:.3g} rounds all ordinary values to zero; a mask or a padding value may have set it"
    return None


def _range(tensor: Tensor) -> float | None:
    """The width of the real values that a tensor with one scale can hold."""
    quantization = tensor.quantization
    if tensor.dtype in _QUANTIZED and quantization and quantization.scales.size == 1 and quantization.scale > 0:
        return quantization.scale * ((1 << tensor.dtype.bits) - 1)
    return None


def _is_mask(tensor: Tensor) -> bool:
    """Whether its range is huge, and holds nothing above zero."""
    if not (width := _range(tensor)) or not tensor.quantization:
        return False
    return LEAST_HUGE <= width <= _WIDEST_RANGE and tensor.quantization.zero_point == tensor.dtype.bounds[1]


def _squeezed_ranges(operator: Operator, writers: dict[Tensor, Operator], remedy: str) -> Iterator[Fault]:
    result = next(iter(operator.outputs), None)
    if not (result and result.quantization and _range(result)):
        return
    scale = result.quantization.scale
    for position, tensor in enumerate(operator.present_inputs):
        width = _narrowest_range(tensor, writers)
        # A dead tensor has no values to lose.
        if 1e-4 < width < (FEWEST_LEVELS - 1) * scale:
            yield (
                "squeezed-range",
                f"input {position} has a range of {width:.3g}, of which the result's scale {scale:.3g} leaves "
                f"{int(width / scale) + 1} of {2**result.dtype.bits:,} levels; {remedy}",
            )


def _narrowest_range(tensor: Tensor, writers: dict[Tensor, Operator]) -> float:
    """Follows the tensor back through operators that only move or requantize values."""
    width, seen = np.inf, set()
    while tensor not in seen:
        seen.add(tensor)
        writer = writers.get(tensor)
        width = min(width, _range(tensor) or np.inf, _FIXED_RANGES.get(writer.kind if writer else "", np.inf))
        if writer and writer.kind == "MUL" and all((_range(x) or np.inf) <= 1 for x in writer.present_inputs):
            width = min(width, 1.0)  # A product of probabilities, such as a detector's objectness and class score.
        if writer and writer.kind in _KEEP_THE_RANGE and writer.present_inputs:
            tensor = writer.present_inputs[0]
    return width


def _accumulator_faults(primitive: Primitive) -> Iterator[Fault]:
    if isinstance(primitive, AveragePool) and primitive.x.dtype in _QUANTIZED:
        count = int(element_counts(primitive.window).max(initial=0))
        yield from _overflow(count * (_magnitude(primitive.x, 0) + 0.5), f"a window of {count:,} values")
    if not isinstance(primitive, Weighted | MatMul | Reduce):
        return
    stage = primitive.output_stage
    if not isinstance(stage, Requantization):
        return
    if isinstance(primitive, Weighted):
        yield from _weighted_faults(primitive, stage)
    elif isinstance(primitive, Reduce):
        largest = primitive.count * _magnitude(primitive.x, primitive.input_zero_point)
        yield from _overflow(largest, f"a sum of {primitive.count:,} values")
    elif stage.accumulator_bits == 32:
        product = _magnitude(primitive.a, primitive.zero_points[0]) * _magnitude(primitive.b, primitive.zero_points[1])
        yield from _overflow(primitive.depth * product, f"a sum of {primitive.depth:,} products")


def _weighted_faults(layer: Weighted, stage: Requantization) -> Iterator[Fault]:
    exact_bias = layer.filter.bias()
    bias = exact_bias.astype(np.float64)
    if (saturated := np.flatnonzero(np.abs(bias) >= np.iinfo(exact_bias.dtype).max)).size:
        yield (
            "saturated-bias",
            f"the bias is saturated in {saturated.size} of {bias.size} channels, first in {saturated[0]}, so "
            "it is wrong and the accumulator can wrap; give those channels' weights a larger scale",
        )
        return
    if stage.accumulator_bits > 32:
        return
    weight = 2.0**layer.filter.dtype.bits
    if np.abs(bias).max() + layer.filter.depth * weight * _magnitude(layer.x, layer.input_zero_point) >= 2**31:
        bounds = _accumulator_bounds(layer, bias)
        yield from _overflow(bounds.max(), f"channel {bounds.argmax()}")


def _accumulator_bounds(layer: Weighted, bias: Array) -> Array:
    """For each channel, the largest magnitude that any input gives."""
    weights, zero_points = layer.filter.read(), np.broadcast_to(layer.filter.zero_points, bias.shape)
    positive, negative = np.zeros((2, bias.size))
    step = max(_ELEMENTS_AT_ONCE // layer.filter.depth, 1)
    for part in (slice(start, start + step) for start in range(0, bias.size, step)):
        rows = weights[part].reshape(-1, layer.filter.depth) - zero_points[part, None]
        positive[part], negative[part] = rows.clip(0, None).sum(1), rows.clip(None, 0).sum(1)
    low, high = (end - layer.input_zero_point for end in layer.x.dtype.bounds)
    return np.asarray(np.maximum(bias + positive * high + negative * low, -bias - positive * low - negative * high))


def _magnitude(x: TensorType, zero_point: int) -> int:
    return max(abs(end - zero_point) for end in x.dtype.bounds)


def _overflow(largest: float, where: str) -> Iterator[Fault]:
    if largest > 2**31:
        yield (
            "accumulator-overflow",
            f"the runtimes' 32-bit accumulator can overflow: {where} can reach {largest / 2**31:.3g} times its limit",
        )
