"""What a check says about a model."""

from dataclasses import dataclass
from typing import Literal

from circletool.ir import Graph, Network


@dataclass(frozen=True, slots=True)
class Finding:
    severity: Literal["error", "warning"]
    """An error stops the model from running; a warning does not."""
    code: str
    """A stable name for the kind of fault."""
    place: str
    message: str
    subgraph: int | None = None
    operator: int | None = None
    tensor: int | None = None

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


@dataclass(frozen=True)
class Places:
    """Makes the findings of one graph."""

    network: Network
    graph: Graph

    def of_operator(self, index: int) -> str:
        return self.network.place(self.graph, f"operator {index} ({self.graph.operators[index]})")

    def whole(self, severity: Literal["error", "warning"], code: str, message: str) -> Finding:
        return Finding(severity, code, self.network.place(self.graph, "the graph"), message, self._number)

    def operator(self, severity: Literal["error", "warning"], code: str, index: int, message: str) -> Finding:
        return Finding(severity, code, self.of_operator(index), message, self._number, operator=index)

    def tensor(self, severity: Literal["error", "warning"], code: str, index: int, message: str) -> Finding:
        place = self.network.place(self.graph, f"tensor {index} ({self.graph.tensors[index].name!r})")
        return Finding(severity, code, place, message, self._number, tensor=index)

    @property
    def _number(self) -> int:
        return self.network.graphs.index(self.graph)
