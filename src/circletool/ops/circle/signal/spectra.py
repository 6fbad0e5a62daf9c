"""From a frame of samples to its spectrum, and back."""

import numpy as np

from circletool.ir import Array, DType, TensorType
from circletool.numerics.fixed_functions import bit_length
from circletool.numerics.kiss_fft import RealFft, radices
from circletool.ops import CIRCLE, Const, Kernel, Lazy, Op, Operand, Prepared
from circletool.ops.circle.signal.common import require_options, require_samples, require_type_option, require_vector

_FFT_TYPES = (DType.INT16, DType.INT32, DType.FLOAT32)
_LEAST, _MOST = DType.INT16.bounds


@CIRCLE.operator("CUSTOM:SignalWindow", [DType.INT16])
def signal_window(op: Op, x: Operand, window: Const, *, shift: int) -> Prepared:
    """Multiply each frame by the window, shift right, and saturate."""
    require_vector(op, window, DType.INT16)
    require_options(op, 0, 31, shift=shift)
    require_samples(op, x)
    op.require(window.size and x.size % window.size == 0, f"{x} is not a whole number of frames for {window}")
    factors = window.value.astype(np.int32)

    def run(data: Array) -> Array:
        products: Array = np.clip(data.reshape(-1, factors.size) * factors >> shift, _LEAST, _MOST)
        return products.astype(np.int16).reshape(data.shape)

    return Prepared(TensorType(x.dtype, x.shape), run, stacks=True)


@CIRCLE.operator("CUSTOM:SignalFftAutoScale", [DType.INT16], results="several")
def signal_fft_auto_scale(op: Op, x: Operand) -> Prepared:
    """Shift a frame left until its peak fills int16. Gives the frame and the number of bits."""
    op.require_rank(x, 1)

    def run(data: Array) -> tuple[Array, Array]:
        peak = _max_abs_16(data)
        bits = np.where(peak > 0, 15 - bit_length(peak), 0).astype(np.int32)
        return (data << bits[..., None]).astype(np.int16), bits

    return Prepared([TensorType(x.dtype, x.shape), TensorType(DType.INT32, ())], run, stacks=True)


def _max_abs_16(frames: Array) -> Array:
    """TFLite Micro's MaxAbs16, with 0 for a negative result.

    A sample of -32768 wraps its running maximum. That forgets all samples so far, and the rising negative ones next.
    """
    magnitudes = np.abs(frames)
    if (wraps := frames == _LEAST).any():
        forgotten = np.logical_or.accumulate(wraps[..., ::-1], axis=-1)[..., ::-1]
        rising = (frames < 0) & (frames > np.roll(frames, 1, axis=-1)) & forgotten[..., :1]
        magnitudes = np.where(np.logical_and.accumulate(forgotten | rising, axis=-1), 0, magnitudes)
    return np.asarray(magnitudes.max(axis=-1, initial=0))


@CIRCLE.operator("CUSTOM:SignalRfft", _FFT_TYPES)
def signal_rfft(op: Op, x: Operand, *, fft_length: int, T: int | None = None) -> Prepared:  # noqa: N803
    """The FFT of the last axis, padded with zeros, as real and imaginary parts. Integers are divided by the length."""
    _check_fft(op, x, fft_length, T)
    op.require(x.shape[-1] <= fft_length, f"the frames of {x} are longer than fft_length {fft_length}")

    def make() -> Kernel:
        fft = RealFft(fft_length, x.dtype.numpy, inverse=False)

        def run(data: Array) -> Array:
            frames = data.reshape(-1, x.shape[-1])
            padded = np.zeros((len(frames), fft_length), data.dtype)
            padded[:, : x.shape[-1]] = frames
            return fft(padded).reshape(*data.shape[:-1], fft_length + 2)

        return run

    return Prepared(TensorType(x.dtype, (*x.shape[:-1], fft_length + 2)), Lazy(make), stacks=True)


@CIRCLE.operator("CUSTOM:SignalIrfft", _FFT_TYPES)
def signal_irfft(op: Op, x: Operand, *, fft_length: int, T: int | None = None) -> Prepared:  # noqa: N803
    """The inverse FFT of real and imaginary parts on the last axis, divided by the length."""
    _check_fft(op, x, fft_length, T)
    op.require_shape(x, (*x.shape[:-1], fft_length + 2))

    def make() -> Kernel:
        fft = RealFft(fft_length, x.dtype.numpy, inverse=True)

        def run(data: Array) -> Array:
            frames = fft(data.reshape(-1, fft_length + 2)).reshape(*data.shape[:-1], fft_length)
            return frames / fft_length if x.dtype.is_float else frames

        return run

    return Prepared(TensorType(x.dtype, (*x.shape[:-1], fft_length)), Lazy(make), stacks=True)


def _check_fft(op: Op, x: Operand, fft_length: int, type_number: int | None) -> None:
    require_type_option(op, x, type_number)
    require_options(op, 2, fft_length=fft_length)
    op.require_type(fft_length % 2 == 0, f"fft_length must be even, got {fft_length}")
    # KISS FFT's other stages need a heap, and TFLite Micro gives them a null pointer.
    op.support(radices(fft_length), f"fft_length {fft_length}, which is not twice a product of 2, 3 and 5,")
    require_samples(op, x)


@CIRCLE.operator("CUSTOM:SignalEnergy", [DType.INT16], keeps_type=False)
def signal_energy(op: Op, x: Operand, *, start_index: int, end_index: int) -> Prepared:
    """The squared magnitudes of a spectrum's bins in a range. The others, which TFLite Micro leaves unset, are 0."""
    op.require_rank(x, 1)
    require_options(op, 0, start_index=start_index, end_index=end_index)
    bins = x.size // 2
    op.require(start_index <= end_index <= bins, f"bins {start_index} to {end_index} are not in the {bins} of {x}")

    def run(data: Array) -> Array:
        squares = np.square(data[..., 2 * start_index : 2 * end_index], dtype=np.int32).view(np.uint32)
        energy = np.zeros((*data.shape[:-1], bins), np.uint32)
        energy[..., start_index:end_index] = squares[..., ::2] + squares[..., 1::2]
        return energy

    return Prepared(TensorType(DType.UINT32, (bins,)), run, stacks=True)
