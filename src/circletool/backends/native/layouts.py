"""How a layer's weights and windows are arranged for the one kernel that does every product."""

from math import ceil, prod

import numpy as np

from circletool.backends.native.coverage import require
from circletool.backends.native.instruction_sets import InstructionSet
from circletool.backends.native.instructions import ProductKind
from circletool.backends.native.memory import Address
from circletool.backends.native.patches import InterleavedPatches, Patches
from circletool.ir import Array, DType
from circletool.primitives import Axis, Conv, Filter, FullyConnected, Window

_MOST_GROUPS = 512
_OUTPUT_STAGE_TAPS = 4
"""An output stage takes about as long as this many taps."""


class Layout:
    """With few output channels, one row of the product computes several neighbouring `pixels`, to fill its vectors."""

    kind: ProductKind
    patches: Patches
    groups, pixels, runs, length = 1, 1, 1, 1
    zero_point = 0
    """The zero point of the packed weights, which are always int8."""

    def __init__(self, weights: Filter, target: InstructionSet) -> None:
        self.filter, self.target = weights, target

    @property
    def key(self) -> tuple[int, ...]:
        """Layouts of one filter have the same weights if their keys are equal."""
        return self.kind, self.groups, self.pixels, self.runs, self.length

    def weights(self) -> Array:
        """[groups, channels, runs, length], where each run is multiplied with contiguous input values."""
        raise NotImplementedError

    def taps(self) -> tuple[Address, int]:
        raise NotImplementedError

    def _cheapest_pixels(self, horizontal: Axis, added_taps: float = 0) -> int:
        """Each further pixel lengthens the window by `added_taps`, as a share of its cost."""
        return min(
            (count for count in (1, 2, 4) if not horizontal.output % count),
            key=lambda count: (
                self.target.packed_channels(count * self.filter.channels) / count * (1 + (count - 1) * added_taps)
            ),
        )


class _Matrix(Layout):
    def __init__(
        self, weights: Filter, images: int, window: Window, channels: int, target: InstructionSet, is_float: bool
    ):
        super().__init__(weights, target)
        self.kind = ProductKind.FLOAT_MATRIX if is_float else ProductKind.INTEGER_MATRIX
        self.groups, (vertical, horizontal) = channels // weights.shape[-1], window
        require(self.groups <= _MOST_GROUPS)
        # A whole row of the kernel is contiguous in the padded input, unless it is dilated or grouped.
        contiguous = self.groups == 1 and horizontal.dilation == 1
        self.columns = 1 if contiguous else horizontal.kernel
        self.runs, self.shift = vertical.kernel * self.columns, horizontal.stride * channels
        if not is_float:
            require((weights.zero_points == weights.zero_points[0]).all())
            self.zero_point = int(weights.zero_points[0]) - 128 * (weights.dtype in (DType.UINT8, DType.UINT4))
        # Further pixels bring zero weights, which would spread a float's NaN.
        if contiguous and not is_float:
            cost = weights.depth + _OUTPUT_STAGE_TAPS * target.dot_depth
            self.pixels = self._cheapest_pixels(horizontal, self.runs * self.shift / cost)
        self.length = weights.depth // self.runs + (self.pixels - 1) * self.shift
        self.patches = Patches(images, window, channels, self.pixels, target, is_float)

    def weights(self) -> Array:
        values = self.filter.read().astype(np.float32, copy=False) if self.kind.is_float else self.filter.read()
        values = values.reshape(self.groups, -1, self.runs, self.filter.depth // self.runs)
        if self.pixels == 1:
            return values
        shifted = np.full((self.pixels, *values.shape[1:3], self.length), self.filter.zero_points[0], values.dtype)
        for pixel in range(self.pixels):
            shifted[pixel, ..., pixel * self.shift :][..., : values.shape[-1]] = values[0]
        return shifted.reshape(1, -1, self.runs, self.length)

    def taps(self) -> tuple[Address, int]:
        count = self.length if self.kind.is_float else -(-self.length // self.target.dot_depth)
        return self.patches.taps(self.columns, count), self.runs * count


class _FloatDepthwise(Layout):
    kind = ProductKind.FLOAT_DEPTHWISE

    def __init__(self, weights: Filter, images: int, window: Window, target: InstructionSet) -> None:
        super().__init__(weights, target)
        self.pixels = self._cheapest_pixels(window[1]) if window[1].stride == 1 else 1
        self.patches = Patches(images, window, weights.channels, self.pixels, target, True)

    def weights(self) -> Array:
        return np.tile(
            self.filter.read().astype(np.float32).reshape(1, -1, 1, self.filter.depth), (1, self.pixels, 1, 1)
        )

    def taps(self) -> tuple[Address, int]:
        return self.patches.taps(self.patches.horizontal.kernel, 1), self.filter.depth


class _IntegerDepthwise(Layout):
    """Weights minus their zero point may not fit int8. Each is then the sum of several, and its tap is repeated."""

    kind = ProductKind.INTEGER_DEPTHWISE
    patches: InterleavedPatches

    def __init__(self, weights: Filter, images: int, window: Window, target: InstructionSet) -> None:
        super().__init__(weights, target)
        self.pixels = self._cheapest_pixels(window[1]) if window[1].stride == 1 else 1
        self.patches = InterleavedPatches(images, window, weights.channels, self.pixels, target, False)
        least, most = weights.dtype.bounds
        lowest, highest = least - int(weights.zero_points.max()), most - int(weights.zero_points.min())
        self.parts = max(ceil(lowest / -128), ceil(highest / 127))
        require(self.parts <= 3)

    def weights(self) -> Array:
        channels, height, width, _ = self.filter.shape
        rest: Array = np.zeros((channels, self.patches.layers * self.target.dot_depth, width), np.int16)
        rest[:, :height] = self.filter.centered()[..., 0]
        rest = rest.reshape(channels, -1, self.target.dot_depth, width).swapaxes(2, 3)
        parts = np.empty((self.pixels, *rest.shape[:3], self.parts, self.target.dot_depth), np.int8)
        for index in range(self.parts):
            parts[..., index, :] = part = np.minimum(np.maximum(rest, -128), 127)
            rest = rest - part
        return parts.reshape(1, self.pixels * channels, 1, -1)

    def taps(self) -> tuple[Address, int]:
        columns = self.patches.horizontal.kernel
        return self.patches.taps(columns, self.parts), self.patches.layers * columns * self.parts


def layout_of(layer: Conv | FullyConnected, target: InstructionSet) -> Layout:
    (images, window, channels), weights, is_float = _geometry(layer), layer.filter, layer.x.dtype.is_float
    if isinstance(layer, Conv) and weights.shape[-1] == 1 and channels == weights.channels > 1:
        return (_FloatDepthwise if is_float else _IntegerDepthwise)(weights, images, window, target)
    return _Matrix(weights, images, window, channels, target, is_float)


def _geometry(layer: Conv | FullyConnected) -> tuple[int, Window, int]:
    if isinstance(layer, FullyConnected):
        return 1, _column(layer.x.size // layer.filter.depth), layer.filter.depth
    require(len(layer.window) == 2)
    if all(axis.kernel == axis.stride == 1 and axis.output == axis.size for axis in layer.window):
        return 1, _column(prod(layer.x.shape[:-1])), layer.x.shape[-1]
    return layer.x.shape[0], layer.window, layer.x.shape[-1]


def _column(rows: int) -> Window:
    return Axis(rows, 1, 1, 1, 0, rows), Axis(1, 1, 1, 1, 0, 1)
