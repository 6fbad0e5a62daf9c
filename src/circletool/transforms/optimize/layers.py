"""What passes ask of convolutions and FULLY_CONNECTED, and the fusion of a PAD into a convolution."""

import numpy as np

from circletool.inference.standalone import geometry_of
from circletool.ir import Array, Operator, Tensor
from circletool.ops import CIRCLE
from circletool.primitives import Conv, TransposeConv, Window
from circletool.transforms.optimize.movement import RESHAPES, as_image, image_axes
from circletool.transforms.optimize.operators import changed, data_of, reshape, same_encoding
from circletool.transforms.optimize.rewriter import Rewriter

CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")
LAYERS = (*CONVOLUTIONS, "FULLY_CONNECTED")


def weights_of(layer: Operator) -> Tensor:
    tensor = CIRCLE.input(layer, "weights")
    assert tensor
    return tensor


def is_hybrid(layer: Operator) -> bool:
    return data_of(layer).dtype.is_float and not weights_of(layer).dtype.is_float


def window_of(convolution: Operator) -> Window:
    """It has no axes if the declared shapes do not fit."""
    geometry = geometry_of(convolution, CIRCLE.definitions[convolution.kind])
    return geometry.window if isinstance(geometry, Conv | TransposeConv) else ()


def fuse_pads(graph: Rewriter, operator: Operator) -> bool:
    """Make a PAD with zeros part of the convolution after it, if SAME or VALID padding then reads the same elements."""
    if operator.kind not in CONVOLUTIONS or not graph.is_plain(operator) or is_hybrid(operator):
        return False
    padded = data_of(operator)
    view = graph.exclusive_source(padded, *RESHAPES)
    pad = graph.source(data_of(view or operator), "PAD", "PADV2")
    if not pad or (margins := zero_margins(graph, pad)) is None or not graph.is_static(weights_of(operator)):
        return False
    x, steps = data_of(pad), []
    if view:
        axis = min(image_axes(graph, pad.outputs[0], padded), default=0)
        if not axis or not same_encoding(x, padded) or not (image := as_image(graph, x, axis)):
            return False
        x, steps, margins = image, [reshape(x, image)], np.insert(margins, axis, 0, axis=0)
    if margins.shape != (4, 2) or margins[::3].any() or not _has_settled_padding(graph, operator, x, margins):
        return False
    window = window_of(operator)
    for padding in ("VALID", "SAME"):
        fused = changed(operator, x=x, padding=padding)
        if _reads_the_same(operator.kind, window, window_of(fused), margins[1:3, 0].tolist()):
            return graph.substitute([*filter(None, (pad, view)), operator], [*steps, fused])
    return False


def _has_settled_padding(graph: Rewriter, convolution: Operator, x: Tensor, margins: Array) -> bool:
    """Whether the padding that the declared sizes give is that of every run. With strides of 1 it always is."""
    padded, options = data_of(convolution), convolution.options
    if len(x.shape) != 4 or [*padded.shape] != [*(margins.sum(axis=1) + x.shape)]:
        return False
    if convolution.kind != "TRANSPOSE_CONV" and options["stride_h"] == options["stride_w"] == 1:
        return True
    return all(min((graph.sizes(tensor) or ())[1:3], default=-1) > 0 for tensor in (x, padded, *convolution.outputs))


def zero_margins(graph: Rewriter, pad: Operator) -> Array | None:
    """A PAD's rows (before, after), if it pads with the real value 0."""
    x, y, value = data_of(pad), pad.outputs[0], next(iter(pad.inputs[2:]), None)
    if value is not None:
        given = graph.values(value)
        if given is None or given.item() != (y.quantization.zero_point if y.quantization else 0):
            return None
    return graph.values(pad.inputs[1]) if same_encoding(x, y) else None


def _reads_the_same(kind: str, old: Window, new: Window, leading: list[int]) -> bool:
    if not old or not new:
        return False
    axes = list(zip(old, new, leading, strict=True))
    if kind != "TRANSPOSE_CONV":
        return all(a.output == b.output and a.before + added == b.before for a, b, added in axes)
    # Optimized kernels also require the output to have the size that the input gives with VALID padding.
    return all(
        a.before == added * a.stride and b.before == 0 and (b.output - b.kernel) // b.stride + 1 == b.size
        for a, b, added in axes
    )
