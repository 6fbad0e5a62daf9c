"""TFLite Micro's reference kernels, as its wheel behaves."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from circletool.formats.circle.arena import NO_FIXED_SIZE
from circletool.formats.circle.conversion import inexpressible
from circletool.formats.flatbuffer import load_schema
from circletool.inference.findings import Finding
from circletool.ir import DType, Network
from circletool.numerics.runtimes import MICRO
from circletool.ops.custom_options import decode_custom_options
from circletool.targets import calls, embedded, scales, signal
from circletool.targets.arena import builds
from circletool.targets.rules import (
    ANY_KIND,
    COMMON,
    LSTM,
    Rule,
    TensorRule,
    Use,
    has_int64_operand,
    most_axes,
    per_channel,
)
from circletool.targets.support import support_of
from circletool.targets.target import Target
from circletool.targets.windows import WINDOWED, misplaces_taps

_DETECTION = "CUSTOM:TFLite_Detection_PostProcess"


def _computed(kinds: str, what: str, *positions: int) -> Rule:
    return Rule(kinds, "refuses", f"{what} computed at run time", lambda use: use.computed(*positions))


def _overruns_detections(use: Use) -> bool:
    counts = ("max_classes_per_detection", "num_classes")
    options = decode_custom_options(use.operator.custom_options, (*counts, "use_regular_nms"))
    return all(options.get(name, 1) > 1 for name in counts) and not options.get("use_regular_nms")


def _needs_offset(use: Use) -> bool:
    """The kernel ignores the option, and then checks the result's shape."""
    if not use.option("offset"):
        return False
    without = Use(replace(use.operator, options=use.operator.options | {"offset": False})).primitive
    return without is None or without.result.shape != use.y.shape


def _decodes_along_an_axis_without_channels(use: Use) -> bool:
    """Huffman's method, which is 1 in the ancillary data's first byte, does not look at the quantization."""
    return any(
        y.quantization and y.quantization.axis and not per_channel(y) and use.values(2 * index + 1)[:1] != [1]
        for index, y in enumerate(use.operator.outputs)
    )


def _circle_read_as_tflite(target: Target, model: Network) -> Iterator[Finding]:
    if model.format != "circle":
        return
    if lacking := inexpressible(model, load_schema("tflite")):
        message = f"{target.title} reads the file as tflite, which has no {'; '.join(lacking)}"
        yield Finding("error", "target-format", "the model", message)
    else:
        message = f"{target.title} loads circle, but programs that check the version do not; convert it"
        yield Finding("warning", "target-format", "the model", message)


