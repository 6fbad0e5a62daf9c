"""Checks that need no operator's definition: data flow, buffers, shapes and quantization."""

from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np

from circletool.errors import InvalidModelError, UnsupportedError
from circletool.formats.circle.offline_plan import ethos_u_scratch
from circletool.inference.findings import Finding, Places
from circletool.ir import DType, Graph, Network, Shape, Tensor, storage

_NEWER_FIELD = "it has a field newer than our schema, which may change the results and is not supported"


def structural_findings(network: Network, graph: Graph) -> Iterator[Finding]:
    places, indices = Places(network, graph), graph.indices()
    if stray := next((tensor for tensor in graph.used_tensors() if tensor not in indices), None):
        raise InvalidModelError(f"tensor {stray.name!r} is used, but is not among its graph's tensors")
    for index, tensor in enumerate(graph.tensors):
        for severity, code, message in _tensor_faults(tensor):
            yield places.tensor(severity, code, index, message)
        if network.format == "tosa" and _holds_minus_eight(tensor):
            yield places.tensor("error", "int4-range", index, "it holds -8, but TOSA's int4 is -7 to 7")
        if tensor.is_variable and tensor.data is not None and tensor.data.any() and network.format != "tosa":
            yield places.tensor("warning", "variable-data", index, "it is a variable, so its stored values are ignored")
    yield from uninterpreted_field_findings(network, graph)
    yield from _data_flow(places, indices)


def uninterpreted_field_findings(network: Network, graph: Graph) -> Iterator[Finding]:
    """Fields that may change the results, and that circletool does not interpret."""
    places = Places(network, graph)
    if _has_newer_field(graph.extras):
        yield places.whole("error", "unknown-field", _NEWER_FIELD)
    if graph.data_format != "CHANNELS_LAST":
        yield places.whole("error", "data-format", f"its data format is {graph.data_format}, which is not supported")
    for index, tensor in enumerate(graph.tensors):
        if _is_newer(tensor):
            yield places.tensor("error", "unknown-field", index, _NEWER_FIELD)
    for index, operator in enumerate(graph.operators):
        if _has_newer_field(operator.extras):
            yield places.operator("error", "unknown-field", index, _NEWER_FIELD)


def require_sound(network: Network, graph: Graph) -> None:
    """Raise the first error among the structural findings."""
    for finding in structural_findings(network, graph):
        if finding.severity == "error":
            is_unsupported = finding.code in ("unreadable-constant", "unknown-field", "data-format")
            raise (UnsupportedError if is_unsupported else InvalidModelError)(str(finding))


def _data_flow(places: Places, indices: dict[Tensor, int]) -> Iterator[Finding]:
    graph = places.graph
    writers = {tensor: index for index, operator in enumerate(graph.operators) for tensor in operator.outputs}
    empty = (tensor for tensor in graph.tensors if not tensor.type.size and tensor not in writers)
    ready = {
        *graph.inputs,
        *empty,
        *(x for operator in graph.operators for x in ethos_u_scratch(operator) if x not in writers),
        *(tensor for tensor in graph.tensors if tensor.data is not None or tensor.is_variable),
        *(tensor for tensor in graph.tensors if "external_buffer" in tensor.extras),
    }
    written = set(graph.inputs)
    for index, operator in enumerate(graph.operators):
        for tensor in operator.present_inputs:
            if tensor not in ready:
                when = f"operator {writers[tensor]} writes only later" if tensor in writers else "nothing writes"
                message = f"it reads tensor {indices[tensor]} ({tensor.name!r}), which {when}"
                yield places.operator("error", "unwritten-tensor", index, message)
        for tensor in operator.outputs:
            if tensor in written and not tensor.is_variable:
                message = f"it writes tensor {indices[tensor]} ({tensor.name!r}), which already has a value"
                yield places.operator("error", "rewritten-tensor", index, message)
            written.add(tensor)
            ready.add(tensor)
    for tensor in graph.outputs:
        if tensor not in ready:
            yield places.tensor("error", "unwritten-tensor", indices[tensor], "it is an output, but nothing writes it")


def _tensor_faults(tensor: Tensor) -> Iterator[tuple[Literal["error", "warning"], str, str]]:
    if min(tensor.shape, default=0) < 0:
        yield "error" if tensor.data is not None else "warning", "negative-size", f"{tensor.type} has a negative size"
        return
    if tensor.extras.keys() & {"compression_type", "external_buffer"}:
        yield "error", "unreadable-constant", "its data is compressed or in another file, which is not supported"
        return
    if _is_newer(tensor):
        return
    if signature := tensor.shape_signature:
        fixed = zip(signature, tensor.shape, strict=False)
        if len(signature) != len(tensor.shape) or any(0 <= wanted != size for wanted, size in fixed):
            yield "warning", "shape-signature", f"its shape signature {list(signature)} does not match {tensor.type}"
    size = storage.stored_size(tensor.dtype, tensor.shape)
    if tensor.data is not None and tensor.sparsity is None and size is not None and tensor.data.size != size:
        message = f"{tensor.type} takes {size} bytes, but its buffer has {tensor.data.size}"
        yield "error" if tensor.data.size < size else "warning", "buffer-size", message
    if fault := quantization_fault(tensor):
        yield "warning", "quantization", fault


def _holds_minus_eight(tensor: Tensor) -> bool:
    is_whole = tensor.data is not None and tensor.data.size == storage.stored_size(tensor.dtype, tensor.shape)
    return tensor.dtype is DType.INT4 and is_whole and min(tensor.shape, default=1) > 0 and tensor.values().min() == -8


def _is_newer(tensor: Tensor) -> bool:
    details = tensor.quantization.details.fields if tensor.quantization and tensor.quantization.details else {}
    names = (*tensor.extras, *tensor.extras.get("quantization", ()), *details, *(tensor.sparsity or ()))
    return _has_newer_field(names)


def _has_newer_field(names: Iterable[str]) -> bool:
    return any(name.startswith("#") for name in names)


def quantization_fault(tensor: Tensor) -> str | None:
    """This is only a warning, unless an operator needs the faulty part."""
    quantization = tensor.quantization
    if quantization is None or quantization.details:
        return None
    scales, axis = quantization.scales.size, quantization.axis
    if quantization.zero_points.size != scales:
        return f"it has {scales} scales but {quantization.zero_points.size} zero points"
    if not (np.isfinite(quantization.scales) & (quantization.scales >= 0)).all():
        return "it has a negative or non-finite scale"
    low, high = tensor.dtype.bounds if tensor.dtype.is_integer else (-np.inf, np.inf)
    if scales and not low <= int(quantization.zero_points.min()) <= int(quantization.zero_points.max()) <= high:
        return f"it has a zero point outside {tensor.dtype}"
    if quantization.per_channel and not 0 <= axis < len(tensor.shape):
        return f"quantized_dimension {axis} is not an axis of {tensor.type}"
    if quantization.per_channel and tensor.shape[axis] != scales:
        return f"it has {scales} scales for axis {axis} of {tensor.type}"
    return None


def fits(shape: Shape, tensor: Tensor) -> bool:
    """Whether the tensor can take this shape, given its dynamic dimensions."""
    dynamic = tensor.dynamic_axes
    pairs = enumerate(zip(shape, tensor.shape, strict=False))
    return len(shape) == len(tensor.shape) and all(
        got == size or size < 0 or axis in dynamic for axis, (got, size) in pairs
    )
