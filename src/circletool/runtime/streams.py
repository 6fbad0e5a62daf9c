"""Runs samples in order on one interpreter, so that its state carries over from each to the next."""

from collections.abc import Callable, Iterator

import numpy as np

from circletool.errors import InputError, located
from circletool.formats.tensors import Samples
from circletool.ir import Array, Graph, Operator
from circletool.numerics.runtimes import numerics_named
from circletool.runtime.interpreter import Interpreter
from circletool.runtime.machine import Machine, stored_shapes

# These cannot be folded, but they leave nothing behind that changes a later run.
_WITHOUT_STATE = ("VAR_HANDLE", "READ_VARIABLE", "HASHTABLE")


def run_stream(
    interpreter: Interpreter, samples: Samples, model_name: object, progress: Callable[[int], object]
) -> Iterator[list[Array]]:
    """Yield the stacked outputs of each chunk of samples."""
    done, shapes = 0, None
    for chunk in samples.chunks(sum(abs(t.type.size) * t.dtype.numpy.itemsize for t in interpreter.outputs)):
        results = []
        for index in range(len(chunk[0])):
            with located(f"{model_name}: sample {done}"):
                results.append(interpreter.run(*(values[index, ...] for values in chunk)))
                if (shapes := shapes or [y.shape for y in results[0]]) != [y.shape for y in results[-1]]:
                    raise InputError("its outputs have other shapes than the first sample's, so they cannot be stacked")
            done += 1
            progress(1)
        yield [np.stack(column) for column in zip(*results, strict=True)]


def has_state(interpreter: Interpreter) -> bool:
    """Whether a run can depend on earlier runs. What CALL_ONCE initializes is no such state."""
    machine = Machine(interpreter.model, numerics_named(interpreter.numerics))
    graphs = [interpreter.graph]
    for graph in graphs:
        keys = (key for operator in graph.operators if operator.kind != "CALL_ONCE" for key in operator.callees)
        graphs += {callee for key in keys if (callee := interpreter.model.graph(key)) and callee not in graphs}
    return any(_keeps_state(machine, graph) for graph in graphs)


def _keeps_state(machine: Machine, graph: Graph) -> bool:
    if any(tensor.is_variable for tensor in graph.used_tensors()):
        return True
    bounds = machine.infer(graph, stored_shapes(graph), lazy=True)
    return any(bound.prepared and not bound.prepared.pure and _may_keep_state(bound.operator) for bound in bounds)


def _may_keep_state(operator: Operator) -> bool:
    return not operator.callees and not operator.kind.startswith(_WITHOUT_STATE)
