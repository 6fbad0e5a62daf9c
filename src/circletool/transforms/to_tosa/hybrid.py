"""The quantization of a float input on each run, as `backends.numpy.hybrid` does it."""

import numpy as np

from circletool.ir import Tensor
from circletool.primitives import Clamp, Hybrid
from circletool.transforms.to_tosa.emitter import Emitter
from circletool.transforms.to_tosa.floats import divide, with_sign_of

_JUST_UNDER_HALF = float(np.nextafter(np.float32(0.5), np.float32(0)))


def quantized_rows(emit: Emitter, rows: Tensor, hybrid: Hybrid) -> tuple[Tensor, Tensor]:
    """For [batch, rows, n]: whole numbers with the zero point subtracted, and scales [batch, rows, 1]."""
    if not hybrid.asymmetric:
        scales = _scales(emit, emit("REDUCE_MAX", emit("ABS", rows), axis=2), 127)
        return _rounded(emit, divide(emit, rows, scales), -127), scales
    low = emit.map("MINIMUM", emit("REDUCE_MIN", rows, axis=2), 0)
    high = emit.map("MAXIMUM", emit("REDUCE_MAX", rows, axis=2), 0)
    scales = _scales(emit, emit("SUB", high, low), 255)
    zero_points = _rounded(emit, emit.map("SUB", -128, divide(emit, low, scales)), -128)
    whole = _rounded(emit, emit("ADD", zero_points, divide(emit, rows, scales)), -128)
    return emit("SUB", whole, zero_points), scales


def _scales(emit: Emitter, extent: Tensor, levels: int) -> Tensor:
    return emit.map("SELECT", emit.map("EQUAL", extent, 0), 1, emit.map("MUL", extent, 1 / levels))


def _rounded(emit: Emitter, x: Tensor, least: int) -> Tensor:
    magnitude = emit("FLOOR", emit.map("ADD", emit("ABS", x), _JUST_UNDER_HALF))
    return emit.clamp(with_sign_of(emit, x, magnitude), Clamp(least, 127))
