import numpy as np
import pytest

from circletool import Builder, InvalidModelError, Quantization, verify
from tests.support.models import quantized, run_one
from tests.support.moved_values import assert_gives, counting


def test_pad_fills_with_the_zero_point():
    assert_gives(np.int8([-3, 1, -3, -3]), "PAD", quantized(np.int8([1]), 0.5, -3), [[1, 2]])


@pytest.mark.parametrize(("dtype", "litert_gives"), [("int16", 7), ("int32", 0), ("int64", 0)])
def test_pad_ignores_the_zero_point_of_a_type_wider_than_16_bits(dtype, litert_gives):
    assert_gives(np.array([litert_gives, 1], dtype), "PAD", quantized(np.array([1], dtype), 0.5, 7), [[1, 0]])


@pytest.mark.parametrize(("zero_point", "is_wrong"), [(7, True), (0, False)])
def test_verify_reports_that_micro_pads_int16_with_0(zero_point, is_wrong):
    b = Builder()
    model = b.build(b.pad(b.input("x", (1,), "int16", Quantization(0.5, zero_point)), [[1, 0]]))
    assert ("target-wrong" in [finding.code for finding in verify(model, "micro")]) == is_wrong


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
