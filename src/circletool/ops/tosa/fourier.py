"""Fourier transforms over the last two axes of [N, H, W]."""

import numpy as np

from circletool.ir import Array, DType, TensorType
from circletool.ops import TOSA, Op, Operand, Prepared
from circletool.ops.tosa.rules import result


@TOSA.operator("FFT2D", (DType.FLOAT32,), results="several")
def fft2d(op: Op, real: Operand, imaginary: Operand, *, inverse: bool = False, local_bound: bool = False) -> Prepared:
    """The real and imaginary parts of the transform; the inverse is not divided by H * W."""
    op.require_same_dtype(real, imaginary)
    op.require_shape(imaginary, real.shape)

    def run(real_part: Array, imaginary_part: Array) -> list[Array]:
        signal = real_part.astype(np.complex128)
        signal.imag = imaginary_part
        return _parts(np.fft.ifft2(signal, norm="forward") if inverse else np.fft.fft2(signal))

    return Prepared(_spectrum(op, real, halved=False), run)


@TOSA.operator("RFFT2D", (DType.FLOAT32,), results="several")
def rfft2d(op: Op, x: Operand, *, local_bound: bool = False) -> Prepared:
    """The real and imaginary parts of a real signal's transform, each [N, H, W / 2 + 1]."""
    return Prepared(_spectrum(op, x, halved=True), lambda data: _parts(np.fft.rfft2(data.astype(np.float64))))


def _spectrum(op: Op, x: Operand, halved: bool) -> list[TensorType]:
    op.require_rank(x, 3)
    batch, height, width = x.shape
    op.require(height.bit_count() == width.bit_count() == 1, f"the height and width of {x} must be powers of two")
    return [result(op, x.dtype, (batch, height, width // 2 + 1 if halved else width), index) for index in range(2)]


def _parts(spectrum: Array) -> list[Array]:
    return [spectrum.real.astype(np.float32), spectrum.imag.astype(np.float32)]
