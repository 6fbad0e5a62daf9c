"""What all primitives have: the types of their inputs, and of their one result."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from circletool.ir import TensorType


class Primitive(ABC):
    result: TensorType

    @property
    @abstractmethod
    def inputs(self) -> tuple[TensorType, ...]:
        """The types of the kernel's first arguments. Any further ones are constants that the primitive holds."""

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
