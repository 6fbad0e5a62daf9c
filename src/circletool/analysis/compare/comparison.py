"""The result of a comparison."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from circletool.analysis.compare.plot import plot_errors
from circletool.analysis.compare.report import FirstDifference, Layer
from circletool.analysis.ranking.ranker import Ranker, Ranking
from circletool.errors import InputError
from circletool.formats.files import PathLike
from circletool.ir import Array, Network


@dataclass(frozen=True)
class Comparison:
    samples: int
    layers: list[Layer]
    first_difference: FirstDifference | None
    _model: Network = field(repr=False)
    _numerics: str = field(repr=False)
    _evidence: Mapping[int | str, Array] = field(repr=False)
    """Our layers in the run that first differs."""
    _ranker: Ranker | None = field(default=None, repr=False)

    @property
    def ranking(self) -> Ranking | None:
        """If one model is float and the other quantized, the error that each layer adds."""
        return self._ranker.ranking if self._ranker else None

    def write_case(self, folder: PathLike, format: str = "npz") -> list[Path]:
        """Write the first differing operator as a test: the inputs that both sides gave it, and our result."""
        from circletool.testing import operator_case

        if self.first_difference is None or self.first_difference.operator is None:
            raise InputError("no operator differs first, so there is no case to write")
        case = operator_case(self._model, self.first_difference.operator, self._evidence, numerics=self._numerics)
        return case.save(folder, format)

    def plot(self, path: PathLike) -> None:
        """Draw the error by layer, as PNG or SVG."""
        plot_errors(self.layers, self.first_difference, path)

    def to_json(self) -> dict[str, Any]:
        return {
            "samples": self.samples,
            "first_difference": self.first_difference and asdict(self.first_difference),
            "layers": [asdict(layer) for layer in self.layers],
            "ranking": self.ranking and asdict(self.ranking),
        }
