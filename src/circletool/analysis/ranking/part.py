"""Runs the operators between some tensors of a graph."""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace

from circletool.ir import Array, Graph, Network, Operator, Tensor
from circletool.runtime.interpreter import Interpreter


class Part:
    """The operators that compute `wanted` from the `given` tensors, which must include the graph's inputs."""

    def __init__(self, network: Network, given: Container[Tensor], wanted: Sequence[Tensor], numerics: str) -> None:
        needed = dict.fromkeys(wanted)
        self.operators: list[Operator] = []
        for operator in reversed(network.main.operators):
            if any(y in needed and y not in given for y in operator.outputs):
                self.operators.insert(0, operator)
                needed |= dict.fromkeys(operator.present_inputs)
        self.inputs = [tensor for tensor in needed if tensor in given]
        # An operator with several outputs may also compute one that is given, so its readers get a tensor of their own.
        fed = {x: replace(x, shape_signature=(-1,) * len(x.shape)) for x in self.inputs}
        operators = [replace(op, inputs=[x and fed.get(x, x) for x in op.inputs]) for op in self.operators]
        graph = Graph("", [], operators, list(fed.values()), [fed.get(y, y) for y in wanted])
        graph.tensors = list(dict.fromkeys(graph.used_tensors()))
        self._interpreter = Interpreter(Network(network.format, [graph, *network.graphs[1:]]), numerics)

    def run(self, value_of: Callable[[Tensor], Array]) -> list[Array]:
        return self._interpreter.run(*map(value_of, self.inputs))


def downstream(graph: Graph, starts: Iterable[Tensor]) -> set[Tensor]:
    """The tensors that depend on `starts`, and those themselves."""
    found = set(starts)
    for operator in graph.operators:
        if not found.isdisjoint(operator.present_inputs):
            found.update(operator.outputs)
    return found
