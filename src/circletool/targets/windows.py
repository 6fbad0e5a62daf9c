"""Windows whose geometry the runtimes cannot hold: they keep strides, dilations and padding in 16 bits."""

from dataclasses import replace

from circletool.ir import DType, Operator, Tensor
from circletool.primitives import Axis
from circletool.targets.rules import CONVOLUTIONS, Use

WINDOWED = f"{CONVOLUTIONS} AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D"

_LARGEST = 2**15 - 1
_MOST_TAPS_COMPARED = 64
"""For a longer kernel, any number that is cut counts as a fault."""


def has_long_strides(use: Use) -> bool:
    names = ("stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor")
    return any(use.option(name) > _LARGEST for name in names)


def has_long_padding(use: Use) -> bool:
    return any(axis.before > _LARGEST for axis in use.window)


def misplaces_taps(use: Use) -> bool:
    """Whether the window meets other elements once its numbers are cut to 16 bits."""
    for axis in use.window:
        cut = replace(axis, stride=_int16(axis.stride), dilation=_int16(axis.dilation), before=_int16(axis.before))
        if axis.kernel > _MOST_TAPS_COMPARED:
            if (cut.before, cut.dilation) != (axis.before, axis.dilation) or (cut != axis and axis.output > 1):
                return True
        elif _taps(cut) != _taps(axis):
            return True
    return False


def has_inconsistent_output(use: Use) -> bool:
    """Whether convolving TRANSPOSE_CONV's result would give another size than its input's."""
    result = Tensor("", DType.FLOAT32, tuple(use.values(0)) or use.y.shape)
    weights = Tensor("", DType.FLOAT32, (1, *use.weights.shape[1:3], *result.shape[3:]))
    forward = Use(Operator("CONV_2D", [result, weights], [use.x], use.operator.options))
    return any(axis.output != size for axis, size in zip(forward.window, use.x.shape[1:3], strict=False))


def _taps(axis: Axis) -> list[int | None]:
    """The element under each tap of the first and the last window; None for padding."""
    starts = (output * axis.stride - axis.before for output in (0, axis.output - 1))
    elements = (start + tap * axis.dilation for start in starts for tap in range(axis.kernel))
    return [element if 0 <= element < axis.size else None for element in elements]


def _int16(number: int) -> int:
    return (number + 2**15) % 2**16 - 2**15
