"""What onert-micro's portable kernels run, and where their results depart from TFLite Micro's (as of December 2025)."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

from circletool.ir import DType, Operator, Tensor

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
INPUT_TYPES = {kind: types for types, kinds in _KERNELS.items() for kind in kinds.split()}
"""Each operator that it has, with the types of the main input."""

_MAIN_INPUT = {"FILL": 1, "SELECT_V2": 1, "SPLIT": 1, "TRANSPOSE_CONV": 2}
_RESULT_TYPES = {"ARG_MAX": (_I32,), "ARG_MIN": (_I32,), "CAST": (_I8, DType.INT16, _I32), "QUANTIZE": (_I8,)}
_REDUCTIONS = "MEAN SUM REDUCE_MAX REDUCE_PROD"


def refusal(operator: Operator) -> str | None:
    """Why onert-micro cannot run the operator, or None if it can."""
    kind, main, second = operator.kind, _main_input(operator), _input(operator, 1)
    if kind not in INPUT_TYPES:
        return f"onert-micro has no kernel for {kind}"
    if main and main.dtype not in INPUT_TYPES[kind]:
        return f"onert-micro runs {kind} on {', '.join(INPUT_TYPES[kind])}, not on {main.dtype}"
    if kind in _RESULT_TYPES and operator.outputs and operator.outputs[0].dtype not in _RESULT_TYPES[kind]:
        return f"onert-micro's {kind} gives {', '.join(_RESULT_TYPES[kind])}, not {operator.outputs[0].dtype}"
    if not main or not second:
        return None
    if kind == "RESHAPE" and not second.is_constant:
        return "onert-micro needs RESHAPE's shape to be a constant"
    if kind == "FULLY_CONNECTED" and main.dtype is _I8 and second.quantization and second.quantization.per_channel:
        return "onert-micro refuses per-channel weights in an int8 FULLY_CONNECTED"
    if kind in ("CONV_2D", "DEPTHWISE_CONV_2D") and second.dtype is not main.dtype:
        return f"onert-micro has no {kind} for {main.dtype} inputs with {second.dtype} weights"
    return None


def departures(operator: Operator) -> list[str]:
    """The known reasons for which onert-micro's result for the operator can differ from TFLite Micro's."""
    main = _main_input(operator)
    if main is None or not operator.outputs:
        return []
    return [
        f"onert-micro {entry.what}"
        for entry in _DEPARTURES
        if operator.kind in entry.kinds.split() and entry.dtype in (None, main.dtype) and entry.applies(operator, main)
    ]


def _input(operator: Operator, position: int) -> Tensor | None:
    return operator.inputs[position] if position < len(operator.inputs) else None


def _main_input(operator: Operator) -> Tensor | None:
    return _input(operator, _MAIN_INPUT.get(operator.kind, 0))


def _axes(operator: Operator) -> list[int]:
    axes = _input(operator, 1)
    return axes.values().reshape(-1).tolist() if axes and axes.is_constant and axes.dtype.is_integer else []


def _has_zero_point(operator: Operator, _: Tensor) -> bool:
    return any(tensor.quantization and tensor.quantization.zero_point for tensor in operator.present_inputs)


def _rescales(operator: Operator, x: Tensor) -> bool:
    return x.quantization != operator.outputs[0].quantization


def _is_spatial(operator: Operator, x: Tensor) -> bool:
    return len(x.shape) == 4 and sorted(_axes(operator)) == [1, 2]


def _averages_many(operator: Operator, x: Tensor) -> bool:
    return not _is_spatial(operator, x) and prod(x.shape) >= 128 * max(prod(operator.outputs[0].shape), 1)


@dataclass(frozen=True)
class _Departure:
    kinds: str
    dtype: DType | None
    what: str
    applies: Callable[[Operator, Tensor], bool] = lambda _operator, _x: True


_DEPARTURES = (
    _Departure("TANH RSQRT SQUARED_DIFFERENCE", _I8, "computes in float and truncates, which can differ by 1 step"),
    _Departure("PAD", _I8, "requantizes the copied values and truncates, which can differ by 1 step"),
    _Departure(
        _REDUCTIONS,
        _I8,
        "reduces in float, which can differ by 1 step",
        lambda operator, x: operator.kind != "MEAN" or not _is_spatial(operator, x),
    ),
    _Departure("LOGISTIC", _I8, "computes in float and quantizes the result with the input's scale and zero point"),
    _Departure("MUL", _I8, "adds the inputs' zero points where it should subtract them", _has_zero_point),
    _Departure(
        "RELU LEAKY_RELU",
        _I8,
        "works on the stored integers, ignoring scale and zero point",
        lambda operator, x: operator.kind == "LEAKY_RELU" or _has_zero_point(operator, x) or _rescales(operator, x),
    ),
    _Departure("RELU6", _I8, "works on the stored integers, and caps them at the integer 6"),
    _Departure(
        "MEAN", _I8, "averages the stored integers over axes 1 and 2, truncates and never rescales", _is_spatial
    ),
    _Departure("MEAN", _I8, "counts the averaged values in an int8, which wraps at 128", _averages_many),
    _Departure(
        _REDUCTIONS,
        None,
        "adds the number of axes to a negative axis, not the rank",
        lambda operator, x: min(axes := _axes(operator), default=0) < 0 and len(axes) != len(x.shape),
    ),
    _Departure(
        "CONV_2D DEPTHWISE_CONV_2D",
        _I8,
        "uses the height's dilation for the width too",
        lambda operator, _: operator.options.get("dilation_h_factor") != operator.options.get("dilation_w_factor"),
    ),
    _Departure("FULLY_CONNECTED", DType.INT16, "reads the bias as int32 and the weights as int8, and sums in 32 bits"),
    _Departure(
        "FULLY_CONNECTED",
        _F32,
        "multiplies dequantized weights in float, where other runtimes quantize the input",
        lambda operator, _: any(tensor.dtype is _I8 for tensor in operator.present_inputs),
    ),
    _Departure("SVDF", None, "zeroes the state before every run"),
)
