"""Cases that a runtime refuses or gets wrong although it has the operator for those types."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from circletool.inference.standalone import geometry_of, primitive_of
from circletool.ir import DType, Network, Operator, Tensor
from circletool.ops import CIRCLE
from circletool.ops.definition import Role
from circletool.primitives import Conv, Pool, Primitive, Window

Consequence: TypeAlias = Literal["refuses", "aborts", "asserts", "wrong results", "may abort", "differs"]
"""A kernel that asserts is right in a build with NDEBUG. Whether one may abort depends on the input values."""
Severity: TypeAlias = Literal["error", "warning"]
Verdict: TypeAlias = tuple[Severity, str, str]
"""A finding without its place: the severity, the code and the message."""

ANY_KIND = "*"
COMPARISONS = "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"
CONVOLUTIONS = "CONV_2D DEPTHWISE_CONV_2D"
LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"
_CONSEQUENCES: dict[Consequence, Verdict] = {
    "refuses": ("error", "target-refuses", "refuses"),
    "aborts": ("error", "target-aborts", "aborts on"),
    "asserts": ("error", "target-aborts", "fails an assertion on"),
    "wrong results": ("error", "target-wrong", "computes wrong results for"),
    "may abort": ("warning", "target-aborts", "aborts on"),
    "differs": ("warning", "target-differs", "gives unexpected results for"),
}
_ABSENT = Tensor("", DType.UNKNOWN, ())
_QUANTIZED = (DType.INT8, DType.UINT8, DType.INT16)


@dataclass(frozen=True)
class Use:
    """An operator, with ways to ask about it that hold for any file."""

    operator: Operator
    model: Network | None = None
    """The model that it is in. A transform has none yet, so a rule must then assume the worst."""

    def __getitem__(self, position: int) -> Tensor:
        """An input, or an empty tensor of no known type if it is absent."""
        return next(iter(self.operator.inputs[position : position + 1]), None) or _ABSENT

    def input(self, role: Role) -> Tensor:
        return CIRCLE.input(self.operator, role) or _ABSENT

    @property
    def primitive(self) -> Primitive | None:
        return primitive_of(self.operator, CIRCLE.definitions.get(self.operator.kind))

    @property
    def window(self) -> Window:
        """That of a convolution or a pool. It has no axes if the operator's shapes or options are faulty."""
        geometry = geometry_of(self.operator, CIRCLE.definitions[self.operator.kind])
        return geometry.window if isinstance(geometry, Conv | Pool) else ()

    @property
    def x(self) -> Tensor:
        return self.input("data")

    @property
    def weights(self) -> Tensor:
        return self.input("weights")

    @property
    def y(self) -> Tensor:
        return next(iter(self.operator.outputs), _ABSENT)

    @property
    def tensors(self) -> list[Tensor]:
        return [*self.operator.present_inputs, *self.operator.outputs]

    @property
    def quantized(self) -> bool:
        return self.y.dtype in _QUANTIZED

    @property
    def rank(self) -> int:
        return max((len(tensor.shape) for tensor in self.tensors), default=0)

    @property
    def broadcasts(self) -> bool:
        return self[0].shape != self[1].shape

    @property
    def rescales(self) -> bool:
        return self.quantized and self.x.quantization != self.y.quantization

    def has(self, *positions: int) -> bool:
        """Whether any of these inputs is present."""
        return any(self[position] is not _ABSENT for position in positions)

    def computed(self, *positions: int) -> bool:
        return any(self.has(position) and not self[position].is_constant for position in positions)

    def values(self, position: int) -> list[int]:
        """Those of an integer constant, and otherwise none."""
        tensor = self[position]
        return tensor.values().reshape(-1).tolist() if tensor.is_constant and tensor.dtype.is_integer else []

    def option(self, name: str, default: Any = 0) -> Any:
        return self.operator.options.get(name) or default


@dataclass(frozen=True)
class Rule:
    kinds: str
    consequence: Consequence
    what: str
    """Completes "TFLite Micro refuses ..." or the like. It is formatted with the `Use` as `u`."""
    applies: Callable[[Use], object]
    verb: str | None = None
    """Replaces the consequence's own."""
    code: str | None = None
    """Replaces the consequence's own."""

    def covers(self, operator: Operator) -> bool:
        return self.kinds == ANY_KIND or operator.kind in self.kinds.split()

    def verdict(self, title: str, use: Use) -> Verdict:
        severity, code, verb = _CONSEQUENCES[self.consequence]
        return severity, self.code or code, f"{title} {self.verb or verb} {self.what.format(u=use)}"


@dataclass(frozen=True)
class TensorRule:
    severity: Severity
    code: str
    what: str
    """Follows the target's title. It is formatted with the tensor as `t`."""
    applies: Callable[[Tensor], object]
    scope: Literal["all", "used", "inputs"] = "all"
    """Which of a graph's tensors it is for."""


def scale(tensor: Tensor) -> float:
    """NaN if it has no usable one, so that every comparison is false."""
    usable = tensor.quantization and tensor.quantization.scales.size and 0 < tensor.quantization.scale < math.inf
    return tensor.quantization.scale if usable and tensor.quantization else math.nan


def zero_points(tensor: Tensor) -> bool:
    return bool(tensor.quantization and tensor.quantization.zero_points.any())


def per_channel(tensor: Tensor) -> bool:
    return bool(tensor.quantization and tensor.quantization.per_channel)


def is_blockwise(tensor: Tensor) -> bool:
    details = tensor.quantization and tensor.quantization.details
    return bool(details and details.kind == "BlockwiseQuantization")


def has_negative_size(tensor: Tensor) -> bool:
    return min(tensor.shape, default=0) < 0


def has_int64_operand(use: Use) -> bool:
    return any(use[position].dtype is DType.INT64 for position in (1, 2, 3))


def most_axes(kinds: str, count: int) -> Rule:
    return Rule(kinds, "refuses", f"more than {count} axes", lambda use: use.rank > count)


def is_power_of_two(tensor: Tensor) -> bool:
    return bool(abs((exponent := np.log2(scale(tensor))) - np.rint(exponent)) < 0.001)


COMMON = (
    most_axes("PAD PADV2 BATCH_MATMUL", 5),
    Rule(
        "SOFTMAX",
        "may abort",
        "an 8-bit row of 512 or more values, when they are nearly equal",
        lambda u: u.y.dtype in (DType.INT8, DType.UINT8) and u.x.shape[-1:] >= (512,),
    ),
    Rule("SUB", "aborts", "int16 without a scale", lambda u: u.y.dtype is DType.INT16 and not u.y.quantization),
)
