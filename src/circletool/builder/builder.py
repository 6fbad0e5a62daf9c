"""Builds a model one operator at a time, inferring each result."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from circletool.errors import located
from circletool.ir import DType, Format, Graph, Operator, Quantization, Tensor
from circletool.model import Model
from circletool.numerics.runtimes import MICRO
from circletool.ops import Op, Operand
from circletool.ops.context import Declared
from circletool.ops.custom_options import encode_custom_options
from circletool.runtime.machine import Machine


class Builder:
    def __init__(self, format: Format = "circle") -> None:
        self._graph = Graph("main")
        self._model = Model(format, [self._graph])
        self._machine = Machine(self._model, MICRO)

    def input(
        self, name: str, shape: Sequence[int], dtype: DTypeLike = "float32", quantization: Quantization | None = None
    ) -> Tensor:
        tensor = self._add(Tensor(name, DType.of(dtype), tuple(shape), quantization))
        self._graph.inputs.append(tensor)
        return tensor

    def variable(
        self, name: str, shape: Sequence[int], dtype: DTypeLike = "float32", quantization: Quantization | None = None
    ) -> Tensor:
        return self._add(Tensor(name, DType.of(dtype), tuple(shape), quantization, is_variable=True))

    def constant(
        self, values: ArrayLike, dtype: DTypeLike | None = None, quantization: Quantization | None = None
    ) -> Tensor:
        array = np.asarray(values)
        if dtype is None and not isinstance(values, np.ndarray | np.generic):
            dtype = {"i": "int32", "f": "float32"}.get(array.dtype.kind)
        name = f"constant_{len(self._graph.tensors)}"
        return self._add(Tensor.constant(name, array, DType.of(dtype or array.dtype), quantization))

    def operator(
        self,
        kind: str,
        *inputs: Tensor | ArrayLike | None,
        dtype: DTypeLike | None = None,
        quantization: Quantization | None = None,
        intermediates: Sequence[Tensor] = (),
        **options: Any,
    ) -> list[Tensor]:
        """Add an operator by its kind, and give its outputs. `dtype` and `quantization` are the first output's."""
        definition = self._machine.definitions[kind]
        tensors = [x if x is None or isinstance(x, Tensor) else self.constant(x) for x in inputs]
        operands = [
            Operand(x.dtype, x.shape, x.quantization, read=cache(x.values) if x.is_constant else None) if x else None
            for x in tensors
        ]
        options = {name: p.default for name, p in definition.options.items() if p.default is not p.empty} | options
        declared = Declared(None if dtype is None else DType.of(dtype), None, quantization)
        op = Op(self._machine, [declared], building=True, intermediates=[tensor.type for tensor in intermediates])
        with located(kind), np.errstate(all="ignore"):
            types = definition.prepare(op, operands, options).types
        outputs = [
            self._add(Tensor(f"{kind.lower()}_{len(self._graph.tensors)}", t.dtype, t.shape, t.quantization))
            for t in types
        ]
        operator = Operator(kind, tensors, outputs, options, intermediates=[self._add(t) for t in intermediates])
        if kind.startswith("CUSTOM:"):
            operator.options, operator.custom_options = {}, encode_custom_options(options)
        self._graph.operators.append(operator)
        return outputs

    def build(self, *outputs: Tensor) -> Model:
        self._graph.outputs = list(outputs)
        return self._model

    def _add(self, tensor: Tensor) -> Tensor:
        self._graph.tensors.append(tensor)
        return tensor
