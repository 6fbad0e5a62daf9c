"""A quantized convolution or FULLY_CONNECTED, with hypotheses on its accumulators and its output stage."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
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
    WRONG_ZERO_POINT,
    ZERO_POINT,
    Hypothesis,
    other_sign,
    wrong_zero_points,
)
from circletool.analysis.compare.trial import Trial
from circletool.errors import UnsupportedError
from circletool.ir import Array, DType, TensorType
from circletool.numerics.fixed_point import Rescale, Rounding, high_multiply, saturate, wide, wrap
from circletool.ops import Prepared
from circletool.primitives import Conv, Filter, FullyConnected, RawAccumulators, Requantization, Weighted

_ACCUMULATOR_WIDTHS = (16, 24, 32)


@dataclass(frozen=True)
class QuantizedLayer:
    trial: Trial
    primitive: Weighted
    stage: Requantization

    @classmethod
    def of(cls, trial: Trial) -> "QuantizedLayer | None":
        primitive = trial.primitive
        if isinstance(primitive, Weighted) and isinstance(primitive.output_stage, Requantization):
            return cls(trial, primitive, primitive.output_stage)
        return None

    @cached_property
    def x(self) -> Array:
        return self.trial.input("data").values()

    @cached_property
    def bias(self) -> Array:
        return wide(self.primitive.filter.bias())

    @cached_property
    def products(self) -> Array:
        """The accumulators before the bias is added."""
        return _accumulate(self.primitive, self.x)

    @property
    def accumulators(self) -> Array:
        return np.asarray(self.products + self.bias)

    def with_weights(self, weights: Array) -> Array:
        """The result with other quantized weights, which may have the other sign."""
        changed = replace(self.primitive.filter, dtype=DType.INT16, read=lambda: weights.astype(np.int16))
        return self.stage(_accumulate(replace(self.primitive, filter=changed), self.x) + self.bias)

    def with_input(self, x: Array) -> Array:
        """The result with other quantized input values, which may have the other sign."""
        changed = replace(self.primitive, x=TensorType(DType.INT16, x.shape))
        return self.stage(_accumulate(changed, x.astype(np.int16)) + self.bias)

    def with_ratio(self, ratio: Array) -> Array:
        return replace(self.stage, rescale=Rescale(ratio, self.stage.rescale.rounding))(self.accumulators)

    def padded_with_zeros(self) -> Array:
        """The result if the padding holds the quantized value 0, where it should hold the zero point."""
        weights = self.primitive.filter
        offsets = self.primitive.input_zero_point * wide(weights.centered()).reshape(weights.channels, -1).sum(1)
        return self.stage(_accumulate(replace(self.primitive, input_zero_point=0), self.x) - offsets + self.bias)

    @cached_property
    def saturated_as_added(self) -> Array:
        """Accumulators of 16 bits, with the bias added outside them, last, and first."""
        starts = np.stack(np.broadcast_arrays(np.zeros_like(self.products), self.bias))
        running = saturate(starts, 16).astype(np.int32)
        for term in self._terms():
            running += term.reshape(self.products.shape)
            running.clip(-(2**15), 2**15 - 1, out=running)
        return np.stack([running[0] + self.bias, saturate(running[0] + self.bias, 16), running[1]])

    def _terms(self) -> Iterator[Array]:
        """Each product of every accumulator, in the order of the reference kernels."""
        layer, weights = self.primitive, self.primitive.filter.centered().astype(np.int32)
        *kernel, depth = weights.shape[1:]
        if isinstance(layer, FullyConnected):
            rows = self.x.astype(np.int32).reshape(-1, depth) - layer.input_zero_point
            yield from (rows[:, i, None] * weights[:, i] for i in range(depth))
            return
        if not isinstance(layer, Conv):
            raise UnsupportedError("the order in which a transposed convolution accumulates is not known")
        for tap in np.ndindex(*kernel):
            pixels = _under_tap(layer, tap, self.x).astype(np.int32).reshape(-1, layer.groups, depth)
            factors = weights[:, *tap].reshape(layer.groups, -1, depth)
            yield from (pixels[..., i, None] * factors[..., i] for i in range(depth))


def _accumulate(layer: Weighted, x: Array) -> Array:
    """The exact accumulators, without the bias."""
    result = TensorType(DType.INT64, (*layer.result.shape[:-1], layer.filter.channels))
    raw = replace(
        layer, result=result, filter=replace(layer.filter, read_bias=None), output_stage=RawAccumulators(wraps=True)
    )
    return np.asarray(Prepared.of(raw).kernel()(x))


def _under_tap(layer: Conv, tap: tuple[int, ...], x: Array) -> Array:
    """The pixel that one tap of each window meets, less its zero point."""
    weights = np.zeros((x.shape[-1], *layer.filter.shape[1:]), np.int8)
    np.moveaxis(weights, 0, -2)[tap] = np.tile(np.eye(weights.shape[-1], dtype=np.int8), (layer.groups, 1))
    return _accumulate(replace(layer, filter=Filter(DType.INT8, weights.shape, lambda: weights, wide([0]))), x)


def roundings(layer: QuantizedLayer) -> Iterator[Hypothesis]:
    trial, rescale = layer.trial, layer.stage.rescale
    # Kernels that make their own multipliers start from the float32 scales, which a primitive does not keep.
    tensors = trial.input("data"), trial.input("weights"), trial.output
    source, each, target = (x.quantization.scales for x in tensors if x.quantization)

    def shifted_up() -> Array:
        shift = np.maximum(-rescale.exponent, 0)
        product = high_multiply(layer.accumulators << np.maximum(rescale.exponent, 0), rescale.multiplier)
        return np.asarray((product + ((1 << shift) >> 1)) >> shift)

    formulas: dict[str, Callable[[], Array]] = {
        "float rounding in float32, ties to even": lambda: np.rint(
            layer.accumulators.astype(np.float32) * (source * each / target)
        ),
        "double rounding with all ties upward": shifted_up,
        "a multiplier from the scales' float32 product": lambda: Rescale(
            (source * each).astype(float) / target, rescale.rounding
        )(layer.accumulators),
        "single rounding with a 15-bit multiplier": lambda: Rescale(rescale.ratio, Rounding.WIDE)(layer.accumulators),
        "no rounding: the result is floored": lambda: np.floor(layer.accumulators * rescale.ratio),
        "no rounding: the result is truncated": lambda: np.trunc(layer.accumulators * rescale.ratio),
    }
    for description, formula in formulas.items():
        yield Hypothesis(ROUNDING, description, partial(lambda rescaled: trial.quantized(rescaled()), formula))


def faults(layer: QuantizedLayer) -> Iterator[Hypothesis]:
    primitive, stage, ratio = layer.primitive, layer.stage, layer.stage.rescale.ratio

    def narrowed(narrow: Callable[[Array, int], Array], bits: int, with_bias: bool) -> Array:
        return stage(narrow(layer.accumulators, bits) if with_bias else narrow(layer.products, bits) + layer.bias)

    for cause, verb, narrow in ((SATURATING, "saturates", saturate), (WRAPPING, "wraps", wrap)):
        for bits in _ACCUMULATOR_WIDTHS:
            for with_bias in (True, False):
                yield Hypothesis(cause, f"the sum {verb} at {bits} bits", partial(narrowed, narrow, bits, with_bias))
    for variant in range(3) if primitive.x.dtype.bits == 8 else ():
        running = partial(lambda which: stage(layer.saturated_as_added[which]), variant)
        yield Hypothesis(SATURATING, "the sum saturates at 16 bits after each product", running)
    yield Hypothesis(
        WRAPPING,
        "the result wraps where it should saturate",
        lambda: layer.trial.wrapped(stage.rescale(layer.accumulators)),
    )
    yield Hypothesis(BIAS, "the bias is not added", lambda: stage(layer.products))
    if (ratio != ratio[:1]).any():
        yield Hypothesis(SCALE, "every channel has the first one's scale", lambda: layer.with_ratio(ratio[:1]))
    if primitive.input_zero_point and isinstance(primitive, Conv):
        yield Hypothesis(ZERO_POINT, "the padding holds 0, not the zero point", layer.padded_with_zeros)
    if primitive.x.dtype in (DType.INT8, DType.UINT8):
        yield Hypothesis(SIGN, "the input is read with the other sign", lambda: layer.with_input(other_sign(layer.x)))
    if primitive.filter.dtype in (DType.INT8, DType.UINT8):
        description = "the weights are read with the other sign"
        yield Hypothesis(SIGN, description, lambda: layer.with_weights(other_sign(primitive.filter.read())))


def zero_points(layer: QuantizedLayer) -> Iterator[Hypothesis]:
    """A kernel's int32 offset can hold a value, such as 128, that no tensor may have as its zero point."""
    trial = layer.trial

    def subtracting(value: int) -> Array:
        return layer.stage(_accumulate(replace(layer.primitive, input_zero_point=value), layer.x) + layer.bias)

    def adding(value: int) -> Array:
        return trial.quantized(layer.stage.rescale(layer.accumulators) + value - trial.zero_point)

    for description, value in wrong_zero_points("the input", layer.primitive.input_zero_point):
        yield Hypothesis(WRONG_ZERO_POINT, description, partial(subtracting, value))
    for description, value in wrong_zero_points("the result", trial.zero_point):
        yield Hypothesis(WRONG_ZERO_POINT, description, partial(adding, value))


def controls(layer: QuantizedLayer) -> Iterator[Hypothesis]:
    """Slight faults that have no cause of their own. Values that one of them reproduces cannot tell causes apart."""

    def without_last_product() -> Array:
        weights = layer.primitive.filter
        values = weights.read().astype(np.int16).reshape(weights.channels, -1)
        values[:, -1] = weights.zero_points
        return layer.with_weights(values.reshape(weights.shape))

    yield Hypothesis(UNKNOWN, "the bias is added twice", lambda: layer.stage(layer.accumulators + layer.bias))
    yield Hypothesis(UNKNOWN, "the last product of each sum is lost", without_last_product)
    for factor in (0.99, 1.01):
        yield Hypothesis(UNKNOWN, "the scale is 1% off", partial(layer.with_ratio, layer.stage.rescale.ratio * factor))
