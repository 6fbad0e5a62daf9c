"""What onert-micro's portable kernels run, and what they refuse."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from circletool.inference.findings import Finding
from circletool.ir import DType, Network, Operator
from circletool.numerics.runtimes import MICRO
from circletool.targets import embedded
from circletool.targets import onert_micro_reductions as reductions
from circletool.targets.faults import fault
from circletool.targets.kernels import kernel_verdicts
from circletool.targets.onert_micro_results import DEPARTURES, OVERRUNS, REDUCTIONS, WRONG_RESULTS
from circletool.targets.rules import ANY_KIND, COMPARISONS, CONVOLUTIONS, Rule, Use, has_int64_operand, per_channel
from circletool.targets.support import Support
from circletool.targets.target import Target

MAX_INPUTS, MAX_OUTPUTS = 6, 5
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
_RESULT_TYPES: dict[str, tuple[DType, ...]] = {
    **dict.fromkeys(("ARG_MAX", "ARG_MIN", "SHAPE"), (_I32,)),
    "CAST": (_I8, DType.INT16, _I32),
    "QUANTIZE": (_I8,),
    "SOFTMAX": (_F32, _I8),
}
_SUPPORT = {
    kind: Support(data_types=types, result_types=_RESULT_TYPES.get(kind, ()))
    for types, kinds in _KERNELS.items()
    for kind in kinds.split()
}
_BROADCASTING = f"ADD SUB MUL DIV SQUARED_DIFFERENCE MAXIMUM MINIMUM FLOOR_DIV FLOOR_MOD {COMPARISONS}"
_SPACE_AND_BATCH = "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND"


def _refusal(name: str, kinds: str, what: str, workaround: str | None, applies: Callable[[Use], object]) -> Rule:
    return fault(f"onert-micro-{name}", kinds, "refuses", what, workaround, applies)


def _has_other_weights(use: Use) -> bool:
    allowed = (_F32, _I8) if (use.operator.kind, use.x.dtype) == ("FULLY_CONNECTED", _F32) else (use.x.dtype,)
    return use.weights in use.tensors and use.weights.dtype not in allowed


def _has_refused_negative_axis(use: Use) -> bool:
    kind = use.operator.kind
    if kind == "PACK":
        # It is checked against the input's rank, which a scalar has as 1, and not against the output's.
        return bool(use.option("axis") < -max(len(use[0].shape), 1))
    axes = [use.option("axis")] if kind == "UNPACK" else use.values({"SPLIT": 0, "TRANSPOSE": 1, "SPLIT_V": 2}[kind])
    return min(axes, default=0) < 0


def constant_outputs(target: Target, model: Network) -> Iterator[Finding]:
    if any(tensor.is_constant for tensor in model.main.outputs):
        message = f"{target.title} gives a null pointer for an output that is a constant; remove that output"
        yield Finding("error", "onert-micro-constant-output", "the model", message)


_REFUSALS = (
    _refusal(
        "operands",
        ANY_KIND,
        f"more than {MAX_INPUTS} inputs or {MAX_OUTPUTS} outputs",
        "split the operator",
        lambda u: len(u.operator.inputs) > MAX_INPUTS or len(u.operator.outputs) > MAX_OUTPUTS,
    ),
    _refusal(
        "empty",
        ANY_KIND,
        "a tensor without elements",
        None,
        lambda u: any(0 in x.shape for x in ([u.y] if u.operator.kind == "FILL" else u.tensors)),
    ),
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
        f"PAD GATHER GATHER_ND SLICE STRIDED_SLICE TRANSPOSE ARG_MAX ARG_MIN SPLIT_V {REDUCTIONS} {_SPACE_AND_BATCH}",
        "int64 indices",
        "store them as int32",
        has_int64_operand,
    ),
    _refusal(
        "int16-indices", "GATHER GATHER_ND", "int16 indices", "store them as int32", lambda u: u[1].dtype is DType.INT16
    ),
    _refusal(
        "computed-axis",
        "EXPAND_DIMS SPLIT",
        "a non-constant axis",
        "make it a constant",
        lambda u: u.computed(int(u.operator.kind == "EXPAND_DIMS")),
    ),
    _refusal(
        "quantize-per-channel",
        "QUANTIZE DEQUANTIZE",
        "per-channel scales; with NDEBUG it uses the first for all",
        "quantize the tensor per tensor",
        lambda u: any(map(per_channel, u.tensors)),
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
        f"{CONVOLUTIONS} FULLY_CONNECTED TRANSPOSE_CONV SVDF",
        "{u.x.dtype} inputs with {u.weights.dtype} weights",
        None,
        _has_other_weights,
    ),
    _refusal("weights-type", "BATCH_MATMUL", "operands of two types", None, lambda u: u[0].dtype is not u[1].dtype),
    _refusal(
        "fc-per-channel",
        "FULLY_CONNECTED",
        "per-channel weights for a quantized input",
        "quantize the weights per tensor",
        lambda u: u.quantized and per_channel(u.weights),
    ),
    _refusal(
        "conv-per-tensor",
        CONVOLUTIONS,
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
        "PACK UNPACK SPLIT SPLIT_V TRANSPOSE",
        "this negative axis",
        "count the axis from the front",
        _has_refused_negative_axis,
    ),
    _refusal("reduce-axes", REDUCTIONS, "more than two axes", "reduce two at a time", reductions.is_refused),
)
TARGET = Target(
    name="onert-micro",
    title="onert-micro",
    version="ONE e248efe47 of 2025-12-08",
    numerics=MICRO,
    formats=("circle", "tflite"),
    support=lambda: _SUPPORT,
    rules=(*_REFUSALS, *WRONG_RESULTS, *DEPARTURES),
    tensor_rules=embedded.TENSOR_RULES,
    model_rules=(embedded.misaligned_buffers, embedded.buffers_outside, constant_outputs),
    inexactness="its int8 convolutions and FULLY_CONNECTED can differ by 1 LSB next to a rounding tie",
    trusts_declared_shapes=True,
    takes_custom_kernels=False,
)


def refusal(operator: Operator) -> str | None:
    """Why onert-micro cannot run the operator, or None if it can."""
    if operator.kind not in _SUPPORT:
        return f"{TARGET.title} has no kernel for {operator.kind}"
    verdicts = kernel_verdicts(operator, replace(TARGET, rules=(*_REFUSALS, *OVERRUNS)))
    return next((message for severity, _, message in verdicts if severity == "error"), None)


def departures(operator: Operator) -> list[str]:
    """The known reasons for which onert-micro's result for the operator can differ from TFLite Micro's."""
    verdicts = replace(TARGET, rules=(*WRONG_RESULTS, *DEPARTURES)).rule_verdicts(operator)
    return [message for _, _, message in verdicts]
