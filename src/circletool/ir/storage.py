"""Tensor values to the bytes that a file stores, and back."""

from itertools import pairwise
from math import prod

import numpy as np

from circletool.errors import InvalidModelError, UnsupportedError
from circletool.ir.dtypes import Array, DType, Shape

GGML_BLOCK = 32
# Per block: the leading float16 values, and the bytes of quantized values that follow them.
_GGML = {DType.GGML_Q4_0: (1, 16), DType.GGML_Q4_1: (2, 16), DType.GGML_Q8_0: (1, 32), DType.GGML_Q8_1: (2, 32)}
_NO_LAYOUT = (DType.MXFP4, DType.MXINT8, DType.VARIANT, DType.UNKNOWN)


def stored_size(dtype: DType, shape: Shape) -> int | None:
    """The bytes that such a tensor takes in a file, or None if its type and shape do not determine that."""
    if dtype in _NO_LAYOUT or dtype is DType.STRING:
        return None
    if dtype in _GGML:
        halves, rest = _GGML[dtype]
        return -(-prod(shape) // GGML_BLOCK) * (2 * halves + rest)
    return (prod(shape) * dtype.bits + 7) // 8


def unpack(data: Array, dtype: DType, shape: Shape) -> Array:
    """Decode `data`. The result must not be changed, because it is a view where possible."""
    if dtype is DType.STRING:
        return _unpack_strings(data, shape)
    size = stored_size(dtype, shape)
    if size is None:
        raise UnsupportedError(f"{dtype} constants have no known layout")
    if min(shape, default=0) < 0 or data.size < size:
        raise InvalidModelError(f"{dtype}{list(shape)} takes {size} bytes, but its buffer has {data.size}")
    data = data[:size]
    if dtype in _GGML:
        values = _unpack_ggml(data, dtype)
    elif dtype.bits < 8:
        # Shifting a field to the top of its byte and back extends the sign.
        shifts = np.arange(8 - dtype.bits, -1, -dtype.bits, dtype=np.uint8)
        values = (data[:, None] << shifts).view(dtype.numpy) >> (8 - dtype.bits)
    elif dtype is DType.INT48:
        values = np.pad(data.reshape(-1, 6), ((0, 0), (2, 0))).view(np.int64) >> 16
    elif dtype is DType.BOOL:
        values = data != 0
    else:
        values = np.require(data.view(dtype.numpy), requirements="A")
    return values.reshape(-1)[: prod(shape)].reshape(shape)


def pack(values: Array, dtype: DType) -> Array:
    """The bytes for `values`, which fit `dtype`, in a new array."""
    if dtype in _GGML or dtype in _NO_LAYOUT:
        raise UnsupportedError(f"values cannot be encoded as {dtype}; set the tensor's data to its bytes instead")
    if dtype is DType.STRING:
        return _pack_strings(values)
    data = np.array(values, dtype.numpy, order="C").reshape(-1).view(np.uint8)
    if dtype.bits < 8:
        shifts = np.arange(0, 8, dtype.bits, dtype=np.uint8)
        fields = np.pad(data & (2**dtype.bits - 1), (0, -data.size % shifts.size)).reshape(-1, shifts.size)
        return np.asarray((fields << shifts).sum(axis=1, dtype=np.uint8))
    return data.reshape(-1, 8)[:, :6].flatten() if dtype is DType.INT48 else data


def _unpack_ggml(data: Array, dtype: DType) -> Array:
    halves, rest = _GGML[dtype]
    blocks = data.reshape(-1, 2 * halves + rest)
    header, body = blocks[:, : 2 * halves].copy().view(np.float16).astype(np.float32), blocks[:, 2 * halves :]
    with np.errstate(all="ignore"):
        if rest == GGML_BLOCK:
            return header[:, :1] * body.view(np.int8)
        nibbles = np.concatenate([body & 15, body >> 4], axis=1).astype(np.float32)
        return header[:, :1] * (nibbles - 8) if halves == 1 else header[:, :1] * nibbles + header[:, 1:]


def _unpack_strings(data: Array, shape: Shape) -> Array:
    """The layout is a count, that many offsets and one more, then the text."""
    count = prod(shape)
    if min(shape, default=0) < 0 or (count and data.size < 4 * (count + 2)):
        raise InvalidModelError(f"a buffer of {data.size} bytes cannot hold string{list(shape)}")
    strings = np.empty(count, object)
    if count:
        stored_count, *offsets = data[: 4 * (count + 2)].view(np.int32).tolist()
        if stored_count != count or offsets != sorted(offsets) or offsets[0] < 0 or offsets[-1] > data.size:
            raise InvalidModelError(f"the buffer does not hold the {count} strings of string{list(shape)}")
        strings[:] = [data[start:end].tobytes() for start, end in pairwise(offsets)]
    return strings.reshape(shape)


def _pack_strings(values: Array) -> Array:
    strings = [text.encode() if isinstance(text, str) else bytes(text) for text in values.flat]
    offsets = np.cumsum([4 * (len(strings) + 2), *map(len, strings)])
    return np.frombuffer(np.array([len(strings), *offsets], np.int32).tobytes() + b"".join(strings), np.uint8)
