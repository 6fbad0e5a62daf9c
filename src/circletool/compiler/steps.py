"""A model as a list of kernel calls on buffers."""

from dataclasses import dataclass, field
from typing import TypeAlias

from circletool.backends.c.calls import Call
from circletool.ir import Array, Graph, Operator, Tensor, TensorType


@dataclass(eq=False)
class Buffer:
    """Bytes of the arena. The type is that of the first tensor in it, which reshapes share."""

    type: TensorType
    initial: Array | None = None
    """The value after a reset, if this is state and so lasts from run to run."""

    @property
    def size(self) -> int:
        return self.type.size * self.type.dtype.numpy.itemsize

    @property
    def is_state(self) -> bool:
        return self.initial is not None


Storage: TypeAlias = Buffer | Array
"""An array is a constant."""


@dataclass
class Step:
    """The calls of one operator. It may have none, as a reshape has."""

    index: int
    operator: Operator
    calls: list[Call]
    inputs: list[Storage]
    outputs: list[Buffer]
    changed: list[Buffer] = field(default_factory=list)
    """The inputs that it changes in place."""


@dataclass
class Schedule:
    graph: Graph
    steps: list[Step]
    storage: dict[Tensor, Storage]
    types: dict[Tensor, TensorType]
    state: list[Buffer]
