"""What the conversions to and from TOSA share: making operators, and listing what has no equivalent."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from circletool.inference.operators import apply, operand_of, options_of
from circletool.ir import DType, Operator, Tensor
from circletool.ops import Definition, Op, Operand
from circletool.ops.context import Declared, Host


class NoEquivalentError(Exception):
    """The other format cannot compute this exactly. The message follows the operator's name, as "on int8" does."""


def listed(places: Mapping[str, Sequence[str]]) -> str:
    """Each feature, with the first of the places where it occurs."""
    return "; ".join(
        f"{what} ({first}{f' and {len(rest)} more' if rest else ''})" for what, (first, *rest) in places.items()
    )


def constant(values: ArrayLike, dtype: DType = DType.INT32) -> Tensor:
    return Tensor.constant("", np.asarray(values), dtype)


def default_options(definition: Definition) -> dict[str, Any]:
    return {name: p.default for name, p in definition.options.items() if p.default not in (p.empty, None)}


def all_options(operator: Operator, definition: Definition) -> dict[str, Any]:
    """Every option of the definition, with its default where the operator has no value for it."""
    given = {name: value for name, value in options_of(operator, definition).items() if value is not None}
    return {name: option.default for name, option in definition.options.items()} | given


def inferred_operator(
    host: Host, definition: Definition, inputs: Sequence[Tensor], dtype: DType | None, options: dict[str, Any]
) -> tuple[Operator, Operand]:
    """A new operator, which its definition has checked, and its result, which is a constant if it can be folded."""
    operator = Operator(definition.kind, [*inputs], [], options)
    op = Op(host, [Declared(dtype)], building=True)
    _, (result,) = apply(operator, definition, op, [operand_of(x) for x in inputs])
    operator.outputs.append(Tensor("", result.dtype, result.shape))
    return operator, result
