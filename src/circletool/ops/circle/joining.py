"""Operators that join tensors along an axis, or cut one into several."""

from collections.abc import Callable

import numpy as np

from circletool.ir import Array, DType, Quantization, TensorType
from circletool.numerics.fixed_point import round_away
from circletool.ops import CIRCLE, Op, Operand, Prepared
from circletool.ops.circle.fused import Activation
from circletool.ops.circle.moving import all_vary
from circletool.ops.circle.types import ANY


@CIRCLE.operator("CONCATENATION", ANY)
def concatenation(op: Op, *parts: Operand, axis: int = 0, fused_activation_function: Activation = "NONE") -> Prepared:
    """Join tensors along an axis that they have."""
    op.require_type(parts, "it has no inputs")
    first = parts[0]
    op.require_same_dtype(*parts)
    op.support(fused_activation_function == "NONE", f"the fused activation {fused_activation_function}")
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

    def run(*arrays: Array) -> Array:
        return np.concatenate([convert(array) for convert, array in zip(converters, arrays, strict=True)], axis)

    return Prepared(result, run, samplewise=axis > 0 and all_vary(*parts))


def _converter(op: Op, part: Operand, target: Quantization | None) -> Callable[[Array], Array]:
    """The runtimes rescale only uint8."""
    if part.dtype is not DType.UINT8 or part.quantization is None or target in (None, part.quantization):
        _check_copied(op, part, target)
        return np.atleast_1d
    source, target = op.quantization(part), op.quantization(Operand(part.dtype, (), target, "the result"))
    ratio = source.scales[0] * (1 / target.scales[0])
    op.require_type(np.isfinite(ratio * 256), f"the scales {source.scale:g} and {target.scale:g} are too far apart")
    scaled = np.arange(256, dtype=np.float32) * ratio + np.float32(-source.zero_point) * ratio
    table: Array = np.clip(round_away(scaled) + target.zero_point, 0, 255).astype(np.uint8)
    return lambda data: table[np.atleast_1d(data)]


def _check_copied(op: Op, part: Operand, target: Quantization | None) -> None:
    if part.dtype.is_integer and part.quantization and target and part.quantization != target:
        difference = f"{part} has {part.quantization}, but the result has {target}"
        op.require_type(part.dtype is not DType.INT8, f"{difference}; int8 is not rescaled")
        op.notes.append(f"{difference}; its stored values are copied unchanged")
