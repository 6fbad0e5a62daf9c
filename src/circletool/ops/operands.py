"""An operator's inputs as its definition sees them. A parameter's annotation says when its value is needed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from circletool.ir import Array, TensorType


class ValueNeededError(Exception):
    """A definition asked for the value of a non-constant input. It is prepared again when a run has that value."""


@dataclass(frozen=True, slots=True, repr=False)
class Operand(TensorType):
    """Data. The kernel receives its array on every run, or None if it is optional and absent."""

    name: str = ""
    """The parameter's name, for messages."""
    read: Callable[[], Array] | None = None

    @property
    def is_constant(self) -> bool:
        return self.read is not None

    @property
    def value(self) -> Array:
        if self.read is None:
            raise ValueNeededError(self.name)
        return self.read()

    @property
    def type(self) -> TensorType:
        return TensorType(self.dtype, self.shape, self.quantization)


class State(Operand):
    """Data that the kernel changes in place. Unless the graph supplies it, it lasts from run to run."""


class Weights(Operand):
    """Packed when the kernel is made, so a definition must read `value` lazily. The kernel does not receive it."""


class Const(Operand):
    """Needed to prepare, as a shape or an axis is. The kernel does not receive it."""

    def tolist(self) -> list[Any]:
        """The values, flattened."""
        return self.value.reshape(-1).tolist()


class Ints(Const):
    """A `Const` that must be int32 or int64."""
