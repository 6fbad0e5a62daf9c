import numpy as np
import pytest

from circletool import InvalidModelError
from tests.support.models import quantized, run_one
from tests.support.moved_values import assert_gives, counting


def test_concatenation():
    assert_gives([[0, 0, 1], [1, 2, 3]], "CONCATENATION", counting(2, 1), counting(2, 0), counting(2, 2), axis=-1)


@pytest.mark.parametrize(("dtype", "want"), [("uint8", [4, 2, 3]), ("int16", [4, 4, 5])])
def test_concatenation_rescales_only_uint8(dtype, want):
    parts = quantized(np.array([4], dtype), 1), quantized(np.array([4, 5], dtype), 0.5)
    assert_gives(np.array(want, dtype), "CONCATENATION", *parts)


def test_pack_and_unpack():
    assert_gives([[0, 5], [1, 6]], "PACK", counting(2), np.int32([5, 6]), axis=-1)
    assert_gives((0, 1), "UNPACK", counting(2))


def test_splitting():
    assert_gives(([[0], [2]], [[1], [3]]), "SPLIT", 1, counting(2, 2), num_splits=2)
    assert_gives([0, 1], "SPLIT", 0, counting(2), num_splits=1)
    assert_gives(([0], [], [1, 2, 3]), "SPLIT_V", counting(4), [1, 0, -1], 0)


@pytest.mark.parametrize(
    ("kind", "operands", "options", "fault"),
    [
        ("CONCATENATION", [counting(2, 1), counting(3, 1)], {"axis": 1}, "differ outside axis 1"),
        ("CONCATENATION", [quantized(np.int8([1]), s) for s in (1, 2)], {}, "int8 is not rescaled"),
        ("CONCATENATION", [counting(1)], {"fused_activation_function": "RELU"}, "cannot fuse the activation RELU"),
        ("PACK", [counting(1), counting(2)], {}, "differ in shape"),
        ("PACK", [counting(1)], {"values_count": 2}, "values_count is 2, but it has 1 inputs"),
        ("UNPACK", [counting(3)], {"num": 2}, "num is 2"),
        ("SPLIT", [0, counting(3)], {"num_splits": 2}, "does not divide into 2 equal pieces"),
        ("SPLIT_V", [counting(3), [4, -1], 0], {}, r"sizes \[4, -1\] do not make up axis 0"),
    ],
)
def test_refusals(kind, operands, options, fault):
    with pytest.raises(InvalidModelError, match=fault):
        run_one(kind, *operands, **options)
