"""Removes from a model what a runtime never reads."""

from circletool.formats.circle import compression, offline_plan
from circletool.formats.circle.stale import graphs_alone, metadata_to_write, note_loaded
from circletool.ir import Graph, Network, Operator, Tensor
from circletool.ir.edits import GraphIndex, keep_called_graphs
from circletool.model import Model
from circletool.ops import CIRCLE
from circletool.targets.rules import per_channel
from circletool.targets.target import Target
from circletool.transforms.optimize.layers import LAYERS, weights_of

_READ_METADATA = (
    offline_plan.METADATA_NAME,
    compression.METADATA_NAME,
    "ONE_execution_plan_table",
    "model_control_dependencies",
)


def without_metadata(model: Model) -> Model:
    """Only the entries that plan memory, order operators or list compressed weights stay."""
    bare = graphs_alone(model)
    bare.metadata = [entry for entry in model.metadata if entry.name in _READ_METADATA]
    bare.description = ""
    return bare


def strip_graphs(network: Network, target: Target | None) -> None:
    network.metadata = metadata_to_write(network)
    is_embedded = bool(target and target.trusts_declared_shapes)
    if is_embedded:
        network.signatures = []
    is_known = all(op.kind in CIRCLE.definitions for graph in network.graphs for op in graph.operators)
    if is_known and not network.metadata and all(signature.graph == 0 for signature in network.signatures):
        keep_called_graphs(network, network.main)
    for graph in network.graphs:
        graph.name = ""
        graph.extras.pop("debug_metadata_index", None)
        for operator in graph.operators:
            operator.extras = {key: value for key, value in operator.extras.items() if key != "debug_metadata_index"}
        for tensor in graph.tensors:
            _strip_tensor(tensor, is_embedded)
        if is_embedded and target and target.formats[0] == "tflite":
            _strip_bias_scales(network, graph)
    # The entries that remain count operators and tensors, and do not rely on their names.
    note_loaded(network)


def _strip_tensor(tensor: Tensor, is_embedded: bool) -> None:
    tensor.name = ""
    # These are the minimum and the maximum from which the scale was made.
    tensor.extras.pop("quantization", None)
    if is_embedded or tensor.shape:
        tensor.extras.pop("has_rank", None)
    if not tensor.dynamic_axes:
        tensor.shape_signature = None


def _strip_bias_scales(network: Network, graph: Graph) -> None:
    """TFLite Micro makes per-channel multipliers from the scales of the input and the weights alone."""
    index, compressed = GraphIndex(network, graph), compression.compressed_tensors(network)
    for tensor in graph.tensors:
        is_candidate = (
            tensor.is_constant and per_channel(tensor) and not (index.is_output(tensor) or tensor in compressed)
        )
        if is_candidate and all(_is_per_channel_bias(tensor, reader) for reader in index.consumers(tensor)):
            tensor.quantization = None


def _is_per_channel_bias(tensor: Tensor, reader: Operator) -> bool:
    return reader.kind in LAYERS and CIRCLE.input(reader, "bias") is tensor and per_channel(weights_of(reader))
