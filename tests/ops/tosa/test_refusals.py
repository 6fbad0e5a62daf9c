import re

import numpy as np
import pytest
from numpy import float16, float32, int8, int16, int32

import circletool
from circletool import InputError, InvalidModelError, UnsupportedError
from tests.support.models import const, run_one

MOST = 2**31 - 1
PIXELS = np.ones((1, 3, 3, 1), int8)
ROWS = np.ones((1, 2, 1), int8)


def run(kind, *operands, **options):
    """Nothing is checked before the model has been saved and loaded again."""
    builder = circletool.Builder("tosa")
    arrays = [x for x in operands if isinstance(x, np.ndarray)]
    inputs = [
        builder.input(f"x{i}", x.shape, x.dtype) if isinstance(x, np.ndarray) else x for i, x in enumerate(operands)
    ]
    inputs = [builder.constant(x.array, x.dtype) if hasattr(x, "array") else x for x in inputs]
    with builder.unchecked():
        model = builder.build(*builder.operator(kind, *inputs, **options))
    return circletool.Interpreter(circletool.load(model.to_bytes())).run(*arrays)


def shape(*values):
    return const(np.array(values), dtype="shape")


def case(says, kind, *operands, **options):
    return pytest.param(kind, operands, options, re.escape(says), id=f"{kind}-{says}")


