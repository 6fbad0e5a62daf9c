"""Back ends: each turns primitives into kernels or into source."""

from collections.abc import Callable
from typing import Any, TypeAlias

Kernel: TypeAlias = Callable[..., Any]
"""From the arrays of the `Operand` and `State` parameters to one array, or to a sequence unless there is one output.

A kernel never changes an `Operand`. It may return a view of one, but never memory that it will use again.
"""
