"""Rules for convolutions, pools and MATMUL. circle has no operator that gives raw integer accumulators."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from circletool.ir import DType, Shape, Tensor
from circletool.primitives.windows import Axis, element_counts
from circletool.transforms.emitting import NoEquivalentError, constant
from circletool.transforms.from_tosa.data_movement import padded
from circletool.transforms.from_tosa.emitter import Emitter, Rule


def _on_floats(rule: Rule) -> Rule:
    def checked(emit: Emitter, x: Tensor, *others: Tensor, **options: Any) -> Tensor:
        if not x.dtype.is_float:
            raise NoEquivalentError(f"on {x.dtype}")
        return rule(emit, x, *others, **options)

    return checked


def _with_padding(
    emit: Emitter, x: Tensor, pad: Sequence[int], stride: Sequence[int], shape: Shape, fill: float = 0
) -> tuple[Tensor, dict[str, Any]]:
    """The input and the options that give `shape`. circle has only SAME and VALID, so other padding needs a PAD."""
    options: dict[str, Any] = {f"stride_{axis}": value for axis, value in zip("whd", stride[::-1], strict=False)}
    if not any(pad):
        return x, options | {"padding": "VALID"}
    balanced = all(0 <= after - before <= 1 for before, after in zip(pad[::2], pad[1::2], strict=True))
    if balanced and shape[1:-1] == tuple(-(-size // value) for size, value in zip(x.shape[1:-1], stride, strict=True)):
        return x, options | {"padding": "SAME"}
    return padded(emit, x, [0, 0, *pad, 0, 0], fill), options | {"padding": "VALID"}


def _per_channel(emit: Emitter, bias: Tensor, channels: int) -> Tensor:
    return bias if bias.shape == (channels,) else emit("TILE", bias, [channels])


def _convolution(kind: str) -> Rule:
    def rule(emit: Emitter, x: Tensor, weights: Tensor, bias: Tensor, *_: Tensor, shape: Shape, **given: Any) -> Tensor:
        x, options = _with_padding(emit, x, given["pad"], given["stride"], shape)
        options |= {
            f"dilation_{axis}_factor": value for axis, value in zip("whd", given["dilation"][::-1], strict=False)
        }
        if kind == "DEPTHWISE_CONV_2D":
            options["depth_multiplier"] = weights.shape[3]
            weights = emit.reshape(weights, (1, *weights.shape[:2], shape[-1]))
        elif kind == "CONV_3D":
            weights = emit("TRANSPOSE", weights, [1, 2, 3, 4, 0])
        return emit(kind, x, weights, _per_channel(emit, bias, shape[-1]), **options)

    return rule


def _transpose_conv2d(
    emit: Emitter, x: Tensor, weights: Tensor, bias: Tensor, *_: Tensor, shape: Shape, **given: Any
) -> Tensor:
    top, bottom, left, right = out_pad = given["out_pad"]
    uncropped = [shape[0], shape[1] - top - bottom, shape[2] - left - right, shape[3]]
    stride_h, stride_w = given["stride"]
    accumulators = emit("TRANSPOSE_CONV", uncropped, weights, x, padding="VALID", stride_h=stride_h, stride_w=stride_w)
    if max(out_pad) > 0:
        accumulators = padded(emit, accumulators, [0, 0, *(max(count, 0) for count in out_pad), 0, 0])
    if min(out_pad) < 0:
        accumulators = emit("SLICE", accumulators, [0, max(-top, 0), max(-left, 0), 0], shape)
    return emit("ADD", accumulators, bias)


def _max_pool2d(emit: Emitter, x: Tensor, shape: Shape, kernel: Shape, pad: Shape, stride: Shape, **_: Any) -> Tensor:
    # circle pools integers only if they are quantized, and float32 holds them all.
    x, options = _with_padding(emit, emit.cast(x, DType.FLOAT32), pad, stride, shape, -np.inf)
    return emit("MAX_POOL_2D", x, filter_height=kernel[0], filter_width=kernel[1], **options)


def _avg_pool2d(
    emit: Emitter, x: Tensor, *_: Tensor, shape: Shape, kernel: Shape, pad: Shape, stride: Shape, **__: Any
) -> Tensor:
    padded_input, options = _with_padding(emit, x, pad, stride, shape)
    means = emit("AVERAGE_POOL_2D", padded_input, filter_height=kernel[0], filter_width=kernel[1], **options)
    if padded_input is x:
        return means
    # The average counted the padding's zeros, which TOSA excludes.
    counts = element_counts(
        tuple(Axis(x.shape[1 + i], kernel[i], stride[i], 1, pad[2 * i], shape[1 + i]) for i in range(2))
    )
    return emit("MUL", means, constant(kernel[0] * kernel[1] / counts[None], DType.FLOAT32))


RULES: dict[str, Rule] = {
    "AVG_POOL2D": _on_floats(_avg_pool2d),
    "CONV2D": _on_floats(_convolution("CONV_2D")),
    "CONV3D": _on_floats(_convolution("CONV_3D")),
    "DEPTHWISE_CONV2D": _on_floats(_convolution("DEPTHWISE_CONV_2D")),
    "MATMUL": _on_floats(lambda emit, a, b, *_, **__: emit("BATCH_MATMUL", a, b)),
    "MAX_POOL2D": _max_pool2d,
    "TRANSPOSE_CONV2D": _on_floats(_transpose_conv2d),
}
