import numpy as np
import pytest

import circletool
from circletool import InvalidModelError
from tests.support.models import const, one_operator, run_one
from tests.support.moved_values import assert_gives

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


def test_a_step_that_overshoots_repeats_the_edge_and_is_a_finding():
    model, arrays = one_operator("RESIZE_BILINEAR", np.int8([[10, 20], [50, 90]]).reshape(1, 2, 2, 1), [1, 95])
    assert circletool.Interpreter(model).run(*arrays)[0][0, 0, -1, 0] == 20
    assert any("read past its edge" in str(finding) for finding in circletool.verify(model))


@pytest.mark.parametrize(("options", "want"), [({}, [0, 1]), (CORNERS, [0, 2]), (CENTERS, [0, 2])])
def test_resize_nearest_neighbor(options, want):
    assert_gives(row(want, "int8"), "RESIZE_NEAREST_NEIGHBOR", row([0, 1, 2], "int8"), [1, 2], **options)


@pytest.mark.parametrize(
    ("size", "options", "fault"), [([1, 0], {}, "must be positive"), ([1, 1], CORNERS | CENTERS, "exclude each other")]
)
def test_refusals(size, options, fault):
    with pytest.raises(InvalidModelError, match=fault):
        run_one("RESIZE_BILINEAR", row([0], "float32"), const(size), **options)
