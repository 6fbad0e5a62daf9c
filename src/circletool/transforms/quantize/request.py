"""The options of `quantize`, checked."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real

from circletool.errors import InputError, advice
from circletool.formats.files import PathLike
from circletool.transforms.quantize.schemes import SCHEMES, Scheme, scheme_named


@dataclass(frozen=True)
class Request:
    scheme: str | None = None
    per_channel: bool | None = None
    float_io: bool = False
    layers: Mapping[str | int, str] = field(default_factory=dict)
    config: PathLike | None = None
    percentile: float = 100
    target: str | None = None
    min_sqnr: float | None = None
    promote_to: str | None = None
    correct_bias: bool = True

    def __post_init__(self) -> None:
        if not (isinstance(self.percentile, Real) and 50 < self.percentile <= 100):
            raise InputError(f"the percentile must be above 50 and at most 100, as 99.99 is, not {self.percentile!r}")
        if self.min_sqnr is not None and not (isinstance(self.min_sqnr, Real) and math.isfinite(self.min_sqnr)):
            raise InputError(f"the goal for the SQNR must be a number of dB, not {self.min_sqnr!r}")
        if self.promote_to and self.min_sqnr is None:
            raise InputError(f"layers are promoted only for a goal{advice('--min-sqnr', '; give --min-sqnr')}")

    def wider_schemes(self, scheme: Scheme) -> list[Scheme]:
        """The schemes to which a goal may promote a layer."""
        if self.min_sqnr is None:
            return []
        names = scheme.promotions
        last = "float32" if self.promote_to is None else scheme_named(self.promote_to).name
        if last not in names:
            raise InputError(f"{scheme.name} can be promoted to {', '.join(names) or 'nothing'}, not to {last}")
        return [SCHEMES[name] for name in names[: names.index(last) + 1]]
