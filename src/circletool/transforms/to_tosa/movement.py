"""Operators that move elements and have no primitive."""

from math import prod

import numpy as np

from circletool.ir import DType, Tensor
from circletool.transforms.emitting import NoEquivalentError, constant
from circletool.transforms.to_tosa.emitter import Emitter
from circletool.transforms.to_tosa.layout import block, broadcast, gathered, joined, padded, piece, tiled
from circletool.transforms.to_tosa.rules import Source, operator_rule


@operator_rule("BATCH_TO_SPACE_ND")
def batch_to_space(emit: Emitter, source: Source, x: Tensor, block_shape: Tensor, crops: Tensor) -> Tensor:
    (_, *space, depth), images, factors = x.shape, source.result.shape[0], block_shape.values().tolist()
    n = len(space)
    order = (n, *(axis for i in range(n) for axis in (n + 1 + i, i)), 2 * n + 1)
    x = emit.transpose(emit.reshape(x, (*factors, images, *space, depth)), order)
    x = emit.reshape(x, (images, *np.multiply(space, factors).tolist(), depth))
    return block(emit, x, (0, *crops.values()[:, 0], 0), source.result.shape)


@operator_rule("SPACE_TO_BATCH_ND")
def space_to_batch(emit: Emitter, source: Source, x: Tensor, block_shape: Tensor, paddings: Tensor) -> Tensor:
    (_, *space, depth), factors = source.result.shape, block_shape.values().tolist()
    n, quantization = len(space), source.declared.quantization or source.result.quantization
    zero = quantization.zero_point if quantization and x.dtype.is_integer else 0
    x = padded(emit, x, [(0, 0), *paddings.values(), (0, 0)], zero)
    x = emit.reshape(x, (x.shape[0], *(size for pair in zip(space, factors, strict=True) for size in pair), depth))
    return emit.transpose(x, (*range(2, 2 * n + 1, 2), 0, *range(1, 2 * n, 2), 2 * n + 1))


@operator_rule("MIRROR_PAD")
def mirror_pad(emit: Emitter, source: Source, x: Tensor, paddings: Tensor) -> Tensor:
    edge = int(source.options["mode"] == "REFLECT")

    def mirrored(x: Tensor, axis: int, start: int, size: int) -> list[Tensor]:
        return [emit("REVERSE", piece(emit, x, axis, start, size), axis=axis)] if size else []

    for axis, (before, after) in enumerate(paddings.values().tolist()):
        last = x.shape[axis] - edge
        x = joined(emit, [*mirrored(x, axis, edge, before), x, *mirrored(x, axis, last - after, after)], axis)
    return x


@operator_rule("REVERSE_V2")
def reverse(emit: Emitter, source: Source, x: Tensor, axes: Tensor) -> Tensor:
    for axis in axes.values().ravel().tolist():
        x = emit("REVERSE", x, axis=axis % len(x.shape))
    return x


@operator_rule("TILE")
def tile(emit: Emitter, source: Source, x: Tensor, multiples: Tensor) -> Tensor:
    return tiled(emit, x, multiples.values().tolist())


@operator_rule("BROADCAST_TO CUSTOM:BroadcastTo")
def broadcast_to(emit: Emitter, source: Source, x: Tensor, shape: Tensor) -> Tensor:
    return broadcast(emit, x, source.result.shape)


@operator_rule("FILL")
def fill(emit: Emitter, source: Source, shape: Tensor, value: Tensor) -> Tensor:
    return broadcast(emit, emit.reshape(value, ()), source.result.shape)


@operator_rule("ZEROS_LIKE")
def zeros_like(emit: Emitter, source: Source, x: Tensor) -> Tensor:
    return broadcast(emit, constant(0, x.dtype), x.shape)


@operator_rule("GATHER")
def gather(emit: Emitter, source: Source, x: Tensor, indices: Tensor) -> Tensor:
    axis, batch_dims = source.options["axis"] % len(x.shape), source.options["batch_dims"]
    return gathered(emit, x, axis, indices, batch_dims + len(indices.shape) if batch_dims < 0 else batch_dims)


@operator_rule("GATHER_ND")
def gather_nd(emit: Emitter, source: Source, x: Tensor, indices: Tensor) -> Tensor:
    depth = indices.shape[-1]
    strides = np.array([prod(x.shape[axis + 1 : depth]) for axis in range(depth)])
    terms = emit.map("MUL", emit.cast(indices, DType.INT32), strides)
    rows = emit.reshape(x, (prod(x.shape[:depth]), prod(x.shape[depth:])))
    return gathered(emit, rows, 0, emit("REDUCE_SUM", terms, axis=len(terms.shape) - 1))


@operator_rule("EMBEDDING_LOOKUP")
def embedding_lookup(emit: Emitter, source: Source, ids: Tensor, table: Tensor) -> Tensor:
    if table.dtype.is_integer and source.result.dtype.is_float:
        raise NoEquivalentError("that dequantizes its table")
    return gathered(emit, table, 0, ids)


@operator_rule("SELECT SELECT_V2")
def select(emit: Emitter, source: Source, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    if source.kind == "SELECT":
        condition = emit.reshape(condition, condition.shape + (1,) * (len(x.shape) - len(condition.shape)))
    return emit.map("SELECT", condition, x, y)
