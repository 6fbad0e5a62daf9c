"""Lowers convolutions and fully connected layers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from circletool.backends.native import output_stages
from circletool.backends.native.coverage import require
from circletool.backends.native.instruction_sets import InstructionSet
from circletool.backends.native.instructions import (
    ELEMENTS,
    Copy,
    Element,
    Instruction,
    Product,
    Requantize,
)
from circletool.backends.native.layouts import layout_of
from circletool.backends.native.memory import LARGEST_BUFFER, Address, constant, grid_offsets, scratch
from circletool.backends.native.patches import Source
from circletool.backends.native.weights import Packed, pack
from circletool.ir import Array, DType
from circletool.limits import limits
from circletool.primitives import Clamp, Conv, FullyConnected, Hybrid, RawAccumulators, Requantization

_LARGEST_PRODUCT = 255 * 255
_INTEGER_WEIGHTS = (DType.INT8, DType.UINT8, DType.INT4, DType.UINT4)


def weighted(
    layer: Conv | FullyConnected, x: Address, y: Address, target: InstructionSet, cache: dict[Any, Any]
) -> Iterator[Instruction]:
    stage, weights = layer.output_stage, layer.filter
    require(not isinstance(stage, Hybrid) and 4 * layer.result.size <= LARGEST_BUFFER)
    limits.check_terms(layer.result.size, weights.depth)
    product = _Product(layer, target, cache)
    if isinstance(stage, Clamp):
        require(layer.x.dtype is DType.FLOAT32 and not weights.zero_points.any())
        yield from product.run(Source(x, Element.FLOAT32), weights.bias(), y, stage)
        return
    require(weights.dtype in _INTEGER_WEIGHTS and weights.depth * _LARGEST_PRODUCT < 2**31)
    bias, no_bias = weights.bias().astype(np.int64), np.zeros(weights.channels, np.int64)
    bound = weights.depth * _LARGEST_PRODUCT + max(-int(bias.min()), int(bias.max()))
    if layer.x.dtype is DType.INT16:
        # Each byte of the input takes the 8-bit kernel, and the two accumulators are joined in 64 bits.
        require(isinstance(stage, Requantization) and not layer.input_zero_point)
        low, high = scratch(4 * layer.result.size), scratch(4 * layer.result.size)
        yield from product.run(Source(x, Element.UINT8, step=2), no_bias, low)
        yield from product.run(Source(x + 1, Element.INT8, step=2), no_bias, high)
        yield _requantize(layer, low, high, bias, y)
        return
    source = Source(x, ELEMENTS[layer.x.dtype], layer.input_zero_point)
    if isinstance(stage, RawAccumulators):
        require(bound < 2**31)
        yield from product.run(source, bias, y)
        return
    assert isinstance(stage, Requantization)
    table = output_stages.multipliers(stage.rescale, weights.channels)
    if output_stages.can_estimate(stage, table, bound):
        yield from product.run(source, bias, y, _Estimated(stage, table))
    else:
        yield from product.run(source, no_bias, accumulators := scratch(4 * layer.result.size))
        yield _requantize(layer, accumulators, None, bias, y)


def _requantize(
    layer: Conv | FullyConnected, low: Address, high: Address | None, bias: Array, y: Address
) -> Requantize:
    stage, channels = layer.output_stage, layer.filter.channels
    assert isinstance(stage, Requantization)
    exact = output_stages.exact(stage, output_stages.multipliers(stage.rescale, channels))
    element = ELEMENTS[stage.dtype]
    return Requantize(low, high, constant(bias), None, y, element, layer.result.size // channels, channels, exact)


@dataclass(frozen=True, slots=True)
class _Estimated:
    stage: Requantization
    table: Array


class _Product:
    """A layer's geometry and packed weights. A fully connected layer is a 1x1 convolution of one narrow image."""

    def __init__(self, layer: Conv | FullyConnected, target: InstructionSet, cache: dict[Any, Any]) -> None:
        self.target, self.cache, self.layout = target, cache, layout_of(layer, target)
        self.taps, self.tap_count = self.layout.taps()
        self.rows = self.layout.patches.rows()

    def run(
        self, source: Source, bias: Array, y: Address, stage: Clamp | _Estimated | None = None
    ) -> Iterator[Instruction]:
        """Without a stage, the results are the int32 accumulators."""
        layout, size = self.layout, 1 if isinstance(stage, _Estimated) else 4
        channels = np.tile(np.arange(layout.filter.channels), layout.pixels)
        templates = [
            self._template(packed, source, bias, part, stage)
            for packed, part in zip(self._packed(), channels.reshape(layout.groups, -1), strict=True)
        ]
        correction, stride = self._correction(), len(channels) * size
        for band in layout.patches.bands(source):
            yield from band.preparation
            for group, template in enumerate(templates):
                x = band.input + group * layout.filter.shape[-1] * layout.patches.size
                corrections = None
                if correction:
                    corrections = scratch(4 * band.row_count)
                    yield correction._replace(input=x, output=corrections, row_count=band.row_count)
                product = template._replace(input=x, row_corrections=corrections, row_count=band.row_count)
                width = product.channels * size
                to = y + (band.first_row * stride + group * width)
                if layout.groups == 1 or not product.channels % self.target.lanes:
                    yield product._replace(output=to, output_stride=stride)
                    continue
                # A product stores whole vectors, which would spill into another group's channels.
                yield product._replace(output=(apart := scratch(band.row_count * width)), output_stride=width)
                rows = [grid_offsets((band.row_count, step)) for step in (width, stride)]
                yield Copy(apart, rows[0], to, rows[1], band.row_count, width)

    def _packed(self) -> list[Packed]:
        if (key := (self.target, self.layout.key)) not in self.cache:
            self.cache[key] = [pack(self.target, group) for group in self.layout.weights()]
        packed: list[Packed] = self.cache[key]
        return packed

    def _correction(self) -> Product | None:
        """A product with the weights' zero point, whose result is subtracted from each row's accumulators."""
        if not (zero_point := self.layout.zero_point):
            return None
        packed = pack(self.target, np.full((1, self.layout.runs, self.layout.length), zero_point, np.int8))
        return self._instruction(packed, constant(0, np.int32), 1)

    def _template(
        self, packed: Packed, source: Source, bias: Array, channels: Array, stage: Clamp | _Estimated | None
    ) -> Product:
        if isinstance(stage, Clamp):
            product = self._instruction(packed, constant(bias[channels], np.float32), len(channels))
            return product._replace(low=stage.low, high=stage.high)
        sums = packed.sums - self.layout.runs * self.layout.length * self.layout.zero_point
        folded = bias[channels] - source.padded_zero_point(self.target) * sums
        product = self._instruction(packed, constant(folded, np.int32), len(channels))
        if stage:
            table = stage.table[channels]
            estimates = output_stages.estimates(stage.stage, table, self.target)
            return product._replace(estimates=estimates, requantization=output_stages.exact(stage.stage, table))
        return product

    def _instruction(self, packed: Packed, bias: Address, channels: int) -> Product:
        """Each band supplies the input, the output and the number of rows."""
        unset, kind = scratch(0), self.layout.kind
        return Product(
            unset, self.rows, self.taps, packed.weights, bias, None, unset, None, kind, 0, self.tap_count, channels, 4
        )
