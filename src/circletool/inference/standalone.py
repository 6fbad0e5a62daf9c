"""The primitive of one operator on its own, at the shapes that the file declares. No weights are read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from circletool.backends.numpy.workspace import Workspace
from circletool.errors import CircletoolError, UnsupportedError
from circletool.inference.operators import Bound, operand_of, prepare
from circletool.ir import DType, Format, Operator, Tensor
from circletool.numerics.runtimes import MICRO, Numerics
from circletool.ops import Const, Definition, Subgraph
from circletool.ops.operands import ValueNeededError
from circletool.primitives import Primitive

_OPTIONS_WITHOUT_GEOMETRY = ("acc_type", "quant_spec", "weights_format")


@dataclass
class _NoModel:
    """The host of an operator that is prepared outside any model."""

    format: Format
    numerics: Numerics
    tosa_version: tuple[int, int] = (1, 1)
    workspace: Workspace = field(default_factory=Workspace)
    resources: dict[Any, Any] = field(default_factory=dict)

    def subgraph(self, key: int | str) -> Subgraph:
        raise UnsupportedError(f"an operator on its own cannot call subgraph {key!r}")

    def count_iteration(self) -> None:
        """Nothing runs."""


def primitive_of(
    operator: Operator, definition: Definition | None, format: Format = "circle", numerics: Numerics = MICRO
) -> Primitive | None:
    """None if the operator is unknown or faulty, needs a non-constant value to be prepared, or has no primitive."""
    if definition is None:
        return None
    try:
        operands = [operand_of(x) if x else None for x in operator.inputs]
        return prepare(Bound(operator, definition), operands, _NoModel(format, numerics)).primitive
    except (CircletoolError, ValueNeededError):
        return None


def geometry_of(operator: Operator, definition: Definition) -> Primitive | None:
    """The primitive that a convolution, a pool or a matrix product would have in float32.

    Its shapes and window hold even if the operator's own types or quantization are faulty or unsupported.
    """
    if not operator.outputs:
        return None
    result = _in_float32(operator.outputs[0])
    inputs: list[Tensor | None] = []
    for x, entry in zip(operator.inputs, definition.inputs, strict=False):
        if entry.name == "output_shape":
            inputs.append(x if x and x.is_constant else _shape_constant(result.shape))
        else:
            # The other constants are zero points.
            inputs.append(_in_float32(x) if x and not issubclass(entry.role, Const) else None)
    names = definition.options.keys() - _OPTIONS_WITHOUT_GEOMETRY
    options = {name: value for name, value in operator.options.items() if name in names}
    return primitive_of(replace(operator, inputs=inputs, outputs=[result], options=options), definition)


def _in_float32(tensor: Tensor) -> Tensor:
    return Tensor(tensor.name, DType.FLOAT32, tuple(1 if size < 0 else size for size in tensor.shape))


def _shape_constant(shape: Sequence[int]) -> Tensor:
    return Tensor.constant("", np.array(shape).astype(np.int32))
