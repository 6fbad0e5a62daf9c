"""What a comparison reports of each layer, and of the first that differs."""

from dataclasses import dataclass, field

from circletool.analysis.compare.errors import Location
from circletool.analysis.compare.evidence import Explanation
from circletool.analysis.compare.known_faults import KnownFault


@dataclass(frozen=True, slots=True)
class Layer:
    """One tensor over all samples. `operator` wrote it, and is None for an input or a constant."""

    operator: int | None
    kind: str
    tensor: int
    name: str
    is_output: bool
    values: int
    mismatches: int
    largest_steps: float | None
    """In LSB; None between floats."""
    largest_error: float
    """This and the two means are in real values."""
    mean_error: float
    mean_squared_error: float
    sqnr_db: float | None
    """Our values are the signal. None if there is no error."""
    new_mismatches: int | None
    """Those that remain when we start from the other side's inputs to the layer; None if those cannot be run."""
    new_largest_steps: float | None
    new_sqnr_db: float | None
    cause: str | None
    """Of the new mismatches, if there are any."""
    top1_agreement: float | None
    """For the model's outputs: the share of rows whose largest value has the same index on both sides."""
    cause_codes: list[str] = field(default_factory=list, hash=False)
    """The stable code of each cause in `cause`; empty without new mismatches."""
    is_whole: bool = True
    """False if only some values, or only a checksum, could be compared. The mismatches are then a lower bound."""
    both_nan: int = 0
    """Values that are NaN on both sides. They are no mismatches, but they show no agreement either."""


@dataclass(frozen=True, slots=True)
class FirstDifference:
    operator: int | None
    tensor: int
    cause: str
    """That of the explanations, joined by " or " if they have several; "unknown" if there are none."""
    explanations: list[Explanation]
    inconclusive: list[Explanation]
    """Hypotheses that fit but are not confirmed, where there is too little evidence to name a cause."""
    suspects: tuple[int, ...]
    """The operators since the last compared tensors, which are more than one if a dump is partial."""
    sample: int
    location: Location | None
    """None if a board's log has no value that differs, but only a checksum, or stops before the tensor."""
    cause_codes: list[str] = field(default_factory=list)
    """The stable code of each cause in `cause`."""
    known_faults: list[KnownFault] = field(default_factory=list)
    wanted: list[int] = field(default_factory=list)
    """The tensors that a board's log should print whole, to say more."""
