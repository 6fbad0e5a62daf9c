"""What the reference kernels demand of scales and zero points, each as exactly as the kernel checks it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from circletool.ir import DType, Tensor
from circletool.ops.circle.common.fused import overflows_int32, real_range
from circletool.ops.context import DEAD_SCALE
from circletool.targets.rules import (
    COMPARISONS,
    Consequence,
    Rule,
    Use,
    is_power_of_two,
    per_channel,
    scale,
    zero_points,
)

_CONVOLUTIONS = "CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV"
_POOLS = "AVERAGE_POOL_2D MAX_POOL_2D"
_EIGHT_BIT = (DType.INT8, DType.UINT8)


def _stated(tensor: Tensor) -> tuple[float, int]:
    """The scale and the zero point that a kernel sees, which are 0 for a tensor without them."""
    quantization = tensor.quantization
    return (quantization.scale, quantization.zero_point) if quantization and quantization.scales.size else (0.0, 0)


def _is_zero(tensor: Tensor) -> bool:
    return bool(tensor.quantization and tensor.quantization.scales.size) and _stated(tensor)[0] == 0


def _is_dead(tensor: Tensor) -> bool:
    return _is_zero(tensor) or scale(tensor) < DEAD_SCALE


def _int16_zero_point(kinds: str, consequence: Consequence = "refuses") -> Rule:
    def applies(use: Use) -> bool:
        tensors = [tensor for tensor in use.tensors if tensor.dtype is DType.INT16]
        return use.y.dtype is not DType.INT8 and use.x.dtype not in _EIGHT_BIT and any(map(zero_points, tensors))

    return Rule(kinds, consequence, "int16 tensors with a zero point", applies)


def _fixed_result(
    kinds: str,
    types: tuple[DType, DType],
    power: int,
    zero_point: int | None,
    tolerance: float = 0.0,
    consequence: Consequence = "refuses",
) -> Rule:
    """For these types of input and result, the scale must be 2**power within a relative tolerance."""

    def applies(use: Use) -> bool:
        got, offset = _stated(use.y)
        is_off = abs(got / 2.0**power - 1) > tolerance or zero_point not in (None, offset)
        return (use.x.dtype, use.y.dtype) == types and is_off

    wanted = f"{'' if tolerance else 'exactly '}1/{2**-power}"
    wanted += "" if zero_point is None else f", or whose zero point is not {zero_point}"
    return Rule(kinds, consequence, f"a result whose scale is not {wanted}", applies)


def _overflows_activation(use: Use) -> bool:
    """CalculateActivationRangeQuantized casts each finite end to int32."""
    ends = real_range(use.option("fused_activation_function", "NONE"))
    return use.quantized and bool(use.y.quantization) and overflows_int32(_stated(use.y)[0], *ends)


def _bias_scale_is_off(use: Use) -> bool:
    bias = use.input("bias")
    is_checked = use.operator.kind == "FULLY_CONNECTED" or use.x.dtype is DType.UINT8
    if not (is_checked and use.quantized and bias in use.tensors) or per_channel(use.weights):
        return False
    x, weights, stated, result = (_stated(tensor)[0] for tensor in (use.x, use.weights, bias, use.y))
    return _is_zero(use.y) or abs(x * weights - stated) > 0.02 * result


def adds_by_shifting(use: Use) -> bool:
    return bool(use.y.dtype is DType.INT16 and use.option("pot_scale_int16") and all(map(is_power_of_two, use.tensors)))


def _has_zero_operand(use: Use) -> bool:
    """QuantizeMultiplierSmallerThanOneExp aborts on a ratio of 0, as it does on one of 1 or more."""
    return any(_is_zero(x) for x in use.operator.present_inputs if x.dtype in (*_EIGHT_BIT, DType.INT16))


def _sum_is_too_fine(use: Use) -> bool:
    common = 2 * max((_stated(x)[0] for x in use.operator.present_inputs), default=0)
    if use.operator.kind == "SQUARED_DIFFERENCE":
        common = common**2 / 2**14
    else:
        common /= 2**15 if use.y.dtype is DType.INT16 else 2**20
    return use.quantized and (_is_zero(use.y) or common >= scale(use.y))


def _softmax_is_too_fine(use: Use) -> bool:
    """PreprocessSoftmaxScaling needs a multiplier above 1."""
    beta = use.option("beta") if use.operator.kind == "SOFTMAX" else 1
    return use.x.dtype in _EIGHT_BIT and _stated(use.x)[0] * beta * 2**26 <= 1


def _unlike(kinds: str, what: str, tensors: Callable[[Use], list[Tensor]]) -> Rule:
    return Rule(kinds, "refuses", what, lambda use: len(set(map(_stated, tensors(use)))) > 1)


def _coarse_comparisons(consequence: Consequence) -> Rule:
    return Rule(
        COMPARISONS,
        consequence,
        "8-bit operands with a scale of 1 or more",
        lambda u: u.x.dtype in _EIGHT_BIT and (scale(u[0]) >= 1 or scale(u[1]) >= 1),
    )


def _weights_zero_point(kinds: str, consequence: Consequence, what: str, applies: Callable[[Use], object]) -> Rule:
    return Rule(kinds, consequence, f"{what} with a zero point", lambda u: zero_points(u.weights) and applies(u))


_INT8, _UINT8, _INT16 = ((dtype, dtype) for dtype in (DType.INT8, DType.UINT8, DType.INT16))
_WIDENING = (DType.INT8, DType.INT16)
_ACTIVATION_OVERFLOWS = "a fused activation whose bounds overflow at the result's scale"
_NEAR = 0.001
_CHECKED_LOG2 = 2**0.001 - 1
_zero_operand = partial(Rule, consequence="aborts", what="an operand with the scale 0")
_too_fine = partial(Rule, consequence="aborts", what="a result's scale that is so much finer than the operands'")

_COMMON = (
    _int16_zero_point("ABS BATCH_MATMUL CONCATENATION LOGISTIC MUL RELU RSQRT SOFTMAX TANH"),
    _fixed_result("SOFTMAX", _INT16, -15, 0, _NEAR),
    _fixed_result("TANH", _INT16, -15, None, _CHECKED_LOG2),
    _fixed_result("LOG_SOFTMAX", _INT8, -4, 127),
    Rule(
        f"ADD SUB MUL DIV FULLY_CONNECTED {_CONVOLUTIONS}",
        "refuses",
        _ACTIVATION_OVERFLOWS,
        _overflows_activation,
    ),
    Rule(
        f"FULLY_CONNECTED {_CONVOLUTIONS}",
        "refuses",
        "a bias whose scale is not the input's times the weights', to within 2% of the result's",
        _bias_scale_is_off,
    ),
    _zero_operand("ADD SUB SQUARED_DIFFERENCE EQUAL NOT_EQUAL", applies=_has_zero_operand),
    _zero_operand(
        "LESS LESS_EQUAL GREATER GREATER_EQUAL", applies=lambda u: u.x.dtype in _EIGHT_BIT and _has_zero_operand(u)
    ),
    Rule("SOFTMAX LOG_SOFTMAX", "aborts", "an input scale, times beta, of 2^-26 or less", _softmax_is_too_fine),
    Rule(
        "HARD_SWISH",
        "refuses",
        "a result's scale that is 128 times finer than the input's, or more",
        lambda u: scale(u.x) / 128 >= scale(u.y),
    ),
    _unlike(
        "CONCATENATION",
        "int8 inputs that are quantized unlike the result",
        lambda u: u.tensors * (u.y.dtype is DType.INT8),
    ),
    Rule("REDUCE_MAX REDUCE_MIN", "refuses", "a result that is quantized unlike the input", lambda u: u.rescales),
)

MICRO = (
    *_COMMON,
    _int16_zero_point("SQUARED_DIFFERENCE"),
    _int16_zero_point(_CONVOLUTIONS, "wrong results"),
    Rule(
        "PAD PADV2",
        "wrong results",
        "int16 with a zero point, which it pads with 0",
        lambda u: u.y.dtype is DType.INT16 and zero_points(u.y) and not u.has(2) and any(u.values(1)),
    ),
    _fixed_result("SOFTMAX", _INT8, -8, -128),
    _fixed_result("SOFTMAX", _WIDENING, -16, -(2**15), _NEAR),
    _fixed_result("LOGISTIC", _INT16, -15, None, _CHECKED_LOG2),
    Rule(
        "LOGISTIC",
        "refuses",
        "an int8 result whose zero point is not -128",
        lambda u: u.y.dtype is DType.INT8 and _stated(u.y)[1] != -128,
    ),
    _too_fine("ADD SUB ADD_N CUMSUM", applies=_sum_is_too_fine),
    _zero_operand("ADD_N CUMSUM", applies=_has_zero_operand),
    _coarse_comparisons("aborts"),
    Rule(
        _POOLS,
        "refuses",
        "a result that is quantized unlike the input",
        lambda u: u.quantized and not np.allclose(_stated(u.x), _stated(u.y), rtol=0, atol=1e-6),
    ),
    _unlike(
        "PADV2",
        "a value that is quantized unlike the result",
        lambda u: [u[2], u.y] * (u.has(2) and u.y.dtype is DType.INT8),
    ),
)

LITERT = (
    *_COMMON,
    _int16_zero_point(
        f"ADD SUB {_CONVOLUTIONS} BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND DEQUANTIZE EXP EXPAND_DIMS FILL LEAKY_RELU LOG "
        "MEAN MIRROR_PAD REDUCE_MAX REDUCE_MIN REDUCE_PROD RELU6 SQRT SUM"
    ),
    _int16_zero_point("FULLY_CONNECTED GELU", "wrong results"),
    Rule(
        "BATCH_MATMUL",
        "refuses",
        "a float or int16 input and int8 weights with a zero point",
        lambda u: u[0].dtype is not DType.INT8 and u[1].dtype is DType.INT8 and zero_points(u[1]),
    ),
    Rule(
        "QUANTIZE",
        "refuses",
        "int16 to int16 with a zero point",
        lambda u: u.x.dtype is u.y.dtype is DType.INT16 and any(map(zero_points, u.tensors)),
    ),
    _fixed_result("SOFTMAX", _INT8, -8, -128, _NEAR),
    _fixed_result("SOFTMAX", _UINT8, -8, 0, _NEAR, "wrong results"),
    _fixed_result("SOFTMAX", _WIDENING, -16, -(2**15), _NEAR, "wrong results"),
    _fixed_result("LOGISTIC", _INT8, -8, None),
    _fixed_result("LOGISTIC", _UINT8, -8, None),
    _fixed_result("LOGISTIC", _INT16, -15, None),
    _fixed_result("LOG_SOFTMAX", _UINT8, -4, 255),
    _fixed_result("L2_NORMALIZATION", _INT8, -7, 0),
    _fixed_result("L2_NORMALIZATION", _UINT8, -7, 128),
    _too_fine("ADD SQUARED_DIFFERENCE", applies=lambda u: _sum_is_too_fine(u) and not adds_by_shifting(u)),
    _too_fine(
        "SUB",
        consequence="wrong results",
        applies=lambda u: _sum_is_too_fine(u) and not (adds_by_shifting(u) or _is_dead(u.y)),
    ),
    _coarse_comparisons("wrong results"),
    Rule("AVERAGE_POOL_2D", "refuses", _ACTIVATION_OVERFLOWS, _overflows_activation),
    _unlike("EXPAND_DIMS", "a result that is quantized unlike the input", lambda u: [u.x, u.y]),
    _unlike("PACK UNPACK", "results that are quantized unlike the inputs", lambda u: u.tensors),
    _unlike(
        "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND MIRROR_PAD",
        "a result that is quantized unlike the input",
        lambda u: [u.x, u.y] * u.quantized,
    ),
    _unlike("FILL", "a value that is quantized unlike the result", lambda u: [u[1], u.y]),
    _unlike("PADV2", "a value that is quantized unlike the result", lambda u: [u[2], u.y] * (u.has(2) and u.quantized)),
    _weights_zero_point(
        "CONV_2D", "refuses", "signed weights", lambda u: u.quantized and u.weights.dtype is not DType.UINT8
    ),
    _weights_zero_point(
        "FULLY_CONNECTED", "refuses", "int4 weights", lambda u: u.quantized and u.weights.dtype is DType.INT4
    ),
    _weights_zero_point("FULLY_CONNECTED", "refuses", "a float input and weights", lambda u: u.x.dtype.is_float),
    _weights_zero_point(_CONVOLUTIONS, "wrong results", "a float input and weights", lambda u: u.x.dtype.is_float),
)
