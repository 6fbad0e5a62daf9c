"""How quantized values map to real numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from circletool.errors import InputError
from circletool.ir.dtypes import Array, DType


@dataclass(frozen=True)
class QuantizationDetails:
    """A scheme beyond scale and zero point, by its table and fields in the schema.

    The fields `scales` and `zero_points` hold a `Tensor` or None where the file has an index.
    """

    kind: str
    fields: dict[str, Any]


class Quantization:
    """real = scale * (quantized - zero_point), for the whole tensor or for each index along `axis`."""

    __slots__ = ("axis", "details", "scales", "zero_points")

    def __init__(
        self, scale: ArrayLike, zero_point: ArrayLike = 0, axis: int = 0, details: QuantizationDetails | None = None
    ) -> None:
        try:
            self.scales: Array = np.array(scale, np.float32).reshape(-1)
            zero_points = np.array(zero_point, np.int64)
            whole = np.array_equal(zero_points, zero_point)
        except (TypeError, ValueError, OverflowError):
            whole = False
        if not whole:
            raise InputError(
                f"scales must be numbers and zero points integers, got {scale!r:.40} and {zero_point!r:.40}"
            )
        self.zero_points: Array = zero_points.reshape(-1) if zero_points.ndim else zero_points.repeat(self.scales.size)
        self.axis = axis
        self.details = details

    @property
    def per_channel(self) -> bool:
        return self.scales.size > 1

    @property
    def scale(self) -> float:
        """The first scale, which is the only one unless `per_channel`."""
        return float(self.scales[0])

    @property
    def zero_point(self) -> int:
        """The first zero point, which is the only one unless `per_channel`."""
        return int(self.zero_points[0]) if self.zero_points.size else 0

    def along(self, rank: int) -> tuple[Array, Array]:
        """Scales and zero points, shaped to broadcast against a tensor of this rank."""
        channel_axis = self.axis if rank > 1 else 0
        shape = [-1 if axis == channel_axis else 1 for axis in range(rank)]
        zero_points = self.zero_points if self.zero_points.size else np.zeros(1, np.int64)
        return self.scales.reshape(shape), zero_points.reshape(shape)

    def quantize(self, real: ArrayLike, dtype: DType | DTypeLike) -> Array:
        """Quantize as the QUANTIZE operator does: divide in float32, round ties away from zero, and saturate."""
        dtype = DType.of(dtype)
        if not dtype.is_integer or dtype.bits > 32:
            raise InputError(f"the quantized type must be an integer of at most 32 bits, got {dtype}")
        if not (self.scales.size and np.isfinite(self.scales).all() and (self.scales > 0).all()):
            raise InputError(f"quantizing needs positive, finite scales, got {self}")
        try:
            values = np.asarray(real)
        except ValueError:
            raise InputError("the real values have rows of unequal length") from None
        if not np.can_cast(values.dtype, np.float64, "same_kind") or np.isnan(values).any():
            raise InputError("only real numbers other than NaN can be quantized")
        channels = values.shape[self.axis if values.ndim > 1 else 0 :][:1]
        if (count := max(self.scales.size, self.zero_points.size)) > 1 and channels != (count,):
            raise InputError(f"shape {list(values.shape)} does not have {count} channels along axis {self.axis}")
        scales, zero_points = self.along(values.ndim)
        with np.errstate(over="ignore"):
            scaled = (values.astype(np.float32) / scales).astype(np.float64)
        # Adding one half to a float32 value is exact in float64 wherever it can change the result.
        rounded = np.trunc(scaled + np.copysign(0.5, scaled))
        return np.asarray(np.clip(rounded + zero_points, *dtype.bounds)).astype(dtype.numpy)

    def dequantize(self, stored: Array) -> Array:
        """The real values of the quantized values `stored`, as float32."""
        scales, zero_points = self.along(stored.ndim)
        # Up to 16 bits the difference is exact in float32, so either way the product is rounded once.
        exact = np.float32 if stored.itemsize <= 2 and np.abs(zero_points).max() <= 2**16 else np.float64
        real = np.asarray(np.subtract(stored, zero_points.astype(exact), dtype=exact))
        real *= scales
        return real.astype(np.float32, copy=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Quantization) and self._key() == other._key() and self.details == other.details

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[bytes, bytes, int]:
        return self.scales.tobytes(), self.zero_points.tobytes(), self.axis if self.per_channel else 0

    def __repr__(self) -> str:
        if self.scales.size == self.zero_points.size == 1 and not self.details:
            return f"Quantization({self.scales[0]!s}, {self.zero_point})"
        details = f", details={self.details.kind}" if self.details else ""
        return f"Quantization({self.scales}, {self.zero_points}, axis={self.axis}{details})"
