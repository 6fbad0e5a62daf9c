import numpy as np
import pytest

from circletool import InvalidModelError, UnsupportedError
from tests.support.models import quantized, run_one
from tests.support.moved_values import assert_gives, counting


def test_filling():
    assert_gives([[7, 7]], "FILL", [1, 2], np.array(7, np.int32))
    assert_gives(np.int8([0, 0]), "ZEROS_LIKE", quantized(np.int8([1, 2]), 1, 5))


@pytest.mark.parametrize("kind", ["BROADCAST_TO", "CUSTOM:BroadcastTo"])
def test_broadcast_to(kind):
    assert_gives([[[0, 0], [1, 1]]], kind, counting(2, 1), [1, 2, 2])


def test_tile():
    assert_gives([[0, 1, 0, 1], [0, 1, 0, 1]], "TILE", counting(1, 2), [2, 2])
    assert_gives(counting(2, 0), "TILE", counting(1, 2), [2, 0])


@pytest.mark.parametrize(("bounds", "want"), [((1, 8, 3), [1, 4, 7]), ((3, -1, -2), [3, 1]), ((2, 2, 1), [])])
def test_range(bounds, want):
    assert_gives(want, "RANGE", *bounds)


def test_a_float_range_adds_step_by_step():
    assert run_one("RANGE", 0.0, 1.05, 0.1)[-1] == np.float32(1.0000001)


def test_one_hot_leaves_an_index_out_of_range_cold():
    assert_gives([[0, 0, 0], [5, 0, 0]], "ONE_HOT", np.int32([1, -1, 2]), 2, 5, 0, axis=0)


@pytest.mark.parametrize(
    ("kind", "operands", "fault"),
    [
        ("FILL", [[2, -1], 0], "has a negative size"),
        ("BROADCAST_TO", [counting(2), [3]], r"does not broadcast to \[3\]"),
        ("RANGE", [0, 5, -1], "a delta of -1 does not lead from 0 to 5"),
        ("RANGE", [0.0, np.inf, 1.0], "does not end"),
    ],
)
def test_refusals(kind, operands, fault):
    with pytest.raises(InvalidModelError, match=fault):
        run_one(kind, *operands)


def test_a_shape_from_the_run_is_held_to_the_limit():
    with pytest.raises(UnsupportedError, match="past the limit"):
        run_one("FILL", np.int32([2**30, 2**30]), 0, shape=(1, 1))
