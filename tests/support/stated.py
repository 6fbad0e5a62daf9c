"""Tables of one-operator cases, each with its result or its refusal."""

import numpy as np
import pytest

from tests.support.models import run_one


def gives(name, kind, *operands, want, litert=None, **options):
    """`want` holds in both numerics, unless `litert` states that one's own result."""

    def check():
        for numerics, expected in (("micro", want), ("litert", want if litert is None else litert)):
            got = run_one(kind, *operands, numerics=numerics, **options)
            assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(got, expected, rtol=1e-6, atol=1e-7, err_msg=numerics)
            else:
                np.testing.assert_array_equal(got, expected, err_msg=numerics)

    return pytest.param(check, id=name)


def refuses(name, kind, *operands, error, match, **options):
    def check():
        with pytest.raises(error, match=match):
            run_one(kind, *operands, **options)

    return pytest.param(check, id=name)
