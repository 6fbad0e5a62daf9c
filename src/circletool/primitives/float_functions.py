"""Functions of one float."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from circletool.primitives.base import Unary

FunctionName: TypeAlias = Literal[
    "abs",
    "ceil",
    "cos",
    "elu",
    "exp",
    "floor",
    "gelu",
    "hard_swish",
    "leaky_relu",
    "log",
    "logistic",
    "negate",
    "round",
    "rsqrt",
    "sin",
    "sqrt",
    "square",
    "tanh",
    "tanh_gelu",
]


@dataclass(frozen=True, eq=False)
class FloatFunction(Unary):
    """Element by element, computed in float32. "round" takes ties to even."""

    name: FunctionName
    alpha: float = 0.0
    """The slope of "leaky_relu" below zero."""
