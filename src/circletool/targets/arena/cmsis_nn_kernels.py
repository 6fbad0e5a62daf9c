"""What CMSIS-NN's kernels take from the arena, when built by gcc and optimized for speed."""

from functools import partial

from circletool.formats.circle.arena import tensor_bytes
from circletool.ir import DType
from circletool.primitives import Axis
from circletool.targets.arena.memory_model import WORD, Abi, KernelMemory, dim, rounded_up
from circletool.targets.arena.reference_kernels import (
    CELL_STATE,
    changed,
    matmul_quantization,
    matmul_transposes,
    multipliers,
    opens,
    transposed_accumulators,
)
from circletool.targets.cmsis_nn_convolutions import reverses_weights, runs_as_convolution
from circletool.targets.faults import has_types
from circletool.targets.rules import Use, per_channel

_DEPTHWISE_CHANNEL_BLOCK = 124


def cmsis_nn_kernels(reference: dict[str, KernelMemory], abi: Abi, mve: bool) -> dict[str, KernelMemory]:
    """With Helium (MVE) if `mve`, and otherwise with the DSP extension."""
    return changed(
        reference,
        {
            "AVERAGE_POOL_2D": {
                "data": 36,
                "scratch": lambda u: [WORD * dim(u.y, -1)] * (u.quantized and not mve),
                "temporaries": opens(0, 0, output=2),
            },
            "BATCH_MATMUL": {
                "data": 36,
                "prepare_buffers": lambda u: [*matmul_transposes(abi, u), *matmul_quantization(u)],
                "scratch": lambda u: [WORD * dim(u.y, -1)] * (mve and _is_int8(u)),
            },
            "CONV_2D": {
                "data": 60,
                "prepare_buffers": _multipliers_if_quantized,
                "scratch": lambda u: _unless_empty(_convolution_scratch(mve, u)),
            },
            "DEPTHWISE_CONV_2D": {
                "data": 60,
                "prepare_buffers": _multipliers_if_quantized,
                "scratch": lambda u: _unless_empty(_depthwise_scratch(mve, u)),
            },
            "FULLY_CONNECTED": {
                "data": 72,
                "prepare_buffers": lambda u: [
                    *reference["FULLY_CONNECTED"].prepare_buffers(u),
                    *_weight_sums(mve, u) * (not u.computed(1, 2)),
                ],
                "scratch": partial(_fully_connected_scratch, mve),
            },
            "MAX_POOL_2D": {"data": 36},
            "SOFTMAX": {"data": 64},
            "SVDF": {"data": 40, "prepare_buffers": lambda u: [WORD * dim(u[1], 0)] * (mve and _is_int8(u))},
            "TRANSPOSE_CONV": {"data": 76, "scratch": partial(_transposed_scratch, mve)},
            "UNIDIRECTIONAL_SEQUENCE_LSTM": {
                "data": 912,
                "prepare_buffers": lambda u: [WORD * u[0].dtype.numpy.itemsize * dim(u.y, -1)] * 8 * u.quantized,
                "scratch": lambda u: [tensor_bytes(u[CELL_STATE])] * (4 - u.quantized) if u.has(CELL_STATE) else [],
            },
        },
    )


def _is_int8(use: Use) -> bool:
    return use.x.dtype is DType.INT8


def _unless_empty(size: int) -> list[int]:
    return [size] if size else []


def _multipliers_if_quantized(use: Use) -> list[int]:
    return multipliers(use) if use.quantized else []


def _patch(use: Use) -> int:
    """The elements of one im2col column. They count the input's channels in all groups."""
    return dim(use.weights, 1) * dim(use.weights, 2) * dim(use.x, 3)


def _im2col(mve: bool, use: Use) -> int:
    return 4 * rounded_up(_patch(use), 16 if mve else 4)


def _convolution_scratch(mve: bool, use: Use) -> int:
    if use.x.dtype is DType.INT16:
        return 8 * rounded_up(_patch(use), 8) if mve else 4 * _patch(use)
    return _int8_convolution_scratch(mve, use, dim(use.weights, 3) == dim(use.x, 3)) if _is_int8(use) else 0


def _int8_convolution_scratch(mve: bool, use: Use, one_group: bool) -> int:
    if not one_group or len(window := use.window) != 2:
        return _im2col(mve, use)
    if all(axis.kernel == axis.dilation == 1 and not axis.before for axis in window):
        return 0
    rows, columns = window
    channels = dim(use.x, 3)
    if mve and rows.size == rows.kernel == columns.dilation == 1 and columns.stride * channels % 4 == 0:
        return channels * _padded_edge(columns) or _im2col(mve, use)
    return _im2col(mve, use)


def _padded_edge(axis: Axis) -> int:
    """The columns that the one-row kernel copies at an edge, or 0 if the two edges meet and it is not used."""
    padding = (axis.output - 1) * axis.stride + axis.kernel - axis.size
    # The remainder takes the dividend's sign, as in C.
    odd = padding % 2 * (-1 if padding < 0 else 1)
    right = max(1, -(-(axis.before + odd) // axis.stride)) if axis.before + odd else 0
    if right + -(-axis.before // axis.stride) > axis.output:
        return 0
    return max(axis.kernel + axis.before, axis.kernel - 1 + (right if odd else axis.before))


def _depthwise_scratch(mve: bool, use: Use) -> int:
    if not _is_int8(use):
        return 0
    window, taps, channels = use.window, dim(use.weights, 1) * dim(use.weights, 2), dim(use.y, 3)
    int8_weights = use.weights.dtype is DType.INT8
    if mve and int8_weights and dim(use.x, 3) == 1 and channels > 1:
        return _int8_convolution_scratch(mve, use, one_group=True) + taps * channels
    if dim(use.x, 3) != channels or dim(use.x, 0) != 1 or any(axis.dilation != 1 for axis in window):
        return 0
    if mve:
        return 4 * _DEPTHWISE_CHANNEL_BLOCK * taps
    return 0 if int8_weights and all(axis.kernel == 3 and axis.before <= 1 for axis in window) else 2 * taps * channels


def _weight_sums(mve: bool, use: Use) -> list[int]:
    return [WORD * dim(use.y, -1)] * (mve and has_types(use, DType.INT8) and not runs_as_convolution(use))


def _fully_connected_scratch(mve: bool, use: Use) -> list[int]:
    if runs_as_convolution(use) and not per_channel(use.weights):
        return [sum(multipliers(use))]
    return _weight_sums(mve, use) * use.computed(1, 2)


def _transposed_scratch(mve: bool, use: Use) -> list[int]:
    if not _is_int8(use):
        return transposed_accumulators(use)
    if reverses_weights(use):
        return [_im2col(mve, use), use.weights.type.size]
    stride_h, stride_w = use.option("stride_h", 1), use.option("stride_w", 1)
    # CMSIS-NN does take stride_h for the width.
    width = (dim(use.x, 2) - 1) * stride_w + max(dim(use.weights, 2), stride_h)
    return [WORD * dim(use.y, 3) * width * max(dim(use.weights, 1), stride_h), 0]
