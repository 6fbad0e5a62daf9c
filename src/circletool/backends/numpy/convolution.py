"""Convolutions and fully connected layers, in tiles that stay in the cache."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from circletool.backends import Kernel
from circletool.backends.numpy.calls import Call, Stage, Store, gather
from circletool.backends.numpy.packed_weights import SMALL_PRODUCT, PackedWeights
from circletool.backends.numpy.padded_input import PaddedInput
from circletool.backends.numpy.workspace import Workspace, aligned
from circletool.ir import Array, Shape
from circletool.limits import limits
from circletool.primitives.windows import Axis, Window, output_shape

Accumulation: TypeAlias = Callable[[Array], tuple[list[Call], Array]]
"""For a tile of the windows: calls that accumulate it, and the work buffer [rows, channels] that they fill."""

_TILE_BYTES = 2**20
"""Half of this is as fast on one thread, but shorter calls make two threads wait for the GIL."""
_LEAST_TILE_ROWS = 128
"""BLAS repacks the weights for each tile, which costs too much with fewer rows."""
_STAGE_BYTES = 12
"""For each result: a float32 accumulator and a float64 copy of it."""


def dense(shape: Shape, weights: PackedWeights, stage: Stage, workspace: Workspace) -> Kernel:
    """A fully connected layer with a result of `shape`. The input may have any shape, and is flattened into rows."""
    terms, channels, dtype = len(weights.matrix), weights.channels, stage.dtype
    if not prod(shape):
        return lambda x: np.empty(shape, dtype)
    limits.check_terms(prod(shape), terms)
    count = prod(shape) // channels

    @cache
    def bind(size: int) -> tuple[Store, list[Call], Store]:
        rows = workspace.array("rows", (size, terms), weights.dtype)
        calls, acc = weights.product(rows, workspace)
        stage_calls, store = stage.bind(acc)
        if weights.bounds is not None or dtype != weights.dtype:
            return partial(rows.__setitem__, ...), calls + stage_calls, store
        # Floats need no conversion, so they are multiplied where they lie.
        stacked, matrix = weights.stacked(size), weights.matrix
        out = acc.reshape(*stacked[:-1], channels)
        return lambda source: np.matmul(source.reshape(stacked), matrix, out), stage_calls, store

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


def convolution(shape: Shape, window: Window, weights: PackedWeights, stage: Stage, workspace: Workspace) -> Kernel:
    """If the weights have fewer input channels than the input, it is grouped, and they must not be `splittable`."""
    terms, groups = len(weights.matrix), shape[-1] // weights.shape[-1]
    if groups == 1 and all(axis.kernel == axis.stride == 1 and axis.output == axis.size for axis in window):
        return dense(output_shape(shape[0], window, weights.channels), weights, stage, workspace)
    if groups == weights.channels == shape[-1] > 1 and len(window) == 2:
        accumulation, row_terms = _depthwise(window, weights, workspace), weights.channels
    elif groups > 1:
        accumulation, row_terms = _grouped(window, weights, groups, workspace), groups * terms
    elif _shares_rows(window, weights):
        accumulation, row_terms = partial(_by_strips, window[0], weights, workspace), terms // window[0].kernel
    else:
        accumulation, row_terms = partial(_im2col, weights, workspace), terms
    return _sliding(shape, window, weights, accumulation, _tile_rows(row_terms, weights), stage, workspace)


def _im2col(weights: PackedWeights, workspace: Workspace, windows: Array) -> tuple[list[Call], Array]:
    patches = workspace.array("rows", windows.shape, weights.dtype)
    calls, acc = weights.product(patches.reshape(-1, len(weights.matrix)), workspace)
    return [gather(patches, windows), *calls], acc


def _shares_rows(window: Window, weights: PackedWeights) -> bool:
    """Whether windows overlap vertically, and a row of the result is a product that BLAS does well alone."""
    vertical, width = window[0], window[-1].output
    overlap = len(window) == 2 and vertical.dilation == 1 and vertical.stride < vertical.kernel
    return overlap and (width >= _LEAST_TILE_ROWS // 2 or (width >= 4 and width * weights.matrix.size <= SMALL_PRODUCT))


def _by_strips(
    vertical: Axis, weights: PackedWeights, workspace: Workspace, windows: Array
) -> tuple[list[Call], Array]:
    """Each column of windows is copied once, as a strip. A window is then a run of its strip, which BLAS can stride."""
    batch, height, width, _, *patch = windows.shape
    image_step, _, column_step, row_step, *patch_steps = windows.strides
    shape = (batch, width, (height - 1) * vertical.stride + vertical.kernel, *patch)
    strips = workspace.array("rows", shape, weights.dtype)
    steps = (strips.strides[0], vertical.stride * strips.strides[2], strips.strides[1], strips.itemsize)
    calls, acc = weights.product(as_strided(strips, (batch, height, width, len(weights.matrix)), steps), workspace)
    return [gather(strips, as_strided(windows, shape, (image_step, column_step, row_step, *patch_steps))), *calls], acc


def _grouped(window: Window, weights: PackedWeights, groups: int, workspace: Workspace) -> Accumulation:
    terms = len(weights.matrix)
    matrices = weights.matrix.reshape(terms, groups, -1).transpose(1, 0, 2).copy()

    def accumulation(windows: Array) -> tuple[list[Call], Array]:
        by_group = np.moveaxis(windows.reshape(*windows.shape[:-1], groups, -1), -2, 0)
        patches = workspace.array("rows", by_group.shape, weights.dtype)
        acc = workspace.array("accumulators", (prod(windows.shape[: 1 + len(window)]), weights.channels), weights.dtype)
        acc_by_group = acc.reshape(len(acc), groups, -1).transpose(1, 0, 2)
        product = partial(np.matmul, patches.reshape(groups, -1, terms), matrices, acc_by_group)
        return [partial(np.copyto, patches, by_group), product], acc

    return accumulation


def _depthwise(window: Window, weights: PackedWeights, workspace: Workspace) -> Accumulation:
    """An accumulator has too few terms for BLAS to help, so this uses `einsum`, with an image row as its inner loop."""
    (vertical, horizontal), channels = window, weights.channels
    kernel = aligned(np.tile(weights.matrix.reshape(vertical.kernel, horizontal.kernel, channels), horizontal.output))

    def accumulation(windows: Array) -> tuple[list[Call], Array]:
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
        acc = workspace.array("accumulators", (batch, height, line), weights.dtype)
        calls.append(partial(np.einsum, "nijhx,ijx->nhx", lines, kernel, out=acc))
        return calls, acc.reshape(-1, channels)

    return accumulation


def _sliding(
    shape: Shape,
    window: Window,
    weights: PackedWeights,
    accumulation: Accumulation,
    rows: int,
    stage: Stage,
    workspace: Workspace,
) -> Kernel:
    result_shape, dtype = output_shape(shape[0], window, weights.channels), stage.dtype
    if not prod(result_shape):
        return lambda x: np.empty(result_shape, dtype)
    limits.check_terms(prod(result_shape), len(weights.matrix))
    padded = PaddedInput(shape, window, weights.padding, weights.dtype, workspace)
    interior, crop, flat_shape = padded.interior, padded.crop, (-1, weights.channels)
    tiles, bound_stages, start = [], {}, 0
    for index in _tiles(result_shape[:-1], rows):
        calls, acc = accumulation(padded.windows[index])
        if len(acc) not in bound_stages:
            bound_stages[len(acc)] = acc, *stage.bind(acc)
        bound_acc, stage_calls, store = bound_stages[len(acc)]
        assert np.shares_memory(acc, bound_acc), "the first tile is the largest, so the workspace cannot have moved"
        tiles.append(
            (slice(start, start + len(acc)), (calls if start else padded.borders + calls) + stage_calls, store)
        )
        start += len(acc)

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
    """In a small layer, even slicing the tiles takes a measurable share of the time."""
    flat_shape = (prod(shape[:-1]), shape[-1])

    def run(x: Array) -> Array:
        load(x)
        for call in calls:
            call()
        store(result := np.empty(flat_shape, dtype))
        return result.reshape(shape)

    return run


def _tile_rows(terms: int, weights: PackedWeights) -> int:
    rows = _TILE_BYTES // (4 * terms + _STAGE_BYTES * weights.channels)
    return max(rows, _LEAST_TILE_ROWS * (1 if weights.matrix.nbytes < _TILE_BYTES else 4))


def _runs(count: int, most: int, multiple: int = 1) -> list[slice]:
    """Split `count` items into slices of nearly equal length, about `most` each."""
    length = -(-count // (max(1, round(count / most)) * multiple)) * multiple
    return [slice(start, min(start + length, count)) for start in range(0, count, length)]


def _tiles(pixels: Shape, most: int) -> Iterator[tuple[slice, ...]]:
    """Blocks of whole rows, of about `most` output pixels, that follow each other in memory."""
    inner = prod(pixels[1:])
    if inner <= 1.5 * most or len(pixels) == 2:
        yield from ((part,) for part in _runs(pixels[0], max(1, most // inner)))
    else:
        yield from ((slice(i, i + 1), *rest) for i in range(pixels[0]) for rest in _tiles(pixels[1:], most))
