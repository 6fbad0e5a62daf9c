"""Recovers the dilated convolutions that TensorFlow writes as SPACE_TO_BATCH_ND, convolution, BATCH_TO_SPACE_ND."""

from collections.abc import Sequence

from circletool.ir import Operator, Shape, Tensor
from circletool.transforms.optimize.layers import is_hybrid, weights_of
from circletool.transforms.optimize.movement import RESHAPES, as_image, image_axes
from circletool.transforms.optimize.operators import changed, data_of, pad, reshape, same_encoding
from circletool.transforms.optimize.rewriter import Rewriter

_UNIT_OPTIONS = ("stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor")


def fuse_dilations(graph: Rewriter, operator: Operator) -> bool:
    """Make a dilated convolution of SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND, in 1-D or 2-D."""
    if operator.kind != "BATCH_TO_SPACE_ND" or not graph.is_plain(operator) or not (chain := _chain(graph, operator)):
        return False
    to_batch, convolution = chain[0], chain[len(chain) // 2]
    block, paddings, same_block, crops = map(graph.values, (*to_batch.inputs[1:], *operator.inputs[1:]))
    if block is None or paddings is None or same_block is None or crops is None or [*block] != [*same_block]:
        return False
    x, y, factors, margins = data_of(to_batch), operator.outputs[0], block.tolist(), (paddings - crops).tolist()
    if not same_encoding(x, data_of(convolution)) or not same_encoding(y, convolution.outputs[0]):
        return False
    if len(chain) == 3:
        new = _dilated(convolution, x, y, graph.sizes(x), factors, margins) if len(factors) == 2 else []
    elif len(factors) == 1 and (axis := _added_axis(graph, chain)):
        factors.insert(axis - 1, 1)
        margins.insert(axis - 1, [0, 0])
        image, result = as_image(graph, x, axis), as_image(graph, y, axis)
        if not image or not result:
            return False
        inner = _dilated(convolution, image, result, graph.sizes(image), factors, margins)
        new = inner and [reshape(x, image), *inner, reshape(result, y)]
    else:
        return False
    return bool(new) and graph.substitute(chain, new)


def _chain(graph: Rewriter, last: Operator) -> list[Operator]:
    """The three operators, or five where reshapes around the convolution add an axis and drop it again."""
    squeeze = graph.exclusive_source(data_of(last), *RESHAPES)
    convolution = graph.exclusive_source(data_of(squeeze or last), "CONV_2D", "DEPTHWISE_CONV_2D")
    if not convolution or is_hybrid(convolution) or not graph.is_static(weights_of(convolution)):
        return []
    if any(convolution.options[name] != 1 for name in _UNIT_OPTIONS):
        return []
    expand = graph.source(data_of(convolution), *RESHAPES) if squeeze else None
    first = graph.source(data_of(expand or convolution), "SPACE_TO_BATCH_ND")
    if not first or bool(expand) != bool(squeeze) or not same_encoding(data_of(first), first.outputs[0]):
        return []
    return [operator for operator in (first, expand, convolution, squeeze, last) if operator]


def _added_axis(graph: Rewriter, chain: list[Operator]) -> int | None:
    rows, image, result, result_rows, _ = (operator.outputs[0] for operator in chain)
    return min(image_axes(graph, rows, image) & image_axes(graph, result_rows, result), default=None)


def _dilated(
    convolution: Operator, x: Tensor, y: Tensor, sizes: Shape | None, factors: list[int], margins: Sequence[list[int]]
) -> list[Operator]:
    """`margins` are the paddings less the crops. An explicit PAD stays where they are neither SAME nor VALID."""
    kernel = weights_of(convolution).shape[1:3]
    if convolution.options["padding"] == "SAME":
        margins = [
            [before + (taps - 1) // 2 * factor, after + taps // 2 * factor]
            for (before, after), taps, factor in zip(margins, kernel, factors, strict=True)
        ]
    spans = [(taps - 1) * factor for taps, factor in zip(kernel, factors, strict=True)]
    dilated = changed(convolution, y, x=x, padding="VALID", dilation_h_factor=factors[0], dilation_w_factor=factors[1])
    if not any(map(any, margins)):
        return [dilated]
    if margins == [[span // 2, span - span // 2] for span in spans]:
        return [changed(dilated, padding="SAME")]
    if min(map(min, margins)) < 0 or sizes is None or min(sizes[1:]) < 0:
        return []
    padding = pad(x, sizes, margins)
    return [padding, changed(dilated, x=padding.outputs[0])]
