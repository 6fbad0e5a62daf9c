"""The fast int8 kernels: whether a layer may use them, and how its constants are packed.

They rest on bounds that are checked here from the real weights. A layer that fails one gets the general kernel.
"""

from dataclasses import asdict, dataclass

import numpy as np

from circletool.backends.c.calls import Call, Fields, Kernel, Structs, kernel
from circletool.backends.c.geometry import Geometry
from circletool.ir import Array, DType
from circletool.numerics.fixed_point import Rounding, high_multiply, wide
from circletool.primitives import QuantizedBinary, Requantization, TransposeConv, Weighted

_TILE = 3
"""The pixels that `tile_int8.c` computes at once."""
_STEP = 4
"""The depth is a multiple of this."""
_STEPS_IN_LOOP = 4
_ODD_CHANNEL_BOUND = 2**23
"""The odd channel's accumulator is recovered from the upper 24 bits of a word."""
_ADD_LEFT_SHIFT = 20
# The largest shapes whose offsets fit the immediates of `dsp/windows_3x3_int8.c`.
_MOST_PITCH, _MOST_CHANNELS, _MOST_HEIGHT = 252, 2047, 65535


@dataclass(frozen=True)
class _Packed:
    """A layer's weights [channels, depth], and a row of `struct channel` for each channel."""

    weights: Array
    channels: Array
    stage: Requantization

    @property
    def structs(self) -> Structs:
        return Structs("channel", self.channels.tolist(), row_bytes=16)


def weighted(layer: Weighted, geometry: Geometry) -> Call | None:
    stage = layer.output_stage
    if not (isinstance(stage, Requantization) and layer.x.dtype is stage.dtype is DType.INT8):
        return None
    weights = wide(layer.filter.centered()).reshape(layer.filter.channels, -1)
    if isinstance(layer, TransposeConv) or not -128 <= weights.min() <= weights.max() <= 127:
        return None
    bias = layer.filter.bias() - layer.input_zero_point * weights.sum(1)
    channels = _channels(stage, bias, 128 * np.abs(weights).sum(1))
    if channels is None:
        return None
    packed = _Packed(weights, channels, stage)
    if geometry.groups == 1:
        return _convolution(layer, geometry, packed)
    is_depthwise = geometry.groups == layer.filter.channels == layer.x.shape[-1]
    return _depthwise(layer, geometry, packed) if is_depthwise else None


def add(primitive: QuantizedBinary) -> Call | None:
    stage, rescales, size = primitive.output_stage, primitive.input_rescales, primitive.result.size
    if not (primitive.operation == "add" and rescales and primitive.left_shift == _ADD_LEFT_SHIFT):
        return None
    halved = [index for index in (0, 1) if rescales[index].ratio == 0.5]
    if not (halved and stage.dtype is DType.INT8 and primitive.a.size == primitive.b.size == size):
        return None
    first, second = halved[0], 1 - halved[0]
    # With both operands' zero points taken away, each is below 2**8, and at most halved after its shift.
    bias = wide([-primitive.zero_points[first] << (_ADD_LEFT_SHIFT - 1)])
    channels = _channels(stage, bias, wide([2 ** (_ADD_LEFT_SHIFT + 8)]))
    shift = -int(rescales[second].exponent)
    if channels is None or shift > 30:
        return None
    other = -primitive.zero_points[second] << (_ADD_LEFT_SHIFT + 1), int(rescales[second].multiplier), 1 << shift >> 1
    names = "bias", "multiplier", "offset", "shift"
    parameters: Fields = {
        "count": size,
        "b": dict(zip(names, (*other, shift), strict=True)),
        "b_tie": -1 if shift else 0,
        "sum": dict(zip(names, channels[0].tolist(), strict=True)),
        **_clamp(stage),
    }
    loop = kernel("add_int8", RECTIFIED=_is_rectified(stage))
    return Call(loop, parameters, (first, second), lead=0, replaceable=(0, 1))


def _clamp(stage: Requantization) -> Fields:
    return {"low": int(stage.low), "high": int(stage.high)}


def _is_rectified(stage: Requantization) -> bool:
    """Whether all negative results are clamped, as by a ReLU, so that their rounding does not matter."""
    return bool(stage.low >= stage.zero_point)


def _channels(stage: Requantization, bias: Array, spread: Array) -> Array | None:
    """The rows of `struct channel`, for accumulators within `spread` of `bias`. None if one could overflow."""
    if stage.rescale.rounding is not Rounding.DOUBLE or spread.max() >= 2**30:
        return None
    multipliers, shifts, _ = np.broadcast_arrays(stage.rescale.multiplier, -stage.rescale.exponent, bias)
    ends = np.stack([bias - spread, bias + spread])
    offsets = (2 * stage.zero_point + 1) << np.maximum(shifts - 1, 0)
    fits = (shifts > 0) & (np.abs(ends).max(0) < 2**30)
    fits &= np.abs(offsets) + np.abs(high_multiply(ends, multipliers)).max(0) < 2**31 - 1
    # Pruned channels have tiny scales and huge biases, but only one result.
    results = wide(stage(ends))
    constant = ~fits & (results[0] == results[1]) & (np.abs(ends).max(0) < 2**31) & (shifts >= 0)
    if not (fits | constant).all():
        return None
    zeros = np.zeros_like(bias)
    return np.where(constant, [zeros, zeros, 2 * results[0] + 1, zeros + 1], [2 * bias, multipliers, offsets, shifts]).T


