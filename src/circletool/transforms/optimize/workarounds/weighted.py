"""Other forms of convolutions and FULLY_CONNECTED that give the same accumulators."""

from math import prod

import numpy as np

from circletool.ir import Array, DType, Operator, Quantization, Tensor
from circletool.ops import CIRCLE
from circletool.targets.rules import zero_points
from circletool.transforms.optimize.layers import is_hybrid, weights_of, window_of
from circletool.transforms.optimize.operators import changed, crop, data_of, integers, new_operator, pad, temporary
from circletool.transforms.optimize.rewriter import Rewriter

_MOST_DILATION_GROWTH = 8


def with_zero_bias(graph: Rewriter, layer: Operator) -> list[Operator]:
    x, y = data_of(layer), layer.outputs[0]
    if CIRCLE.input(layer, "bias") or (channels := (graph.sizes(y) or (-1,))[-1]) < 1:
        return []
    if x.dtype.is_float:
        return [changed(layer, bias=Tensor.constant(f"{y.name}/bias", np.zeros(channels, np.float32)))]
    if layer.kind == "SVDF" or not x.quantization or not (weights := weights_of(layer).quantization):
        return []
    is_wide = x.dtype is DType.INT16 and layer.options.get("quantized_bias_type") != "INT32"
    zeros, scales = np.zeros(channels, np.int64 if is_wide else np.int32), x.quantization.scale * weights.scales
    return [changed(layer, bias=Tensor.constant(f"{y.name}/bias", zeros, quantization=Quantization(scales)))]


def with_int8_weights(graph: Rewriter, layer: Operator) -> list[Operator]:
    weights = weights_of(layer)
    if weights.dtype is not DType.INT4 or is_hybrid(layer) or (values := graph.values(weights)) is None:
        return []
    return [changed(layer, weights=Tensor.constant(weights.name, values, DType.INT8, weights.quantization))]


def with_scale_for_each_channel(graph: Rewriter, layer: Operator) -> list[Operator]:
    weights, axis = weights_of(layer), CIRCLE.definitions[layer.kind].channel_axis
    if weights.dtype is not DType.INT8 or is_hybrid(layer) or not graph.is_fixed(weights) or weights.sparsity:
        return []
    if not (single := weights.quantization) or single.per_channel or single.zero_point:
        return []
    repeated = Quantization(np.full(weights.shape[axis], single.scale), 0, axis)
    return [changed(layer, weights=Tensor.constant(weights.name, weights.values(), weights.dtype, repeated))]


def with_dilated_weights(graph: Rewriter, layer: Operator) -> list[Operator]:
    """The dilation is written into the kernel as zeros."""
    weights, steps = weights_of(layer), (layer.options["dilation_h_factor"], layer.options["dilation_w_factor"])
    if steps == (1, 1) or (values := graph.values(weights)) is None or values.dtype != np.int8 or zero_points(weights):
        return []
    kernel = [(taps - 1) * step + 1 for taps, step in zip(weights.shape[1:3], steps, strict=True)]
    if is_hybrid(layer) or prod(kernel) > _MOST_DILATION_GROWTH * prod(weights.shape[1:3]):
        return []
    spread = np.zeros((weights.shape[0], *kernel, weights.shape[3]), np.int8)
    spread[:, :: steps[0], :: steps[1]] = values
    constant = Tensor.constant(weights.name, spread, weights.dtype, weights.quantization)
    return [changed(layer, weights=constant, dilation_h_factor=1, dilation_w_factor=1)]


def with_true_depth_multiplier(_: Rewriter, layer: Operator) -> list[Operator]:
    multiplier = weights_of(layer).shape[3] // data_of(layer).shape[3]
    return [changed(layer, depth_multiplier=multiplier)] if multiplier != layer.options["depth_multiplier"] else []


def with_exact_input(_: Rewriter, layer: Operator) -> list[Operator]:
    """A VALID convolution whose input is padded or cropped to just what its windows span."""
    x, window, steps = data_of(layer), window_of(layer), []
    if not window or is_hybrid(layer):
        return []
    if any(axis.used < axis.size for axis in window):
        cropped = temporary(x, "cropped", (x.shape[0], *(axis.used for axis in window), x.shape[3]))
        steps.append(crop(x, cropped, (0, 0, 0, 0)))
        x = cropped
    if any(map(any, margins := [(axis.before, axis.extent - axis.before - axis.used) for axis in window])):
        steps.append(pad(x, x.shape, margins))
    return [*steps, changed(layer, x=steps[-1].outputs[0], padding="VALID")] if steps else []


def with_whole_output(graph: Rewriter, layer: Operator) -> list[Operator]:
    """A TRANSPOSE_CONV without padding, whose kernel is widened with zeros to cover its strides, and then a SLICE."""
    weights, y, window = weights_of(layer), layer.outputs[0], window_of(layer)
    if not window or (values := graph.values(weights)) is None or is_hybrid(layer) or zero_points(weights):
        return []
    starts = [(axis.size - 1) * axis.stride for axis in window]
    kernel = [max(a.kernel, a.stride, a.before + a.output - last) for a, last in zip(window, starts, strict=True)]
    added = [(0, taps - axis.kernel) for taps, axis in zip(kernel, window, strict=True)]
    if any(map(any, added)):
        weights = Tensor.constant(
            weights.name, np.pad(values, [(0, 0), *added, (0, 0)]), weights.dtype, weights.quantization
        )
    whole = temporary(y, "whole", (y.shape[0], *np.add(starts, kernel).tolist(), y.shape[3]))
    changes = {"weights": weights, "output_shape": integers(whole, "shape", whole.shape), "padding": "VALID"}
    if whole.shape == y.shape:
        return [changed(layer, y, **changes)]
    return [changed(layer, whole, **changes), crop(whole, y, (0, *(axis.before for axis in window), 0))]


def as_one_for_each_group(graph: Rewriter, layer: Operator) -> list[Operator]:
    """SPLIT, a convolution for each group of channels, and CONCATENATION."""
    x, y, weights, bias = data_of(layer), layer.outputs[0], weights_of(layer), CIRCLE.input(layer, "bias")
    groups = x.shape[3] // weights.shape[3]
    if groups == 1 or is_hybrid(layer) or not all(graph.is_fixed(tensor) for tensor in (weights, bias) if tensor):
        return []
    channels, convolutions = weights.shape[0] // groups, []
    pieces = [temporary(x, f"group_{group}", (*x.shape[:3], weights.shape[3])) for group in range(groups)]
    for group, piece in enumerate(pieces):
        rows = slice(group * channels, (group + 1) * channels)
        result = temporary(y, f"group_{group}", (*y.shape[:3], channels))
        changes = {"weights": _rows(weights, weights.values(), rows, group)}
        if bias:
            changes["bias"] = _rows(bias, bias.values().reshape(-1), rows, group)
        convolutions.append(changed(layer, result, x=piece, **changes))
    return [
        new_operator("SPLIT", [integers(x, "axis", 3), x], pieces, num_splits=groups),
        *convolutions,
        new_operator("CONCATENATION", [each.outputs[0] for each in convolutions], [y], axis=3),
    ]


def _rows(tensor: Tensor, values: Array, rows: slice, group: int) -> Tensor:
    if (quantization := tensor.quantization) and quantization.per_channel:
        zero_points = np.broadcast_to(quantization.zero_points, quantization.scales.shape)
        quantization = Quantization(quantization.scales[rows], zero_points[rows])
    return Tensor.constant(f"{tensor.name}/group_{group}", values[rows], tensor.dtype, quantization)
