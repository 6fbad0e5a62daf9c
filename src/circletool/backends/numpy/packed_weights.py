"""Weights packed for BLAS, with the bounds of the accumulators that they give."""

from functools import partial

import numpy as np

from circletool.backends.numpy.calls import Call
from circletool.backends.numpy.exactness import Integers, accumulator_bounds, exact_type, float32_parts
from circletool.backends.numpy.workspace import Workspace, aligned
from circletool.ir import Array, Shape

_MOST_COPIED = 2**20
"""BLAS is quicker on small weights that are not transposed; large ones stay where they are, often in the file."""
SMALL_PRODUCT = 10**6
"""Up to this many multiplications OpenBLAS works on the operands where they lie, and is up to twice as fast."""
_LEAST_ROWS = 8


class PackedWeights:
    """`weights` [channels, ...] have their zero points subtracted already. `inputs` is None for floats.

    Integer inputs are multiplied as they are stored, and padded with their zero point, which is folded into `bias`.
    """

    def __init__(self, weights: Array, bias: Array | None, inputs: Integers | None, splittable: bool = True) -> None:
        self.shape, self.channels = weights.shape, len(weights)
        self.padding = inputs.zero_point if inputs else 0
        # Quantized weights have at most 17 bits once centered, so float32 holds them.
        matrix = weights.reshape(self.channels, weights[:1].size).astype(np.float32, copy=False)
        self.dtype: type = np.float32
        self.parts = [slice(None)]
        self.bias: Array = np.zeros(self.channels, np.int64 if inputs else np.float32)
        if bias is not None:
            self.bias += bias
        self.bounds: Array | None = None
        """For integers, a bound on each channel's accumulator before the bias."""
        if inputs:
            self.bounds = accumulator_bounds(matrix, inputs.magnitude)
            self.bias -= inputs.zero_point * matrix.sum(axis=1, dtype=np.float64).astype(np.int64)
            parts = float32_parts(matrix, inputs.magnitude) if splittable else None
            self.dtype = np.float32 if parts else exact_type(self.bounds.max(initial=0))
            self.parts = parts or self.parts
        matrix = matrix.astype(self.dtype, copy=False).T
        self.matrix: Array = aligned(matrix) if matrix.size <= _MOST_COPIED else matrix
        """[terms, channels]"""

    def product(self, rows: Array, workspace: Workspace) -> tuple[list[Call], Array]:
        """Calls that multiply the work buffer `rows` [..., terms], and the buffer [count, channels] that they fill."""
        if rows.ndim == 2:
            rows = rows.reshape(self.stacked(len(rows)))
        shape = (*rows.shape[:-1], self.channels)
        acc = workspace.array("accumulators", shape, self.dtype)
        if len(self.parts) == 1:
            # With one term, dot scales a vector, and BLAS makes that 0 for a factor of 0, even where it holds NaN.
            multiply = np.dot if rows.ndim == 2 and len(self.matrix) > 1 else np.matmul
            return [partial(multiply, rows, self.matrix, acc)], acc.reshape(-1, self.channels)
        total = workspace.array("total", shape, np.float64)
        calls: list[Call] = []
        for part in self.parts:
            gather = partial(np.add, total, acc, total) if calls else partial(np.copyto, total, acc)
            calls += [partial(np.matmul, rows[..., part], self.matrix[part], acc), gather]
        return calls, total.reshape(-1, self.channels)

    def stacked(self, count: int) -> Shape:
        """The shape for `count` rows of terms: a stack of small products, if they divide into such."""
        most, terms = SMALL_PRODUCT // self.matrix.size, len(self.matrix)
        sizes = range(most, _LEAST_ROWS - 1, -1) if count > most else ()
        return next(((count // size, size, terms) for size in sizes if count % size == 0), (count, terms))
