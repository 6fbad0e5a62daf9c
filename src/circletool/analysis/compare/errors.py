"""How far one array is from another, and where."""

from dataclasses import dataclass

import numpy as np

from circletool.analysis.compare.references import Counterpart, is_alike, real_values
from circletool.formats.tensors.conversion import is_quantized
from circletool.ir import Array, Tensor
from circletool.numerics.loss import Loss, differences

_FLOAT_TOLERANCES = {1: 0.25, 2: 0.02}
"""By the bytes of an element. Runtimes sum floats in different orders, so equal bits cannot be asked for."""
_USUAL_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Errors:
    """The other side's values less ours, for one tensor in one run."""

    ours: Array
    theirs: Array
    real: Array
    wrong: Array
    lsb: float | None
    """The real size of one LSB; None between floats."""
    resolution: Array | float
    """The least error that shows: one LSB, or what the tolerance allows."""
    seen: Array | None = None
    """Which values the other side has, if not all. The rest have no error."""
    differs_unseen: bool = False

    @property
    def differs(self) -> bool:
        return self.differs_unseen or bool(self.wrong.any())

    def where_seen(self) -> "Errors":
        """Without the other values, and so flat if there are any."""
        if (seen := self.seen) is None:
            return self
        resolution = np.broadcast_to(self.resolution, seen.shape)[seen]
        return Errors(self.ours[seen], self.theirs[seen], self.real[seen], self.wrong[seen], self.lsb, resolution)

    @classmethod
    def of(cls, ours: Array, tensor: Tensor, other: Counterpart, tolerance: float | None) -> "Errors":
        here, there = real_values(ours, tensor), real_values(other.values, other.tensor)
        real = differences(here, there)
        lsb = max((size for size in map(_lsb, (tensor, other.tensor)) if size), default=None)
        resolution: Array | float
        if lsb is None:
            if tolerance is None:
                tolerance = _FLOAT_TOLERANCES.get(min(ours.itemsize, other.values.itemsize), _USUAL_TOLERANCE)
            resolution = tolerance * (np.abs(here) + _typical_size(here))
            wrong = np.isinf(real) | (np.abs(real) > resolution)
        else:
            resolution = lsb
            wrong = ours != other.values if is_alike(tensor, other.tensor) else np.abs(real) > lsb / 2
        if other.seen is not None:
            real, wrong = np.where(other.seen, real, 0), wrong & other.seen
        return cls(here, there, real, np.asarray(wrong), lsb, resolution, other.seen, other.differs_unseen)


def _lsb(tensor: Tensor) -> float | None:
    if tensor.quantization and is_quantized(tensor):
        return float(tensor.quantization.scales.max()) or 1.0
    return 1.0 if tensor.dtype.numpy.kind in "biu" else None


def _typical_size(values: Array) -> float:
    """The median, so that one huge value, such as a mask's, does not excuse errors in all the others."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return float(np.median(sizes)) if sizes.size else 1.0


@dataclass
class Tally(Loss):
    """The errors of one tensor, summed over samples. Our values are the signal."""

    values: int = 0
    mismatches: int = 0
    absolute: float = 0.0
    lsb: float | None = None
    is_whole: bool = True
    both_nan: int = 0

    def count(self, errors: Errors, is_output: bool = False) -> None:
        self.mismatches += max(int(np.count_nonzero(errors.wrong)), errors.differs_unseen)
        if errors.seen is not None:
            errors, self.is_whole = errors.where_seen(), False
        elif is_output:
            self._add_rows(errors.ours, errors.theirs)
        self._add_errors(errors.ours, sizes := np.abs(errors.real))
        self.values += sizes.size
        self.both_nan += int(np.count_nonzero(np.isnan(errors.ours) & np.isnan(errors.theirs)))
        self.absolute += float(sizes.sum())
        self.lsb = errors.lsb

    @property
    def largest_in_lsb(self) -> float | None:
        return None if self.lsb is None else round(self.largest_error / self.lsb, 2)


@dataclass(frozen=True, slots=True)
class Location:
    """Where the errors lie in one run."""

    first_index: list[int]
    channels: list[int]
    """The indices along the last axis that have any."""
    channel_count: int
    border: int | None
    """In an NHWC tensor, all are within this many pixels of an edge; None if they reach the middle, or may."""
    higher: int
    """How many of the other side's values are above ours."""
    lower: int

    @classmethod
    def of(cls, errors: Errors) -> "Location":
        wrong = np.atleast_1d(errors.wrong)
        higher = int(np.count_nonzero(errors.wrong & (errors.real.real > 0)))
        return cls(
            [int(index) for index in np.unravel_index(errors.wrong.argmax(), errors.wrong.shape)],
            np.flatnonzero(wrong.reshape(-1, wrong.shape[-1]).any(0)).tolist(),
            wrong.shape[-1],
            _border(np.asarray(wrong.any((0, 3)))) if wrong.ndim == 4 and errors.seen is None else None,
            higher,
            int(np.count_nonzero(wrong)) - higher,
        )


def _border(pixels: Array) -> int | None:
    # An axis of one or two pixels is all edge, and says nothing.
    rows, columns = (
        np.minimum(np.arange(n), np.arange(n)[::-1]) if n > 2 else np.full(n, np.inf) for n in pixels.shape
    )
    depths = np.minimum.outer(rows, columns)
    return int(depths[pixels].max()) + 1 if depths[pixels].max() < depths.max() else None
