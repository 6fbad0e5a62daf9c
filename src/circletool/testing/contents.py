"""The model, inputs and expected outputs of a test case, independent of its file format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from circletool.ir import Array
from circletool.model import Model


@dataclass(frozen=True)
class Contents:
    model: Callable[[], Model]
    """Loads the model. It is deferred because a negative case's model may already be refused while it loads."""
    inputs: Sequence[Array] = ()
    expected: Sequence[Array] = ()
    """The expected values of the first `len(expected)` outputs."""
    fault: str | None = None
    """Why the model must be refused, in a negative case."""
    for_onert_micro: bool = False
    """It came from a header, whose vectors have no shape and whose runtime trusts the declared shapes."""
    origin: str = ""
    """How a generated case was made."""
