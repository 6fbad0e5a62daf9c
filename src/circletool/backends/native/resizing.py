"""Lowers bilinear resizing."""

from collections.abc import Iterator
from math import prod

import numpy as np

from circletool.backends.native.coverage import require
from circletool.backends.native.instructions import ELEMENTS, Instruction, Resize
from circletool.backends.native.memory import Address, constant, offsets
from circletool.ir import DType
from circletool.primitives import BilinearResize


def bilinear(resize: BilinearResize, x: Address, y: Address) -> Iterator[Instruction]:
    dtype, (images, height, width, channels) = resize.x.dtype, resize.x.shape
    require(dtype in ((DType.INT8,) if resize.in_fixed_point else (DType.UINT8, DType.FLOAT32)))
    element = ELEMENTS[dtype]
    tables, gains = [], []
    for axis, stride in ((resize.rows, width * channels), (resize.columns, channels)):
        indices, weights = (np.stack(pair, axis=1) for pair in zip(*resize.neighbours(axis), strict=True))
        tables += [
            offsets(indices * stride * element.size),
            constant(weights, np.int32 if resize.in_fixed_point else np.float32),
        ]
        gains.append(float(abs(weights).sum(axis=1).max()))
    # At the edges a weight is negative, so the sizes of two add up to more than 1.
    require(128 * prod(gains) <= 2**30)
    rows, row_weights, columns, column_weights = tables
    sizes = images, height * width * channels * element.size, resize.rows.new, resize.columns.new, channels
    yield Resize(x, rows, row_weights, columns, column_weights, y, element, *sizes)
