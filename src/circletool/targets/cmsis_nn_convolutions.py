"""The shapes on which CMSIS-NN's convolution kernels go wrong, worked out from each kernel's index arithmetic."""

from circletool.ir import DType
from circletool.primitives import Axis, Requantization, TransposeConv
from circletool.targets.faults import has_types
from circletool.targets.rules import Use

_MOST_CHANNELS_OF_DIRECT_TRANSPOSE_CONV = 16
"""REVERSE_TCOL_EFFICIENT_THRESHOLD."""


def runs_as_convolution(use: Use) -> bool:
    """Whether the wrapper runs a FULLY_CONNECTED as a 1x1 convolution."""
    has_aligned_depth = bool(use.weights.shape) and use.weights.shape[-1] % 4 == 0
    return has_types(use, DType.INT8) and len(use.y.shape) > 2 and has_aligned_depth


def reverses_weights(use: Use) -> bool:
    """Whether the wrapper runs a TRANSPOSE_CONV as a convolution with reversed weights."""
    has_short_strides = max(use.option("stride_h"), use.option("stride_w")) <= 2
    return has_short_strides and use.x.shape[3:] > (_MOST_CHANNELS_OF_DIRECT_TRANSPOSE_CONV,)


def _one_row(use: Use) -> Axis | None:
    """The width's axis, if the wrapper chooses a 1xN kernel, as arm_nn_is_convolve_1_x_n decides."""
    if len(window := use.window) != 2 or use.x.dtype is not DType.INT8:
        return None
    (rows, columns), channels = window, use.x.shape[3]
    if use.operator.kind == "DEPTHWISE_CONV_2D":
        # With MVE, arm_depthwise_conv_wrapper_s8 runs one input channel as an ordinary convolution.
        is_convolution = channels == 1 < use.weights.shape[3] and use.weights.dtype is DType.INT8
    else:
        is_convolution = channels == use.weights.shape[3]
    is_pointwise = columns.kernel == rows.dilation == 1
    fits = rows.size == rows.kernel == columns.dilation == 1 and columns.stride * channels % 4 == 0
    return columns if is_convolution and fits and not is_pointwise else None


def _total_padding(axis: Axis) -> int:
    """Negative if the windows leave the last columns unused."""
    return axis.extent - axis.size


def _edge_windows(axis: Axis) -> tuple[int, int]:
    """How many windows overhang on the left, and on the right."""
    return -(-axis.before // axis.stride), -(-(_total_padding(axis) - axis.before) // axis.stride)


def one_row_fails(use: Use) -> bool:
    """arm_convolve_1_x_n_s8 and _s4 return ARM_CMSIS_NN_FAILURE, and leave the output unwritten."""
    if (axis := _one_row(use)) is None:
        return False
    is_int4 = use.weights.dtype is DType.INT4
    return _total_padding(axis) < -1 or (is_int4 and sum(_edge_windows(axis)) > axis.output)


def one_row_pads_wrongly(use: Use) -> bool:
    """arm_convolve_1_x_n_s8 assumes that the first window over the right edge overhangs by one column.

    If the total padding is odd, it also clears one column of padding for each such window, whatever the stride.
    """
    if use.weights.dtype is not DType.INT8 or (axis := _one_row(use)) is None:
        return False
    if (total := _total_padding(axis)) < 0:
        return total == -1
    (left_windows, right_windows), right = _edge_windows(axis), total - axis.before
    if right == 0 or left_windows + right_windows > axis.output:
        return False
    return (right - 1) % axis.stride != 0 or (total % 2 == 1 and right_windows < right)


def one_row_splits_a_byte(use: Use) -> bool:
    """arm_convolve_1_x_n_s4 starts the weights of each window over an edge at a whole byte."""
    if use.weights.dtype is not DType.INT4 or (axis := _one_row(use)) is None or use.x.shape[3] % 2 == 0:
        return False
    has_odd_rows = axis.kernel % 2 == 1 and use.weights.shape[0] > 1
    return axis.before % 2 == 1 or (has_odd_rows and (total := _total_padding(axis)) != 0 and total >= -1)


def _takes_depthwise_s4_opt(use: Use) -> bool:
    if not has_types(use, DType.INT8, DType.INT4) or not (window := use.window):
        return False
    return use.x.shape[0] == 1 and use.x.shape[3] == use.weights.shape[3] and all(axis.dilation == 1 for axis in window)


def depthwise_loses_nibbles(use: Use) -> bool:
    """For odd input channels, arm_depthwise_conv_s4 finds each weight by counting the taps that it has visited.

    The count is wrong if padding skips a tap, and its step is wrong for a depth multiplier above 1.
    """
    if not has_types(use, DType.INT8, DType.INT4) or not (window := use.window) or use.x.shape[3] % 2 == 0:
        return False
    if use.x.shape[3] != use.weights.shape[3]:
        return any(axis.kernel > 1 for axis in window)
    return not _takes_depthwise_s4_opt(use) and any(_total_padding(axis) > 0 for axis in window)


def depthwise_is_miscompiled(use: Use) -> bool:
    """With optimization, GCC 12.2 makes all ones of the MVE predicate that tells the two nibbles of a byte apart.

    Every second channel then gets its neighbour's weights.
    """
    return _takes_depthwise_s4_opt(use) and use.x.shape[3] > 1


def transpose_conv_clamps(use: Use) -> bool:
    """Whether the fused activation narrows the type's range."""
    stage = primitive.output_stage if isinstance(primitive := use.primitive, TransposeConv) else None
    return isinstance(stage, Requantization) and (stage.low, stage.high) != stage.dtype.bounds


def _direct_window(use: Use) -> tuple[Axis, Axis] | None:
    """Rows and columns, if the wrapper chooses arm_transpose_conv_s8."""
    if not has_types(use, DType.INT8) or not isinstance(primitive := use.primitive, TransposeConv):
        return None
    rows, columns = primitive.window
    return None if reverses_weights(use) else (rows, columns)


def transpose_conv_drops_rows(use: Use) -> bool:
    """It skips the top padding in whole strides."""
    window = _direct_window(use)
    return window is not None and window[0].before % window[0].stride != 0


def transpose_conv_falls_short(use: Use) -> bool:
    """Its rolling buffer ends with the last input's kernel or stride, whichever is longer."""
    return any(
        axis.before + axis.output > (axis.size - 1) * axis.stride + max(axis.kernel, axis.stride)
        for axis in _direct_window(use) or ()
    )


def transpose_conv_overruns_scratch(use: Use) -> bool:
    """arm_transpose_conv_s8_get_buffer_size takes the height's stride for the buffer's width."""
    window = _direct_window(use)
    return window is not None and window[1].stride > max(window[1].kernel, window[0].stride)


def transpose_conv_overruns_output(use: Use) -> bool:
    """It writes a whole stride of output rows for each input row."""
    window = _direct_window(use)
    return window is not None and window[0].before + window[0].output < window[0].size * window[0].stride
