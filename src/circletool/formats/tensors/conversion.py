"""Converts values to a tensor's type. Values never wrap around, and are quantized only on request."""

from dataclasses import dataclass

import numpy as np

from circletool.errors import InputError, advice, warn
from circletool.ir import Array, DType, Tensor


@dataclass(frozen=True)
class Conversion:
    """How the user wants the data to be read. Each field is a command-line option."""

    quantize: bool = False
    as_bytes: bool = False
    pixels: str | None = None
    resize: bool = False
    columns: str | None = None
    rate: int | None = None
    full_scale: float | None = None

    def quantizes(self, tensor: Tensor) -> bool:
        return self.quantize and is_quantized(tensor)


NO_CONVERSION = Conversion()


def is_quantized(tensor: Tensor) -> bool:
    return bool(tensor.dtype.is_integer and tensor.quantization and tensor.quantization.scales.size)


def described(tensor: Tensor) -> str:
    return f"{tensor.name!r} {tensor.type.with_shape(tensor.shape_signature or tensor.shape)}"


def from_array(values: Array, tensor: Tensor, conversion: Conversion) -> Array:
    """Convert data from a file that has a dtype. NumPy's default dtypes are narrowed; any other must match."""
    given, wanted = values.dtype.newbyteorder("="), tensor.dtype.numpy
    if conversion.quantizes(tensor) and given == wanted:
        raise InputError(f"it holds {given} data, which {described(tensor)} takes as it is; leave out --quantize")
    if conversion.quantizes(tensor) and given.kind in "iuf":
        return quantized(values, tensor)
    if tensor.dtype is DType.STRING and given.kind in "SU":
        return _strings(values.astype(object), tensor)
    # np.save keeps only the width of bfloat16 and float8, and HDF5 keeps bool as uint8.
    if given == np.dtype(f"V{wanted.itemsize}") and wanted.isbuiltin == 2:
        return values.view(wanted)
    is_flag = tensor.dtype is DType.BOOL and given == np.uint8
    if is_flag or (tensor.dtype.is_integer and given in (wanted, np.int32, np.int64)):
        return _integers(values, tensor)
    if given == wanted or (given.kind == "f" and tensor.dtype.is_float) or given.kind == wanted.kind == "c":
        return _reals(values, tensor)
    hint = f"; convert it to {wanted}"
    if given.kind == "f" and is_quantized(tensor):
        hint = _quantize_hint(tensor)
    elif (wanted.name, given.name) == ("int8", "uint8"):
        hint = "; subtract 128 if it was made for a uint8 model"
    raise InputError(f"it holds {given} data, but the model has {described(tensor)}{hint}")


def from_numbers(values: Array, tensor: Tensor, conversion: Conversion) -> Array:
    """Convert data parsed from text: Python numbers, or an int64 or float64 array in which no integer is rounded."""
    if tensor.dtype is DType.STRING:
        return _strings(values, tensor)
    kinds = set(map(type, values.reshape(-1) if values.dtype.hasobject else values.reshape(-1)[:1].tolist()))
    if not kinds <= {int, float, bool}:
        invalid = next(value for value in values.reshape(-1) if type(value) not in (int, float, bool))
        raise InputError(f"{repr(invalid)[:40]} is not a number")
    if conversion.quantizes(tensor):
        return quantized(_float64(values), tensor)
    if not (tensor.dtype.is_integer or tensor.dtype.numpy.kind in "bi"):
        return _reals(_float64(values), tensor)
    if float in kinds:
        hint, reals = _quantize_hint(tensor), _float64(values)
        if (fractions := reals[~np.isfinite(reals) | (reals != np.trunc(reals))]).size:
            raise InputError(f"{fractions[0]} is not a whole number, but the model has {described(tensor)}{hint}")
    integers = _integers(values, tensor)
    if float in kinds and is_quantized(tensor):
        warn(f"floats with whole values are read as the quantized values of {described(tensor)}{hint}")
    return integers


def from_real(real: Array, tensor: Tensor, hint: str = "") -> Array:
    """Convert the real values of an image or a sound, which are quantized if the tensor is."""
    if is_quantized(tensor):
        return quantized(real, tensor)
    if not tensor.dtype.is_float:
        raise InputError(f"{described(tensor)} has no scale for real values{hint}")
    return _reals(real, tensor)


def quantized(real: Array, tensor: Tensor) -> Array:
    """Quantize a user's real values for `tensor`, with a warning if some of them saturate."""
    quantization = tensor.quantization
    assert quantization
    per_tensor = max(quantization.scales.size, quantization.zero_points.size) == 1
    if not (per_tensor and 0 < quantization.scale < np.inf and tensor.dtype.bits <= 32):
        raise InputError(f"{described(tensor)} has no single scale to quantize with; give its quantized values")
    if np.isnan(real).any():
        raise InputError(f"NaN cannot be quantized for {described(tensor)}")
    least, most = ((bound - quantization.zero_point) * quantization.scale for bound in tensor.dtype.bounds)
    # The top of a symmetric range, such as 1.0, rounds to 1 LSB past the type's bound, which is no sign of a mistake.
    margin = 1.5 * quantization.scale
    if real.size and (float(real.min()) <= least - margin or float(real.max()) >= most + margin):
        warn(f"values outside {least:.6g} to {most:.6g}, the range of {described(tensor)}, were saturated")
    return quantization.quantize(real, tensor.dtype)


def _quantize_hint(tensor: Tensor) -> str:
    return advice("--quantize", "; add --quantize if these are real values") * is_quantized(tensor)


def _integers(values: Array, tensor: Tensor) -> Array:
    dtype = DType.of(tensor.dtype.numpy) if not tensor.dtype.is_integer else tensor.dtype
    low, high = (0, 1) if dtype is DType.BOOL else dtype.bounds
    least, most = (int(values.min()), int(values.max())) if values.size else (0, 0)
    if least < low or most > high:
        hint = "; add 128 to int8 data" * (dtype is DType.UINT8 and least >= -128 and most <= 127)
        if dtype is DType.INT8 and least >= 0 and most <= 255:
            hint = "; subtract 128 from uint8 data" + advice("--bytes", ", or add --bytes for the tensor's bytes")
        outlier = least if least < low else most
        shown = outlier if abs(outlier) < 10**30 else "a huge number"
        raise InputError(f"{shown} does not fit {described(tensor)}, which holds {low} to {high}{hint}")
    return values.astype(dtype.numpy)


def _reals(values: Array, tensor: Tensor) -> Array:
    with np.errstate(all="ignore"):
        converted = values.astype(tensor.dtype.numpy, copy=False)
        if converted.dtype.kind == "O":
            raise InputError(f"{described(tensor)} cannot be given in a file")
        if converted is not values and (lost := np.isfinite(values) & ~np.isfinite(converted)).any():
            raise InputError(f"{values[lost].flat[0]} is too large for {described(tensor)}")
    return converted


def _float64(values: Array) -> Array:
    try:
        return values.astype(np.float64)
    except OverflowError:
        raise InputError("a number is too large for any float type") from None


def _strings(values: Array, tensor: Tensor) -> Array:
    texts = [text.encode(errors="surrogatepass") if isinstance(text, str) else text for text in values.reshape(-1)]
    if not all(isinstance(text, bytes) for text in texts):
        raise InputError(f'{described(tensor)} takes strings, such as ["a", "b"]')
    return np.array(texts, object).reshape(values.shape)
