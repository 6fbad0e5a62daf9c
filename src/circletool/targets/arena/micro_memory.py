"""What TFLite Micro's reference kernels need beyond their tensors. Other kernels, such as CMSIS-NN's, need more."""

from circletool.formats.circle.arena import aligned, tensor_bytes
from circletool.ir import DType, Network, Operator, Tensor

_WORD, _POINTER = 4, 8
_REDUCTIONS = ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ALL")
_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")
_CELL_STATE = 19

# Fitted to the tails that the tflite-micro wheel reports.
_TAIL_BASE, _PER_TENSOR, _PER_OPERATOR, _PER_INPUT_OR_OUTPUT, _PER_WEIGHTED_OPERATOR = 504, 52, 54, 66, 42


def scratch_sizes(operator: Operator) -> list[int]:
    """The buffers that the kernel asks of the head, in its order."""
    inputs = dict(enumerate(operator.inputs))
    x, second = inputs.get(0), inputs.get(1)
    if x is None or second is None or not operator.outputs:
        return []
    kind, result = operator.kind, operator.outputs[0]
    quantized = result.dtype in (DType.INT8, DType.INT16)
    sizes = []
    if kind == "TRANSPOSE_CONV" and quantized:
        sizes = [_WORD * tensor_bytes(result)]
    elif kind == "SVDF":
        sizes = [_WORD * _rows(x) * _rows(second), _WORD * result.type.size * quantized]
    elif kind == "UNIDIRECTIONAL_SEQUENCE_LSTM" and (cell := inputs.get(_CELL_STATE)):
        sizes = [tensor_bytes(cell)] * 4
    elif kind in _REDUCTIONS:
        accumulators = _WORD * result.type.size * (quantized and kind in ("MEAN", "SUM"))
        sizes = [accumulators, _WORD * len(x.shape), _WORD * second.type.size]
    elif kind == "MIRROR_PAD":
        sizes = [_WORD * len(x.shape)] * 2
    elif kind == "ADD_N":
        sizes = [_POINTER * len(operator.inputs)]
    elif second.dtype is DType.INT4:
        sizes = [second.type.size]
    return [aligned(min(size, 2**31)) for size in sizes if size > 0]


def estimated_tail(network: Network) -> int:
    """Variables, a record of each tensor and operator, and per-channel multipliers, on a 64-bit machine."""
    tensors = [tensor for graph in network.graphs for tensor in graph.tensors]
    operators = [operator for graph in network.graphs for operator in graph.operators]
    variables = sum(aligned(tensor_bytes(tensor)) for tensor in tensors if tensor.is_variable)
    multipliers = sum(2 * aligned(_WORD * _channels(operator)) for operator in operators)
    records = (
        _PER_TENSOR * len(tensors)
        + _PER_OPERATOR * len(operators)
        + _PER_INPUT_OR_OUTPUT * len(network.main.inputs + network.main.outputs)
        + _PER_WEIGHTED_OPERATOR * sum(operator.kind in (*_CONVOLUTIONS, "FULLY_CONNECTED") for operator in operators)
    )
    return aligned(_TAIL_BASE + records + variables + multipliers)


def _rows(tensor: Tensor) -> int:
    return tensor.shape[0] if tensor.shape else 1


def _channels(operator: Operator) -> int:
    if operator.kind in _CONVOLUTIONS and operator.outputs and operator.outputs[0].shape:
        return max(operator.outputs[0].shape[-1], 0)
    weights = operator.inputs[1] if operator.kind == "FULLY_CONNECTED" and operator.inputs[1:] else None
    return (
        weights.quantization.scales.size if weights and weights.quantization and weights.quantization.per_channel else 0
    )
