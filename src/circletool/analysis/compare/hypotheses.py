"""The ways in which kernels commonly differ or go wrong, each as a computation that can be tried."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from circletool.analysis.compare.sums import Sums
from circletool.analysis.compare.trial import Trial, holding, without_zero_point, zero_point_of
from circletool.formats.tensors.conversion import is_quantized
from circletool.ir import Array, DType, Quantization, Tensor
from circletool.numerics.fixed_point import Rescale, Rounding, high_multiply, round_away, saturate, wrap
from circletool.numerics.runtimes import RUNTIMES

ROUNDING = "rounding"
OTHER_KERNEL = "other kernel"
ACTIVATION = "missing activation"
ZERO_POINT = "missing zero point"
BIAS = "missing bias"
SCALE = "one scale for all channels"
LAYOUT = "transposed layout"
SIGN = "uint8 read as int8"
SATURATING = "saturating sum"
WRAPPING = "wrapping sum"

_ORDERS = {
    2: [(1, 0)],
    3: [(0, 2, 1), (1, 0, 2), (2, 0, 1), (1, 2, 0), (2, 1, 0)],
    4: [(0, 3, 1, 2), (0, 2, 1, 3), (0, 1, 3, 2), (0, 2, 3, 1), (1, 2, 3, 0), (3, 1, 2, 0), (3, 0, 1, 2), (3, 2, 1, 0)],
    5: [(0, 4, 1, 2, 3)],
}
_ROUNDINGS = {
    Rounding.DOUBLE: "double rounding: of the product, and then of the shift",
    Rounding.SINGLE: "single rounding of the product with a 31-bit multiplier",
    Rounding.FLOAT: "float rounding: the sum times the ratio in float64",
}
_RUNTIME_NAMES = {"micro": "TFLite Micro's", "litert": "LiteRT's"}
_ACTIVATIONS = ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1")
_SUM_WIDTHS = (16, 24, 32)

_Change: TypeAlias = Callable[[Array], Array]


@dataclass(frozen=True, slots=True)
class Hypothesis:
    cause: str
    description: str
    compute: Callable[[], Array | None]
    """May raise CircletoolError, if the operator cannot be run so."""


def hypotheses(trial: Trial) -> Iterator[Hypothesis]:
    """Cheap to list; only `compute` works."""
    sums = Sums.of(trial)
    if trial.network.format != "tosa":
        yield from _numerics(trial)
        yield from _omissions(trial)
        if sums:
            yield from _sum_roundings(sums)
            yield from _sum_faults(sums)
        elif is_quantized(trial.output):
            yield from _float_arithmetic(trial)
        elif trial.output.dtype.is_integer and trial.output.dtype.bits <= 32:
            yield Hypothesis(SATURATING, "the result saturates where it should wrap", partial(_saturated, trial))
    for position, x in _data_inputs(trial):
        for cause, how, change in _misreadings(x.shape, x.dtype):
            yield Hypothesis(cause, f"input {position} {how}", partial(_with_values, trial, position, x, change))
    yield from storage_hypotheses(trial.result, trial.output, "the result")


def storage_hypotheses(values: Array, tensor: Tensor, subject: str) -> Iterator[Hypothesis]:
    """Those in which the right values are only stored in another way."""
    for cause, how, change in _misreadings(values.shape, tensor.dtype):
        yield Hypothesis(cause, f"{subject} {how}", partial(change, values))
    if tensor.dtype in (DType.INT8, DType.UINT8):
        other = _other_sign(values)
        yield Hypothesis(SIGN, f"{subject} has the right bytes, dumped as {other.dtype}", lambda: other)
        yield Hypothesis(SIGN, f"{subject} is {other.dtype}, 128 apart", lambda: _other_sign(_top_bit_flipped(values)))


def _misreadings(shape: tuple[int, ...], dtype: DType) -> Iterator[tuple[str, str, _Change]]:
    """Orders that differ only in axes of size 1 are tried once."""
    seen = {tuple(axis for axis, size in enumerate(shape) if size > 1)}
    for order in _ORDERS.get(len(shape), ()):
        if (moved := tuple(axis for axis in order if shape[axis] > 1)) not in seen:
            seen.add(moved)
            name = f"{list(order)}{', NCHW for NHWC' * (order == (0, 3, 1, 2))}"
            yield LAYOUT, f"is stored with its axes in the order {name}", partial(_stored_in, order)
            yield LAYOUT, f"is read as if its axes were in the order {name}", partial(_read_in, order)
    if dtype in (DType.INT8, DType.UINT8):
        yield SIGN, "is 128 off, as when uint8 data is taken for int8 or the reverse", _top_bit_flipped


def _stored_in(order: tuple[int, ...], values: Array) -> Array:
    return values.transpose(order).reshape(values.shape)


def _read_in(order: tuple[int, ...], values: Array) -> Array:
    return values.reshape([values.shape[axis] for axis in order]).transpose(np.argsort(order))


def _top_bit_flipped(values: Array) -> Array:
    return np.asarray(values.view(np.uint8) ^ 128).view(values.dtype)


def _other_sign(values: Array) -> Array:
    return values.view(np.uint8 if values.dtype == np.int8 else np.int8)


def _data_inputs(trial: Trial) -> list[tuple[int, Tensor]]:
    """Not shapes, axes or state."""
    return [
        (position, x)
        for position, x in enumerate(trial.operator.inputs)
        if x
        and x.is_constant
        and x.sparsity is None
        and (x.dtype.is_float or x.dtype.bits <= 16 or x.dtype is trial.output.dtype)
    ]


def _with_values(trial: Trial, position: int, x: Tensor, change: _Change) -> Array:
    return trial.with_inputs({position: holding(x, change(x.values()))}).result


def _result_of(trial: Trial) -> Callable[[], Array]:
    return lambda: trial.result


def _numerics(trial: Trial) -> Iterator[Hypothesis]:
    for name, numerics in RUNTIMES.items():
        description = f"the arithmetic of {_RUNTIME_NAMES[name]} reference kernel"
        yield Hypothesis(OTHER_KERNEL, description, _result_of(replace(trial, numerics=numerics)))
    if trial.output.dtype.is_integer:
        for rounding, description in _ROUNDINGS.items():
            numerics = replace(trial.numerics, rounding=rounding, fully_connected_rounding=rounding)
            yield Hypothesis(ROUNDING, description, _result_of(replace(trial, numerics=numerics)))


def _omissions(trial: Trial) -> Iterator[Hypothesis]:
    operator, output = trial.operator, trial.output
    if operator.options.get("fused_activation_function", "NONE") != "NONE":
        yield Hypothesis(ACTIVATION, "the fused activation is not applied", _result_of(trial.without_activation()))
    elif operator.kind in _ACTIVATIONS:
        copy = replace(trial, operator=replace(operator, kind="QUANTIZE")) if is_quantized(output) else None
        yield Hypothesis(
            ACTIVATION, "nothing is clamped", _result_of(copy) if copy else operator.present_inputs[0].values
        )
    centred = {i: replace(x, quantization=without_zero_point(x)) for i, x in _data_inputs(trial) if zero_point_of(x)}
    for position, x in centred.items():
        description = f"the zero point of input {position} is not subtracted"
        yield Hypothesis(ZERO_POINT, description, _result_of(trial.with_inputs({position: x})))
    if len(centred) > 1:
        yield Hypothesis(ZERO_POINT, "no input's zero point is subtracted", _result_of(trial.with_inputs(centred)))
    if trial.zero_point:
        bare, missing = (
            trial.with_output(quantization=without_zero_point(output)),
            "the result's zero point is not added",
        )
        yield Hypothesis(ZERO_POINT, missing, _result_of(bare))
        yield Hypothesis(ZERO_POINT, missing, lambda: bare.without_activation().result.clip(*trial.limits))
        yield Hypothesis(ZERO_POINT, missing, lambda: _less_zero_point(trial).clip(*output.dtype.bounds))
        yield Hypothesis(ZERO_POINT, missing, lambda: _less_zero_point(trial).astype(output.dtype.numpy))
        if centred:
            yield Hypothesis(ZERO_POINT, "all zero points are ignored", _result_of(bare.with_inputs(centred)))


def _less_zero_point(trial: Trial) -> Array:
    return np.asarray(trial.result.astype(np.int64) - trial.zero_point)


def _wrapped(trial: Trial, steps: Array) -> Array:
    """The activation still clamps, but the type's own bounds do not."""
    (low, high), (least, most) = trial.limits, trial.output.dtype.bounds
    clamps_below = low > least or trial.operator.options.get("fused_activation_function", "NONE") != "NONE"
    stored = np.clip(steps + trial.zero_point, low if clamps_below else -(2**62), high if high < most else 2**62)
    return np.asarray(stored).astype(np.int64).astype(trial.output.dtype.numpy)


