"""What a test case holds, whichever files it came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from circletool.ir import Array
from circletool.model import Model


@dataclass(frozen=True)
class Contents:
    model: Callable[[], Model]
    """Called late, because refusing a negative case's model may start with loading it."""
    inputs: Sequence[Array] = ()
    expected: Sequence[Array] = ()
    """For the first so many outputs."""
    fault: str | None = None
    """Why the model must be refused, in a negative case."""
    for_onert_micro: bool = False
    """It came from a header, whose vectors have no shape and whose runtime trusts the declared shapes."""
    origin: str = ""
    """How a generated case was made."""
