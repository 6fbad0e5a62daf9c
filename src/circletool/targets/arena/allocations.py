"""Where and when the tensors of a plan are live. A step is a point in time in the schedule."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Allocation:
    """One tensor in the head, from step `first` to step `last`. Without subgraphs, operator k runs at step k + 1."""

    subgraph: int
    tensor: int
    name: str
    size: int
    first: int
    last: int
    default_offset: int
    planned_offset: int


@dataclass(frozen=True, slots=True)
class Peak:
    """Where most bytes are live. `operator` is None if that is when a graph's inputs arrive."""

    subgraph: int
    operator: int | None
    step: int
    place: str
