"""Makes another graph the main one, for tools that work on the main graph."""

from circletool.formats.circle.stale import graphs_alone
from circletool.ir import Network
from circletool.ir.copying import copy_network
from circletool.ir.edits import keep_called_graphs
from circletool.runtime.interpreter import Interpreter


def entry_point_model(interpreter: Interpreter) -> Network:
    """A model whose main graph is what `interpreter` runs, with its inputs and outputs in the interpreter's order.

    Tensors keep their indices. If the interpreter already runs the main graph as it is, this is its own model.
    """
    model, graph = interpreter.model, interpreter.graph
    if graph is model.main and (interpreter.inputs, interpreter.outputs) == (graph.inputs, graph.outputs):
        return model
    copy, indices = copy_network(model), graph.indices()
    main = copy.graphs[model.graphs.index(graph)]
    main.inputs = [main.tensors[indices[tensor]] for tensor in interpreter.inputs]
    main.outputs = [main.tensors[indices[tensor]] for tensor in interpreter.outputs]
    keep_called_graphs(copy, main)
    # Signatures and metadata describe the original's entry points and its order of graphs.
    copy.signatures = []
    return graphs_alone(copy)
