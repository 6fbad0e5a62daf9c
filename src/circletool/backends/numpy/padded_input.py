"""The padded input of a convolution, and its windows as a strided view."""

from functools import partial
from math import prod

import numpy as np
from numpy.lib.stride_tricks import as_strided

from circletool.backends.numpy.calls import Call
from circletool.backends.numpy.workspace import Workspace
from circletool.ir import Array, Shape
from circletool.primitives import Axis, Window

_KEPT_BYTES = 2**18


def tap_positions(axis: Axis, tap: int, count: int, size: int) -> tuple[slice, slice]:
    """Which of `count` windows have this tap inside an axis of `size` elements, and those elements."""
    offset = tap * axis.dilation - axis.before
    first, end = max(0, -(offset // axis.stride)), min(count, (size - 1 - offset) // axis.stride + 1)
    if first >= end:
        return slice(0), slice(0)
    return slice(first, end), slice(first * axis.stride + offset, (end - 1) * axis.stride + offset + 1, axis.stride)


class PaddedInput:
    """The input in the accumulators' type, with padding around it."""

    def __init__(self, shape: Shape, window: Window, fill: float, dtype: type, workspace: Workspace) -> None:
        batch, *_, channels = shape
        padded = (batch, *(axis.extent for axis in window), channels)
        inside = (slice(None), *(slice(axis.before, axis.before + axis.used) for axis in window))
        self.crop = (slice(None), *(slice(axis.used) for axis in window))
        """The part of the input that belongs in `interior`."""
        self.borders: list[Call] = []
        """What must be called before the windows are read."""
        if prod(padded) * np.dtype(dtype).itemsize <= _KEPT_BYTES:
            array = workspace.kept(tuple((axis.before, axis.used) for axis in window), padded, fill, dtype)
        else:
            array = workspace.array("padded input", padded, dtype)
            for position, axis in enumerate(window, start=1):
                for border in (slice(axis.before), slice(axis.before + axis.used, None)):
                    if (strip := array[(*[slice(None)] * position, border)]).size:
                        self.borders.append(partial(strip.fill, fill))
        self.interior: Array = array[inside]
        first, *steps, last = array.strides
        self.windows: Array = as_strided(
            array,
            (batch, *(axis.output for axis in window), *(axis.kernel for axis in window), channels),
            (
                first,
                *(step * axis.stride for step, axis in zip(steps, window, strict=True)),
                *(step * axis.dilation for step, axis in zip(steps, window, strict=True)),
                last,
            ),
        )
        """[batch, *output, *kernel, channels]"""
