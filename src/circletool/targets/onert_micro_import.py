"""The checks that onert-micro makes while it imports a model, as its `src/import` has them. A failed one asserts.

They are few: most faults of shape, and some of type and quantization, get through to the run.
"""

from collections.abc import Callable
from math import prod

from circletool.ir import DType, Network, Operator, Shape, Tensor
from circletool.targets.onert_micro import MAX_INPUTS, MAX_OUTPUTS
from circletool.targets.onert_micro_results import REDUCTIONS
from circletool.targets.rules import COMPARISONS, Use

_F32, _I8, _I16, _I32, _I64 = DType.FLOAT32, DType.INT8, DType.INT16, DType.INT32, DType.INT64
_SCALED = (_I8, _I16)


def imports(model: Network) -> bool:
    """Whether a build with assertions gets through `importModel`."""
    return all(_passes(operator) for graph in model.graphs for operator in graph.operators)


def _passes(operator: Operator) -> bool:
    fits = 0 < len(operator.inputs) <= MAX_INPUTS and 0 < len(operator.outputs) <= MAX_OUTPUTS
    return fits and operator.kind in _CHECKS and bool(_CHECKS[operator.kind](Use(operator)))


def _dims(tensor: Tensor) -> Shape:
    """OMRuntimeShape takes a scalar for a vector of one element."""
    return tensor.shape or (1,)


def _rank(tensor: Tensor) -> int:
    return len(_dims(tensor))


def _size(tensor: Tensor) -> int:
    return prod(tensor.shape)


def _same_type(*tensors: Tensor) -> bool:
    return len({tensor.dtype for tensor in tensors}) == 1


def _same_shape(*tensors: Tensor) -> bool:
    return len(set(map(_dims, tensors))) == 1


def _int32(*tensors: Tensor) -> bool:
    return all(tensor.dtype is _I32 for tensor in tensors)


def _scale_count(tensor: Tensor) -> int:
    return tensor.quantization.scales.size if tensor.quantization else 0


def _per_tensor(*tensors: Tensor) -> bool:
    return all(_scale_count(tensor) == 1 for tensor in tensors)


def _has_quantization_table(tensor: Tensor) -> bool:
    """It may hold no more than a minimum and a maximum."""
    return bool(tensor.quantization) or "quantization" in tensor.extras


def _alike(*tensors: Tensor) -> bool:
    """Of one type, and with one scale each if that is int8 or int16."""
    return _same_type(*tensors) and (tensors[0].dtype not in _SCALED or _per_tensor(*tensors))


def _same_quantization(*tensors: Tensor) -> bool:
    schemes = [x.quantization for x in tensors if x.quantization and _scale_count(x)]
    return len(schemes) == len(tensors) and len({(q.scales[0], q.zero_points[0]) for q in schemes}) == 1


def _axis_fits(axis: int, rank: int) -> bool:
    return -rank <= axis <= rank


def _constant_axis_fits(use: Use, position: int) -> bool:
    return any(-_rank(use.x) - 1 <= axis <= _rank(use.x) for axis in use.values(position)[:1])


def _bias_fits(use: Use) -> bool:
    return not use.has(2) or _size(use[2]) == _dims(use[1])[0]


def _convolution(u: Use) -> bool:
    scaled = _scale_count(u[0]) and _scale_count(u.y) and _scale_count(u[1]) > 1
    return _rank(u[0]) == _rank(u[1]) == _rank(u.y) == 4 and bool(u[0].dtype is _F32 or scaled)


def _conv_2d(u: Use) -> bool:
    return (u[0].dtype not in (_F32, *_SCALED) or _same_type(u[0], u[1])) and _convolution(u) and _bias_fits(u)


def _depthwise_conv_2d(u: Use) -> bool:
    bias_fits = not u.has(2) or (_dims(u[2]) == u.y.shape[3:] and (u[0].dtype is not _F32 or u[2].dtype is _F32))
    activates = u.option("fused_activation_function", "NONE") in ("NONE", "RELU", "RELU6", "RELU_N1_TO_1")
    return _same_type(u[0], u[1], u.y) and _convolution(u) and bias_fits and activates


