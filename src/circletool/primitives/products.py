"""Convolutions and matrix products."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np

from circletool.ir import Array, DType, Shape
from circletool.primitives.base import Pairwise, Unary
from circletool.primitives.output_stages import OutputStage
from circletool.primitives.windows import Window


@dataclass(frozen=True, eq=False)
class Filter:
    """Weights [output channels, *kernel, input channels of a group] and their bias. Neither is read until asked for."""

    dtype: DType
    shape: Shape
    read: Callable[[], Array]
    """The values as stored, often a strided view of the mapped file. They must not be changed."""
    zero_points: Array
    """One for all output channels, or one for each."""
    read_bias: Callable[[], Array] | None = None

    @property
    def channels(self) -> int:
        return self.shape[0]

    @property
    def depth(self) -> int:
        """How many products go into one accumulator."""
        return prod(self.shape[1:])

    def centered(self) -> Array:
        """The values minus their zero points. They stay a view if those are 0."""
        if not self.zero_points.any():
            return self.read()
        return np.subtract(self.read(), self.zero_points.reshape(-1, *[1] * len(self.shape[1:])), dtype=np.int32)

    def bias(self) -> Array:
        """One value for each output channel, in the stored type; int32 zeros if there is no bias."""
        return np.broadcast_to(self.read_bias().reshape(-1) if self.read_bias else np.int32(0), self.channels)


@dataclass(frozen=True, eq=False)
class Weighted(Unary):
    """Accumulates (x - input_zero_point) * (weight - its zero point), adds the bias, and applies the output stage."""

    filter: Filter
    input_zero_point: int
    output_stage: OutputStage

    @property
    def macs(self) -> int:
        return self.result.size * self.filter.depth


@dataclass(frozen=True, eq=False)
class FullyConnected(Weighted):
    """x, whatever its shape, is taken as rows of `filter.depth` values."""


@dataclass(frozen=True, eq=False)
class Conv(Weighted):
    """A convolution over any number of spatial axes, padded with real zeros. Depthwise is one group per channel."""

    window: Window

    @property
    def groups(self) -> int:
        return self.x.shape[-1] // self.filter.shape[-1]


@dataclass(frozen=True, eq=False)
class TransposeConv(Weighted):
    """Input position i and tap k add to output position i * stride + k * dilation - before, if there is one."""

    window: Window

    @property
    def macs(self) -> int:
        return prod(self.x.shape[:-1]) * prod(self.filter.shape)


@dataclass(frozen=True, eq=False)
class MatMul(Pairwise):
    """Multiplies the matrices in the last two axes, minus their zero points. The other axes broadcast."""

    output_stage: OutputStage
    zero_points: tuple[int, int] = (0, 0)
    transpose_a: bool = False
    transpose_b: bool = False

    @property
    def depth(self) -> int:
        return self.a.shape[-2 if self.transpose_a else -1]

    @property
    def macs(self) -> int:
        return self.result.size * self.depth
