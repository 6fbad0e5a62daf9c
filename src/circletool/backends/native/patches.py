"""The left operand of a product: the padded input, cut into bands that stay in the cache."""

from collections.abc import Iterator
from dataclasses import dataclass

from circletool.backends.native.instructions import Element, PadInput
from circletool.backends.native.memory import LARGEST_BUFFER, Address, grid, offsets, scratch
from circletool.backends.native.output_stages import require
from circletool.limits import limits
from circletool.primitives import Axis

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


@dataclass(frozen=True, slots=True)
class Band:
    padding: list[PadInput]
    input: Address
    first_row: int
    row_count: int


class Patches:
    """The windows of NHWC images, whose elements take `size` bytes once they are padded."""

    def __init__(self, images: int, window: tuple[Axis, ...], channels: int, size: int, is_float: bool) -> None:
        self.images, (self.vertical, self.horizontal), self.channels, self.size = images, window, channels, size
        vertical, horizontal = window
        self.in_place = is_float and all(not axis.before and axis.extent <= axis.size for axis in window)
        self.row_size = (horizontal.size if self.in_place else horizontal.extent) * channels * size
        self.span = (vertical.kernel - 1) * vertical.dilation + 1
        self.band_images, self.band_height = images, vertical.output
        if not self.in_place:
            require(vertical.extent * self.row_size <= min(limits.tensor_bytes, LARGEST_BUFFER))
            self.band_images = min(images, max(1, _BAND_BYTES // (vertical.extent * self.row_size)))
            fitting = (_BAND_BYTES // self.row_size - self.span) // vertical.stride + 1
            least = max(-(-_LEAST_BAND_ROWS // horizontal.output), 2 * self.span // vertical.stride)
            self.band_height = min(vertical.output, max(fitting, least))
        self.image_size = self.row_size * (vertical.size if self.in_place else self._extent(self.band_height))
        self.rows = offsets(
            grid(
                (self.band_images, self.image_size),
                (self.band_height, vertical.stride * self.row_size),
                (horizontal.output, horizontal.stride * channels * size),
            )
        )

    def taps(self, columns: int, count: int) -> Address:
        """`count` taps of 4 bytes from each of the first `columns` of each of the kernel's rows."""
        vertical, horizontal = self.vertical, self.horizontal
        across = (columns, horizontal.dilation * self.channels * self.size)
        return offsets(grid((vertical.kernel, vertical.dilation * self.row_size), across, (count, 4)))

    def bands(self, source: Source, to_float: bool) -> Iterator[Band]:
        height, width = self.vertical.output, self.horizontal.output
        if self.in_place:
            yield Band([], source.address, 0, self.images * height * width)
            return
        for image in range(0, self.images, self.band_images):
            images = min(self.band_images, self.images - image)
            for row in range(0, height, self.band_height):
                rows = min(self.band_height, height - row)
                padding = self._padding(source, to_float, image, images, row, rows)
                yield Band([padding], padding.output, (image * height + row) * width, images * rows * width)

    def _extent(self, rows: int) -> int:
        return (rows - 1) * self.vertical.stride + self.span

    def _padding(self, source: Source, to_float: bool, image: int, images: int, row: int, rows: int) -> PadInput:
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
        return PadInput(
            first, output, source.element, source.step, to_float, source.zero_point, images, *strides, *down, *across
        )
