"""Lowers convolutions and fully connected layers."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from circletool.backends.native import output_stages
from circletool.backends.native.instruction_sets import InstructionSet
from circletool.backends.native.instructions import ELEMENTS, Element, Instruction, Product, ProductKind, Requantize
from circletool.backends.native.memory import LARGEST_BUFFER, Address, constant, scratch
from circletool.backends.native.output_stages import require
from circletool.backends.native.patches import Patches, Source
from circletool.backends.native.weights import Packed, pack
from circletool.ir import Array, DType
from circletool.limits import limits
from circletool.primitives import Axis, Clamp, Conv, FullyConnected, Hybrid, RawAccumulators, Requantization

_LARGEST_PRODUCT = 255 * 255
_MOST_GROUPS = 512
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
        self.filter, self.target, self.cache = layer.filter, target, cache
        images, window, channels = _geometry(layer)
        self.groups = channels // layer.filter.shape[-1]
        is_float, is_depthwise = layer.x.dtype.is_float, self.groups == channels == layer.filter.channels > 1
        require(is_depthwise or self.groups <= _MOST_GROUPS)
        if is_depthwise:
            # These are summed in float32, which must hold every integer sum.
            require(is_float or layer.filter.depth * _LARGEST_PRODUCT <= 2**24)
            self.kind, self.groups = ProductKind.FLOAT_DEPTHWISE if is_float else ProductKind.INTEGER_DEPTHWISE, 1
        else:
            self.kind = ProductKind.FLOAT_MATRIX if is_float else ProductKind.INTEGER_MATRIX
        self.in_floats = self.kind is not ProductKind.INTEGER_MATRIX
        self.patches = Patches(images, window, channels, 4 if self.in_floats else target.padded_size, is_float)
        # A whole row of the kernel is contiguous in the padded input, unless it is dilated or grouped.
        columns = 1 if layer.filter.shape[-1] == channels and window[1].dilation == 1 else window[1].kernel
        self.runs = window[0].kernel * columns
        self.length = layer.filter.depth // self.runs
        count = self.length if self.in_floats else -(-self.length // target.dot_depth)
        self.taps, self.tap_count = self.patches.taps(columns, count), self.runs * count

    def run(
        self, source: Source, bias: Array, y: Address, stage: Clamp | _Estimated | None = None
    ) -> Iterator[Instruction]:
        """Without a stage, the results are the int32 accumulators."""
        size, channels = 1 if isinstance(stage, _Estimated) else 4, self.filter.channels
        per_group = channels // self.groups
        templates = [
            self._template(packed, source, bias, slice(group * per_group, (group + 1) * per_group), stage)
            for group, packed in enumerate(self._packed())
        ]
        correction = self._correction()
        for band in self.patches.bands(source, self.in_floats):
            yield from band.padding
            for group, template in enumerate(templates):
                x = band.input + group * self.filter.shape[-1] * self.patches.size
                corrections = correction and scratch(4 * band.row_count)
                if correction and corrections:
                    yield correction._replace(input=x, output=corrections, row_count=band.row_count)
                yield template._replace(
                    input=x,
                    row_corrections=corrections,
                    output=y + (band.first_row * channels + group * per_group) * size,
                    row_count=band.row_count,
                    output_stride=channels * size,
                )

    def _packed(self) -> list[Packed]:
        if (key := (self.target, self.kind, self.groups, self.runs)) not in self.cache:
            values = self.filter.centered().astype(np.float32, copy=False) if self.in_floats else self.filter.read()
            by_group = values.reshape(self.groups, -1, self.runs, self.length)
            self.cache[key] = [pack(self.target, group) for group in by_group]
        packed: list[Packed] = self.cache[key]
        return packed

    @property
    def _weight_zero_point(self) -> int:
        """That of the packed weights, which are int8 whatever they were."""
        zero_points = self.filter.zero_points
        require((zero_points == zero_points[0]).all())
        return int(zero_points[0]) - (128 if self.filter.dtype in (DType.UINT8, DType.UINT4) else 0)

    def _correction(self) -> Product | None:
        """A product with the weights' zero point, whose result is subtracted from each row's accumulators."""
        if self.in_floats or not self._weight_zero_point:
            return None
        packed = pack(self.target, np.full((1, self.runs, self.length), self._weight_zero_point, np.int8))
        return self._instruction(packed, constant(0, np.int32), 1)

    def _template(
        self, packed: Packed, source: Source, bias: Array, part: slice, stage: Clamp | _Estimated | None
    ) -> Product:
        bias = bias[part]
        if not self.in_floats:
            zero_point = padded_zero_point(source, self.target)
            bias = bias - zero_point * (packed.sums - self.filter.depth * self._weight_zero_point)
        product = self._instruction(
            packed, constant(bias, np.float32 if isinstance(stage, Clamp) else np.int32), len(bias)
        )
        if isinstance(stage, Clamp):
            return product._replace(low=stage.low, high=stage.high)
        if stage:
            estimates = output_stages.estimates(stage.stage, stage.table[part], self.target)
            return product._replace(
                estimates=estimates, requantization=output_stages.exact(stage.stage, stage.table[part])
            )
        return product

    def _instruction(self, packed: Packed, bias: Address, channels: int) -> Product:
        """Each band supplies the input, the output and the number of rows."""
        unset, rows = scratch(0), self.patches.rows
        return Product(
            unset, rows, self.taps, packed.weights, bias, None, unset, None, self.kind, 0, self.tap_count, channels, 4
        )


def padded_zero_point(source: Source, target: InstructionSet) -> int:
    """The value that stands for zero once PadInput has converted the input for an integer product."""
    return source.zero_point + target.padded_offset - (128 if source.element is Element.UINT8 else 0)


def rows_window(rows: int) -> tuple[Axis, Axis]:
    return Axis(rows, 1, 1, 1, 0, rows), Axis(1, 1, 1, 1, 0, 1)


def _geometry(layer: Conv | FullyConnected) -> tuple[int, tuple[Axis, ...], int]:
    if isinstance(layer, FullyConnected):
        return 1, rows_window(layer.x.size // layer.filter.depth), layer.filter.depth
    require(len(layer.window) == 2)
    if all(axis.kernel == axis.stride == 1 and axis.output == axis.size for axis in layer.window):
        return 1, rows_window(prod(layer.x.shape[:-1])), layer.x.shape[-1]
    return layer.x.shape[0], layer.window, layer.x.shape[-1]
