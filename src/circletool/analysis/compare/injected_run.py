"""A run in which every operator takes the other side's values for its inputs, wherever those are known."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from circletool.ir import Array, Graph, Network, Tensor
from circletool.runtime.interpreter import Interpreter


class InjectedRun:
    """Consumers of the `known` tensors get new graph inputs in their place. All other indices stay as they are."""

    def __init__(self, network: Network, known: Collection[int], numerics: str) -> None:
        graph = network.main
        self.known = sorted(known)
        stand_ins = {tensor: _stand_in(tensor) for tensor in map(graph.tensor, self.known)}
        operators = [replace(op, inputs=[x and stand_ins.get(x, x) for x in op.inputs]) for op in graph.operators]
        added = list(stand_ins.values())
        injected = Graph(
            graph.name, graph.tensors + added, operators, graph.inputs + added, graph.outputs, graph.extras
        )
        self.interpreter = Interpreter(Network(network.format, [injected, *network.graphs[1:]]), numerics)

    def trace(self, inputs: Sequence[Array], theirs: Mapping[int, Array]) -> Mapping[int | str, Array]:
        return self.interpreter.trace(*inputs, *(theirs[index] for index in self.known))


def _stand_in(tensor: Tensor) -> Tensor:
    return Tensor(
        tensor.name, tensor.dtype, tensor.shape, tensor.quantization, shape_signature=(-1,) * len(tensor.shape)
    )


def after_unknown_values(graph: Graph, known: Collection[int], differing: Collection[int]) -> set[int]:
    """The results that depend on a tensor which differs, but of which the other side's values are not `known`."""
    indices, found = graph.indices(), set()
    unknown = set(differing) - set(known)
    for operator in graph.operators if unknown else ():
        if any(indices[x] in unknown for x in operator.present_inputs):
            results = {indices[y] for y in operator.outputs}
            found |= results
            unknown |= results - set(known)
    return found
