"""Layers whose time goes into loading their weights, and which so run faster on many samples at once."""

from dataclasses import replace
from math import prod

from circletool.ir import TensorType
from circletool.primitives import Conv, FullyConnected, MatMul, Primitive

_FULL_TILE_ROWS = 8


def underused_weights(primitive: Primitive | None) -> int:
    """How many weights the layer has, if one sample gives too few rows to fill a tile of the product. Otherwise 0."""
    is_one_matrix = isinstance(primitive, MatMul) and prod(primitive.b.shape[:-2]) == 1
    if not (primitive and (is_one_matrix or isinstance(primitive, Conv | FullyConnected))):
        return 0
    rows = prod(primitive.result.shape[:-1])
    return primitive.macs // rows if 0 < rows < _FULL_TILE_ROWS else 0


def for_samples(layer: Primitive, count: int) -> Primitive:
    """The same layer for `count` samples that lie one after another."""

    def joined(x: TensorType) -> TensorType:
        return x.with_shape((count * prod(x.shape[:1]), *x.shape[1:]))

    if isinstance(layer, MatMul):
        return replace(layer, a=joined(layer.a), result=joined(layer.result))
    assert isinstance(layer, Conv | FullyConnected)
    return replace(layer, x=joined(layer.x), result=joined(layer.result))
