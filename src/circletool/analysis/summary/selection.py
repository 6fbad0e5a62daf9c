"""Which parts of a model a summary lists."""

from collections.abc import Sequence
from dataclasses import dataclass

from circletool.errors import InputError
from circletool.ir import Graph, Network, Operator, Tensor


@dataclass(frozen=True)
class Selection:
    """An operator is listed if it matches every filter; a tensor, if its name matches and such an operator uses it."""

    operators: bool = True
    tensors: bool = True
    subgraph: int | str | None = None
    ranges: Sequence[range] = ()
    """Operators by index, in the main graph unless `subgraph` names another."""
    kinds: Sequence[str] = ()
    name: str = ""
    """Part of a tensor's name, in any case."""
    values: int = 6
    """How many of a constant's values to show."""

    @property
    def filters(self) -> bool:
        return bool(self.ranges or self.kinds or self.name)

    def graphs(self, model: Network) -> list[Graph]:
        if self.subgraph is None and not self.ranges:
            return model.graphs
        if (graph := model.graph(self.subgraph or 0)) is None:
            raise InputError(f"there is no subgraph {self.subgraph!r}; the model has {len(model.graphs)}")
        if beyond := [span.start for span in self.ranges if span.start >= len(graph.operators)]:
            raise InputError(f"there is no operator {beyond[0]}; the graph has {len(graph.operators)}")
        return [graph]

    def pick(self, graph: Graph) -> tuple[list[int], list[int]]:
        """The indices of the operators and of the tensors."""
        operators = [index for index, operator in enumerate(graph.operators) if self._wants(index, operator)]
        used = {tensor for index in operators for tensor in _tensors(graph.operators[index])}
        tensors = [
            index
            for index, tensor in enumerate(graph.tensors)
            if self._is_named(tensor) and (tensor in used or not (self.ranges or self.kinds))
        ]
        return operators, tensors

    def _wants(self, index: int, operator: Operator) -> bool:
        kind = operator.kind.upper()
        return (
            (not self.ranges or any(index in span for span in self.ranges))
            and (not self.kinds or any(wanted.upper() in (kind, *kind.split(":", 1)) for wanted in self.kinds))
            and (not self.name or any(map(self._is_named, _tensors(operator))))
        )

    def _is_named(self, tensor: Tensor) -> bool:
        return self.name.casefold() in tensor.name.casefold()


def _tensors(operator: Operator) -> list[Tensor]:
    return [*operator.present_inputs, *operator.outputs, *operator.intermediates]
