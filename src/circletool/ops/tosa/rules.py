"""The types and the ERROR_IF rules that TOSA's operators share."""

from collections.abc import Collection, Sequence
from typing import Literal, TypeAlias

from circletool.backends.numpy.unpredictable import require_within
from circletool.errors import UnsupportedError
from circletool.ir import Array, DType, Shape, TensorType
from circletool.ops import TOSA, Const, Op, Operand

FLOATS = (DType.FLOAT32, DType.FLOAT16, DType.BFLOAT16)
FP8 = (DType.FLOAT8_E4M3FN, DType.FLOAT8_E5M2)
NARROW = (DType.INT8, DType.INT16)
INTEGERS = (*NARROW, DType.INT32)
ARITHMETIC = (*FLOATS, DType.INT32)
NUMBERS = (*FLOATS, *INTEGERS)
BOOL = (DType.BOOL,)
UNSIGNED = (DType.UINT8, DType.UINT16)
"""Only 0.80 has these."""
MOVABLE = (*NUMBERS, *FP8, *BOOL, *UNSIGNED)

NanMode: TypeAlias = Literal["PROPAGATE", "IGNORE"]
Accumulator: TypeAlias = Literal["INT32", "INT48", "FP16", "BF16", "FP32", None]


class NewerVersionError(UnsupportedError):
    """The operator is valid, but not in the version that its graph states."""


def require_dtype(op: Op, what: str, dtype: DType, allowed: Collection[DType]) -> None:
    """A type that circletool does not compute with may be valid in a later version; any other is wrong."""
    op.support(dtype in allowed or dtype in TOSA.complete_for, f"{dtype} for {what}")
    op.require_type(dtype in allowed, f"{what} must be {' or '.join(allowed)}, got {dtype}")


def result(op: Op, dtype: DType, shape: Sequence[int], index: int = 0) -> TensorType:
    """An output's type, which must be what the graph declares."""
    computed, declared = TensorType(dtype, tuple(map(int, shape))), op.output(index)
    require_dtype(op, "the result", declared.dtype or dtype, (dtype,))
    op.require(min(shape, default=1) > 0, f"the result would be {computed}, but every size must be positive")
    tensor = op.operator.outputs[index] if op.operator and index < len(op.operator.outputs) else None
    if declared.shape is not None and not (tensor and tensor.extras.get("is_unranked")):
        stated = (tensor and tensor.shape_signature) or declared.shape
        op.require(
            len(stated) == len(shape) and all(want in (-1, got) for want, got in zip(stated, shape, strict=True)),
            f"the result is declared {TensorType(dtype, stated)}, but is {computed}",
        )
    return computed


def like(op: Op, x: Operand) -> TensorType:
    return result(op, x.dtype, x.shape)


def broadcast(op: Op, *operands: Operand) -> Shape:
    op.require(len({x.rank for x in operands}) == 1, f"{' and '.join(map(str, operands))} differ in rank")
    return op.broadcast(*operands)


def paired(op: Op, a: Operand, b: Operand, dtype: DType | None = None) -> TensorType:
    """The result of an element-wise operator on two operands of one type."""
    op.require_same_dtype(a, b)
    return result(op, dtype or a.dtype, broadcast(op, a, b))


def require_version_1_1(op: Op, what: str) -> None:
    """Arm's tools do not hold a graph to the version that it states, so such a graph is not called invalid."""
    if op.host.tosa_version < (1, 1):
        raise NewerVersionError(f"{what} needs TOSA 1.1, but the graph is of version 1.0")


def require_symmetric(name: str, values: Array, dtype: DType) -> Array:
    """TOSA's int4 has no -8."""
    if dtype is DType.INT4:
        require_within(name, values, -7, 7, "TOSA's int4, which is -7 to 7")
    return values


def require_elements(op: Op, x: Operand) -> None:
    op.require(min(x.shape, default=1) > 0, f"{x.name} is {x}, but every size must be positive")


def require_axis(op: Op, x: Operand, axis: int) -> None:
    require_elements(op, x)
    op.require(0 <= axis < x.rank, f"axis {axis} is out of range for {x}")


def require_vector(op: Op, name: str, values: Sequence[int], count: int, least: int) -> None:
    op.require_type(
        isinstance(values, tuple | list) and len(values) == count and all(isinstance(v, int) for v in values),
        f"{name} must have {count} integers, got {values!r:.60}",
    )
    op.require_type(min(values, default=least) >= least, f"{name} {list(values)} has a value below {least}")


def shape_values(op: Op, x: Const, count: int) -> list[int]:
    op.require_dtype(x, DType.SHAPE)
    op.require_shape(x, (count,))
    return x.tolist()


def single(op: Op, x: Const | None, dtype: DType) -> float:
    """The one value of an operand that a built model may leave out for 0."""
    if x is None:
        return 0
    op.require_dtype(x, dtype)
    op.require(x.shape in ((), (1,)), f"{x.name} must have shape [1], got {x}")
    value: float = x.tolist()[0]
    return value


def zero_point(op: Op, x: Const | None, dtype: DType) -> int:
    value = single(op, x, dtype)
    op.require(value == 0 or dtype is DType.INT8, f"{x and x.name} is {value}, but only int8 may have a zero point")
    return int(value)


def require_accumulator(op: Op, x: Operand, acc_type: Accumulator, allowed: Collection[str]) -> None:
    """Floats are summed in float32 whatever it says, which is at least as precise."""
    op.require_type(acc_type in (None, *allowed), f"acc_type must be {' or '.join(allowed)} for {x}, got {acc_type}")
