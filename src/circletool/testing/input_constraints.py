"""Constraints on a random input, derived from the operators that consume it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, islice

import numpy as np
from numpy.typing import ArrayLike

from circletool.ir import Array, Graph, Operator, Shape, Tensor


@dataclass
class Constraints:
    exact: Array | None = None
    """The values that give the declared output shape, or that are valid whatever the other operands hold."""
    index_bound: Array | None = None
    """The exclusive upper bound of an index; it may differ along the last axis."""
    distinct: bool = False
    positive: bool = False
    few_values: bool = False
    """Draw from only a few values, so that a comparison sees equal operands too."""
    real_range: tuple[float, float] | None = None
    """The range of real values that exercises the consumer's whole behaviour, such as both clamps of RELU6."""
    integer_ranges: list[tuple[Array, Array]] = field(default_factory=list)
    """For each consumer, the lowest and highest integer with a defined result; they may differ along the last axis."""


def constraints_of(tensor: Tensor, graph: Graph, is_tosa: bool) -> Constraints:
    """What the consumers of `tensor` require of it, including those behind a RESHAPE, a CAST or the like."""
    constraints, aliases = Constraints(), {tensor}
    for operator in graph.operators:
        for position, operand in enumerate(operator.inputs):
            if operand in aliases:
                _constrain(constraints, operator, position, is_tosa, is_direct=operand is tensor)
                if position == 0 and operator.kind in _PASS_THROUGH:
                    aliases.update(operator.outputs)
    return constraints


def _constrain(constraints: Constraints, operator: Operator, position: int, is_tosa: bool, is_direct: bool) -> None:
    kind, key = operator.kind, (operator.kind, position)
    constraints.positive |= key in _POSITIVE
    constraints.few_values |= kind in _COMPARISONS
    constraints.distinct |= key in _DISTINCT
    if kind == "QUANTIZE" and (result := operator.outputs[0]).quantization and result.dtype.is_integer:
        low, high = ((end - result.quantization.zero_point) * result.quantization.scale for end in result.dtype.bounds)
        constraints.real_range = constraints.real_range or (low, high)
    elif kind in _REAL_BOUNDS:
        constraints.real_range = constraints.real_range or (-_REAL_BOUNDS[kind], _REAL_BOUNDS[kind])
    shapes = [tensor.shape if tensor else () for tensor in operator.inputs]
    try:
        if key == ("RESCALE", 0):
            constraints.integer_ranges += _valid_rescale_inputs(operator, per_channel=is_direct)
        elif (rule := (_TOSA_EXACT if is_tosa else _EXACT).get(key)) and constraints.exact is None:
            constraints.exact = np.array(rule(operator, shapes, operator.outputs[0].shape), np.int64)
        elif rule := (_TOSA_INDEX_BOUNDS if is_tosa else _INDEX_BOUNDS).get(key):
            count = np.array(rule(operator, shapes, operator.outputs[0].shape), np.int64)
            constraints.index_bound = (
                count if constraints.index_bound is None else np.minimum(count, constraints.index_bound)
            )
    except (LookupError, ValueError, ArithmeticError):
        # The declared shapes are stale or wrong, so they say nothing about the values.
        return


def _valid_rescale_inputs(operator: Operator, per_channel: bool) -> Iterator[tuple[Array, Array]]:
    """With a 32-bit multiplier, TOSA defines the result only within 2**(shift - 1) of the zero point."""
    x, _, shift, zero_point, *_ = *operator.inputs, None, None, None
    if not (x and x.dtype.is_integer and shift and shift.is_constant and operator.options.get("scale32", True)):
        return
    zero = int(zero_point.values().sum()) if zero_point and zero_point.is_constant else 0
    low, high = x.dtype.bounds
    if operator.options.get("input_unsigned"):
        low, high, zero = 0, high - low, zero % (high - low + 1)
    half = 1 << (shift.values().astype(np.int64).clip(2, 62) - 1)
    half = half if per_channel and half.shape == x.shape[-1:] else half.min()
    yield np.maximum(zero - half, low), np.minimum(zero + half - 1, high)


