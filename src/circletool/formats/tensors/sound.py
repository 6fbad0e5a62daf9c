"""Reads WAV files. Sound is never resampled, mixed, padded or cut to fit."""

import io
import math
import wave
from contextlib import suppress
from dataclasses import replace

import numpy as np

from circletool.errors import InputError, advice, warn
from circletool.extras import require
from circletool.formats.files import Bytes
from circletool.formats.tensors.conversion import Conversion, described, from_real, is_quantized
from circletool.formats.tensors.numpy_files import reading_as
from circletool.formats.tensors.shapes import pattern, resolve, squeezed
from circletool.ir import Array, DType, Quantization, Tensor

_USUAL_RATE = 16_000
_PCM_FULL_SCALE = 2**15
_PLACEHOLDER_BYTES = 0x7FFF0000
"""A recorder that cannot seek back to the header states about 2 or 4 GiB."""
_LONGEST_TAG = 512
"""A player may append a tag. More than that is sound, from a recorder that stopped before it finished the header."""
_FEATURES_HINT = "; if the model takes features of the sound, run its preprocessor first"


def from_sound(data: Bytes, tensor: Tensor, conversion: Conversion) -> Array:
    signal = _read(data, tensor, conversion)
    shape = resolve(signal.shape if signal.shape[1] > 1 else signal.shape[:1], tensor)
    if shape is None or squeezed(shape) != squeezed(signal.shape):
        window = math.prod(tensor.shape) // signal.shape[1]
        hint = advice("--stream", "; --stream --hop N cuts it into windows") * (len(signal) > window)
        hint = _FEATURES_HINT if tensor.dtype.bits == 8 else hint
        raise InputError(f"it holds {len(signal)} audio samples, but {described(tensor)} takes {window}{hint}")
    return _converted(signal, tensor, conversion).reshape(shape)


def read_signal(data: Bytes, tensor: Tensor, conversion: Conversion) -> Array:
    """The sound in the tensor's type, with a row for each time step and a column for each channel."""
    return _converted(_read(data, tensor, conversion), tensor, conversion)


def read_raw_signal(data: Bytes, tensor: Tensor, conversion: Conversion) -> Array:
    """16-bit PCM without a header, as firmware dumps it. No size could show a wrong type, so no other is read."""
    if tensor.dtype is not DType.INT16 or conversion.quantizes(tensor) or conversion.full_scale is not None:
        raise InputError("--hop reads raw bytes only as the values of an int16 input; use WAV, .npy or a table")
    if len(data) % 2:
        raise InputError(f"its {len(data)} bytes are not a whole number of 16-bit samples")
    return np.frombuffer(data, np.int16)


def _read(data: Bytes, tensor: Tensor, conversion: Conversion) -> Array:
    with reading_as("WAV"):
        signal, rate = _decode(data)
    # libsndfile reads past a stated size of 0, and then gives more samples than that.
    if signal.size <= (stated := _stated_size(data)) < len(data) - _LONGEST_TAG:
        warn(f"the sound's header covers {stated:,} of its {len(data):,} bytes, and the rest is left out")
    if conversion.rate not in (None, rate):
        raise InputError(f"its sample rate is {rate} Hz, not {conversion.rate}; resample it first")
    if conversion.rate is None and rate != _USUAL_RATE:
        hint = advice("--rate", f"; if the model is made for that rate, add --rate {rate}")
        warn(f"the sound's sample rate is {rate} Hz, not the usual {_USUAL_RATE}, and it is not resampled{hint}")
    sizes, step = squeezed(pattern(tensor)), squeezed(signal.shape[1:])
    has_dynamic_batch = sizes[:1] == (-1,) and len(sizes) == len(step) + 2
    if sizes[1 + has_dynamic_batch :] != step:
        channels = "one channel" if signal.shape[1] == 1 else f"{signal.shape[1]} channels"
        raise InputError(f"it has {channels}, but {described(tensor)} is not shaped as [time steps, {signal.shape[1]}]")
    return signal


def _converted(signal: Array, tensor: Tensor, conversion: Conversion) -> Array:
    is_pcm = signal.dtype == np.int16
    if conversion.full_scale is None and is_pcm and tensor.dtype is DType.INT16 and not conversion.quantizes(tensor):
        return signal
    if tensor.dtype is DType.INT16 and not is_quantized(tensor):
        if conversion.full_scale != _PCM_FULL_SCALE:
            hint = advice("--full-scale", "; --full-scale 32768 rounds any sound to that")
            raise InputError(f"{described(tensor)} has no scale, so it takes the values of 16-bit PCM{hint}")
        tensor = replace(tensor, quantization=Quantization(1.0))
    if conversion.full_scale is None or not 0 < conversion.full_scale < math.inf:
        hint = advice("--full-scale", "; say how the model's training scaled it: --full-scale 1 or --full-scale 32768")
        raise InputError(f"it is sound, and its real values for {described(tensor)} are not known{hint}")
    return from_real(signal * (conversion.full_scale / (_PCM_FULL_SCALE if is_pcm else 1)), tensor)


def _decode(data: Bytes) -> tuple[Array, int]:
    """16-bit PCM as int16, and any other encoding as floats from -1 to 1."""
    if data[:4] not in (b"RIFF", b"RF64"):
        raise InputError("it is not a little-endian WAV file; raw samples go in a .raw file")
    try:
        with suppress(wave.Error), wave.open(io.BytesIO(data)) as sound:
            frames = _frames(sound)
            if sound.getsampwidth() == 2:
                return np.frombuffer(frames, np.int16).reshape(-1, sound.getnchannels()), sound.getframerate()
    except EOFError:
        raise InputError("cannot read it as WAV: it ends within its header") from None
    # libsndfile reads a truncated file to its end without a word. Some writers overstate the size by 8.
    if len(data) + 8 < (stated := _stated_size(data)) < _PLACEHOLDER_BYTES:
        raise InputError(f"it is truncated: it holds {len(data)} of its {stated} bytes")
    with require("soundfile", "audio").SoundFile(io.BytesIO(data)) as other:
        return other.read(dtype="int16" if other.subtype == "PCM_16" else "float64", always_2d=True), other.samplerate


def _stated_size(data: Bytes) -> int:
    """RIFF's size field leaves out itself and the identifier."""
    return 8 + int.from_bytes(data[4:8], "little")


def _frames(sound: wave.Wave_read) -> bytes:
    stated, width = sound.getnframes(), sound.getsampwidth() * sound.getnchannels()
    frames = sound.readframes(stated)
    if (count := len(frames) // width) < stated:
        if stated * width < _PLACEHOLDER_BYTES:
            raise InputError(f"it is truncated: it holds {count} of its {stated} audio samples")
        warn(f"the sound's header has no true length, as when it is written to a pipe; it holds {count} audio samples")
    return frames[: count * width]
