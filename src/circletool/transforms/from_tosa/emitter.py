"""Makes circle operators, whose own definitions check them and infer their results."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from circletool.ir import DType, Operator, Tensor
from circletool.ops import CIRCLE
from circletool.ops.context import Host
from circletool.ops.versions import operator_version
from circletool.transforms.emitting import constant, default_options, inferred_operator

Sizes: TypeAlias = Sequence[int] | Sequence[Sequence[int]]
Rule: TypeAlias = Callable[..., Tensor]
"""A rule takes an `Emitter`, a TOSA operator's inputs and options, and the `dtype` and `shape` of its result.

A float16 input arrives as float32, and the result may be of any type that holds its values: both are cast outside.
"""


def values_of(tensor: Tensor | None) -> list[Any]:
    """The values of a constant input, as a flat list. An absent input counts as 0."""
    return tensor.values().reshape(-1).tolist() if tensor else [0]


class Emitter:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.operators: list[Operator] = []

    def __call__(self, kind: str, *inputs: Tensor | Sizes, dtype: DType | None = None, **options: Any) -> Tensor:
        """Emit an operator and return its result. Lists become int32 constants, and constant inputs are folded."""
        tensors = [x if isinstance(x, Tensor) else constant(x) for x in inputs]
        definition = CIRCLE.definitions[kind]
        operator, result = inferred_operator(
            self.host, definition, tensors, dtype, default_options(definition) | options
        )
        if result.is_constant:
            return constant(result.value, result.dtype)
        operator.version = operator_version(operator)
        self.operators.append(operator)
        return operator.outputs[0]

    def cast(self, x: Tensor, dtype: DType) -> Tensor:
        return x if x.dtype is dtype else self("CAST", x, dtype=dtype)

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return self("RESHAPE", x, shape, new_shape=tuple(shape))