SCALE = const(int32([2**30])), const(int8([30]))
FILTER = const(np.ones((1, 2, 2, 1), int8)), const(int32([0]))
INVALID = [
    case("must be float32 or float16 or bfloat16 or int32", "ADD", int8([1]), int8([1])),
    case("differ in rank", "ADD", int32([[1]]), int32([1])),
    case("do not broadcast", "ADD", int32([1, 2]), int32([1, 2, 3])),
    case("declared int32[3], but is int32[2]", "ABS", int32([1, 2]), shape=(3,)),
    case("only int8 may have a zero point", "NEGATE", int16([1]), const(int16([1]))),
    case("must be 0 for float32", "MUL", float32([1]), float32([1]), const(int8([1]))),
    case("is above max_val", "CLAMP", int8([1]), min_val=2, max_val=1),
    case("must be a number", "CLAMP", float32([1]), min_val=np.nan, max_val=1),
    case("must have shape [256]", "TABLE", int8([1]), int8([1])),
    case("axis -1 is out of range", "REDUCE_MAX", int8([1]), axis=-1),
    case("every size must be positive", "REDUCE_MAX", np.ones((0, 2), int8), axis=0),
    case("int4 is -7 to 7", "IDENTITY", const(int8([7, -8]), dtype="int4")),
    case("the result must be", "CAST", float16([1]), dtype="bfloat16"),
    case("differ in more than axis 0", "CONCAT", int8([[1]]), int8([[1, 2]]), axis=0),
    case("has a value below 0", "PAD", int8([1, 2]), shape(-1, 0)),
    case("does not hold the 2 elements", "RESHAPE", int8([1, 2]), shape(-1)),
    case("not a block within", "SLICE", int8([1, 2]), shape(1), shape(2)),
    case("every size must be positive", "TILE", int8([1]), shape(0)),
    case("not an order of the axes", "TRANSPOSE", int8([[1]]), perms=(0, 0)),
    case("differ in batch size", "GATHER", ROWS, int32([[0], [0]])),
    case("the result must be", "CAST", float16([1]), dtype="bool"),
    case("cannot both be unsigned", "RESCALE", int8([1]), *SCALE, input_unsigned=True, output_unsigned=True),
    case("needs types of 8 or 16 bits", "RESCALE", int32([1]), *SCALE, output_unsigned=True, dtype="int8"),
    case("must be 0 or 32768", "RESCALE", int16([1]), *SCALE, const(int16([5])), input_unsigned=True),
    case("DOUBLE_ROUND needs scale32", "RESCALE", int8([1]), *SCALE, scale32=False, rounding_mode="DOUBLE_ROUND"),
    case("does not divide", "RESIZE", PIXELS, shape(1, 3, 1, 1), shape(0, 0), shape(0, 0)),
    case("border 1 is outside", "RESIZE", PIXELS, shape(1, 1, 1, 1), shape(0, 0), shape(1, 0)),
    case("must be smaller than kernel", "MAX_POOL2D", PIXELS, kernel=(1, 1), pad=(1, 0, 0, 0)),
    case("acc_type must be INT32", "AVG_POOL2D", PIXELS, kernel=(1, 1), acc_type="FP32"),
    case("stride 2 does not divide", "CONV2D", PIXELS, *FILTER, stride=(2, 2), dtype="int32"),
    case("bias must have shape", "CONV2D", PIXELS, FILTER[0], const(int32([0, 0])), dtype="int32"),
    case("crops a whole kernel", "TRANSPOSE_CONV2D", PIXELS, *FILTER, out_pad=(-2, 0, 0, 0), dtype="int32"),
    case("powers of two", "RFFT2D", np.ones((1, 3, 2), float32), dtype=["float32", "float32"]),
]
UNPREDICTABLE = [
    case("result[1] is 2147483648", "ADD", int32([0, MOST]), int32([1])),
    case("result is 2147483648", "ABS", np.array(-MOST - 1, int32)),
    case("result[0] is 2147483648", "INTDIV", int32([-MOST - 1]), int32([-1])),
    case("b[1] is 0", "INTDIV", int32([1]), int32([1, 0])),
    case("result[0] is 4294967294", "MUL", int32([MOST]), int32([4]), 1),
    case("a[0] is -2.0", "POW", float32([-2]), float32([2])),
    case("b[0] is 0.0", "POW", float32([0]), float32([0])),
    case("b[0] is 8, outside 0 to 7", "LOGICAL_LEFT_SHIFT", int8([1]), int8([8])),
    case("the sum up to x[1] is 2147483652", "REDUCE_SUM", int32([MOST, 5, -9]), axis=0),
    case("indices[0, 1] is 2, outside 0 to 1", "GATHER", ROWS, int32([[0, 2]])),
    case("indices[0, 0] is -1", "GATHER", ROWS, int32([[-1]])),
    case("indices[0, 1] is 1, a row", "SCATTER", ROWS, int32([[1, 1]]), ROWS),
    case("x[0] is nan", "CAST", float32([np.nan]), dtype="int8"),
    case("x[1] is 8", "RESCALE", int8([-8, 8]), [1], [4]),
    case("x[1] is 524288", "RESCALE", int32([524287, 524288]), const(int16([2**14])), [2], scale32=False),
    case("x[1] is -524289", "RESCALE", int32([-524288, -524289]), const(int16([2**14])), [2], scale32=False),
    case("shift[0] is 63", "RESCALE", int8([1]), [1], [63]),
    case("x[0] is 0", "TABLE", int16([0]), int16([-32768] * 257 + [32767] * 256)),
    case("result[0, 0, 0, 0] is 2147483651", "CONV2D", PIXELS, FILTER[0], [MOST]),
]
UNSUPPORTED = [
    case("int64", "ADD", np.ones(1, np.int64), np.ones(1, np.int64)),
    case("needs TOSA 1.1", "CAST", float32([1]), dtype="bool"),
    case("needs TOSA 1.1", "MATMUL", float32([[1]]), float32([[1]])),
    case("INEXACT_ROUND", "RESCALE", int8([1]), *SCALE, rounding_mode="INEXACT_ROUND"),
]


@pytest.mark.parametrize(("kind", "operands", "options", "says"), INVALID)
def test_a_broken_rule_is_an_invalid_model(kind, operands, options, says):
    with pytest.raises(InvalidModelError, match=says):
        run(kind, *operands, **options)


def test_int48_cannot_be_reshaped():
    builder = circletool.Builder("tosa")
    with pytest.raises(InvalidModelError, match="no RESHAPE of int48"):
        builder.reshape(builder.input("x", (1,), "int48"), [1, 1])


@pytest.mark.parametrize(("kind", "operands", "options", "says"), UNPREDICTABLE)
def test_an_unpredictable_result_names_its_element(kind, operands, options, says):
    with pytest.raises(InputError, match=says):
        run_one(kind, *operands, format="tosa", **options)


@pytest.mark.parametrize(("kind", "operands", "options", "says"), UNSUPPORTED)
def test_other_extensions_are_unsupported(kind, operands, options, says):
    with pytest.raises(UnsupportedError, match=says):
        run(kind, *operands, **options)
