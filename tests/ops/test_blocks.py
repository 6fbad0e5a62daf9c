import numpy as np
import pytest

from circletool import InvalidModelError
from tests.support.models import quantized, run_one
from tests.support.moved_values import assert_gives, counting


@pytest.mark.parametrize(
    ("shape", "block", "crops", "want"),
    [
        pytest.param((4, 1, 1, 1), [2, 2], [[0, 0], [0, 0]], [[[0, 1], [2, 3]]], id="one-pixel-per-image"),
        pytest.param((2, 1, 3, 1), [1, 2], [[0, 0], [1, 2]], [[[3, 1, 4]]], id="interleaves-then-crops"),
        pytest.param((4, 1, 1), [2], [[0, 0]], [[0, 2], [1, 3]], id="rank-3-two-images"),
    ],
)
def test_batch_to_space_nd(shape, block, crops, want):
    got = run_one("BATCH_TO_SPACE_ND", np.arange(np.prod(shape), dtype=np.int8).reshape(shape), block, crops)
    np.testing.assert_array_equal(got[..., 0], np.int8(want), strict=True)


def test_batch_to_space_nd_needs_whole_images():
    with pytest.raises(InvalidModelError, match=r"block_shape \[2, 2\] does not divide batch 6"):
        run_one("BATCH_TO_SPACE_ND", np.zeros((6, 1, 1, 1), np.float32), [2, 2], [[0, 0], [0, 0]])


@pytest.mark.parametrize("numerics", ["micro", "litert"])
def test_space_to_batch_nd_pads_with_the_zero_point(numerics):
    x = quantized(np.int8([[[1], [2], [3]]]), 0.5, -7)
    assert_gives(np.int8([[[-7], [2]], [[1], [3]]]), "SPACE_TO_BATCH_ND", x, [2], [[1, 0]], numerics=numerics)


def test_space_to_depth_and_back():
    image, folded = counting(1, 2, 4, 1), np.int32([[[[0, 1, 4, 5], [2, 3, 6, 7]]]])
    assert_gives(folded, "SPACE_TO_DEPTH", image, block_size=2)
    assert_gives(image, "DEPTH_TO_SPACE", folded, block_size=2)


def test_an_empty_batch_stays_empty():
    assert_gives(counting(0, 1, 1, 4), "SPACE_TO_DEPTH", counting(0, 2, 2, 1), block_size=2)


@pytest.mark.parametrize(
    ("kind", "operands", "options", "fault"),
    [
        ("SPACE_TO_BATCH_ND", ([2, 2], [[0, 0], [0, 0]]), {}, r"does not divide the padded sizes \[2, 3\]"),
        ("SPACE_TO_DEPTH", (), {"block_size": 2}, "block_size 2 does not divide the image"),
        ("DEPTH_TO_SPACE", (), {"block_size": 2}, "does not divide the channels"),
        ("DEPTH_TO_SPACE", (), {"block_size": 0}, "block_size must be positive"),
    ],
)
def test_blocks_must_fit(kind, operands, options, fault):
    with pytest.raises(InvalidModelError, match=fault):
        run_one(kind, counting(1, 2, 3, 2), *operands, **options)
