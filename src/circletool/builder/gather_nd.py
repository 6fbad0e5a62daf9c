"""GatherND as OpenVINO defines it, built from operators that circle and tflite have.

The indices are laid out as rows, so that no operator gets a rank that a runtime refuses. Each row then gets its
batch's coordinates in front, which makes it an index for the plain GATHER_ND.
"""

from math import prod
from numbers import Integral
from typing import Any

import numpy as np

from circletool.builder.base import BaseBuilder
from circletool.builder.constants import Value
from circletool.errors import InvalidModelError
from circletool.ir import Array, DType, Shape, Tensor


def check_gather_nd(data: Tensor, indices: Tensor, batch_dims: int) -> None:
    shapes = f"data {data.type} and indices {indices.type}"
    if not indices.dtype.is_integer:
        raise InvalidModelError(f"indices must be integers, got {indices.type}")
    if not (data.shape and indices.shape):
        raise InvalidModelError(f"a scalar cannot be gathered from or with, got {shapes}")
    if not isinstance(batch_dims, Integral) or not 0 <= batch_dims < min(len(data.shape), len(indices.shape)):
        raise InvalidModelError(f"batch_dims must be 0 or more and below the ranks of {shapes}, got {batch_dims}")
    if len(indices.shape) - 1 in indices.dynamic_axes:
        raise InvalidModelError("the last axis of indices cannot be dynamic: it decides the result's rank")
    if batch_dims + indices.shape[-1] > len(data.shape):
        raise InvalidModelError(
            f"{batch_dims} batch axes and {indices.shape[-1]} coordinates are more than the axes of data {data.type}"
        )
    for axis in range(batch_dims):
        if data.shape[axis] != indices.shape[axis] and axis not in (*data.dynamic_axes, *indices.dynamic_axes):
            raise InvalidModelError(f"{shapes} differ in batch axis {axis}")


class BatchedGather:
    def __init__(self, builder: BaseBuilder[int], data: Tensor, indices: Tensor, batch_dims: int) -> None:
        self.builder, self.data, self.indices, self.batch_dims = builder, data, indices, batch_dims
        self.leading_shape, self.depth = indices.shape[:-1], indices.shape[-1]
        narrow = indices.dtype.bounds[1] < 2**31
        self.dtype = DType.INT32 if narrow else DType.INT64

    def add(self, flatten_batch: bool, wrap_negative: bool) -> Tensor:
        merged = self.batch_dims if flatten_batch and self.batch_dims > 1 else 0
        indexed = range(self.batch_dims, self.batch_dims + self.depth)
        if self.indices.is_constant and set(indexed).isdisjoint(self.data.dynamic_axes):
            coordinates = self._constant_coordinates(wrap_negative)
            shape = (*_merged(self.leading_shape, merged), coordinates.shape[-1])
            return self._add("GATHER_ND", self.data, self._constant(coordinates.reshape(shape)))

        count = -1 if self.indices.dynamic_axes else prod(self.leading_shape)
        rows = self.indices if self.indices.dtype is self.dtype else self._add("CAST", self.indices, dtype=self.dtype)
        rows = self._reshape(rows, (count, self.depth)) if self.depth or count >= 0 else rows
        if wrap_negative and self.depth:
            # -1 for a negative index and otherwise 0. A remainder would hide an index that is out of range.
            signs = self._add("MAXIMUM", self._add("MINIMUM", rows, self._constant(0)), self._constant(-1))
            rows = self._add("SUB", rows, self._add("MUL", signs, self._sizes(self.data, indexed, self.dtype)))
        if self.batch_dims:
            parts = [*self._batch_columns(), *([rows] if self.depth else [])]
            rows = self._add("CONCATENATION", *parts, axis=1) if parts[1:] else parts[0]
        return self._shaped(self._add("GATHER_ND", self.data, rows), merged)

    def _constant_coordinates(self, wrap_negative: bool) -> Array:
        values = self.indices.values()
        sizes = np.array(self.data.shape[self.batch_dims :][: self.depth], np.int64)
        if (outside := np.argwhere((values < (-sizes if wrap_negative else 0)) | (values >= sizes))).size:
            at = outside[0].tolist()
            value, size = values[tuple(at)], sizes[at[-1]]
            advice = "; wrap_negative=True counts from the end" if -size <= value < 0 else ""
            raise InvalidModelError(f"indices{at} is {value}, which is out of range for an axis of size {size}{advice}")
        rows = values.astype(np.int64).reshape(prod(self.leading_shape), self.depth)
        return np.concatenate([self._grid(), rows + sizes * (rows < 0)], axis=1)

    def _grid(self) -> Array:
        """The batch coordinates of each row."""
        return np.indices(self.leading_shape)[: self.batch_dims].reshape(self.batch_dims, prod(self.leading_shape)).T

    def _batch_columns(self) -> list[Tensor]:
        if not self.indices.dynamic_axes:
            return [self._constant(self._grid())]
        rank = len(self.leading_shape)
        sizes, columns = self._sizes(self.indices, range(rank)), []
        for axis in range(self.batch_dims):
            size = self._reshape(self._sizes(self.indices, range(axis, axis + 1)), ())
            line = self._reshape(self._add("RANGE", 0, size, 1), tuple(-1 if i == axis else 1 for i in range(rank)))
            column = self._reshape(self._add("BROADCAST_TO", line, sizes), (-1, 1))
            columns.append(column if self.dtype is DType.INT32 else self._add("CAST", column, dtype=self.dtype))
        return columns

    def _shaped(self, picked: Tensor, merged: int) -> Tensor:
        """Reshape the rows to the leading dimensions of the indices."""
        rest = range(self.batch_dims + self.depth, len(self.data.shape))
        if not self.indices.dynamic_axes and set(rest).isdisjoint(self.data.dynamic_axes):
            return self._reshape(picked, (*_merged(self.leading_shape, merged), *self.data.shape[rest.start :]))
        parts: list[Value] = [[-1]] if merged else []
        for tensor, axes in ((self.indices, range(merged, len(self.leading_shape))), (self.data, rest)):
            parts += [self._sizes(tensor, axes)] if axes else []
        return self._add("RESHAPE", picked, self._add("CONCATENATION", *parts) if parts[1:] else parts[0])

    def _sizes(self, tensor: Tensor, axes: range, dtype: DType = DType.INT32) -> Tensor:
        if set(axes).isdisjoint(tensor.dynamic_axes):
            return self.builder.constant([tensor.shape[axis] for axis in axes], dtype)
        return self._add("SLICE", self._add("SHAPE", tensor, dtype=dtype), [axes.start], [len(axes)])

    def _reshape(self, tensor: Tensor, shape: Shape) -> Tensor:
        if (tensor.shape_signature or tensor.shape) == shape:
            return tensor
        return self._add("RESHAPE", tensor, np.array(shape, np.int32))

    def _constant(self, values: Array | int) -> Tensor:
        return self.builder.constant(values, self.dtype)

    def _add(self, kind: str, *inputs: Value, **options: Any) -> Tensor:
        return self.builder.operator(kind, *inputs, **options)[0]


def _merged(shape: Shape, count: int) -> Shape:
    return (prod(shape[:count]), *shape[count:]) if count else shape
