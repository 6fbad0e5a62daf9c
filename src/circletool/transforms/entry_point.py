"""Makes another graph the main one, for tools that work on the main graph."""

from circletool.builder.copies import copy_model, forget_layout
from circletool.ir import Graph, Network
from circletool.runtime.interpreter import Interpreter


def entry_point_model(interpreter: Interpreter) -> Network:
    """A model whose main graph is what `interpreter` runs, with its inputs and outputs in the interpreter's order.

    Tensors keep their indices. If the interpreter already runs the main graph as it is, this is its own model.
    """
    model, graph = interpreter.model, interpreter.graph
    if graph is model.main and (interpreter.inputs, interpreter.outputs) == (graph.inputs, graph.outputs):
        return model
    copy, indices = copy_model(model), graph.indices()
    main = copy.graphs[model.graphs.index(graph)]
    main.inputs = [main.tensors[indices[tensor]] for tensor in interpreter.inputs]
    main.outputs = [main.tensors[indices[tensor]] for tensor in interpreter.outputs]
    keep_called_graphs(copy, main)
    # These describe the original's entry points, and its memory plan follows the original order of graphs.
    copy.signatures, copy.metadata, copy.archive = [], [], b""
    forget_layout(copy)
    return copy


def keep_called_graphs(network: Network, main: Graph) -> None:
    """Make `main` the first graph, drop the graphs that it never calls, and renumber the calls."""
    called = network.reachable(main)
    kept = [main, *(graph for graph in network.graphs if graph in called and graph is not main)]
    numbers = {network.graphs.index(graph): new for new, graph in enumerate(kept)}
    network.graphs = kept
    for operator in (operator for graph in kept for operator in graph.operators):
        for name, value in operator.options.items():
            if name.endswith("subgraph_index"):
                operator.options[name] = numbers.get(value, -1)
            elif name == "branch_subgraph_indices" and value:
                operator.options[name] = tuple(numbers.get(index, -1) for index in value)
