import numpy as np
import pytest

from circletool import InputError, Quantization

JUST_UNDER_HALF = np.nextafter(np.float32(0.5), np.float32(0))


@pytest.mark.parametrize(
    ("quantization", "real", "dtype", "want"),
    [
        pytest.param(Quantization(0.5, 3), [-0.75, -0.25, 0.25, 1.25], "int8", np.int8([1, 2, 4, 6]), id="ties-away"),
        pytest.param(Quantization(1), [JUST_UNDER_HALF], np.int8, np.int8([0]), id="just-under-a-tie"),
        pytest.param(Quantization(1), [0.5 - 1e-12], "int8", np.int8([1]), id="reals-are-float32"),
        pytest.param(Quantization(1, 128), [-np.inf, 200, 1e300], "uint8", np.uint8([0, 255, 255]), id="saturates"),
        pytest.param(Quantization(1), [-9, 9], "int4", np.int8([-8, 7]), id="int4"),
        pytest.param(Quantization(1), [3e9], "int32", np.int32([2**31 - 1]), id="int32"),
        pytest.param(Quantization(0.25), 1, "int16", np.array(4, np.int16), id="scalar"),
        pytest.param(Quantization([1, 2], [0, 1], 1), [[4, 4]], "int8", np.int8([[4, 3]]), id="per-channel"),
    ],
)
def test_quantize(quantization, real, dtype, want):
    np.testing.assert_array_equal(quantization.quantize(real, dtype), want, strict=True)


@pytest.mark.parametrize(
    ("quantization", "real", "dtype", "cause"),
    [
        (Quantization(1), [np.nan], "int8", "NaN"),
        (Quantization(1), ["1"], "int8", "real numbers"),
        (Quantization(1), [[1], [1, 2]], "int8", "unequal length"),
        (Quantization(1), [1], "float32", "must be an integer"),
        (Quantization(0), [1], "int8", "positive"),
        (Quantization([1, 2], axis=1), [[1], [2]], "int8", "2 channels along axis 1"),
    ],
)
def test_quantize_refuses(quantization, real, dtype, cause):
    with pytest.raises(InputError, match=cause):
        quantization.quantize(real, dtype)
