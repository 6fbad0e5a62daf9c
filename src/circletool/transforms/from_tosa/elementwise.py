"""Rules for element-wise operators and reductions."""

from typing import Any

from circletool.ir import DType, Tensor
from circletool.transforms.emitting import NoEquivalentError, constant
from circletool.transforms.from_tosa.emitter import Emitter, Rule, values_of

_SAME_NAME = "ABS ADD BITWISE_XOR CEIL COS EQUAL EXP FLOOR GREATER GREATER_EQUAL LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR"
_DIRECT = {kind: kind for kind in f"{_SAME_NAME} MAXIMUM MINIMUM POW RSQRT SIN SUB TANH".split()} | {
    "INTDIV": "DIV",
    "LOGICAL_XOR": "NOT_EQUAL",
    "SELECT": "SELECT_V2",
    "SIGMOID": "LOGISTIC",
}
_REDUCTIONS = {kind: kind for kind in ("REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN")} | {
    "REDUCE_PRODUCT": "REDUCE_PROD",
    "REDUCE_SUM": "SUM",
}


def _direct(kind: str) -> Rule:
    return lambda emit, *inputs, **_: emit(kind, *inputs)


def _reduction(kind: str) -> Rule:
    return lambda emit, x, axis, **_: emit(kind, _widened(emit, x), [axis], keep_dims=True)


def _widened(emit: Emitter, x: Tensor) -> Tensor:
    """circle's arithmetic takes int8 and int16 as quantized, and only int32 as plain integers."""
    return emit.cast(x, DType.INT32) if x.dtype.is_integer else x


def _clamp(emit: Emitter, x: Tensor, min_val: float, max_val: float, **_: Any) -> Tensor:
    x = _widened(emit, x)
    return emit("MINIMUM", constant(max_val, x.dtype), emit("MAXIMUM", constant(min_val, x.dtype), x))


def _mul(emit: Emitter, a: Tensor, b: Tensor, shift: Tensor | None = None, **_: Any) -> Tensor:
    if values_of(shift) != [0]:
        raise NoEquivalentError("with a shift")
    return emit("MUL", _widened(emit, a), _widened(emit, b))


def _negate(emit: Emitter, x: Tensor, *zero_points: Tensor | None, **_: Any) -> Tensor:
    if x.dtype.bits == 32:
        return emit("NEG", x)
    offset = sum(values_of(zero_point)[0] for zero_point in zero_points)
    return _clamp(emit, emit("SUB", constant(offset), _widened(emit, x)), *x.dtype.bounds)


def _right_shift(emit: Emitter, a: Tensor, b: Tensor, round: bool, **_: Any) -> Tensor:
    if round:
        raise NoEquivalentError("with rounding")
    return emit("RIGHT_SHIFT", a, b)


def _cast(emit: Emitter, x: Tensor, dtype: DType, **_: Any) -> Tensor:
    if x.dtype.is_float and dtype.is_integer:
        if dtype is DType.INT32:
            raise NoEquivalentError("from a float to int32")
        x = _clamp(emit, emit("ROUND", x), *dtype.bounds)
    return emit.cast(x, DType.FLOAT32 if dtype.is_float else dtype)


RULES: dict[str, Rule] = {
    **{kind: _direct(target) for kind, target in _DIRECT.items()},
    **{kind: _reduction(target) for kind, target in _REDUCTIONS.items()},
    "ARGMAX": lambda emit, x, axis, **_: emit("ARG_MAX", _widened(emit, x), constant(axis), output_type="INT32"),
    "ARITHMETIC_RIGHT_SHIFT": _right_shift,
    "BITWISE_NOT": lambda emit, x, **_: emit("BITWISE_XOR", x, constant(-1, x.dtype)),
    "CAST": _cast,
    "CLAMP": _clamp,
    "MUL": _mul,
    "NEGATE": _negate,
    "RECIPROCAL": lambda emit, x, **_: emit("DIV", constant(1, x.dtype), x),
}
