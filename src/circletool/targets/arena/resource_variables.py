"""The variables of VAR_HANDLE, which TFLite Micro keeps in a MicroResourceVariables that the firmware creates."""

from collections.abc import Iterator

from circletool.formats.circle.arena import tensor_bytes
from circletool.ir import Network, Operator, Tensor
from circletool.targets.rules import Use


def resource_variable_count(network: Network) -> int:
    """How many variables the firmware's MicroResourceVariables must have room for."""
    return len(set(_handles(network).values()))


def _handles(network: Network) -> dict[Tensor, tuple[str, str]]:
    return {
        tensor: (operator.options.get("container") or "", operator.options.get("shared_name") or "")
        for graph in network.graphs
        for operator in graph.operators
        if operator.kind == "VAR_HANDLE"
        for tensor in operator.outputs
    }


def first_assignments(network: Network) -> Iterator[tuple[Operator, int]]:
    """The first ASSIGN_VARIABLE of each resource variable allocates its buffer, of this size."""
    handles, seen = _handles(network), set()
    for use in (Use(op) for graph in network.graphs for op in graph.operators if op.kind == "ASSIGN_VARIABLE"):
        if (name := handles.get(use[0])) and name not in seen and use.has(1):
            seen.add(name)
            yield use.operator, tensor_bytes(use[1])
