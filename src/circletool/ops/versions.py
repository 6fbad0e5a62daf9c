"""Operator versions, after LiteRT's GetBuiltinOperatorVersion. A runtime that is too old refuses a higher version.

Each version of an operator adds features, and an operator's version is the highest that one of its features needs.
"""

from collections.abc import Iterator

from circletool.ir import DType, Operator, Tensor
from circletool.ops.definition import CIRCLE

_CAST_TYPES = ("uint32", "int8", "uint16", "float16 float64", "int4", "bfloat16", "int2 uint4", "float8")
# A type stands for the data's; "1:int16" is the type of input 1, and "result:int16" that of the first result. An
# option's name means that it is set. `_features` has the rest.
_VERSIONS: dict[str, dict[str, int]] = {
    "ABS": {"int8": 2, "uint8": 2, "int16": 3, "plain_int16": 4, "int32": 5},
    "ADD": {"int8": 2, "rescaled_int16": 3, "int64": 4, "plain_int16": 5, "float16": 6},
    "ARG_MAX ARG_MIN": {"int8": 2, "bool": 3},
    "AVERAGE_POOL_2D MAX_POOL_2D LOGISTIC TANH RELU6 RSQRT": {"int8": 2, "int16": 3},
    "BATCH_MATMUL": {"int8": 2, "int16": 3, "hybrid_asymmetric": 4},
    "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND": {"int8": 2, "not_rank4": 3, "int16": 4},
    "BIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN RNN": {"hybrid": 2, "hybrid_asymmetric": 3},
    "BROADCAST_TO": {"always": 2, "int8": 3, "int16": 3, "float8": 4},
    "CAST": {
        f"{side}{dtype}": version
        for version, dtypes in enumerate(_CAST_TYPES, 2)
        for dtype in dtypes.split()
        for side in ("", "result:")
    },
    "CONCATENATION": {"int8": 2, "int16": 3, "uint32": 4, "int4": 5, "float16": 6, "float8": 7},
    "CONV_2D": {"hybrid": 2, "int8": 3, "int16": 4, "hybrid_per_channel": 5, "groups": 6, "1:int4": 7, "bias_type": 8},
    "COS SIN": {"float16": 2},
    "DEPTHWISE_CONV_2D": {"dilation": 2, "int8": 3, "hybrid": 4, "int16": 5, "hybrid_per_channel": 6, "1:int4": 7},
    "DEPTH_TO_SPACE SPACE_TO_DEPTH SUM LOG_SOFTMAX L2_NORMALIZATION SQUARED_DIFFERENCE": {"int8": 2},
    "DEQUANTIZE": {
        "int8": 2,
        "int16": 3,
        "float16": 3,
        "per_channel": 5,
        "int4": 6,
        "int2": 7,
        "uint4": 8,
        "float8": 9,
    },
    "DIV": {"broadcast_past_rank4": 2},
    "DYNAMIC_UPDATE_SLICE": {"2:int64": 2, "float16": 3, "int16": 4, "int4": 5, "bfloat16": 6},
    "EMBEDDING_LOOKUP": {"int4": 4, "per_channel": 4, "int2": 5},
    "EQUAL": {"int8": 2, "string": 3, "int16": 5},
    "EXP LOG SQRT REDUCE_PROD": {"int8": 2, "int16": 2},
    "FAKE_QUANT": {"narrow_range": 2},
    "FILL": {"bool": 2, "string": 2, "int8": 3, "int16": 3, "float16": 4, "float8": 5},
    "FLOOR_DIV": {"float32": 2, "int8": 3, "int16": 3},
    "FLOOR_MOD": {"int8": 2, "int16": 2},
    "FULLY_CONNECTED": {
        "shuffled": 2,
        "hybrid": 3,
        "int8": 4,
        "keep_num_dims": 5,
        "two_inputs": 6,
        "int16": 7,
        "sparse": 8,
        "hybrid_asymmetric": 9,
        "1:int4": 10,
        "bias_type": 11,
        "hybrid_per_channel": 12,
        "int16x4": 13,
        "1:int2": 14,
    },
    "GATHER": {"int8": 2, "bool": 3, "int16": 4, "batch_dims": 5, "1:int16": 6, "int4": 7, "float8": 8},
    "GATHER_ND": {"string": 2, "int16": 3, "1:int16": 4, "bool": 5, "float8": 6},
    "GELU": {"int8": 2, "uint8": 2, "float16": 3},
    "GREATER LESS_EQUAL": {"int8": 2},
    "GREATER_EQUAL LESS MEAN REDUCE_MAX REDUCE_MIN MIRROR_PAD": {"int8": 2, "int16": 3},
    "LEAKY_RELU": {"int16": 2},
    "LSTM": {"basic": 2, "hybrid": 3, "hybrid_asymmetric": 4},
    "MAXIMUM MINIMUM": {"int8": 2, "broadcast_past_rank4": 3, "int16": 4},
    "MUL": {
        "int8": 2,
        "enlarges": 3,
        "int16": 4,
        "int64": 5,
        "complex64": 6,
        "plain_int16": 7,
        "uint32": 7,
        "float16": 8,
    },
    "NOT_EQUAL": {"int8": 2, "string": 3, "int16": 4},
    "PACK": {"int8": 2, "int16": 3, "uint32": 4, "float8": 5},
    "PAD PADV2": {"int8": 2, "int16": 3, "rank5": 4, "bool": 5, "float8": 6},
    "QUANTIZE": {"result:int16": 2, "per_channel": 3, "int4": 4, "result:int4": 4, "uint4": 5, "result:uint4": 5},
    "RANGE": {"int64": 2},
    "RELU": {"int8": 2, "uint8": 2, "int16": 3},
    "RESIZE_BILINEAR": {"int8": 2, "half_pixel_centers": 3, "int16": 4},
    "RESIZE_NEAREST_NEIGHBOR": {"int8": 2, "half_pixel_centers": 3, "align_corners": 3, "int16": 4},
    "REVERSE_V2": {"bool": 2, "int8": 3, "float8": 4},
    "SELECT": {"rank5": 3},
    "SIGN": {"int32": 2},
    "SLICE": {"int8": 2, "string": 3, "int16": 4, "rank5": 5, "uint32": 6, "int4": 7, "float16": 8},
    "SOFTMAX": {"int8": 2, "int16": 3, "float16": 4},
    "SPARSE_TO_DENSE": {"int64": 2, "int8": 3, "uint8": 3},
    "SPLIT": {"int8": 2, "int32": 3, "int16": 4, "float8": 5},
    "SPLIT_V": {"int8": 2, "float8": 3},
    "SQUEEZE": {"string": 2},
    "STRIDED_SLICE": {
        "int8": 2,
        "bool": 3,
        "rank5": 4,
        "string": 5,
        "ellipsis_mask": 6,
        "new_axis_mask": 6,
        "uint32": 7,
        "offset": 8,
    },
    "SUB": {"int8": 2, "broadcast_past_rank4": 3, "int64": 4, "rescaled_int16": 5},
    "SVDF": {"hybrid": 2, "int8": 3, "hybrid_asymmetric": 4},
    "TILE": {"string": 2, "int8": 3},
    "TOPK_V2": {"int8": 2, "int16": 3, "1:int16": 3, "int16_indices": 3},
    "TRANSPOSE": {
        "int8": 2,
        "bool": 3,
        "rank5": 4,
        "int16": 5,
        "rank6": 6,
        "int4": 7,
        "bfloat16": 8,
        "rank7": 8,
        "float16": 9,
    },
    "TRANSPOSE_CONV": {"1:int8": 2, "fourth_input": 3, "fused_activation_function": 4, "bias_type": 5},
    # An int16 LSTM of either kind is nominally version 5, which LiteRT does not register.
    "UNIDIRECTIONAL_SEQUENCE_LSTM": {"hybrid": 2, "hybrid_asymmetric": 3, "diagonal_recurrent_tensors": 4},
    "UNIDIRECTIONAL_SEQUENCE_RNN": {"hybrid": 2, "hybrid_asymmetric": 3},
    "UNPACK": {"int8": 2, "uint8": 2, "bool": 3, "int16": 4, "float16": 5, "bfloat16": 5, "float8": 6},
    "WHERE": {"numbers": 2},
}
_BY_KIND = {kind: versions for kinds, versions in _VERSIONS.items() for kind in kinds.split()}