def _reduced_axes(_: Operator, shapes: Sequence[Shape], result: Shape) -> Sequence[int]:
    x, count = shapes[0], int(np.prod(shapes[1]))
    for axes in islice(combinations(reversed(range(len(x))), count), 1000):
        kept = tuple(1 if axis in axes else size for axis, size in enumerate(x))
        if result in (kept, tuple(size for axis, size in enumerate(x) if axis not in axes)):
            return axes[::-1]
    raise ValueError


def _changed_axis(before: Shape, after: Shape) -> int:
    return next((axis for axis, size in enumerate(before) if size != after[axis]), len(before) * (before != after))


def _permutation(_: Operator, shapes: Sequence[Shape], result: Shape) -> Sequence[int]:
    sizes: list[int | None] = [*reversed(shapes[0])]
    order = []
    for size in result:
        sizes[(found := sizes.index(size))] = None
        order.append(len(sizes) - 1 - found)
    return order


def _before_and_after(totals: Array) -> Array:
    return np.stack([totals // 2, totals - totals // 2], axis=-1)


def _block(operator: Operator, batched: Shape, spatial: Shape) -> Array:
    """The block shape of SPACE_TO_BATCH_ND or its inverse; `batched` is the side with the larger batch."""
    if (given := operator.inputs[1]) and given.is_constant:
        return given.values()
    factor, axes = batched[0] // spatial[0], len(spatial) - 2
    if axes == 1:
        return np.array([factor])
    least = max(-(-spatial[1] // batched[1]), 1)
    height = next((size for size in range(least, min(factor, 4096) + 1) if factor % size == 0), 1)
    return np.array([height, factor // height])


def _paddings(operator: Operator, batched: Shape, spatial: Shape) -> Array:
    return _before_and_after(np.array(batched[1:-1]) * _block(operator, batched, spatial) - spatial[1:-1])


def _slice_ends(_: Operator, shapes: Sequence[Shape], result: Shape) -> Shape:
    return result if len(result) == len(shapes[0]) else shapes[0]


def _split_sizes(operator: Operator, shapes: Sequence[Shape], result: Shape) -> Sequence[int]:
    return [part.shape[_changed_axis(shapes[0], result)] for part in operator.outputs]


_Rule = Callable[[Operator, Sequence[Shape], Shape], ArrayLike]
"""A rule takes an operator, the shapes of its inputs and the shape of its first output."""


def _each(kinds: str, position: int, rule: _Rule) -> dict[tuple[str, int], _Rule]:
    return {(kind, position): rule for kind in kinds.split()}


_EXACT: dict[tuple[str, int], _Rule] = {
    **_each("FILL TRANSPOSE_CONV CONV_3D_TRANSPOSE RANDOM_UNIFORM RANDOM_STANDARD_NORMAL", 0, lambda _, x, y: y),
    **_each("RESHAPE BROADCAST_TO SPARSE_TO_DENSE", 1, lambda _, x, y: y),
    **_each("SLICE SCATTER_ND", 2, lambda _, x, y: y),
    **_each("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", 1, lambda _, x, y: y[1:3]),
    **_each("PAD PADV2 MIRROR_PAD", 1, lambda _, x, y: _before_and_after(np.subtract(y, x[0]))),
    **_each("ARG_MAX ARG_MIN MEAN SUM", 1, _reduced_axes),
    **_each("REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD", 1, _reduced_axes),
    **_each("CUMSUM REVERSE_V2", 1, lambda _, x, y: np.arange(len(y))[-int(np.prod(x[1])) :]),
    **_each("TOPK_V2 MULTINOMIAL", 1, lambda _, x, y: y[-1]),
    **_each("UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD", 2, lambda _, x, y: y[0]),
    **_each("UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN", 2, lambda _, x, y: y[0]),
    ("BATCH_TO_SPACE_ND", 1): lambda operator, x, y: _block(operator, x[0], y),
    ("BATCH_TO_SPACE_ND", 2): lambda operator, x, y: _paddings(operator, x[0], y),
    ("EXPAND_DIMS", 1): lambda _, x, y: _changed_axis(x[0], y),
    ("ONE_HOT", 1): lambda operator, x, y: y[operator.options["axis"]],
    ("RANGE", 0): lambda _, x, y: 0,
    ("RANGE", 1): lambda _, x, y: y[0],
    ("RANGE", 2): lambda _, x, y: 1,
    ("SEGMENT_SUM", 1): lambda _, x, y: np.arange(1, x[1][0] + 1) * (y[0] - 1) // max(x[1][0], 1),
    ("SLICE", 1): lambda _, x, y: np.subtract(x[0], y) // 2,
    ("SPACE_TO_BATCH_ND", 1): lambda operator, x, y: _block(operator, y, x[0]),
    ("SPACE_TO_BATCH_ND", 2): lambda operator, x, y: _paddings(operator, y, x[0]),
    ("SPLIT", 0): lambda _, x, y: _changed_axis(x[1], y),
    ("SPLIT_V", 1): _split_sizes,
    ("SPLIT_V", 2): lambda _, x, y: _changed_axis(x[0], y),
    ("STRIDED_SLICE", 1): lambda _, x, y: [0] * len(x[0]),
    ("STRIDED_SLICE", 2): _slice_ends,
    ("STRIDED_SLICE", 3): lambda _, x, y: [1] * len(x[0]),
    ("TILE", 1): lambda _, x, y: [after // before for before, after in zip(x[0], y, strict=True)],
    ("TRANSPOSE", 1): _permutation,
}
_TOSA_EXACT: dict[tuple[str, int], _Rule] = {
    ("RESCALE", 1): lambda _, x, y: np.broadcast_to(2**14, x[1]),
    ("RESCALE", 2): lambda _, x, y: np.broadcast_to(17, x[2]),
    ("RESCALE", 3): lambda _, x, y: 0,
    ("RESCALE", 4): lambda _, x, y: 0,
}
_INDEX_BOUNDS: dict[tuple[str, int], _Rule] = {
    **_each("UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD", 1, lambda _, x, y: y[0]),
    **_each("UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN", 1, lambda _, x, y: y[0]),
    **_each("SCATTER_ND SPARSE_TO_DENSE", 0, lambda _, x, y: y[: x[0][-1]] if len(x[0]) > 1 else y[0]),
    ("DYNAMIC_UPDATE_SLICE", 2): lambda _, x, y: np.subtract(x[0], x[1]) + 1,
    ("EMBEDDING_LOOKUP", 0): lambda _, x, y: x[1][0],
    ("GATHER", 1): lambda operator, x, y: x[0][operator.options.get("axis", 0)],
    ("GATHER_ND", 1): lambda _, x, y: x[0][: x[1][-1]],
    ("ONE_HOT", 0): lambda operator, x, y: y[operator.options["axis"]],
    ("REVERSE_SEQUENCE", 1): lambda operator, x, y: y[operator.options["seq_dim"]] + 1,
    ("RIGHT_SHIFT", 1): lambda _, x, y: 8,
}
_TOSA_INDEX_BOUNDS: dict[tuple[str, int], _Rule] = {
    **_each("GATHER SCATTER", 1, lambda _, x, y: x[0][1]),
    **_each("ARITHMETIC_RIGHT_SHIFT LOGICAL_LEFT_SHIFT LOGICAL_RIGHT_SHIFT", 1, lambda _, x, y: 8),
}
_DISTINCT = {("SCATTER", 1), ("SPARSE_TO_DENSE", 0)}
_POSITIVE = {
    *((kind, 0) for kind in ("LOG", "POW", "RECIPROCAL", "RSQRT", "SQRT")),
    *((kind, 1) for kind in ("DIV", "FLOOR_DIV", "FLOOR_MOD", "INTDIV")),
}
_COMPARISONS = {"EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "UNIQUE"}
_REAL_BOUNDS = {
    **dict.fromkeys(("CAST", "CEIL", "FLOOR", "FLOOR_DIV", "FLOOR_MOD", "HARD_SWISH", "RELU6", "ROUND"), 8.0),
    **dict.fromkeys(("COS", "ELU", "GELU", "LOGISTIC", "LOG_SOFTMAX", "SIGMOID", "SIN", "SOFTMAX"), 4.0),
    **dict.fromkeys(("ERF", "EXP", "LOG", "RELU_0_TO_1", "RELU_N1_TO_1", "RSQRT", "SQRT", "TANH"), 2.0),
}
_PASS_THROUGH = {"CAST", "DEQUANTIZE", "EXPAND_DIMS", "IDENTITY", "QUANTIZE", "RESHAPE", "SQUEEZE", "TRANSPOSE"}