def _saturated(trial: Trial) -> Array:
    dtype = trial.output.dtype
    wide = {i: Tensor.constant("", x.values(), DType.INT64) for i, x in _data_inputs(trial) if x.dtype is dtype}
    return np.asarray(trial.with_inputs(wide).with_output(dtype=DType.INT64).result.clip(*dtype.bounds))


def _float_arithmetic(trial: Trial) -> Iterator[Hypothesis]:
    def rounded(rounding: _Change) -> Array | None:
        result = trial.stored(rounding(trial.in_float() + trial.zero_point) - trial.zero_point)
        return result if np.abs(result.astype(np.int64) - trial.result).max(initial=0) <= 1 else None

    def unclamped() -> Array:
        """With its zero point at either end of the type, the kernel itself shows what lies beyond the clamp."""
        assert trial.output.quantization
        steps, bounds = round_away(np.nan_to_num(trial.in_float())).astype(np.float64), trial.output.dtype.bounds
        for zero_point in (trial.zero_point, *bounds) if trial.output.dtype.bits == 8 else (trial.zero_point,):
            quantization = Quantization(trial.output.quantization.scales, zero_point)
            shown = trial.without_activation().with_output(quantization=quantization).result
            steps = np.where(np.isin(shown, bounds), steps, shown.astype(np.int64) - zero_point)
        return steps

    def misread(position: int, x: Tensor) -> Array:
        return trial.stored(round_away(trial.in_float({position: _other_sign(x.values())})))

    nearest: _Change = lambda values: round_away(values - trial.zero_point) + trial.zero_point  # noqa: E731
    for how, rounding in (
        ("rounded", nearest),
        ("rounded to even", np.rint),
        ("truncated", np.trunc),
        ("floored", np.floor),
    ):
        yield Hypothesis(ROUNDING, f"computed in float32, and {how}", partial(rounded, rounding))
    yield Hypothesis(WRAPPING, "the result wraps where it should saturate", lambda: _wrapped(trial, unclamped()))
    for position, x in _data_inputs(trial):
        if x.dtype in (DType.INT8, DType.UINT8):
            yield Hypothesis(SIGN, f"input {position} is read with the other sign", partial(misread, position, x))


