"""The Fourier transform, and the parts of complex numbers."""

from collections.abc import Callable

import numpy as np

from circletool.ir import Array, DType, TensorType
from circletool.ops import CIRCLE, Ints, Op, Operand, Prepared

_PART_TYPES = {DType.COMPLEX64: DType.FLOAT32, DType.COMPLEX128: DType.FLOAT64}


@CIRCLE.operator("RFFT2D", [DType.FLOAT32], keeps_type=False)
def rfft2d(op: Op, x: Operand, fft_length: Ints) -> Prepared:
    """The Fourier transform over the last two axes, which are first cropped or padded with zeros to `fft_length`."""
    op.require(x.rank >= 2, f"x must have rank 2 or more, got {x}")
    op.require_shape(fft_length, (2,))
    height, width = fft_length.tolist()
    op.require(height > 0 and width > 0, f"fft_length must be positive, got {[height, width]}")

    def run(data: Array) -> Array:
        return np.fft.rfft2(data.astype(np.float64), (height, width)).astype(np.complex64)

    return Prepared(TensorType(DType.COMPLEX64, (*x.shape[:-2], height, width // 2 + 1)), run, batchable=x.rank > 2)


@CIRCLE.operator("REAL", _PART_TYPES, keeps_type=False)
def real(op: Op, x: Operand) -> Prepared:
    """The real part."""
    return _part(x, np.real)


@CIRCLE.operator("IMAG", _PART_TYPES, keeps_type=False)
def imag(op: Op, x: Operand) -> Prepared:
    """The imaginary part."""
    return _part(x, np.imag)


@CIRCLE.operator("COMPLEX_ABS", _PART_TYPES, keeps_type=False)
def complex_abs(op: Op, x: Operand) -> Prepared:
    """The magnitude of complex numbers."""
    return _part(x, np.abs)


def _part(x: Operand, function: Callable[[Array], Array]) -> Prepared:
    return Prepared(TensorType(_PART_TYPES[x.dtype], x.shape), function, batchable=True)
