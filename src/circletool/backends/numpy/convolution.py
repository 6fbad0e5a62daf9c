"""Sliding-window sums and matrix products, in tiles that stay in the cache."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from circletool.backends import Kernel
from circletool.backends.numpy.calls import Call, Finish, Store, gather
from circletool.backends.numpy.filters import SMALL_PRODUCT, Filter
from circletool.backends.numpy.windows import Axis, Canvas, Window, output_shape
from circletool.backends.numpy.workspace import Workspace, aligned
from circletool.ir import Array, Shape
from circletool.limits import limits

Summation: TypeAlias = Callable[[Array], tuple[list[Call], Array]]
"""For a tile of the windows: calls that sum it, and the work buffer [rows, channels] that they fill."""

_TILE_BYTES = 2**20
"""Half of this is as fast on one thread, but shorter calls make two threads wait for the interpreter lock."""
_LEAST_TILE_ROWS = 128
"""BLAS packs the weights again for each tile, which fewer rows would not repay."""
_FINISH_BYTES = 12
"""For each result: a float32 sum and a float64 copy of it."""


def dense(shape: Shape, weights: Filter, finish: Finish, workspace: Workspace) -> Kernel:
    """Any input, seen as rows of the weights' terms, to a result of `shape`."""
    terms, channels, dtype = len(weights.matrix), weights.channels, finish.dtype
    if not prod(shape):
        return lambda x: np.empty(shape, dtype)
    limits.check_terms(prod(shape), terms)
    count = prod(shape) // channels

    @cache
    def bind(size: int) -> tuple[Store, list[Call], Store]:
        rows = workspace.array("rows", (size, terms), weights.dtype)
        calls, sums = weights.product(rows, workspace)
        ending, store = finish.bind(sums)
        if weights.reach is not None or dtype != weights.dtype:
            return partial(rows.__setitem__, ...), calls + ending, store
        # Floats need no conversion, so they are multiplied where they lie.
        stacked, matrix = weights.stacked(size), weights.matrix
        out = sums.reshape(*stacked[:-1], channels)
        return lambda source: np.matmul(source.reshape(stacked), matrix, out), ending, store

    tiles = [(part, *bind(part.stop - part.start)) for part in _runs(count, _tile_rows(terms, weights), 16)]

    def run(x: Array) -> Array:
        source, result = x.reshape(count, terms), np.empty((count, channels), dtype)
        for part, load, calls, store in tiles:
            load(source[part])
            for call in calls:
                call()
            store(result[part])
        return result.reshape(shape)

    if len(tiles) > 1:
        return run
    ((_, load, calls, store),) = tiles
    return _untiled(lambda x: load(x.reshape(count, terms)), calls, store, shape, dtype)


def convolution(shape: Shape, window: Window, weights: Filter, finish: Finish, workspace: Workspace) -> Kernel:
    """`weights` are [channels out, *kernel, channels in]; with fewer of those than the input has, it is grouped.

    A grouped filter must not be `splittable`.
    """
    terms, groups = len(weights.matrix), shape[-1] // weights.shape[-1]
    if groups == 1 and all(axis.kernel == axis.stride == 1 and axis.output == axis.size for axis in window):
        return dense(output_shape(shape[0], window, weights.channels), weights, finish, workspace)
    if groups == weights.channels == shape[-1] > 1 and len(window) == 2:
        summation, row_terms = _depthwise(window, weights, workspace), weights.channels
    elif groups > 1:
        summation, row_terms = _grouped(window, weights, groups, workspace), groups * terms
    elif _shares_rows(window, weights):
        summation, row_terms = partial(_by_strips, window[0], weights, workspace), terms // window[0].kernel
    else:
        summation, row_terms = partial(_unfolded, weights, workspace), terms
    return _sliding(shape, window, weights, summation, _tile_rows(row_terms, weights), finish, workspace)


def _unfolded(weights: Filter, workspace: Workspace, windows: Array) -> tuple[list[Call], Array]:
    unfolded = workspace.array("rows", windows.shape, weights.dtype)
    calls, sums = weights.product(unfolded.reshape(-1, len(weights.matrix)), workspace)
    return [gather(unfolded, windows), *calls], sums


