"""Tensors and their types."""

from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np

from circletool.errors import InputError, InvalidModelError, located
from circletool.ir import storage
from circletool.ir.dtypes import MAX_RANK, Array, DType, Shape
from circletool.ir.expressions import Expression
from circletool.ir.quantization import Quantization
from circletool.ir.sparsity import Sparsity, stored_positions
from circletool.limits import limits


@dataclass(frozen=True, slots=True)
class TensorType:
    dtype: DType
    shape: Shape
    quantization: Quantization | None = None

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    def with_shape(self, shape: Shape | list[int]) -> "TensorType":
        return TensorType(self.dtype, tuple(map(int, shape)), self.quantization)

    def check_size(self, stored_elements: int = 0) -> None:
        """Refuse a type whose values could not be allocated, unless the file itself holds as many elements."""
        if min(self.shape, default=0) < 0 or self.rank > MAX_RANK:
            raise InvalidModelError(f"{self} is not a possible shape")
        # NumPy cannot make even an empty array whose other dimensions are too large.
        elements = prod(size or 1 for size in self.shape)
        if elements > stored_elements and (size := elements * self.dtype.numpy.itemsize) > limits.tensor_bytes:
            limits.check("tensor_bytes", size, f"bytes of {self}")

    def __str__(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.shape))}]"


@dataclass(eq=False, slots=True)
class Tensor(Expression):
    """A value in a graph. Tensors are equal only to themselves, and their names need not be unique.

    On a tensor of a builder or an editor, arithmetic and indexing add operators: `2 * x[0, 1:] + y`.
    """

    name: str
    dtype: DType
    shape: Shape
    quantization: Quantization | None = None
    data: Array | None = None
    """A constant's bytes as stored, often a view of the mapped file. Tensors that share a buffer share this object."""
    is_variable: bool = False
    shape_signature: Shape | None = None
    """The shape with -1 for each dynamic dimension."""
    sparsity: Sparsity | None = None
    extras: dict[str, Any] = field(default_factory=dict)
    """Fields of the file that circletool does not interpret, kept so that saving loses nothing."""

    @classmethod
    def constant(
        cls, name: str, values: Array, dtype: DType | None = None, quantization: Quantization | None = None
    ) -> "Tensor":
        dtype = dtype or DType.of(values.dtype)
        return cls(name, dtype, values.shape, quantization, storage.pack(values, dtype))

    @property
    def type(self) -> TensorType:
        return TensorType(self.dtype, self.shape, self.quantization)

    @property
    def is_constant(self) -> bool:
        return self.data is not None and not self.is_variable

    @property
    def dynamic_axes(self) -> tuple[int, ...]:
        """The axes of the dynamic dimensions."""
        return tuple(axis for axis, size in enumerate(self.shape_signature or ()) if size < 0)

    @property
    def free_axes(self) -> tuple[int, ...]:
        """Another name for `dynamic_axes`."""
        return self.dynamic_axes

    def values(self) -> Array:
        """The values, still quantized, as a dense array that must not be changed."""
        with located(f"tensor {self.name!r}"):
            if self.data is None:
                raise InputError("it holds no data")
            if self.sparsity is None:
                if not self.type.size:
                    self.type.check_size()
                return storage.unpack(self.data, self.dtype, self.shape)
            self.type.check_size()
            positions = stored_positions(self.sparsity, self.shape)
            dense = np.zeros(self.type.size, self.dtype.numpy)
            dense[positions] = storage.unpack(self.data, self.dtype, positions.shape)
            return dense.reshape(self.shape)

    def __repr__(self) -> str:
        return f"<Tensor {self.name!r} {self.type}>"