def _convolution(layer: Weighted, geometry: Geometry, packed: _Packed) -> Call | None:
    count, depth = packed.weights.shape
    weights = np.pad(packed.weights, [(0, count % 2), (0, -depth % _STEP)])
    pairs = weights[0::2] + 256 * weights[1::2]
    if pairs.min() < -(2**15) or 128 * np.abs(weights[1::2]).sum(1).max() >= _ODD_CHANNEL_BOUND:
        return None
    padded_depth, all_pixels = weights.shape[1], geometry.pixels * geometry.batches
    # The pointwise kernel pads the depth only of the pixels that it computes one by one.
    is_pointwise = geometry.is_pointwise and (depth == padded_depth or all_pixels < _TILE)
    pixels = all_pixels if is_pointwise else geometry.pixels
    tiled = 0 if count % 2 else pixels - pixels % _TILE
    shared: Fields = {
        "filter": {
            "weights": pairs.reshape(-1, _STEP)[:, [0, 2, 1, 3]].astype(np.int16),
            "channels": packed.structs,
            "output_channels": count,
            "depth": padded_depth,
        },
        "tile": _tile(padded_depth, packed) if tiled else None,
        **_clamp(packed.stage),
    }
    pixel, elements = kernel("pixel_int8"), padded_depth * (_TILE if tiled else 1)
    if is_pointwise:
        parameters: Fields = {"rows": pixels, "input_channels": depth, "tiled_rows": tiled, **shared}
        lead = (pixels - 1) * max(count - depth, 0)
        return Call(kernel("pointwise_int8", PIXEL=pixel), parameters, scratch_bytes=2 * elements, lead=lead)
    axes: Fields = {"rows": asdict(geometry.rows), "columns": asdict(geometry.columns)}
    image: Fields = {**axes, "channels": layer.x.shape[-1], "zero_point": layer.input_zero_point}
    parameters = {"batches": geometry.batches, "image": image, "tiled_pixels": tiled, **shared}
    lead = _lead(geometry, layer.x.shape[-1], count)
    return Call(kernel("conv_int8", PIXEL=pixel), parameters, scratch_bytes=3 * elements, lead=lead)


def _tile(depth: int, packed: _Packed) -> Kernel:
    loops, others = divmod(depth // _STEP - 1, _STEPS_IN_LOOP)
    return kernel("tile_int8", LEADING_STEPS=1 + others, LOOPS=loops > 0, RECTIFIED=_is_rectified(packed.stage))


def _lead(geometry: Geometry, inputs: int, outputs: int) -> int:
    """How far the output must start before the input, so that no pixel is written over one that is still to be read."""
    rows, columns = geometry.rows, geometry.columns
    top, left = (np.minimum(axis.spans[0], axis.size) for axis in (rows, columns))
    images = np.arange(geometry.batches)[:, None, None]
    first_read = (((images * rows.size + top[:, None]) * columns.size + left) * inputs).ravel()
    still_needed = np.minimum.accumulate(first_read[::-1])[::-1]
    return int((np.arange(first_read.size) * outputs - still_needed).max())


def _depthwise(layer: Weighted, geometry: Geometry, packed: _Packed) -> Call:
    rows, columns, channels = geometry.rows, geometry.columns, layer.filter.channels
    # A pair of values is loaded as one word, which may reach one column past a window.
    pitch = columns.extent + columns.extent % 2
    windows = kernel("windows_int8", TAPS=columns.kernel, STRIDE=columns.stride, DILATION=columns.dilation)
    is_3x3 = all((axis.kernel, axis.dilation, axis.stride) == (3, 1, rows.stride) for axis in (rows, columns))
    if (
        is_3x3
        and rows.stride <= 2
        and pitch <= _MOST_PITCH
        and channels <= _MOST_CHANNELS
        and rows.output <= _MOST_HEIGHT
    ):
        shape = {"HEIGHT": rows.output, "WIDTH": columns.output, "CHANNELS": channels, "PITCH": pitch}
        windows = kernel("windows_3x3_int8", **shape, STRIDE=rows.stride, RECTIFIED=_is_rectified(packed.stage))
    parameters: Fields = {
        "batches": geometry.batches,
        "plane": {"rows": asdict(rows), "columns": asdict(columns), "pitch": pitch, "channels": channels},
        "plane_size": rows.extent * pitch,
        "input_zero_point": layer.input_zero_point,
        "used_rows": rows.used,
        "used_columns": columns.used,
        "weights": packed.weights.astype(np.int8),
        "channels": packed.structs,
        "windows": windows,
        **_clamp(packed.stage),
    }
    in_place = layer.result.size <= layer.x.size
    scratch = 2 * rows.extent * pitch
    return Call(kernel("depthwise_int8"), parameters, scratch_bytes=scratch, lead=0 if in_place else None)
