"""The document that `dump --json` prints. Keys may be added, but none changes its name or its meaning."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from circletool.analysis.summary.contents import (
    associated_files,
    custom_options,
    first_values,
    metadata_text,
    unset_options,
)
from circletool.analysis.summary.cost import element_count, macs
from circletool.analysis.summary.selection import Selection
from circletool.errors import CircletoolError
from circletool.formats.circle.appended import appended_to
from circletool.ir import Graph, Network, Operator, Quantization, Signature, Tensor

Document: TypeAlias = dict[str, Any]
_Indices: TypeAlias = Mapping[Tensor, int]


def summarize(model: Network, selection: Selection) -> Document:
    """The totals are those of the whole model, whatever `selection` lists. Numbers may be NumPy's."""
    operators = [operator for graph in model.graphs for operator in graph.operators]
    constants = {id(t.data): t for graph in model.graphs for t in graph.tensors if t.is_constant}.values()
    counts = Counter(operator.kind for operator in operators)
    main, chosen = model.main.indices(), set(selection.graphs(model))
    return {
        "format": model.format,
        "description": model.description,
        "subgraph_count": len(model.graphs),
        "operator_count": len(operators),
        "tensor_count": sum(len(graph.tensors) for graph in model.graphs),
        "parameters": sum(element_count(tensor.shape) for tensor in constants),
        "parameter_bytes": sum(tensor.data.size for tensor in constants if tensor.data is not None),
        "macs": sum(map(macs, operators)),
        "operator_counts": dict(sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))),
        "inputs": [_tensor(tensor, main, selection.values) for tensor in model.main.inputs],
        "outputs": [_tensor(tensor, main, selection.values) for tensor in model.main.outputs],
        "signatures": [
            _signature(signature, model.graphs[signature.graph].indices()) for signature in model.signatures
        ],
        "metadata": [
            {"name": entry.name, "bytes": entry.data.size, "text": metadata_text(entry)} for entry in model.metadata
        ],
        "files": associated_files(model.archive),
        "npu_code_bytes": sum(span.size for span in appended_to(model).npu_code),
        "unknown_bytes": sum(span.size for span in appended_to(model).unknown),
        "subgraphs": [_graph(index, graph, selection) for index, graph in enumerate(model.graphs) if graph in chosen],
    }


def _signature(signature: Signature, indices: _Indices) -> Document:
    return {
        "name": signature.name,
        "subgraph": signature.graph,
        "inputs": {name: indices[tensor] for name, tensor in signature.inputs.items()},
        "outputs": {name: indices[tensor] for name, tensor in signature.outputs.items()},
    }


def _graph(index: int, graph: Graph, selection: Selection) -> Document:
    indices = graph.indices()
    document: Document = {
        "index": index,
        "name": graph.name,
        "operator_count": len(graph.operators),
        "tensor_count": len(graph.tensors),
        "inputs": [indices[tensor] for tensor in graph.inputs],
        "outputs": [indices[tensor] for tensor in graph.outputs],
    }
    operators, tensors = selection.pick(graph)
    if selection.operators:
        document["operators"] = [_operator(number, graph.operators[number], indices) for number in operators]
    if selection.tensors:
        document["tensors"] = [_tensor(graph.tensors[number], indices, selection.values) for number in tensors]
    return document


def _operator(index: int, operator: Operator, indices: _Indices) -> Document:
    return {
        "index": index,
        "kind": operator.kind,
        "version": operator.version,
        "inputs": [None if tensor is None else indices[tensor] for tensor in operator.inputs],
        "outputs": [indices[tensor] for tensor in operator.outputs],
        "intermediates": [indices[tensor] for tensor in operator.intermediates],
        "output_types": [{"dtype": t.dtype, "shape": t.shape_signature or t.shape} for t in operator.outputs],
        "options": {name: _option(value, indices) for name, value in operator.options.items()},
        "unset_options": unset_options(operator),
        "custom_options": custom_options(
            operator.custom_options or operator.options.get("composite_attributes") or b""
        ),
        "custom_options_bytes": len(operator.custom_options),
        "macs": macs(operator),
    }


def _option(value: Any, indices: _Indices) -> Any:
    if value is None or isinstance(value, str | int | np.ndarray | np.number):
        return value
    if isinstance(value, float):
        is_single = abs(value) < 1e38 and float(np.float32(value)) == value
        return np.float32(value) if is_single else value
    if isinstance(value, tuple | list | bytes):
        return [_option(item, indices) for item in value]
    if isinstance(value, dict):
        return {name: _option(item, indices) for name, item in value.items()}
    return indices[value] if isinstance(value, Tensor) else None


def _tensor(tensor: Tensor, indices: _Indices, shown: int) -> Document:
    return {
        "index": indices[tensor],
        "name": tensor.name,
        "dtype": tensor.dtype,
        "shape": tensor.shape,
        "shape_signature": tensor.shape_signature,
        "quantization": tensor.quantization and _quantization(tensor.quantization, indices),
        "variable": tensor.is_variable,
        "data": None if tensor.data is None else _data(tensor, tensor.data.size, shown),
    }


def _quantization(quantization: Quantization, indices: _Indices) -> Document:
    details = quantization.details
    return {
        "scales": quantization.scales,
        "zero_points": quantization.zero_points,
        "axis": quantization.axis if quantization.per_channel else None,
        "details": details and {"kind": details.kind, "fields": _option(details.fields, indices)},
    }


def _data(tensor: Tensor, size: int, shown: int) -> Document:
    document = {"bytes": size, "count": element_count(tensor.shape), "sparse": tensor.sparsity is not None}
    try:
        return document | {"values": first_values(tensor, shown), "fault": None}
    except CircletoolError as error:
        return document | {"values": [], "fault": str(error).removeprefix(f"tensor {tensor.name!r}: ")}
