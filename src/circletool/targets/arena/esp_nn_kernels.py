"""What ESP-NN's kernels take from the arena. The scratch follows each chip's esp_nn_get_*_scratch_size."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from circletool.ir import DType
from circletool.primitives import Axis
from circletool.targets.arena.memory_model import WORD, KernelMemory, dim, rounded_up
from circletool.targets.arena.reference_kernels import changed, unpacked_weights
from circletool.targets.rules import Use

_ScratchSize: TypeAlias = Callable[[Axis, Axis, int, int], int]
"""From the rows, the columns, and the input's and the output's channels."""
_VECTOR = 16
_P4_CACHE_BUDGET = 32 * 1024


def esp_nn_kernels(
    reference: dict[str, KernelMemory], convolution: _ScratchSize | None = None, depthwise: _ScratchSize | None = None
) -> dict[str, KernelMemory]:
    """The portable convolutions need no scratch."""
    return changed(
        reference,
        {
            "CONV_2D": {"data": 60, "scratch": partial(_scratch, convolution)},
            "DEPTHWISE_CONV_2D": {"data": 60, "scratch": partial(_scratch, depthwise)},
            "SOFTMAX": {"data": 64, "scratch": lambda u: [WORD * dim(u.x, 1)] * (u.y.dtype is DType.INT8)},
        },
    )


def s3_convolution(rows: Axis, columns: Axis, inputs: int, outputs: int) -> int:
    row, taps = columns.kernel * inputs, rows.kernel * columns.kernel
    if _is_pointwise(rows, columns):
        return _pointwise(rows, columns, inputs, outputs) + 64
    if row < _VECTOR <= taps * inputs:
        return WORD * outputs + (outputs + 1) * rounded_up(taps * inputs, _VECTOR) + 96
    weights = outputs * (taps * rounded_up(inputs, _VECTOR) + rows.kernel * rounded_up(row, _VECTOR))
    padded = _padded(rows) * _padded(columns) if rows.before or columns.before else 0
    if _overhang(rows) > 0 or _overhang(columns) > 0:
        padded += (rows.size + max(_overhang(rows), 0)) * (columns.size + max(_overhang(columns), 0))
    return weights + padded * inputs + WORD * outputs + 64


def s3_depthwise(rows: Axis, columns: Axis, inputs: int, outputs: int) -> int:
    taps, pixels, results = rows.kernel * columns.kernel, rows.size * columns.size, rows.output * columns.output
    widened = 2 * (taps * outputs + pixels * inputs)
    if outputs != inputs:
        return 32 + widened * (outputs % (4 * inputs) == 0)
    if inputs % 8:
        channels = rounded_up(inputs, 8)
        return rounded_up(channels * (2 * (taps + pixels) + results), 16) + 12 * channels + 16 if inputs > 3 else 32
    if (rows.kernel, columns.kernel) != (3, 3):
        return 32 + (widened if widened <= 48 * 1024 else 2 * inputs * (taps + rows.kernel * columns.size))
    if inputs == 8:
        return 32 + widened
    if inputs % _VECTOR:
        height, width = (_padded(axis) + max(_overhang(axis), 0) for axis in (rows, columns))
        return rounded_up(inputs, _VECTOR) * (taps + height * width + results) + 64
    is_padded = rows.before or columns.before
    height, width = (_padded(axis) if is_padded else axis.size + _overhang(axis) for axis in (rows, columns))
    copied_rows = 0 if (height, width) == (rows.size, columns.size) else height
    return inputs * (taps + width * (copied_rows if copied_rows * width * inputs <= 40 * 1024 else 3)) + 16


def p4_convolution(rows: Axis, columns: Axis, inputs: int, outputs: int) -> int:
    taps, sums = rows.kernel * columns.kernel, WORD * outputs
    weights, is_padded = taps * rounded_up(inputs, _VECTOR) * outputs, rows.before or columns.before
    if _is_pointwise(rows, columns):
        return sums + weights + 64 if inputs < _VECTOR else _pointwise(rows, columns, inputs, outputs) + 32
    if not is_padded and columns.kernel * inputs >= _VECTOR:
        copied = 0
    elif taps * inputs >= _VECTOR:
        copied, weights = taps * inputs, 0
    elif not is_padded:
        copied = rows.size * columns.size * _VECTOR
    elif (copied := _padded(rows) * _padded(columns) * inputs) + sums > _P4_CACHE_BUDGET:
        row = _padded(columns) * _VECTOR
        strides = ((_P4_CACHE_BUDGET - sums - weights) // row - rows.kernel) // rows.stride
        copied = row * (min(max(strides, 0), rows.output - 1) * rows.stride + rows.kernel + 2 * rows.before)
    return sums + weights + copied + 32


def _scratch(size: _ScratchSize | None, use: Use) -> list[int]:
    if not (size and use.x.dtype is DType.INT8 and len(window := use.window) == 2):
        return unpacked_weights(use)
    return [*unpacked_weights(use), size(window[0], window[1], dim(use.x, 3), dim(use.y, 3))]


def _is_pointwise(*axes: Axis) -> bool:
    return all(axis.kernel == axis.stride == 1 and not axis.before for axis in axes)


def _pointwise(rows: Axis, columns: Axis, inputs: int, outputs: int) -> int:
    """Copies of the weights and of the input with whole groups of 8 channels, and eight pixels as int16."""
    pixels = rows.size * columns.size
    return rounded_up(inputs, 8) * (outputs + pixels * bool(inputs % 8) + 16 * (pixels >= 8))


def _padded(axis: Axis) -> int:
    return axis.size + 2 * axis.before


def _overhang(axis: Axis) -> int:
    """ESP-NN's figure for how far the windows reach past the input. It can be negative with dilation."""
    return axis.output * axis.stride + axis.kernel - 1 - axis.size
