"""Compares tensors, and says where and by how much they differ."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from circletool.errors import InputError
from circletool.ir import Array, DType, Quantization, Tensor
from circletool.testing.arguments import as_array, require_type

DEFAULT_ATOL = 1e-4


@dataclass(frozen=True)
class Tolerance:
    atol: float | None = None
    rtol: float = 0.0
    int_atol: int = 0

    def __post_init__(self) -> None:
        for name, value in (vars(self) | {"atol": self.absolute}).items():
            require_type(value, Real, name, "a number")
            if not value >= 0:
                raise InputError(f"{name} must be 0 or more, got {value}")

    @property
    def absolute(self) -> float:
        return DEFAULT_ATOL if self.atol is None else self.atol

    @property
    def is_chosen(self) -> bool:
        """The user gave a tolerance for floats, which then replaces a test's own bounds."""
        return self.atol is not None or self.rtol > 0


def assert_close(
    actual: ArrayLike,
    expected: ArrayLike,
    quantization: Quantization | Tensor | None = None,
    *,
    atol: float = DEFAULT_ATOL,
    rtol: float = 0.0,
    int_atol: int = 0,
) -> None:
    """Raise AssertionError unless integers are within `int_atol` LSB, and floats within `atol + rtol * |expected|`.

    Shapes must be equal, and so must NaNs and infinities. With a `quantization`, or a tensor that has one, the message
    gives each difference both in LSB, which it calls steps, and as a real value.
    """
    __tracebackhide__ = True
    require_type(quantization, Quantization | Tensor | None, "quantization", "a Quantization(scale) or a Tensor")
    got, wanted = as_array(actual, "actual"), as_array(expected, "expected")
    scheme = quantization.quantization if isinstance(quantization, Tensor) else quantization
    if fault := mismatch(got, wanted, scheme, Tolerance(atol, rtol, int_atol)):
        raise AssertionError(f"{quantization.name!r}: {fault}" if isinstance(quantization, Tensor) else fault)


def mismatch(actual: Array, expected: Array, quantization: Quantization | None, tolerance: Tolerance) -> str | None:
    """A one-line description of how the arrays differ, or None if they agree."""
    if actual.shape != expected.shape:
        return f"got shape {list(actual.shape)}, expected {list(expected.shape)}"
    if actual.size and (kind := _kind(actual)) != _kind(expected):
        return f"got {actual.dtype} values, expected {expected.dtype}"
    if not actual.size or np.array_equal(actual, expected):
        return None
    got, wanted = actual.reshape(-1), expected.reshape(-1)
    errors, wrong, beyond = _errors(got, wanted, kind, tolerance)
    if not (positions := np.flatnonzero(wrong)).size:
        return None

    def place(position: int) -> str:
        index = [int(axis) for axis in np.unravel_index(position, actual.shape)]
        return f"at {index}: got {got[position]!s}, expected {wanted[position]!s}"

    count = f"{positions.size} of {got.size} values differ{beyond}"
    if kind == "exact":
        return f"{count}; the first {place(positions[0])}"
    worst = positions[np.argmax(errors[positions])]
    size = _error_text(errors[worst], kind, _scale_at(quantization, actual.shape, worst))
    first = f"; the first {place(positions[0])}" * bool(positions[0] != worst)
    return f"{count}{_direction(got[positions], wanted[positions])}; the most by {size} {place(worst)}{first}"


def _kind(values: Array) -> str:
    if values.dtype.kind in "iu":
        return "integer"
    return "real" if values.dtype.kind == "c" or DType.of(values.dtype).is_float else "exact"


def _errors(got: Array, wanted: Array, kind: str, tolerance: Tolerance) -> tuple[Array, Array, str]:
    """The size of each difference, whether it is too large, and the text that states the tolerance."""
    if kind == "exact":
        return got != wanted, got != wanted, ""
    if kind == "integer":
        if np.result_type(got, wanted).kind == "f":
            errors = abs(got.astype(object) - wanted.astype(object))
        else:
            # Unsigned subtraction wraps to the true distance, even between the two ends of int64.
            errors = np.maximum(got, wanted).astype(np.uint64) - np.minimum(got, wanted).astype(np.uint64)
        return errors, errors > tolerance.int_atol, f" by more than {tolerance.int_atol}" * (tolerance.int_atol > 0)
    with np.errstate(all="ignore"):
        got, wanted = (x.astype(np.complex128 if x.dtype.kind == "c" else np.float64) for x in (got, wanted))
        errors = np.nan_to_num(abs(got - wanted), nan=np.inf, posinf=np.inf)
        close = np.isclose(got, wanted, tolerance.rtol, tolerance.absolute, equal_nan=True)
    relative = f" + {tolerance.rtol:g} * |expected|" * (tolerance.rtol > 0)
    return errors, ~close, f" by more than {tolerance.absolute:g}{relative}"


def _scale_at(quantization: Quantization | None, shape: tuple[int, ...], position: int) -> float | None:
    if quantization is None or not quantization.scales.size:
        return None
    if not quantization.per_channel:
        return quantization.scale or None
    try:
        return float(np.broadcast_to(quantization.along(len(shape))[0], shape).flat[position]) or None
    except ValueError:
        return None


def _error_text(error: float, kind: str, scale: float | None) -> str:
    # Released examples compare this text exactly, so it keeps the word "steps" for LSB.
    if kind == "real":
        return f"{error:.3g} ({error / scale:.3g} steps)" if scale else f"{error:.3g}"
    return f"{error} step{'s' * int(error != 1)} ({float(error) * scale:.3g})" if scale else str(error)


def _direction(got: Array, wanted: Array) -> str:
    """Errors that all have the same sign suggest a wrong rounding mode or zero point."""
    if got.size < 2 or got.dtype.kind not in "iu":
        return ""
    return ", all too high" if (got > wanted).all() else ", all too low" if (got < wanted).all() else ""
