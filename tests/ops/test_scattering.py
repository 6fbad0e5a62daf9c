import numpy as np
import pytest

from circletool import InputError
from tests.support.models import run_one
from tests.support.moved_values import assert_gives, counting

VALUES = np.int32([2, 3, 4])


def test_scatter_nd_adds_what_meets():
    assert_gives([3, 0, 6], "SCATTER_ND", [[2], [0], [2]], VALUES, [3])


def test_sparse_to_dense_keeps_the_later_value():
    assert_gives([3, 9, 4], "SPARSE_TO_DENSE", [2, 0, 2], [3], VALUES, 9)


def test_diagonals():
    assert_gives([[2, 0], [0, 3]], "MATRIX_DIAG", VALUES[:2])
    assert_gives([[8, 1, 2], [3, 9, 5]], "MATRIX_SET_DIAG", counting(2, 3), [8, 9])


def test_segment_sum():
    assert_gives([5, 0, 4], "SEGMENT_SUM", VALUES, [0, 0, 2])


@pytest.mark.parametrize(
    ("name", "want"), [("SUM", [0, 6]), ("PROD", [1, 8]), ("MAX", [-(2**31), 4]), ("MIN", [2**31 - 1, 2])]
)
def test_unsorted_segments_drop_negative_ids(name, want):
    assert_gives(want, f"UNSORTED_SEGMENT_{name}", VALUES, [1, -1, 1], 2)


@pytest.mark.parametrize(
    ("kind", "operands", "fault"),
    [
        ("SCATTER_ND", [np.int32([[0], [-1], [0]]), VALUES, [3]], r"indices\[1, 0\] is -1"),
        ("SPARSE_TO_DENSE", [VALUES, [4], 1, 0], r"indices\[2\] is 4"),
        ("SEGMENT_SUM", [VALUES, np.int32([0, 1, 0])], r"segment_ids\[2\] is 0, but the ids must rise"),
        ("UNSORTED_SEGMENT_SUM", [VALUES, VALUES, 4], r"segment_ids\[2\] is 4"),
    ],
)
def test_a_bad_index_is_named(kind, operands, fault):
    with pytest.raises(InputError, match=fault):
        run_one(kind, *operands, **({"shape": (2,)} if kind == "SEGMENT_SUM" else {}))
