"""Each operator's dimension rule. Without one, a dynamic operand makes every dimension of the results dynamic."""

from circletool.ops.dimensions import computing, moving
from circletool.ops.dimensions.symbols import DimensionRule


def _by_kind(kinds: dict[DimensionRule, str]) -> dict[str, DimensionRule]:
    return {kind: rule for rule, names in kinds.items() for kind in names.split()}


CIRCLE_RULES = _by_kind(
    {
        computing.like_input: (
            "ELU GELU HARD_SWISH LOGISTIC TANH ATTENTION ROPE DENSIFY LOGICAL_NOT ZEROS_LIKE REVERSE_SEQUENCE "
            "INSTANCE_NORM L2_NORMALIZATION LOCAL_RESPONSE_NORMALIZATION RMS_NORM DEQUANTIZE FAKE_QUANT QUANTIZE "
            "LEAKY_RELU RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 CUMSUM MATRIX_SET_DIAG BUCKETIZE DYNAMIC_UPDATE_SLICE "
            "LOG_SOFTMAX SOFTMAX COMPLEX_ABS IMAG REAL ABS CEIL COS EXP FLOOR LOG NEG ROUND RSQRT SIGN SIN SQRT "
            "SQUARE"
        ),
        computing.broadcast: (
            "ADD ADD_N DIV MUL SQUARED_DIFFERENCE SUB ATAN2 BITWISE_XOR FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM POW "
            "RIGHT_SHIFT EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND LOGICAL_OR NOT_EQUAL PRELU "
            "SELECT_V2"
        ),
        computing.selected: "SELECT",
        computing.pooled: "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D",
        computing.transpose_convolved: "TRANSPOSE_CONV CONV_3D_TRANSPOSE",
        computing.resized: "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
        computing.dense: "FULLY_CONNECTED",
        computing.multiplied: "BATCH_MATMUL CUSTOM:BatchMatMulV2",
        computing.recurrent: (
            "RNN SVDF UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN UNIDIRECTIONAL_SEQUENCE_LSTM "
            "BIDIRECTIONAL_SEQUENCE_LSTM LSTM"
        ),
        computing.top: "TOPK_V2",
        computing.spectrum: "RFFT2D",
        computing.coordinates: "WHERE",
        moving.copied: "CAST REVERSE_V2",
        moving.shape_of: "SHAPE",
        moving.rank_of: "RANK",
        moving.reshaped: "RESHAPE",
        moving.squeezed: "SQUEEZE",
        moving.expanded: "EXPAND_DIMS",
        moving.permuted: "TRANSPOSE",
        moving.sliced: "SLICE",
        moving.stride_sliced: "STRIDED_SLICE",
        moving.joined: "CONCATENATION",
        moving.packed: "PACK",
        moving.unpacked: "UNPACK",
        moving.split_evenly: "SPLIT",
        moving.split_by_sizes: "SPLIT_V",
        moving.gathered: "GATHER",
        moving.gathered_nd: "GATHER_ND",
        moving.looked_up: "EMBEDDING_LOOKUP",
        moving.one_hot_encoded: "ONE_HOT",
        moving.scaled: "TILE",
        moving.padded_by: "PAD PADV2 MIRROR_PAD",
        moving.blocks_in_depth: "SPACE_TO_DEPTH DEPTH_TO_SPACE",
        moving.blocks_in_batch: "SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND",
        computing.convolved(): "CONV_2D DEPTHWISE_CONV_2D",
        computing.convolved(0, -2): "CONV_3D",
        computing.reduced(): "ARG_MAX ARG_MIN MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM",
        moving.stated_by(0): "FILL RANDOM_UNIFORM RANDOM_STANDARD_NORMAL",
        moving.stated_by(1): "BROADCAST_TO CUSTOM:BroadcastTo SPARSE_TO_DENSE",
        moving.stated_by(2): "SCATTER_ND",
    }
)
TOSA_RULES = _by_kind(
    {
        computing.like_input: (
            "ABS NEGATE BITWISE_NOT CLZ CAST RESCALE FFT2D CEIL CLAMP COS ERF EXP FLOOR LOG RECIPROCAL RSQRT "
            "SIGMOID SIN TABLE TANH SCATTER IDENTITY REVERSE LOGICAL_NOT"
        ),
        computing.broadcast: (
            "ADD INTDIV MAXIMUM MINIMUM MUL POW SUB ARITHMETIC_RIGHT_SHIFT BITWISE_AND BITWISE_OR BITWISE_XOR "
            "LOGICAL_LEFT_SHIFT LOGICAL_RIGHT_SHIFT EQUAL GREATER GREATER_EQUAL LOGICAL_AND LOGICAL_OR "
            "LOGICAL_XOR SELECT"
        ),
        computing.resampled: "RESIZE TRANSPOSE_CONV2D",
        moving.gathered_rows: "GATHER",
        moving.joined: "CONCAT",
        moving.padded_by: "PAD",
        moving.reshaped: "RESHAPE",
        moving.sliced: "SLICE",
        moving.scaled: "TILE",
        moving.permuted: "TRANSPOSE",
        computing.pooled: "AVG_POOL2D MAX_POOL2D",
        computing.multiplied: "MATMUL",
        computing.convolved(): "CONV2D CONV3D",
        computing.convolved(0, -2): "DEPTHWISE_CONV2D",
        computing.reduced(): "ARGMAX",
        computing.reduced(keeps=True): "REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PRODUCT REDUCE_SUM",
    }
)
