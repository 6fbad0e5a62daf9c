"""The ways in which kernels commonly differ or go wrong, each as a computation that can be tried."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from circletool.analysis.compare import accumulators
from circletool.analysis.compare.causes import (
    ACTIVATION,
    LAYOUT,
    OLDER_RELEASE,
    OTHER_KERNEL,
    ROUNDING,
    SATURATING,
    SIGN,
    WRAPPING,
    WRONG_ZERO_POINT,
    ZERO_POINT,
    Change,
    Hypothesis,
    other_sign,
    wrong_zero_points,
)
from circletool.analysis.compare.trial import Trial, holding, with_zero_point, zero_point_of
from circletool.formats.tensors.conversion import is_quantized
from circletool.ir import Array, DType, Quantization, Tensor
from circletool.numerics.fixed_point import Rounding, round_away
from circletool.numerics.runtimes import MICRO, MICRO_2026_08, RUNTIMES

_RECTIFIERS = ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1")
_ORDERS: dict[int, list[tuple[int, ...]]] = {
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


def hypotheses(trial: Trial) -> Iterator[Hypothesis]:
    """Listing them is cheap, because nothing is computed before a hypothesis's `compute` is called."""
    if trial.network.format != "tosa":
        yield from _numerics(trial)
        yield from _omissions(trial)
        layer = accumulators.QuantizedLayer.of(trial)
        yield from _zero_points(trial, with_inputs=not layer)
        if layer:
            yield from accumulators.roundings(layer)
            yield from accumulators.faults(layer)
            yield from accumulators.zero_points(layer)
            yield from accumulators.controls(layer)
        elif is_quantized(trial.output):
            yield from _float_arithmetic(trial)
        elif trial.output.dtype.is_integer and trial.output.dtype.bits <= 32:
            yield Hypothesis(SATURATING, "the result saturates where it should wrap", partial(_saturated, trial))
    for position, x in _data_inputs(trial):
        for cause, how, change in _misreadings(x.shape, x.dtype):
            description = f"{trial.input_title(position)} {how}"
            yield Hypothesis(cause, description, partial(_with_values, trial, position, x, change))
    yield from storage_hypotheses(trial.result, trial.output, "the result")


def storage_hypotheses(values: Array, tensor: Tensor, subject: str) -> Iterator[Hypothesis]:
    """Those in which the right values are only stored in another way."""
    for cause, how, change in _misreadings(values.shape, tensor.dtype):
        yield Hypothesis(cause, f"{subject} {how}", partial(change, values))
    if tensor.dtype in (DType.INT8, DType.UINT8):
        other = other_sign(values)
        yield Hypothesis(SIGN, f"{subject} has the right bytes, dumped as {other.dtype}", lambda: other)
        yield Hypothesis(SIGN, f"{subject} is {other.dtype}, 128 apart", lambda: other_sign(_top_bit_flipped(values)))


def _misreadings(shape: tuple[int, ...], dtype: DType) -> Iterator[tuple[str, str, Change]]:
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


def _data_inputs(trial: Trial) -> list[tuple[int, Tensor]]:
    """The inputs that hold data, by position. Shapes, axes and state are left out."""
    return [
        (position, x)
        for position, x in enumerate(trial.operator.inputs)
        if x
        and x.is_constant
        and x.sparsity is None
        and (x.dtype.is_float or x.dtype.bits <= 16 or x.dtype is trial.output.dtype)
    ]


def _with_values(trial: Trial, position: int, x: Tensor, change: Change) -> Array:
    return trial.with_inputs({position: holding(x, change(x.values()))}).result


def _result_of(trial: Trial) -> Callable[[], Array]:
    return lambda: trial.result


def _numerics(trial: Trial) -> Iterator[Hypothesis]:
    for numerics in RUNTIMES.values():
        if numerics is MICRO_2026_08:
            description = f"TFLite Micro's float32 multipliers up to August 2026: use the numerics {numerics.name}"
            yield Hypothesis(OLDER_RELEASE, description, partial(_in_older_release, trial))
        else:
            description = f"the arithmetic of {numerics.title}'s reference kernel"
            yield Hypothesis(OTHER_KERNEL, description, _result_of(replace(trial, numerics=numerics)))
    if trial.output.dtype.is_integer:
        for rounding, description in _ROUNDINGS.items():
            numerics = trial.numerics.with_rounding(rounding)
            yield Hypothesis(ROUNDING, description, _result_of(replace(trial, numerics=numerics)))


def _in_older_release(trial: Trial) -> Array | None:
    """None where today's release gives the same, since its age then explains nothing."""
    older = replace(trial, numerics=MICRO_2026_08).result
    return None if older.tobytes() == replace(trial, numerics=MICRO).result.tobytes() else older


