import sys

import numpy as np
import pytest
import soundfile

from circletool import CircletoolWarning, DType, InputError, Quantization, Tensor, UnsupportedError
from circletool.formats.tensors import Conversion, read_tensor

PCM = np.int16([0, 16384, -32768, 256])
MONO = Tensor("x", DType.INT16, (1, 4))


@pytest.fixture
def read(tmp_path):
    def read(tensor=MONO, signal=PCM, hertz=16_000, saving=None, name="a.wav", cut=None, **conversion):
        soundfile.write(path := tmp_path / name, signal, hertz, **{"format": "WAV"} | (saving or {}))
        path.write_bytes(path.read_bytes()[:cut])
        return read_tensor(path, tensor, Conversion(**conversion))

    return read


@pytest.mark.parametrize("name", ["a.wav", "a.bin"])
def test_16_bit_pcm_needs_no_extra(read, monkeypatch, name):
    monkeypatch.setitem(sys.modules, "soundfile", None)
    np.testing.assert_array_equal(read(name=name), PCM[None], strict=True)
    with pytest.raises(UnsupportedError, match=r"pip install.*audio"):
        read(saving={"subtype": "PCM_24"})


@pytest.mark.parametrize("saving", [{}, {"subtype": "PCM_24"}, {"subtype": "PCM_U8"}, {"format": "WAVEX"}])
def test_real_values_follow_the_stated_full_scale(read, saving):
    assert read(Tensor("x", DType.FLOAT32, (4,)), saving=saving, full_scale=1).tolist() == [0, 0.5, -1, 2**-7]
    quantized = Tensor("x", DType.INT8, (4,), Quantization(256))
    assert read(quantized, saving=saving, full_scale=32768).tolist() == [0, 64, -128, 1]


@pytest.mark.parametrize("subtype", ["PCM_24", "FLOAT"])
def test_any_encoding_is_rounded_to_16_bit_pcm_on_request(read, subtype):
    signal = np.array([0.5, -1, 0.75 / 32768, 1])
    assert read(signal=signal, saving={"subtype": subtype}, full_scale=32768).tolist() == [[16384, -32768, 1, 32767]]


@pytest.mark.parametrize("stated", [0x7FFFF000, 0x80000000, 0xFFFFFFFF])
def test_a_recording_from_a_pipe_is_read_to_its_end(tmp_path, stated):
    soundfile.write(path := tmp_path / "a.wav", PCM, 16_000)
    data, size = path.read_bytes(), stated.to_bytes(4, "little")
    path.write_bytes(data[:4] + size + data[8:40] + size + data[44:] + b"\1")
    with pytest.warns(CircletoolWarning, match="it holds 4 audio samples"):
        assert read_tensor(path, MONO).tolist() == [PCM.tolist()]


def test_sound_beyond_an_unfinished_header_gets_a_warning(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", PCM, 16_000)
    path.write_bytes(path.read_bytes() + bytes(1000))
    with pytest.warns(CircletoolWarning, match="covers 52 of its 1,052 bytes"):
        assert read_tensor(path, MONO).tolist() == [PCM.tolist()]


def test_sound_that_is_read_whole_despite_its_header_gets_no_warning(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", pcm := np.tile(PCM, 200), 16_000)
    path.write_bytes(b"RIFF" + bytes(4) + path.read_bytes()[8:])
    assert read_tensor(path, Tensor("x", DType.INT16, pcm.shape)).tolist() == pcm.tolist()


def test_channels_are_the_last_axis(read):
    assert read(Tensor("x", DType.INT16, (1, 2, 2)), PCM.reshape(2, 2)).tolist() == [PCM.reshape(2, 2).tolist()]


def test_a_dynamic_dimension_takes_the_length(read):
    assert read(Tensor("x", DType.INT16, (1, 1), shape_signature=(1, -1))).shape == (1, 4)
    assert read(Tensor("x", DType.INT16, (1, 4), shape_signature=(-1, 4))).shape == (1, 4)
    assert read(Tensor("x", DType.INT16, (1, 2), shape_signature=(-1, 2)), PCM.reshape(2, 2)).shape == (2, 2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tensor": Tensor("x", DType.INT16, (1, 26))}, "it holds 4 audio samples, but .* takes 26"),
        ({"tensor": Tensor("x", DType.INT16, (1, 2))}, "takes 2; --stream --hop"),
        ({"tensor": Tensor("x", DType.INT16, (1, 2), shape_signature=(-1, 2))}, "takes 2; --stream --hop"),
        ({"signal": PCM.reshape(2, 2)}, "it has 2 channels"),
        ({"tensor": Tensor("x", DType.INT16, (1, 2, 2))}, "it has one channel"),
        ({"tensor": Tensor("x", DType.FLOAT32, (4,))}, "--full-scale 1"),
        ({"saving": {"subtype": "PCM_24"}}, "--full-scale 32768 rounds"),
        ({"full_scale": 1}, "takes the values of 16-bit PCM"),
        ({"tensor": Tensor("x", DType.INT8, (1, 2), Quantization(1.0))}, "takes 2; if the model takes features"),
        ({"saving": {"subtype": "PCM_24"}, "cut": -3}, "truncated: it holds 3 of its 4"),
        ({"cut": 30}, "ends within its header"),
        ({"hertz": 8000, "rate": 16_000}, "8000 Hz, not 16000"),
        ({"cut": -2}, "truncated: it holds 3 of its 4"),
        ({"cut": 14}, "truncated"),
        ({"saving": {"subtype": "FLOAT"}, "cut": -12}, "truncated"),
        ({"saving": {"format": "WAVEX"}, "cut": -12}, "truncated"),
        ({"name": "a.flac", "saving": {"format": "FLAC"}}, "WAV files only"),
    ],
)
def test_sound_is_never_converted_in_silence(read, options, cause):
    with pytest.raises(InputError, match=cause):
        read(**options)


def test_an_unusual_rate_gets_a_warning_until_it_is_confirmed(read):
    with pytest.warns(CircletoolWarning, match="add --rate 44100"):
        read(hertz=44_100)
    assert read(hertz=44_100, rate=44_100).tolist() == [PCM.tolist()]
