import numpy as np
import pytest

import circletool
from circletool import InvalidModelError, Quantization, UnsupportedError
from tests.support.models import const
from tests.support.stated import gives, refuses

KIND = "CUSTOM:TFLM_DECODE"
FOUR = {"dtype": "int8", "shape": (4,)}
# The codes 0, 10 and 11 stand for 7, 8 and -1. The first table takes one bit, and leads to a second.
CODES = np.array([0x8807, 0x0001, 0x8808, 0x88FF], "<u2")


def pair(data, method, table, parameters=0, entries=0, version=1):
    header = bytes([method, version, 0, 0, 1, parameters, entries]).ljust(16, b"\0")
    return const(np.uint8(data)), const(np.frombuffer(header + table.tobytes(), np.uint8))


def faulty(name, operands, match, error=InvalidModelError, **result):
    return refuses(name, KIND, *operands, error=error, match=match, **FOUR | result)


@pytest.mark.parametrize(
    "check",
    [
        gives("lookup", KIND, *pair([0b10000110], 0, np.int8([5, 6, 7]), 2, 3), **FOUR, want=np.int8([7, 5, 6, 7])),
        gives("huffman", KIND, *pair([0b11010000], 1, CODES), **FOUR, want=np.int8([-1, 7, 8, 7])),
        gives(
            "pruned-to-the-zero-point",
            KIND,
            *pair([0b01010000], 2, np.int8([5, 6])),
            **FOUR,
            quantization=Quantization(1.0, -3),
            want=np.int8([-3, 5, -3, 6]),
        ),
        faulty("index-past-table", pair([0b11000000], 0, np.int8([5, 6, 7, 8]), 2, 3), "index 3.* 3 values"),
        faulty("too-few-indices", pair([0], 0, np.int8([5]), 3, 1), "1 bytes do not hold 4 indices"),
        faulty("too-few-values", pair([0b11100000], 2, np.int8([5])), "keeps 3 elements"),
        faulty("codes-end-early", pair([0xFF], 1, CODES), "end before the last", shape=(5,)),
        faulty("table-leads-to-itself", pair([0], 1, np.zeros(2, "<u2")), "end before the last"),
        faulty("code-past-tables", pair([0xFF], 1, CODES[:3]), "not in its Huffman tables"),
        faulty("narrow-tables", pair([0], 1, CODES), "16 bits cannot give int16", dtype="int16"),
        faulty("newer-header", pair([0], 1, CODES, version=2), "version 2", UnsupportedError),
        faulty("custom-method", pair([0], 127, CODES), "method 127", UnsupportedError),
        faulty("non-constant", (np.uint8([0]), pair([0], 1, CODES)[1]), "must be constants"),
    ],
)
def test_stated(check):
    check()


def test_decoded_weights_feed_a_layer():
    b = circletool.Builder("tflite")
    data, ancillary = (b.constant(x.array) for x in pair([0b10010000], 0, np.float32([2, -1]), 1, 2))
    (weights,) = b.tflm_decode(data, ancillary, dtype="float32", shape=(2, 2))
    model = b.build(b.fully_connected(b.input("x", (1, 2)), weights))
    assert circletool.Interpreter(model).run(np.float32([[1, 10]]))[0].tolist() == [[19, -8]]
    assert circletool.verify(model, "micro") == []
