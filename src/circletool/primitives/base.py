"""What all primitives have: the types of their inputs, and of their one result."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from circletool.ir import TensorType


class Primitive(ABC):
    result: TensorType

    @property
    @abstractmethod
    def inputs(self) -> tuple[TensorType, ...]:
        """The first arrays that the operator's kernel receives. Any after them are constants that this holds itself."""

    @property
    def macs(self) -> int:
        """The multiply-accumulates of one run."""
        return 0


@dataclass(frozen=True, eq=False)
class Unary(Primitive):
    x: TensorType
    result: TensorType

    @property
    def inputs(self) -> tuple[TensorType, ...]:
        return (self.x,)


@dataclass(frozen=True, eq=False)
class Pairwise(Primitive):
    a: TensorType
    b: TensorType
    result: TensorType

    @property
    def inputs(self) -> tuple[TensorType, ...]:
        return self.a, self.b
