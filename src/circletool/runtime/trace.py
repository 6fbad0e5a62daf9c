"""The value of every tensor in one run."""

from collections.abc import Iterator, Mapping

import numpy as np

from circletool.errors import InputError, within_memory
from circletool.ir import Array
from circletool.runtime.program import Program
from circletool.runtime.steps import Values


class MissingTensorError(InputError, KeyError):
    __str__ = InputError.__str__


class Trace(Mapping[int | str, Array]):
    """Arrays by tensor index or name; iterating gives the indices. Constants are decoded when they are asked for."""

    def __init__(self, program: Program, values: Values) -> None:
        self._inference, self._indices = program.inference, program.indices
        self._computed = {
            index: np.array(values[index])
            for tensor, index in program.indices.items()
            if values[index] is not None and values[index] is not program.constants[index]
        }

    @within_memory
    def __getitem__(self, key: int | str) -> Array:
        try:
            tensor = self._inference.graph.tensor(key)
        except InputError as error:
            raise MissingTensorError(str(error)) from None
        if (index := self._indices[tensor]) in self._computed:
            return self._computed[index]
        if not (operand := self._inference.operand(tensor)).is_constant:
            raise MissingTensorError(f"tensor {index} ({tensor.name!r}) never has a value")
        return np.array(operand.value)

    def __iter__(self) -> Iterator[int]:
        operand = self._inference.operand
        return (
            index for tensor, index in self._indices.items() if index in self._computed or operand(tensor).is_constant
        )

    def __len__(self) -> int:
        return sum(1 for _ in self)
