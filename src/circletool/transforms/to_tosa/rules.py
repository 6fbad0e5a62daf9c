"""The tables of conversion rules. A rule may leave its result in any shape that has the elements in their order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from circletool.ir import Tensor, TensorType
from circletool.ops import Operand, Prepared
from circletool.primitives import Primitive

Rule: TypeAlias = Callable[..., Tensor | Sequence[Tensor]]
R = TypeVar("R", bound=Rule)

BY_PRIMITIVE: dict[type[Primitive], Rule] = {}
BY_KIND: dict[str, Rule] = {}


@dataclass(frozen=True)
class Source:
    """An operator that has no primitive."""

    kind: str
    operands: Sequence[Operand | None]
    options: dict[str, Any]
    prepared: Prepared
    declared: TensorType
    """The result as the file states it."""

    @property
    def result(self) -> TensorType:
        return self.prepared.types[0]


def primitive_rule(rule: R) -> R:
    """It takes an `Emitter`, the primitive, whose class its annotation names, and the primitive's inputs."""
    _, primitive, *_ = rule.__annotations__.values()
    BY_PRIMITIVE[primitive] = rule
    return rule


def operator_rule(kinds: str) -> Callable[[R], R]:
    """It takes an `Emitter`, a `Source` of one of these space-separated kinds, and the operator's inputs."""

    def register(rule: R) -> R:
        BY_KIND.update(dict.fromkeys(kinds.split(), rule))
        return rule

    return register
