"""How much arithmetic an operator takes, going by the shapes that the file declares."""

from dataclasses import replace
from math import prod

from circletool.ir import MAX_RANK, Operator, Shape

# Where each kind with a primitive is defined, so that `dump` imports only the definitions that a model needs.
_MODULES = {
    "circle.convolutions": "CONV_2D CONV_3D DEPTHWISE_CONV_2D TRANSPOSE_CONV CONV_3D_TRANSPOSE",
    "circle.products": "FULLY_CONNECTED BATCH_MATMUL",
    "tosa.products": "CONV2D CONV3D DEPTHWISE_CONV2D TRANSPOSE_CONV2D MATMUL",
}
_DEFINED_IN = {kind: module for module, kinds in _MODULES.items() for kind in kinds.split()}
_LSTM_WEIGHTS = (*range(1, 9), 16)
# These have no primitive. Each row of their first input meets each weight of these inputs once.
_WEIGHTS = {
    "SVDF": (1, 2),
    "RNN": (1, 2),
    "UNIDIRECTIONAL_SEQUENCE_RNN": (1, 2),
    "BIDIRECTIONAL_SEQUENCE_RNN": (1, 2, 5, 6, 10, 11),
    "GRU": (1, 3),
    "LSTM": _LSTM_WEIGHTS,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _LSTM_WEIGHTS,
    "BIDIRECTIONAL_SEQUENCE_LSTM": (*_LSTM_WEIGHTS, *range(18, 26), 33, *range(40, 48)),
    "ATTENTION": (1, 2, 3, 4),
}


def macs(operator: Operator) -> int:
    """The multiply-accumulates of a convolution, a matrix product or a recurrent layer; 0 for other operators."""
    if operator.kind in _DEFINED_IN:
        return _primitive_macs(operator)
    shapes = {position: tensor.shape for position, tensor in enumerate(operator.inputs) if tensor is not None}
    if operator.kind not in _WEIGHTS or 0 not in shapes:
        return 0
    weights = (2,) if operator.options.get("kernel_type") == "BASIC" else _WEIGHTS[operator.kind]
    return element_count(shapes[0][:-1]) * sum(element_count(shapes[at]) for at in weights if at in shapes)


def _primitive_macs(operator: Operator) -> int:
    """0 if the inputs' shapes do not fit each other."""
    from circletool.inference.standalone import geometry_of
    from circletool.ops import CIRCLE, TOSA
    from circletool.primitives import MatMul, Weighted

    if any(len(tensor.shape) > MAX_RANK for tensor in (*operator.present_inputs, *operator.outputs)):
        return 0
    package, module = _DEFINED_IN[operator.kind].split(".")
    definition = (TOSA if package == "tosa" else CIRCLE).definition_in(module, operator.kind)
    # Padding only sizes the result, and SAME also fits the placeholder size of a dynamic dimension.
    padded = replace(operator, options={**operator.options, "padding": "SAME"})
    if not isinstance(primitive := geometry_of(padded, definition), Weighted | MatMul):
        return 0
    # The listing shows the declared result, so the count is for that one even if it is stale.
    return replace(primitive, result=primitive.result.with_shape((element_count(operator.outputs[0].shape),))).macs


def element_count(shape: Shape) -> int:
    """A dynamic dimension counts as 1, and a shape that no tensor could have as nothing."""
    return prod(1 if size < 0 else size for size in shape) if len(shape) <= MAX_RANK else 0