def _fully_connected(u: Use) -> bool:
    x, weights = u[0], u[1]
    if weights.dtype in _FULLY_CONNECTED_TYPES:
        data, biases = _FULLY_CONNECTED_TYPES[weights.dtype]
        if x.dtype not in data or u.y.dtype not in data or (u.has(2) and u[2].dtype not in biases):
            return False
    if x.dtype is _F32:
        scaled = weights.dtype is not _I8 or _scale_count(weights) > 0
    else:
        scaled = _has_quantization_table(x) and _per_tensor(weights, u.y)
    return scaled and _rank(weights) == 2 and _bias_fits(u)


def _concatenation(u: Use) -> bool:
    parts = u.operator.present_inputs
    scaled = u[0].dtype not in _SCALED or (_per_tensor(*parts) and _same_quantization(*parts, u.y))
    is_plain = u.option("fused_activation_function", "NONE") == "NONE"
    return is_plain and _axis_fits(u.option("axis"), _rank(u[0])) and _same_type(*parts) and scaled


def _gather(u: Use) -> bool:
    x, indices = u[0], u[1]
    axis, batch = (n + _rank(of) * (n < 0) for n, of in ((u.option("axis"), x), (u.option("batch_dims"), indices)))
    typed = x.dtype in (_F32, _I32) or (x.dtype is _I8 and _same_quantization(x, u.y))
    batches_match = 0 <= batch <= axis < _rank(x) and _dims(x)[:batch] == _dims(indices)[:batch]
    return typed and _same_type(x, u.y) and _int32(indices) and batches_match


def _gru(u: Use) -> bool:
    units = _dims(u.y)[-1]
    return _dims(u[1])[0] == _dims(u[3])[0] == 3 * units and _dims(u[5])[-1] == units and _same_type(u[0], u.y)


def _reshape(u: Use) -> bool:
    # An empty constant has no buffer, so onert-micro takes it for a computed shape.
    sized = _size(u[0]) == _size(u.y) if u[1].is_constant and _size(u[1]) else _size(u.y) == 1 != _size(u[0])
    return u.has(1) and _same_type(u[0], u.y) and sized


def _softmax(u: Use) -> bool:
    return _alike(u[0], u.y) and _rank(u[0]) == _rank(u.y) and (u.y.dtype is not DType.UINT8 or _per_tensor(u[0], u.y))


def _space_to_depth(u: Use) -> bool:
    return _same_type(u[0], u.y) and u[0].shape[1:3] == tuple(size * u.option("block_size") for size in u.y.shape[1:3])


def _split(u: Use, axis: int) -> bool:
    return _same_type(u.x, u.y) and _int32(u[axis]) and _size(u[axis]) == 1 and _constant_axis_fits(u, axis)


def _svdf(u: Use) -> bool:
    if any(_rank(tensor) != 2 for tensor in (u[0], u[1], u[2])) or u.option("rank") < 1:
        return False
    (batch, features), filters, memory = u[0].shape, u[1].shape[0], u[2].shape[1]
    units, rest = divmod(filters, u.option("rank"))
    shapes = [u[1].shape, u[2].shape, u[4].shape, u.y.shape]
    fits = not rest and shapes == [(filters, features), (filters, memory), (batch, memory * filters), (batch, units)]
    return fits and (not u.has(3) or _dims(u[3])[0] == units) and (u[0].dtype is not _F32 or _same_type(*u.tensors))


def _unpack(u: Use) -> bool:
    """A negative axis is not resolved, so that `dims` is asked for the output's dimension -1, and asserts."""
    outputs, axis = u.operator.outputs, u.option("axis")
    kept = _dims(u[0])[:axis] + _dims(u[0])[axis + 1 :]
    fits = axis >= 0 and kept == _dims(u.y)[: len(kept)]
    return fits and len(outputs) == u.option("num") and _same_type(u[0], *outputs) and _same_shape(*outputs)


_FULLY_CONNECTED_TYPES: dict[DType, tuple[tuple[DType, ...], tuple[DType, ...]]] = {
    _F32: ((_F32,), (_F32,)),
    _I8: ((_I8, _F32), (_I32, _I64, _F32)),
    _I16: ((_I16,), (_I32,)),
    DType.UINT8: ((DType.UINT8,), (_I32,)),
}
"""By the type of the weights, those that the input and the output may have, and those of the bias."""
_UNARY = """ABS CEIL COS ELU EXP FLOOR L2_NORMALIZATION LEAKY_RELU LOG LOG_SOFTMAX LOGISTIC NEG RELU RELU6 ROUND RSQRT
    SIN SQRT SQUARE TANH ZEROS_LIKE"""
