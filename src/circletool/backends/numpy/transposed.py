"""Transposed convolution: each input pixel adds its products with the kernel to a window of the output."""

from math import prod

import numpy as np

from circletool.backends import Kernel
from circletool.backends.numpy.calls import Stage
from circletool.backends.numpy.packed_weights import PackedWeights
from circletool.backends.numpy.padded_input import tap_positions
from circletool.backends.numpy.workspace import Workspace
from circletool.ir import Array, Shape
from circletool.limits import limits
from circletool.primitives.windows import Window, output_shape


def transposed_convolution(
    shape: Shape, window: Window, weights: PackedWeights, zero_point: int, stage: Stage, workspace: Workspace
) -> Kernel:
    """`weights` must not be `splittable`, and must be packed for inputs that are `centered`."""
    result_shape = output_shape(shape[0], window, weights.channels)
    if not prod(result_shape):
        return lambda x: np.empty(result_shape, stage.dtype)
    limits.check_terms(prod(shape[:-1]), weights.matrix.size)
    acc = workspace.array("accumulators", result_shape, weights.dtype)
    products = workspace.array("rows", (*shape[:-1], weights.channels), weights.dtype)
    matrices = weights.matrix.reshape(*weights.shape[1:], weights.channels)
    taps = []
    for tap in np.ndindex(*weights.shape[1:-1]):
        positions = (
            tap_positions(axis, index, axis.size, axis.output) for axis, index in zip(window, tap, strict=True)
        )
        sources, targets = zip(*positions, strict=True)
        if (target := acc[:, *targets]).size:
            taps.append((matrices[tap], products[:, *sources], target))
    flat_products = products.reshape(-1, weights.channels)
    calls, store = stage.bind(acc.reshape(-1, weights.channels))

    def run(x: Array) -> Array:
        rows = np.subtract(x, zero_point, dtype=weights.dtype).reshape(len(flat_products), shape[-1])
        acc.fill(0)
        for matrix, source, target in taps:
            np.matmul(rows, matrix, flat_products)
            np.add(target, source, target)
        for call in calls:
            call()
        result = np.empty(result_shape, stage.dtype)
        store(result.reshape(-1, weights.channels))
        return result

    return run
