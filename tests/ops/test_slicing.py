import numpy as np
import pytest

from circletool import InputError, InvalidModelError
from tests.support.models import run_one
from tests.support.moved_values import assert_gives, counting

X = counting(3, 4)


def test_slice():
    assert_gives([[5, 6], [9, 10]], "SLICE", X, [1, 1], [-1, 2])


@pytest.mark.parametrize(
    ("begin", "end", "strides", "masks", "want"),
    [
        pytest.param([-9, 1], [9, -1], [2, 1], {}, X[::2, 1:3], id="ends-are-clamped"),
        pytest.param([1], [1], [-1], {"begin_mask": 1, "end_mask": 1}, X[::-1], id="backwards-whole"),
        pytest.param([2], [1], [1], {}, X[:0], id="empty"),
        pytest.param([-1, 2], [0, 0], [1, 1], {"shrink_axis_mask": 3}, 10, id="shrinks-to-a-scalar"),
        pytest.param([0, 1], [0, 2], [1, 1], {"ellipsis_mask": 1}, X[:, 1:2], id="ellipsis"),
        pytest.param([0, 1, 2], [0, 2, 4], [1, 1, 1], {"ellipsis_mask": 1}, X[1:2, 2:], id="ellipsis-for-no-axis"),
        pytest.param([0, 1], [0, 2], [1, 1], {"new_axis_mask": 1}, X[None, 1:2], id="new-axis"),
        pytest.param([1, -1], [2, -4], [1, -2], {"offset": True}, X[1:, ::-2], id="offset"),
    ],
)
def test_strided_slice(begin, end, strides, masks, want):
    assert_gives(want, "STRIDED_SLICE", X, begin, end, strides, **masks)


def test_dynamic_update_slice_moves_the_window_inside():
    assert_gives([0, 1, 8, 9], "DYNAMIC_UPDATE_SLICE", counting(4), np.int32([8, 9]), np.int32([3]))


@pytest.mark.parametrize(
    ("kind", "operands", "options", "fault"),
    [
        ("SLICE", [[0, 3], [1, 2]], {}, r"begin\[1\] is 3 and size\[1\] is 2, which is out of range"),
        ("STRIDED_SLICE", [[-4], [0], [1]], {"shrink_axis_mask": 1}, r"begin\[0\] is -4, which is out of range"),
        ("STRIDED_SLICE", [[2], [2], [1]], {"offset": True}, r"end\[0\] is 2 from 2, which is out of range"),
    ],
)
def test_a_window_from_the_run_must_be_in_range(kind, operands, options, fault):
    with pytest.raises(InputError, match=fault):
        run_one(kind, X, *map(np.int32, operands), shape=(1, 1), **options)


def test_a_stride_of_zero_is_refused():
    with pytest.raises(InvalidModelError, match=r"strides\[0\] must not be 0"):
        run_one("STRIDED_SLICE", X, [0], [1], [0])
