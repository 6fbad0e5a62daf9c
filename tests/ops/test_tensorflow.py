import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import circletool
from circletool import InvalidModelError
from tests.support.models import const
from tests.support.stated import gives, refuses

f32 = np.float32
SQUARE = np.arange(1, 13, dtype=f32).reshape(3, 4)
FLAGS = np.array([[True, False], [True, True]])


def band(name, lower, upper, want):
    return gives(name, "CUSTOM:MatrixBandPart", SQUARE, const(lower), const(upper), want=f32(want))


@pytest.mark.parametrize(
    "check",
    [
        gives("add-broadcasts", "CUSTOM:AddV2", f32([[1], [2]]), f32([10, 20]), want=f32([[11, 21], [12, 22]])),
        gives("add-int64", "CUSTOM:AddV2", np.int64([2**40]), np.int64([1]), want=np.int64([2**40 + 1])),
        gives("all", "CUSTOM:All", FLAGS, const([1]), want=np.array([False, True])),
        gives("all-keeps-dims", "CUSTOM:All", FLAGS, const([0]), keep_dims=True, want=np.array([[True, False]])),
        gives("erf", "CUSTOM:Erf", f32([-9, -0.5, 0, 1]), want=f32([-1, math.erf(-0.5), 0, math.erf(1)])),
        gives("product", "CUSTOM:MatMul", f32([[1, 2]]), f32([[3], [4]]), want=f32([[11]])),
        gives(
            "product-of-transposes",
            "CUSTOM:MatMul",
            f32([[1, 2]]),
            f32([[3], [4]]),
            transpose_a=True,
            transpose_b=True,
            want=f32([[3, 4], [6, 8]]),
        ),
        refuses("product-rank-3", "CUSTOM:MatMul", f32([[[1]]]), f32([[1]]), error=InvalidModelError, match="rank 2"),
        band("band-diagonal", 0, 0, [[1, 0, 0, 0], [0, 6, 0, 0], [0, 0, 11, 0]]),
        band("band-lower-triangle", -1, 0, [[1, 0, 0, 0], [5, 6, 0, 0], [9, 10, 11, 0]]),
        band("band-one-below-two-above", 1, 2, [[1, 2, 3, 0], [5, 6, 7, 8], [0, 10, 11, 12]]),
        refuses(
            "band-too-wide", "CUSTOM:MatrixBandPart", SQUARE, const(4), const(0), error=InvalidModelError, match="fit"
        ),
    ],
)
def test_stated(check):
    check()


pairs = st.tuples(st.integers(1, 4), st.integers(1, 4))


@given(pairs, pairs, pairs, st.sampled_from(["SAME", "VALID"]), st.booleans())
def test_max_pool_with_argmax_finds_the_first_maximum(spare, kernel, strides, padding, with_batch):
    sizes = np.add(spare, kernel) - 1 if padding == "VALID" else np.array(spare)
    x = np.random.default_rng(0).integers(-3, 0, (2, *sizes, 2)).astype(f32)
    b = circletool.Builder()
    window = {"ksize": (1, *kernel, 1), "strides": (1, *strides, 1), "padding": padding}
    results = b.max_pool_with_argmax(b.input("x", x.shape), include_batch_in_index=with_batch, **window)
    largest, indices = circletool.Interpreter(circletool.load(b.build(*results).to_bytes())).run(x)

    outputs = -(-np.array(spare) // strides)
    top, left = np.maximum((outputs - 1) * strides + kernel - sizes, 0) // 2
    assert (largest.shape, indices.dtype) == ((2, *outputs, 2), np.int64)
    for n, i, j, c in np.ndindex(largest.shape):
        taps = product(i * strides[0] - top + np.arange(kernel[0]), j * strides[1] - left + np.arange(kernel[1]))
        inside = [(n, h, w, c) for h, w in taps if 0 <= h < sizes[0] and 0 <= w < sizes[1]]
        first = max(inside, key=x.__getitem__)
        assert largest[n, i, j, c] == x[first]
        assert indices[n, i, j, c] == np.ravel_multi_index((n * with_batch, *first[1:]), x.shape)
