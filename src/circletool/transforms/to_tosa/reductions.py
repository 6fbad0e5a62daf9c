"""Reductions, and the float operators that divide by a norm."""

from collections.abc import Iterable
from math import prod

from circletool.ir import DType, Tensor
from circletool.ops.circle.common.fused import real_range
from circletool.primitives import Clamp, Reduce
from circletool.transforms.emitting import NoEquivalentError
from circletool.transforms.to_tosa.emitter import Emitter
from circletool.transforms.to_tosa.fixed_point import Span, centered, note_overflow, requantized
from circletool.transforms.to_tosa.floats import divide, product, square, square_root
from circletool.transforms.to_tosa.rules import Source, operator_rule, primitive_rule


def reduced(emit: Emitter, operation: str, x: Tensor, axes: Iterable[int] = (-1,)) -> Tensor:
    """The axes stay, with size 1."""
    for axis in axes:
        x = emit(f"REDUCE_{operation.upper()}", x, axis=axis % len(x.shape)) if x.shape[axis] > 1 else x
    return x


def _mean(emit: Emitter, x: Tensor, axes: Iterable[int] = (-1,)) -> Tensor:
    total = reduced(emit, "sum", x, axes)
    return emit.map("MUL", total, prod(total.shape) / prod(x.shape))


@primitive_rule
def reduce(emit: Emitter, reduction: Reduce, x: Tensor) -> Tensor:
    operation, axes, stage = reduction.operation, reduction.axes, reduction.output_stage
    if x.dtype is DType.BOOL:
        return reduced(emit, "any" if operation in ("any", "sum", "max") else "all", x, axes)
    if x.dtype.is_float or operation not in ("sum", "mean"):
        return _mean(emit, x, axes) if operation == "mean" else reduced(emit, operation, x, axes)
    note_overflow(emit, span := Span.of(x.dtype, reduction.input_zero_point).times(reduction.count))
    total = reduced(emit, "sum", centered(emit, x, reduction.input_zero_point), axes)
    if stage:
        return requantized(emit, total, stage, span)
    return emit.map("INTDIV", total, reduction.count) if operation == "mean" else total


@operator_rule("ARG_MAX ARG_MIN")
def arg_max_or_min(emit: Emitter, source: Source, x: Tensor, axis: Tensor) -> Tensor:
    if source.result.dtype is DType.INT64:
        emit.differences.add("by being int32, not int64")
    if source.kind == "ARG_MIN":
        x = emit("NEGATE" if x.dtype.is_float else "BITWISE_NOT", x)
    return emit("ARGMAX", x, axis=axis.values().item() % len(x.shape))


@operator_rule("L2_NORMALIZATION")
def l2_normalization(emit: Emitter, source: Source, x: Tensor) -> Tensor:
    if x.dtype.is_integer:
        raise NoEquivalentError(f"on {x.dtype}")
    length = square_root(emit, reduced(emit, "sum", square(emit, x)))
    return divide(emit, x, emit.map("MAXIMUM", length, 1e-6))


def _normalized(emit: Emitter, source: Source, x: Tensor, axes: Iterable[int], gamma: Tensor) -> Tensor:
    power = emit.map("ADD", _mean(emit, square(emit, x), axes), source.options["epsilon"])
    return product(emit, x, emit("RSQRT", power), gamma)


@operator_rule("RMS_NORM")
def rms_norm(emit: Emitter, source: Source, x: Tensor, gamma: Tensor) -> Tensor:
    return _normalized(emit, source, x, [-1], emit.reshape(gamma, [gamma.type.size]))


@operator_rule("INSTANCE_NORM")
def instance_norm(emit: Emitter, source: Source, x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
    axes, after = ((1, 2), ()) if len(x.shape) == 4 else ((2,), (1,))
    gamma, beta = (emit.reshape(parameter, (parameter.type.size, *after)) for parameter in (gamma, beta))
    y = emit.map("ADD", _normalized(emit, source, emit("SUB", x, _mean(emit, x, axes)), axes, gamma), beta)
    return emit.clamp(y, Clamp(*real_range(source.options["fused_activation_function"])))
