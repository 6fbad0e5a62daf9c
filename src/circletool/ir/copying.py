"""Copies that can be changed without touching the original. The bytes of constants are shared."""

from dataclasses import replace
from typing import TypeVar

from circletool.ir.graph import Graph, Network, require_network
from circletool.ir.quantization import Quantization, QuantizationDetails
from circletool.ir.tensor import Tensor

AnyNetwork = TypeVar("AnyNetwork", bound=Network)


def copy_network(network: AnyNetwork) -> AnyNetwork:
    """A copy of the same class, in which every tensor and operator keeps its index."""
    require_network(network)
    variables: dict[Tensor, Tensor] = {}
    copied = [_copy_graph(graph, variables) for graph in network.graphs]
    signatures = [
        replace(
            signature,
            inputs={name: copied[signature.graph][1][tensor] for name, tensor in signature.inputs.items()},
            outputs={name: copied[signature.graph][1][tensor] for name, tensor in signature.outputs.items()},
        )
        for signature in network.signatures
    ]
    graphs, metadata, extras = [graph for graph, _ in copied], list(network.metadata), dict(network.extras)
    return replace(network, graphs=graphs, signatures=signatures, metadata=metadata, extras=extras)


def _copy_graph(graph: Graph, variables: dict[Tensor, Tensor]) -> tuple[Graph, dict[Tensor, Tensor]]:
    """The copy of the graph, and that of each tensor. A variable that several graphs share is copied only once."""
    copies = {}
    for tensor in dict.fromkeys((*graph.tensors, *graph.used_tensors())):
        copy = replace(tensor, extras=dict(tensor.extras))
        copies[tensor] = variables.setdefault(tensor, copy) if tensor.is_variable else copy
    for tensor, copy in copies.items():
        if (old := tensor.quantization) and old.details:
            fields = {key: copies[x] if isinstance(x, Tensor) else x for key, x in old.details.fields.items()}
            details = QuantizationDetails(old.details.kind, fields)
            copy.quantization = Quantization(old.scales, old.zero_points, old.axis, details)
    operators = [
        replace(
            operator,
            inputs=[tensor and copies[tensor] for tensor in operator.inputs],
            outputs=[copies[tensor] for tensor in operator.outputs],
            intermediates=[copies[tensor] for tensor in operator.intermediates],
            options=dict(operator.options),
            extras=dict(operator.extras),
        )
        for operator in graph.operators
    ]
    inputs, outputs = [copies[tensor] for tensor in graph.inputs], [copies[tensor] for tensor in graph.outputs]
    return Graph(graph.name, list(copies.values()), operators, inputs, outputs, dict(graph.extras)), copies
