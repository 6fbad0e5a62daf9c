"""Finds whether a model keeps state from one run to the next."""

from circletool.ir import Graph, Operator
from circletool.numerics.runtimes import numerics_named
from circletool.runtime.interpreter import Interpreter
from circletool.runtime.machine import Machine, stored_shapes

# These are not pure, but they change no state.
_WITHOUT_STATE = ("VAR_HANDLE", "READ_VARIABLE", "HASHTABLE")


def has_state(interpreter: Interpreter) -> bool:
    """Whether a run can depend on earlier runs. State that only CALL_ONCE writes does not count."""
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
