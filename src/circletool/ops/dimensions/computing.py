"""Dimension rules of element-wise operators, windows, products and reductions."""

from collections.abc import Sequence
from typing import Any

from circletool.ops.dimensions.symbols import (
    UNNAMED,
    Dim,
    DimensionRule,
    Dims,
    Symbolic,
    agreed,
    broadcasted,
    derived,
    replaced,
    rule,
)


@rule()
def like_input(x: Symbolic, *_: Symbolic | None, **__: Any) -> Dims:
    return x.dims


@rule("elementwise", decisive=True)
def broadcast(*inputs: Symbolic | None, **_: Any) -> Dims:
    return broadcasted(*(x.dims for x in inputs if x))


@rule()
def selected(condition: Symbolic, x: Symbolic, y: Symbolic) -> Dims:
    dims = list(map(agreed, x.dims, y.dims)) if len(x.dims) == len(y.dims) else x.dims
    for flag, dim in zip(condition.dims, dims, strict=False):
        flag.fit(dim.size)
    return dims


def convolved(kernel_axis: int = 1, channel_axis: int = -1) -> DimensionRule:
    """The axes are those of the weights: the first of the kernel, and that of the input channels."""

    def function(x: Symbolic, weights: Symbolic, *others: Symbolic | None, **options: Any) -> Dims | None:
        if any(other and other.varies for other in (weights, *others)):
            return None
        shape = weights.operand.shape
        x.dims[-1].fit(shape[channel_axis])
        return [*_windows(x, shape[kernel_axis:], options), Dim()]

    return DimensionRule(function, decisive=True)


@rule(decisive=True)
def pooled(x: Symbolic, *_: Symbolic | None, **options: Any) -> Dims:
    kernel = options.get("kernel") or (options["filter_height"], options["filter_width"])
    return [*_windows(x, kernel, options), x.dims[-1]]


def _windows(x: Symbolic, kernel: Sequence[int], options: dict[str, Any]) -> Dims:
    """The batch and the spatial axes. TOSA also demands that the windows end exactly where the padding does."""
    batch, *space, _ = x.dims
    dilations = options.get("dilation") or [options.get(f"dilation_{a}_factor", 1) for a in "dhw"[-len(space) :]]
    for axis, dim in enumerate(space):
        padding = sum(options.get("pad", ())[2 * axis : 2 * axis + 2])
        stride = options["stride"][axis] if padding else 1
        dim.fit((kernel[axis] - 1) * dilations[axis] + 1 + padding * (stride - 1))
    return [batch, *map(derived, space)]


@rule()
def transpose_convolved(shape: Symbolic, _: Symbolic, x: Symbolic, *__: Symbolic | None, **___: Any) -> Dims:
    return [agreed(shape.values[0], x.dims[0]), *shape.values[1:]]


@rule()
def resampled(x: Symbolic, *others: Symbolic | None, **_: Any) -> Dims | None:
    """An image whose height and width each follow from the input's."""
    batch, height, width, channels = x.dims
    return None if any(y and y.varies for y in others) else [batch, derived(height), derived(width), derived(channels)]


@rule()
def resized(x: Symbolic, size: Symbolic, **_: Any) -> Dims:
    return [x.dims[0], *size.values, x.dims[3]]


@rule(decisive=True)
def dense(x: Symbolic, weights: Symbolic, bias: Symbolic | None, *, keep_num_dims: bool, **_: Any) -> Dims | None:
    if weights.varies or (bias and bias.varies):
        return None
    units, depth = weights.dims
    if keep_num_dims:
        agreed(depth, x.dims[-1])
        return [*x.dims[:-1], units]
    for dim in x.dims:
        dim.fit(depth.size)
    is_matrix = len(x.dims) == 2 and not x.dims[1].dynamic and x.dims[1].size == depth.size
    return [x.dims[0] if is_matrix else derived(*x.dims), units]


@rule(decisive=True)
def multiplied(a: Symbolic, b: Symbolic, *_: Symbolic | None, **options: Any) -> Dims:
    rows, depth = a.dims[-2:][:: -1 if options.get("adjoint_lhs") or options.get("adj_x") else 1]
    terms, columns = b.dims[-2:][:: -1 if options.get("adjoint_rhs") or options.get("adj_y") else 1]
    agreed(depth, terms)
    return [*broadcasted(a.dims[:-2], b.dims[:-2]), rows, columns]


@rule()
def recurrent(x: Symbolic, *others: Symbolic | None, **_: Any) -> Dims | None:
    """The weights decide the last dimension."""
    return None if any(y and y.varies for y in others) else [*x.dims[:-1], Dim()]


def reduced(keeps: bool = False) -> DimensionRule:
    """Along the axes that an input lists, or the option `axis`. `keeps` stands in for the option `keep_dims`."""

    def function(x: Symbolic, axes: Symbolic | None = None, *, keep_dims: bool = keeps, **options: Any) -> Dims:
        along = {axis % max(len(x.dims), 1) for axis in (axes.ints if axes else [options["axis"]])}
        return [Dim() if axis in along else dim for axis, dim in enumerate(x.dims) if keep_dims or axis not in along]

    return DimensionRule(function, decisive=True)


@rule()
def top(x: Symbolic, k: Symbolic) -> Dims:
    x.dims[-1].fit(k.values[0].size)
    return replaced(x.dims, -1, *k.values)


@rule()
def spectrum(x: Symbolic, lengths: Symbolic) -> Dims:
    return [*x.dims[:-2], *map(derived, lengths.values)]


@rule()
def coordinates(_: Symbolic) -> Dims:
    return [Dim(symbol=UNNAMED), Dim()]
