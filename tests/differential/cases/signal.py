"""Only TFLite Micro has these. Floats must be equal to the last bit too."""

import numpy as np

from circletool import DType
from tests.differential.draw import case


def _on_micro(draw, steps=1):
    draw.oracles, draw.steps, draw.rtol, draw.atol = ["micro"], steps, 0, 0


def _wide(draw, shape, dtype):
    """An input of all magnitudes, with the type's bounds among them, and squares and their neighbours."""
    dtype = DType.of(dtype)
    if dtype.is_float:
        return draw.input(shape, dtype)

    def feed():
        values = draw.rng.integers(*dtype.bounds, shape, dtype.numpy, endpoint=True)
        roots = values >> (dtype.bits // 2)
        edges = [np.full_like(values, bound) for bound in dtype.bounds]
        special = np.choose(draw.rng.integers(0, 5, shape), [*edges, roots**2 - 1, roots**2 + roots, values | 1])
        values = values >> draw.rng.integers(0, draw.choice(1, dtype.bits), draw.choice(shape, ())).astype(values.dtype)
        return np.where(draw.rng.random(shape) < draw.choice(0, 0.02, 0.5), special, values)

    draw.feeds.append(feed)
    return draw.builder.input(f"x{len(draw.feeds)}", shape, dtype)


@case("CUSTOM:SignalWindow", "int16")
def window(draw, kind, dtype):
    _on_micro(draw)
    shape = draw.shape(1, 3, largest=12)
    return draw.operator(kind, _wide(draw, shape, dtype), draw.constant(shape[-1:], dtype), shift=draw.integer(0, 20))


@case("CUSTOM:SignalFftAutoScale", "int16")
def auto_scale(draw, kind, dtype):
    _on_micro(draw, 60)
    return draw.operator(kind, _wide(draw, (draw.integer(1, 12),), dtype))


@case("CUSTOM:SignalRfft CUSTOM:SignalIrfft", "int16", "int32", "float32")
def fft(draw, kind, dtype):
    _on_micro(draw, 6)
    length = 2 * draw.choice(2, 3, 4, 5, 8, 32, 64) * draw.choice(1, 1, 3, 4, 5, 9, 25)
    size = length + 2 if kind.endswith("Irfft") else draw.choice(length, draw.integer(1, length))
    return draw.operator(kind, _wide(draw, (*draw.shape(0, 2, largest=3), size), dtype), fft_length=length)


@case("CUSTOM:SignalEnergy", "int16")
def energy(draw, kind, dtype):
    _on_micro(draw, 3)
    bins = draw.integer(1, 40)
    start = draw.choice(0, draw.integer(0, bins - 1))
    end = draw.integer(start + 1, bins) if start else bins
    (y,) = draw.operator(kind, _wide(draw, (2 * bins,), dtype), start_index=start, end_index=end)
    return [draw.builder.slice(draw.builder.cast(y, dtype="int32"), [start], [end - start]) if start else y]


@case("CUSTOM:SignalFilterBank", "uint32")
def filter_bank(draw, kind, dtype):
    _on_micro(draw, 3)
    channels = draw.integer(1, 8)
    weights = [draw.constant((30,), "int16", None, draw.choice(0, -4096), 4096) for _ in range(2)]
    bands = [draw.constant((channels + 1,), "int16", None, 0, most) for most in (10, 20, 10)]
    return draw.operator(kind, _wide(draw, (20,), dtype), *weights, *bands, num_channels=channels)


@case("CUSTOM:SignalFilterBankSquareRoot", "uint64")
def square_root(draw, kind, dtype):
    _on_micro(draw, 10)
    return draw.operator(kind, _wide(draw, (200,), dtype), draw.input((), "int32", None, 0, draw.choice(0, 0, 31)))


@case("CUSTOM:SignalFilterBankSpectralSubtraction", "uint32")
def spectral_subtraction(draw, kind, dtype):
    _on_micro(draw, 12)
    channels, bits = draw.integer(1, 9), draw.integer(4, 16)
    names = "smoothing one_minus_smoothing alternate_smoothing alternate_one_minus_smoothing min_signal_remaining"
    options = {name: draw.integer(0, 2 ** draw.choice(bits, bits, 30)) for name in names.split()}
    options |= {"smoothing_bits": draw.integer(0, 12), "spectral_subtraction_bits": bits, "clamping": draw.flag()}
    return draw.operator(kind, _wide(draw, (channels,), dtype), num_channels=channels, **options)


@case("CUSTOM:SignalPCAN", "uint32")
def pcan(draw, kind, dtype):
    _on_micro(draw, 10)
    x, noise = _wide(draw, (200,), dtype), _wide(draw, (200,), dtype)
    return draw.operator(kind, x, noise, draw.constant((125,), "int16"), snr_shift=draw.integer(0, 36))


@case("CUSTOM:SignalFilterBankLog", "uint32")
def filter_bank_log(draw, kind, dtype):
    _on_micro(draw, 6)
    options = {"output_scale": draw.choice(64, 1600, 2900, 70_000), "input_correction_bits": draw.integer(0, 6)}
    return draw.operator(kind, _wide(draw, (2000,), dtype), **options)


@case("CUSTOM:SignalDelay", "int16")
def delay(draw, kind, dtype):
    _on_micro(draw, 8)
    return draw.operator(kind, draw.input(draw.shape(1, 3), dtype), delay_length=draw.integer(0, 14))


@case("CUSTOM:SignalOverlapAdd", "int16", "float32")
def overlap_add(draw, kind, dtype):
    _on_micro(draw, 5)
    shape = draw.shape(2, 4, largest=8)
    return draw.operator(kind, _wide(draw, shape, dtype), frame_step=draw.integer(1, shape[-1]))


def _where_valid(draw, frames, valid):
    """TFLite Micro leaves frames unset until it has the samples for them."""
    return draw.builder.select_v2(valid, frames, np.int16(0)), valid


@case("CUSTOM:SignalFramer", "int16")
def framer(draw, kind, dtype):
    _on_micro(draw, 14)
    size, prefill = draw.integer(1, 12), draw.flag()
    step = draw.integer(1, size if prefill else size + 2)
    x = draw.input((*draw.shape(0, 2, largest=3), step * draw.integer(1, 3)), dtype)
    outputs = draw.operator(kind, x, frame_size=size, frame_step=step, prefill=prefill)
    return outputs if prefill else _where_valid(draw, *outputs)


@case("CUSTOM:SignalStacker", "int16")
def stacker(draw, kind, dtype):
    _on_micro(draw, 14)
    channels, left, right = draw.integer(1, 5), draw.integer(0, 3), draw.choice(0, draw.integer(0, 3))
    step = draw.choice(1, draw.integer(1, left + right + 1))
    options = {"stacker_left_context": left, "stacker_right_context": right, "stacker_step": step}
    outputs = draw.operator(kind, draw.input((channels,), dtype), num_channels=channels, **options)
    return outputs if (right, step) == (0, 1) else _where_valid(draw, *outputs)
