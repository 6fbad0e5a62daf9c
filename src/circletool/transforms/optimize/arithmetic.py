"""Puts float arithmetic with constants, such as batch normalization, into the weights and the bias of a layer."""

from dataclasses import dataclass

import numpy as np

from circletool.ir import Array, DType, Operator, Tensor
from circletool.ops import CIRCLE
from circletool.transforms.optimize.layers import LAYERS, weights_of
from circletool.transforms.optimize.movement import fusable_producer, fuse_into
from circletool.transforms.optimize.operators import changed, data_of
from circletool.transforms.optimize.rewriter import Rewriter

_CONSTANT_POSITIONS = {"ADD": (1, 0), "MUL": (1, 0), "SUB": (1, 0), "DIV": (1,)}
_MOST_CANCELLATION = 64
"""An input's offset that moves into the bias cancels in the accumulator. Up to this size, it costs less than 1e-5."""


@dataclass(frozen=True)
class _Affine:
    """x * factors + offsets, with one float64 each, or one for each index of x's last axis."""

    x: Tensor
    factors: Array
    offsets: Array


def fuse_arithmetic(graph: Rewriter, operator: Operator) -> bool:
    """Fuse a MUL, DIV, ADD or SUB by a constant for each channel into the layer before it, or else the one after it."""
    if not graph.is_plain(operator) or operator.outputs[0] in graph.rounding_sensitive:
        return False
    return _absorb_input(graph, operator) if operator.kind in LAYERS else _join_producer(graph, operator)


def _join_producer(graph: Rewriter, operator: Operator) -> bool:
    if not (affine := _affine_of(graph, operator)) or not (chain := fusable_producer(graph, affine.x, *LAYERS)):
        return False
    layer, weights = chain[0], weights_of(chain[0])
    if layer.options["fused_activation_function"] != "NONE" or not graph.is_static(weights):
        return False
    axis = CIRCLE.definitions[layer.kind].channel_axis
    if affine.factors.size not in (1, weights.shape[axis]):
        return False
    along = affine.factors.reshape([-1 if each == axis else 1 for each in range(len(weights.shape))])
    fused = _with_constants(graph, layer, along, affine.factors, affine.offsets)
    activation = operator.options["fused_activation_function"]
    return fused is not None and fuse_into(graph, chain, operator, changed(fused, fused_activation_function=activation))


def _absorb_input(graph: Rewriter, layer: Operator) -> bool:
    source, weights = graph.exclusive_source(data_of(layer), *_CONSTANT_POSITIONS), weights_of(layer)
    if not source or source.options["fused_activation_function"] != "NONE" or not (affine := _affine_of(graph, source)):
        return False
    if weights.dtype is not DType.FLOAT32 or (values := graph.values(weights)) is None or not values.size:
        return False
    if layer.kind == "FULLY_CONNECTED" and affine.factors.size not in (1, weights.shape[1]):
        return False
    # Padding is zero after the offset was added, so it would have to be minus the offset before.
    is_padded = layer.options.get("padding") == "SAME" and weights.shape[1:3] != (1, 1)
    if affine.offsets.any() and (is_padded or layer.kind == "TRANSPOSE_CONV"):
        return False
    terms = np.moveaxis(values * _for_weights(layer, affine.offsets), CIRCLE.definitions[layer.kind].channel_axis, 0)
    terms = terms.reshape(len(terms), -1)
    if np.abs(terms).sum(axis=1).max() > _MOST_CANCELLATION:
        return False
    fused = _with_constants(graph, layer, _for_weights(layer, affine.factors), np.ones(1), terms.sum(axis=1))
    return fused is not None and graph.substitute([source, layer], [changed(fused, x=affine.x)])


def _for_weights(layer: Operator, per_input: Array) -> Array:
    """For each weight, the value of the input channel that it multiplies."""
    shape = weights_of(layer).shape
    if layer.kind == "DEPTHWISE_CONV_2D":
        return np.repeat(per_input, shape[3] // per_input.size)
    if per_input.size <= shape[-1]:
        return per_input
    groups = per_input.reshape(-1, 1, 1, shape[3])
    return np.repeat(groups, shape[0] // len(groups), axis=0)


def _affine_of(graph: Rewriter, operator: Operator) -> _Affine | None:
    """None unless the constant is finite, varies along the last axis at most, and does not enlarge x."""
    for position in _CONSTANT_POSITIONS.get(operator.kind, ()):
        constant, x = operator.present_inputs[position], operator.present_inputs[1 - position]
        if x.dtype is not DType.FLOAT32 or not graph.is_fixed(constant) or not (sizes := graph.sizes(x)):
            continue
        *outer, last = constant.shape or (1,)
        if len(outer) >= len(sizes) or set(outer) - {1} or last not in (1, sizes[-1]) or not last:
            continue
        values, ones = constant.values().reshape(-1).astype(np.float64), np.ones(last)
        if not np.isfinite(values).all() or (operator.kind == "DIV" and not values.all()):
            continue
        if operator.kind in ("MUL", "DIV"):
            return _Affine(x, values if operator.kind == "MUL" else 1 / values, 0 * ones)
        if operator.kind == "ADD":
            return _Affine(x, ones, values)
        return _Affine(x, ones, -values) if position else _Affine(x, -ones, values)
    return None


def _with_constants(
    graph: Rewriter, layer: Operator, weight_factors: Array, bias_factors: Array, offsets: Array
) -> Operator | None:
    weights, bias = weights_of(layer), CIRCLE.input(layer, "bias")
    channels = weights.shape[CIRCLE.definitions[layer.kind].channel_axis]
    if (old_bias := graph.values(bias) if bias else np.zeros(channels)) is None:
        return None
    arrays = {}
    with np.errstate(all="ignore"):
        if (weight_factors != 1).any():
            if weights.dtype is not DType.FLOAT32 or not graph.is_fixed(weights) or not graph.may_copy(weights):
                return None
            arrays["weights"] = (weights.values() * weight_factors).astype(np.float32)
        if bias or offsets.any():
            arrays["bias"] = (old_bias.reshape(-1) * bias_factors + offsets).astype(np.float32)
    if not all(np.isfinite(values).all() for values in arrays.values()):
        return None
    names = {"weights": weights.name, "bias": bias.name if bias else f"{weights.name}/bias"}
    return changed(layer, None, **{role: Tensor.constant(names[role], values) for role, values in arrays.items()})
