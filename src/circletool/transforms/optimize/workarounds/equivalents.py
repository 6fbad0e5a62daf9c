"""Other ways to write the same operator."""

from dataclasses import replace
from typing import Any

import numpy as np

from circletool.inference.operators import options_of
from circletool.ir import DType, Operator, Tensor
from circletool.ops import CIRCLE, Const
from circletool.ops.versions import operator_version
from circletool.transforms.optimize.activations import clamp_of
from circletool.transforms.optimize.layers import zero_margins
from circletool.transforms.optimize.operators import (
    changed,
    data_of,
    has_one_scale,
    integers,
    new_operator,
    reshape,
    same_encoding,
    temporary,
)
from circletool.transforms.optimize.removal import REDUCTIONS
from circletool.transforms.optimize.rewriter import Rewriter

SYNONYMS: dict[str, tuple[str, dict[str, str]]] = {
    "CUSTOM:AddV2": ("ADD", {}),
    "CUSTOM:All": ("REDUCE_ALL", {"keep_dims": "keep_dims"}),
    "CUSTOM:BatchMatMulV2": ("BATCH_MATMUL", {"adj_x": "adjoint_lhs", "adj_y": "adjoint_rhs"}),
    "CUSTOM:BroadcastTo": ("BROADCAST_TO", {}),
    "CUSTOM:MatMul": ("BATCH_MATMUL", {"transpose_a": "adjoint_lhs", "transpose_b": "adjoint_rhs"}),
    "SELECT": ("SELECT_V2", {}),
}
"""The builtin operator that does the same, and its names for the flags."""


def with_int32_indices(graph: Rewriter, operator: Operator) -> list[Operator]:
    changes: dict[str, Any] = {}
    for tensor, entry in zip(operator.inputs, CIRCLE.definitions[operator.kind].inputs, strict=False):
        is_index = entry.name == "indices" or (
            issubclass(entry.role, Const) and operator.kind not in ("RANGE", "BROADCAST_ARGS")
        )
        if is_index and tensor and tensor.dtype is DType.INT64 and (values := graph.values(tensor)) is not None:
            if not np.array_equal(values, values.astype(np.int32)):
                return []
            changes[entry.name] = integers(tensor, "int32", values)
    return [changed(operator, **changes)] if changes else []


def with_lowest_version(_: Rewriter, operator: Operator) -> list[Operator]:
    version = operator_version(operator)
    return [replace(operator, version=version)] if version < operator.version else []


def with_plain_axes(graph: Rewriter, operator: Operator) -> list[Operator]:
    """Axes are counted from the front, and those of a reduction are listed once each, in ascending order."""
    position = {"SPLIT": 0, "SPLIT_V": 2}.get(operator.kind, 1)
    tensor, sizes = operator.present_inputs[position], graph.sizes(data_of(operator))
    if (axes := graph.values(tensor)) is None or not sizes:
        return []
    plain = np.unique(axes % len(sizes)) if operator.kind in REDUCTIONS else axes % len(sizes)
    name = CIRCLE.definitions[operator.kind].inputs[position].name
    if np.array_equal(plain.flat, axes.flat):
        return []
    return [changed(operator, None, **{name: integers(tensor, "plain", plain)})]


def as_comparison_with_zero(_: Rewriter, cast: Operator) -> list[Operator]:
    x, y = data_of(cast), cast.outputs[0]
    if y.dtype is not DType.BOOL or x.dtype not in (DType.FLOAT32, DType.INT32, DType.INT64) or x.quantization:
        return []
    return [new_operator("NOT_EQUAL", [x, Tensor.constant(f"{y.name}/zero", np.zeros((), x.dtype.numpy))], [y])]


def as_pad(graph: Rewriter, operator: Operator) -> list[Operator]:
    return [] if zero_margins(graph, operator) is None else [new_operator("PAD", operator.inputs[:2], operator.outputs)]


def as_pool(graph: Rewriter, operator: Operator) -> list[Operator]:
    """A clamp as the fused activation of a MAX_POOL_2D whose window is one element."""
    if operator.kind == "RELU_0_TO_1" or (clamp := clamp_of(graph, operator)) is None:
        return []
    x, y = clamp.x, operator.outputs[0]
    window = dict.fromkeys(("filter_height", "filter_width", "stride_h", "stride_w"), 1)
    options: dict[str, Any] = {**window, "padding": "VALID", "fused_activation_function": operator.kind}
    if len(x.shape) == 4:
        return [new_operator("MAX_POOL_2D", [x], [y], **options)]
    image, result = (temporary(tensor, "image", (1, 1, 1, x.type.size)) for tensor in (x, y))
    return [reshape(x, image), new_operator("MAX_POOL_2D", [image], [result], **options), reshape(result, y)]


