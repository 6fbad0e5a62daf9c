"""Each way of accumulating, against int64 arithmetic that takes one tap at a time."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from circletool.backends.numpy.convolution import convolution, dense
from circletool.backends.numpy.exactness import Integers
from circletool.backends.numpy.output_stage import IntegerStage
from circletool.backends.numpy.packed_weights import PackedWeights
from circletool.backends.numpy.workspace import Workspace
from circletool.primitives import Axis

INT64 = np.dtype(np.int64)


def tap_by_tap(x, weights, window):
    (vertical, horizontal), groups = window, x.shape[-1] // weights.shape[-1]
    padded = np.pad(x, [(0, 0), *((axis.before, axis.extent) for axis in window), (0, 0)])
    total = 0
    for i, j in np.ndindex(*weights.shape[1:3]):
        pixels = padded[:, i * vertical.dilation :: vertical.stride, j * horizontal.dilation :: horizontal.stride]
        pixels = pixels[:, : vertical.output, : horizontal.output]
        taps = weights[:, i, j].reshape(groups, -1, weights.shape[-1])
        total = total + np.einsum("nhwgc,goc->nhwgo", pixels.reshape(*pixels.shape[:3], groups, -1), taps)
    return total.reshape(*total.shape[:3], -1)


@pytest.mark.parametrize("dtype", [np.int8, np.int16])
@pytest.mark.parametrize(
    ("shape", "kernel", "stride", "dilation"),
    [
        pytest.param((2, 70, 70, 16), (8, 3, 3, 16), 1, 1, id="strips-in-tiles-on-a-shared-padded-input"),
        pytest.param((1, 9, 11, 3), (4, 5, 3, 3), 2, 1, id="strided-strips"),
        pytest.param((1, 60, 60, 8), (8, 3, 3, 8), 1, 2, id="im2col-in-tiles"),
        pytest.param((1, 5, 5, 400), (3, 3, 3, 400), 1, 1, id="split-accumulators"),
        pytest.param((3, 40, 41, 32), (40, 1, 1, 32), 1, 1, id="pointwise-in-tiles"),
        pytest.param((2, 67, 65, 32), (32, 3, 3, 1), 1, 1, id="depthwise-in-tiles"),
        pytest.param((2, 131, 99, 24), (24, 3, 5, 1), 2, 2, id="depthwise-strided-dilated"),
        pytest.param((70, 9, 9, 12), (9, 2, 3, 4), 1, 1, id="grouped-many-images"),
    ],
)
def test_convolution_is_exact(shape, kernel, stride, dilation, dtype):
    rng, limits, workspace = np.random.default_rng(0), np.iinfo(dtype), Workspace()
    weights, bias = rng.integers(-127, 128, kernel), rng.integers(-1000, 1000, kernel[0])
    window = [
        Axis(size, taps, stride, dilation, taps // 2, -(-size // stride))
        for size, taps in zip(shape[1:3], kernel[1:3], strict=True)
    ]
    packed = PackedWeights(weights, bias, Integers(limits.min, limits.max, -7), splittable=kernel[3] == shape[3])
    run = convolution(shape, window, packed, IntegerStage(packed.bias, INT64), workspace)
    workspace.array("padded input", (2**18,), np.float32).fill(np.nan)
    x = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    assert_array_equal(run(x), tap_by_tap(x.astype(np.int64) + 7, weights, window) + bias, strict=True)


@pytest.mark.parametrize(
    ("terms", "weight", "dtype"),
    [(1032, 127, np.int8), (1041, 127, np.int8), (70_001, 127, np.int8), (5001, 32767, np.int16)],
)
def test_the_largest_accumulators_keep_their_last_bit(terms, weight, dtype):
    limits = np.iinfo(dtype)
    packed = PackedWeights(np.full((1, terms), weight), None, Integers(limits.min, limits.max))
    run = dense((2, 1), packed, IntegerStage(packed.bias, INT64), Workspace())
    x = np.array([[limits.max] * terms, [limits.min] * (terms - 1) + [-1]], dtype)
    assert run(x).ravel().tolist() == [terms * weight * limits.max, weight * ((terms - 1) * limits.min - 1)]
