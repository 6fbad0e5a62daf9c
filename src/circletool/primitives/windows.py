"""The geometry of a window that slides over the spatial axes of a channels-last tensor."""

from dataclasses import dataclass
from functools import reduce
from typing import TypeAlias

import numpy as np

from circletool.ir import Array, Shape


@dataclass(frozen=True, slots=True)
class Axis:
    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    """The padding in front of the input. The padding behind it follows from `output`."""
    output: int

    @property
    def extent(self) -> int:
        """How many elements of the padded input the windows span."""
        return (self.output - 1) * self.stride + (self.kernel - 1) * self.dilation + 1

    @property
    def used(self) -> int:
        """How many of the input's elements lie within `extent`."""
        return max(0, min(self.size, self.extent - self.before))

    @property
    def spans(self) -> tuple[Array, Array]:
        """Where each window starts and ends inside the input, if it has no dilation."""
        starts = np.arange(self.output) * self.stride - self.before
        return np.maximum(starts, 0), np.minimum(starts + self.kernel, self.size)


Window: TypeAlias = tuple[Axis, ...]


def output_shape(batch: int, window: Window, channels: int) -> Shape:
    return (batch, *(axis.output for axis in window), channels)


def element_counts(window: Window) -> Array:
    """[*output, 1]: how many elements of each window lie inside the input."""
    counts = [np.maximum(ends - starts, 0) for starts, ends in (axis.spans for axis in window)]
    return np.asarray(reduce(np.multiply.outer, counts))[..., None]
