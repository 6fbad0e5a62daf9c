"""Random numbers. Seeded operators draw from the same Philox streams as LiteRT's."""

import secrets
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from circletool.ir import Array, DType, TensorType
from circletool.numerics.fixed_point import wrap
from circletool.ops import CIRCLE, Ints, Op, Operand, Prepared
from circletool.ops.circle.common import data_movement

_WORD = 2**32 - 1
_ROUNDS = 10
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_INCREMENTS = (0x9E3779B9, 0xBB67AE85)
_SMALLEST_UNIFORM = np.float32(1e-7)
"""Keeps the Box-Muller transform's logarithm finite."""
_BLOCKS_PER_SAMPLE = 512
"""MULTINOMIAL skips this far, as TensorFlow does, though it uses half a block."""


@CIRCLE.operator("RANDOM_UNIFORM", [DType.FLOAT32])
def random_uniform(op: Op, sizes: Ints, *, seed: int = 0, seed2: int = 0) -> Prepared:
    """Random numbers from 0 up to 1. They repeat after a reset, unless both seeds are 0."""
    return _filled(op, sizes, _Stream(op, seed, seed2), _uniform)


@CIRCLE.operator("RANDOM_STANDARD_NORMAL", [DType.FLOAT32])
def random_standard_normal(op: Op, sizes: Ints, *, seed: int = 0, seed2: int = 0) -> Prepared:
    """Random numbers with mean 0 and variance 1. They repeat after a reset, unless both seeds are 0."""
    return _filled(op, sizes, _Stream(op, seed, seed2), _normal)


@CIRCLE.operator("MULTINOMIAL", [DType.FLOAT32], keeps_type=False)
def multinomial(op: Op, logits: Operand, num_samples: Ints, *, seed: int = 0, seed2: int = 0) -> Prepared:
    """For each row of logits, draw class indices with the probabilities of its softmax."""
    dtype = op.output_dtype(DType.INT64)
    op.require_type(dtype in (DType.INT32, DType.INT64), f"the result must be int32 or int64, not {dtype}")
    op.require_rank(logits, 2)
    (rows, classes), count = logits.shape, data_movement.scalar(op, num_samples)
    op.require(classes > 0 and count >= 0, f"cannot draw {count} samples from {classes} classes")
    stream = _Stream(op, seed, seed2)

    def run(data: Array) -> Array:
        words = stream.words(2 * rows * count, skip=rows * 4 * _blocks(count) * _BLOCKS_PER_SAMPLE).astype(np.uint64)
        uniform = ((words[::2] & 0xFFFFF) << 32 | words[1::2])[: rows * count].reshape(rows, count) / 2**52
        finite = np.where(np.isfinite(data), data, -np.inf).astype(np.float64)
        sums = np.nan_to_num(np.exp(finite - finite.max(axis=1, keepdims=True))).cumsum(axis=1)
        drawn = [row.searchsorted(at * row[-1], side="right") for row, at in zip(sums, uniform, strict=True)]
        return np.array(drawn, dtype.numpy).reshape(rows, count)

    return Prepared(TensorType(dtype, (rows, count)), run, pure=False)


class _Position(NamedTuple):
    key: int
    """64 bits."""
    series: int
    """The counter's upper 64 bits."""
    block: int


class _Stream:
    """One operator's numbers. Its position is among the host's resources, so it is reset and pickled with them."""

    def __init__(self, op: Op, seed: int, seed2: int) -> None:
        self.host, self.name = op.host, ("stream", op.operator)
        # LiteRT keeps 32 bits of each seed, with their sign.
        self.seeds = [int(wrap(value, 32)) % 2**64 for value in (seed, seed2)]
        if not any(self.seeds):
            op.notes.append("it has no seed, so no two interpreters give the same results")

    def words(self, count: int, skip: int | None = None) -> Array:
        """Whole blocks that hold `count` words. The stream moves past them, or else by `skip` blocks."""
        at = self.host.resources.get(self.name) or self._start()
        blocks = _blocks(count)
        self.host.resources[self.name] = at._replace(block=(at.block + (blocks if skip is None else skip)) % 2**64)
        return _philox(at, blocks).reshape(-1)

    def _start(self) -> _Position:
        key, series = self.seeds if any(self.seeds) else (secrets.randbits(64), secrets.randbits(64))
        return _Position(key, series, 0)


def _blocks(words: int) -> int:
    return -(-words // 4)


def _philox(at: _Position, blocks: int) -> Array:
    """Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"."""
    counter: Array = np.arange(blocks, dtype=np.uint64) + np.uint64(at.block)
    a, b = counter & _WORD, counter >> 32
    series: Array = np.full(blocks, at.series, np.uint64)
    c, d = series & _WORD, series >> 32
    for turn in range(_ROUNDS):
        low, high = (
            (word + turn * increment) & _WORD
            for word, increment in zip((at.key, at.key >> 32), _KEY_INCREMENTS, strict=True)
        )
        first, second = a * _MULTIPLIERS[0], c * _MULTIPLIERS[1]
        a, b, c, d = (second >> 32) ^ b ^ low, second & _WORD, (first >> 32) ^ d ^ high, first & _WORD
    return np.stack([a, b, c, d], axis=1).astype(np.uint32)


def _filled(op: Op, sizes: Ints, stream: _Stream, transform: Callable[[Array], Array]) -> Prepared:
    result = TensorType(DType.FLOAT32, data_movement.sizes(op, sizes))
    return Prepared(
        result, lambda: transform(stream.words(result.size))[: result.size].reshape(result.shape), pure=False
    )


def _uniform(words: Array) -> Array:
    return (words & 0x7FFFFF).astype(np.float32) / np.float32(2**23)


def _normal(words: Array) -> Array:
    first, second = _uniform(words).reshape(-1, 2).T
    radius = np.sqrt(-2 * np.log(np.maximum(first, _SMALLEST_UNIFORM)))
    angle = (2 * np.pi * second.astype(np.float64)).astype(np.float32)
    return np.stack([np.sin(angle) * radius, np.cos(angle) * radius], axis=1).reshape(-1)
