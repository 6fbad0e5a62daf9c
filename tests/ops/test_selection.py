import numpy as np
import pytest

from circletool import InvalidModelError
from tests.support.models import run_one
from tests.support.moved_values import assert_gives, counting

FLAGS = np.array([True, False])


def test_select_spreads_a_vector_over_rows_and_select_v2_over_columns():
    assert_gives([[0, 1], [-2, -3]], "SELECT", FLAGS, counting(2, 2), -counting(2, 2))
    assert_gives([[0, 9], [2, 9]], "SELECT_V2", FLAGS, counting(2, 2), 9)


def test_where():
    assert_gives(np.int64([[0, 1], [1, 0]]), "WHERE", np.float32([[0, np.nan], [-1, -0.0]]))
    assert_gives(np.zeros((0, 1), np.int64), "WHERE", np.zeros(3, bool))


def test_unique_keeps_the_order_of_appearance():
    assert_gives(([7, 2, 5], [0, 1, 0, 2, 1]), "UNIQUE", np.int32([7, 2, 7, 5, 2]))


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_top_k_prefers_the_earlier_of_equals(dtype):
    assert_gives((np.array([5, 5, 0], dtype), [1, 3, 2]), "TOPK_V2", np.array([-128, 5, 0, 5], dtype), 3)


def test_a_boundary_belongs_to_the_bucket_above():
    assert_gives([0, 1, 1, 2], "BUCKETIZE", np.float32([-1, 0, 0.5, 1]), boundaries=[0, 1])


@pytest.mark.parametrize(
    ("kind", "operands", "options", "fault"),
    [
        ("SELECT", [FLAGS, counting(3, 2), counting(3, 2)], {}, "does not suit"),
        ("SELECT_V2", [FLAGS, counting(3), 0], {}, "do not broadcast"),
        ("TOPK_V2", [counting(2), 3], {}, "k is 3, but the last axis"),
        ("BUCKETIZE", [counting(2)], {"boundaries": [1, 0]}, "must be sorted"),
    ],
)
def test_refusals(kind, operands, options, fault):
    with pytest.raises(InvalidModelError, match=fault):
        run_one(kind, *operands, **options)
