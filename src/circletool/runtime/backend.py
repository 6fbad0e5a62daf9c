"""The back end of one interpreter, which its threads share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from circletool.backends.native.instruction_sets import InstructionSet
from circletool.inference.operators import Bound
from circletool.ir import Operator
from circletool.ops import Operand


@dataclass(eq=False)
class Backend:
    instruction_set: InstructionSet | None = None
    """None if NumPy runs everything."""
    _packed: dict[Operator, dict[Any, Any]] = field(default_factory=dict)

    def cache(self, bound: Bound, operands: Sequence[Operand | None]) -> dict[Any, Any]:
        """The operator's packed weights, shared by all threads and input shapes. Computed weights are not kept."""
        assert bound.definition
        inputs = zip(bound.operator.inputs, operands, bound.definition.inputs_for(len(operands)), strict=False)
        computed = (
            t and x and not t.is_constant and (x.is_constant or not entry.reaches_kernel) for t, x, entry in inputs
        )
        return {} if any(computed) else self._packed.setdefault(bound.operator, {})
