"""Makes circle operators, whose own definitions check them and infer their results."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from circletool.inference.operators import apply, operand_of
from circletool.ir import DType, Operator, Tensor
from circletool.ops import CIRCLE, Op
from circletool.ops.context import Declared, Host
from circletool.ops.versions import operator_version

Sizes: TypeAlias = Sequence[int] | Sequence[Sequence[int]]
Rule: TypeAlias = Callable[..., Tensor]
"""A rule takes an `Emitter`, a TOSA operator's inputs and options, and the `dtype` and `shape` of its result.

A float16 input arrives as float32, and the result may be of any type that holds its values: both are cast outside.
"""


class NoEquivalentError(Exception):
    """circle cannot compute this exactly; the message qualifies the operator's name, as "on int8" does."""


def constant(values: ArrayLike, dtype: DType = DType.INT32) -> Tensor:
    return Tensor.constant("", np.asarray(values), dtype)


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
        defaults = {name: p.default for name, p in definition.options.items() if p.default not in (p.empty, None)}
        operator = Operator(kind, [*tensors], [], defaults | options)
        op = Op(self.host, [Declared(dtype)], building=True)
        _, (made,) = apply(operator, definition, op, [operand_of(x) for x in tensors])
        if made.is_constant:
            return constant(made.value, made.dtype)
        operator.outputs.append(result := Tensor("", made.dtype, made.shape))
        operator.version = operator_version(operator)
        self.operators.append(operator)
        return result

    def cast(self, x: Tensor, dtype: DType) -> Tensor:
        return x if x.dtype is dtype else self("CAST", x, dtype=dtype)

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return self("RESHAPE", x, shape, new_shape=tuple(shape))
