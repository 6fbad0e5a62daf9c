"""Results are those of TFLite Micro and of LiteRT's reference kernels, unless a comment says otherwise."""

import numpy as np
import pytest

from circletool import Builder, InvalidModelError, Quantization
from tests.support.models import const, quantized, run_one
from tests.support.oracles import run_oracle
from tests.support.stated import gives, refuses

CASES = [
    gives(
        "mean-int8",
        "MEAN",
        quantized(np.int8([[1, 2, 4], [-128, 127, -9]]), 0.1, 2),
        [1],
        quantization=Quantization(0.03, -1),
        want=np.int8([0, -19]),
    ),
    gives("mean-truncates", "MEAN", np.int32([[-3, -4], [3, 4]]), [-1], keep_dims=True, want=np.int32([[-3], [3]])),
    gives("repeated-axes", "SUM", np.float32([[1, 2], [3, 4]]), [0, -2], want=np.float32([4.0, 6.0])),
    gives("no-axes", "SUM", np.float32([1, 2]), const(np.int32([])), want=np.float32([1.0, 2.0])),
    gives("scalar-ignores-its-axes", "MEAN", np.array(3, np.float32), [0], want=np.float32(3.0)),
    gives(
        "max-starts-finite-and-skips-nan",
        "REDUCE_MAX",
        np.float32([[-np.inf, -np.inf], [np.nan, 1]]),
        [1],
        want=np.float32([-3.4028235e38, 1.0]),
    ),
    gives("min-of-nothing", "REDUCE_MIN", np.zeros((1, 0), np.float32), [1], want=np.float32([3.4028235e38])),
    gives(
        "quantized-product",
        "REDUCE_PROD",
        quantized(np.int8([20, -30, 15]), 0.1),
        [0],
        quantization=Quantization(0.1),
        want=np.int8(-90),
    ),
    gives("arg-max-takes-the-first", "ARG_MAX", np.int8([[1, 5, 5]]), [1], output_type="INT64", want=np.int64([1])),
    gives(
        "cumsum-exclusive-reverse",
        "CUMSUM",
        np.int32([1, 2, 3]),
        0,
        exclusive=True,
        reverse=True,
        want=np.int32([5, 3, 0]),
    ),
    gives(
        "cumsum-starts-from-stored-zero",
        "CUMSUM",
        quantized(np.int8([11, 12]), 1.0, 10),
        0,
        quantization=Quantization(1.0),
        want=np.int8([-9, -7]),
    ),
    gives("l2-of-zeros", "L2_NORMALIZATION", np.float32([[0, 0], [3, -4]]), want=np.float32([[0.0, 0.0], [0.6, -0.8]])),
    gives("l2-uint8", "L2_NORMALIZATION", quantized(np.uint8([131, 124]), 0.1, 128), want=np.uint8([205, 26])),
    # From the definitions. LiteRT's default kernel has this window too; its reference kernel is one channel short.
    gives(
        "response-window",
        "LOCAL_RESPONSE_NORMALIZATION",
        np.float32([[[[1, 2, 3, 4]]]]),
        radius=1,
        bias=0.0,
        beta=1.0,
        want=np.float32([[[[1 / 5, 2 / 14, 3 / 29, 4 / 25]]]]),
    ),
    gives(
        "sum-past-32-bits",
        "CUMSUM",
        quantized(np.full(40, 127, np.int8), 1.0),
        0,
        quantization=Quantization(127.0),
        want=np.arange(1, 41, dtype=np.int8),
    ),
    gives("rms-norm", "RMS_NORM", np.float32([[1, -7]]), [2.0, 1.0], epsilon=0.0, want=np.float32([[0.4, -1.4]])),
    gives(
        "instance-norm-nhwc",
        "INSTANCE_NORM",
        np.float32([[[[1, 10], [3, 0]]]]),
        [2.0, 1.0],
        [0.5],
        epsilon=0.0,
        want=np.float32([[[[-1.5, 1.5], [2.5, -0.5]]]]),
    ),
    gives(
        "instance-norm-ncl",
        "INSTANCE_NORM",
        np.float32([[[1, 3], [10, 0]]]),
        [2.0, 1.0],
        [0.5],
        epsilon=0.0,
        fused_activation_function="RELU",
        want=np.float32([[[0, 2.5], [1.5, 0]]]),
    ),
    refuses("axis-out-of-range", "SUM", np.float32([1]), [1], error=InvalidModelError, match="axis 1 is out of range"),
    refuses(
        "arg-max-of-nothing", "ARG_MAX", np.zeros((2, 0), np.float32), 1, error=InvalidModelError, match="is empty"
    ),
    refuses(
        "gamma-of-a-wrong-size",
        "RMS_NORM",
        np.float32([1, 2, 3]),
        [1.0, 2.0],
        error=InvalidModelError,
        match="1 value or 3",
    ),
]


@pytest.mark.parametrize("check", CASES)
def test_stated(check):
    check()


@pytest.mark.oracle
@pytest.mark.parametrize(("shape", "axes", "spread"), [((2, 5, 3, 4), [1, 2], (4,)), ((2, 4, 7), [2], (4, 1))])
def test_instance_norm_equals_its_parts_in_litert(shape, axes, spread):
    """No runtime that pip installs has the operator itself."""
    rng, builder = np.random.default_rng(0), Builder()
    x, gamma, beta = (rng.normal(1, 2, size).astype(np.float32) for size in (shape, spread, spread))
    data = builder.input("x", shape)
    centred = builder.sub(data, builder.mean(data, axes, keep_dims=True))
    variance = builder.mean(builder.square(centred), axes, keep_dims=True)
    parts = builder.add(builder.mul(builder.mul(centred, builder.rsqrt(builder.add(variance, 0.01))), gamma), beta)
    [[want]] = run_oracle("litert", builder.build(parts), [x])
    got = run_one("INSTANCE_NORM", x, const(gamma.ravel()), const(beta.ravel()), epsilon=0.01)
    np.testing.assert_allclose(got, want, atol=1e-5)
