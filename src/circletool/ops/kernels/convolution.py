"""Sliding-window sums and matrix products, in tiles that stay in the cache."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from math import prod
from typing import Any, TypeAlias

import numpy as np

from circletool.ir import Array, Shape
from circletool.ops.kernels.calls import Call, Finish
from circletool.ops.kernels.filters import Filter
from circletool.ops.kernels.windows import Canvas, Window, output_shape
from circletool.ops.prepared import Kernel
from circletool.ops.workspace import Workspace

Summation: TypeAlias = Callable[[Array], tuple[list[Call], Array]]
"""For a tile of the windows: calls that sum it, and the work buffer [rows, channels] that they fill."""

_TILE_BYTES = 2**19
_LEAST_TILE_ROWS = 128
"""BLAS packs the weights again for each tile, which fewer rows would not repay."""
_FINISH_BYTES = 12
"""For each result: a float32 sum and a float64 copy of it."""


def dense(shape: Shape, weights: Filter, finish: Finish, workspace: Workspace) -> Kernel:
    """Any input, seen as rows of the weights' terms, to a result of `shape`."""
    terms, channels, dtype = len(weights.matrix), weights.channels, finish.dtype
    if not prod(shape):
        return lambda x: np.empty(shape, dtype)
    count = prod(shape) // channels

    @cache
    def bind(size: int) -> tuple[Array, list[Call], Any]:
        rows = workspace.array("rows", (size, terms), weights.dtype)
        calls, sums = weights.product(rows, workspace)
        ending, store = finish.bind(sums)
        return rows, calls + ending, store

    tiles = [(part, *bind(part.stop - part.start)) for part in _runs(count, _tile_rows(terms, channels))]

    def run(x: Array) -> Array:
        source, result = x.reshape(count, terms), np.empty((count, channels), dtype)
        for part, rows, calls, store in tiles:
            rows[...] = source[part]
            for call in calls:
                call()
            store(result[part])
        return result.reshape(shape)

    return run


def convolution(shape: Shape, window: Window, weights: Filter, finish: Finish, workspace: Workspace) -> Kernel:
    """`weights` are [channels out, *kernel, channels in]; with fewer of those than the input has, it is grouped.

    A grouped filter must not be `splittable`.
    """
    terms, groups = len(weights.matrix), shape[-1] // weights.shape[-1]
    if groups == 1 and all(axis.kernel == axis.stride == 1 and axis.output == axis.size for axis in window):
        return dense(output_shape(shape[0], window, weights.channels), weights, finish, workspace)
    if groups > 1 and weights.shape[-1] == 1:
        summation, row_terms = _depthwise(window, weights, groups, workspace), 0
    elif groups > 1:
        summation, row_terms = _grouped(window, weights, groups, workspace), groups * terms
    else:
        summation, row_terms = partial(_unfolded, weights, workspace), terms
    return _sliding(shape, window, weights, summation, _tile_rows(row_terms, weights.channels), finish, workspace)


def _unfolded(weights: Filter, workspace: Workspace, windows: Array) -> tuple[list[Call], Array]:
    unfolded = workspace.array("rows", windows.shape, weights.dtype)
    calls, sums = weights.product(unfolded.reshape(-1, len(weights.matrix)), workspace)
    return [partial(np.copyto, unfolded, windows), *calls], sums


def _grouped(window: Window, weights: Filter, groups: int, workspace: Workspace) -> Summation:
    terms = len(weights.matrix)
    matrices = weights.matrix.reshape(terms, groups, -1).transpose(1, 0, 2).copy()

    def summation(windows: Array) -> tuple[list[Call], Array]:
        by_group = np.moveaxis(windows.reshape(*windows.shape[:-1], groups, -1), -2, 0)
        unfolded = workspace.array("rows", by_group.shape, weights.dtype)
        sums = workspace.array("sums", (prod(windows.shape[: 1 + len(window)]), weights.channels), weights.dtype)
        sums_by_group = sums.reshape(len(sums), groups, -1).transpose(1, 0, 2)
        product = partial(np.matmul, unfolded.reshape(groups, -1, terms), matrices, sums_by_group)
        return [partial(np.copyto, unfolded, by_group), product], sums

    return summation


def _depthwise(window: Window, weights: Filter, channels: int, workspace: Workspace) -> Summation:
    """Too few terms meet in a sum for BLAS to help, so `einsum` does it, on whole rows of the image where it can."""
    outer, taps = "nuvw"[: 1 + len(window)], "ijk"[: len(window)]
    kernel = weights.matrix.reshape(*weights.shape[1:-1], channels, -1)
    width = window[-1].output
    if kernel.shape[-1] == 1:
        kernel = np.repeat(kernel[..., None, :, 0], width, axis=-2)
        formula = f"{outer}{taps}c,{taps}{outer[-1]}c->{outer}c"
    else:
        formula = f"{outer}{taps}c,{taps}cm->{outer}cm"

    def summation(windows: Array) -> tuple[list[Call], Array]:
        places = windows.shape[: len(outer)]
        sums = workspace.array("sums", (prod(places), weights.channels), weights.dtype)
        factors = kernel if "m" in formula else kernel[..., : places[-1], :]
        out = sums.reshape(*places, channels, -1) if "m" in formula else sums.reshape(*places, channels)
        return [partial(np.einsum, formula, windows, factors, out=out)], sums

    return summation


def _sliding(
    shape: Shape, window: Window, weights: Filter, summation: Summation, rows: int, finish: Finish, workspace: Workspace
) -> Kernel:
    result_shape, dtype = output_shape(shape[0], window, weights.channels), finish.dtype
    if not prod(result_shape):
        return lambda x: np.empty(result_shape, dtype)
    canvas = Canvas(shape, window, weights.padding, weights.dtype, workspace)
    interior, crop, flat_shape = canvas.interior, canvas.crop, (-1, weights.channels)
    tiles, endings, start = [], {}, 0
    for index in _tiles(result_shape[:-1], rows):
        calls, sums = summation(canvas.windows[index])
        if len(sums) not in endings:
            endings[len(sums)] = sums, *finish.bind(sums)
        bound_sums, ending, store = endings[len(sums)]
        assert np.shares_memory(sums, bound_sums), "the first tile is the largest, so the workspace cannot have moved"
        tiles.append((slice(start, start + len(sums)), (calls if start else canvas.borders + calls) + ending, store))
        start += len(sums)

    def run(x: Array) -> Array:
        interior[...] = x[crop]
        result = np.empty(result_shape, dtype)
        flat = result.reshape(flat_shape)
        for part, calls, store in tiles:
            for call in calls:
                call()
            store(flat[part])
        return result

    return run


def _tile_rows(terms: int, channels: int) -> int:
    return max(_LEAST_TILE_ROWS, _TILE_BYTES // (4 * terms + _FINISH_BYTES * channels))


def _runs(count: int, most: int) -> list[slice]:
    """`count` items in runs of nearly equal length, of about `most`."""
    length = -(-count // max(1, round(count / most)))
    return [slice(start, min(start + length, count)) for start in range(0, count, length)]


def _tiles(places: Shape, most: int) -> Iterator[tuple[slice, ...]]:
    """Blocks of about `most` places that follow each other in memory."""
    inner = prod(places[1:])
    if inner <= 1.5 * most:
        yield from ((part,) for part in _runs(places[0], max(1, most // inner)))
    else:
        yield from ((slice(i, i + 1), *rest) for i in range(places[0]) for rest in _tiles(places[1:], most))
