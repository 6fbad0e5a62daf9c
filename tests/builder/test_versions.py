"""The expected versions are read from GetBuiltinOperatorVersion in LiteRT's op_version.cc."""

import pytest

from circletool.ir import DType, Operator, Tensor
from circletool.ops.versions import operator_version

FLOAT8 = {"BROADCAST_TO": 4, "CAST": 9, "CONCATENATION": 7, "DEQUANTIZE": 9, "FILL": 5, "GATHER": 8, "GATHER_ND": 6}
FLOAT8 |= {"PACK": 5, "PAD": 6, "PADV2": 6, "REVERSE_V2": 4, "SPLIT": 5, "SPLIT_V": 3, "UNPACK": 6}
FLOAT16 = {"ADD": 6, "CONCATENATION": 6, "COS": 2, "GELU": 3, "SIN": 2, "SLICE": 8, "SOFTMAX": 4, "TRANSPOSE": 9}


def version(kind, inputs, outputs, rank=4, **options):
    sides = ([Tensor("", DType(dtype), (1,) * rank) for dtype in side.split()] for side in (inputs, outputs))
    return operator_version(Operator(kind, *sides, options))


@pytest.mark.parametrize(
    ("dtype", "versions"), [("float16", FLOAT16), (DType.FLOAT8_E4M3FN, FLOAT8), (DType.FLOAT8_E5M2, FLOAT8)]
)
def test_narrow_floats(dtype, versions):
    assert {kind: version(kind, f"{dtype} {dtype}", dtype) for kind in versions} == versions


@pytest.mark.parametrize(
    ("kind", "inputs", "outputs", "more", "want"),
    [
        ("CONCATENATION", "int4 int4", "int4", {}, 5),
        ("CAST", "int2", "float32", {}, 8),
        ("CAST", "float32", "uint4", {}, 8),
        ("QUANTIZE", "int4", "int8", {}, 4),
        ("QUANTIZE", "uint4", "uint8", {}, 5),
        ("TOPK_V2", "float32 int16", "float32 int32", {}, 3),
        ("TOPK_V2", "int8 int32", "int8 int16", {}, 3),
        ("TOPK_V2", "int8 int32", "int8 int32", {}, 2),
        ("TRANSPOSE", "float32 int32", "float32", {"rank": 7}, 8),
        ("SPACE_TO_BATCH_ND", "float32 int32 int32", "float32", {"rank": 5}, 3),
        ("FULLY_CONNECTED", "uint8 uint8 int32", "int16", {"weights_format": "SHUFFLED4x16INT8"}, 2),
        ("SPLIT", "int32 float32", "float32", {}, 1),
        ("TRANSPOSE_CONV", "int32 int8 int16 int64", "int16", {"quantized_bias_type": "INT64"}, 5),
    ],
)
def test_types_ranks_and_options(kind, inputs, outputs, more, want):
    assert version(kind, inputs, outputs, **more) == want
