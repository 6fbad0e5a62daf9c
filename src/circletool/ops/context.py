"""`Op`: what a definition knows beyond its operands and options, and the checks that all definitions share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from circletool.backends.numpy.workspace import Workspace
from circletool.errors import InvalidModelError, UnsupportedError
from circletool.ir import Array, DType, Format, Operator, Quantization, Shape, TensorType
from circletool.numerics.fixed_point import Rescale, Rounding, is_held, ratio_in_effect
from circletool.numerics.runtimes import Arithmetic, Numerics
from circletool.ops.operands import Operand

DEAD_SCALE = 1e-20
"""Converters give a tensor that was zero throughout calibration a scale below this, such as 0 or 3e-35."""
FAINT_SCALE = 2.0**-26
"""Other converters widen an empty range to 1e-6. At such a scale, a real value of 32 overflows int32."""
AS_ON_X86 = "the result is that of the runtimes on x86-64, and another CPU's can differ"


class TypeMismatchError(InvalidModelError):
    """A fault that does not depend on shapes, so it is reported even while the shapes are unknown."""


class Subgraph(Protocol):
    """Another graph of the model, already checked. It adapts to the shapes that it is called with."""

    @property
    def inputs(self) -> Sequence[TensorType]: ...
    @property
    def outputs(self) -> Sequence[TensorType]: ...
    def __call__(self, *arrays: Array) -> list[Array]: ...
    def result_shapes(self, shapes: tuple[Shape, ...]) -> list[Shape | None]:
        """For arguments of these shapes, with None for a result whose shape depends on the data."""


class Host(Protocol):
    """The interpreter, as far as definitions and their kernels may use it."""

    format: Format
    numerics: Numerics
    tosa_version: tuple[int, int]
    workspace: Workspace
    resources: dict[Any, Any]
    """State outside tensors, such as resource variables. Replace an entry, never change it: a failed run is undone."""

    def subgraph(self, key: int | str) -> Subgraph: ...
    def count_iteration(self) -> None:
        """Call this on each iteration of a loop; it raises once the run is past its limit."""


@dataclass(frozen=True, slots=True)
class Declared:
    """What the file says of an output. A builder's user may leave any of it to inference."""

    dtype: DType | None = None
    shape: Shape | None = None
    quantization: Quantization | None = None


