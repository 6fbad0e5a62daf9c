"""Which kernel each primitive gets."""

from collections.abc import Callable
from typing import Any

from circletool import primitives
from circletool.backends import Kernel
from circletool.backends.numpy import (
    elementwise,
    float_functions,
    movement,
    pooling,
    products,
    recurrent,
    reductions,
    resizing,
)
from circletool.backends.numpy.tosa_rescale import tosa_rescale
from circletool.backends.numpy.workspace import Workspace

_MAKERS: dict[type[primitives.Primitive], Callable[[Any], Kernel]] = {
    primitives.AveragePool: pooling.average_pool,
    primitives.BilinearResize: resizing.bilinear,
    primitives.Binary: elementwise.binary,
    primitives.Clip: elementwise.clip,
    primitives.Concatenate: movement.concatenate,
    primitives.Dequantize: elementwise.dequantize,
    primitives.FloatFunction: float_functions.float_function,
    primitives.L2Pool: pooling.l2_pool,
    primitives.Lookup: elementwise.lookup,
    primitives.Lstm: recurrent.lstm,
    primitives.MaxPool: pooling.max_pool,
    primitives.NearestResize: resizing.nearest,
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
    primitives.Stack: movement.stack,
    primitives.Svdf: recurrent.svdf,
    primitives.TosaAveragePool: pooling.tosa_average_pool,
    primitives.TosaRescale: tosa_rescale,
    primitives.Transpose: movement.transpose,
}


def make_kernel(primitive: primitives.Primitive, workspace: Workspace, cache: dict[Any, Any] | None = None) -> Kernel:
    """Reads and packs the weights, if there are any and `cache` does not hold them yet."""
    if isinstance(primitive, primitives.Weighted):
        return products.weighted(primitive, workspace, {} if cache is None else cache)
    if isinstance(primitive, primitives.MatMul):
        return products.matmul(primitive, workspace)
    return _MAKERS[type(primitive)](primitive)
