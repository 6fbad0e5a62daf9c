"""LiteRT's reference kernels, as its wheel behaves."""

from collections.abc import Iterator
from functools import partial
from itertools import takewhile

from circletool.inference.findings import Finding, Places
from circletool.ir import DType, Network, Tensor
from circletool.numerics.runtimes import LITERT
from circletool.targets import calls, scales
from circletool.targets.rules import (
    COMMON,
    CONVOLUTIONS,
    Rule,
    TensorRule,
    Use,
    has_int64_operand,
    has_negative_size,
    is_blockwise,
    is_power_of_two,
    per_channel,
    scale,
)
from circletool.targets.support import support_of
from circletool.targets.target import Target
from circletool.targets.windows import WINDOWED, has_inconsistent_output, has_long_padding, has_long_strides

_WEIGHTED = "CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV FULLY_CONNECTED"


def _is_hybrid(use: Use) -> bool:
    return use.x.dtype.is_float and use[1].dtype.is_integer


def _lacks_block_shape(tensor: Tensor) -> bool:
    """Blocks that have only a block_size take older kernels, which cover few cases."""
    details = tensor.quantization and tensor.quantization.details
    return is_blockwise(tensor) and not (details and details.fields.get("block_shape"))


def _misreads_block_scales(use: Use) -> bool:
    quantization = use[1].quantization
    scales = quantization.details.fields.get("scales") if quantization and quantization.details else None
    return _lacks_block_shape(use[1]) and bool(scales and scales.dtype is not DType.FLOAT16)


def _has_empty_ellipsis(use: Use) -> bool:
    entries = use[1].type.size - int(use.option("new_axis_mask")).bit_count()
    return bool(use.option("ellipsis_mask") and entries > len(use.x.shape))


def _has_unusual_cell(use: Use) -> bool:
    return use[19].dtype is DType.INT16 and not (is_power_of_two(use[19]) and 2**-15.5 < scale(use[19]) < 2**-8.5)


def _prepares_from_missing_weights(use: Use) -> bool:
    """With layer normalization, the gates' biases are added only later."""
    biases = () if use.has(21) else range(12, 16)
    return use.x.dtype is DType.INT8 and use.computed(*range(1, 9), *biases, 16, 17)


def _crashes_on_merged_outputs(use: Use) -> bool:
    is_merged = use.option("time_major") and use.option("merge_outputs") and use.x.shape[1:2] > (1,)
    return bool(_is_hybrid(use) and is_merged and not use.option("asymmetric_quantize_inputs"))


def _has_unpaired_scales(tensor: Tensor) -> bool:
    quantization = tensor.quantization
    return bool(quantization and quantization.scales.size != quantization.zero_points.size and not quantization.details)


def _has_misplaced_scales(tensor: Tensor) -> bool:
    quantization = tensor.quantization
    if not quantization or not quantization.per_channel or _has_unpaired_scales(tensor):
        return False
    return tensor.shape[max(quantization.axis, 0) :][:1] != (quantization.scales.size,)


def _reads_before_assignment(target: Target, model: Network) -> Iterator[Finding]:
    """Up to the first call of a subgraph, which may assign anything. So may another signature."""
    if len(model.signatures) > 1:
        return
    variables: dict[Tensor, object] = {}
    assigned = set()
    for index, operator in enumerate(takewhile(lambda operator: not operator.callees, model.main.operators)):
        use = Use(operator)
        if operator.kind == "VAR_HANDLE":
            variables[use.y] = use.option("container", ""), use.option("shared_name", "")
        elif operator.kind == "ASSIGN_VARIABLE":
            assigned.add(variables.get(use.x))
        elif operator.kind == "READ_VARIABLE" and use.x in variables and variables[use.x] not in assigned:
            message = f"{target.title} refuses to read a variable before it is assigned"
            yield Places(model, model.main).operator("error", "target-refuses", index, message)


def _schema_version(target: Target, model: Network) -> Iterator[Finding]:
    if model.format == "tflite" and "version" in model.extras:
        message = f"{target.title} refuses the schema version {model.extras['version']}; it must be 3"
        yield Finding("error", "target-format", "the model", message)


