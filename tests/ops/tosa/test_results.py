"""Expected values are worked by hand from the formulas of the TOSA specification."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import float16, float32, int8, int16, int32, int64, nan

from tests.support.models import const, run_one

IMAGE = np.arange(1, 10).reshape(1, 3, 3, 1)


def image(rows, dtype):
    return np.array(rows, dtype)[None, :, :, None]


def case(name, kind, *operands, gives, **options):
    return pytest.param(kind, operands, options, gives, id=name)


CASES = [
    case("add-broadcasts", "ADD", int32([[1], [2]]), int32([[10, 20]]), gives=int32([[11, 21], [12, 22]])),
    case("sub-scalars", "SUB", np.array(1, int32), np.array(3, int32), gives=np.array(-2, int32)),
    case("abs", "ABS", int32([-(2**31) + 1, 2]), gives=int32([2**31 - 1, 2])),
    case("intdiv-truncates", "INTDIV", int32([7, -7, 7]), int32([2, 2, -2]), gives=int32([3, -3, -3])),
    case("mul-widens", "MUL", int8([-128]), int8([-128]), gives=int32([16384])),
    case("mul-keeps-low-bits", "MUL", int32([2**30 + 1]), int32([4]), gives=int32([4])),
    case("mul-ties-go-up", "MUL", int32([3, -3]), int32([2, 2]), 2, gives=int32([2, -1])),
    case("negate-saturates", "NEGATE", int16([-32768, 5]), gives=int16([32767, -5])),
    case("negate-zero-points", "NEGATE", int8([10, -128]), 3, 5, gives=int8([-2, 127])),
    case("pow", "POW", float16([2, 0, 9]), float16([-1, 2, 0.5]), gives=float16([0.5, 0, 3])),
    case("maximum-propagates", "MAXIMUM", float32([nan, 1]), float32([1, nan]), gives=float32([nan, nan])),
    case("minimum-ignores", "MINIMUM", float32([nan, 1]), float32([2, nan]), nan_mode="IGNORE", gives=float32([2, 1])),
    case("clamp-nan", "CLAMP", float32([nan, 9]), min_val=0, max_val=6, nan_mode="IGNORE", gives=float32([0, 6])),
    case("clamp-int8", "CLAMP", int8([-9, 0, 9]), min_val=-2, max_val=3, gives=int8([-2, 0, 3])),
    case("sigmoid-ends", "SIGMOID", float32([-1e4, 0, 1e4]), gives=float32([0, 0.5, 1])),
    case("rsqrt", "RSQRT", float32([4, 0, -1]), gives=float32([0.5, np.inf, nan])),
    case("erf", "ERF", float16([0, 1, -9]), gives=float16([0, 0.8427, -1])),
    case("table-int8", "TABLE", int8([-128, 0, 127]), np.arange(127, -129, -1, int8), gives=int8([127, -1, -128])),
    case("table-int16", "TABLE", int16([-32768, 64, 32767]), np.arange(513, dtype=int16) * 2,
         gives=int32([0, 65664, 131070])),
    case("clz", "CLZ", int32([0, 1, -1, 2**30]), gives=int32([32, 31, 0, 1])),
    case("left-shift-drops", "LOGICAL_LEFT_SHIFT", int8([0x41]), int8([2]), gives=int8([4])),
    case("right-shift-zero-fills", "LOGICAL_RIGHT_SHIFT", int8([-128, -1]), int8([7, 0]), gives=int8([1, -1])),
    case("shift-rounds", "ARITHMETIC_RIGHT_SHIFT", int8([3, -3, 3]), int8([1, 1, 0]), round=True,
         gives=int8([2, -1, 3])),
    case("select", "SELECT", np.array([True, False]), int8([1]), int8([2, 3]), gives=int8([1, 3])),
    case("greater", "GREATER", float32([1, nan]), float32([0]), gives=np.array([True, False])),
    case("sum-keeps-axis", "REDUCE_SUM", int32([[1, 2], [3, 4]]), axis=0, gives=int32([[4, 6]])),
    case("product", "REDUCE_PRODUCT", float16([[300, 300, 2**-10]]), axis=1, gives=float16([[87.890625]])),
    case("argmax-first", "ARGMAX", int8([[1, 5, 5]]), axis=1, gives=int32([1])),
    case("argmax-finds-nan", "ARGMAX", float32([[9, nan]]), axis=1, gives=int32([1])),
    case("argmax-skips-nan", "ARGMAX", float32([[nan, -np.inf], [nan, nan]]), axis=1, nan_mode="IGNORE",
         gives=int32([1, 0])),
    case("concat", "CONCAT", int8([[1]]), int8([[2, 3]]), axis=1, gives=int8([[1, 2, 3]])),
    case("pad", "PAD", int8([[1]]), [1, 0, 0, 1], 7, gives=int8([[7, 7], [1, 7]])),
    case("reshape", "RESHAPE", int8([1, 2]), [2, 1], gives=int8([[1], [2]])),
    case("reverse", "REVERSE", int8([[1, 2]]), axis=1, gives=int8([[2, 1]])),
    case("slice", "SLICE", int8([1, 2, 3]), [1], [2], gives=int8([2, 3])),
    case("tile", "TILE", int8([1, 2]), [2], gives=int8([1, 2, 1, 2])),
    case("transpose", "TRANSPOSE", int8([[1, 2]]), perms=(1, 0), gives=int8([[1], [2]])),
    case("gather-per-batch", "GATHER", int8([[[1], [2]], [[3], [4]]]), int32([[1], [0]]), gives=int8([[[2]], [[3]]])),
    case("scatter", "SCATTER", int8([[[1], [2]], [[3], [4]]]), int32([[1], [1]]), int8([[[8]], [[9]]]),
         gives=int8([[[1], [8]], [[3], [9]]])),
    case("cast-half-even", "CAST", float32([0.5, 1.5, -2.5, 300]), dtype="int8", gives=int8([0, 2, -2, 127])),
    case("cast-saturates", "CAST", float32([np.inf, -3e9]), dtype="int32", gives=int32([2**31 - 1, -(2**31)])),
    case("cast-keeps-low-bits", "CAST", int32([257, 128]), dtype="int8", gives=int8([1, -128])),
    case("rescale-ties-go-up", "RESCALE", int32([3, -3, 999]), [2**30], [31], dtype="int8", gives=int8([2, -1, 127])),
    case("rescale-twice", "RESCALE", int32([1, -2]), [2**30], [32], rounding_mode="DOUBLE_ROUND", gives=int32([1, -1])),
    case("rescale-unsigned-in", "RESCALE", int8([-1, 0]), [2**30], [30], -128, input_unsigned=True,
         gives=int8([127, -128])),
    case("rescale-unsigned-out", "RESCALE", int8([127, -9]), [2**30], [29], output_unsigned=True, gives=int8([-2, 0])),
    case("nearest", "RESIZE", image([[1, 5]], int8), [1, 1, 2, 1], [0, 0], [0, 0], gives=image([[1, 5, 5]], int8)),
    case("bilinear-is-not-divided", "RESIZE", image([[1, 5]], int8), [1, 1, 2, 1], [0, 0], [0, 0], mode="BILINEAR",
         gives=image([[2, 6, 10]], int32)),
    case("bilinear-float", "RESIZE", image([[1], [5]], float16), [2, 1, 1, 1], [-1, 0], [1, 0], mode="BILINEAR",
         gives=image([[1], [1], [3], [5], [5]], float16)),
    case("mean-skips-padding", "AVG_POOL2D", int8(IMAGE), 1, -1, kernel=(2, 2), stride=(2, 2), pad=(1, 0, 1, 0),
         gives=image([[-1, 1], [4, 5]], int8)),
    case("mean-ties-go-away-from-zero", "AVG_POOL2D", image([[-1, -2]], int16), kernel=(1, 2),
         gives=image([[-2]], int16)),
    case("max-skips-padding", "MAX_POOL2D", -int8(IMAGE), kernel=(2, 2), stride=(2, 2), pad=(1, 0, 1, 0),
         gives=image([[-1, -2], [-4, -5]], int8)),
    case("padding-is-the-zero-point", "CONV2D", int8(IMAGE), const(np.full((1, 2, 2, 1), 3, int8)), [100], 1, 1,
         stride=(2, 2), pad=(1, 0, 1, 0), gives=image([[100, 106], [118, 148]], int32)),
    case("int16-sums-in-int48", "CONV2D", np.full((1, 1, 1, 1000), -32768, int16),
         const(np.full((1, 1, 1, 1000), -128, int8)), [1], gives=image([[4194304001]], int64)),
    case("int4-weights", "CONV3D", int8(IMAGE[None]), const(np.full((1, 1, 2, 2, 1), -7), dtype="int4"), [0],
         dilation=(1, 2, 2), gives=int32([[[[[-140]]]]])),
    case("depthwise-channel-order", "DEPTHWISE_CONV2D", float32([[[[1, 10]]]]), float32([[[[1, 2], [3, 4]]]]), [0.5],
         gives=float32([[[[1.5, 2.5, 30.5, 40.5]]]])),
    case("out-pad-adds-and-crops", "TRANSPOSE_CONV2D", image([[2, 3]], int8), image([[1, 10]], int8), [100], 1,
         stride=(1, 2), out_pad=(0, 0, -1, 1), gives=image([[110, 102, 120, 100]], int32)),
    case("matmul-zero-points", "MATMUL", int8([[[1, 2]]]), int8([[[3], [4]]]), -128, 1, gives=int32([[[648]]])),
    case("matmul-widens", "MATMUL", float16([[[300]]]), float16([[[300]]]), dtype="float32",
         gives=float32([[[90000]]])),
    case("inverse-is-not-divided", "FFT2D", float32([[[1, 2]]]), float32([[[0, 1]]]), inverse=True,
         gives=float32([[[[3, -1]]], [[[1, -1]]]])),
    case("rfft", "RFFT2D", float32([[[1, 2, 3, 4]]]), gives=float32([[[[10, -2, -2]]], [[[0, 2, 0]]]])),
]  # fmt: skip


@pytest.mark.parametrize(("kind", "operands", "options", "want"), CASES)
def test_result(kind, operands, options, want):
    np.testing.assert_array_equal(run_one(kind, *operands, format="tosa", **options), want, strict=True)


def scaled(value, multiplier, shift, twice):
    nudge = (2**30 if value >= 0 else -(2**30)) if twice and shift > 31 else 0
    return (value * multiplier + 2 ** (shift - 1) + nudge) >> shift


@given(seed=st.integers(0, 2**16), channels=st.sampled_from([1, 3, 9000]), twice=st.booleans())
def test_rescale_equals_its_formula_across_runs_of_elements(seed, channels, twice):
    rng = np.random.default_rng(seed)
    x = rng.integers(-(2**15), 2**15, (18000 // channels, channels), int32)
    multipliers, shifts = rng.integers(0, 2**31, channels, int32), rng.integers(28, 45, channels, int8)
    options = {"rounding_mode": "DOUBLE_ROUND" if twice else "SINGLE_ROUND", "per_channel": True, "dtype": "int8"}
    got = run_one("RESCALE", x, const(multipliers), const(shifts), None, -7, format="tosa", **options)
    for row, c in zip(rng.integers(len(x), size=200), rng.integers(channels, size=200), strict=True):
        want = scaled(int(x[row, c]), int(multipliers[c]), int(shifts[c]), twice) - 7
        assert got[row, c] == min(max(want, -128), 127)
