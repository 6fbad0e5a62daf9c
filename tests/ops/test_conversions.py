"""Results are those of TFLite Micro and of LiteRT's reference kernels, unless a comment says otherwise."""

import numpy as np
import pytest

from circletool import Interpreter, InvalidModelError, Quantization
from circletool.ir import QuantizationDetails, Tensor
from tests.support.models import const, one_operator, quantized
from tests.support.stated import gives, refuses

CASES = [
    gives(
        "ties-go-away-from-zero",
        "QUANTIZE",
        np.float32([0.5, -0.5, 2.5, 0.49999997, 1e6]),
        quantization=Quantization(1.0, 3),
        want=np.int8([4, 2, 6, 3, 127]),
    ),
    gives(
        "per-channel",
        "QUANTIZE",
        np.float32([[1, 1], [-2, -2]]),
        quantization=Quantization([0.1, 0.5], [0, 4], 1),
        want=np.int8([[10, 6], [-20, 0]]),
    ),
    gives(
        "to-int4",
        "QUANTIZE",
        np.float32([1, -1, 0.35]),
        dtype="int4",
        quantization=Quantization(0.1),
        want=np.int8([7, -8, 4]),
    ),
    gives(
        "int8-to-uint8",
        "QUANTIZE",
        quantized(np.int8([-128, 0, 127]), 0.1),
        dtype="uint8",
        quantization=Quantization(0.1, 128),
        want=np.uint8([0, 128, 255]),
    ),
    gives("dequantize", "DEQUANTIZE", quantized(np.uint8([0, 255]), 0.5, 128), want=np.float32([-64.0, 63.5])),
    gives(
        "fake-quant",
        "FAKE_QUANT",
        np.float32([-1, 0.1, 0.26, 9]),
        min=-0.1,
        max=1.0,
        num_bits=3,
        want=np.float32([-0.15714286, 0.15714286, 0.3142857, 0.94285715]),
    ),
    gives(
        "cast-saturates-floats",
        "CAST",
        np.float32([np.inf, -3e19, 3e19, -1.5]),
        dtype="int64",
        want=np.int64([9223372036854775807, -9223372036854775808, 9223372036854775807, -1]),
    ),
    gives("cast-wraps-integers", "CAST", np.int32([257, -1]), dtype="uint8", want=np.uint8([1, 255])),
    gives("cast-takes-the-real-part", "CAST", np.complex64([2.5 + 1j]), dtype="int32", want=np.int32([2])),
    gives("bitcast-adds-an-axis", "BITCAST", np.int16([258]), dtype="uint8", want=np.uint8([[2, 1]])),
    gives("bitcast-consumes-an-axis", "BITCAST", np.uint8([[2, 1]]), dtype="int16", want=np.int16([258])),
    # From the definitions.
    gives(
        "non-finite",
        "QUANTIZE",
        np.float32([np.nan, np.inf, -np.inf]),
        quantization=Quantization(0.1, 3),
        want=np.int8([3, 127, -128]),
    ),
    gives(
        "from-uint4",
        "DEQUANTIZE",
        const(np.uint8([0, 9, 15]), Quantization(0.5, 8), "uint4"),
        want=np.float32([-4, 0.5, 3.5]),
    ),
    gives(
        "narrow-range",
        "FAKE_QUANT",
        np.float32([-2, 0.4, 0.6]),
        min=-1.0,
        max=1.0,
        num_bits=2,
        narrow_range=True,
        want=np.float32([-1, 0, 1]),
    ),
    refuses(
        "too-few-scales",
        "QUANTIZE",
        np.float32([1, 2, 3]),
        quantization=Quantization([0.1, 0.2]),
        error=InvalidModelError,
        match="3",
    ),
    refuses(
        "zero-scale",
        "QUANTIZE",
        np.float32([1, 2]),
        quantization=Quantization([0.1, 0.0]),
        error=InvalidModelError,
        match="the scale 0",
    ),
    refuses(
        "bitcast-of-a-wrong-axis",
        "BITCAST",
        np.uint8([1, 2, 3]),
        dtype="int16",
        error=InvalidModelError,
        match="must have 2 elements",
    ),
]


@pytest.mark.parametrize("check", CASES)
def test_stated(check):
    check()


def dequantize_blocks(block_size, zero_points=None):
    fields = {
        "scales": Tensor.constant("scales", np.float16([[0.5, 2]])),
        "zero_points": zero_points,
        "block_size": block_size,
    }
    quantization = Quantization([], [], details=QuantizationDetails("BlockwiseQuantization", fields))
    model, _ = one_operator("DEQUANTIZE", const(np.int8([[1, -8, 3, 7]]), quantization, "int4"))
    model.main.tensors += filter(None, (fields["scales"], zero_points))
    return Interpreter(model).run()[0].tolist()


def test_dequantize_blocks():
    assert dequantize_blocks(2) == [[0.5, -4, 6, 14]]
    assert dequantize_blocks(2, Tensor.constant("zero_points", np.int32([[1, -1]]))) == [[0, -4.5, 8, 16]]


@pytest.mark.parametrize(("block_size", "fault"), [(0, "do not divide"), (3, "do not divide"), (4, "for each block")])
def test_blocks_must_fit(block_size, fault):
    with pytest.raises(InvalidModelError, match=fault):
        dequantize_blocks(block_size)
