"""Copies of a network that can be changed without touching the original. Constants' bytes are shared."""

from dataclasses import replace

from circletool.errors import warn
from circletool.formats.circle.buffers import EXTRAS_KEY as LOADED_BUFFERS
from circletool.formats.circle.offline_plan import METADATA_NAME as MEMORY_PLAN
from circletool.ir import Graph, Network, Quantization, QuantizationDetails, Tensor
from circletool.ir.graph import require_network
from circletool.model import Model


def copy_graph(graph: Graph) -> Graph:
    twins = {tensor: replace(tensor, extras=dict(tensor.extras)) for tensor in (*graph.tensors, *graph.used_tensors())}
    for tensor in twins.values():
        if (old := tensor.quantization) and old.details:
            fields = {key: twins[x] if isinstance(x, Tensor) else x for key, x in old.details.fields.items()}
            details = QuantizationDetails(old.details.kind, fields)
            tensor.quantization = Quantization(old.scales, old.zero_points, old.axis, details)
    operators = [
        replace(
            operator,
            inputs=[tensor and twins[tensor] for tensor in operator.inputs],
            outputs=[twins[tensor] for tensor in operator.outputs],
            intermediates=[twins[tensor] for tensor in operator.intermediates],
            options=dict(operator.options),
            extras=dict(operator.extras),
        )
        for operator in graph.operators
    ]
    inputs, outputs = [twins[tensor] for tensor in graph.inputs], [twins[tensor] for tensor in graph.outputs]
    return Graph(graph.name, list(twins.values()), operators, inputs, outputs, dict(graph.extras))


def copy_model(network: Network) -> Model:
    require_network(network)
    model = Model.of(network)
    model.graphs = [copy_graph(graph) for graph in network.graphs]
    twins = [dict(zip(a.tensors, b.tensors, strict=False)) for a, b in zip(network.graphs, model.graphs, strict=True)]
    model.signatures = [
        replace(
            signature,
            inputs={name: twins[signature.graph][tensor] for name, tensor in signature.inputs.items()},
            outputs={name: twins[signature.graph][tensor] for name, tensor in signature.outputs.items()},
        )
        for signature in network.signatures
    ]
    model.metadata, model.extras = list(network.metadata), dict(network.extras)
    return model


def drop_unused_tensors(graph: Graph) -> None:
    used = set(graph.used_tensors())
    graph.tensors = [tensor for tensor in graph.tensors if tensor in used]


def forget_layout(model: Network) -> None:
    """Drop what was worked out for the old tensors: the numbering of their buffers, and their memory plan."""
    model.extras.pop(LOADED_BUFFERS, None)
    model.extras.pop("metadata_buffer", None)
    if any(entry.name == MEMORY_PLAN for entry in model.metadata):
        model.metadata = [entry for entry in model.metadata if entry.name != MEMORY_PLAN]
        warn(f"the memory plan ({MEMORY_PLAN}) no longer holds and was dropped; `circletool plan` makes a new one")