@dataclass(slots=True)
class Op:
    host: Host
    declared: Sequence[Declared]
    building: bool = False
    """True when called by the builder, so that outputs take their defaults where nothing is declared."""
    intermediates: Sequence[TensorType] = ()
    operator: Operator | None = None
    """The operator itself, once there is one; it can key state in `host.resources`."""
    notes: list[str] = field(default_factory=list)
    """Oddities that do not stop the operator from running; `verify` reports them."""
    dead_scales: list[str] = field(default_factory=list)
    """Scales that only a tensor without information gets. Both `verify` and a run warn of them."""
    arithmetic: Arithmetic = field(init=False)
    """How the chosen runtime computes this operator on these types."""

    def rescale(
        self,
        scale: ArrayLike,
        to_scale: float = 1.0,
        *,
        wide: bool = False,
        divisor: int = 1,
        per_channel: bool = False,
    ) -> Rescale:
        """From integers at `scale` to integers at `to_scale`. `wide` is for a 64-bit accumulator."""
        rounding = self.arithmetic.rounding
        rounding = Rounding.WIDE if wide and rounding is Rounding.DOUBLE else rounding
        with np.errstate(all="ignore"):
            ratio = self.arithmetic.ratio(scale, to_scale, per_channel=per_channel)
        if not (held := is_held(ratio, rounding)).all():
            fault = f"its scales give the ratio {ratio[~held].flat[0]:.3g}, which no multiplier holds"
            self.dead_scales.append(f"{fault}; {AS_ON_X86}")
            ratio = np.where(held, ratio, ratio_in_effect(ratio, rounding))
        return Rescale(ratio, rounding, divisor)

    def require(self, condition: object, fault: str) -> None:
        """A rule on shapes, values or options."""
        if not condition:
            raise InvalidModelError(fault)

    def require_type(self, condition: object, fault: str) -> None:
        """A rule on element types, quantization, or anything else that does not depend on shapes."""
        if not condition:
            raise TypeMismatchError(fault)

    def support(self, condition: object, what: str) -> None:
        """A valid case that we do not compute."""
        if not condition:
            raise UnsupportedError(f"{what} is not supported")

    def require_defined(self, condition: object, what: str) -> None:
        """Scales that overflow the runtimes' kernel, whose result then depends on the compiler or on stale memory."""
        if not condition:
            raise UnsupportedError(f"{what}, so the runtimes' result is undefined; give the tensor a usable scale")

    def require_dtype(self, x: Operand, *dtypes: DType) -> None:
        if x.dtype not in dtypes:
            raise TypeMismatchError(f"{x.name} must be {' or '.join(dtypes)}, got {x}")

    def require_same_dtype(self, first: Operand, *others: Operand) -> None:
        for other in others:
            if other.dtype is not first.dtype:
                raise TypeMismatchError(f"the operands differ in type: {first} and {other}")

    def require_rank(self, x: Operand, *ranks: int) -> None:
        if x.rank not in ranks:
            raise InvalidModelError(f"{x.name} must have rank {' or '.join(map(str, ranks))}, got {x}")

    def require_shape(self, x: Operand, shape: Sequence[int]) -> None:
        self.require(x.shape == tuple(shape), f"{x.name} must have shape {list(shape)}, got {x}")

    def axis(self, axis: int, rank: int) -> int:
        """`axis` counted from the front."""
        self.require(-rank <= axis < rank, f"axis {axis} is out of range for rank {rank}")
        return axis % rank

    def broadcast(self, *operands: TensorType) -> Shape:
        try:
            return np.broadcast_shapes(*(x.shape for x in operands))
        except ValueError:
            raise InvalidModelError(f"{' and '.join(map(str, operands))} do not broadcast") from None

    def output(self, index: int = 0) -> Declared:
        return self.declared[index] if index < len(self.declared) else Declared()

    def output_dtype(self, default: DType | None = None, index: int = 0) -> DType:
        """For operators whose result type is the model's choice."""
        if dtype := self.output(index).dtype or default:
            return dtype
        raise TypeMismatchError("the result's type cannot be inferred; give its dtype")

    def quantized_output(
        self, dtype: DType, shape: Sequence[int], default: Quantization | None = None, index: int = 0
    ) -> TensorType:
        """A result with one scale. `default` is what the operator's rule on scales demands, if it has one."""
        quantization = self.output(index).quantization or (default if self.building else None)
        self.require_type(
            quantization is not None or not self.building,
            f"the {dtype} result has no quantization; pass quantization=Quantization(scale, zero_point)",
        )
        result = Operand(dtype, tuple(shape), quantization, "the result")
        self.quantization(result)
        return result.type

    def quantization(self, x: TensorType) -> Quantization:
        """The one scale and zero point that `x` must have."""
        quantization = self._complete_quantization(x)
        self.require_type(not quantization.per_channel, f"{_named(x)} must have one scale, not one per channel")
        if quantization.scale < DEAD_SCALE:
            fault = f"{_named(x)} has the scale {quantization.scale:.3g}"
            self.require_type(quantization.scale > 0 or not self.building, fault)
            self.dead_scales.insert(0, f"{fault}, so all of its values stand for zero")
        return quantization

    def channel_quantization(self, x: TensorType, axis: int) -> tuple[Array, Array]:
        """A float64 scale and a zero point for each index of `axis`, though `x` may store only one."""
        quantization, channels = self._complete_quantization(x), x.shape[axis]
        count, axis = quantization.scales.size, axis % x.rank
        self.require_type(count in (1, channels), f"{_named(x)} needs 1 or {channels} scales, but has {count}")
        if count > 1 and x.rank > 1 and quantization.axis != axis:
            self.notes.append(f"{_named(x)} has quantized_dimension {quantization.axis}; the runtimes use axis {axis}")
        scales = np.broadcast_to(quantization.scales.astype(np.float64), channels)
        return scales, np.broadcast_to(quantization.zero_points, channels)

    def _complete_quantization(self, x: TensorType) -> Quantization:
        quantization = x.quantization
        if quantization is None:
            raise TypeMismatchError(f"{_named(x)} has no quantization")
        self.support(
            quantization.details is None, f"{quantization.details and quantization.details.kind} on {_named(x)}"
        )
        scales, zero_points = quantization.scales, quantization.zero_points
        self.require_type(
            scales.size and zero_points.size in (1, scales.size),
            f"{_named(x)} has {scales.size} scales but {zero_points.size} zero points",
        )
        self.require_type(
            (np.isfinite(scales) & (scales >= 0)).all(), f"{_named(x)} has a negative or non-finite scale"
        )
        if x.dtype.is_integer:
            low, high = x.dtype.bounds
            fits = low <= int(zero_points.min()) and int(zero_points.max()) <= high
            self.require_type(fits, f"{_named(x)} has a zero point outside its type")
        return quantization


def _named(x: TensorType) -> str:
    return f"{x.name} {x}" if isinstance(x, Operand) else str(x)
