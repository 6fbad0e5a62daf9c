"""Makes TOSA operators, whose own definitions check them and infer their results."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from circletool.ir import Array, DType, Operator, Tensor
from circletool.ops import TOSA
from circletool.ops.context import Host
from circletool.primitives import Clamp
from circletool.transforms.emitting import constant, default_options, inferred_operator

Value: TypeAlias = Tensor | Array | float
LARGEST_FLOAT = float(np.finfo(np.float32).max)


def sizes(values: ArrayLike) -> Tensor:
    """A constant of TOSA's type `shape`."""
    return constant(np.ravel(values), DType.SHAPE)


class Emitter:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.operators: list[Operator] = []
        self.differences: set[str] = set()
        """Where the operators so far may not give TFLite Micro's results. Each qualifies an operator's name."""

    def __call__(self, kind: str, *inputs: Tensor, dtype: DType | None = None, **options: Any) -> Tensor:
        """Emit an operator and return its result."""
        definition = TOSA.definitions[kind]
        # CAST's only option is from TOSA 1.1.
        defaults = {} if kind == "CAST" else default_options(definition)
        operator, _ = inferred_operator(self.host, definition, inputs, dtype, defaults | options)
        self.operators.append(operator)
        return operator.outputs[0]

    def map(self, kind: str, *operands: Value, **options: Any) -> Tensor:
        """An element-wise operator that broadcasts as NumPy does. Numbers take the type of the last tensor."""
        return self(kind, *self.aligned(*operands), **options)

    def aligned(self, *operands: Value) -> list[Tensor]:
        dtype = next(x.dtype for x in reversed(operands) if isinstance(x, Tensor))
        tensors = [x if isinstance(x, Tensor) else constant(x, dtype) for x in operands]
        rank = max(len(x.shape) for x in tensors)
        return [self.reshape(x, (1,) * (rank - len(x.shape)) + x.shape) for x in tensors]

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        if x.shape == tuple(shape):
            return x
        return constant(x.values().reshape(shape), x.dtype) if x.is_constant else self("RESHAPE", x, sizes(shape))

    def transpose(self, x: Tensor, order: Sequence[int]) -> Tensor:
        if x.is_constant:
            return constant(x.values().transpose(order), x.dtype)
        moved = [axis for axis in order if x.shape[axis] > 1]
        if moved == sorted(moved):
            return self.reshape(x, [x.shape[axis] for axis in order])
        return self("TRANSPOSE", x, perms=tuple(order))

    def cast(self, x: Tensor, dtype: DType) -> Tensor:
        if x.is_constant and (x.dtype.is_integer or dtype.is_float):
            return constant(x.values().astype(dtype.numpy), dtype)
        return x if x.dtype is dtype else self("CAST", x, dtype=dtype)

    def clamp(self, x: Tensor, clamp: Clamp) -> Tensor:
        """A bound at the limit of the type is left out, so a float infinity stays one."""
        least, most = x.dtype.bounds if x.dtype.is_integer else (-LARGEST_FLOAT, LARGEST_FLOAT)
        if x.dtype is DType.INT32:
            x = self.map("MAXIMUM", x, clamp.low) if clamp.low > least else x
            return self.map("MINIMUM", x, clamp.high) if clamp.high < most else x
        if clamp.low <= least and clamp.high >= most:
            return x
        number = int if x.dtype.is_integer else float
        return self("CLAMP", x, min_val=number(clamp.low), max_val=number(clamp.high))
