"""Which oracles must answer each case: all that its draw asks, but for the exceptions here."""

NOT_IN_MICRO = """
ATAN2 BIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN BITCAST BITWISE_XOR BUCKETIZE COMPLEX_ABS CONV_3D
CONV_3D_TRANSPOSE DENSIFY DILATE EMBEDDING_LOOKUP_SPARSE FAKE_QUANT GELU HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT
HASHTABLE_LOOKUP HASHTABLE_SIZE IMAG LOCAL_RESPONSE_NORMALIZATION LSTM MATRIX_DIAG MATRIX_SET_DIAG MULTINOMIAL
NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 ONE_HOT POW RANDOM_STANDARD_NORMAL RANDOM_UNIFORM RANGE RANK REAL
REDUCE_ANY REDUCE_PROD RELU_0_TO_1 RELU_N1_TO_1 REVERSE_SEQUENCE RFFT2D RIGHT_SHIFT RNN SCATTER_ND SEGMENT_SUM SELECT
SIGN SPARSE_TO_DENSE STABLEHLO_COMPOSITE TILE TOPK_V2 UNIDIRECTIONAL_SEQUENCE_RNN UNIQUE UNSORTED_SEGMENT_MAX
UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM WHERE
CUSTOM:Convolution2DTransposeBias CUSTOM:MaxUnpooling2D
"""
"""Operators of which TFLite Micro answers no variant."""

UNANSWERED_VARIANTS = {
    "litert": {
        "ADD_N": ["int8"],
        "CUMSUM": ["int8"],
        "QUANTIZE": ["int8-int32"],
        "SQUARED_DIFFERENCE": ["int16"],
        "SVDF": ["int8-state"],
        "UNIDIRECTIONAL_SEQUENCE_LSTM": ["int16"],
        "ZEROS_LIKE": ["int8"],
    },
    "micro": {
        "ABS": ["int32"],
        "ADD": ["float16", "int64", "plain-int16", "uint8"],
        "ADD_N": ["int32"],
        "ARG_MAX": ["bool", "int32", "uint8"],
        "ARG_MIN": ["bool", "int32", "uint8"],
        "AVERAGE_POOL_2D": ["uint8"],
        "BATCH_MATMUL": ["float32 int8", "int16 int8", "int8 int8 int32"],
        "BATCH_TO_SPACE_ND": ["int16", "int32", "int64", "uint8"],
        "CAST": ["complex64", "float16", "float64", "int64", "uint16", "uint8"],
        "CONCATENATION": ["float16", "uint32", "uint8"],
        "CONV_2D": ["float32 int8", "int16 int4 int64", "uint8 uint8"],
        "COS": ["float16"],
        "CUMSUM": ["int32", "int64"],
        "CUSTOM:TFLite_Detection_PostProcess": ["uint8"],
        "DEPTHWISE_CONV_2D": ["float32 int8", "uint8 uint8"],
        "DEPTH_TO_SPACE": ["int32", "int64", "uint8"],
        "DEQUANTIZE": ["float16", "int4"],
        "DIV": ["int16", "uint8"],
        "DYNAMIC_UPDATE_SLICE": ["bool", "float16", "int64", "uint8"],
        "EMBEDDING_LOOKUP": ["blockwise", "hybrid-int4", "hybrid-uint8", "int16", "int32", "uint8"],
        "EQUAL": ["float16", "int16", "uint8"],
        "EXP": ["int16", "int8"],
        "EXPAND_DIMS": ["bool", "float16", "int32", "int64", "uint8"],
        "FILL": ["bool", "float16", "int16", "int64", "uint8"],
        "FLOOR": ["float16"],
        "FLOOR_DIV": ["int16", "int32", "int8"],
        "FLOOR_MOD": ["int16", "int32", "int64", "int8"],
        "FULLY_CONNECTED": ["float32 int4", "float32 int8", "int16 int16 int64", "int16 int4 int64", "uint8 uint8"],
        "GATHER": ["bool", "float16", "int16", "int32", "int4", "int64", "uint8"],
        "GATHER_ND": ["bool", "float16", "int16", "int32", "int64", "uint8"],
        "GREATER": ["float16", "int16", "uint8"],
        "GREATER_EQUAL": ["float16", "int16", "uint8"],
        "HARD_SWISH": ["uint8"],
        "L2_NORMALIZATION": ["uint8"],
        "LEAKY_RELU": ["uint8"],
        "LESS": ["float16", "int16", "uint8"],
        "LESS_EQUAL": ["float16", "int16", "uint8"],
        "LOG": ["int16", "int8"],
        "LOGISTIC": ["float16", "uint8"],
        "LOG_SOFTMAX": ["uint8"],
        "MAXIMUM": ["float16", "uint8"],
        "MAX_POOL_2D": ["uint8"],
        "MEAN": ["int32", "int64", "uint8"],
        "MINIMUM": ["float16", "uint8"],
        "MIRROR_PAD": ["int16", "int32", "int64", "uint8"],
        "MUL": ["float16", "int64", "plain-complex64", "plain-int16", "plain-uint32", "uint8"],
        "NEG": ["float16", "int16", "int32", "int64", "int8"],
        "NOT_EQUAL": ["float16", "int16", "uint8"],
        "PACK": ["uint32", "uint8"],
        "PAD": ["bool", "float16", "int64", "uint8"],
        "PADV2": ["bool", "float16", "int64", "uint8"],
        "PRELU": ["uint8"],
        "QUANTIZE": ["uint8", "uint8-int16", "uint8-uint8"],
        "REDUCE_MAX": ["bool", "int16", "int32", "int64", "uint8"],
        "REDUCE_MIN": ["bool", "int16", "int32", "int64", "uint8"],
        "RELU": ["uint8"],
        "RELU6": ["uint8"],
        "RESIZE_BILINEAR": ["int16", "uint8"],
        "RESIZE_NEAREST_NEIGHBOR": ["uint8"],
        "REVERSE_V2": ["float16"],
        "ROUND": ["float16"],
        "SELECT_V2": ["bool", "float16", "int32", "int64", "uint32", "uint8"],
        "SIN": ["float16"],
        "SLICE": ["float16", "int64", "uint32", "uint8"],
        "SOFTMAX": ["uint8"],
        "SPACE_TO_BATCH_ND": ["int16", "int32", "int64", "uint8"],
        "SPACE_TO_DEPTH": ["int32", "int64", "uint8"],
        "SPLIT": ["int64", "uint8"],
        "SPLIT_V": ["int64", "uint8"],
        "SQRT": ["int16", "int8"],
        "STRIDED_SLICE": ["float16", "int64", "uint32", "uint8"],
        "SUB": ["int64", "uint8"],
        "SUM": ["bool", "int32", "int64", "uint8"],
        "SVDF": ["hybrid", "hybrid-uint8"],
        "TANH": ["float16", "uint8"],
        "TRANSPOSE": ["bool", "float16", "int32", "int64", "uint8"],
        "TRANSPOSE_CONV": ["float32 int8", "uint8 uint8"],
        "UNIDIRECTIONAL_SEQUENCE_LSTM": ["hybrid", "hybrid-uint8"],
        "UNPACK": ["bool", "float16", "uint8"],
    },
}
"""The variants of other operators that an oracle always refuses, or for which it is always distrusted."""


def must_answer(oracle, kind, variant):
    if oracle == "micro" and kind in NOT_IN_MICRO.split():
        return False
    return variant not in UNANSWERED_VARIANTS.get(oracle, {}).get(kind, ())
