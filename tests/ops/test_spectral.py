import numpy as np
import pytest

from circletool import InvalidModelError
from tests.support.models import run_one


@pytest.mark.parametrize(
    ("lengths", "want"),
    [
        pytest.param([2, 2], [[12, -2], [-6, 0]], id="crops"),
        pytest.param([1, 4], [[6, -2 - 2j, 2]], id="pads-with-zeros"),
    ],
)
def test_rfft2d(lengths, want):
    got = run_one("RFFT2D", np.float32([[1, 2, 3], [4, 5, 6]]), lengths)
    np.testing.assert_allclose(got, np.complex64(want), atol=1e-6, strict=True)


def test_rfft2d_needs_positive_lengths():
    with pytest.raises(InvalidModelError, match=r"fft_length must be positive, got \[2, 0\]"):
        run_one("RFFT2D", np.zeros((2, 2), np.float32), [2, 0])


@pytest.mark.parametrize(("kind", "want"), [("REAL", 3), ("IMAG", -4), ("COMPLEX_ABS", 5)])
@pytest.mark.parametrize(("whole", "part"), [(np.complex64, np.float32), (np.complex128, np.float64)])
def test_parts_of_complex_numbers(kind, want, whole, part):
    np.testing.assert_array_equal(run_one(kind, np.array([3 - 4j], whole)), np.array([want], part), strict=True)
