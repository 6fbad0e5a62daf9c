"""Forms that split one operator into several."""

from dataclasses import replace

import numpy as np

from circletool.ir import Operator, Tensor
from circletool.transforms.optimize.activations import RANGES, has_real_range
from circletool.transforms.optimize.operators import (
    changed,
    crop,
    data_of,
    has_one_scale,
    integers,
    new_operator,
    pad,
    reshape,
    same_encoding,
    temporary,
)
from circletool.transforms.optimize.rewriter import Rewriter


def with_separate_activation(_: Rewriter, layer: Operator) -> list[Operator]:
    activation, y = layer.options["fused_activation_function"], layer.outputs[0]
    if activation not in RANGES or not has_real_range(y):
        return []
    unclamped = temporary(y, "unclamped")
    return [changed(layer, unclamped, fused_activation_function="NONE"), new_operator(activation, [unclamped], [y])]


def with_separate_pad(graph: Rewriter, operator: Operator) -> list[Operator]:
    x, paddings = data_of(operator), graph.values(operator.inputs[2])
    if paddings is None or not paddings.any() or not same_encoding(x, *operator.outputs):
        return []
    padding = pad(x, x.shape, paddings.tolist())
    return [padding, changed(operator, x=padding.outputs[0], paddings=integers(x, "no_paddings", 0 * paddings))]


def in_halves(_: Rewriter, operator: Operator) -> list[Operator]:
    """A CONCATENATION of two concatenations."""
    parts, y = operator.present_inputs, operator.outputs[0]
    if len(parts) < 4 or not same_encoding(y, *parts) or not has_one_scale(y):
        return []
    axis, halves = operator.options["axis"] % len(y.shape), []
    for name, half in (("first", parts[: len(parts) // 2]), ("second", parts[len(parts) // 2 :])):
        shape = (*y.shape[:axis], sum(x.shape[axis] for x in half), *y.shape[axis + 1 :])
        halves.append(new_operator("CONCATENATION", half, [temporary(y, name, shape)], axis=axis))
    return [*halves, replace(operator, inputs=[half.outputs[0] for half in halves])]


def as_slices(graph: Rewriter, operator: Operator) -> list[Operator]:
    """One SLICE for each output of a SPLIT or a SPLIT_V."""
    x, given = data_of(operator), graph.values(operator.inputs[0 if operator.kind == "SPLIT" else 2])
    if given is None or not same_encoding(x, *operator.outputs) or not has_one_scale(x):
        return []
    axis, corner, slices = int(given.item()), [0] * len(x.shape), []
    for y in operator.outputs:
        slices.append(crop(x, y, corner))
        corner[axis] += y.shape[axis]
    return slices


def as_concatenation(_: Rewriter, pack: Operator) -> list[Operator]:
    parts, y = pack.present_inputs, pack.outputs[0]
    if not same_encoding(y, *parts) or not has_one_scale(y):
        return []
    axis, expanded = _with_unit_axis(pack, y, parts)
    return [*map(reshape, parts, expanded), new_operator("CONCATENATION", expanded, [y], axis=axis)]


def as_split(_: Rewriter, unpack: Operator) -> list[Operator]:
    x, parts = data_of(unpack), unpack.outputs
    if not same_encoding(x, *parts) or not has_one_scale(x):
        return []
    axis, expanded = _with_unit_axis(unpack, x, parts)
    split = new_operator("SPLIT", [integers(x, "axis", axis), x], expanded, num_splits=len(parts))
    return [split, *map(reshape, expanded, parts)]


def _with_unit_axis(operator: Operator, whole: Tensor, parts: list[Tensor]) -> tuple[int, list[Tensor]]:
    """The axis of a PACK or an UNPACK, and for each part a tensor that has it with size 1."""
    axis = operator.options["axis"] % len(whole.shape)
    return axis, [temporary(part, "expanded", (*whole.shape[:axis], 1, *whole.shape[axis + 1 :])) for part in parts]


def with_separate_reshape(graph: Rewriter, operator: Operator) -> list[Operator]:
    """A reduction with keep_dims, and then a RESHAPE."""
    x, y, axes = data_of(operator), operator.outputs[0], graph.values(operator.inputs[1])
    if axes is None or operator.options["keep_dims"] or not x.shape or not has_one_scale(y):
        return []
    reduced = np.unique(axes % len(x.shape))
    kept = temporary(y, "kept", [1 if axis in reduced else size for axis, size in enumerate(x.shape)])
    return [changed(operator, kept, keep_dims=True), reshape(kept, y)]


def pad_in_two_steps(graph: Rewriter, operator: Operator) -> list[Operator]:
    """The last axis is padded first, so that each step leaves axes that can be merged."""
    x, y, paddings = data_of(operator), operator.outputs[0], graph.values(operator.inputs[1])
    if paddings is None or not (paddings[:-1].any() and paddings[-1].any()) or not same_encoding(x, y):
        return []
    last = np.zeros_like(paddings)
    last[-1] = paddings[-1]
    middle = temporary(y, "part", (*x.shape[:-1], y.shape[-1]))
    return [
        changed(operator, middle, paddings=integers(middle, "paddings", last)),
        changed(operator, x=middle, paddings=integers(y, "paddings", paddings - last)),
    ]
