"""Transposed convolution: each input cell adds its products with the kernel to a window of the output."""

from math import prod

import numpy as np

from circletool.backends import Kernel
from circletool.backends.numpy.calls import Finish
from circletool.backends.numpy.filters import Filter
from circletool.backends.numpy.windows import Window, output_shape, tap_cells
from circletool.backends.numpy.workspace import Workspace
from circletool.ir import Array, Shape
from circletool.limits import limits


def transposed_convolution(
    shape: Shape, window: Window, weights: Filter, zero_point: int, finish: Finish, workspace: Workspace
) -> Kernel:
    """Input cell i and tap k add to output cell i * stride + k * dilation - before, if there is one.

    `weights` are [channels out, *kernel, channels in], not `splittable`, and made for inputs that are `centred`.
    """
    result_shape = output_shape(shape[0], window, weights.channels)
    if not prod(result_shape):
        return lambda x: np.empty(result_shape, finish.dtype)
    limits.check_terms(prod(shape[:-1]), weights.matrix.size)
    sums = workspace.array("sums", result_shape, weights.dtype)
    products = workspace.array("rows", (*shape[:-1], weights.channels), weights.dtype)
    matrices = weights.matrix.reshape(*weights.shape[1:], weights.channels)
    taps = []
    for tap in np.ndindex(*weights.shape[1:-1]):
        cells = (tap_cells(axis, index, axis.size, axis.output) for axis, index in zip(window, tap, strict=True))
        sources, targets = zip(*cells, strict=True)
        if (target := sums[:, *targets]).size:
            taps.append((matrices[tap], products[:, *sources], target))
    flat_products = products.reshape(-1, weights.channels)
    calls, store = finish.bind(sums.reshape(-1, weights.channels))

    def run(x: Array) -> Array:
        rows = np.subtract(x, zero_point, dtype=weights.dtype).reshape(len(flat_products), shape[-1])
        sums.fill(0)
        for matrix, source, target in taps:
            np.matmul(rows, matrix, flat_products)
            np.add(target, source, target)
        for call in calls:
            call()
        result = np.empty(result_shape, finish.dtype)
        store(result.reshape(-1, weights.channels))
        return result

    return run
