"""Results are those of TFLite Micro and of LiteRT's reference kernels, unless a comment says otherwise."""

import numpy as np
import pytest

from circletool import InputError, InvalidModelError, Quantization, UnsupportedError
from tests.support.models import const, quantized, run_one
from tests.support.stated import gives, refuses

CASES = [
    gives(
        "relu-rescales",
        "RELU",
        quantized(np.uint8([0, 130, 255]), 0.1, 128),
        quantization=Quantization(0.04, 3),
        want=np.uint8([3, 8, 255]),
    ),
    gives(
        "relu6-differs",
        "RELU6",
        quantized(np.int8([-9, 20, 100]), 0.1),
        quantization=Quantization(0.05, -128),
        want=np.int8([0, 20, 60]),
        litert=np.int8([-128, -88, -8]),
    ),
    gives(
        "leaky-relu-negative-slope",
        "LEAKY_RELU",
        quantized(np.int8([-100, 0, 50]), 0.1),
        quantization=Quantization(0.2, 1),
        alpha=-0.3,
        want=np.int8([16, 1, 26]),
    ),
    gives(
        "prelu",
        "PRELU",
        quantized(np.int8([[-100, 50], [20, -7]]), 0.1),
        const(np.int8([30, -90]), Quantization(0.01)),
        quantization=Quantization(0.08),
        want=np.int8([[-38, 63], [25, 8]]),
    ),
    gives(
        "logistic-int8",
        "LOGISTIC",
        quantized(np.int8([-128, -9, 0, 31, 127]), 0.2),
        want=np.int8([-128, -92, 0, 127, 127]),
    ),
    gives(
        "logistic-int16",
        "LOGISTIC",
        quantized(np.int16([-32768, -900, 0, 4096]), 2**-12),
        want=np.int16([11, 14591, 16384, 23956]),
    ),
    gives(
        "micro-assumes-the-scale-of-tanh",
        "TANH",
        quantized(np.int8([1, 20, -90]), 0.02),
        quantization=Quantization(0.01, 5),
        want=np.int8([3, 49, -121]),
        litert=np.int8([7, 43, -90]),
    ),
    gives(
        "hard-swish",
        "HARD_SWISH",
        quantized(np.int8([-128, -30, 10, 127]), 0.05),
        quantization=Quantization(0.03, -110),
        want=np.int8([-110, -123, -100, 102]),
    ),
    gives("elu", "ELU", np.float32([-np.inf, -1, 0, 2]), want=np.float32([-1.0, -0.63212055, 0.0, 2.0])),
    gives("gelu", "GELU", np.float32([-1, 0, 0.5, 3]), want=np.float32([-0.15865526, 0.0, 0.34573123, 2.9959502])),
    gives(
        "gelu-through-tanh",
        "GELU",
        np.float32([-1, 0, 0.5, 3]),
        approximate=True,
        want=np.float32([-0.158808, 0.0, 0.345714, 2.9963627]),
    ),
    gives("round-ties-to-even", "ROUND", np.float32([0.5, 1.5, -2.5]), want=np.float32([0.0, 2.0, -2.0])),
    gives("sign-of-nan", "SIGN", np.float32([np.nan, -3, 0]), want=np.float32([np.nan, -1.0, 0.0])),
    gives(
        "sqrt-truncates",
        "SQRT",
        quantized(np.int8([0, 3, 99]), 1.0),
        quantization=Quantization(1.0),
        want=np.int8([0, 1, 9]),
    ),
    gives(
        "rsqrt-int16-differs",
        "RSQRT",
        quantized(np.int16([0, 50, 30000]), 0.001),
        quantization=Quantization(0.001),
        want=np.int16([32767, 4472, 183]),
        litert=np.int16([25860, 16832, 183]),
    ),
    gives(
        "log-of-zero",
        "LOG",
        quantized(np.int8([-5, 0, 100]), 0.1),
        quantization=Quantization(0.05),
        want=np.int8([-128, -128, 46]),
    ),
    gives(
        "softmax-one-row",
        "SOFTMAX",
        quantized(np.int8([-128, 100, 120, 127]), 0.1),
        want=np.int8([-128, -117, -47, 36]),
    ),
    gives(
        "softmax-two-rows",
        "SOFTMAX",
        quantized(np.int8([[-128, 127], [3, 9]]), 0.1),
        beta=2.0,
        want=np.int8([[-128, 127], [-69, 69]]),
    ),
    gives(
        "softmax-to-int16",
        "SOFTMAX",
        quantized(np.int8([1, 20, 9]), 0.1),
        dtype="int16",
        want=np.int16([-26156, 11440, -18052]),
    ),
    gives(
        "softmax-int16", "SOFTMAX", quantized(np.int16([100, 2000, -900]), 0.001), want=np.int16([4069, 27203, 1497])
    ),
    gives(
        "softmax-in-255ths",
        "SOFTMAX",
        quantized(np.uint8([1, 20, 9]), 0.1),
        quantization=Quantization(1 / 255),
        want=np.uint8([26, 173, 57]),
    ),
    gives("log-softmax", "LOG_SOFTMAX", quantized(np.int8([1, 20, -128]), 0.2), want=np.int8([66, 127, -128])),
    # The runtimes abort, refuse or give garbage; these are the real results, rounded.
    gives(
        "softmax-of-a-long-row", "SOFTMAX", quantized(np.zeros(9000, np.int8), 0.1), want=np.full(9000, -128, np.int8)
    ),
    gives(
        "softmax-to-int16-of-long-rows",
        "SOFTMAX",
        quantized(np.zeros((2, 16384), np.int8), 0.1),
        dtype="int16",
        want=np.full((2, 16384), -32764, np.int16),
    ),
    gives(
        "log-softmax-of-a-long-row",
        "LOG_SOFTMAX",
        quantized(np.zeros(8103, np.int8), 0.1),
        want=np.full(8103, 127 - 9 * 16, np.int8),
    ),
    gives(
        "softmax-with-a-free-scale",
        "SOFTMAX",
        quantized(np.uint8([7, 7]), 0.1),
        quantization=Quantization(0.01, 2),
        want=np.uint8([52, 52]),
    ),
    gives(
        "logistic-with-a-free-scale",
        "LOGISTIC",
        quantized(np.int16([0, 32767]), 0.001),
        quantization=Quantization(2**-16, -32768),
        want=np.int16([0, 32767]),
    ),
    gives(
        "exp-overflows",
        "EXP",
        quantized(np.int16([32767]), 0.01),
        quantization=Quantization(0.01),
        want=np.int16([32767]),
    ),
    gives(
        "prelu-per-channel",
        "PRELU",
        quantized(np.int16([-100, -100, 7]), 1.0),
        const(np.int8([1, -1, 1]), Quantization([0.5, 0.25, 2.0])),
        quantization=Quantization(1.0),
        want=np.int16([-50, 25, 7]),
    ),
    refuses(
        "root-of-a-negative",
        "RSQRT",
        quantized(np.int8([2]), 0.1, 3),
        quantization=Quantization(0.1),
        error=InputError,
        match="below the zero point 3",
    ),
    refuses(
        "softmax-of-a-scalar", "SOFTMAX", np.array(1, np.float32), error=InvalidModelError, match="must have an axis"
    ),
    refuses("logistic-needs-scales", "LOGISTIC", np.int16([1]), error=InvalidModelError, match="has no quantization"),
    refuses("type-that-no-runtime-has", "SIN", np.int32([1]), error=UnsupportedError, match="it runs on float32"),
]


@pytest.mark.parametrize("check", CASES)
def test_stated(check):
    check()


def test_softmax_of_empty_rows():
    assert run_one("SOFTMAX", np.zeros((2, 0), np.float32)).shape == (2, 0)
