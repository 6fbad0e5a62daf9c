"""Inputs that default to 0, such as zero points. A file must hold them with shape [1]; a builder may omit them."""

from dataclasses import replace

import numpy as np

from circletool.errors import InvalidModelError
from circletool.ir import DType, Graph, Operator, Tensor

_RESULT = -1
_CONVOLUTION: dict[int, int | DType] = {3: 0, 4: 1}
_DEFAULT_INPUTS: dict[str, dict[int, int | DType]] = {
    **dict.fromkeys(("CONV2D", "CONV3D", "DEPTHWISE_CONV2D", "TRANSPOSE_CONV2D"), _CONVOLUTION),
    "AVG_POOL2D": {1: 0, 2: _RESULT},
    "MATMUL": {2: 0, 3: 1},
    "MUL": {2: DType.INT8},
    "NEGATE": {1: 0, 2: _RESULT},
    "PAD": {2: 0},
    "RESCALE": {3: 0, 4: _RESULT},
}
"""For each such input's position: its type, or the operand whose type it has."""


def require_default_inputs(operator: Operator) -> None:
    for position in _DEFAULT_INPUTS.get(operator.kind, ()):
        if position >= len(operator.inputs):
            raise InvalidModelError(
                f"it has {len(operator.inputs)} inputs, but takes {max(_DEFAULT_INPUTS[operator.kind]) + 1}"
            )
        if not (tensor := operator.present_inputs[position]).shape:
            raise InvalidModelError(f"input {position} must have shape [1], got {tensor.type}")


def with_default_inputs(graph: Graph) -> Graph:
    """A copy of the graph in which every such input is present and has shape [1]."""
    copy = replace(graph, tensors=[*graph.tensors], operators=[])
    scalars = set()
    for operator in graph.operators:
        inputs = [*operator.inputs]
        for position, source in _DEFAULT_INPUTS.get(operator.kind, {}).items():
            inputs += [None] * (position + 1 - len(inputs))
            given = inputs[position]
            if given is None:
                dtype = source if isinstance(source, DType) else _dtype([*inputs, *operator.outputs[:1]][source])
                inputs[position] = added = Tensor.constant("zero", np.zeros(1, dtype.numpy), dtype)
                copy.tensors.append(added)
            elif not given.shape:
                inputs[position] = _as_vector(given, copy)
                scalars.add(given)
        copy.operators.append(replace(operator, inputs=inputs))
    scalars -= set(copy.used_tensors())
    copy.tensors = [tensor for tensor in copy.tensors if tensor not in scalars]
    return copy


def _dtype(operand: Tensor | None) -> DType:
    return operand.dtype if operand else DType.INT8


def _as_vector(scalar: Tensor, graph: Graph) -> Tensor:
    graph.tensors.append(vector := Tensor(scalar.name, scalar.dtype, (1,)))
    if scalar.is_constant:
        vector.data = scalar.data
    else:
        graph.tensors.append(shape := Tensor.constant("one", np.ones(1, np.int64), DType.SHAPE))
        graph.operators.append(Operator("RESHAPE", [scalar, shape], [vector]))
    return vector
