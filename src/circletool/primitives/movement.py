"""Primitives that only move elements."""

from dataclasses import dataclass

from circletool.ir import Array, TensorType
from circletool.primitives.base import Primitive, Unary


@dataclass(frozen=True, eq=False)
class Pad(Unary):
    margins: tuple[tuple[int, int], ...]
    """For each axis, how many elements go before and after."""
    value: Array


@dataclass(frozen=True, eq=False)
class Concatenate(Primitive):
    parts: tuple[TensorType, ...]
    result: TensorType
    axis: int

    @property
    def inputs(self) -> tuple[TensorType, ...]:
        return self.parts
