"""The real FFT with the rounding and the order of operations of KISS FFT 1.3.0, in int16, int32 or float32.

An array of complex numbers has the axes (real or imaginary part, element, transform), so that each NumPy call serves
all transforms. Sums wrap in the element type, as they do in C.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from circletool.ir import Array


def radices(length: int) -> list[int] | None:
    """The stages of a real FFT, outermost first; None unless `length` is twice a product of 2, 3 and 5."""
    if length < 4 or length % 2:
        return None
    found, rest = [], length // 2
    for radix in (4, 2, 3, 5):
        while rest % radix == 0:
            found.append(radix)
            rest //= radix
    return found if rest == 1 else None


class RealFft:
    """One direction of one length. In fixed point every stage divides by its radix, in both directions."""

    def __init__(self, length: int, dtype: np.dtype[Any], inverse: bool) -> None:
        self._dtype, self._inverse, self._half = dtype, inverse, length // 2
        self._is_fixed = dtype.kind == "i"
        self._wide = np.dtype(f"i{2 * dtype.itemsize}") if self._is_fixed else dtype
        self._fraction_bits = 8 * dtype.itemsize - 1
        self._radices = radices(length) or []
        half, sign = self._half, 1 if inverse else -1
        self._twiddles = self._unit_vectors([sign * 2 * math.pi * i / half for i in range(half)])
        self._real_twiddles = self._unit_vectors([sign * math.pi * ((i + 1) / half + 0.5) for i in range(half // 2)])

    def __call__(self, rows: Array) -> Array:
        """Each row of samples to a row of interleaved real and imaginary parts, or the inverse."""
        z = np.ascontiguousarray(rows.reshape(len(rows), rows.shape[1] // 2, 2).T)
        z = self._transform(self._merged(z), self._radices) if self._inverse else self._spectrum(z)
        return z.T.reshape(len(rows), 2 * z.shape[1])

    def _spectrum(self, samples: Array) -> Array:
        """kiss_fftr: transform the even and odd samples as one complex signal, and then separate the two."""
        z, half = self._transform(samples, self._radices), self._half
        total, turned = self._mirrored_pairs(z)
        result = np.zeros((2, half + 1, z.shape[2]), self._dtype)
        real, imaginary = self._divided(z[:, 0], 2)
        result[0, 0], result[0, half] = real + imaginary, real - imaginary
        # C promotes int16 to int, so these sums do not wrap before they are halved.
        total = total.astype(np.int32) if self._is_fixed else total
        result[:, 1 : half // 2 + 1] = self._halved(total + turned)
        result[:, half - 1 : (half - 1) // 2 : -1] = self._halved(
            np.stack([total[0] - turned[0], turned[1] - total[1]])
        )
        return result

    def _merged(self, spectrum: Array) -> Array:
        """The first half of kiss_fftri: the spectrum of the complex signal that holds the even and odd samples."""
        half = self._half
        total, turned = self._mirrored_pairs(spectrum)
        result = np.empty((2, half, spectrum.shape[2]), self._dtype)
        first, last = spectrum[0, 0], spectrum[0, half]
        result[:, 0] = self._divided(np.stack([first + last, first - last]), 2)
        result[:, 1 : half // 2 + 1] = total + turned
        result[:, half - 1 : (half - 1) // 2 : -1] = _conjugate(total - turned)
        return result

    def _mirrored_pairs(self, z: Array) -> tuple[Array, Array]:
        half = self._half
        low = self._divided(z[:, 1 : half // 2 + 1], 2)
        high = self._divided(_conjugate(z[:, half - 1 : (half - 1) // 2 : -1]), 2)
        return low + high, self._product(low - high, self._real_twiddles)

    def _transform(self, z: Array, stages: Sequence[int]) -> Array:
        """Decimation in time. The smaller transforms of a stage join the last axis, and are computed together."""
        if not stages:
            return z
        radix, (_, length, count) = stages[0], z.shape
        size, stride = length // radix, self._half // length
        parts = self._transform(z.reshape(2, size, radix * count), stages[1:]).reshape(2, size, radix, count)
        parts = self._divided(parts, radix)
        terms = [parts[:, :, 0]]
        terms += [self._product(parts[:, :, q], self._twiddles[:, :: q * stride][:, :size]) for q in range(1, radix)]
        if radix == 2:
            return np.concatenate([terms[0] + terms[1], terms[0] - terms[1]], axis=1)
        return np.concatenate({3: self._radix_3, 4: self._radix_4, 5: self._radix_5}[radix](terms), axis=1)

    def _radix_3(self, terms: Sequence[Array]) -> list[Array]:
        a, b, c = terms
        total = b + c
        middle = a - self._halved(total)
        side = _times_i(self._scaled(b - c, self._twiddles[1, self._half // 3]))
        return [a + total, middle + side, middle - side]

    def _radix_4(self, terms: Sequence[Array]) -> list[Array]:
        a, b, c, d = terms
        even, odd, middle, side = a + c, b + d, a - c, _times_i(b - d)
        above, below = middle + side, middle - side
        return [even + odd, above, even - odd, below] if self._inverse else [even + odd, below, even - odd, above]

    def _radix_5(self, terms: Sequence[Array]) -> list[Array]:
        a, b, c, d, e = terms
        scaled = self._scaled
        (cos1, sin1), (cos2, sin2) = (self._twiddles[:, k * self._half // 5] for k in (1, 2))
        outer, inner, outer_gap, inner_gap = b + e, c + d, b - e, c - d
        near = a + scaled(outer, cos1) + scaled(inner, cos2)
        far = a + scaled(outer, cos2) + scaled(inner, cos1)
        near_side = _times_i(scaled(outer_gap, sin1) + scaled(inner_gap, sin2))
        far_side = _times_i(scaled(outer_gap, sin2) - scaled(inner_gap, sin1))
        return [a + (outer + inner), near + near_side, far + far_side, far - far_side, near - near_side]

    def _unit_vectors(self, phases: Sequence[float]) -> Array:
        # libm's functions, not NumPy's: the cosine of a third of a turn lies on a tie, and its last bit decides.
        values = np.array([[function(phase) for phase in phases] for function in (math.cos, math.sin)])[..., None]
        return (np.floor(0.5 + np.iinfo(self._dtype).max * values) if self._is_fixed else values).astype(self._wide)

    def _product(self, z: Array, factor: Array) -> Array:
        z = z.astype(self._wide, copy=False)
        product, crossed = z * factor[0], z * factor[1]
        product[0] -= crossed[1]
        product[1] += crossed[0]
        return self._rounded(product)

    def _scaled(self, z: Array, factor: Array | int) -> Array:
        return self._rounded(np.multiply(z, factor, dtype=self._wide))

    def _divided(self, z: Array, divisor: int) -> Array:
        return self._scaled(z, ((1 << self._fraction_bits) - 1) // divisor) if self._is_fixed else z

    def _halved(self, z: Array) -> Array:
        return z >> 1 if self._is_fixed else z * 0.5

    def _rounded(self, product: Array) -> Array:
        if not self._is_fixed:
            return product
        product += 1 << (self._fraction_bits - 1)
        product >>= self._fraction_bits
        return product.astype(self._dtype)


def _conjugate(z: Array) -> Array:
    return np.stack([z[0], -z[1]])


def _times_i(z: Array) -> Array:
    return np.stack([-z[1], z[0]])
