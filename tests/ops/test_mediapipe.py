import numpy as np
import pytest

import circletool
from circletool import InputError, InvalidModelError, UnsupportedError
from tests.support.models import const, one_operator, run_one
from tests.support.stated import gives, refuses

TRANSPOSE, POOL, UNPOOL = (
    f"CUSTOM:{name}" for name in ("Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D")
)
PAIRS = {"filter_height": 1, "filter_width": 2, "stride_w": 2}


def row(*values, dtype=np.float32):
    return np.array(values, dtype).reshape(1, 1, -1, 1)


LAYER = row(1, 10), const(row(1, 2, 3)), const(np.float32([0.5]))


@pytest.mark.parametrize(
    "check",
    [
        gives("valid", TRANSPOSE, *LAYER, stride_w=2, padding="VALID", want=row(1.5, 2.5, 13.5, 20.5, 30.5)),
        gives("same", TRANSPOSE, *LAYER, stride_w=2, want=row(1.5, 2.5, 13.5, 20.5)),
        gives("declared-size", TRANSPOSE, *LAYER, stride_w=2, shape=(1, 1, 3, 1), want=row(2.5, 13.5, 20.5)),
        refuses("unfit-size", TRANSPOSE, *LAYER, shape=(1, 1, 9, 1), error=InvalidModelError, match="does not fit"),
        gives("in-window", UNPOOL, row(5, 7), row(1.1, 0.1), **PAIRS, want=row(0, 5, 7, 0)),
        gives("in-image", UNPOOL, row(5, 7), row(3, 0, dtype="i4"), **PAIRS, want=row(7, 0, 0, 5)),
        gives("last-wins", UNPOOL, row(5, 7), row(2, 2, dtype="i4"), **PAIRS, want=row(0, 0, 7, 0)),
        refuses("past-window", UNPOOL, row(5), row(2.1), **PAIRS, error=InputError, match="outside a window of 2"),
        refuses("nan-index", UNPOOL, row(5), row(np.nan), **PAIRS, error=InputError, match="nan is outside"),
        refuses(
            "overlap", UNPOOL, row(5), row(0), filter_height=1, filter_width=2, error=UnsupportedError, match="strides"
        ),
    ],
)
def test_stated(check):
    check()


@pytest.mark.parametrize(
    ("x", "options", "largest", "positions"),
    [
        pytest.param(row(1, 2, 4, 4), PAIRS, row(2, 4), row(1.1, 0.1), id="first-of-equals"),
        pytest.param(row(np.nan, -3), PAIRS | {"fused_activation_function": "RELU"}, row(0), row(1.1), id="nan-loses"),
        pytest.param(
            row(-5, -9, -1),
            {"filter_height": 3, "filter_width": 3, "padding": "SAME"},
            row(-5, -1, -1),
            row(4.1, 5.1, 4.1),
            id="positions-count-the-padding",
        ),
    ],
)
def test_pooling_with_argmax(x, options, largest, positions):
    np.testing.assert_array_equal(run_one(POOL, x, **options), [largest, positions])


def test_options_are_a_c_struct_with_the_width_first():
    model, arrays = one_operator(TRANSPOSE, *LAYER, stride_w=2, padding="VALID")
    (operator,) = model.main.operators
    assert operator.custom_options == np.array([2, 2, 1], "<i4").tobytes()
    operator.custom_options = operator.custom_options[:8]
    with pytest.raises(InvalidModelError, match="8 bytes, too few"):
        circletool.Interpreter(model).run(*arrays)
