"""Cases that a runtime refuses or gets wrong although it has the operator for those types."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from circletool.inference.standalone import geometry_of, primitive_of
from circletool.ir import DType, Operator, Tensor
from circletool.ops import CIRCLE
from circletool.ops.definition import Role
from circletool.primitives import Conv, Pool, Primitive, QuantizedBinary, Window

Consequence: TypeAlias = Literal["refuses", "aborts", "wrong results", "may abort", "differs"]
Severity: TypeAlias = Literal["error", "warning"]
Verdict: TypeAlias = tuple[Severity, str, str]
"""A finding without its place: the severity, the code and the message."""

ANY_KIND = "*"
_CONSEQUENCES: dict[Consequence, Verdict] = {
    "refuses": ("error", "target-refuses", "refuses"),
    "aborts": ("error", "target-aborts", "aborts on"),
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


def has_int64_operand(use: Use) -> bool:
    return any(use[position].dtype is DType.INT64 for position in (1, 2, 3))


def centred_int16(kinds: str) -> Rule:
    return Rule(
        kinds,
        "refuses",
        "int16 tensors with a zero point",
        lambda u: u.x.dtype is DType.INT16 and any(map(zero_points, u.tensors)),
    )


def most_axes(kinds: str, count: int) -> Rule:
    return Rule(kinds, "refuses", f"more than {count} axes", lambda use: use.rank > count)


def is_power_of_two(tensor: Tensor) -> bool:
    return bool(abs((exponent := np.log2(scale(tensor))) - np.rint(exponent)) < 0.001)


def is_unlike(tensor: Tensor, wanted: float, zero_point: int) -> bool:
    quantization = tensor.quantization
    return bool(quantization and (abs(scale(tensor) / wanted - 1) > 0.001 or quantization.zero_point != zero_point))


def _is_no_probability(use: Use) -> bool:
    if use.y.dtype is use.x.dtype is DType.INT16:
        return is_unlike(use.y, 2**-15, 0)
    return use.y.dtype is DType.INT8 and is_unlike(use.y, 2**-8, -128)


def _bias_scale_is_off(use: Use) -> bool:
    if not use.quantized or (bias := use.input("bias")) is _ABSENT or per_channel(use.weights):
        return False
    return bool(abs(scale(use.x) * scale(use.weights) - np.nan_to_num(scale(bias))) > 0.02 * scale(use.y))


def _result_is_too_fine(use: Use) -> bool:
    """QuantizeMultiplierSmallerThanOneExp checks the output multiplier."""
    primitive = use.primitive if use.quantized else None
    return isinstance(primitive, QuantizedBinary) and bool(primitive.output_stage.rescale.ratio >= 1)


def coarse_comparisons(consequence: Consequence) -> Rule:
    return Rule(
        "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL",
        consequence,
        "8-bit operands with a scale of 1 or more",
        lambda u: u.x.dtype in _QUANTIZED[:2] and (scale(u[0]) >= 1 or scale(u[1]) >= 1),
    )


COMMON = (
    most_axes("PAD PADV2 BATCH_MATMUL", 5),
    Rule("SOFTMAX LOGISTIC", "refuses", "a result whose scale and zero point do not span 0 to 1", _is_no_probability),
    Rule(
        "TANH",
        "refuses",
        "an int16 result whose scale is not 2^-15",
        lambda u: u.y.dtype is DType.INT16 and _is_no_probability(u),
    ),
    Rule(
        "LOG_SOFTMAX",
        "refuses",
        "an int8 result without the scale 1/16 and zero point 127",
        lambda u: u.y.dtype is DType.INT8 and is_unlike(u.y, 1 / 16, 127),
    ),
    Rule(
        "SOFTMAX",
        "may abort",
        "an 8-bit row of 512 or more values, when they are nearly equal",
        lambda u: u.y.dtype in _QUANTIZED[:2] and u.x.shape[-1:] >= (512,),
    ),
    Rule("ADD SUB", "aborts", "a result's scale that is so much finer than the operands'", _result_is_too_fine),
    Rule("FULLY_CONNECTED", "refuses", "a bias whose scale is not the input's times the weights'", _bias_scale_is_off),
    Rule(
        "CONCATENATION",
        "refuses",
        "int8 inputs that are quantized unlike the result",
        lambda u: u.y.dtype is DType.INT8 and any(x.quantization != u.y.quantization for x in u.tensors),
    ),
    Rule("REDUCE_MAX REDUCE_MIN", "refuses", "a result that is quantized unlike the input", lambda u: u.rescales),
    centred_int16("MUL SOFTMAX LOGISTIC TANH"),
    Rule("SUB", "aborts", "int16 without a scale", lambda u: u.y.dtype is DType.INT16 and not u.y.quantization),
)
