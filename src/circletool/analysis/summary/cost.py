"""How much arithmetic an operator takes, going by the shapes that the file declares."""

from math import prod

from circletool.ir import Operator, Shape

# For each kind, the input and the axes of it that are summed over for each element of the output.
_SUMMED = {
    "CONV_2D": (1, slice(1, None)),
    "CONV_3D": (1, slice(-1)),
    "DEPTHWISE_CONV_2D": (1, slice(1, 3)),
    "FULLY_CONNECTED": (1, slice(-1, None)),
    "CONV2D": (1, slice(1, None)),
    "CONV3D": (1, slice(1, None)),
    "DEPTHWISE_CONV2D": (1, slice(2)),
    "MATMUL": (0, slice(-1, None)),
}
_LSTM_WEIGHTS = (*range(1, 9), 16)
# For each kind, an input and the weights that each of its rows or pixels meets once.
_SPREAD = {
    "TRANSPOSE_CONV": (2, (1,)),
    "CONV_3D_TRANSPOSE": (2, (1,)),
    "TRANSPOSE_CONV2D": (0, (1,)),
    "SVDF": (0, (1, 2)),
    "RNN": (0, (1, 2)),
    "UNIDIRECTIONAL_SEQUENCE_RNN": (0, (1, 2)),
    "BIDIRECTIONAL_SEQUENCE_RNN": (0, (1, 2, 5, 6, 10, 11)),
    "GRU": (0, (1, 3)),
    "LSTM": (0, _LSTM_WEIGHTS),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (0, _LSTM_WEIGHTS),
    "BIDIRECTIONAL_SEQUENCE_LSTM": (0, (*_LSTM_WEIGHTS, *range(18, 26), 33, *range(40, 48))),
    "ATTENTION": (0, (1, 2, 3, 4)),
}


def macs(operator: Operator) -> int:
    """The multiply-accumulates of a convolution, a matrix product or a recurrent layer; 0 for other operators."""
    kind, options = operator.kind, operator.options
    shapes = {position: tensor.shape for position, tensor in enumerate(operator.inputs) if tensor is not None}
    if kind in _SPREAD:
        data, weights = (0, (2,)) if options.get("kernel_type") == "BASIC" else _SPREAD[kind]
        if data in shapes:
            return element_count(shapes[data][:-1]) * sum(
                element_count(shapes[position]) for position in weights if position in shapes
            )
    elif kind in _SUMMED or kind == "BATCH_MATMUL":
        inner: slice = slice(-2, -1) if options.get("adjoint_lhs") else slice(-1, None)
        position, axes = _SUMMED.get(kind, (0, inner))
        if position in shapes and operator.outputs:
            return element_count(operator.outputs[0].shape) * element_count(shapes[position][axes])
    return 0


def element_count(shape: Shape) -> int:
    """A free axis counts as 1, and a shape that no tensor could have as nothing."""
    return prod(1 if size < 0 else size for size in shape) if len(shape) <= 32 else 0