def _sum_roundings(sums: Sums) -> Iterator[Hypothesis]:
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


def _sum_faults(sums: Sums) -> Iterator[Hypothesis]:
    trial, x, weights = sums.trial, sums.x, sums.weights

    def narrowed(narrow: Callable[[Array, int], Array], bits: int, with_bias: bool) -> Array:
        return sums.finish(narrow(sums.totals, bits) if with_bias else narrow(sums.products, bits) + sums.bias)

    def misread(change_x: _Change, change_weights: _Change) -> Array:
        return sums.finish(sums.products_of(change_x(x.values()), change_weights(weights.values())) + sums.bias)

    for cause, verb, narrow in ((SATURATING, "saturates", saturate), (WRAPPING, "wraps", wrap)):
        for bits in _SUM_WIDTHS:
            for with_bias in (True, False):
                yield Hypothesis(cause, f"the sum {verb} at {bits} bits", partial(narrowed, narrow, bits, with_bias))
    yield Hypothesis(
        WRAPPING, "the result wraps where it should saturate", lambda: _wrapped(trial, sums.steps(sums.totals))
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
        yield Hypothesis(SIGN, "the input is read with the other sign", partial(misread, _other_sign, np.asarray))
    if weights.dtype in (DType.INT8, DType.UINT8):
        yield Hypothesis(SIGN, "the weights are read with the other sign", partial(misread, np.asarray, _other_sign))