_RULES = (
    *COMMON,
    *scales.MICRO,
    *signal.RULES,
    Rule("ADD", "refuses", "8- and 16-bit integers without a scale", lambda u: u.quantized and not u.y.quantization),
    Rule(
        ANY_KIND,
        "refuses",
        "a builtin operator with custom options",
        lambda u: u.operator.custom_options and not u.operator.kind.startswith("CUSTOM:"),
    ),
    Rule("GATHER DEQUANTIZE", "refuses", "int4 data", lambda u: u.x.dtype is DType.INT4),
    Rule(
        "DEPTHWISE_CONV_2D",
        "wrong results",
        "a depth_multiplier that contradicts the shapes",
        lambda u: tuple(depth * u.option("depth_multiplier") for depth in u.x.shape[3:]) != u.weights.shape[3:],
    ),
    Rule(WINDOWED, "wrong results", "a stride, dilation or padding above 32,767", misplaces_taps),
    _computed("BROADCAST_TO RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", "a shape", 1),
    _computed("FILL", "a shape", 0),
    _computed("PAD PADV2", "paddings", 1),
    _computed("SPLIT", "an axis", 0),
    _computed("SPLIT_V", "an axis", 2),
    _computed("EXPAND_DIMS", "an axis", 1),
    _computed("STRIDED_SLICE", "bounds", 1, 2, 3),
    _computed("TRANSPOSE", "a permutation", 1),
    Rule(
        "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND PAD PADV2 STRIDED_SLICE TRANSPOSE",
        "wrong results",
        "int64 indices, which it reads as int32",
        has_int64_operand,
    ),
    most_axes("PRELU STRIDED_SLICE L2_NORMALIZATION", 4),
    most_axes("BROADCAST_TO SLICE TRANSPOSE", 5),
    most_axes("CONCATENATION", 6),
    Rule("CONCATENATION", "refuses", "more than 10 inputs", lambda u: u.has(10)),
    Rule("STRIDED_SLICE", "refuses", "the option offset", _needs_offset),
    Rule(
        _DETECTION, "wrong results", "several classes for each detection, without use_regular_nms", _overruns_detections
    ),
    Rule(_DETECTION, "refuses", "quantized inputs", lambda u: not u.x.dtype.is_float),
    Rule(
        "CUSTOM:TFLM_DECODE",
        "refuses",
        "a result with one scale whose quantized_dimension is not 0",
        _decodes_along_an_axis_without_channels,
    ),
    Rule("TRANSPOSE", "refuses", "negative axes", lambda u: min(u.values(1), default=0) < 0),
    Rule(
        "STRIDED_SLICE",
        "refuses",
        "an ellipsis or a new axis",
        lambda u: u.option("ellipsis_mask") or u.option("new_axis_mask"),
    ),
    Rule("SLICE", "wrong results", "a start and a size of different types", lambda u: u[1].dtype is not u[2].dtype),
    Rule(
        "SPACE_TO_BATCH_ND",
        "wrong results",
        "padding, whose value it never sets",
        lambda u: any(u.values(2)) or (u.computed(2) and u.y.type.size > u.x.type.size),
    ),
    Rule(
        "RELU6",
        "differs",
        "a result that is quantized unlike the input: it copies the quantized values",
        lambda u: u.rescales,
    ),
    Rule("QUANTIZE", "refuses", "a scale for each channel", lambda u: per_channel(u.y)),
    Rule("DEQUANTIZE", "wrong results", "a scale for each channel", lambda u: per_channel(u.x)),
    Rule("EMBEDDING_LOOKUP", "wrong results", "a scale for each row", lambda u: per_channel(u[1])),
    Rule(
        "FULLY_CONNECTED",
        "refuses",
        "int4 weights with a scale for each channel",
        lambda u: u.weights.dtype is DType.INT4 and per_channel(u.weights),
    ),
    Rule(
        "MUL",
        "wrong results",
        "8- and 16-bit integers without a scale",
        lambda u: u.quantized and not u.y.quantization,
    ),
    Rule("SVDF", "aborts", "floats without a bias", lambda u: u.x.dtype.is_float and not u.has(3)),
    Rule(
        LSTM,
        "refuses",
        "peepholes, projection and layer normalization",
        lambda u: u.has(9, 10, 11, 16, 17, 20, 21, 22, 23),
    ),
    Rule(LSTM, "refuses", "diagonal recurrent weights", lambda u: u.option("diagonal_recurrent_tensors")),
    Rule(LSTM, "refuses", "an LSTM without an input gate", lambda u: not u.has(1)),
    Rule(LSTM, "wrong results", "any activation but TANH", lambda u: u.option("fused_activation_function") != "TANH"),
    Rule(
        ANY_KIND,
        "refuses",
        "intermediate tensors that have elements",
        lambda u: any(x.type.size for x in u.operator.intermediates),
    ),
    Rule(
        ANY_KIND,
        "refuses",
        "a result whose declared shape is empty or unknown",
        lambda u: any(min(x.shape, default=1) <= 0 and x.shape != (0,) for x in u.operator.outputs),
        code="target-shape",
    ),
)

TARGET = Target(
    name="micro",
    title="TFLite Micro",
    version="tflite-micro 0.dev20261023182759",
    numerics=MICRO,
    formats=("tflite", "circle"),
    support=partial(support_of, "micro"),
    rules=_RULES,
    tensor_rules=(
        *embedded.TENSOR_RULES,
        TensorRule("error", "target-type", "has no {t.dtype} tensors", lambda t: t.dtype in NO_FIXED_SIZE),
    ),
    model_rules=(
        _circle_read_as_tflite,
        embedded.misaligned_buffers,
        embedded.buffers_outside,
        calls.copies_of_declared_sizes,
    ),
    trusts_declared_shapes=True,
    runs_hybrid=False,
    decompresses=True,
    memory=(builds.WHEEL,),
)
