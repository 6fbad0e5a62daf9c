"""An integer convolution or FULLY_CONNECTED taken apart, so that a hypothesis can change any stage of it."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np

from circletool.analysis.compare.causes import (
    BIAS,
    ROUNDING,
    SATURATING,
    SCALE,
    SIGN,
    UNKNOWN,
    WRAPPING,
    ZERO_POINT,
    Change,
    Hypothesis,
    other_sign,
)
from circletool.analysis.compare.trial import Trial, zero_point_of
from circletool.errors import UnsupportedError
from circletool.formats.tensors.conversion import is_quantized
from circletool.ir import Array, DType, Tensor
from circletool.numerics.fixed_point import Rescale, Rounding, high_multiply, saturate, wrap

_LAYOUTS = {"CONV_2D": (0, 2), "DEPTHWISE_CONV_2D": (0, 2), "FULLY_CONNECTED": (0, 2), "TRANSPOSE_CONV": (2, 3)}
"""The positions of the input and the bias; the weights are always second."""
_EXACT_IN_FLOAT32 = 2**24
_SUM_WIDTHS = (16, 24, 32)


class Sums:
    def __init__(self, trial: Trial, x: Tensor, weights: Tensor, bias: Tensor | None) -> None:
        assert x.quantization
        assert weights.quantization
        assert trial.output.quantization
        self.trial, self.x, self.weights = trial, x, weights
        self.bias: Array = bias.values().reshape(-1).astype(np.int64) if bias else np.zeros(1, np.int64)
        self.scales = x.quantization.scales[0], weights.quantization.scales, trial.output.quantization.scales[0]
        source, each, target = (np.asarray(scale, np.float64) for scale in self.scales)
        self.ratio: Array = source * each / target
        self.rounding = trial.numerics.of(trial.operator.kind, [x.dtype, weights.dtype]).rounding
        if self.rounding is Rounding.DOUBLE and x.dtype is DType.INT16 and not (bias and bias.dtype is DType.INT32):
            self.rounding = Rounding.WIDE

    @classmethod
    def of(cls, trial: Trial) -> "Sums | None":
        inputs = dict(enumerate(trial.operator.inputs))
        if trial.operator.kind not in _LAYOUTS or trial.network.format == "tosa":
            return None
        x, bias = map(inputs.get, _LAYOUTS[trial.operator.kind])
        weights = inputs.get(1)
        return cls(trial, x, weights, bias) if x and weights and is_quantized(x) and is_quantized(weights) else None

    @cached_property
    def products(self) -> Array:
        """The sums before the bias."""
        return self.products_of(self.x.values(), self.weights.values())

    @property
    def totals(self) -> Array:
        return np.asarray(self.products + self.bias)

    def products_of(self, stored: Array, stored_weights: Array) -> Array:
        """Exact: the float kernel runs on digits of the input so small that no sum is rounded."""
        rest = stored.astype(np.int64) - zero_point_of(self.x)
        weights = stored_weights.astype(np.int64) - zero_point_of(self.weights)
        base = _EXACT_IN_FLOAT32 // max(int(self._per_channel(np.abs(weights)).max()), 1)
        if base < 2:
            raise UnsupportedError("the sums are too long to be taken apart")
        x_at, bias_at = _LAYOUTS[self.trial.operator.kind]
        plain = self.trial.without_activation().with_output(dtype=DType.FLOAT32, quantization=None)
        plain = plain.with_inputs({1: Tensor.constant("", weights, DType.FLOAT32), bias_at: None})
        total, weight = np.zeros((), np.int64), 1
        while weight == 1 or rest.any():
            digits = np.fmod(rest, base)
            part = plain.with_inputs({x_at: Tensor.constant("", digits, DType.FLOAT32)}).result
            total, rest, weight = total + weight * part.astype(np.int64), (rest - digits) // base, weight * base
        return np.asarray(total)

    def padded_with_zeros(self) -> Array:
        """The totals if the padding holds the stored value 0, where it should hold the zero point."""
        zero_point, stored_weights = zero_point_of(self.x), self.weights.values()
        uncentred = self.products_of(self.x.values().astype(np.int64) + zero_point, stored_weights)
        weights = stored_weights.astype(np.int64) - zero_point_of(self.weights)
        return np.asarray(uncentred - zero_point * self._per_channel(weights) + self.bias)

    @cached_property
    def saturated_as_added(self) -> Array:
        """Totals from a 16-bit accumulator, with the bias added outside it, last, and first."""
        starts = np.stack(np.broadcast_arrays(np.zeros_like(self.products), self.bias))
        running = saturate(starts, 16).astype(np.int32)
        for term in self._terms():
            running += term
            running.clip(-(2**15), 2**15 - 1, out=running)
        return np.stack([running[0] + self.bias, saturate(running[0] + self.bias, 16), running[1]])

    def _terms(self) -> Iterator[Array]:
        """Each product of every sum in turn."""
        stored, kind, zero_point = self.weights.values(), self.trial.operator.kind, zero_point_of(self.weights)
        weights, depth = stored.astype(np.int32) - zero_point, stored.shape[-1]
        if kind == "FULLY_CONNECTED":
            rows = self.x.values().astype(np.int32).reshape(*self.products.shape[:-1], depth) - zero_point_of(self.x)
            yield from (rows[..., i, None] * weights[:, i] for i in range(depth))
            return
        if kind == "TRANSPOSE_CONV" or (kind == "CONV_2D" and depth != self.x.shape[-1]):
            raise UnsupportedError("the order of these sums is not known")
        for row, column in np.ndindex(stored.shape[1:3]):
            # A filter of one tap picks out the pixels that this tap meets.
            tap = np.zeros((1 if kind == "DEPTHWISE_CONV_2D" else depth, *stored.shape[1:]), np.int16)
            tap[:, row, column] = 1 if kind == "DEPTHWISE_CONV_2D" else np.eye(depth)
            pixels = self.products_of(self.x.values(), tap + zero_point).astype(np.int32)
            if kind == "DEPTHWISE_CONV_2D":
                yield pixels * weights[0, row, column]
            else:
                yield from (pixels[..., i, None] * weights[:, row, column, i] for i in range(depth))

    def steps(self, totals: Array, ratio: Array | None = None) -> Array:
        return Rescale(self.ratio if ratio is None else ratio, self.rounding)(totals)

    def finish(self, totals: Array, ratio: Array | None = None) -> Array:
        return self.trial.stored(self.steps(totals, ratio))

    def _per_channel(self, weights: Array) -> Array:
        channels_first = np.moveaxis(weights, -1, 0) if self.trial.operator.kind == "DEPTHWISE_CONV_2D" else weights
        return np.asarray(channels_first.reshape(len(channels_first), -1).sum(1))


def sum_roundings(sums: Sums) -> Iterator[Hypothesis]:
    source, each, target = sums.scales

    def shifted_up() -> Array:
        rescale = Rescale(sums.ratio)
        shift = np.maximum(-rescale.exponent, 0)
        product = high_multiply(sums.totals << np.maximum(rescale.exponent, 0), rescale.multiplier)
        return np.asarray((product + ((1 << shift) >> 1)) >> shift)

    formulas: dict[str, Callable[[], Array]] = {
        "float rounding in float32, ties to even": lambda: np.rint(
            sums.totals.astype(np.float32) * (source * each / target)
        ),
        "double rounding with all ties upward": shifted_up,
        "a multiplier from the scales' float32 product": lambda: sums.steps(
            sums.totals, (source * each).astype(float) / target
        ),
        "single rounding with a 15-bit multiplier": lambda: Rescale(sums.ratio, Rounding.WIDE)(sums.totals),
        "no rounding: the result is floored": lambda: np.floor(sums.totals * sums.ratio),
        "no rounding: the result is truncated": lambda: np.trunc(sums.totals * sums.ratio),
    }
    for description, formula in formulas.items():
        yield Hypothesis(ROUNDING, description, partial(lambda steps: sums.trial.stored(steps()), formula))


def sum_faults(sums: Sums) -> Iterator[Hypothesis]:
    trial, x, weights = sums.trial, sums.x, sums.weights

    def narrowed(narrow: Callable[[Array, int], Array], bits: int, with_bias: bool) -> Array:
        return sums.finish(narrow(sums.totals, bits) if with_bias else narrow(sums.products, bits) + sums.bias)

    def misread(change_x: Change, change_weights: Change) -> Array:
        return sums.finish(sums.products_of(change_x(x.values()), change_weights(weights.values())) + sums.bias)

    for cause, verb, narrow in ((SATURATING, "saturates", saturate), (WRAPPING, "wraps", wrap)):
        for bits in _SUM_WIDTHS:
            for with_bias in (True, False):
                yield Hypothesis(cause, f"the sum {verb} at {bits} bits", partial(narrowed, narrow, bits, with_bias))
    for variant in range(3) if x.dtype.bits == 8 else ():
        running = partial(lambda which: sums.finish(sums.saturated_as_added[which]), variant)
        yield Hypothesis(SATURATING, "the sum saturates at 16 bits after each product", running)
    yield Hypothesis(
        WRAPPING, "the result wraps where it should saturate", lambda: trial.wrapped(sums.steps(sums.totals))
    )
    yield Hypothesis(BIAS, "the bias is not added", lambda: sums.finish(sums.products))
    if sums.ratio.size > 1:
        yield Hypothesis(
            SCALE, "every channel has the first one's scale", lambda: sums.finish(sums.totals, sums.ratio[:1])
        )
    if zero_point_of(x) and trial.operator.kind in ("CONV_2D", "DEPTHWISE_CONV_2D"):
        yield Hypothesis(
            ZERO_POINT, "the padding holds 0, not the zero point", lambda: sums.finish(sums.padded_with_zeros())
        )
    if x.dtype in (DType.INT8, DType.UINT8):
        yield Hypothesis(SIGN, "the input is read with the other sign", partial(misread, other_sign, np.asarray))
    if weights.dtype in (DType.INT8, DType.UINT8):
        yield Hypothesis(SIGN, "the weights are read with the other sign", partial(misread, np.asarray, other_sign))


def sum_controls(sums: Sums) -> Iterator[Hypothesis]:
    """Slight faults that have no cause of their own. Values that one of them reproduces cannot tell causes apart."""

    def without_last_product() -> Array:
        weights = sums.weights.values().copy()
        depthwise = sums.trial.operator.kind == "DEPTHWISE_CONV_2D"
        by_channel = weights.reshape(-1, weights.shape[-1]).T if depthwise else weights.reshape(len(weights), -1)
        by_channel[:, -1] = zero_point_of(sums.weights)
        return sums.finish(sums.products_of(sums.x.values(), weights) + sums.bias)

    yield Hypothesis(UNKNOWN, "the bias is added twice", lambda: sums.finish(sums.totals + sums.bias))
    yield Hypothesis(UNKNOWN, "the last product of each sum is lost", without_last_product)
    for factor in (0.99, 1.01):
        yield Hypothesis(
            UNKNOWN, "the scale is 1% off", partial(lambda f: sums.finish(sums.totals, sums.ratio * f), factor)
        )
