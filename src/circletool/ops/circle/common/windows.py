"""SAME and VALID padding, as windows."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from circletool.ops import Op
from circletool.primitives import Axis, Window

Padding: TypeAlias = Literal["SAME", "VALID"]


def padded_window(
    op: Op,
    sizes: Sequence[int],
    kernel: Sequence[int],
    strides: Sequence[int],
    dilations: Sequence[int],
    padding: Padding,
) -> Window:
    """ComputePaddingHeightWidth, for any number of axes."""
    for name, values in (("window", kernel), ("strides", strides), ("dilation factors", dilations)):
        op.require(min(values) > 0, f"the {name} must be positive, got {list(values)}")
    window = []
    for size, taps, stride, dilation in zip(sizes, kernel, strides, dilations, strict=True):
        span = (taps - 1) * dilation + 1
        output = (size + stride - (1 if padding == "SAME" else span)) // stride
        op.require(output >= 0, f"a window of {span} does not fit in {size} with VALID padding")
        window.append(Axis(size, taps, stride, dilation, max(0, (output - 1) * stride + span - size) // 2, output))
    return tuple(window)