def _omissions(trial: Trial) -> Iterator[Hypothesis]:
    operator, output = trial.operator, trial.output
    if trial.activation != "NONE":
        yield Hypothesis(ACTIVATION, "the fused activation is not applied", _result_of(trial.without_activation()))
    elif operator.kind in _RECTIFIERS:
        copy = replace(trial, operator=replace(operator, kind="QUANTIZE")) if is_quantized(output) else None
        yield Hypothesis(
            ACTIVATION, "nothing is clamped", _result_of(copy) if copy else operator.present_inputs[0].values
        )
    without_offsets = {
        i: replace(x, quantization=with_zero_point(x, 0)) for i, x in _data_inputs(trial) if zero_point_of(x)
    }
    for position, x in without_offsets.items():
        description = f"the zero point of {trial.input_title(position)} is not subtracted"
        yield Hypothesis(ZERO_POINT, description, _result_of(trial.with_inputs({position: x})))
    if len(without_offsets) > 1:
        yield Hypothesis(
            ZERO_POINT, "no input's zero point is subtracted", _result_of(trial.with_inputs(without_offsets))
        )
    if trial.zero_point:
        bare = trial.with_output(quantization=with_zero_point(output, 0))
        missing = "the result's zero point is not added"
        yield Hypothesis(ZERO_POINT, missing, _result_of(bare))
        yield Hypothesis(ZERO_POINT, missing, lambda: bare.without_activation().result.clip(*trial.clamp))
        yield Hypothesis(ZERO_POINT, missing, lambda: _less_zero_point(trial).clip(*output.dtype.bounds))
        yield Hypothesis(ZERO_POINT, missing, lambda: _less_zero_point(trial).astype(output.dtype.numpy))
        if without_offsets:
            yield Hypothesis(ZERO_POINT, "all zero points are ignored", _result_of(bare.with_inputs(without_offsets)))


def _zero_points(trial: Trial, with_inputs: bool) -> Iterator[Hypothesis]:
    """The operator as it runs in a model that has another zero point, which also moves the activation's clamp."""
    inputs = [(position, x) for position, x in _data_inputs(trial) if with_inputs and is_quantized(x)]
    for position, x in inputs:
        for description, value in wrong_zero_points(f"input {position}", zero_point_of(x)):
            changed = trial.with_inputs({position: replace(x, quantization=with_zero_point(x, value))})
            yield Hypothesis(WRONG_ZERO_POINT, description, _result_of(changed))
    if not is_quantized(trial.output):
        return
    for description, value in wrong_zero_points("the result", trial.zero_point):
        changed = trial.with_output(quantization=with_zero_point(trial.output, value))
        yield Hypothesis(WRONG_ZERO_POINT, description, _result_of(changed))


def _less_zero_point(trial: Trial) -> Array:
    return np.asarray(trial.result.astype(np.int64) - trial.zero_point)


def _saturated(trial: Trial) -> Array:
    dtype = trial.output.dtype
    wide = {i: Tensor.constant("", x.values(), DType.INT64) for i, x in _data_inputs(trial) if x.dtype is dtype}
    return np.asarray(trial.with_inputs(wide).with_output(dtype=DType.INT64).result.clip(*dtype.bounds))


def _float_arithmetic(trial: Trial) -> Iterator[Hypothesis]:
    def rounded(rounding: Change) -> Array | None:
        result = trial.quantized(rounding(trial.in_float() + trial.zero_point) - trial.zero_point)
        return result if np.abs(result.astype(np.int64) - trial.result).max(initial=0) <= 1 else None

    def unclamped() -> Array:
        """With its zero point at either end of the type, the kernel itself shows what lies beyond the clamp."""
        assert trial.output.quantization
        rescaled, bounds = round_away(np.nan_to_num(trial.in_float())).astype(np.float64), trial.output.dtype.bounds
        for zero_point in (trial.zero_point, *bounds) if trial.output.dtype.bits == 8 else (trial.zero_point,):
            quantization = Quantization(trial.output.quantization.scales, zero_point)
            shown = trial.without_activation().with_output(quantization=quantization).result
            rescaled = np.where(np.isin(shown, bounds), rescaled, shown.astype(np.int64) - zero_point)
        return rescaled

    def misread(position: int, x: Tensor) -> Array:
        return trial.quantized(round_away(trial.in_float({position: other_sign(x.values())})))

    def nearest(values: Array) -> Array:
        return np.asarray(round_away(values - trial.zero_point) + trial.zero_point)

    for how, rounding in (
        ("rounded", nearest),
        ("rounded to even", np.rint),
        ("truncated", np.trunc),
        ("floored", np.floor),
    ):
        yield Hypothesis(ROUNDING, f"computed in float32, and {how}", partial(rounded, rounding))
    yield Hypothesis(WRAPPING, "the result wraps where it should saturate", lambda: trial.wrapped(unclamped()))
    for position, x in _data_inputs(trial):
        if x.dtype in (DType.INT8, DType.UINT8):
            yield Hypothesis(SIGN, f"input {position} is read with the other sign", partial(misread, position, x))
