"""What onert-micro's portable kernels run, and where their results depart from TFLite Micro's."""

from collections.abc import Callable
from math import prod

from circletool.ir import DType, Operator
from circletool.numerics.runtimes import MICRO
from circletool.targets import embedded
from circletool.targets.kernels import kernel_verdicts
from circletool.targets.rules import Rule, Use, per_channel, zero_points
from circletool.targets.support import Support
from circletool.targets.target import Target

_F32, _I8, _I32, _I64 = DType.FLOAT32, DType.INT8, DType.INT32, DType.INT64
_KERNELS: dict[tuple[DType, ...], str] = {
    (_F32,): """ABS ADD_N ARG_MAX ARG_MIN BATCH_MATMUL BATCH_TO_SPACE_ND CAST CEIL COS ELU EXP FLOOR FLOOR_DIV FLOOR_MOD
        GATHER_ND GRU L2_NORMALIZATION L2_POOL_2D LOG LOG_SOFTMAX MAXIMUM MINIMUM NEG QUANTIZE ROUND SELECT_V2 SIN
        SPACE_TO_BATCH_ND SPLIT_V SQRT SQUARE SVDF TRANSPOSE_CONV""",
    (_F32, _I8): """AVERAGE_POOL_2D CONV_2D DEPTHWISE_CONV_2D LEAKY_RELU LOGISTIC MAX_POOL_2D MEAN PAD RELU RELU6 RSQRT
        SOFTMAX SPACE_TO_DEPTH SPLIT SQUARED_DIFFERENCE SUM TANH TRANSPOSE UNPACK ZEROS_LIKE""",
    (_F32, _I8, _I32): "GATHER STRIDED_SLICE",
    (_F32, _I32, _I64): "DIV EQUAL GREATER GREATER_EQUAL LESS_EQUAL NOT_EQUAL SLICE",
    (_F32, _I8, _I32, _I64): "ADD CONCATENATION MUL PACK REDUCE_MAX REDUCE_PROD SUB",
    (_F32, _I8, DType.UINT8, _I32, _I64): "LESS",
    (_F32, _I8, DType.INT16): "FULLY_CONNECTED",
    (_F32, _I32): "FILL",
    (_I8,): "DEQUANTIZE",
    (DType.BOOL,): "LOGICAL_AND LOGICAL_NOT LOGICAL_OR",
    tuple(DType): "EXPAND_DIMS RESHAPE SHAPE WHILE",
}
"""The operators that it has, by the types of their data input."""
_RESULT_TYPES = {"ARG_MAX": (_I32,), "ARG_MIN": (_I32,), "CAST": (_I8, DType.INT16, _I32), "QUANTIZE": (_I8,)}
_SUPPORT = {
    kind: Support(data_types=types, result_types=_RESULT_TYPES.get(kind, ()))
    for types, kinds in _KERNELS.items()
    for kind in kinds.split()
}
_REDUCTIONS = "MEAN SUM REDUCE_MAX REDUCE_PROD"


def _has_zero_point(use: Use) -> bool:
    return any(map(zero_points, use.operator.present_inputs))


def _is_spatial(use: Use) -> bool:
    return len(use.x.shape) == 4 and sorted(use.values(1)) == [1, 2]


def _averages_many(use: Use) -> bool:
    return not _is_spatial(use) and prod(use.x.shape) >= 128 * max(prod(use.y.shape), 1)


def _departure(kinds: str, dtype: DType | None, what: str, applies: Callable[[Use], object] = lambda _: True) -> Rule:
    verb, rest = what.split(maxsplit=1)
    return Rule(kinds, "differs", rest, lambda u: dtype in (None, u.x.dtype) and applies(u), verb)


_REFUSALS = (
    Rule("RESHAPE", "refuses", "RESHAPE's shape to be a constant", lambda u: u.computed(1), verb="needs"),
    Rule(
        "FULLY_CONNECTED",
        "refuses",
        "per-channel weights in an int8 FULLY_CONNECTED",
        lambda u: u.x.dtype is _I8 and per_channel(u.weights),
    ),
    Rule(
        "CONV_2D DEPTHWISE_CONV_2D",
        "refuses",
        "{u.operator.kind} for {u.x.dtype} inputs with {u.weights.dtype} weights",
        lambda u: u.weights in u.tensors and u.weights.dtype is not u.x.dtype,
        verb="has no",
    ),
)
_DEPARTURES = (
    _departure("TANH RSQRT SQUARED_DIFFERENCE", _I8, "computes in float and truncates, which can differ by 1 LSB"),
    _departure("PAD", _I8, "requantizes the copied values and truncates, which can differ by 1 LSB"),
    _departure(
        _REDUCTIONS,
        _I8,
        "reduces in float, which can differ by 1 LSB",
        lambda u: u.operator.kind != "MEAN" or not _is_spatial(u),
    ),
    _departure("LOGISTIC", _I8, "computes in float and quantizes the result with the input's scale and zero point"),
    _departure("MUL", _I8, "adds the inputs' zero points where it should subtract them", _has_zero_point),
    _departure(
        "RELU LEAKY_RELU",
        _I8,
        "works on the quantized values, ignoring scale and zero point",
        lambda u: u.operator.kind == "LEAKY_RELU" or _has_zero_point(u) or u.rescales,
    ),
    _departure("RELU6", _I8, "works on the quantized values, and caps them at the integer 6"),
    _departure(
        "MEAN", _I8, "averages the quantized values over axes 1 and 2, truncates and never rescales", _is_spatial
    ),
    _departure("MEAN", _I8, "counts the averaged values in an int8, which wraps at 128", _averages_many),
    _departure(
        _REDUCTIONS,
        None,
        "adds the number of axes to a negative axis, not the rank",
        lambda u: min(axes := u.values(1), default=0) < 0 and len(axes) != len(u.x.shape),
    ),
    _departure(
        "CONV_2D DEPTHWISE_CONV_2D",
        _I8,
        "uses the height's dilation for the width too",
        lambda u: u.option("dilation_h_factor", 1) != u.option("dilation_w_factor", 1),
    ),
    _departure(
        "FULLY_CONNECTED", DType.INT16, "reads the bias as int32 and the weights as int8, and accumulates in 32 bits"
    ),
    _departure(
        "FULLY_CONNECTED",
        _F32,
        "multiplies dequantized weights in float, where other runtimes quantize the input",
        lambda u: u.weights.dtype is _I8,
    ),
    _departure("SVDF", None, "zeroes the state before every run"),
)

TARGET = Target(
    name="onert-micro",
    title="onert-micro",
    version="ONE of December 2025",
    numerics=MICRO,
    formats=("circle", "tflite"),
    support=lambda: _SUPPORT,
    rules=(*_REFUSALS, *_DEPARTURES),
    tensor_rules=embedded.TENSOR_RULES,
    model_rules=(embedded.misaligned_buffers,),
    trusts_declared_shapes=True,
    takes_custom_kernels=False,
)


def refusal(operator: Operator) -> str | None:
    """Why onert-micro cannot run the operator, or None if it can."""
    if operator.kind not in _SUPPORT:
        return f"{TARGET.title} has no kernel for {operator.kind}"
    return next((message for severity, _, message in kernel_verdicts(operator, TARGET) if severity == "error"), None)


def departures(operator: Operator) -> list[str]:
    """The known reasons for which onert-micro's result for the operator can differ from TFLite Micro's."""
    return [message for severity, _, message in TARGET.rule_verdicts(operator) if severity == "warning"]
