"""Rules for the operators that move elements."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from circletool.ir import Shape, Tensor
from circletool.transforms.emitting import NoEquivalentError, constant
from circletool.transforms.from_tosa.emitter import Emitter, Rule, values_of


def padded(emit: Emitter, x: Tensor, counts: Sequence[int], fill: float = 0) -> Tensor:
    """Pad `x`. `counts` is TOSA's flat list of the amounts before and after each dimension."""
    paddings = constant(np.reshape(counts, (-1, 2)))
    if fill == 0 and not np.signbit(fill):
        return emit("PAD", x, paddings)
    return emit("PADV2", x, paddings, constant(fill, x.dtype))


def _pad(emit: Emitter, x: Tensor, padding: Tensor, fill: Tensor | None = None, **_: Any) -> Tensor:
    return padded(emit, x, values_of(padding), values_of(fill)[0])


def _resize(
    emit: Emitter, x: Tensor, scale: Tensor, offset: Tensor, *_: Tensor, mode: str, shape: Shape, **__: Any
) -> Tensor:
    """circle's RESIZE operators compute coordinates in float32, so only gathering rows and columns is exact."""
    if mode != "NEAREST":
        raise NoEquivalentError(f"in {mode} mode")
    for axis, (n, d), start in zip((1, 2), np.reshape(values_of(scale), (2, 2)), values_of(offset), strict=True):
        nearest = (2 * (np.arange(shape[axis]) * d + start) + n) // (2 * n)
        x = emit("GATHER", x, constant(nearest.clip(0, x.shape[axis] - 1)), axis=axis)
    return x


RULES: dict[str, Rule] = {
    "CONCAT": lambda emit, *parts, axis, **_: emit("CONCATENATION", *parts, axis=axis),
    "GATHER": lambda emit, values, indices, **_: emit("GATHER", values, indices, axis=1, batch_dims=1),
    "IDENTITY": lambda emit, x, **_: x,
    "PAD": _pad,
    "RESHAPE": lambda emit, x, new_shape, **_: emit.reshape(x, values_of(new_shape)),
    "RESIZE": _resize,
    "REVERSE": lambda emit, x, axis, **_: emit("REVERSE_V2", x, [axis]),
    "SLICE": lambda emit, x, start, size, **_: emit("SLICE", x, values_of(start), values_of(size)),
    "TILE": lambda emit, x, multiples, **_: emit("TILE", x, values_of(multiples)),
    "TRANSPOSE": lambda emit, x, perms, **_: emit("TRANSPOSE", x, perms),
}
