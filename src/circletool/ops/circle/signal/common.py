"""What the Signal operators share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from circletool.errors import InputError
from circletool.ir import Array, DType, TensorType
from circletool.ops import Op, Operand, Prepared

INT32_MAX = 2**31 - 1


def require_options(op: Op, least: int, most: int = INT32_MAX, **options: int) -> None:
    for name, value in options.items():
        fits = isinstance(value, int) and least <= value <= most
        op.require_type(fits, f"{name} must be an integer from {least} to {most}, got {value}")


def require_vector(op: Op, x: Operand, dtype: DType) -> None:
    op.require_dtype(x, dtype)
    op.require_rank(x, 1)


def require_samples(op: Op, x: Operand, axes: int = 1) -> None:
    op.require(x.rank >= axes and x.size, f"x must have rank {axes} or more, and not be empty; got {x}")


def require_type_option(op: Op, x: Operand, number: int | None) -> None:
    """`T` is the element type, by its number in the schema's TensorType."""
    wanted = {DType.FLOAT32: 0, DType.INT32: 2, DType.INT16: 7}[x.dtype]
    op.require_type(number in (None, wanted), f"the option T must be {wanted} for {x}, got {number}")


def with_state(
    op: Op,
    results: Sequence[TensorType],
    initial: TensorType,
    step: Callable[[Array, Array], tuple[Array, Any]],
    *,
    stacks: bool = False,
) -> Prepared:
    """`step(state, data)` gives the new state and the results. The state starts as 0; only its last axis may vary."""
    host, key = op.host, op.operator
    initial.check_size()

    def run(data: Array) -> Any:
        state = host.resources.get(key)
        state = np.zeros(initial.shape, initial.dtype.numpy) if state is None else state
        if state.shape[:-1] != initial.shape[:-1]:
            raise InputError("its state is that of an input of another shape; reset the interpreter first")
        host.resources[key], outputs = step(state, data)
        return outputs

    return Prepared(results, run, pure=False, private_state=True, stacks=stacks)
