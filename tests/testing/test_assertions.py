import numpy as np
import pytest

from circletool import DType, InputError, Quantization, Tensor
from circletool.testing import assert_close

INT64 = np.iinfo(np.int64)


@pytest.mark.parametrize(
    ("actual", "expected", "options"),
    [
        (np.int8([1, 2]), [1, 2], {}),
        (np.int8([1, 2]), [2, 1], {"int_atol": 1}),
        (np.float32([1, np.nan, -np.inf]), [1.00009, np.nan, -np.inf], {}),
        (np.float32([1000]), [1000.5], {"rtol": 1e-3}),
        (np.zeros((0, 2), np.int8), np.zeros((0, 2)), {}),
        (np.array([b"a"], object), [b"a"], {}),
    ],
)
def test_close_enough(actual, expected, options):
    assert assert_close(actual, expected, **options) is None


@pytest.mark.parametrize(
    ("actual", "expected", "quantization", "message"),
    [
        (
            np.int8([[1, 5], [127, 0]]),
            np.int8([[1, 4], [-128, 0]]),
            Quantization(0.5, 3),
            "2 of 4 values differ, all too high; the most by 255 steps (128) at [1, 0]: got 127, expected -128; "
            "the first at [0, 1]: got 5, expected 4",
        ),
        (np.int8([[0, 0]]), [[0, 1]], Quantization([0.5, 0.25], axis=1), "by 1 step (0.25) at [0, 1]"),
        (np.int8(1), 2, Tensor("y", DType.INT8, (), Quantization(2)), "'y': 1 of 1 values differ; the most by 1 step"),
        (np.float32([1.25]), [1.0], Quantization(0.125), "by more than 0.0001; the most by 0.25 (2 steps)"),
        (np.int64([INT64.max]), np.int64([INT64.min]), None, f"the most by {2**64 - 1} at [0]"),
        (np.uint64([2**63]), np.int64([2**63 - 1]), None, "the most by 1 at [0]"),
        ([np.nan, 0.0], [0.0, 9.0], None, "at [0]: got nan, expected 0.0"),
        ([np.inf], [-np.inf], None, "got inf, expected -inf"),
        ([True, False], [True, True], None, "1 of 2 values differ; the first at [1]: got False, expected True"),
        ([[1, 1]], [1, 1], None, "got shape [1, 2], expected [2]"),
        (np.int8([1]), np.float32([1]), None, "got int8 values, expected float32"),
    ],
)
def test_a_failure_says_where_and_by_how_much(actual, expected, quantization, message):
    with pytest.raises(AssertionError) as caught:
        assert_close(actual, expected, quantization)
    assert message in str(caught.value)


@pytest.mark.parametrize("atol", [-1, np.nan])
def test_a_tolerance_must_be_a_distance(atol):
    with pytest.raises(InputError, match="atol must be 0 or more"):
        assert_close([1.0], [1.0], atol=atol)
