"""The left operand of a product: the padded input, cut into bands that stay in the cache."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import gcd

import numpy as np

from circletool.backends.native.coverage import require
from circletool.backends.native.instruction_sets import InstructionSet
from circletool.backends.native.instructions import Element, Interleave, PadInput
from circletool.backends.native.memory import LARGEST_BUFFER, Address, grid, grid_offsets, offsets, scratch
from circletool.limits import limits
from circletool.primitives import Window

_BAND_BYTES = 2**17
_LEAST_BAND_ROWS = 96
"""Rows of the product. All the weights are read for each band."""


@dataclass(frozen=True, slots=True)
class Source:
    """The input as PadInput reads it. One byte of each int16 has the step 2."""

    address: Address
    element: Element
    zero_point: int = 0
    step: int = 1

    def padded_zero_point(self, target: InstructionSet) -> int:
        """The value that stands for zero once PadInput has converted the input for an integer product."""
        return self.zero_point + target.padded_offset - (128 if self.element is Element.UINT8 else 0)


@dataclass(frozen=True, slots=True)
class Band:
    preparation: list[PadInput | Interleave]
    input: Address
    first_row: int
    row_count: int


class Patches:
    """The windows of NHWC images. A row of the product stands for `pixels` neighbouring pixels of the result."""

    band_share = 1.0

    def __init__(self, images: int, window: Window, channels: int, pixels: int, target: InstructionSet, is_float: bool):
        self.images, (self.vertical, self.horizontal), self.channels = images, window, channels
        self.pixels, self.target, self.size = pixels, target, 4 if is_float else target.padded_size
        vertical, horizontal = window
        self.in_place = is_float and all(not axis.before and axis.extent <= axis.size for axis in window)
        self.row_size = (horizontal.size if self.in_place else horizontal.extent) * channels * self.size
        self.span = (vertical.kernel - 1) * vertical.dilation + 1
        self.band_images, self.band_height = images, vertical.output
        if not self.in_place:
            require(vertical.extent * self.row_size <= min(limits.tensor_bytes, LARGEST_BUFFER))
            room = int(_BAND_BYTES * self.band_share)
            self.band_images = min(images, max(1, room // (vertical.extent * self.row_size)))
            fitting = (room // self.row_size - self.span) // vertical.stride + 1
            self.band_height = min(vertical.output, max(fitting, self._least_height()))
        image_size = self.row_size * (vertical.size if self.in_place else self._extent(self.band_height))
        self._down = (self.band_images, image_size), (self.band_height, vertical.stride * self.row_size)

    def rows(self) -> Address:
        return grid_offsets(*self._down, self._across(self.size))

    def taps(self, columns: int, count: int) -> Address:
        """`count` taps of 4 bytes from each of the first `columns` of each of the kernel's rows."""
        vertical, horizontal = self.vertical, self.horizontal
        across = (columns, horizontal.dilation * self.channels * self.size)
        return grid_offsets((vertical.kernel, vertical.dilation * self.row_size), across, (count, 4))

    def bands(self, source: Source) -> Iterator[Band]:
        height, width = self.vertical.output, self.horizontal.output // self.pixels
        if self.in_place:
            yield Band([], source.address, 0, self.images * height * width)
            return
        for image in range(0, self.images, self.band_images):
            images = min(self.band_images, self.images - image)
            for row in range(0, height, self.band_height):
                rows = min(self.band_height, height - row)
                preparation = self._preparation(source, image, images, row, rows)
                yield Band(preparation, preparation[-1].output, (image * height + row) * width, images * rows * width)

    def _preparation(self, source: Source, image: int, images: int, row: int, rows: int) -> list[PadInput | Interleave]:
        return [self._padding(source, image, images, row, rows)]

    def _least_height(self) -> int:
        return max(-(-_LEAST_BAND_ROWS // self.horizontal.output), 2 * self.span // self.vertical.stride)

    def _across(self, size: int) -> tuple[int, int]:
        return self.horizontal.output // self.pixels, self.pixels * self.horizontal.stride * self.channels * size

    def _extent(self, rows: int) -> int:
        return (rows - 1) * self.vertical.stride + self.span

    def _padding(self, source: Source, image: int, images: int, row: int, rows: int) -> PadInput:
        vertical, horizontal, channels = self.vertical, self.horizontal, self.channels
        row_stride = horizontal.size * channels * source.step * source.element.size
        start, extent = row * vertical.stride - vertical.before, self._extent(rows)
        top, left = min(max(-start, 0), extent), min(horizontal.before, horizontal.extent)
        height = max(min(start + extent, vertical.size) - max(start, 0), 0)
        first = source.address + (image * vertical.size + (max(start, 0) if height else 0)) * row_stride
        down = top, height, extent - top - height
        across = left * channels, horizontal.used * channels, (horizontal.extent - left - horizontal.used) * channels
        if height == extent and horizontal.size == horizontal.extent == horizontal.used:
            # One long row converts faster than many short ones.
            down, across = (0, 1, 0), (0, height * across[1], 0)
        output = scratch(images * extent * self.row_size)
        strides = vertical.size * row_stride, row_stride
        return PadInput(first, output, source.element, source.step, source.zero_point, images, *strides, *down, *across)


class InterleavedPatches(Patches):
    """For an integer depthwise convolution. Each 4 bytes hold one channel of a few rows of the window: a layer.

    Windows that overlap share their layers, so one is made for every `_spacing` rows of the padded input.
    """

    band_share = 0.25

    @property
    def layers(self) -> int:
        """Those of one window."""
        return -(-self.vertical.kernel // self.target.dot_depth)

    @property
    def _layer_span(self) -> int:
        return self.target.dot_depth * self.vertical.dilation

    @property
    def _spacing(self) -> int:
        return gcd(self.vertical.stride, self._layer_span) if self.layers > 1 else self.vertical.stride

    @property
    def _layer_size(self) -> int:
        return 4 * self.horizontal.extent * self.channels

    def rows(self) -> Address:
        images = (self.band_images, self._layers_in(self.band_height) * self._layer_size)
        down = (self.band_height, self.vertical.stride // self._spacing * self._layer_size)
        return grid_offsets(images, down, self._across(4))

    def taps(self, columns: int, count: int) -> Address:
        """Each of the first `columns` of each layer, `count` times."""
        down = (self.layers, self._layer_span // self._spacing * self._layer_size)
        return grid_offsets(down, (columns, 4 * self.horizontal.dilation * self.channels), (count, 0))

    def _layers_in(self, rows: int) -> int:
        return ((rows - 1) * self.vertical.stride + (self.layers - 1) * self._layer_span) // self._spacing + 1

    def _preparation(self, source: Source, image: int, images: int, row: int, rows: int) -> list[PadInput | Interleave]:
        padding = self._padding(source, image, images, row, rows)
        layers, extent = self._layers_in(rows), self._extent(rows)
        require(images * layers * self._layer_size <= min(limits.tensor_bytes, LARGEST_BUFFER // 2))
        # The rows that fill up a window's last layer have zero weights, so any row will do for them.
        within = np.minimum(grid((layers, self._spacing), (self.target.dot_depth, self.vertical.dilation)), extent - 1)
        starts = offsets(np.add.outer(np.arange(images) * extent, within) * self.row_size)
        output = scratch(images * layers * self._layer_size + 16 * self.target.lanes)
        return [padding, Interleave(padding.output, starts, output, images * layers, self._layer_size // 4)]
