"""Results are those of TFLite Micro and of LiteRT's reference kernels, unless a comment says otherwise."""

import numpy as np
import pytest

from circletool import InputError, InvalidModelError, Quantization, UnsupportedError, verify
from circletool.numerics.fixed_point import Rounding
from circletool.numerics.runtimes import MICRO
from tests.support.models import one_operator, quantized, run_one
from tests.support.stated import gives, refuses

CASES = [
    gives(
        "add-rescales",
        "ADD",
        quantized(np.int8([-128, 3, 127]), 0.1, -5),
        quantized(np.int8([7]), 0.03),
        quantization=Quantization(0.07, 9),
        want=np.int8([-128, 23, 127]),
    ),
    gives(
        "add-int32-activation",
        "ADD",
        np.int32([-3, 9]),
        np.int32([1, 1]),
        fused_activation_function="RELU6",
        want=np.int32([-2, 10]),
        litert=np.int32([0, 6]),
    ),
    gives(
        "sub-by-shifts",
        "SUB",
        quantized(np.int16([10, 10]), 2**-8),
        quantized(np.int16([2, -2]), 2**-10),
        quantization=Quantization(2**-8),
        pot_scale_int16=True,
        want=np.int16([10, 11]),
        litert=np.int16([9, 11]),
    ),
    gives(
        "mul-rounds-twice",
        "MUL",
        quantized(np.int8([3, 4, -3, -4, 11]), 0.5),
        quantized(np.int8([1]), 0.25),
        quantization=Quantization(1.0),
        want=np.int8([1, 1, 0, -1, 2]),
    ),
    gives("plain-int16-wraps", "ADD", np.int16([30000, 2]), np.int16([30000, 3]), want=np.int16([-5536, 5])),
    gives(
        "infinity-becomes-finite",
        "DIV",
        np.float32([1, -1, 0]),
        np.float32([0, 0, 0]),
        want=np.float32([3.4028235e38, -3.4028235e38, np.nan]),
    ),
    gives("div-truncates", "DIV", np.int32([7, -7, -(2**31)]), np.int32([2]), want=np.int32([3, -3, -1073741824])),
    gives(
        "div-of-zero-overshifts",
        "DIV",
        quantized(np.int8([0, 50]), 0.1),
        quantized(np.int8([100, -3]), 0.1),
        quantization=Quantization(0.5),
        want=np.int8([1, -33]),
    ),
    gives(
        "squared-difference",
        "SQUARED_DIFFERENCE",
        quantized(np.int8([-9, 40]), 0.1),
        quantized(np.int8([5, 5]), 0.2, 1),
        quantization=Quantization(0.1, -128),
        want=np.int8([-99, -26]),
    ),
    gives(
        "add-n-starts-from-stored-zero",
        "ADD_N",
        quantized(np.int8([10, 20]), 1.0, 10),
        quantized(np.int8([10, 20]), 1.0, 10),
        quantization=Quantization(1.0),
        want=np.int8([-10, 10]),
    ),
    gives(
        "maximum-ignores-scales",
        "MAXIMUM",
        quantized(np.int8([5, 1]), 0.01),
        quantized(np.int8([2, 2]), 0.9),
        want=np.int8([5, 2]),
    ),
    gives(
        "floor-div-divides-in-float64",
        "FLOOR_DIV",
        np.float32([1, -7]),
        np.float32([0.1, 2]),
        want=np.float32([9.0, -4.0]),
    ),
    gives(
        "floor-mod-takes-the-divisors-sign", "FLOOR_MOD", np.int32([7, -7]), np.int32([-3, 3]), want=np.int32([-2, 2])
    ),
    gives(
        "right-shift-holds-the-count",
        "RIGHT_SHIFT",
        np.int8([-128, 64, 64]),
        np.int8([20, -1, 2]),
        want=np.int8([-1, 64, 16]),
    ),
    gives(
        "compares-in-256ths",
        "EQUAL",
        quantized(np.int8([0, 1, 9]), 0.0005),
        quantized(np.int8([0]), 0.0005),
        want=np.array([True, True, False]),
    ),
    gives(
        "int16-is-ordered-as-stored",
        "LESS",
        quantized(np.int16([1, 3]), 0.5),
        quantized(np.int16([2]), 0.001),
        want=np.array([True, False]),
    ),
    gives("strings", "EQUAL", np.array([b"a", b"bc"], object), np.array([b"a"], object), want=np.array([True, False])),
    # The runtimes abort or give garbage; these are the real results.
    gives(
        "compares-at-large-scales",
        "LESS",
        quantized(np.int8([1, 2, 3]), 3.0),
        quantized(np.int8([3]), 2.0),
        want=np.array([True, False, False]),
    ),
    refuses(
        "no-broadcast",
        "ADD",
        np.float32([1, 2]),
        np.float32([1, 2, 3]),
        error=InvalidModelError,
        match="do not broadcast",
    ),
    refuses("mixed-types", "MUL", np.float32([1]), np.int32([1]), error=InvalidModelError, match="differ in type"),
    refuses(
        "int8-needs-scales", "ADD", np.int8([1]), np.int8([1]), error=InvalidModelError, match="has no quantization"
    ),
    refuses(
        "result-scale-too-fine",
        "ADD",
        quantized(np.int16([1]), 1.0),
        quantized(np.int16([1]), 1.0),
        quantization=Quantization(1e-6),
        error=UnsupportedError,
        match="as far below",
    ),
    refuses("floor-overflows", "FLOOR_DIV", np.int8([-128]), np.int8([-1]), error=InputError, match="overflows int8"),
    refuses("quotient-overflows", "DIV", np.int32([-(2**31)]), np.int32([-1]), error=InputError, match="overflows"),
    refuses("integer-by-zero", "FLOOR_MOD", np.int32([1]), np.int32([0]), error=InputError, match="divided by zero"),
    refuses(
        "quantized-by-zero",
        "DIV",
        quantized(np.int8([1]), 0.1),
        quantized(np.int8([4]), 0.1, 4),
        quantization=Quantization(0.1),
        error=InputError,
        match="divided by zero",
    ),
    refuses("negative-power", "POW", np.int32([2]), np.int32([-1]), error=InputError, match="negative power -1"),
]


@pytest.mark.parametrize("check", CASES)
def test_stated(check):
    check()


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize(("kind", "function"), [("ADD", np.add), ("SUB", np.subtract), ("MUL", np.multiply)])
def test_the_table_of_pairs_holds_every_pair(kind, function, dtype):
    info, values = np.iinfo(dtype), np.arange(256).astype(dtype)
    a, b = quantized(values[:, None], 1.0, 3), quantized(values, 1.0, 100)
    want = (function(values[:, None].astype(int) - 3, values.astype(int) - 100) + 7).clip(info.min, info.max)
    np.testing.assert_array_equal(
        run_one(kind, a, b, quantization=Quantization(1.0, 7)), want.astype(dtype), strict=True
    )


def test_the_final_rescale_follows_the_rounding():
    operands = quantized(np.int8([3, 4, -3, -4, 11]), 0.5), quantized(np.int8([1]), 0.25)
    got = run_one("MUL", *operands, quantization=Quantization(1.0), numerics=MICRO.with_rounding(Rounding.SINGLE))
    assert got.tolist() == [0, 1, 0, 0, 1]


def test_verify_tells_of_scales_that_are_ignored():
    model, _ = one_operator("MINIMUM", quantized(np.int8([1]), 0.1), quantized(np.int8([1]), 0.2))
    assert any("quantized differently" in str(finding) for finding in verify(model))