_CHECKS_BY_KINDS: dict[str, Callable[[Use], object]] = {
    _UNARY: lambda u: _alike(u[0], u.y) and _same_shape(u[0], u.y),
    "ADD BATCH_MATMUL DIV FLOOR_DIV FLOOR_MOD MUL SQUARED_DIFFERENCE SUB": lambda u: _alike(u[0], u[1], u.y),
    "ADD_N": lambda u: _same_type(*u.tensors) and _same_shape(*u.operator.present_inputs) and u.y.dtype not in _SCALED,
    "ARG_MAX ARG_MIN": lambda u: u[0].dtype not in _SCALED and _size(u[1]) == 1 and _int32(u[1], u.y),
    "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D": lambda u: _alike(u[0], u.y) and _rank(u[0]) == _rank(u.y) == 4,
    "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND": lambda u: (
        _same_type(u[0], u.y) and _int32(u[1], u[2]) and {_rank(u[0]), _rank(u.y)} <= {3, 4}
    ),
    "CAST": lambda u: _same_shape(u[0], u.y),
    COMPARISONS: lambda u: _same_type(u[0], u[1]) and u.y.dtype is DType.BOOL,
    "CONCATENATION": _concatenation,
    "CONV_2D": _conv_2d,
    "DEPTHWISE_CONV_2D": _depthwise_conv_2d,
    "DEQUANTIZE": lambda u: (
        _same_shape(u[0], u.y) and u.y.dtype is _F32 and (u[0].dtype is not _F32 or _per_tensor(u[0]))
    ),
    "EXPAND_DIMS": lambda u: _same_type(u[0], u.y) and u[1].dtype in (_I32, _I64) and _constant_axis_fits(u, 1),
    "FILL": lambda u: u[0].dtype in (_I32, _I64) and _same_type(u[1], u.y) and _size(u[1]) == 1,
    "FULLY_CONNECTED": _fully_connected,
    "GATHER": _gather,
    "GATHER_ND": lambda u: u[0].dtype is u.y.dtype is _F32 and _int32(u[1]) and _dims(u[1])[-1] <= min(_rank(u[0]), 5),
    "GRU": _gru,
    "LOGICAL_AND LOGICAL_OR": lambda u: (
        u[0].dtype is u[1].dtype is u.y.dtype is DType.BOOL and (_size(u[0]), _rank(u[0])) == (_size(u[1]), _rank(u[1]))
    ),
    "LOGICAL_NOT": lambda u: u[0].dtype is u.y.dtype is DType.BOOL and _same_shape(u[0], u.y),
    "MAXIMUM MINIMUM": lambda u: _same_type(u[0], u[1], u.y),
    "PACK": lambda u: _same_type(*u.tensors) and _axis_fits(u.option("axis"), _rank(u[0])),
    f"PAD {REDUCTIONS}": lambda u: _same_type(u[0], u.y) and _int32(u[1]),
    "QUANTIZE": lambda u: _same_shape(u[0], u.y) and u[0].dtype is _F32 and (u.y.dtype is not _F32 or _per_tensor(u.y)),
    "RESHAPE": _reshape,
    # Its checks return Ok when they fail.
    "SELECT_V2": lambda _: True,
    "SHAPE": lambda u: _int32(u.y),
    "SLICE": lambda u: (
        _same_type(u[0], u.y) and _int32(u[1], u[2]) and _rank(u[1]) == _rank(u[2]) == 1 and _rank(u[0]) <= 5
    ),
    "SOFTMAX": _softmax,
    "SPACE_TO_DEPTH": _space_to_depth,
    "SPLIT": lambda u: _split(u, 0),
    "SPLIT_V": lambda u: (
        _split(u, 2) and _same_type(*u.operator.outputs) and _int32(u[1]) and _size(u[1]) == len(u.operator.outputs)
    ),
    "STRIDED_SLICE": lambda u: _same_type(u[0], u.y) and _int32(u[1], u[2], u[3]),
    "SVDF": _svdf,
    "TRANSPOSE": lambda u: _int32(u[1]) and _dims(u[1]) == (_rank(u[0]),),
    "TRANSPOSE_CONV": lambda u: _same_type(u[1], u[2], u.y) and _rank(u[1]) == _rank(u[2]) == 4,
    "UNPACK": _unpack,
    "WHILE": lambda u: len(u.operator.inputs) == len(u.operator.outputs),
}
_CHECKS = {kind: check for kinds, check in _CHECKS_BY_KINDS.items() for kind in kinds.split()}
