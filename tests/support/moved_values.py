"""Shorthand for the stated cases of operators that only move elements."""

import numpy as np

from tests.support.models import run_one


def counting(*shape, dtype="int32"):
    return np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape)


def strings(*texts):
    return np.array(texts, object)


def assert_gives(want, kind, *operands, **options):
    """`want` is an array, int32 values, or a tuple of these for several outputs."""
    got = run_one(kind, *operands, **options)
    for result, expected in zip(got, want, strict=True) if isinstance(want, tuple) else [(got, want)]:
        np.testing.assert_array_equal(result, np.asarray(expected, getattr(expected, "dtype", np.int32)), strict=True)