def _shares_rows(window: Window, weights: Filter) -> bool:
    """Whether windows overlap vertically, and a row of the result is a product that BLAS does well alone."""
    vertical, width = window[0], window[-1].output
    overlap = len(window) == 2 and vertical.dilation == 1 and vertical.stride < vertical.kernel
    return overlap and (width >= _LEAST_TILE_ROWS // 2 or (width >= 4 and width * weights.matrix.size <= SMALL_PRODUCT))


def _by_strips(vertical: Axis, weights: Filter, workspace: Workspace, windows: Array) -> tuple[list[Call], Array]:
    """Each column of windows is copied once, as a strip. A window is then a run of its strip, which BLAS can stride."""
    batch, height, width, _, *patch = windows.shape
    image_step, _, column_step, row_step, *patch_steps = windows.strides
    shape = (batch, width, (height - 1) * vertical.stride + vertical.kernel, *patch)
    strips = workspace.array("rows", shape, weights.dtype)
    steps = (strips.strides[0], vertical.stride * strips.strides[2], strips.strides[1], strips.itemsize)
    calls, sums = weights.product(as_strided(strips, (batch, height, width, len(weights.matrix)), steps), workspace)
    return [gather(strips, as_strided(windows, shape, (image_step, column_step, row_step, *patch_steps))), *calls], sums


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


def _depthwise(window: Window, weights: Filter, workspace: Workspace) -> Summation:
    """Too few terms meet in a sum for BLAS to help, so `einsum` does it, with a row of the image as its inner loop."""
    (vertical, horizontal), channels = window, weights.channels
    kernel = aligned(np.tile(weights.matrix.reshape(vertical.kernel, horizontal.kernel, channels), horizontal.output))

    def summation(windows: Array) -> tuple[list[Call], Array]:
        batch, height, width, *taps, _ = windows.shape
        image_step, row_step, column_step, down, across, item = windows.strides
        calls, line = [], width * channels
        if horizontal.stride > 1:
            # Each tap's columns are brought together first.
            extent = (height - 1) * vertical.stride + (vertical.kernel - 1) * vertical.dilation + 1
            shape, steps = (batch, extent, taps[1], width, channels), (image_step, down // vertical.dilation, across)
            columns = workspace.array("rows", shape, weights.dtype)
            calls.append(gather(columns, as_strided(windows, shape, (*steps, column_step, item))))
            windows, (image_step, step, across, *_) = columns, columns.strides
            row_step, down = step * vertical.stride, step * vertical.dilation
        lines = as_strided(windows, (batch, *taps, height, line), (image_step, down, across, row_step, item))
        sums = workspace.array("sums", (batch, height, line), weights.dtype)
        calls.append(partial(np.einsum, "nijhx,ijx->nhx", lines, kernel, out=sums))
        return calls, sums.reshape(-1, channels)

    return summation


def _sliding(
    shape: Shape, window: Window, weights: Filter, summation: Summation, rows: int, finish: Finish, workspace: Workspace
) -> Kernel:
    result_shape, dtype = output_shape(shape[0], window, weights.channels), finish.dtype
    if not prod(result_shape):
        return lambda x: np.empty(result_shape, dtype)
    limits.check_terms(prod(result_shape), len(weights.matrix))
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

    if len(tiles) > 1 or interior.shape != shape:
        return run
    return _untiled(partial(interior.__setitem__, ...), *tiles[0][1:], result_shape, dtype)


def _untiled(load: Store, calls: list[Call], store: Store, shape: Shape, dtype: np.dtype[Any]) -> Kernel:
    """In a small layer even the slicing of tiles shows."""
    flat_shape = (prod(shape[:-1]), shape[-1])

    def run(x: Array) -> Array:
        load(x)
        for call in calls:
            call()
        store(result := np.empty(flat_shape, dtype))
        return result.reshape(shape)

    return run


def _tile_rows(terms: int, weights: Filter) -> int:
    rows = _TILE_BYTES // (4 * terms + _FINISH_BYTES * weights.channels)
    return max(rows, _LEAST_TILE_ROWS * (1 if weights.matrix.nbytes < _TILE_BYTES else 4))


def _runs(count: int, most: int, multiple: int = 1) -> list[slice]:
    """`count` items in runs of nearly equal length, of about `most`."""
    length = -(-count // (max(1, round(count / most)) * multiple)) * multiple
    return [slice(start, min(start + length, count)) for start in range(0, count, length)]


def _tiles(places: Shape, most: int) -> Iterator[tuple[slice, ...]]:
    """Blocks of whole rows, of about `most` places, that follow each other in memory."""
    inner = prod(places[1:])
    if inner <= 1.5 * most or len(places) == 2:
        yield from ((part,) for part in _runs(places[0], max(1, most // inner)))
    else:
        yield from ((slice(i, i + 1), *rest) for i in range(places[0]) for rest in _tiles(places[1:], most))
