import numpy as np
import pytest

from circletool import InvalidModelError
from tests.support.models import const, run_one
from tests.support.stated import assert_gives

CORNERS, CENTERS = {"align_corners": True}, {"half_pixel_centers": True}


def row(values, dtype):
    return np.array(values, dtype).reshape(1, 1, -1, 1)


@pytest.mark.parametrize(
    ("dtype", "pixels", "options", "want"),
    [
        ("float32", [0, 6], {}, [0, 3, 6, 6]),
        ("float32", [0, 6], CORNERS, [0, 3, 6]),
        ("float32", [0, 6], CENTERS, [0, 1.5, 4.5, 6]),
        pytest.param("int8", [0, -6], CENTERS, [0, -2, -5, -6], id="int8-ties-away-from-zero"),
        pytest.param("uint8", [0, 6], CENTERS, [0, 2, 5, 6], id="uint8-ties-up"),
    ],
)
def test_resize_bilinear(dtype, pixels, options, want):
    assert_gives(row(want, dtype), "RESIZE_BILINEAR", row(pixels, dtype), [1, len(want)], **options)


@pytest.mark.parametrize(("options", "want"), [({}, [0, 1]), (CORNERS, [0, 2]), (CENTERS, [0, 2])])
def test_resize_nearest_neighbor(options, want):
    assert_gives(row(want, "int8"), "RESIZE_NEAREST_NEIGHBOR", row([0, 1, 2], "int8"), [1, 2], **options)


@pytest.mark.parametrize(
    ("size", "options", "fault"), [([1, 0], {}, "must be positive"), ([1, 1], CORNERS | CENTERS, "exclude each other")]
)
def test_refusals(size, options, fault):
    with pytest.raises(InvalidModelError, match=fault):
        run_one("RESIZE_BILINEAR", row([0], "float32"), const(size), **options)
