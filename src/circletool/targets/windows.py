"""Windows whose geometry the runtimes cannot hold: they keep strides, dilations and padding in 16 bits."""

from collections.abc import Iterator
from dataclasses import replace

from circletool.primitives import Axis
from circletool.targets.rules import Use

CONVOLUTIONS = "CONV_2D DEPTHWISE_CONV_2D"
WINDOWED = f"{CONVOLUTIONS} AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D"

_LARGEST = 2**15 - 1
_LONGEST_KERNEL_FOLLOWED = 64


def has_long_steps(use: Use) -> bool:
    names = ("stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor")
    return any(use.option(name) > _LARGEST for name in names)


def has_long_padding(use: Use) -> bool:
    return any(axis.before > _LARGEST for axis in _axes(use, use.x.shape))


def misplaces_taps(use: Use) -> bool:
    """Whether the window meets other cells once its numbers are cut to 16 bits."""
    for axis in _axes(use, use.x.shape):
        cut = replace(axis, stride=_int16(axis.stride), dilation=_int16(axis.dilation), before=_int16(axis.before))
        if axis.kernel > _LONGEST_KERNEL_FOLLOWED:
            if (cut.before, cut.dilation) != (axis.before, axis.dilation) or (cut != axis and axis.output > 1):
                return True
        elif _taps(cut) != _taps(axis):
            return True
    return False


def is_no_inverse(use: Use) -> bool:
    """Whether convolving TRANSPOSE_CONV's result would give another size than its input's."""
    sizes = zip(_axes(use, tuple(use.values(0)) or use.y.shape), use[2].shape[1:3], strict=False)
    return any(axis.output != size for axis, size in sizes)


def _axes(use: Use, shape: tuple[int, ...]) -> Iterator[Axis]:
    kernels = use[1].shape[1:3] if use.has(1) else (use.option("filter_height"), use.option("filter_width"))
    for name, size, kernel in zip("hw", shape[1:3], kernels, strict=False):
        stride, dilation = (max(use.option(option), 1) for option in (f"stride_{name}", f"dilation_{name}_factor"))
        span = (kernel - 1) * dilation + 1
        output = -(-(size if use.option("padding", "SAME") == "SAME" else size - span + 1) // stride)
        yield Axis(size, kernel, stride, dilation, max((output - 1) * stride + span - size, 0) // 2, output)


def _taps(axis: Axis) -> list[int | None]:
    """The cell under each tap of the first and the last window; None for padding."""
    starts = (output * axis.stride - axis.before for output in (0, axis.output - 1))
    cells = (start + tap * axis.dilation for start in starts for tap in range(axis.kernel))
    return [cell if 0 <= cell < axis.size else None for cell in cells]


def _int16(number: int) -> int:
    return (number + 2**15) % 2**16 - 2**15