_RULES = (
    *COMMON,
    *scales.LITERT,
    Rule(f"{CONVOLUTIONS} TRANSPOSE_CONV", "refuses", "a stride or dilation above 32,767", has_long_strides),
    Rule(WINDOWED, "refuses", "padding above 32,767", has_long_padding),
    Rule(
        "TRANSPOSE_CONV",
        "refuses",
        "a result whose size does not convolve back to the input's",
        has_inconsistent_output,
    ),
    Rule(
        "CONV_2D",
        "wrong results",
        "a float input with uint8 weights that have a scale for each channel",
        lambda u: _is_hybrid(u) and u.weights.dtype is DType.UINT8 and per_channel(u.weights),
    ),
    Rule("TRANSPOSE", "wrong results", "a scalar", lambda u: not u.x.shape),
    Rule(
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        "wrong results",
        "merged outputs of a batch that is not time_major",
        lambda u: u.option("merge_outputs") and not u.option("time_major") and u.x.shape[:1] > (1,),
    ),
    Rule(
        "DILATE",
        "refuses",
        "spreading an empty axis",
        lambda u: any(n == 0 and d > 1 for n, d in zip(u.x.shape, u.values(1), strict=False)),
    ),
    Rule(
        "SEGMENT_SUM",
        "refuses",
        "segment ids with gaps",
        lambda u: len(set(u.values(1))) <= max(u.values(1), default=-1),
    ),
    Rule(
        _WEIGHTED,
        "refuses",
        "uint8 weights with a scale for each channel",
        lambda u: u.quantized and u.weights.dtype is DType.UINT8 and per_channel(u.weights),
    ),
    Rule(
        "FULLY_CONNECTED DEQUANTIZE",
        "refuses",
        "blockwise quantization without a block_shape, in its reference kernel",
        lambda u: any(map(_lacks_block_shape, u.tensors)),
    ),
    Rule(
        "EMBEDDING_LOOKUP",
        "refuses",
        "a blockwise table that is not int4 or int2",
        lambda u: _lacks_block_shape(u[1]) and u[1].dtype not in (DType.INT4, DType.INT2),
    ),
    Rule("EMBEDDING_LOOKUP", "wrong results", "block scales that are not float16", _misreads_block_scales),
    Rule(_WEIGHTED, "refuses", "uint4 weights", lambda u: u.weights.dtype is DType.UINT4),
    Rule(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        "refuses",
        "integers without five intermediate tensors",
        lambda u: u.quantized and len(u.operator.intermediates) != 5,
    ),
    Rule("CONV_2D", "refuses", "a convolution without a bias", lambda u: not u.has(2)),
    Rule(
        "DEPTHWISE_CONV_2D",
        "refuses",
        "a float input with weights that have one scale",
        lambda u: _is_hybrid(u) and not per_channel(u.weights) and u.weights.shape[-1:] != (1,),
    ),
    Rule(
        "CONV_2D",
        "refuses",
        "a float input in groups with weights that have one scale",
        lambda u: _is_hybrid(u) and not per_channel(u.weights) and u.x.shape[-1:] != u.weights.shape[-1:],
    ),
    Rule(
        "BATCH_MATMUL",
        "wrong results",
        "a float input with integer weights above 3 axes",
        lambda u: _is_hybrid(u) and u.rank > 3,
    ),
    Rule(
        "ADD",
        "aborts",
        "broadcasting int16 with power-of-two scales",
        lambda u: scales.adds_by_shifting(u) and u.broadcasts,
    ),
    Rule(
        "AVERAGE_POOL_2D MAX_POOL_2D",
        "differs",
        "a result that is quantized unlike the input: it does not rescale",
        lambda u: u.rescales,
    ),
    Rule(
        "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE",
        "wrong results",
        "int64 indices, which it reads as int32",
        has_int64_operand,
    ),
    Rule("STRIDED_SLICE", "wrong results", "an ellipsis that stands for no axis", _has_empty_ellipsis),
    Rule(
        "LOCAL_RESPONSE_NORMALIZATION",
        "differs",
        "a short window: its reference kernel drops the last channel",
        lambda u: (u.option("radius"),) < u.x.shape[-1:],
    ),
    Rule(
        "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM",
        "wrong results",
        "a cell whose scale is no power of two from 2^-15 to 2^-9",
        _has_unusual_cell,
    ),
    Rule(
        "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM",
        "aborts",
        "integers with non-constant weights or biases, which it reads in Prepare",
        _prepares_from_missing_weights,
    ),
    Rule("SVDF", "wrong results", "an int8 state", lambda u: u[4].dtype is DType.INT8),
    Rule(
        "SVDF",
        "refuses",
        "integers with any activation but RELU",
        lambda u: u.quantized and u.option("fused_activation_function") != "RELU",
    ),
    Rule(
        "BIDIRECTIONAL_SEQUENCE_RNN",
        "wrong results",
        "integer weights with time_major",
        lambda u: _is_hybrid(u) and u.option("time_major") and (u.x.shape[:1] > (1,) or u.has(10)),
    ),
    Rule(
        "BIDIRECTIONAL_SEQUENCE_RNN",
        "aborts",
        "integer weights and symmetric inputs with merged outputs of a batch that is time_major",
        _crashes_on_merged_outputs,
    ),
    Rule(
        "BIDIRECTIONAL_SEQUENCE_RNN",
        "wrong results",
        "an auxiliary input without weights or time_major",
        lambda u: u.has(9) and not (u.has(10) or u.option("time_major")),
    ),
)

_TENSOR_RULES = (
    TensorRule("error", "target-refuses", "refuses a negative size outside the shape signature", has_negative_size),
    TensorRule(
        "error",
        "target-refuses",
        "refuses a variable that has stored values",
        lambda t: t.is_variable and t.data is not None and t.data.size,
    ),
    TensorRule("error", "target-refuses", "refuses unequal numbers of scales and zero points", _has_unpaired_scales),
    TensorRule(
        "error", "target-refuses", "refuses scales that do not match quantized_dimension", _has_misplaced_scales
    ),
)

TARGET = Target(
    name="litert",
    title="LiteRT",
    version="ai-edge-litert 2.4.1",
    numerics=LITERT,
    formats=("tflite",),
    support=partial(support_of, "litert"),
    rules=_RULES,
    tensor_rules=_TENSOR_RULES,
    model_rules=(_schema_version, _reads_before_assignment, calls.shared_buffers, calls.variables_reset),
)
