"""Products of rows with a constant matrix, as the recurrent layers take them at each time step."""

from collections.abc import Callable

import numpy as np

from circletool.backends.numpy.exactness import Integers, accumulator_bounds, exact_type
from circletool.ir import Array, DType, TensorType


def integer_product(matrix: Array, rows: Integers) -> Callable[[Array], Array]:
    """Multiplies integer rows, minus their zero point, with the rows of `matrix`. It gives int64."""
    transposed = packed(matrix, rows.centered)
    zero_point = transposed.dtype.type(rows.zero_point)
    return lambda values: times(values.astype(transposed.dtype) - zero_point, transposed).astype(np.int64)


def times(rows: Array, matrix: Array) -> Array:
    """One matrix product, where NumPy would take one for each time step."""
    if rows.ndim == 2:
        return np.asarray(rows @ matrix)
    products = TensorType(DType.of(matrix.dtype), (*rows.shape[:-1], matrix.shape[1]))
    products.check_size()
    return np.reshape(rows.reshape(-1, rows.shape[-1]) @ matrix, products.shape)


def packed(matrix: Array, rows: Integers) -> Array:
    """The transpose, in the fastest type that accumulates exactly."""
    return matrix.T.astype(exact_type(accumulator_bounds(matrix.astype(np.int16), rows.magnitude).max(initial=0)))
