"""Invalid variants of a model. Each has one fault, and is kept only if the interpreter refuses it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import TypeAlias

from circletool.errors import InvalidModelError, UnsupportedError
from circletool.ir import DType, Graph, Network, Tensor
from circletool.ir.copying import copy_network
from circletool.model import Model
from circletool.runtime.interpreter import Interpreter

_TRIES = 32

_Changes: TypeAlias = Iterator[tuple[Tensor, Tensor]]
"""A tensor, and a modified copy to try in its place."""


def invalid_variants(model: Network) -> Iterator[tuple[str, Model, str]]:
    """Yield each fault's name, the faulty model and its error. A fault that leaves the model valid is skipped."""
    for fault, changes in _FAULTS.items():
        for tensor, changed in islice(changes(model.main), _TRIES):
            variant = Model.of(copy_network(model))
            copy = variant.main.tensors[model.main.tensors.index(tensor)]
            copy.dtype, copy.shape, copy.quantization = changed.dtype, changed.shape, changed.quantization
            copy.shape_signature = None
            try:
                Interpreter(variant)
            except InvalidModelError as error:
                yield fault, variant, str(error)
                break
            except UnsupportedError:
                continue


def _wrong_types(graph: Graph) -> _Changes:
    for tensor in (*graph.outputs, *graph.inputs):
        for dtype in (DType.INT32, DType.FLOAT32, DType.BOOL):
            if dtype is not tensor.dtype and tensor.data is None:
                yield (
                    tensor,
                    replace(tensor, dtype=dtype, quantization=tensor.quantization if dtype.is_integer else None),
                )


def _wrong_shapes(graph: Graph) -> _Changes:
    for tensor in graph.inputs:
        shape = tensor.shape
        grown = [(*shape[:axis], size + 1, *shape[axis + 1 :]) for axis, size in enumerate(shape)]
        for wrong in (*reversed(grown), (1, *shape), shape[1:]):
            yield tensor, replace(tensor, shape=wrong)


def _missing_quantization(graph: Graph) -> _Changes:
    for tensor in (*graph.outputs, *graph.inputs, *graph.tensors):
        if tensor.quantization and tensor.dtype.is_integer:
            yield tensor, replace(tensor, quantization=None)


_FAULTS: dict[str, Callable[[Graph], _Changes]] = {
    "wrong_type": _wrong_types,
    "wrong_shape": _wrong_shapes,
    "no_quantization": _missing_quantization,
}
