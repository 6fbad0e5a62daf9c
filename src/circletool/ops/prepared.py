"""What a definition returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from circletool.backends import Kernel
from circletool.backends.numpy.workspace import Workspace
from circletool.ir import TensorType
from circletool.primitives import Primitive


@dataclass(frozen=True, slots=True)
class Lazy:
    """A kernel that costs time or memory to make, which `verify` and the builder need not spend."""

    make: Callable[[], Kernel]


@dataclass(frozen=True, slots=True)
class Prepared:
    result: TensorType | Sequence[TensorType]
    run: Primitive | Kernel | Lazy
    """A primitive where one fits, and otherwise a NumPy function."""
    dynamic: bool = False
    """The shapes in `result` are a guess, because they depend on the data."""
    pure: bool = True
    """Equal inputs give equal outputs and nothing else happens, so constant inputs can be folded."""
    batchable: bool = False
    """Nothing is mixed or moved along axis 0, so independent samples can be stacked there."""
    stacks: bool = False
    """The kernel also takes its non-constant operands with one more leading axis, that of successive runs."""
    private_state: bool = False
    """Its only side effect is on state that no other operator sees, so it may process a stream ahead of them."""
    reshapes: bool = False
    """The one result is the one operand's elements in their order."""
    needs_data: bool = True
    """False if the result follows from types alone, as SHAPE's does; the kernel must then accept None."""

    @classmethod
    def of(cls, primitive: Primitive, batchable: bool = True) -> "Prepared":
        return cls(primitive.result, primitive, batchable=batchable)

    @property
    def types(self) -> tuple[TensorType, ...]:
        return (self.result,) if isinstance(self.result, TensorType) else tuple(self.result)

    @property
    def primitive(self) -> Primitive | None:
        return self.run if isinstance(self.run, Primitive) else None

    def kernel(self, workspace: Workspace | None = None, cache: dict[Any, Any] | None = None) -> Kernel:
        """The NumPy kernel. Kernels that never run at the same time can share a workspace."""
        if not isinstance(self.run, Lazy | Primitive):
            return self.run
        # Imported here, so that commands which only inspect a model start quickly.
        from circletool.backends.numpy.kernels import make_kernel

        with np.errstate(all="ignore"):
            if isinstance(self.run, Lazy):
                return self.run.make()
            return make_kernel(self.run, workspace or Workspace(), cache)
