"""Brings weights and other constants to plain float32, and quantizes them."""

import numpy as np

from circletool.formats.tensors.conversion import is_quantized
from circletool.ir import Array, DType, Graph, Operator, Quantization, Tensor
from circletool.ir.edits import drop_unused_tensors
from circletool.ops import CIRCLE
from circletool.ops.versions import operator_version
from circletool.runtime.machine import Machine, declared_shapes
from circletool.transforms.quantize.scale_rules import is_float32
from circletool.transforms.quantize.schemes import Scheme, quantized_constant


def make_weights_real(graph: Graph, machine: Machine) -> dict[Tensor, Quantization]:
    """Fold what is computed from constants alone, and dequantize the weights of hybrid layers.

    Returns the quantization that 8-bit weights had, by which they can be quantized again without loss.
    """
    inference, folded, former_scales = machine.infer(graph, declared_shapes(graph)), set(), {}
    for bound in inference:
        operator = bound.operator
        if (
            bound.folded
            and all(x.is_constant for x in operator.present_inputs)
            and all(map(is_float32, operator.outputs))
        ):
            folded.add(operator)
            for tensor in operator.outputs:
                value = Tensor.constant("", inference.operand(tensor).value)
                tensor.shape, tensor.data, tensor.shape_signature = value.shape, value.data, None
            if operator.kind == "DEQUANTIZE" and (former := _symmetric_quantization(operator.present_inputs[0])):
                former_scales[operator.outputs[0]] = former
    graph.operators = [operator for operator in graph.operators if operator not in folded]

    real: dict[Tensor, Tensor] = {}
    for operator in graph.operators:
        definition, weights = machine.definitions[operator.kind], CIRCLE.input(operator, "weights")
        is_float = is_float32(CIRCLE.input(operator, "data")) and definition.scale_rule(DType.INT8) != "float"
        if is_float and weights and (former := _symmetric_quantization(weights)):
            if weights not in real:
                real[weights] = Tensor.constant(weights.name, former.dequantize(weights.values()))
                former_scales[real[weights]] = former
                graph.tensors.append(real[weights])
            operator.inputs = [real[weights] if x is weights else x for x in operator.inputs]
    if folded or real:
        drop_unused_tensors(graph)
    return former_scales


def multiply_by_reciprocal(graph: Graph, operator: Operator) -> None:
    """Make a MUL of a float DIV by one constant number, such as attention's sqrt(d). DIV would stay in float32."""
    if operator.kind != "DIV" or not is_float32(divisor := operator.present_inputs[1]):
        return
    if divisor.is_constant and divisor.type.size == 1 and 1e-30 < abs(divisor.values().item()) < 1e30:
        factor = Tensor.constant(f"{divisor.name}/reciprocal", np.asarray(1 / divisor.values(), np.float32))
        graph.tensors.append(factor)
        operator.kind, operator.inputs = "MUL", [operator.inputs[0], factor]
        operator.version = operator_version(operator)


def _symmetric_quantization(tensor: Tensor) -> Quantization | None:
    if tensor.dtype is DType.INT8 and tensor.is_constant and is_quantized(tensor) and (former := tensor.quantization):
        return None if former.details or former.zero_points.any() else former
    return None


def weight_quantization(
    values: Array, scheme: Scheme, axis: int | None, least_scale: Array, former: Quantization | None
) -> Quantization:
    """A channel that fits its `former` scale keeps it, because rounding twice adds noise."""
    if former and scheme.weights is DType.INT8 and (not former.per_channel or former.axis == axis):
        least_scale = np.maximum(least_scale, former.scales)
    return scheme.for_weights(values, axis, least_scale)


def quantized_bias(name: str, real: Array, dtype: DType, input_scale: float, weights: Quantization) -> Tensor:
    return quantized_constant(name, real, dtype, Quantization(weights.scales * np.float32(input_scale)))
