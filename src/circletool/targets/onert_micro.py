"""What onert-micro's portable kernels run, and where their results depart from TFLite Micro's."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from circletool.inference.findings import Finding
from circletool.ir import DType, Network, Operator
from circletool.numerics.runtimes import MICRO
from circletool.targets import embedded
from circletool.targets import onert_micro_reductions as reductions
from circletool.targets.faults import fault, is_grouped
from circletool.targets.kernels import kernel_verdicts
from circletool.targets.rules import ANY_KIND, Rule, Use, has_int64_operand, per_channel, scale, zero_points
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
_CONVOLUTIONS = "CONV_2D DEPTHWISE_CONV_2D"
_COMPARISONS = "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"
_BROADCASTING = f"ADD SUB MUL DIV SQUARED_DIFFERENCE MAXIMUM MINIMUM FLOOR_DIV FLOOR_MOD {_COMPARISONS}"
_SPACE_AND_BATCH = "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND"
_IN_FLOAT = "run it in float32"


def _has_zero_point(use: Use) -> bool:
    return any(map(zero_points, use.operator.present_inputs))


def _refusal(name: str, kinds: str, what: str, workaround: str | None, applies: Callable[[Use], object]) -> Rule:
    return fault(f"onert-micro-{name}", kinds, "refuses", what, workaround, applies)


def _wrong(name: str, kinds: str, what: str, workaround: str | None, applies: Callable[[Use], object]) -> Rule:
    """`what` is a whole predicate, such as "ignores the activation"."""
    verb, rest = what.split(maxsplit=1)
    return fault(f"onert-micro-{name}", kinds, "wrong results", rest, workaround, applies, verb)


def _departure(kinds: str, dtype: DType, what: str, applies: Callable[[Use], object] = lambda _: True) -> Rule:
    verb, rest = what.split(maxsplit=1)
    return Rule(kinds, "differs", rest, lambda u: u.x.dtype is dtype and applies(u), verb)


def _has_other_weights(use: Use) -> bool:
    allowed = (_F32, _I8) if (use.operator.kind, use.x.dtype) == ("FULLY_CONNECTED", _F32) else (use.x.dtype,)
    return use.weights in use.tensors and use.weights.dtype not in allowed


def _constant_outputs(target: Target, model: Network) -> Iterator[Finding]:
    if any(tensor.is_constant for tensor in model.main.outputs):
        message = f"{target.title} gives a null pointer for an output that is a constant; remove that output"
        yield Finding("error", "onert-micro-constant-output", "the model", message)


_REFUSALS = (
    _refusal(
        "operands",
        ANY_KIND,
        "more than 6 inputs or 5 outputs",
        "split the operator",
        lambda u: len(u.operator.inputs) > 6 or len(u.operator.outputs) > 5,
    ),
    _refusal("empty", ANY_KIND, "an output without elements", None, lambda u: 0 in u.y.shape),
    _refusal("rank", ANY_KIND, "a rank above 6", "reshape to a lower rank", lambda u: u.rank > 6),
    _refusal(
        "rank",
        "TRANSPOSE SLICE STRIDED_SLICE PAD BATCH_MATMUL",
        "a rank above 5",
        "reshape to a lower rank",
        lambda u: u.rank > 5,
    ),
    _refusal(
        "broadcast",
        _BROADCASTING,
        "broadcasting above rank 4",
        "reshape to rank 4",
        lambda u: u.broadcasts and u.rank > 4 and not (u.quantized and u.operator.kind in ("ADD", "MUL")),
    ),
    _refusal("broadcast", "LOGICAL_AND LOGICAL_OR", "broadcasting", None, lambda u: u.broadcasts),
    _refusal(
        "int64-indices",
        f"PAD GATHER GATHER_ND SLICE STRIDED_SLICE TRANSPOSE ARG_MAX ARG_MIN SPLIT_V {_REDUCTIONS} {_SPACE_AND_BATCH}",
        "int64 indices",
        "store them as int32",
        has_int64_operand,
    ),
    _refusal(
        "reshape-shape",
        "RESHAPE",
        "a shape that is not a constant input",
        "give the shape as a constant second input",
        lambda u: not u[1].is_constant,
    ),
    _refusal(
        "weights-type",
        f"{_CONVOLUTIONS} FULLY_CONNECTED TRANSPOSE_CONV SVDF",
        "{u.x.dtype} inputs with {u.weights.dtype} weights",
        None,
        _has_other_weights,
    ),
    _refusal(
        "fc-per-channel",
        "FULLY_CONNECTED",
        "per-channel weights for a quantized input",
        "quantize the weights per tensor",
        lambda u: u.quantized and per_channel(u.weights),
    ),
    _refusal(
        "conv-per-tensor",
        _CONVOLUTIONS,
        "quantized weights with a single scale",
        "repeat the scale for each output channel, of which there must be at least two",
        lambda u: u.quantized and not per_channel(u.weights),
    ),
    _refusal(
        "concatenation-activation",
        "CONCATENATION",
        "a fused activation",
        "make the activation an operator of its own",
        lambda u: u.option("fused_activation_function", "NONE") != "NONE",
    ),
    _refusal(
        "requantization",
        "CONCATENATION GATHER",
        "int8 inputs that are quantized unlike the output",
        None,
        lambda u: any(x.dtype is _I8 and x.quantization != u.y.quantization for x in u.tensors),
    ),
    _refusal(
        "negative-axis",
        "SPLIT SPLIT_V",
        "a negative axis",
        "count the axis from the front",
        lambda u: min(u.values(2 * (u.operator.kind == "SPLIT_V")), default=0) < 0,
    ),
    _refusal("reduce-axes", _REDUCTIONS, "more than two axes", "reduce two at a time", reductions.is_refused),
)
_WRONG_RESULTS = (
    _wrong(
        "logistic-int8",
        "LOGISTIC",
        "quantizes the output with the input's scale and zero point",
        _IN_FLOAT,
        lambda u: u.rescales,
    ),
    _wrong(
        "mul-zero-point",
        "MUL",
        "adds the inputs' zero points where it should subtract them",
        "quantize the inputs symmetrically",
        lambda u: u.quantized and _has_zero_point(u),
    ),
    _wrong(
        "relu-int8",
        "RELU LEAKY_RELU",
        "works on the quantized values, ignoring scale and zero point",
        "fuse the activation into the operator before it, or " + _IN_FLOAT,
        lambda u: u.quantized and (_has_zero_point(u) or u.rescales),
    ),
    _wrong(
        "relu-int8",
        "RELU6",
        "works on the quantized values, and caps them at the integer 6",
        "fuse the activation into the operator before it",
        lambda u: u.quantized and (_has_zero_point(u) or u.rescales or scale(u.x) != 1),
    ),
    _wrong(
        "mean-int8",
        "MEAN",
        "averages the quantized values over axes 1 and 2, and never rescales",
        "quantize the output like the input",
        lambda u: u.rescales and reductions.is_spatial_mean(u),
    ),
    _wrong(
        "mean-count",
        "MEAN",
        "counts the averaged values in an int8, which wraps at 128",
        _IN_FLOAT,
        reductions.count_wraps,
    ),
    _wrong(
        "mean-batch",
        "MEAN",
        "computes only the first sample of a mean over axes 1 and 2",
        "set keep_dims",
        reductions.drops_the_batch,
    ),
    _wrong(
        "negative-axis",
        _REDUCTIONS,
        "adds the number of axes to a negative axis, not the rank",
        "count the axes from the front",
        lambda u: reductions.has_negative_axis(u) and reductions.reduces_other_axes(u),
    ),
    _wrong(
        "reduce-axes",
        _REDUCTIONS,
        "mistakes which of these axes are repeated",
        "list at most two axes, once each and in ascending order",
        lambda u: not reductions.has_negative_axis(u) and reductions.reduces_other_axes(u),
    ),
    _wrong(
        "conv-dilation",
        _CONVOLUTIONS,
        "uses the height's dilation for the width too",
        _IN_FLOAT,
        lambda u: u.quantized and u.option("dilation_h_factor", 1) != u.option("dilation_w_factor", 1),
    ),
    _wrong("conv-groups", "CONV_2D", "ignores the groups", "use one CONV_2D for each group", is_grouped),
    _wrong(
        "fc-int16",
        "FULLY_CONNECTED",
        "reads int16 weights as int8, and accumulates in 32 bits",
        None,
        lambda u: u.x.dtype is u.weights.dtype is DType.INT16,
    ),
    _wrong(
        "split-v-sizes",
        "SPLIT_V",
        "gives every output the size of the first",
        "use one SLICE for each output",
        lambda u: any(y.shape != u.y.shape for y in u.operator.outputs),
    ),
    _wrong(
        "select-broadcast",
        "SELECT_V2",
        "does not broadcast",
        None,
        lambda u: any(x.type.size != u.y.type.size for x in u.tensors),
    ),
    _wrong("svdf-state", "SVDF", "zeroes the state before every run", None, lambda _: True),
)
_DEPARTURES = (
    _departure("TANH RSQRT SQUARED_DIFFERENCE", _I8, "computes in float and truncates, which can differ by 1 LSB"),
    _departure("PAD", _I8, "requantizes the copied values and truncates, which can differ by 1 LSB"),
    _departure(
        _REDUCTIONS,
        _I8,
        "reduces in float, which can differ by 1 LSB",
        lambda u: not (u.rescales and reductions.is_spatial_mean(u)),
    ),
    _departure(
        "LEAKY_RELU",
        _I8,
        "truncates the negative values, which can differ by 1 LSB",
        lambda u: not (_has_zero_point(u) or u.rescales),
    ),
    _departure(
        "FULLY_CONNECTED",
        _F32,
        "multiplies dequantized weights in float, where other runtimes quantize the input",
        lambda u: u.weights.dtype is _I8,
    ),
)

TARGET = Target(
    name="onert-micro",
    title="onert-micro",
    version="ONE e248efe47 of 2025-12-08",
    numerics=MICRO,
    formats=("circle", "tflite"),
    support=lambda: _SUPPORT,
    rules=(*_REFUSALS, *_WRONG_RESULTS, *_DEPARTURES),
    tensor_rules=embedded.TENSOR_RULES,
    model_rules=(embedded.misaligned_buffers, _constant_outputs),
    trusts_declared_shapes=True,
    takes_custom_kernels=False,
)


def refusal(operator: Operator) -> str | None:
    """Why onert-micro cannot run the operator, or None if it can."""
    if operator.kind not in _SUPPORT:
        return f"{TARGET.title} has no kernel for {operator.kind}"
    verdicts = kernel_verdicts(operator, replace(TARGET, rules=_REFUSALS))
    return next((message for severity, _, message in verdicts if severity == "error"), None)


def departures(operator: Operator) -> list[str]:
    """The known reasons for which onert-micro's result for the operator can differ from TFLite Micro's."""
    verdicts = replace(TARGET, rules=(*_WRONG_RESULTS, *_DEPARTURES)).rule_verdicts(operator)
    return [message for _, _, message in verdicts]
