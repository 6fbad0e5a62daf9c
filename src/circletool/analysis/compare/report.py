"""The result of a comparison."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from circletool.analysis.compare.errors import Location
from circletool.analysis.compare.evidence import Explanation
from circletool.errors import InputError
from circletool.formats.files import PathLike
from circletool.ir import Array, Network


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
    """None between floats."""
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


@dataclass(frozen=True, slots=True)
class FirstDifference:
    operator: int | None
    tensor: int
    cause: str
    """That of the explanations, joined by " or " if they have several; "unknown" if there are none."""
    explanations: list[Explanation]
    inconclusive: list[Explanation]
    """Hypotheses that merely fit, where there is too little evidence to name a cause."""
    suspects: tuple[int, ...]
    """The operators since the last compared tensors, which are more than one if a dump is partial."""
    sample: int
    location: Location


@dataclass(frozen=True)
class Comparison:
    samples: int
    layers: list[Layer]
    first_difference: FirstDifference | None
    _model: Network = field(repr=False)
    _numerics: str = field(repr=False)
    _evidence: Mapping[int | str, Array] = field(repr=False)
    """Our layers in the run that first differs."""

    def write_case(self, folder: PathLike, format: str = "npz") -> list[Path]:
        """Write the first differing operator as a test: the inputs that both sides gave it, and our result."""
        from circletool.testing import operator_case

        if self.first_difference is None or self.first_difference.operator is None:
            raise InputError("no operator differs first, so there is no case to write")
        case = operator_case(self._model, self.first_difference.operator, self._evidence, numerics=self._numerics)
        return case.save(folder, format)

    def plot(self, path: PathLike) -> None:
        """Draw the error by layer, as PNG or SVG."""
        from circletool.analysis.compare.plot import plot_errors

        plot_errors(self, path)

    def to_json(self) -> dict[str, Any]:
        return {
            "samples": self.samples,
            "first_difference": self.first_difference and asdict(self.first_difference),
            "layers": [asdict(layer) for layer in self.layers],
        }
