"""What a dimension rule works with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import zip_longest
from typing import Literal, TypeAlias

import numpy as np

from circletool.ir import Array, Shape
from circletool.ops.operands import Operand, ValueNeededError

STATIC, UNNAMED = 0, -1
"""Symbols. Dynamic sizes with the same positive symbol are equal in every run; nothing is known of an unnamed one."""


class Dim:
    """A dimension, or an integer that may be computed from dimensions."""

    def __init__(self, stored: int = 1, symbol: int = STATIC) -> None:
        self.stored, self.symbol, self.dynamic = stored, symbol, symbol != STATIC
        self.size = max(stored, 1) if self.dynamic else stored
        """What the definition is prepared for if it refuses `stored`, which is often a placeholder."""

    def fit(self, size: int) -> None:
        if self.dynamic:
            self.size = size


Dims: TypeAlias = list[Dim]
ValueFlow: TypeAlias = Literal["mixed", "moved", "elementwise", "sizes", "static"]


@dataclass(frozen=True, eq=False)
class Symbolic:
    """An operand at its stored sizes, with a symbol for each axis and, if some depend on sizes, for each value."""

    operand: Operand
    symbols: Shape
    value_symbols: Array | None = None

    @property
    def varies(self) -> bool:
        return any(self.symbols) or self.value_symbols is not None

    @cached_property
    def dims(self) -> Dims:
        return list(map(Dim, self.operand.shape, self.symbols))

    @cached_property
    def values(self) -> Dims:
        if any(self.symbols):
            raise ValueNeededError(self.operand.name)
        values = self.operand.value.reshape(-1).tolist()
        symbols = [STATIC] * len(values) if self.value_symbols is None else self.value_symbols.reshape(-1).tolist()
        return list(map(Dim, values, symbols))

    @property
    def ints(self) -> list[int]:
        """The values, which must be the same for all sizes."""
        if self.varies:
            raise ValueNeededError(self.operand.name)
        return [value.stored for value in self.values]

    def fitted(self) -> Operand:
        """The operand at the sizes that the rule has chosen."""
        x, shape = self.operand, tuple(dim.size for dim in self.dims)
        read = x.read if shape == x.shape else None
        if self.value_symbols is not None and "values" in vars(self):
            read = partial(np.reshape, np.array([value.size for value in self.values], x.dtype.numpy), shape)
        return Operand(x.dtype, shape, x.quantization, read=read)


@dataclass(frozen=True)
class DimensionRule:
    function: Callable[..., Dims | tuple[Dims, ...] | None]
    """From the inputs, as `Symbolic`, and the options to the dimensions of all results, or a tuple with those of each.

    Only their symbols count, as the definition computes the sizes. None proves nothing. The function also calls `fit`
    on the inputs' dimensions, with sizes that the definition accepts.
    """
    values: ValueFlow = "mixed"
    """How values that depend on sizes reach the result; "moved" copies those of the main or the variadic input."""
    decisive: bool = False
    """If the definition refuses the sizes that the function chose, it refuses all sizes."""


def rule(
    values: ValueFlow = "mixed", *, decisive: bool = False
) -> Callable[[Callable[..., Dims | tuple[Dims, ...] | None]], DimensionRule]:
    return partial(DimensionRule, values=values, decisive=decisive)


def derived(*dims: Dim) -> Dim:
    """A dimension that is computed from these, and so is dynamic if any of them is."""
    return Dim(symbol=UNNAMED if any(dim.dynamic for dim in dims) else STATIC)


def agreed(*dims: Dim) -> Dim:
    """One of several dimensions that must be equal, static if possible. The others are fitted to it."""
    chosen = min(dims, key=lambda dim: dim.dynamic)
    for dim in dims:
        dim.fit(chosen.size)
    return chosen


def broadcasted(*shapes: Sequence[Dim]) -> Dims:
    result = []
    for column in zip_longest(*map(reversed, shapes), fillvalue=Dim()):
        dims = [dim for dim in column if dim.dynamic or dim.size != 1] or [Dim()]
        for dim in dims:
            dim.fit(1)
        chosen = agreed(*dims)
        result.append(derived(chosen) if any(dim.symbol != chosen.symbol for dim in dims) else chosen)
    return result[::-1]


def replaced(dims: Dims, axis: int, *new: Dim) -> Dims:
    axis = range(len(dims))[axis]
    return [*dims[:axis], *new, *dims[axis + 1 :]]


def inserted(dims: Dims, axis: int, new: Dim) -> Dims:
    axis = range(len(dims) + 1)[axis]
    return [*dims[:axis], new, *dims[axis:]]
