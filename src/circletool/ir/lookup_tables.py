"""TFLite Micro's compressed form of a constant: bit-packed indices into a lookup table for each channel."""

import numpy as np

from circletool.errors import InvalidModelError, UnsupportedError
from circletool.ir import storage
from circletool.ir.dtypes import Array
from circletool.ir.tensor import TensorType

_WIDEST_INDEX = 7


def looked_up(result: TensorType, packed: Array, table: Array, bits: int, entries: int | None = None) -> Array:
    """The result's bytes. Each channel has `entries` values in the table, or else an equal share of it."""
    result.check_size()
    count, channels = result.size, channels_of(result)[0]
    width = storage.stored_size(result.dtype, (1,))
    if not width or storage.stored_size(result.dtype, (8,)) != 8 * width:
        raise UnsupportedError(f"a lookup table cannot hold packed {result.dtype} values")
    if not 0 < bits <= _WIDEST_INDEX or count * bits > 8 * packed.size:
        raise InvalidModelError(f"its {packed.size} bytes do not hold {count} indices of 1 to 7 bits ({bits} stated)")
    channel = element_channels(result)
    indices = np.packbits(np.unpackbits(packed, count=count * bits).reshape(count, bits), axis=1) >> (8 - bits)
    stored = table.size // width
    entries = stored // channels if entries is None else entries
    positions = channel * entries + indices.reshape(result.shape)
    if count and (indices.max() >= entries or positions.max() >= stored):
        values = min(entries, stored // channels)
        raise InvalidModelError(f"it has the index {indices.max()}, but its lookup table has {values} values")
    return np.ravel(table[: stored * width].reshape(stored, width)[positions])


def channels_of(x: TensorType) -> tuple[int, int]:
    """How many lookup tables the tensor has, and the axis along which they apply."""
    quantization = x.quantization
    return (quantization.scales.size, quantization.axis) if quantization and quantization.scales.size > 1 else (1, 0)


def element_channels(x: TensorType) -> Array:
    """Each element's channel, in a shape that broadcasts to the tensor's."""
    channels, axis = channels_of(x)
    if channels == 1:
        return np.zeros((), np.intp)
    if axis not in (0, x.rank - 1) or x.shape[axis:][:1] != (channels,):
        raise InvalidModelError(f"its {channels} scales are not for the first or the last axis of {x}")
    return np.arange(channels).reshape(channels, *[1] * (x.rank - 1 - axis))
