"""Formats the text of `dump`, from the dict that `summarize` makes."""

from collections.abc import Iterator, Sequence
from typing import Any

from circletool.analysis.summary.document import Document
from circletool.cli.output import counted, element_text, heading, table_lines, type_text, wrapped

_LONGEST_LIST = 10
_TENSOR_HEADERS = ["type", ">scale", ">zero", "name"]
_APPENDED = {"npu_code_bytes": "NPU code", "unknown_bytes": "unknown purpose"}
_DETAIL = " " * 6


def summary_lines(model: Document) -> Iterator[str]:
    sizes = (counted(model[f"{noun}_count"], noun) for noun in ("subgraph", "operator", "tensor"))
    facts = {
        "format": [model["format"]],
        "graph": list(sizes),
        "parameters": [f"{counted(model['parameters'], 'value')} in {counted(model['parameter_bytes'], 'byte')}"],
        "MACs": [f"{model['macs']:,}"],
        "operators": [f"{count:,} {kind}" for kind, count in model["operator_counts"].items()],
        "metadata": [
            f"{entry['name']} ({entry['text'] or counted(entry['bytes'], 'byte')})" for entry in model["metadata"]
        ],
        "files": [f"{entry['name']} ({counted(entry['bytes'], 'byte')})" for entry in model["files"]],
        "appended": [f"{counted(model[key], 'byte')} of {what}" for key, what in _APPENDED.items() if model[key]],
    }
    for label, items in facts.items():
        yield from wrapped(items, f"{label:13}")
    yield from wrapped(model["description"].split(), f"{'description':13}", separator=" ")
    yield ""
    sides = [(f"{side} {i}", tensor) for side in ("input", "output") for i, tensor in enumerate(model[f"{side}s"])]
    yield from _tensor_table("", sides, details=False)
    for signature in model["signatures"]:
        yield ""
        yield heading(f"signature {signature['name']!r}: subgraph {signature['subgraph']}")
        for side in ("inputs", "outputs"):
            yield from wrapped((f"{name!r} (tensor {index})" for name, index in signature[side].items()), f"  {side:9}")


def graph_lines(graph: Document) -> Iterator[str]:
    name = f" {graph['name']!r}" if graph["name"] else ""
    sizes = f"{counted(graph['operator_count'], 'operator')}, {counted(graph['tensor_count'], 'tensor')}"
    yield heading(f"subgraph {graph['index']}{name}: {sizes}")
    for side in ("inputs", "outputs"):
        yield from wrapped(map(str, graph[side]), f"  {side:9}")
    if graph.get("operators"):
        yield ""
        yield from _operator_table(graph["operators"])
    if graph.get("tensors"):
        yield ""
        yield from _tensor_table(">tensor", [(tensor["index"], tensor) for tensor in graph["tensors"]], details=True)


def _operator_table(operators: Sequence[Document]) -> Iterator[str]:
    has_macs = any(operator["macs"] for operator in operators)
    rows, overflows = [], []
    for operator in operators:
        inputs = ["-" if index is None else str(index) for index in operator["inputs"]]
        results = zip(operator["outputs"], operator["output_types"], strict=True)
        outputs = [f"{index} {type_text(result['dtype'], result['shape'])}" for index, result in results]
        # Long lists go on lines of their own, so that they do not widen a column for every row.
        many_inputs, many_outputs = len(inputs) > 3, len(outputs) > 1
        shown_inputs = " ".join([*inputs[:2], "..."] if many_inputs else inputs)
        cost = [f"{operator['macs']:,}" if operator["macs"] else ""] * has_macs
        rows.append(
            [operator["index"], operator["kind"], shown_inputs, *cost, "".join(outputs[:1]) + " ..." * many_outputs]
        )
        overflows.append(
            wrapped(inputs * many_inputs, f"{_DETAIL}inputs ", separator=" ")
            + wrapped(outputs * many_outputs, f"{_DETAIL}outputs ")
            + wrapped(_options(operator), _DETAIL)
        )
    header, *lines = table_lines([">op", "kind", "inputs", *[">MACs"] * has_macs, "output"], rows)
    yield header
    for line, overflow in zip(lines, overflows, strict=True):
        yield line
        yield from overflow


def _options(operator: Document) -> Iterator[str]:
    for name, value in (operator["options"] | (operator["custom_options"] or {})).items():
        if value is not None and name not in operator["unset_options"]:
            yield f"{name}={_option_text(value)}"
    if operator["custom_options_bytes"] and not operator["custom_options"]:
        yield f"{counted(operator['custom_options_bytes'], 'byte')} of custom options"
    if operator["intermediates"]:
        yield f"intermediates={_option_text(operator['intermediates'])}"
    if operator["version"] != 1:
        yield f"version {operator['version']}"


def _option_text(value: Any) -> str:
    if isinstance(value, list):
        items = [*map(_option_text, value[:_LONGEST_LIST]), *["..."] * (len(value) > _LONGEST_LIST)]
        return f"[{','.join(items)}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _tensor_table(first: str, tensors: Sequence[tuple[object, Document]], details: bool) -> Iterator[str]:
    has_scales = any(tensor["quantization"] for _, tensor in tensors)
    rows = [
        [label, _type(tensor), *(_scale_cells(tensor["quantization"]) if has_scales else ()), tensor["name"]]
        for label, tensor in tensors
    ]
    header, *lines = table_lines([first, *(_TENSOR_HEADERS if has_scales else ["type", "name"])], rows)
    yield header
    for line, (_, tensor) in zip(lines, tensors, strict=True):
        yield line
        if details:
            yield from _details(tensor)


def _type(tensor: Document) -> str:
    return type_text(tensor["dtype"], tensor["shape_signature"] or tensor["shape"])


def _scale_cells(quantization: Document | None) -> tuple[str, str]:
    if quantization is None or not quantization["scales"].size:
        return "", ""
    scales, zero_points = quantization["scales"], set(quantization["zero_points"].tolist()) or {0}
    zero_point = str(zero_points.pop()) if len(zero_points) == 1 else "vary"
    return str(scales[0]) if scales.size == 1 else f"per axis {quantization['axis']}", zero_point


def _details(tensor: Document) -> Iterator[str]:
    indent = _DETAIL + " " * 4
    if data := tensor["data"]:
        values = [*map(element_text, data["values"])]
        items = [*values, *["..."] * (0 < len(values) < data["count"])]
        if data["fault"]:
            yield from wrapped(data["fault"].split(), f"{indent}no values: ", separator=" ")
        yield from wrapped(items, f"{indent}= ") or [f"{indent}{counted(data['bytes'], 'byte')}"]
    notes = [*["variable"] * tensor["variable"], *["sparse"] * bool(data and data["sparse"])]
    if tensor["shape_signature"] and tuple(map(abs, tensor["shape_signature"])) != tensor["shape"]:
        notes.append(f"declared as {type_text(tensor['dtype'], tensor['shape'])}")
    if quantization := tensor["quantization"]:
        scales, zero_points = quantization["scales"], quantization["zero_points"]
        if scales.size > 1:
            notes.append(f"{scales.size:,} scales from {scales.min()!s} to {scales.max()!s}")
        if zero_points.size and zero_points.min() != zero_points.max():
            notes.append(f"zero points from {zero_points.min()} to {zero_points.max()}")
        if scheme := quantization["details"]:
            notes += [scheme["kind"], *(f"{name}={_option_text(value)}" for name, value in scheme["fields"].items())]
    yield from wrapped(notes, indent)
