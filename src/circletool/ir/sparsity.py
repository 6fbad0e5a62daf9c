"""Sparse constants, as circle and tflite store them."""

from math import prod
from typing import Any, TypeAlias

import numpy as np

from circletool.errors import InvalidModelError
from circletool.ir.dtypes import Array, Shape

Sparsity: TypeAlias = dict[str, Any]
"""The fields of the schema's SparsityParameters."""


def stored_positions(sparsity: Sparsity, shape: Shape) -> Array:
    """The index of each stored value in the flattened dense tensor."""
    order = [int(axis) for axis in sparsity.get("traversal_order", ())]
    blocked_axes = [int(axis) for axis in sparsity.get("block_map", ())]
    levels = sparsity.get("dim_metadata", [])
    rank = len(shape)
    _require(
        sorted(order) == list(range(rank + len(blocked_axes))) and len(levels) == len(order),
        f"traversal order {order} does not fit rank {rank} with {len(blocked_axes)} blocked axes",
    )
    sizes, strides = list(shape), [prod(shape[axis + 1 :]) for axis in range(rank)]
    for position, axis in enumerate(blocked_axes):
        block = levels[order.index(rank + position)]["dense_size"]
        _require(
            0 <= axis < rank and block > 0 and sizes[axis] % block == 0, f"blocks of {block} do not fit axis {axis}"
        )
        sizes.append(block)
        strides.append(strides[axis])
        sizes[axis] //= block
        strides[axis] *= block

    positions = np.zeros(1, np.int64)
    for axis, level in zip(order, levels, strict=True):
        if level["format"] == "DENSE":
            _require(level["dense_size"] == sizes[axis], f"dense size {level['dense_size']} is not {sizes[axis]}")
            positions = (positions[:, None] + np.arange(sizes[axis]) * strides[axis]).reshape(-1)
        else:
            counts, indices = _compressed_level(level, positions.size, sizes[axis])
            positions = positions.repeat(counts) + indices * strides[axis]
        _require(positions.size <= prod(shape), "it stores more values than the tensor has")
    return positions


def _compressed_level(level: dict[str, Any], parents: int, size: int) -> tuple[Array, Array]:
    segments, indices = (
        np.asarray(level.get(name, {}).get("values", ()), np.int64) for name in ("array_segments", "array_indices")
    )
    counts = np.diff(segments)
    _require(
        segments.size == parents + 1
        and segments[0] == 0
        and segments[-1] == indices.size
        and bool((counts >= 0).all()),
        "its segments do not match its indices",
    )
    _require(bool(((indices >= 0) & (indices < size)).all()), f"an index is outside an axis of {size}")
    return counts, indices


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise InvalidModelError(f"bad sparsity: {fault}")
