"""What a primitive is lowered to: kernels, their parameters, and calls. `circletool.compiler` prints them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from circletool.errors import UnsupportedError
from circletool.ir import Array, DType

Number: TypeAlias = int | float | np.float32
"""A Python float is a C double."""

C_TYPES = {
    DType.BOOL: "uint8_t",
    DType.FLOAT32: "float",
    DType.INT8: "int8_t",
    DType.INT16: "int16_t",
    DType.INT32: "int32_t",
    DType.INT64: "int64_t",
    DType.UINT8: "uint8_t",
    DType.UINT16: "uint16_t",
    DType.UINT32: "uint32_t",
}


@dataclass(frozen=True)
class Kernel:
    """A file of `kernels/`, with a value for each macro that it leaves open. It defines a function and its struct."""

    file: str
    macros: tuple[tuple[str, "str | int | Kernel"], ...]


@dataclass(frozen=True, eq=False)
class Structs:
    """A constant array of structs, to which a parameter points."""

    type: str | Kernel
    rows: Sequence[Sequence[Number]]
    row_bytes: int = 8


Value: TypeAlias = "Number | Array | Structs | Kernel | Fields | list[Fields] | None"
"""An array becomes a pointer to constants, a kernel a pointer to its function, and None a null pointer."""
Fields: TypeAlias = Mapping[str, Value]
InnerKernel: TypeAlias = tuple[Kernel, Fields]
"""A kernel with its parameters, for use inside another."""


@dataclass(frozen=True, eq=False)
class Call:
    """`kernel(&parameters, inputs..., output, scratch)`. Inputs and outputs are positions among the primitive's."""

    kernel: Kernel
    parameters: Fields
    inputs: tuple[int, ...] = (0,)
    output: int | None = 0
    """A call without an output is a check, whose kernel returns nonzero to end the run."""
    scratch_bytes: int = 0
    lead: int | None = None
    """The output may overlap a `replaceable` input if it starts at least this many bytes before that.

    With 0 the kernel works in place, and with None the two must lie apart.
    """
    replaceable: tuple[int, ...] = (0,)


def kernel(file: str, **macros: str | int | Kernel | DType) -> Kernel:
    values = ((name, c_type(value) if isinstance(value, DType) else value) for name, value in macros.items())
    return Kernel(file, tuple((name, int(value) if isinstance(value, bool) else value) for name, value in values))


def c_type(dtype: DType) -> str:
    support(dtype in C_TYPES, f"the type {dtype}")
    return C_TYPES[dtype]


def support(condition: object, what: str) -> None:
    if not condition:
        raise UnsupportedError(what)
