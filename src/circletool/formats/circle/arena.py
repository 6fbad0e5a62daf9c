"""The sizes and lifetimes of the tensors in the head (non-persistent) section of TFLite Micro's arena."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from circletool.errors import InvalidModelError, UnsupportedError
from circletool.ir import DType, Network, Operator, Tensor
from circletool.limits import limits

ALIGNMENT = 16
NEVER = -1
"""The time step of unused tensors. TFLite Micro still allocates them, and they do not overlap one another."""

_CALLS = {
    "IF": ("then_subgraph_index", "else_subgraph_index"),
    "WHILE": ("cond_subgraph_index", "body_subgraph_index"),
    "CALL_ONCE": ("init_subgraph_index",),
}
NO_FIXED_SIZE = (DType.STRING, DType.VARIANT, DType.UNKNOWN)


@dataclass(frozen=True, slots=True)
class Block:
    """A buffer that is live from time step `first` to time step `last`, inclusive."""

    size: int
    first: int
    last: int
    slot: int = -1
    """The tensor's position among those of all subgraphs, or -1 for a kernel's scratch."""


def aligned(size: int) -> int:
    return size + -size % ALIGNMENT


def tensor_bytes(tensor: Tensor) -> int:
    if tensor.dtype in NO_FIXED_SIZE:
        raise UnsupportedError(f"tensor {tensor.name!r}: TFLite Micro cannot allocate {tensor.type}")
    if min(tensor.shape, default=0) < 0:
        raise InvalidModelError(f"tensor {tensor.name!r}: {tensor.type} has a negative size")
    if (size := tensor.type.size * tensor.dtype.numpy.itemsize) >= 2**31:
        raise UnsupportedError(f"tensor {tensor.name!r}: {tensor.type} is past the 2 GiB that an arena can hold")
    return size


class Schedule:
    """The execution order. Time step 0 is the inputs; then comes each operator, followed by the graphs it calls."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.tensors = [tensor for graph in network.graphs for tensor in graph.tensors]
        self.steps: list[tuple[int, int | None]] = []
        """For each time step, a subgraph index and an operator index, which is None when the inputs arrive."""
        self._starts = list(accumulate((len(graph.tensors) for graph in network.graphs), initial=0))
        self._first: dict[Tensor, int] = {}
        self._last: dict[Tensor, int] = {}
        self._most_steps = sum(len(graph.operators) + 1 for graph in network.graphs)
        self._walk(0, 0)

    def blocks(self, variables: Collection[int] = ()) -> list[Block]:
        """The buffers in tensor order. Constants stay in the file, and variables and their handles in the tail.

        `variables` are the slots of those that an offline plan moves to the head.
        """
        handles = {tensor for _, op in self.operators() if op.kind == "VAR_HANDLE" for tensor in op.outputs}
        return [
            Block(aligned(size), self._first.get(tensor, NEVER), self._last.get(tensor, NEVER), slot)
            for slot, tensor in enumerate(self.tensors)
            if (slot in variables if tensor.is_variable else tensor.data is None or not tensor.data.size)
            and tensor not in handles
            and (size := tensor_bytes(tensor))
        ]

    def operators(self) -> Iterator[tuple[int, Operator]]:
        """Yield each operator with its time step."""
        for step, (graph, index) in enumerate(self.steps):
            if index is not None:
                yield step, self.network.graphs[graph].operators[index]

    def operator_lives(self) -> dict[Operator, tuple[int, int]]:
        """The first and the last time step of each operator, which differ if its graph is called more than once."""
        lives: dict[Operator, tuple[int, int]] = {}
        for step, operator in self.operators():
            lives[operator] = lives.get(operator, (step,))[0], step
        return lives

    def locate(self, slot: int) -> tuple[int, int]:
        """The subgraph index and the tensor index of a slot."""
        graph = int(np.searchsorted(self._starts, slot, "right")) - 1
        return graph, slot - self._starts[graph]

    def describe(self, step: int) -> str:
        number, index = self.steps[step]
        graph = self.network.graphs[number]
        return self.network.place(
            graph, "the inputs" if index is None else f"operator {index} ({graph.operators[index]})"
        )

    def _walk(self, number: int, depth: int) -> None:
        limits.check("subgraph_depth", depth, "depth of subgraph calls")
        limits.check("loop_iterations", len(self.steps) - self._most_steps, "operators in repeated subgraph calls")
        graph = self.network.graph(number)
        if graph is None:
            raise InvalidModelError(f"there is no subgraph {number}")
        self._start((number, None), graph.inputs)
        for index, operator in enumerate(graph.operators):
            self._start((number, index), operator.outputs)
            for option in _CALLS.get(operator.kind, ()):
                self._walk(operator.options.get(option, 0), depth + 1)
            self._use([*operator.present_inputs, *operator.outputs])
        self._use(graph.outputs)

    def _start(self, step: tuple[int, int | None], produced: Sequence[Tensor]) -> None:
        for tensor in produced:
            self._first.setdefault(tensor, len(self.steps))
        self.steps.append(step)
        self._use(produced)

    def _use(self, tensors: Sequence[Tensor]) -> None:
        self._last.update(dict.fromkeys(tensors, len(self.steps) - 1))
