"""Giving blocks their offsets, so that those that live at once lie apart."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from circletool.formats.circle.arena import Block
from circletool.formats.circle.offline_plan import ONLINE
from circletool.ir import Array

_PLACEMENTS = 20_000
"""What refining may spend, in blocks placed, after the fixed orders have had their turn."""
_MOST_ROUNDS = 200


def head_of(blocks: Sequence[Block], offsets: Sequence[int]) -> int:
    return max((offset + block.size for block, offset in zip(blocks, offsets, strict=True)), default=0)


def live_bytes(blocks: Sequence[Block], steps: int) -> Array:
    """The sum of the sizes at each step."""
    changes = np.zeros(steps + 1, np.int64)
    for block in blocks:
        changes[max(block.first, 0)] += block.size
        changes[block.last + 1] -= block.size
    return changes.cumsum()[:steps]


def micro_offsets(blocks: Sequence[Block], given: Sequence[int] = ()) -> list[int]:
    """What TFLite Micro's planner makes of the blocks. `given` has an offline plan's offsets for the first of them."""
    fixed = {i: offset for i, offset in enumerate(given) if offset != ONLINE}
    if len(fixed) == len(blocks):
        return list(given)
    return _first_fit(blocks, sorted(range(len(blocks)), key=lambda i: (i not in fixed, -blocks[i].size, -i)), fixed)


def candidates(blocks: Sequence[Block], bound: int) -> Iterator[list[int]]:
    """Plans to choose from, the likeliest first; the caller stops asking once one reaches `bound`."""
    tried = []
    for key in (
        lambda block: block.first,
        # A chain reaches its bound if every other tensor lies at offset 0.
        lambda block: (block.first % 2, -block.size),
        lambda block: (-block.size, block.first),
        lambda block: -block.size * (block.last - block.first + 1),
    ):
        order = [i for _, i in sorted((key(block), i) for i, block in enumerate(blocks))]
        offsets = _first_fit(blocks, order, {})
        tried.append((head_of(blocks, offsets), order, offsets))
        yield offsets
    _, order, offsets = min(tried)
    rng = np.random.default_rng(0)
    for _ in range(min(_MOST_ROUNDS, _PLACEMENTS // max(len(blocks), 1))):
        # Each block that ends above the bound gets an earlier turn.
        turns = {
            i: turn * rng.random() if offsets[i] + blocks[i].size > bound else turn for turn, i in enumerate(order)
        }
        order = sorted(order, key=turns.__getitem__)
        yield (offsets := _first_fit(blocks, order, {}))


def _first_fit(blocks: Sequence[Block], order: Iterable[int], fixed: dict[int, int]) -> list[int]:
    """Put each block in turn at the lowest offset that is free throughout its life."""
    offsets = [0] * len(blocks)
    # The placed blocks, sorted by offset.
    starts, ends = np.zeros((2, len(blocks)), np.int64)
    firsts, lasts = np.zeros((2, len(blocks)), np.int32)
    columns: tuple[Array, ...] = starts, ends, firsts, lasts
    for count, i in enumerate(order):
        block = blocks[i]
        if i in fixed:
            offsets[i] = fixed[i]
        elif (live := ((firsts[:count] <= block.last) & (lasts[:count] >= block.first)).nonzero()[0]).size:
            offsets[i] = _lowest_gap(starts[live], ends[live], block.size)
        at = starts[:count].searchsorted(offsets[i], "right")
        row = (offsets[i], offsets[i] + block.size, block.first, block.last)
        for column, value in zip(columns, row, strict=True):
            column[at + 1 : count + 1] = column[at:count]
            column[at] = value
    return offsets


def _lowest_gap(starts: Array, ends: Array, size: int) -> int:
    if starts[0] >= size:
        return 0
    tops = np.maximum.accumulate(ends)
    gaps = (starts[1:] - tops[:-1] >= size).nonzero()[0]
    return int(tops[gaps[0] if gaps.size else -1])
