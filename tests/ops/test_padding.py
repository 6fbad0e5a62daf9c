import numpy as np
import pytest

from circletool import InvalidModelError
from tests.support.models import quantized, run_one
from tests.support.moved_values import assert_gives, counting


def test_pad_fills_with_the_zero_point():
    assert_gives(np.int8([-3, 1, -3, -3]), "PAD", quantized(np.int8([1]), 0.5, -3), [[1, 2]])


@pytest.mark.parametrize(
    ("dtype", "numerics", "runtime_gives"),
    [("int16", "micro", 0), ("int16", "litert", 7), ("int32", "micro", 0), ("int32", "litert", 0)],
)
def test_pad_ignores_the_zero_point_of_wide_types_where_the_runtime_does(dtype, numerics, runtime_gives):
    got = run_one("PAD", quantized(np.array([1], dtype), 0.5, 7), [[1, 0]], numerics=numerics)
    assert got.tolist() == [runtime_gives, 1]


def test_pad_v2_fills_an_empty_tensor_too():
    assert_gives([[9], [9]], "PADV2", counting(0, 1), [[1, 1], [0, 0]], 9)


@pytest.mark.parametrize(("mode", "want"), [("REFLECT", [2, 1, 0, 1, 2, 1]), ("SYMMETRIC", [1, 0, 0, 1, 2, 2])])
def test_mirror_pad(mode, want):
    assert_gives(want, "MIRROR_PAD", counting(3), [[2, 1]], mode=mode)


def test_dilate():
    assert_gives([[0, 9, 9, 1]], "DILATE", counting(1, 2), [2, 3], 9)


@pytest.mark.parametrize(
    ("kind", "operands", "fault"),
    [
        ("PAD", [[[-1, 0]]], "must not be negative"),
        ("PADV2", [[[1, 0]], [1, 2]], "value must have one element"),
        ("MIRROR_PAD", [[[3, 0]]], "by at most 2, not by 3"),
        ("DILATE", [[0], 0], "must be positive"),
    ],
)
def test_refusals(kind, operands, fault):
    with pytest.raises(InvalidModelError, match=fault):
        run_one(kind, counting(3), *operands)
