"""Converts the IR to the tables of a circle or tflite FlatBuffer."""

from collections.abc import Iterable

from circletool.errors import InvalidModelError, UnsupportedError
from circletool.formats.circle import appended, buffers, compression, operators
from circletool.formats.circle.conversion import inexpressible
from circletool.formats.circle.reader import NEWER_FIELDS, TENSOR_REFERENCES, USUAL_VERSION
from circletool.formats.circle.stale import metadata_to_write
from circletool.formats.flatbuffer import Schema, Tree
from circletool.ir import Graph, Network, Operator, Signature, Tensor


def to_tree(network: Network, schema: Schema) -> Tree:
    """Each buffer of the tree holds its own data."""
    if lacking := inexpressible(network, schema):
        raise UnsupportedError(f"{schema.name} cannot express {'; '.join(lacking)}")
    extras = dict(network.extras)
    if newer := extras.get(NEWER_FIELDS):
        raise UnsupportedError(f"{newer[0]} is newer than our schema and cannot be copied")
    extras.pop(appended.EXTRAS_KEY, None)
    buffer_table = buffers.BufferTable(extras.pop(buffers.EXTRAS_KEY, buffers.LoadedBuffers()))
    writer = _Writer(schema, buffer_table, compression.compressed_tensors(network))
    if schema.name != network.format:
        extras.pop("version", None)
    subgraphs = [writer.graph(graph) for graph in network.graphs]
    entries = compression.with_current_indices(metadata_to_write(network), network, writer.compressed, buffer_table)
    metadata = [{"name": entry.name, "buffer": buffer_table.number(entry.data)} for entry in entries]
    return {
        "version": USUAL_VERSION[schema.name],
        "operator_codes": [operators.write_kind(kind, version, schema) for kind, version in writer.codes],
        "subgraphs": subgraphs,
        "description": network.description or None,
        "buffers": [{"data": data} for data in writer.buffers.contents],
        "metadata": metadata or None,
        "signature_defs": [_signature(signature, network) for signature in network.signatures] or None,
    } | extras


class _Indices(dict[Tensor, int]):
    def __missing__(self, tensor: Tensor) -> int:
        raise InvalidModelError(f"tensor {tensor.name!r} is used, but is not among its graph's tensors")

    def of(self, tensors: Iterable[Tensor | None]) -> list[int]:
        return [-1 if tensor is None else self[tensor] for tensor in tensors]


def _signature(signature: Signature, network: Network) -> Tree:
    if not 0 <= signature.graph < len(network.graphs):
        raise InvalidModelError(f"signature {signature.name!r}: there is no subgraph {signature.graph}")
    indices = _Indices(network.graphs[signature.graph].indices())
    return {
        "inputs": [{"name": name, "tensor_index": indices[tensor]} for name, tensor in signature.inputs.items()],
        "outputs": [{"name": name, "tensor_index": indices[tensor]} for name, tensor in signature.outputs.items()],
        "signature_key": signature.name,
        "subgraph_index": signature.graph,
    } | signature.extras


class _Writer:
    def __init__(
        self,
        schema: Schema,
        buffer_table: buffers.BufferTable,
        compressed: dict[Tensor, compression.CompressedConstant],
    ) -> None:
        self.schema, self.buffers, self.compressed = schema, buffer_table, compressed
        self.codes: dict[tuple[str, int], int] = {}

    def graph(self, graph: Graph) -> Tree:
        indices = _Indices(graph.indices())
        table = {
            "tensors": [self.tensor(tensor, indices) for tensor in graph.tensors],
            "inputs": indices.of(graph.inputs),
            "outputs": indices.of(graph.outputs),
            "operators": [self.operator(operator, indices) for operator in graph.operators],
            "name": graph.name or None,
        } | graph.extras
        if self.schema.name == "tflite":
            # Only the value that tflite implies gets past the check for what it cannot express.
            table.pop("deprecated_data_format", None)
        return table

    def tensor(self, tensor: Tensor, indices: _Indices) -> Tree:
        table: Tree = {
            "shape": tensor.shape,
            "type": tensor.dtype.name,
            "buffer": self.buffers.number(
                self.compressed[tensor].indices if tensor in self.compressed else tensor.data
            ),
            "name": tensor.name,
            "is_variable": tensor.is_variable,
            "sparsity": tensor.sparsity,
            "shape_signature": tensor.shape_signature,
        } | tensor.extras
        if quantization := tensor.quantization:
            table["quantization"] = tensor.extras.get("quantization", {}) | {
                "scale": quantization.scales if quantization.scales.size else None,
                "zero_point": quantization.zero_points if quantization.zero_points.size else None,
                "quantized_dimension": quantization.axis,
            }
            if details := quantization.details:
                linked = {
                    key: indices.of([details.fields[key]])[0] for key in TENSOR_REFERENCES if key in details.fields
                }
                kind = int(details.kind) if details.kind.isdigit() else details.kind
                table["quantization"] |= {"details_type": kind, "details": details.fields | linked}
        return table

    def operator(self, operator: Operator, indices: _Indices) -> Tree:
        return {
            "opcode_index": self.codes.setdefault((operator.kind, operator.version), len(self.codes)),
            "inputs": indices.of(operator.inputs),
            "outputs": indices.of(operator.outputs),
            "custom_options": operator.custom_options or None,
            "intermediates": indices.of(operator.intermediates) or None,
        } | operators.write_options(operator, self.schema)
