import numpy as np
import pytest

from circletool import DType, InvalidModelError, Tensor

HALF, TWO = np.float16(0.5).tobytes(), np.float16(2).tobytes()
NIBBLES = bytes([0xF0] + [0x98] * 15)


def stored(dtype, shape, content, **fields):
    return Tensor("t", DType(dtype), shape, data=np.frombuffer(content, np.uint8), **fields)


@pytest.mark.parametrize(
    ("dtype", "values", "content"),
    [
        ("int4", [-8, 7, -1], b"\x78\x0f"),
        ("uint4", [8, 7, 15], b"\x78\x0f"),
        ("int2", [1, -2, -1, 0, 1], b"\x39\x01"),
        ("int48", [-2, 2**46], b"\xfe\xff\xff\xff\xff\xff\0\0\0\0\0\x40"),
        ("bfloat16", [1.0], b"\x80\x3f"),
        ("bool", [True, False], b"\x01\0"),
        ("string", [b"ab"], b"\x01\0\0\0\x0c\0\0\0\x0e\0\0\0ab"),
    ],
)
def test_layouts_both_ways(dtype, values, content):
    assert stored(dtype, (len(values),), content).values().tolist() == values
    assert Tensor.constant("t", np.array(values, DType(dtype).numpy), DType(dtype)).data.tobytes() == content


@pytest.mark.parametrize(
    ("dtype", "content", "want"),
    [
        ("ggml_q4_0", HALF + NIBBLES, [-4, 0, 3.5, 0.5]),
        ("ggml_q4_1", HALF + TWO + NIBBLES, [2, 6, 9.5, 6.5]),
        ("ggml_q8_0", HALF + bytes(range(240, 256)) + bytes(16), [-8, -7.5, 0, 0]),
        ("ggml_q8_1", HALF + TWO + bytes(range(32)), [0, 0.5, 8, 8.5]),
    ],
)
def test_ggml_blocks(dtype, content, want):
    assert stored(dtype, (32,), content).values()[[0, 1, 16, 17]].tolist() == want


def block_sparsity(indices):
    columns = {"format": "SPARSE_CSR", "array_segments": {"values": [0, 1, 2]}, "array_indices": {"values": indices}}
    dense = {"format": "DENSE", "dense_size": 2}
    return {"traversal_order": [0, 1, 2], "block_map": [1], "dim_metadata": [dense, columns, dense]}


def test_block_sparsity():
    tensor = stored("uint8", (2, 4), bytes([1, 2, 3, 4]), sparsity=block_sparsity([1, 0]))
    assert tensor.values().tolist() == [[0, 0, 1, 2], [3, 4, 0, 0]]


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (stored("int32", (2,), bytes(7)), "takes 8 bytes, but its buffer has 7"),
        (stored("string", (1,), b"\x01\0\0\0\x0c\0\0\0\xff\0\0\0ab"), "does not hold"),
        (stored("uint8", (2, 4), bytes(4), sparsity=block_sparsity([2, 0])), "outside an axis"),
    ],
)
def test_bad_buffers_are_refused(tensor, message):
    with pytest.raises(InvalidModelError, match=message):
        tensor.values()
