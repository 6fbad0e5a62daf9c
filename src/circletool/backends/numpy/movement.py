"""Kernels that only move elements."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from circletool.backends import Kernel
from circletool.ir import Array
from circletool.primitives import Concatenate, Pad


def pad(primitive: Pad) -> Kernel:
    return lambda x, *_: padded(x, primitive.margins, primitive.value)


def padded(x: Array, margins: Sequence[tuple[int, int]], value: Array) -> Array:
    axes = list(zip(x.shape, margins, strict=True))
    result = np.full([before + size + after for size, (before, after) in axes], value, x.dtype)
    inside: list[Any] = [slice(before, before + size) for size, (before, _) in axes]
    result[*inside, ...] = x
    return result


def concatenate(primitive: Concatenate) -> Kernel:
    return lambda *parts: np.concatenate(parts, primitive.axis)
