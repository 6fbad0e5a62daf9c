"""TFLite Micro's operator that decompresses constants. Its results are folded, so kernels see ordinary weights."""

from collections.abc import Callable
from functools import partial

import numpy as np

from circletool.errors import InvalidModelError
from circletool.ir import Array, DType, TensorType
from circletool.ir.lookup_tables import element_channels, looked_up
from circletool.ops import CIRCLE, Const, Op, Prepared

_TYPES = (DType.FLOAT32, DType.INT8, DType.INT16, DType.INT32, DType.INT64, DType.BOOL)
_HEADER_BYTES = 16
_LOOKUP_TABLE, _HUFFMAN, _PRUNING = range(3)


@CIRCLE.operator("CUSTOM:TFLM_DECODE", _TYPES, keeps_type=False, results="several")
def tflm_decode(op: Op, *pairs: Const) -> Prepared:
    """A tensor from each pair of encoded bytes and ancillary data. Give the result's dtype and shape."""
    op.require_type(pairs and len(pairs) % 2 == 0, f"it takes two inputs for each result, got {len(pairs)}")
    op.require_type(all(x.is_constant for x in pairs), "its inputs must be constants")
    results = [_declared(op, index) for index in range(len(pairs) // 2)]
    decoders = [_decoder(op, *triple) for triple in zip(pairs[::2], pairs[1::2], results, strict=True)]

    def run() -> Array | list[Array]:
        arrays = [decode().reshape(result.shape) for decode, result in zip(decoders, results, strict=True)]
        return arrays if len(arrays) > 1 else arrays[0]

    return Prepared(results, run)


def _declared(op: Op, index: int) -> TensorType:
    declared = op.output(index)
    shape = (-1,) if declared.shape is None else declared.shape
    op.require_type(min(shape, default=0) >= 0, "the result's shape cannot be inferred; give its shape")
    result = TensorType(op.output_dtype(index=index), shape, declared.quantization)
    op.support(result.dtype in _TYPES, f"decoding to {result.dtype}")
    return result


def _decoder(op: Op, encoded: Const, ancillary: Const, result: TensorType) -> Callable[[], Array]:
    data, extra = (np.frombuffer(x.value.tobytes(), np.uint8) for x in (encoded, ancillary))
    op.require_type(extra.size >= _HEADER_BYTES, f"the ancillary data has {extra.size} bytes, fewer than its header")
    (method, version, _, _, method_version, parameters, entries), table = extra[:7].tolist(), extra[_HEADER_BYTES:]
    op.support(method in (_LOOKUP_TABLE, _HUFFMAN, _PRUNING), f"the decoding method {method}")
    op.support(
        version == method_version == 1, f"a header of version {version} for a method of version {method_version}"
    )
    if method == _LOOKUP_TABLE:
        return lambda: looked_up(result, data, table, parameters & 7, entries).view(result.dtype.numpy)
    if method == _PRUNING:
        return partial(_unpruned, result, data, table)
    entry_bits = 32 if parameters & 1 else 16
    fits = result.dtype is DType.INT8 or (result.dtype is DType.INT16 and entry_bits == 32)
    op.require_type(fits, f"Huffman tables of {entry_bits} bits cannot give {result.dtype}")
    return partial(_huffman_decoded, result, data, table, entry_bits, (parameters >> 4) + 1)


def _unpruned(result: TensorType, mask: Array, table: Array) -> Array:
    """An element whose bit is set is the table's next value, and any other is the zero point."""
    if 8 * mask.size < result.size:
        raise InvalidModelError(f"its {mask.size} bytes do not hold a bit for each element of {result}")
    kept = np.unpackbits(mask, count=result.size).astype(bool).reshape(result.shape)
    values, count = _items(table, result.dtype.numpy), np.count_nonzero(kept)
    if values.size < count:
        raise InvalidModelError(f"it keeps {count} elements, but its table has {values.size} values")
    decoded = np.zeros(result.shape, result.dtype.numpy)
    if (quantization := result.quantization) and quantization.zero_points.any():
        if result.dtype is not DType.INT8 or quantization.zero_points.size != quantization.scales.size:
            raise InvalidModelError(f"only int8 can be pruned to a zero point, with one for each scale; got {result}")
        decoded[...] = quantization.zero_points[element_channels(result)]
    decoded[kept] = values[:count]
    return decoded


def _huffman_decoded(result: TensorType, data: Array, table: Array, entry_bits: int, first_width: int) -> Array:
    """An entry is a flag, a count and a value: a symbol with its length, or the size and place of the next table."""
    entries, stream = _items(table, np.dtype(f"u{entry_bits // 8}")).tolist(), data.tobytes() + bytes(3)
    value_bits, end = entry_bits - 5, 8 * data.size
    symbols: list[int] = []
    position, start, width = 0, 0, first_width
    while len(symbols) < result.size:
        window = int.from_bytes(stream[position >> 3 : (position >> 3) + 3])
        index = start + (window >> (24 - position % 8 - width)) % (1 << width)
        if index >= len(entries):
            raise InvalidModelError(f"the code of element {len(symbols)} is not in its Huffman tables")
        head, value = divmod(entries[index], 1 << value_bits)
        is_symbol, count = divmod(head, 16)
        if is_symbol:
            symbols.append(value)
            position, start, width = position + min(count, width), 0, first_width
        else:
            position, start, width = position + width, index + value, count + 1
        if position > end:
            raise InvalidModelError(f"its {data.size} bytes end before the last Huffman code of {result}")
    return np.array(symbols, np.int64).astype(result.dtype.numpy)


def _items(data: Array, dtype: np.dtype[np.generic]) -> Array:
    return np.frombuffer(data.tobytes(), dtype, data.size // dtype.itemsize)
