"""Which calls each primitive gets."""

from collections.abc import Callable
from typing import Any

from circletool import primitives
from circletool.backends.c import elementwise, movement, products, recurrent, reductions
from circletool.backends.c.calls import Call, support

_LOWERINGS: dict[type[primitives.Primitive], Callable[[Any], list[Call]]] = {
    primitives.AveragePool: reductions.pool,
    primitives.Binary: elementwise.binary,
    primitives.Clip: elementwise.clip,
    primitives.Concatenate: movement.concatenate,
    primitives.Conv: products.weighted,
    primitives.Dequantize: elementwise.dequantize,
    primitives.FloatFunction: elementwise.float_function,
    primitives.FullyConnected: products.weighted,
    primitives.Lookup: elementwise.lookup,
    primitives.Lstm: recurrent.lstm,
    primitives.MatMul: products.matmul,
    primitives.MaxPool: reductions.pool,
    primitives.Pad: movement.pad,
    primitives.Prelu: elementwise.prelu,
    primitives.Quantize: elementwise.quantize,
    primitives.QuantizedBinary: elementwise.quantized_binary,
    primitives.Reduce: reductions.reduce,
    primitives.Requantize: elementwise.requantize,
    primitives.Slice: movement.slice_,
    primitives.Softmax: reductions.softmax,
    primitives.Softmax8: reductions.softmax8,
    primitives.Softmax16: reductions.softmax16,
    primitives.Split: movement.split,
    primitives.Stack: movement.concatenate,
    primitives.Svdf: recurrent.svdf,
    primitives.Transpose: movement.transpose,
    primitives.TransposeConv: products.weighted,
}


def lower(primitive: primitives.Primitive) -> list[Call]:
    """An `UnsupportedError` names the feature that the kernel lacks, or is empty if there is no kernel at all."""
    support(type(primitive) in _LOWERINGS, "")
    return _LOWERINGS[type(primitive)](primitive)
