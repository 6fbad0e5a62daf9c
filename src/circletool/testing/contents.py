"""The model, inputs and expected outputs of a test case, independent of its file format."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from circletool.ir import Array
from circletool.model import Model
from circletool.testing.compliance.bounds import Bound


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
    bounds: Mapping[int, Bound] = field(default_factory=dict)
    """TOSA's bounds on the float outputs, by position."""
    written: Sequence[Array] = ()
    """The outputs that an implementation left in a TOSA conformance folder."""
