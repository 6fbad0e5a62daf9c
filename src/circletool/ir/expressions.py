"""Python's operators on tensors. They only pass the work to the builder that the tensor belongs to."""

from __future__ import annotations

from types import EllipsisType
from typing import TYPE_CHECKING, Never, NoReturn, Protocol, SupportsIndex, TypeAlias
from weakref import WeakKeyDictionary, ref

from numpy.typing import ArrayLike

from circletool.errors import InputError

if TYPE_CHECKING:
    from circletool.ir.tensor import Tensor

Index: TypeAlias = SupportsIndex | slice | EllipsisType | None


class Owner(Protocol):
    def _python_operator(self, symbol: str, *operands: object) -> Tensor: ...


_OWNERS: WeakKeyDictionary[Expression, ref[Owner]] = WeakKeyDictionary()
"""Kept beside the tensors, so that a model neither keeps its builder alive nor takes it along when copied."""


def set_owner(tensor: Expression, owner: Owner) -> None:
    _OWNERS[tensor] = ref(owner)


class Expression:
    """There are no comparisons: a tensor is always true, so `if x > 0` would silently take one branch."""

    __slots__ = ("__weakref__",)
    # NumPy leaves `array * tensor` to the tensor, and Python does not iterate by indexing.
    __array_ufunc__ = None
    __iter__ = None

    @property
    def is_constant(self) -> bool:
        raise NotImplementedError

    def __add__(self, other: Tensor | ArrayLike) -> Tensor:
        return _apply("+", self, other)

    def __radd__(self, other: ArrayLike) -> Tensor:
        return _apply("+", other, self)

    def __sub__(self, other: Tensor | ArrayLike) -> Tensor:
        return _apply("-", self, other)

    def __rsub__(self, other: ArrayLike) -> Tensor:
        return _apply("-", other, self)

    def __mul__(self, other: Tensor | ArrayLike) -> Tensor:
        return _apply("*", self, other)

    def __rmul__(self, other: ArrayLike) -> Tensor:
        return _apply("*", other, self)

    def __truediv__(self, other: Tensor | ArrayLike) -> Tensor:
        return _apply("/", self, other)

    def __rtruediv__(self, other: ArrayLike) -> Tensor:
        return _apply("/", other, self)

    def __floordiv__(self, other: Tensor | ArrayLike) -> Tensor:
        return _apply("//", self, other)

    def __rfloordiv__(self, other: ArrayLike) -> Tensor:
        return _apply("//", other, self)

    def __mod__(self, other: Tensor | ArrayLike) -> Tensor:
        return _apply("%", self, other)

    def __rmod__(self, other: ArrayLike) -> Tensor:
        return _apply("%", other, self)

    def __pow__(self, other: Tensor | ArrayLike) -> Tensor:
        return _apply("**", self, other)

    def __rpow__(self, other: ArrayLike) -> Tensor:
        return _apply("**", other, self)

    def __matmul__(self, other: Tensor | ArrayLike) -> Tensor:
        return _apply("@", self, other)

    def __rmatmul__(self, other: ArrayLike) -> Tensor:
        return _apply("@", other, self)

    def __neg__(self) -> Tensor:
        return _apply("-x", self)

    def __abs__(self) -> Tensor:
        return _apply("abs", self)

    def __lt__(self, other: Never) -> NoReturn:
        raise TypeError("tensors have no <, <=, > or >=; use the builder's less, less_equal, greater or greater_equal")

    __le__ = __gt__ = __ge__ = __lt__

    def __getitem__(self, key: Index | tuple[Index, ...]) -> Tensor:
        return _apply("[]", self, key)


def _apply(symbol: str, *operands: object) -> Tensor:
    # Builders may share a constant, so any other operand decides.
    tensors = sorted((x for x in operands if isinstance(x, Expression)), key=lambda x: x.is_constant)
    for tensor in tensors:
        if (link := _OWNERS.get(tensor)) and (owner := link()):
            return owner._python_operator(symbol, *operands)
    raise InputError(f"{tensors[0]!r} belongs to no builder; to add to a model, take the tensor from an Editor of it")
