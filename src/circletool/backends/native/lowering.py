"""From a primitive to instructions."""

from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Any

import numpy as np

from circletool import primitives
from circletool.backends.native import elementwise, matmul, movement, products, reductions, resizing
from circletool.backends.native.coverage import NotNativeError, require
from circletool.backends.native.instruction_sets import InstructionSet
from circletool.backends.native.instructions import ELEMENTS, Instruction
from circletool.backends.native.linker import MOST_ARRAYS
from circletool.backends.native.memory import LARGEST_BUFFER, Address, constant
from circletool.ir import Array, TensorType

_LOWERINGS: dict[type[primitives.Primitive], Callable[..., Iterator[Instruction]]] = {
    primitives.AveragePool: reductions.pool,
    primitives.BilinearResize: resizing.bilinear,
    primitives.Binary: elementwise.binary,
    primitives.Clip: elementwise.clip,
    primitives.Concatenate: movement.concatenate,
    primitives.Dequantize: elementwise.dequantize,
    primitives.FloatFunction: elementwise.float_function,
    primitives.Lookup: elementwise.lookup,
    primitives.MaxPool: reductions.pool,
    primitives.NearestResize: movement.nearest,
    primitives.Pad: movement.pad,
    primitives.Quantize: elementwise.quantize,
    primitives.QuantizedBinary: elementwise.quantized_binary,
    primitives.Reduce: reductions.reduce,
    primitives.Requantize: elementwise.requantize,
    primitives.Slice: movement.slice_,
    primitives.Softmax: reductions.softmax,
    primitives.Softmax8: reductions.softmax,
    primitives.Softmax16: reductions.softmax,
    primitives.TosaRescale: elementwise.requantize,
    primitives.Transpose: movement.transpose,
}
_INEXACT = (
    primitives.Weighted,
    primitives.MatMul,
    primitives.AveragePool,
    primitives.Reduce,
    primitives.Softmax,
    primitives.FloatFunction,
)


def fits_arena(x: TensorType) -> bool:
    return x.dtype in ELEMENTS and 0 < x.size * ELEMENTS[x.dtype].size <= LARGEST_BUFFER


def is_exact(primitive: primitives.Primitive) -> bool:
    """Whether the result equals NumPy's in every bit. A float sum or an approximated function does not."""
    return not (primitive.result.dtype.is_float and isinstance(primitive, _INEXACT))


def lower(
    primitive: primitives.Primitive,
    inputs: Sequence[Address | Array],
    output: Address,
    target: InstructionSet,
    cache: dict[Any, Any],
) -> list[Instruction] | None:
    """None if the C kernels do not cover the primitive. A constant input is an array. `cache` keeps packed weights."""
    try:
        require(len(inputs) < MOST_ARRAYS and all(map(fits_arena, (*primitive.inputs, primitive.result))))
        with np.errstate(all="ignore"):
            return list(_instructions(primitive, inputs, output, target, cache))
    except NotNativeError:
        return None


def _instructions(
    primitive: primitives.Primitive,
    inputs: Sequence[Address | Array],
    output: Address,
    target: InstructionSet,
    cache: dict[Any, Any],
) -> Iterator[Instruction]:
    if isinstance(primitive, primitives.MatMul):
        require(not primitive.transpose_a)
        if isinstance(b := inputs[1], np.ndarray) and prod(b.shape[:-2]) == 1:
            primitive, inputs = matmul.as_fully_connected(primitive, b), inputs[:1]
    require(type(primitive) in (*_LOWERINGS, primitives.Conv, primitives.FullyConnected, primitives.MatMul))
    addresses = [x if isinstance(x, Address) else constant(x) for x in inputs]
    if isinstance(primitive, primitives.Conv | primitives.FullyConnected):
        return products.weighted(primitive, addresses[0], output, target, cache)
    if isinstance(primitive, primitives.MatMul):
        return matmul.matmul(primitive, addresses[0], addresses[1], output, target)
    return _LOWERINGS[type(primitive)](primitive, *addresses, output)
