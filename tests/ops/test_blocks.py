import numpy as np
import pytest

from circletool import InvalidModelError
from tests.support.models import run_one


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
