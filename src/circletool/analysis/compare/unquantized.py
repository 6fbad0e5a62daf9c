"""Firmware that fills a quantized input without quantizing."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from circletool.analysis.compare.causes import Change
from circletool.analysis.compare.references import Counterpart, real_values
from circletool.errors import warn
from circletool.formats.tensors.conversion import is_quantized
from circletool.ir import Array, Tensor

_FLOAT_BYTES = "holds the bytes of float32 values"
_CAST = "holds real values that were cast to {}, without the scale and the zero point"
_ENOUGH_VALUES = 4
_ENOUGH_UNCOMPARED = 32
"""Without our own input to compare with, only a longer one shows a pattern."""


def mistakes(tensor: Tensor) -> Iterator[tuple[str, Change]]:
    """What becomes of the right input. Its real values are known only to half an LSB, so a cast may come out wrong."""
    if _has_one_scale(tensor):
        yield _CAST.format(tensor.dtype), partial(_cast, tensor)
        if tensor.quantization and tensor.quantization.zero_point:
            yield "is divided by its scale, but its zero point is not added", partial(_without_zero_point, tensor)


def mistake_in(ours: Array, other: Counterpart) -> str | None:
    """What turned our input into the other side's, if that is one of these mistakes."""
    tensor, theirs = other.tensor, other.leading
    ours = ours.reshape(-1)[: theirs.size]
    if not _has_one_scale(tensor) or theirs.dtype != ours.dtype or np.count_nonzero(ours != theirs) < _ENOUGH_VALUES:
        return None
    assert tensor.quantization
    real, scale, floats = real_values(ours, tensor), tensor.quantization.scale, _as_floats(theirs)
    saturated = np.clip(floats, *_real_range(tensor))
    if np.unique(floats).size >= _ENOUGH_VALUES and (np.abs(saturated - real[: floats.size]) <= scale).all():
        return _FLOAT_BYTES
    for description, change in mistakes(tensor):
        if np.array_equal(change(ours), theirs):
            return description
    is_cast = (np.abs(theirs - real) < 1 + scale / 2) | (np.abs(theirs - _cast(tensor, ours).astype(int)) <= scale / 2)
    # With a scale near 1 and no zero point, the right input passes for a cast too.
    return _CAST.format(tensor.dtype) if is_cast.all() and np.abs(ours - real).max() > 2 + scale else None


def checked(samples: Iterable[Sequence[Array]], tensors: Sequence[Tensor]) -> Iterator[Sequence[Array]]:
    """The other side's own inputs. Both sides agree on those however wrong they are, so a mistake is a warning."""
    for sample, inputs in enumerate(samples):
        for position, (values, tensor) in enumerate(zip(inputs, tensors, strict=True) if sample == 0 else ()):
            if how := _suspicion(values, tensor):
                warn(f"input {position} may not be quantized: it looks as if it {how}; give -i to compare it")
        yield inputs


def _suspicion(values: Array, tensor: Tensor) -> str | None:
    """The mistake that an input suggests by itself."""
    values = values.reshape(-1)
    if not _has_one_scale(tensor) or values.size < _ENOUGH_UNCOMPARED:
        return None
    least, most = _real_range(tensor)
    floats, span = _as_floats(values), most - least
    sizes = np.abs(floats[floats != 0])
    if np.unique(sizes).size >= _ENOUGH_VALUES and ((span / 2**24 < sizes) & (sizes < 4 * span)).all():
        # In a smooth signal every byte can pass for an exponent. In floats, the byte below it is unlike it.
        below, top = values.view(np.uint8)[: 4 * floats.size].reshape(-1, 4)[floats != 0, 2:].T & 127
        if np.abs(below.astype(int) - top).mean() > 16:
            return _FLOAT_BYTES
    is_narrow = span < 2**tensor.dtype.bits / 8
    is_real = least - 1 < values.min() and values.max() < most + 1
    return _CAST.format(tensor.dtype) if is_narrow and is_real and values.any() else None


def _has_one_scale(tensor: Tensor) -> bool:
    return bool(is_quantized(tensor) and tensor.quantization and tensor.quantization.scales.size == 1)


def _real_range(tensor: Tensor) -> tuple[float, float]:
    least, most = real_values(np.array(tensor.dtype.bounds), tensor)
    return float(least), float(most)


def _as_floats(values: Array) -> Array:
    return np.frombuffer(values.tobytes(), np.float32, values.nbytes // 4)


def _cast(tensor: Tensor, values: Array) -> Array:
    # A float32 scale puts a whole number, such as a pixel of 1.0, just below itself.
    return np.asarray(real_values(values, tensor).round(4)).astype(np.int64).astype(values.dtype)


def _without_zero_point(tensor: Tensor, values: Array) -> Array:
    assert tensor.quantization
    return np.asarray(values.astype(np.int64) - tensor.quantization.zero_point).astype(values.dtype)
