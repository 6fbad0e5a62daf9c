"""A model as a list of kernel calls on buffers."""

from collections.abc import Sequence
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


def drop_copies_of_state(plan: Schedule) -> None:
    """Read the state itself wherever it does not change while its copy is needed."""
    results = [plan.storage[tensor] for tensor in plan.graph.outputs]
    for position, step in enumerate(plan.steps):
        if not (step.operator.kind == "READ_VARIABLE" and step.outputs and step.calls):
            continue
        state, copy, later = step.inputs[0], step.outputs[0], plan.steps[position + 1 :]
        last = max((at for at, user in enumerate(later) if _holds(user.inputs, copy)), default=-1)
        written = [buffer for user in later[: last + 1] for buffer in (*user.outputs, *user.changed)]
        if _holds(results, copy) or _holds(written, state) or _holds(written, copy):
            continue
        step.calls, step.outputs = [], []
        for user in later:
            user.inputs = [state if source is copy else source for source in user.inputs]
        plan.storage.update({tensor: state for tensor, source in plan.storage.items() if source is copy})


def _holds(storages: Sequence[Storage], wanted: Storage) -> bool:
    return any(storage is wanted for storage in storages)