def operator_version(operator: Operator) -> int:
    versions, data = _BY_KIND.get(operator.kind), CIRCLE.input(operator, "data")
    if not (versions and data and operator.outputs):
        return 1
    return max(versions.get(feature, 1) for feature in _features(operator, data))


def _features(operator: Operator, data: Tensor) -> Iterator[str]:
    options, result, rank = operator.options, operator.outputs[0], len(data.shape)
    # An LSTM's first weights may be absent; its next ones have their type.
    second = next(filter(None, operator.inputs[1:]), data)
    hybrid = data.dtype is DType.FLOAT32 and second.dtype is DType.INT8
    scales = [x.quantization.scale for x in (data, second, result) if x.quantization and x.quantization.scales.size]
    conditions = {
        "always": True,
        "basic": options.get("kernel_type") == "BASIC",
        "bias_type": data.dtype is DType.INT16 and options.get("quantized_bias_type", "FLOAT32") != "FLOAT32",
        "broadcast_past_rank4": data.shape != second.shape and len(result.shape) > 4,
        "dilation": max(options.get("dilation_h_factor", 1), options.get("dilation_w_factor", 1)) > 1,
        "enlarges": len(scales) == 3 and scales[0] * scales[1] >= scales[2],
        "fourth_input": any(operator.inputs[3:]),
        "groups": data.shape[-1:] != second.shape[-1:],
        "hybrid": hybrid,
        "hybrid_asymmetric": hybrid and options.get("asymmetric_quantize_inputs"),
        "hybrid_per_channel": hybrid and _per_channel(second),
        "int16_indices": operator.outputs[-1].dtype is DType.INT16,
        "int16x4": data.dtype is DType.INT16 and second.dtype is DType.INT4,
        "numbers": data.dtype is not DType.BOOL,
        "per_channel": _per_channel(data) or _per_channel(result),
        "plain_int16": data.dtype is DType.INT16 and not data.quantization,
        "not_rank4": rank != 4,
        "rank5": rank >= 5,
        "rank6": rank >= 6,
        "rank7": rank >= 7,
        "rescaled_int16": data.dtype is DType.INT16 and not options.get("pot_scale_int16"),
        "shuffled": options.get("weights_format") == "SHUFFLED4x16INT8",
        "sparse": second.sparsity,
        "two_inputs": len(operator.inputs) == 2,
    }
    # Both 8-bit float types count as "float8".
    yield from (data.dtype.partition("_")[0], f"result:{result.dtype.partition('_')[0]}")
    yield from (f"{position}:{x.dtype}" for position, x in enumerate(operator.inputs) if x)
    yield from (name for name, value in options.items() if value and value != "NONE")
    yield from (name for name, holds in conditions.items() if holds)


def _per_channel(tensor: Tensor) -> bool:
    return bool(tensor.quantization and tensor.quantization.per_channel)
