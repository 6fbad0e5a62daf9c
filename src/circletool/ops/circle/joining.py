"""Operators that join tensors along an axis, or cut one into several."""

from collections.abc import Callable, Sequence

import numpy as np

from circletool.ir import Array, DType, Quantization, TensorType
from circletool.numerics.fixed_point import round_to_int32
from circletool.ops import CIRCLE, Ints, Op, Operand, Prepared
from circletool.ops.circle.common.data_movement import all_non_constant, moved, note_copied, scalar
from circletool.ops.circle.common.fused import Activation
from circletool.ops.circle.common.types import ANY
from circletool.primitives import Concatenate, Split, Stack


@CIRCLE.operator("CONCATENATION", ANY, scales="same")
def concatenation(op: Op, *parts: Operand, axis: int = 0, fused_activation_function: Activation = "NONE") -> Prepared:
    """Join tensors along an axis that they have."""
    op.require_type(parts, "it has no inputs")
    first = parts[0]
    op.require_same_dtype(*parts)
    op.require_type(fused_activation_function == "NONE", f"it cannot fuse the activation {fused_activation_function}")
    result_quantization = op.output().quantization or first.quantization
    converters = [_converter(op, part, result_quantization) for part in parts]

    # The runtimes join scalars as if each had one element.
    shapes = [part.shape or (1,) for part in parts]
    axis = op.axis(axis, len(shapes[0]))
    before, after = shapes[0][:axis], shapes[0][axis + 1 :]
    for part, shape in zip(parts, shapes, strict=True):
        matches = part.rank == first.rank and (shape[:axis], shape[axis + 1 :]) == (before, after)
        op.require(matches, f"{first} and {part} differ outside axis {axis}")
    result = TensorType(first.dtype, (*before, sum(shape[axis] for shape in shapes), *after), result_quantization)

    batchable = axis > 0 and all_non_constant(*parts)
    if first.rank and not any(converters):
        return Prepared.of(Concatenate(tuple(part.type for part in parts), result, axis), batchable)

    def run(*arrays: Array) -> Array:
        pairs = zip(converters, map(np.atleast_1d, arrays), strict=True)
        return np.concatenate([convert(array) if convert else array for convert, array in pairs], axis)

    return Prepared(result, run, batchable=batchable)


def _converter(op: Op, part: Operand, target: Quantization | None) -> Callable[[Array], Array] | None:
    """The runtimes rescale uint8 (ConcatenationWithScaling), refuse to rescale int8, and copy the other types."""
    if part.quantization is None or target in (None, part.quantization):
        return None
    op.require_type(
        part.dtype is not DType.INT8,
        f"{part} has {part.quantization} and the result {target}, but int8 is not rescaled",
    )
    if part.dtype is not DType.UINT8:
        note_copied(op, part, target)
        return None
    source, target = op.quantization(part), op.quantization(Operand(part.dtype, (), target, "the result"))
    ratio = source.scales[0] * (1 / target.scales[0])
    scaled = np.arange(256, dtype=np.float32) * ratio + np.float32(-source.zero_point) * ratio
    table: Array = np.clip(round_to_int32(scaled, target.zero_point), 0, 255).astype(np.uint8)
    return table.take


@CIRCLE.operator("PACK", ANY, scales="same")
def pack(op: Op, *parts: Operand, axis: int = 0, values_count: int | None = None) -> Prepared:
    """Stack tensors of one shape along a new axis."""
    op.require_type(parts, "it has no inputs")
    op.require_type(
        values_count in (None, len(parts)), f"values_count is {values_count}, but it has {len(parts)} inputs"
    )
    first = parts[0]
    axis = op.axis(axis, first.rank + 1)
    result = moved(op, first, (*first.shape[:axis], len(parts), *first.shape[axis:]), *parts[1:])
    for part in parts:
        op.require(part.shape == first.shape, f"{first} and {part} differ in shape")
    return Prepared.of(Stack(tuple(part.type for part in parts), result, axis), axis > 0 and all_non_constant(*parts))


@CIRCLE.operator("UNPACK", ANY, results="several", scales="same")
def unpack(op: Op, x: Operand, *, axis: int = 0, num: int | None = None) -> Prepared:
    """Give each slice along an axis as a result of its own, without that axis."""
    axis = op.axis(axis, x.rank)
    count = x.shape[axis]
    op.require(num in (None, count), f"num is {num}, but axis {axis} of {x} has size {count}")
    _require_outputs(op, count)
    return _pieces(op, x, axis, [1] * count, keeps_axis=False)


@CIRCLE.operator("SPLIT", ANY, results="several", scales="same")
def split(op: Op, axis: Ints, x: Operand, *, num_splits: int) -> Prepared:
    """Cut x along an axis into pieces of equal size."""
    op.require_type(num_splits > 0, f"num_splits must be positive, got {num_splits}")
    _require_outputs(op, num_splits)
    along = op.axis(scalar(op, axis), x.rank)
    size, rest = divmod(x.shape[along], num_splits)
    op.require(not rest, f"axis {along} of {x} does not divide into {num_splits} equal pieces")
    return _pieces(op, x, along, [size] * num_splits)


@CIRCLE.operator("SPLIT_V", ANY, results="several", scales="same")
def split_v(op: Op, x: Operand, sizes: Ints, axis: Ints, *, num_splits: int | None = None) -> Prepared:
    """Cut x along an axis into pieces of the given sizes, of which one may be -1."""
    op.require_rank(sizes, 1)
    op.require(num_splits in (None, sizes.size), f"num_splits is {num_splits}, but sizes is {sizes}")
    _require_outputs(op, sizes.size)
    along, given = op.axis(scalar(op, axis), x.rank), sizes.tolist()
    rest = x.shape[along] - sum(size for size in given if size != -1)
    lengths = [rest if size == -1 else size for size in given]
    fits = given.count(-1) <= 1 and min(lengths) >= 0 and sum(lengths) == x.shape[along]
    op.require(fits, f"sizes {given} do not make up axis {along} of {x}")
    return _pieces(op, x, along, lengths)


def _require_outputs(op: Op, count: int) -> None:
    """Checked early, so that an absurd count costs nothing."""
    op.require(count > 0, "it would have no outputs")
    op.require(op.building or count == len(op.declared), f"it has {len(op.declared)} outputs, but gives {count}")


def _pieces(op: Op, x: Operand, axis: int, sizes: Sequence[int], keeps_axis: bool = True) -> Prepared:
    shapes = ((*x.shape[:axis], *[size] * keeps_axis, *x.shape[axis + 1 :]) for size in sizes)
    results = tuple(moved(op, x, shape, index=index) for index, shape in enumerate(shapes))
    return Prepared(results, Split(x.type, results[0], results, axis, tuple(sizes)), batchable=axis > 0)
