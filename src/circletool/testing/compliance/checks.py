"""Whether a result meets its bound, in each of the modes of Arm's verifier."""

from collections.abc import Callable
from math import sqrt

import numpy as np

from circletool.errors import UnsupportedError
from circletool.ir import Array, DType
from circletool.testing.compliance.bounds import Bound
from circletool.testing.compliance.float64 import Reference
from circletool.testing.compliance.formats import FORMATS, FloatFormat

_UNBIASED_SETS = (3, 4, 5)
"""The specification's data sets whose errors must also cancel."""


def violation(result: Array, reference: Reference, bound: Bound) -> str | None:
    """A one-line description of how `result` breaks the bound, or None."""
    if result.shape != reference.values.shape:
        return f"got shape {list(result.shape)}, expected {list(reference.values.shape)}"
    if not DType.of(result.dtype).is_float:
        return f"got {result.dtype} values, expected {bound.dtype}"
    with np.errstate(all="ignore"):
        got, form = result.astype(bound.dtype.numpy).astype(np.float64), FORMATS[bound.dtype]
        if bound.mode == "DOT_PRODUCT":
            return _dot_product(got, reference, bound, form)
        if bound.mode == "FP_SPECIAL":
            return _report(~_same_class(got, reference), got, reference.values, "differ in sign, NaN or infinity")
        if bound.mode not in _ALLOWED_ERRORS:
            raise UnsupportedError(f"the compliance mode {bound.mode!r:.40} is not supported")
        above = _ALLOWED_ERRORS[bound.mode](reference, bound, form)
        lower = bound.info.get("ulp_lower")
        below = form.ulp(reference.values) * lower if lower else above
        wrong = ~_within(got, reference.values, below, above, form)
        if bound.mode == reference.mode == "REDUCE_PRODUCT":
            wrong &= ~_overflowed_on_the_way(got, reference, bound, form)
        allowed = np.where(np.abs(got) < np.abs(reference.values), below, above)
        return _report(wrong, got, reference.values, f"break the {bound.mode} bound", allowed, form)


def _abs_error(reference: Reference, bound: Bound, form: FloatFormat) -> Array:
    info, terms = bound.info, reference.terms_for(bound.mode)
    base, limits = info.get("base_bound", 0), (info.get("lower_bound", 0), info.get("normal_divisor") or 1)
    if info.get("bound_as_magnitude"):
        error = form.abs_error(terms, base or 1, *limits)
    else:
        error = form.abs_error(reference.values, terms + base, *limits)
    return np.asarray(np.maximum(error, info.get("max_compare", 0)))


def _relative(reference: Reference, bound: Bound, form: FloatFormat) -> Array:
    relative = bound["max"] * bound["scale"]
    if bound.dtype.bits == 8:
        # fp8 is interpolated in float32 and rounded once.
        return np.asarray(relative + form.abs_error(np.abs(reference.values) + relative, 1))
    return np.asarray(np.maximum(relative, form.abs_error(bound["max"], bound.info.get("ulp_bound", 0))))


def _product(reference: Reference, bound: Bound, form: FloatFormat) -> Array:
    size, rounding = np.abs(reference.values), 2.0 ** (-form.normal_frac - 1)
    if reference.terms is None:
        return np.asarray(np.maximum(size, form.normal_min) * _growth(rounding, bound))
    # In 1.1 each rounding may be that of the smallest partial product, which is coarser if that is subnormal.
    coarser = np.fmax(form.normal_min * reference.terms_for(bound.mode) / size, 1)
    return np.asarray(size * _growth(np.minimum(rounding * coarser, 0.5), bound))


def _growth(rounding: float | Array, bound: Bound) -> Array:
    return np.asarray(np.power(1 + rounding, float(bound["n"])) - 1)


def _overflowed_on_the_way(got: Array, reference: Reference, bound: Bound, form: FloatFormat) -> Array:
    """In 1.1 a partial product may be infinite, and then gives NaN if another is zero."""
    largest = reference.terms_for(bound.mode) * (1 + _growth(2.0 ** (-form.normal_frac - 1), bound))
    may_be_zero = np.abs(reference.values) - _product(reference, bound, form) < form.normal_min
    is_infinite = got == np.where(reference.values < 0, -np.inf, np.inf)
    return np.asarray((largest > form.normal_max) & (is_infinite | (np.isnan(got) & may_be_zero)))


