"""Compressed constants in each of TFLM_DECODE's three methods."""

import numpy as np

from circletool import Quantization
from tests.differential.draw import case


def _bits(numbers, widths):
    """Padded, since TFLite Micro reads whole words."""
    text = "".join(format(number, f"0{width}b") for number, width in zip(numbers, widths, strict=True))
    return np.packbits([int(bit) for bit in text + "0" * 64])


def _header(method, parameters=0, entries=0):
    return bytes([method, 1, 0, 0, 1, parameters, entries]).ljust(16, b"\0")


def _lookup_table(draw, count, dtype, channels):
    bits = draw.integer(1, 7)
    entries = draw.integer(1, 2**bits)
    table = draw.values((channels * entries + draw.integer(0, 9),), dtype)
    return _bits(draw.rng.integers(0, entries, count), [bits] * count), _header(0, bits, entries) + table.tobytes()


def _pruning(draw, count, dtype, channels):
    mask = draw.rng.integers(0, 2, count)
    return _bits(mask, [1] * count), _header(2) + draw.values((mask.sum(),), dtype).tobytes()


def _huffman(draw, count, dtype, channels):
    """A random prefix code, spread over nested tables of random sizes."""
    entry_bits = 32 if dtype == "int16" else draw.choice(16, 32)
    codes = ["0", "1"]
    for _ in range(draw.integer(0, 30)):
        code = codes.pop(draw.choice(-1, draw.integer(0, len(codes) - 1)))
        codes += [code + "0", code + "1"]
    symbols = dict(zip(codes, draw.values((len(codes),), f"u{dtype}").tolist(), strict=True))
    entries, value_bits, first_width = [], entry_bits - 5, draw.integer(1, 6)

    def add_table(prefix, width):
        start = len(entries)
        entries.extend([0] * 2**width)
        for index in range(start, start + 2**width):
            bits = prefix + format(index - start, f"0{width}b")
            if code := next((code for code in codes if bits.startswith(code)), None):
                entries[index] = (16 + len(code) - len(prefix)) << value_bits | symbols[code]
            else:
                next_width = draw.integer(1, 4)
                entries[index] = (next_width - 1) << value_bits | len(entries) - index
                add_table(bits, next_width)

    add_table("", first_width)
    chosen = draw.rng.choice(codes, count)
    header = _header(1, (first_width - 1) << 4 | (entry_bits == 32))
    data = _bits([int(code, 2) for code in chosen], map(len, chosen))
    return data, header + np.array(entries, f"u{entry_bits // 8}").tobytes()


_METHODS = {"lookup": _lookup_table, "pruning": _pruning, "huffman": _huffman}
_TYPES = ("bool", "float32", "int8", "int16", "int32", "int64")


@case(
    "CUSTOM:TFLM_DECODE",
    *(f"{method} {dtype}" for method in ("lookup", "pruning") for dtype in _TYPES),
    "huffman int8",
    "huffman int16",
)
def decode(draw, kind, variant):
    draw.oracles, draw.rtol, draw.atol = ["micro"], 0, 0
    method, dtype = variant.split()
    inputs, shapes, quantizations = [], [], []
    for _ in range(draw.integer(1, 2)):
        shape = draw.shape(1, 3, largest=9)
        axis = draw.choice(0, len(shape) - 1)
        channels = draw.choice(1, shape[axis]) if dtype.startswith("int") else 1
        zero_points = draw.values((channels,), "int8") * (dtype == "int8" and draw.flag())
        quantization = Quantization(np.ones(channels), zero_points, axis if channels > 1 else 0)
        data, ancillary = _METHODS[method](draw, int(np.prod(shape)), dtype, channels)
        inputs += [draw.builder.constant(data), draw.builder.constant(np.frombuffer(ancillary, np.uint8))]
        shapes.append(shape)
        quantizations.append(quantization if dtype.startswith("int") else None)
    return draw.operator(kind, *inputs, dtype=[dtype] * len(shapes), shape=shapes, quantization=quantizations)
