"""Kernels that resize images."""

import numpy as np

from circletool.backends import Kernel
from circletool.ir import Array, DType
from circletool.numerics.fixed_point import rounding_shift
from circletool.primitives import BilinearResize, NearestResize
from circletool.primitives.resizing import FRACTION_BITS


def nearest(resize: NearestResize) -> Kernel:
    rows, columns = resize.rows.nearest(), resize.columns.nearest()
    return lambda data: _pixels(data, rows, columns)


def bilinear(resize: BilinearResize) -> Kernel:
    rows, columns = resize.neighbours(resize.rows), resize.neighbours(resize.columns)

    def run(data: Array) -> Array:
        # The order of the terms and of their factors decides how uint8 rounds.
        total = sum(
            _pixels(data, row, column) * row_weight[:, None, None] * column_weight[:, None]
            for column, column_weight in columns
            for row, row_weight in rows
        )
        if resize.in_fixed_point:
            return rounding_shift(total, 2 * FRACTION_BITS).astype(data.dtype)
        return np.asarray(total + np.float32(0.5) if resize.x.dtype is DType.UINT8 else total).astype(data.dtype)

    return run


def _pixels(data: Array, rows: Array, columns: Array) -> Array:
    # Resizing in this order keeps the intermediate image within the sizes of the input and the result.
    if rows.size * data.shape[2] <= data.shape[1] * columns.size:
        return data.take(rows, 1).take(columns, 2)
    return data.take(columns, 2).take(rows, 1)