_ALLOWED_ERRORS: dict[str, Callable[[Reference, Bound, FloatFormat], Array]] = {
    "EXACT": lambda *_: np.zeros(()),
    "ULP": lambda reference, bound, form: form.ulp(reference.values) * bound["ulp"],
    "ABS_ERROR": _abs_error,
    "RELATIVE": _relative,
    "MAX_RELATIVE": _relative,
    "REDUCE_PRODUCT": _product,
    "PRECOMPUTED": lambda reference, bound, _: reference.terms_for(bound.mode),
}


def _within(got: Array, exact: Array, below: Array, above: Array, form: FloatFormat) -> Array:
    """tosa_reference_check_fp_bnd. `below` is the error allowed toward zero."""
    got = np.where(exact < 0, -got, got)
    low, high = (
        np.where(np.abs(end) > form.normal_max, np.copysign(np.inf, end), end)
        for end in (np.abs(exact) - below, np.abs(exact) + above)
    )
    inside = (low <= got) & (got <= high)
    if form.may_flush:
        inside |= (got == 0) & (low < form.normal_min)
    if not form.has_infinity:
        inside |= np.isnan(got) & np.isinf(high)
    return np.where(np.isnan(exact), np.isnan(got), inside | ~np.isfinite(above))


def _same_class(got: Array, reference: Reference) -> Array:
    """For sums of special values. Where padding meets an infinite weight, the result may be NaN."""
    exact, may_be_nan = reference.values, np.isnan(reference.terms_for("DOT_PRODUCT"))
    alike = (np.isfinite(exact) == np.isfinite(got)) & (np.signbit(exact) == np.signbit(got))
    alike |= (exact == 0) & (got == 0)
    return np.where(np.isnan(exact), np.isnan(got), np.where(np.isnan(got), may_be_nan, alike))


def _dot_product(got: Array, reference: Reference, bound: Bound, form: FloatFormat) -> str | None:
    """tosa_reference_check_dotproduct. Errors are counted in roundings of the sum of the terms' magnitudes."""
    exact, magnitudes, rounding = reference.values, reference.terms_for(bound.mode), 2.0 ** (-1 - form.normal_frac)
    most = bound.info.get("abs_bound", 2 * bound["ksb"])
    variance = bound.info.get("variance_error_bound", 4 * 0.4 * bound["ksb"])
    unlimited = np.isnan(exact) | ~np.isfinite((magnitudes * (1 + most * rounding)).astype(bound.dtype.numpy))
    unit = np.where(magnitudes == 0, 0, np.maximum(magnitudes * rounding, form.normal_min))
    errors = np.where(unlimited | (got == exact), 0, (got - exact) / unit)
    wrong = ~(np.abs(errors) <= most) | (np.isnan(exact) & ~np.isnan(got))
    if wrong.any():
        return _report(wrong, got, exact, "break the DOT_PRODUCT bound", unit * most, form)
    if bound["s"] in _UNBIASED_SETS and abs(errors.sum()) > (limit := sqrt(10 * variance * got.size)):
        return f"the errors are biased: they add up to {errors.sum():.4g}, but DOT_PRODUCT allows {limit:.4g}"
    if (squares := np.square(errors).sum()) > variance * got.size:
        return f"the errors' variance is {squares / got.size:.4g}, but DOT_PRODUCT allows {variance:.4g}"
    return None


def _report(
    wrong: Array, got: Array, exact: Array, fault: str, allowed: Array | None = None, form: FloatFormat | None = None
) -> str | None:
    if not wrong.any():
        return None
    errors = np.abs(got - exact)
    excess = np.nan_to_num(errors - (0 if allowed is None else allowed), nan=np.inf)
    worst = np.unravel_index(np.argmax(np.where(wrong, excess, -np.inf)), wrong.shape)
    text = f"{wrong.sum()} of {wrong.size} values {fault}; the worst at {[int(axis) for axis in worst]}: "
    text += f"got {got[worst]:.9g}, expected {exact[worst]:.9g}"
    if allowed is None or form is None or not np.isfinite(errors[worst]):
        return text
    ulp = form.ulp(np.maximum(np.abs(exact[worst]), form.normal_min))
    return f"{text}, which is {errors[worst] / ulp:.4g} ULP off where {allowed[worst] / ulp:.4g} are allowed"
