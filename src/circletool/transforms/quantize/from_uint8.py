"""Turns a uint8 model into an int8 one. It needs no samples, since every activation keeps its range."""

from dataclasses import replace

import numpy as np

from circletool.formats.tensors.conversion import is_quantized
from circletool.ir import DType, Graph, Network, Operator, Quantization, Tensor
from circletool.ir.edits import drop_unused_tensors
from circletool.numerics.runtimes import MICRO
from circletool.ops import CIRCLE
from circletool.ops.versions import operator_version
from circletool.runtime.machine import Machine
from circletool.targets.kernels import kernel_verdicts
from circletool.targets.target import Target
from circletool.transforms.emitting import inferred_operator
from circletool.transforms.quantize.rewriter import conversion
from circletool.transforms.quantize.schemes import SCHEMES, quantized_constant
from circletool.transforms.quantize.weights import quantized_bias, weight_quantization

_INT8 = SCHEMES["int8"]
_OFFSET = 128
_DETECTION = "CUSTOM:TFLite_Detection_PostProcess"


def computes_in_uint8(graph: Graph) -> bool:
    """False for a float model that only takes or gives uint8."""
    weighted = [y for op in graph.operators if CIRCLE.input(op, "weights") for y in op.outputs]
    if weighted and all(y.dtype.is_float for y in weighted):
        return False
    return any(_is_uint8(tensor) and not tensor.is_constant for tensor in graph.used_tensors())


def uint8_to_int8(graph: Graph, per_channel: bool, target: Target | None) -> list[Operator]:
    """Changes the graph in place. Returns the operators that have no int8 form, and stay uint8 between conversions."""
    old = {x: replace(x) for x in graph.used_tensors() if _is_uint8(x)}
    for tensor, before in old.items():
        unsigned = before.quantization
        assert unsigned
        tensor.dtype = DType.INT8
        tensor.quantization = Quantization(unsigned.scales, unsigned.zero_points - _OFFSET, unsigned.axis)
        tensor.extras = {key: value for key, value in tensor.extras.items() if key != "quantization"}
        if tensor.is_constant:
            tensor.data, tensor.sparsity = before.values().reshape(-1) ^ np.uint8(_OFFSET), None

    operators: list[Operator] = []
    kept = []
    for operator in graph.operators:
        if not old.keys() & {*operator.inputs, *operator.outputs}:
            operators.append(operator)
        elif operator.kind == _DETECTION:
            operators += _with_float_inputs(operator)
        elif _has_int8_form(operator):
            operators += _with_one_scale(operator) + _from_fixed_scale(operator)
            _requantize_weights(operator, per_channel, target)
            operator.version = operator_version(operator)
        else:
            kept.append(operator)
            operators += _still_in_uint8(operator, old)
    graph.operators = operators
    graph.tensors = list(dict.fromkeys([*graph.tensors, *graph.used_tensors()]))
    drop_unused_tensors(graph)
    return kept


def _is_uint8(tensor: Tensor) -> bool:
    return tensor.dtype is DType.UINT8 and is_quantized(tensor) and not tensor.is_variable


def _has_int8_form(operator: Operator) -> bool:
    definition = CIRCLE.definitions[operator.kind]
    parameters = (CIRCLE.input(operator, role) for role in ("weights", "bias"))
    # int8 kernels ignore the weights' zero point, which only a constant can be rid of.
    if not all(x.is_constant for x in parameters if x):
        return False
    # A result that is still uint8 has no scale, so it holds the stored values.
    if any(x.dtype is DType.UINT8 for x in operator.outputs):
        return False
    has_form = definition.scale_rule(DType.INT8) != "float" and operator.kind not in _INT8.lacking
    return has_form or operator.kind == "DEQUANTIZE"


def _requantize_weights(operator: Operator, per_channel: bool, target: Target | None) -> None:
    """int8 weights have no zero point. A channel whose values fit the old scale without one loses nothing."""
    x, weights, bias = (CIRCLE.input(operator, role) for role in ("data", "weights", "bias"))
    if not (x and x.quantization and weights and weights.quantization):
        return
    inputs, axis = operator.inputs, CIRCLE.definitions[operator.kind].channel_axis
    former, real = weights.quantization, weights.quantization.dequantize(weights.values())
    # The runtimes take the bias's scale to be this product, whatever the file says.
    real_bias = bias.values() * (former.scales.astype(np.float64) * x.quantization.scale) if bias else np.zeros(1)
    for along in (axis, None) if per_channel else (None, axis):
        scales = weight_quantization(real, _INT8, along, np.zeros(1), former)
        new = {weights: quantized_constant(weights.name, real, DType.INT8, scales)}
        if bias:
            new[bias] = quantized_bias(bias.name, real_bias, DType.INT32, x.quantization.scale, scales)
        operator.inputs = [tensor and new.get(tensor, tensor) for tensor in inputs]
        operator.version = operator_version(operator)
        if not target or all(level != "error" for level, _, _ in kernel_verdicts(operator, target)):
            return


def _with_one_scale(operator: Operator) -> list[Operator]:
    """These rescale their operands in uint8, but not in int8."""
    if operator.kind not in ("CONCATENATION", "RELU6"):
        return [operator]
    scale = operator.outputs[0].quantization
    unlike = {x: conversion(x, x.name, DType.INT8, scale) for x in operator.present_inputs if x.quantization != scale}
    return _after_conversions(operator, unlike)


def _from_fixed_scale(operator: Operator) -> list[Operator]:
    """ONE gives SOFTMAX and its like other scales than the int8 kernels require, so a QUANTIZE must follow."""
    definition, y = CIRCLE.definitions[operator.kind], operator.outputs[0]
    if definition.scale_rule(DType.INT8) != "fixed" or y.dtype is not DType.INT8:
        return []
    host = Machine(Network("circle", []), MICRO)
    fixed = inferred_operator(host, definition, operator.present_inputs, y.dtype, operator.options)[1].quantization
    if fixed == y.quantization:
        return []
    operator.outputs = [replace(y, name=f"{y.name}/fixed", quantization=fixed)]
    return [_requantization(operator.outputs[0], y)]


def _requantization(x: Tensor, y: Tensor) -> Operator:
    return replace(conversion(x, y.name, y.dtype, y.quantization), outputs=[y])


def _with_float_inputs(operator: Operator) -> list[Operator]:
    """Neither runtime's detection postprocess takes int8."""
    quantized = {x: conversion(x, x.name, DType.FLOAT32, None) for x in operator.present_inputs if is_quantized(x)}
    return _after_conversions(operator, quantized)


def _still_in_uint8(operator: Operator, old: dict[Tensor, Tensor]) -> list[Operator]:
    operator.inputs = [old.get(x, x) if x and x.is_constant else x for x in operator.inputs]
    before = {x: conversion(x, x.name, DType.UINT8, old[x].quantization) for x in operator.present_inputs if x in old}
    results = {y: replace(old[y], name=f"{y.name}/uint8") for y in operator.outputs if y in old}
    operator.outputs = [results.get(y, y) for y in operator.outputs]
    after = [_requantization(result, y) for y, result in results.items()]
    return _after_conversions(operator, before) + after


def _after_conversions(operator: Operator, conversions: dict[Tensor, Operator]) -> list[Operator]:
    """The conversions, and then the operator, which now reads their results."""
    operator.inputs = [conversions[x].outputs[0] if x and x in conversions else x for x in operator.inputs]
    return [*conversions.values(), operator]
