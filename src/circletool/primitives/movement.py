"""Primitives that only move elements. A reshape needs none: see `Prepared.reshapes`."""

from dataclasses import dataclass

from circletool.ir import Array, Shape, TensorType
from circletool.primitives.base import Primitive, Unary


@dataclass(frozen=True, eq=False)
class Slice(Unary):
    """The result has the selected elements in their order. Its shape may drop or add axes of size 1."""

    ranges: tuple[range, ...]
    """For each axis of x, the indices that are taken. A step may be negative."""


@dataclass(frozen=True, eq=False)
class Transpose(Unary):
    """Views x in `shape`, puts axis `order[i]` of that at position i, and gives it the result's shape."""

    shape: Shape
    order: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Split(Unary):
    """Cuts x along an axis into consecutive pieces. It alone has several results, of which `result` is the first."""

    results: tuple[TensorType, ...]
    """A piece of size 1 may lack the axis."""
    axis: int
    sizes: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Pad(Unary):
    margins: tuple[tuple[int, int], ...]
    """For each axis, how many elements go before and after."""
    value: Array


@dataclass(frozen=True, eq=False)
class _Join(Primitive):
    parts: tuple[TensorType, ...]
    result: TensorType
    axis: int

    @property
    def inputs(self) -> tuple[TensorType, ...]:
        return self.parts


class Concatenate(_Join):
    """Joins tensors along an axis that they have."""


class Stack(_Join):
    """Joins tensors of one shape along a new axis."""
