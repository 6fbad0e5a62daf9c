"""The rules on a window's padding, stride and dilation."""

from collections.abc import Sequence

from circletool.ops import Op, Operand
from circletool.ops.tosa.rules import require_vector
from circletool.primitives import Axis, Window


def sliding_window(
    op: Op, x: Operand, kernel: Sequence[int], pad: Sequence[int], stride: Sequence[int], dilation: Sequence[int]
) -> Window:
    """The last window must end exactly where the padding does."""
    require_vector(op, "pad", pad, 2 * len(kernel), 0)
    require_vector(op, "stride", stride, len(kernel), 1)
    require_vector(op, "dilation", dilation, len(kernel), 1)
    window = []
    for i, (size, taps) in enumerate(zip(x.shape[1:-1], kernel, strict=True)):
        travel = size + pad[2 * i] + pad[2 * i + 1] - (taps - 1) * dilation[i] - 1
        op.require(travel >= 0, f"the kernel is larger than axis {i + 1} of {x} with its padding")
        fault = (
            f"along axis {i + 1} of {x} the window moves {travel} elements, which stride {stride[i]} does not divide"
        )
        op.require(travel % stride[i] == 0, fault)
        window.append(Axis(size, taps, stride[i], dilation[i], pad[2 * i], travel // stride[i] + 1))
    return tuple(window)
