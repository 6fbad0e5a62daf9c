"""The same operator on tensors of lower rank, between two RESHAPE operators."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from math import prod

from circletool.ir import Operator, Shape, Tensor
from circletool.transforms.optimize.layers import weights_of
from circletool.transforms.optimize.movement import permutation
from circletool.transforms.optimize.operators import changed, data_of, has_one_scale, integers, reshape, temporary
from circletool.transforms.optimize.rewriter import Rewriter


def on_rows(_: Rewriter, operator: Operator) -> list[Operator]:
    """An operator that works along the last axis, with a result of rank 2."""
    shape = operator.outputs[0].shape
    if len(shape) in (0, 2):
        return []
    rows = (prod(shape[:-1]), shape[-1])
    if operator.kind != "FULLY_CONNECTED":
        return _reshaped(operator, [rows], rows)
    flat = changed(operator, keep_num_dims=False)
    return _reshaped(flat, [], rows) if weights_of(operator).shape[0] == shape[-1] else []


def transpose_of_fewer_axes(graph: Rewriter, operator: Operator) -> list[Operator]:
    """Without the axes of size 1, and with axes that stay neighbours merged."""
    if (order := permutation(graph, operator)) is None:
        return []
    x, y = data_of(operator), operator.outputs[0]
    kept = [axis for axis, size in enumerate(x.shape) if size > 1]
    moved = [kept.index(axis) for axis in order if axis in kept]
    runs = [[axis for _, axis in run] for _, run in groupby(enumerate(moved), lambda pair: pair[1] - pair[0])]
    if len(runs) < 2:
        return [reshape(x, y)]
    if len(runs) == len(order):
        return []
    before, after = (tuple(prod(x.shape[kept[axis]] for axis in run) for run in each) for each in (sorted(runs), runs))
    return _reshaped(
        changed(operator, perm=integers(y, "perm", [sorted(runs).index(run) for run in runs])), [before], after
    )


def pad_of_fewer_axes(graph: Rewriter, operator: Operator) -> list[Operator]:
    """An axis without padding merges into the one before it, whose padding grows in proportion."""
    if (paddings := graph.values(operator.inputs[1])) is None:
        return []
    x, y = data_of(operator), operator.outputs[0]
    axes: list[list[int]] = []
    for size, (before, after) in zip(x.shape, paddings.tolist(), strict=True):
        if axes and before == after == 0:
            axes[-1] = [number * size for number in axes[-1]]
        else:
            axes.append([size, before, after])
    axes = [axis for axis in axes if axis != [1, 0, 0]]
    if len(axes) in (0, len(x.shape)):
        return []
    merged = changed(operator, paddings=integers(y, "paddings", [axis[1:] for axis in axes]))
    return _reshaped(merged, [tuple(axis[0] for axis in axes)], tuple(map(sum, axes)))


def reduction_of_fewer_axes(graph: Rewriter, operator: Operator) -> list[Operator]:
    """Neighbouring axes are merged if both are reduced or both are kept."""
    x = data_of(operator)
    if (axes := graph.values(operator.inputs[1])) is None or not x.shape:
        return []
    marked = [(axis in axes.reshape(-1) % len(x.shape), size) for axis, size in enumerate(x.shape) if size > 1]
    runs = [(is_reduced, prod(size for _, size in run)) for is_reduced, run in groupby(marked, lambda pair: pair[0])]
    reduced = [axis for axis, (is_reduced, _) in enumerate(runs) if is_reduced]
    if not reduced or len(runs) == len(x.shape):
        return []
    merged = changed(operator, axes=integers(operator.outputs[0], "axes", reduced), keep_dims=True)
    kept = tuple(1 if is_reduced else size for is_reduced, size in runs)
    return _reshaped(merged, [tuple(size for _, size in runs)], kept)


def product_of_fewer_axes(_: Rewriter, operator: Operator) -> list[Operator]:
    return _broadcast_merged(operator, lambda shape: (shape[:-2], shape[-2:]))


def elementwise_of_fewer_axes(_: Rewriter, operator: Operator) -> list[Operator]:
    return _broadcast_merged(operator, lambda shape: (shape, ()))


def _broadcast_merged(operator: Operator, split: Callable[[Shape], tuple[Shape, Shape]]) -> list[Operator]:
    """Merge neighbouring axes along which the same operands broadcast. `split` sets apart the axes that must stay."""
    outer, inner = zip(*(split(tensor.shape) for tensor in (*operator.present_inputs, *operator.outputs)), strict=True)
    rank = len(outer[-1])
    columns = [
        sizes for sizes in zip(*((1,) * (rank - len(shape)) + shape for shape in outer), strict=True) if sizes[-1] > 1
    ]
    runs = [list(run) for _, run in groupby(columns, lambda sizes: [size == 1 for size in sizes])]
    if len(runs) >= rank:
        return []
    shapes = [(*(prod(sizes[i] for sizes in run) for run in runs), *kept) for i, kept in enumerate(inner)]
    return _reshaped(operator, shapes[:-1], shapes[-1])


def _reshaped(operator: Operator, shapes: Sequence[Shape], result_shape: Shape) -> list[Operator]:
    """`shapes` are for the first inputs."""
    sources: list[Tensor] = operator.present_inputs[: len(shapes)]
    y = operator.outputs[0]
    if not result_shape or not all(map(has_one_scale, (*sources, y))):
        return []
    views = [temporary(x, "reshaped", shape) for x, shape in zip(sources, shapes, strict=True)]
    result = temporary(y, "reshaped", result_shape)
    inner = replace(operator, inputs=[*views, *operator.inputs[len(shapes) :]], outputs=[result])
    return [*map(reshape, sources, views), inner, reshape(result, y)]
