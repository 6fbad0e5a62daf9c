"""The geometry of a window that slides over the spatial axes of a channels-last tensor."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np
from numpy.lib.stride_tricks import as_strided

from circletool.backends.numpy.calls import Call
from circletool.backends.numpy.workspace import Workspace
from circletool.ir import Array, Shape

_KEPT_CANVAS_BYTES = 2**18


@dataclass(frozen=True, slots=True)
class Axis:
    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    """Cells of padding in front of the input. Those behind it follow from `output`."""
    output: int

    @property
    def extent(self) -> int:
        """The padded cells that the windows span."""
        return (self.output - 1) * self.stride + (self.kernel - 1) * self.dilation + 1

    @property
    def used(self) -> int:
        """The input's cells within `extent`."""
        return max(0, min(self.size, self.extent - self.before))


Window = Sequence[Axis]


def output_shape(batch: int, window: Window, channels: int) -> Shape:
    return (batch, *(axis.output for axis in window), channels)


def tap_cells(axis: Axis, tap: int, count: int, size: int) -> tuple[slice, slice]:
    """Which of `count` windows have this tap inside an axis of `size` cells, and those cells."""
    offset = tap * axis.dilation - axis.before
    first, end = max(0, -(offset // axis.stride)), min(count, (size - 1 - offset) // axis.stride + 1)
    if first >= end:
        return slice(0), slice(0)
    return slice(first, end), slice(first * axis.stride + offset, (end - 1) * axis.stride + offset + 1, axis.stride)


class Canvas:
    """The input as the type that sums are made in, with padding around it."""

    def __init__(self, shape: Shape, window: Window, fill: float, dtype: type, workspace: Workspace) -> None:
        batch, *_, channels = shape
        padded = (batch, *(axis.extent for axis in window), channels)
        inside = (slice(None), *(slice(axis.before, axis.before + axis.used) for axis in window))
        self.crop = (slice(None), *(slice(axis.used) for axis in window))
        """The part of the input that belongs in `interior`."""
        self.borders: list[Call] = []
        """What must be called before the windows are read."""
        if prod(padded) * np.dtype(dtype).itemsize <= _KEPT_CANVAS_BYTES:
            array = workspace.kept(tuple((axis.before, axis.used) for axis in window), padded, fill, dtype)
        else:
            array = workspace.array("canvas", padded, dtype)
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
