"""Applies the quantization rule that a definition declares to one operator."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from circletool.errors import CircletoolError
from circletool.inference.operators import apply
from circletool.ir import Array, DType, Operator, Quantization, Tensor
from circletool.ops import CIRCLE, Op, Operand
from circletool.ops.context import Declared
from circletool.runtime.machine import Machine
from circletool.transforms.quantize.schemes import Scheme

_PLACEHOLDER_SCALE = 0.25
_TABLES = {"EMBEDDING_LOOKUP": 1, "GATHER": 0}
"""The position of the table among the inputs."""


@dataclass(frozen=True)
class ScaleRule:
    """By default, each operand and result may have any scale."""

    shared: bool = False
    """The real operands and results all have one scale and zero point."""
    fixed: Mapping[Tensor, Quantization] = field(default_factory=dict)
    """The results whose scale the operator dictates."""
    weights: int | None = None
    """The index of the weights among the inputs."""
    bias: int | None = None
    """Where the bias is, or would be."""
    channel_axis: int | None = None
    """The axis along which the weights may have per-channel scales."""


def is_float32(tensor: Tensor | None) -> bool:
    return tensor is not None and tensor.dtype is DType.FLOAT32


def has_float_tensors(operator: Operator) -> bool:
    return any(map(is_float32, (*operator.inputs, *operator.outputs)))


def scale_rule(
    operator: Operator, example: Mapping[Tensor, Array], scheme: Scheme, machine: Machine
) -> ScaleRule | None:
    """None if the operator stays in float32. `example` has its inputs' values in some run."""
    definition = machine.definitions[operator.kind]
    declared = definition.scale_rule(scheme.activations)
    if declared == "float" or not any(map(is_float32, operator.inputs)):
        return None
    if any(x.is_variable for x in operator.present_inputs):
        return None
    if operator.kind == "PRELU" and scheme.activations is DType.INT16 and scheme.weights is DType.INT8:
        # The runtimes read alpha as int8 with one scale, though the definition takes more forms.
        return ScaleRule(weights=1) if operator.present_inputs[1].is_constant else None
    weights, bias = definition.position("weights"), definition.position("bias")
    parameters = {i: x for i, x in enumerate(operator.inputs) if x and i in (weights, bias)}
    if not all(x.is_constant for x in parameters.values()):
        return None

    # The rule holds for the operator's kind. Its definition still refuses some options, ranks and mixes of types.
    dtypes = {weights: scheme.weights, bias: scheme.bias}
    operands = [
        _operand(x, example[x], dtypes.get(i, scheme.activations)) if x else None for i, x in enumerate(operator.inputs)
    ]
    quantization = None if declared == "fixed" else Quantization(_PLACEHOLDER_SCALE)
    results = [
        Declared(scheme.activations, y.shape, quantization)
        if is_float32(y)
        else Declared(y.dtype, y.shape, y.quantization)
        for y in operator.outputs
    ]
    op = Op(machine, results, building=True)
    try:
        types = apply(operator, definition, op, operands)[0].types
    except CircletoolError:
        return None
    if op.notes:
        # A note says that the runtimes compute something other than what the scales mean.
        return None
    if declared == "fixed":
        return ScaleRule(
            fixed={y: t.quantization for y, t in zip(operator.outputs, types, strict=True) if t.quantization}
        )
    if weights is None:
        return ScaleRule(shared=declared == "same")
    axis = definition.channel_axis if parameters[weights].shape[definition.channel_axis] > 1 else None
    return ScaleRule(weights=weights, bias=bias, channel_axis=axis)


def weight_only_rule(operator: Operator) -> ScaleRule | None:
    """None if the operator has no constant weights or table."""
    definition = CIRCLE.definitions[operator.kind]
    if operator.kind == "BATCH_MATMUL":
        position, axis = 1, -2 if operator.options.get("adjoint_rhs") else -1
    elif operator.kind in _TABLES:
        position, axis = _TABLES[operator.kind], 0
    elif (found := definition.position("weights")) is not None and definition.scale_rule(DType.INT8) != "float":
        position, axis = found, definition.channel_axis
    else:
        return None
    weights = operator.inputs[position]
    if not (weights and is_float32(weights) and weights.is_constant and len(weights.shape) > 1):
        return None
    return ScaleRule(weights=position, channel_axis=axis % len(weights.shape) if weights.shape[axis] > 1 else None)


def _operand(tensor: Tensor, values: Array, dtype: DType) -> Operand:
    """A real tensor becomes `dtype`, with a placeholder for its scale. Any other stays as it is."""
    if not is_float32(tensor):
        return Operand(tensor.dtype, values.shape, tensor.quantization, read=lambda: values)
    return Operand(
        dtype, values.shape, Quantization(_PLACEHOLDER_SCALE), read=lambda: np.zeros_like(values, dtype.numpy)
    )