def as_synonym(graph: Rewriter, operator: Operator) -> list[Operator]:
    if operator.kind == "SELECT":
        # SELECT_V2 broadcasts a condition of rank 1 along the last axis, and SELECT along the first.
        condition, x = map(graph.sizes, operator.present_inputs[:2])
        if condition is None or x is None or len(condition) not in (0, len(x)):
            return []
    kind, names = SYNONYMS[operator.kind]
    options = options_of(operator, CIRCLE.definitions[operator.kind])
    flags = {new: bool(options.get(old)) for old, new in names.items()}
    return [new_operator(kind, operator.inputs, operator.outputs, **flags)]


def as_maximum_and_minimum(graph: Rewriter, operator: Operator) -> list[Operator]:
    if (clamp := clamp_of(graph, operator)) is None:
        return []
    y, (low, high) = operator.outputs[0], clamp.limits((clamp.low, clamp.high))

    def limit(kind: str, x: Tensor, bound: float, result: Tensor) -> Operator:
        constant = Tensor.constant(f"{y.name}/{kind.lower()}", np.array(bound, y.dtype.numpy), y.dtype, y.quantization)
        return new_operator(kind, [x, constant], [result])

    if clamp.high == np.inf:
        return [limit("MAXIMUM", clamp.x, low, y)]
    raised = temporary(y, "raised")
    return [limit("MAXIMUM", clamp.x, low, raised), limit("MINIMUM", raised, high, y)]


def as_reshape(_: Rewriter, operator: Operator) -> list[Operator]:
    return [reshape(data_of(operator), operator.outputs[0])]


def as_strided_slice(graph: Rewriter, operator: Operator) -> list[Operator]:
    x, y, begin = data_of(operator), operator.outputs[0], graph.values(operator.inputs[1])
    if begin is None or not x.shape or not same_encoding(x, y):
        return []
    bounds = {"begin": begin, "end": begin + y.shape, "strides": np.ones_like(begin)}
    return [new_operator("STRIDED_SLICE", [x, *(integers(y, *bound) for bound in bounds.items())], [y])]


def with_plain_bounds(graph: Rewriter, operator: Operator) -> list[Operator]:
    """A STRIDED_SLICE without masks or offset, and then a RESHAPE for the axes that it adds or drops."""
    x, y, options = data_of(operator), operator.outputs[0], operator.options
    begin, end, strides = map(graph.values, operator.inputs[1:])
    if begin is None or end is None or strides is None or not (same_encoding(x, y) and has_one_scale(x) and x.shape):
        return []
    masks = {name: options[f"{name}_mask"] for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")}
    indexed = sum(not (masks["ellipsis"] | masks["new_axis"]) >> entry & 1 for entry in range(begin.size))
    spans: list[range] = []
    for entry, (start, stop, step) in enumerate(zip(begin.tolist(), end.tolist(), strides.tolist(), strict=True)):
        flags, rest = {name for name, mask in masks.items() if mask >> entry & 1}, x.shape[len(spans) :]
        if "ellipsis" in flags:
            spans += map(range, rest[: len(x.shape) - indexed])
        elif "new_axis" not in flags:
            span = range(rest[0])[None if "begin" in flags else start : None if "end" in flags else stop : step]
            if "shrink_axis" in flags:
                span = range(first := span.start if "begin" in flags else start % rest[0], first + 1)
            elif options["offset"] and "end" not in flags:
                span = range(span.start, span.start + stop, step)
            spans.append(span)
    spans += map(range, x.shape[len(spans) :])
    sliced = temporary(y, "sliced", [len(span) for span in spans])
    # A backward slice that takes the first element ends at -1, which only a mask can say.
    to_the_front = sum(1 << axis for axis, span in enumerate(spans) if span.stop < 0)
    bounds = [integers(y, name, [getattr(span, name) for span in spans]) for name in ("start", "stop", "step")]
    result = y if sliced.shape == y.shape else sliced
    plain = new_operator("STRIDED_SLICE", [x, *bounds], [result], end_mask=to_the_front)
    return [plain] if result is y else [plain, reshape(sliced, y)]
