"""How LiteRT quantizes a float input on each run, to multiply it with integer weights."""

import numpy as np

from circletool.backends.numpy.exactness import Integers
from circletool.ir import Array
from circletool.numerics.fixed_point import round_away

QUANTIZED_ROWS = Integers(-255, 255)
"""The range of what `quantize_rows` gives."""


def quantize_rows(rows: Array, asymmetric: bool) -> tuple[Array, Array]:
    """For float32 [..., n]: whole numbers in float32 with the zero point subtracted, and scales [..., 1]."""
    return _asymmetric(rows) if asymmetric else _symmetric(rows)


def _symmetric(rows: Array) -> tuple[Array, Array]:
    """PortableSymmetricQuantizeFloats."""
    peak = np.abs(rows).max(axis=-1, keepdims=True, initial=0)
    peak[peak == 0] = 127
    return np.clip(round_away(rows * (np.float32(127) / peak)), -127, 127), peak / np.float32(127)


def _asymmetric(rows: Array) -> tuple[Array, Array]:
    """PortableAsymmetricQuantizeFloats."""
    low, high = rows.min(axis=-1, keepdims=True, initial=0), rows.max(axis=-1, keepdims=True, initial=0)
    exact_scale = np.where(low == high, 1, (high - low).astype(np.float64) / 255)
    below, above = low / exact_scale, high / exact_scale
    ideal = np.where(128 + np.abs(below) < 127 + np.abs(above), -128 - below, 127 - above)
    zero_point, scale = np.clip(round_away(ideal), -128, 127).astype(np.float32), exact_scale.astype(np.float32)
    return np.clip(round_away(zero_point + rows * (np.float32(1) / scale)), -128, 127) - zero_point, scale
