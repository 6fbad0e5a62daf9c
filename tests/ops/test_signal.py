"""Cases that can be worked by hand. The differential tests hold every operator to TFLite Micro's last bit."""

import numpy as np
import pytest

import circletool
from circletool import InputError, InvalidModelError, UnsupportedError
from tests.support import stated
from tests.support.models import const, one_operator, run_one

i16, u32 = np.int16, np.uint32
BANDS = const(i16([1, 2, 3, 4])), const(i16([10, 20, 30, 40]))
SMOOTHING = {
    "num_channels": 2,
    "smoothing": 2,
    "one_minus_smoothing": 2,
    "alternate_smoothing": 1,
    "alternate_one_minus_smoothing": 3,
    "min_signal_remaining": 1,
    "spectral_subtraction_bits": 2,
}


def gives(name, kind, *operands, **options):
    return stated.gives(name, f"CUSTOM:Signal{kind}", *operands, **options)


def refuses(name, kind, *operands, error=InvalidModelError, **options):
    return stated.refuses(name, f"CUSTOM:Signal{kind}", *operands, error=error, **options)


def bands(starts, weight_starts, widths):
    return *BANDS, const(i16(starts)), const(i16(weight_starts)), const(i16(widths))


@pytest.mark.parametrize(
    "check",
    [
        gives("saturates", "Window", i16([[-3, 30000]]), const(i16([1, 4])), shift=1, want=i16([[-2, 32767]])),
        gives("energy", "Energy", i16([9, 9, -32768, -32768]), start_index=1, end_index=2, want=u32([0, 2**31])),
        gives(
            "rises-and-falls",
            "FilterBank",
            u32([1, 100, 10_000]),
            *bands([0, 1], [0, 2], [1, 2]),
            num_channels=1,
            want=np.uint64([10 + 300 + 40_000]),
        ),
        gives(
            "roots-round-and-saturate",
            "FilterBankSquareRoot",
            np.uint64([6, 7, 2**32 - 1, 2**32, 2**64 - 1]),
            const(0),
            want=u32([2, 3, 65535, 65536, 2**32 - 1]),
        ),
        gives("logarithm", "FilterBankLog", u32([0, 1, 1000]), output_scale=64, want=i16([0, 0, 442])),
        gives(
            "soft-threshold",
            "PCAN",
            u32([1024, 4096]),
            u32([0, 1]),
            const(np.full(125, 4, i16)),
            snr_shift=0,
            want=u32([16, 192]),
        ),
        refuses("prime-length", "Rfft", np.zeros(14, i16), fft_length=14, error=UnsupportedError, match="2, 3 and 5"),
        refuses("long-frame", "Rfft", np.zeros(9, i16), fft_length=8, match="longer than fft_length 8"),
        refuses("other-type", "Rfft", np.zeros(8, i16), fft_length=8, T=0, match="T must be 7"),
        refuses("short-spectrum", "Irfft", np.zeros(8, i16), fft_length=8, match=r"shape \[10\]"),
        refuses("bins", "Energy", i16([1, 2]), start_index=0, end_index=2, match="not in the 1 of"),
        refuses("band", "FilterBank", u32([1]), *bands([0, 1], [0, 0], [1, 1]), num_channels=1, match="bins outside"),
        refuses("shift", "FilterBankSquareRoot", np.uint64([1]), np.array(32, "i4"), error=InputError, match="0 to 31"),
        refuses("uneven-step", "Framer", i16([1, 2, 3]), frame_size=4, frame_step=2, match="does not divide"),
    ],
)
def test_stated(check):
    check()


@pytest.mark.parametrize(
    ("frame", "scaled", "bits"),
    [
        pytest.param([3, -1000], [96, -32000], 5, id="fills-the-type"),
        pytest.param([0, 0], [0, 0], 0, id="silence"),
        pytest.param([20000, -32768, -9000, 8192], [-25536, 0, -18000, 16384], 1, id="the-least-value-hides-a-peak"),
    ],
)
def test_auto_scale(frame, scaled, bits):
    assert [y.tolist() for y in run_one("CUSTOM:SignalFftAutoScale", i16(frame))] == [scaled, bits]


@pytest.mark.parametrize("length", [4, 6, 10, 16, 120, 512])
@pytest.mark.parametrize(("dtype", "peak", "error"), [("int16", 2**14, 4), ("int32", 2**30, 4), ("float32", 1, 1e-5)])
def test_transforms_are_near_numpys(length, dtype, peak, error):
    x = np.random.default_rng(length).uniform(-peak, peak, (2, length)).astype(dtype)
    spectrum = np.fft.rfft(np.float64(x)).view(np.float64)
    scale = 1 if dtype == "float32" else length
    np.testing.assert_allclose(run_one("CUSTOM:SignalRfft", x, fft_length=length), spectrum / scale, 0, error)
    given = (spectrum / scale).astype(dtype)
    signal = np.fft.irfft(np.float64(given).view(np.complex128))
    np.testing.assert_allclose(run_one("CUSTOM:SignalIrfft", given, fft_length=length), signal, 0, error)


@pytest.mark.parametrize(
    ("kind", "options", "stream", "want"),
    [
        ("Delay", {"delay_length": 3}, i16([[1, 2], [3, 4], [5, 6]]), [[[0, 0]], [[0, 1]], [[2, 3]]]),
        (
            "Framer",
            {"frame_size": 3, "frame_step": 2},
            i16([[1, 2], [3, 4], [5, 6]]),
            [[[[0, 0, 0]], False], [[[1, 2, 3]], True], [[[3, 4, 5]], True]],
        ),
        (
            "Framer",
            {"frame_size": 3, "frame_step": 2, "prefill": True},
            i16([[1, 2], [3, 4]]),
            [[[[0, 1, 2]], True], [[[2, 3, 4]], True]],
        ),
        (
            "Stacker",
            {"num_channels": 1, "stacker_left_context": 1, "stacker_step": 2},
            i16([[1], [2], [3]]),
            [[[1, 1], True], [[0, 0], False], [[2, 3], True]],
        ),
        ("OverlapAdd", {"frame_step": 1}, i16([[[1, 30000]], [[30000, 4]], [[5, 6]]]), [[[1]], [[32767]], [[9]]]),
        (
            "FilterBankSpectralSubtraction",
            SMOOTHING,
            u32([[80, 80], [8, 80]]),
            [[[40, 60], [40, 20]], [[2, 45], [24, 35]]],
        ),
    ],
)
def test_state_lasts_until_a_reset(kind, options, stream, want):
    interpreter = circletool.Interpreter(one_operator(f"CUSTOM:Signal{kind}", stream[0], **options)[0])
    for _ in range(2):
        assert [[y.tolist() for y in interpreter.run(x)] for x in stream] == want
        interpreter.reset()


def test_state_is_not_carried_to_another_shape():
    b = circletool.Builder("tflite")
    interpreter = circletool.Interpreter(b.build(b.signal_delay(b.input("x", (None, 2), "int16"), delay_length=1)))
    interpreter.run(np.ones((1, 2), i16))
    with pytest.raises(InputError, match="reset the interpreter"):
        interpreter.run(np.ones((3, 2), i16))
