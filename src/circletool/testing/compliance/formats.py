"""The specification's constants and error formulas for each float type."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from circletool.ir import Array, DType


@dataclass(frozen=True)
class FloatFormat:
    normal_frac: int
    normal_min: float
    normal_max: float
    may_flush: bool = True
    """A subnormal result may be given as zero."""
    has_infinity: bool = True

    def ulp(self, values: Array) -> Array:
        """The unit in the last place; 0 for zero and for what is not finite."""
        power = np.maximum(np.ldexp(0.5, np.frexp(values)[1]), self.normal_min)
        return np.where(np.isfinite(values) & (values != 0), power * 2.0**-self.normal_frac, 0)

    def abs_error(self, magnitude: ArrayLike, factor: ArrayLike, lower: ArrayLike = 0, divisor: float = 1) -> Array:
        """calcAbsErrorBound."""
        size = np.maximum(np.abs(magnitude), self.normal_min)
        size = np.where(np.greater(lower, 0), np.maximum(np.divide(lower, factor), size), size)
        error = 2.0 ** -(self.normal_frac / divisor) * size * factor
        return np.where(np.isfinite(factor) | np.not_equal(magnitude, 0), error, 0)


FORMATS = {
    DType.FLOAT32: FloatFormat(23, 2.0**-126, 2.0**128 - 2.0**104),
    DType.BFLOAT16: FloatFormat(7, 2.0**-126, 2.0**128 - 2.0**120),
    DType.FLOAT16: FloatFormat(10, 2.0**-14, 65504),
    DType.FLOAT8_E5M2: FloatFormat(2, 2.0**-14, 57344, may_flush=False),
    DType.FLOAT8_E4M3FN: FloatFormat(3, 2.0**-6, 448, may_flush=False, has_infinity=False),
}
