"""Element types."""

from enum import StrEnum
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from circletool.errors import InputError

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]

MAX_RANK = 32
"""The most axes that a tensor can have, which is the limit of NumPy 1."""


class DType(StrEnum):
    """The type of a tensor's elements. A member equals its value: `DType.INT8 == "int8"`."""

    BOOL = "bool"
    INT2 = "int2"
    INT4 = "int4"
    INT8 = "int8"
    INT16 = "int16"
    INT32 = "int32"
    INT48 = "int48"
    INT64 = "int64"
    UINT4 = "uint4"
    UINT8 = "uint8"
    UINT16 = "uint16"
    UINT32 = "uint32"
    UINT64 = "uint64"
    FLOAT8_E4M3FN = "float8_e4m3fn"
    FLOAT8_E5M2 = "float8_e5m2"
    BFLOAT16 = "bfloat16"
    FLOAT16 = "float16"
    FLOAT32 = "float32"
    FLOAT64 = "float64"
    COMPLEX64 = "complex64"
    COMPLEX128 = "complex128"
    STRING = "string"
    RESOURCE = "resource"
    VARIANT = "variant"
    GGML_Q4_0 = "ggml_q4_0"
    GGML_Q4_1 = "ggml_q4_1"
    GGML_Q8_0 = "ggml_q8_0"
    GGML_Q8_1 = "ggml_q8_1"
    MXFP4 = "mxfp4"
    MXINT8 = "mxint8"
    SHAPE = "shape"
    """TOSA's shape values."""
    UNKNOWN = "unknown"
    """A type newer than our schemas; its code stays in the tensor's `extras`."""

    @classmethod
    def of(cls, name: "DType | DTypeLike") -> "DType":
        """The member for a name such as "int4", or for a NumPy type."""
        if isinstance(name, str) and name.lower() in _NAMES:
            return cls(name.lower())
        try:
            dtype = np.dtype(name)
            return cls.STRING if dtype.kind in "SUO" else cls(dtype.name)
        except (TypeError, ValueError):
            raise InputError(f"{name!r} is not a tensor type; the types are {', '.join(cls)}") from None

    @property
    def numpy(self) -> np.dtype[Any]:
        """How values are held in memory: packed integers widened, blocks as floats, strings as `bytes` objects."""
        return _numpy_type(self)

    @property
    def bits(self) -> int:
        """The stored width of one element, for types that have one."""
        return _PACKED_BITS.get(self) or 8 * self.numpy.itemsize

    @property
    def is_integer(self) -> bool:
        return self.startswith(("int", "uint"))

    @property
    def is_float(self) -> bool:
        return self.startswith(("float", "bfloat"))

    @property
    def bounds(self) -> tuple[int, int]:
        """The minimum and the maximum of an integer type."""
        return (0, 2**self.bits - 1) if self.startswith("uint") else (-(2 ** (self.bits - 1)), 2 ** (self.bits - 1) - 1)


_NAMES = frozenset(DType)
_PACKED_BITS = {DType.INT2: 2, DType.INT4: 4, DType.UINT4: 4, DType.INT48: 48}
_HELD_AS = {
    DType.INT2: "int8",
    DType.INT4: "int8",
    DType.UINT4: "uint8",
    DType.INT48: "int64",
    DType.SHAPE: "int64",
    DType.STRING: "object",
    DType.RESOURCE: "int32",
    DType.VARIANT: "object",
    DType.UNKNOWN: "uint8",
}


def finite_bounds(dtype: DType) -> tuple[float, float]:
    """C++'s numeric_limits lowest() and max(), from which the runtimes start a search for a maximum or a minimum."""
    if dtype.is_float:
        return float(np.finfo(dtype.numpy).min), float(np.finfo(dtype.numpy).max)
    return (False, True) if dtype is DType.BOOL else dtype.bounds


@cache
def _numpy_type(dtype: DType) -> np.dtype[Any]:
    if dtype.startswith(("bfloat", "float8")):
        import ml_dtypes

        extension: np.dtype[Any] = np.dtype(getattr(ml_dtypes, dtype))
        return extension
    if dtype.startswith(("ggml", "mx")):
        return np.dtype(np.float32)
    return np.dtype(_HELD_AS.get(dtype, dtype.value))
