import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import circletool
from circletool import Quantization
from scripts.check_targets import disagreements
from scripts.probe_targets import observe
from tests.differential.compare import all_cases, draw_case
from tests.support.device import network
from tests.support.models import const, one_operator, quantized

X = np.linspace(-1, 1, 8, dtype=np.float32).reshape(2, 4)
IMAGE = np.arange(-16, 16, dtype=np.int8).reshape(1, 4, 4, 2)
NOISE = np.random.default_rng(0).integers(-128, 128, (2, 500), np.int8)
NEARLY = Quantization(1.0003 / 256, -128)
WEIGHTS = const(np.ones((3, 4), np.int8), Quantization(0.5))


def single(kind, *operands, **options):
    return one_operator(kind, *operands, format="tflite", **options)


def edited(case, edit):
    edit(case[0].main)
    return case


def ramp(*shape):
    return np.arange(1, np.prod(shape) + 1, dtype=np.float32).reshape(shape)


def convolution(kind="CONV_2D", taps=3, width=4, **options):
    return single(kind, ramp(1, 1, width, 1), const(ramp(1, 1, taps, 1)), const(ramp(1)), padding="SAME", **options)


def depthwise(multiplier):
    operands = ramp(1, 4, 4, 2), const(ramp(1, 3, 3, 4)), const(ramp(4))
    return single("DEPTHWISE_CONV_2D", *operands, depth_multiplier=multiplier)


def transposed(size, padding, stride=2, given=4):
    operands = [1, size, size, 1], const(ramp(1, 3, 3, 1)), ramp(1, given, given, 1), const(ramp(1))
    return single("TRANSPOSE_CONV", *operands, stride_h=stride, stride_w=stride, padding=padding)


def pool(kind, filter_width, stride_w=1):
    return single(kind, ramp(1, 1, 4, 1), filter_height=1, filter_width=filter_width, stride_w=stride_w, padding="SAME")


def reduced(kind, quantization, x=IMAGE, zero_point=0):
    return single(kind, quantized(x, 0.5, zero_point), [1], quantization=quantization)


def blockwise(kind, dtype, scales="float16"):
    b = circletool.Builder("tflite")
    fields = {"scales": b.constant(ramp(4, 2).astype(scales)), "zero_points": None, "block_size": 32}
    details = circletool.QuantizationDetails("BlockwiseQuantization", fields)
    table = b.constant(np.int8(ramp(4, 64) % 7), dtype, Quantization([], details=details))
    if kind == "EMBEDDING_LOOKUP":
        return b.build(b.embedding_lookup(b.input("x", (2,), "int32"), table, dtype="float32")), [np.int32([3, 1])]
    x = b.input("x", (4, 64))
    return b.build(x + b.dequantize(table) if kind == "DEQUANTIZE" else b.fully_connected(x, table)), [ramp(4, 64)]


def recurrent_both_ways(**options):
    b = circletool.Builder("tflite")
    weights = b.constant(np.int8([[1, 2], [3, -4]]), quantization=Quantization(0.5))
    cells = [x for side in "fb" for x in (weights, weights, np.float32([0, 1]), b.variable(side, (3, 2)))]
    options |= {"time_major": True, "merge_outputs": True, "fused_activation_function": "NONE"}
    y = b.operator("BIDIRECTIONAL_SEQUENCE_RNN", b.input("x", (1, 3, 2)), *cells, None, None, None, **options)
    return b.build(*y), [ramp(1, 3, 2)]


def lstm_with_weights_as_an_input():
    all_cases()
    _, model, (arrays, *_) = draw_case("UNIDIRECTIONAL_SEQUENCE_LSTM", "int8", 0)
    weights = model.main.operators[0].inputs[2]
    arrays.append(weights.values())
    weights.data = None
    model.main.inputs.append(weights)
    return circletool.load(model.to_bytes("tflite")), arrays


def decoded(axis):
    b = circletool.Builder("tflite")
    pruned = b.constant(np.uint8([0x80, 0, 0, 0])), b.constant(np.uint8([2, 1, 0, 0, 1, *[0] * 11, 7]))
    return b.build(*b.tflm_decode(*pruned, dtype="int8", shape=(2, 1), quantization=Quantization([0.5], [0], axis))), []


def verdicts(model, target):
    return [f"{f.severity} {f.code[7:]}" for f in circletool.verify(model, target) if f.code.startswith("target-")]


REFUSES, WRONG = ["error refuses"], ["error wrong"]
CASES = {
    "depth-multiplier": (lambda: depthwise(2), [], []),
    "no-depth-multiplier": (lambda: depthwise(0), WRONG, []),
    "other-depth-multiplier": (lambda: depthwise(1), WRONG, []),
    "maximum": (lambda: reduced("REDUCE_MAX", Quantization(0.5)), [], []),
    "rescaled-maximum": (lambda: reduced("REDUCE_MAX", Quantization(0.1)), REFUSES, REFUSES),
    "shifted-minimum": (lambda: reduced("REDUCE_MIN", Quantization(0.5, 1)), REFUSES, REFUSES),
    "int16-off-centre": (lambda: reduced("REDUCE_MIN", Quantization(0.5, 1), np.int16(IMAGE), 1), None, REFUSES),
    "transposed-odd": (lambda: transposed(7, "SAME"), [], []),
    "transposed-large": (lambda: transposed(9, "SAME"), [], REFUSES),
    "transposed-valid": (lambda: transposed(10, "VALID"), [], []),
    "transposed-small": (lambda: transposed(8, "VALID"), [], REFUSES),
    "transposed-stride": (lambda: transposed(2, "SAME", 2**15, 1), [], REFUSES),
    "longest-dilation": (lambda: convolution(dilation_w_factor=2**15 - 1), [], []),
    "long-dilation": (lambda: convolution(dilation_w_factor=40_000), [], REFUSES * 2),
    "wrapped-dilation": (lambda: convolution(dilation_w_factor=2**16 + 1), WRONG, REFUSES * 2),
    "long-stride": (lambda: convolution("DEPTHWISE_CONV_2D", stride_w=2**15), [], REFUSES),
    "long-stride-taken": (lambda: convolution(width=40_000, stride_w=2**15), WRONG, REFUSES),
    "long-padding": (lambda: convolution(taps=5, dilation_w_factor=2**14), WRONG, REFUSES),
    "longest-pool": (lambda: pool("MAX_POOL_2D", 2**16), [], []),
    "long-pool": (lambda: pool("AVERAGE_POOL_2D", 70_000), WRONG, REFUSES),
    "long-pool-stride": (lambda: pool("MAX_POOL_2D", 2, 70_000), [], []),
    "variable-with-data": (
        lambda: edited(single("ADD", X, const(X)), lambda g: setattr(g.operators[0].inputs[1], "is_variable", True)),
        [],
        REFUSES,
    ),
    "nearly-a-probability": (lambda: single("SOFTMAX", quantized(IMAGE, 0.1), quantization=NEARLY), REFUSES, []),
    "nearly-a-sigmoid": (lambda: single("LOGISTIC", quantized(IMAGE, 0.1), quantization=NEARLY), [], REFUSES),
    "rescaled-expansion": (
        lambda: edited(
            single("EXPAND_DIMS", quantized(IMAGE, 0.1), [0]), lambda g: setattr(g.outputs[0], "quantization", NEARLY)
        ),
        [],
        REFUSES,
    ),
    "offset": (lambda: single("STRIDED_SLICE", X, [0, 1], [2, 2], [1, 1], offset=True), REFUSES, []),
    "offset-from-zero": (lambda: single("STRIDED_SLICE", X, [0, 0], [2, 2], [1, 1], offset=True), [], []),
    "plain-int16-relu": (
        lambda: single("ADD", np.int16(IMAGE), np.int16(IMAGE), fused_activation_function="RELU6"),
        REFUSES,
        [],
    ),
    "non-constant-bias": (
        lambda: single(
            "FULLY_CONNECTED",
            quantized(np.int8(X), 0.5),
            WEIGHTS,
            quantized(np.int32([1, 2, 3]), 0.25),
            quantization=Quantization(1),
        ),
        [],
        [],
    ),
    "blockwise-weights": (lambda: blockwise("FULLY_CONNECTED", "int4"), None, REFUSES),
    "blockwise-dequantized": (lambda: blockwise("DEQUANTIZE", "int8"), WRONG, REFUSES),
    "blockwise-table": (lambda: blockwise("EMBEDDING_LOOKUP", "int4"), None, []),
    "blockwise-int8-table": (lambda: blockwise("EMBEDDING_LOOKUP", "int8"), WRONG, REFUSES),
    "blockwise-float32-scales": (lambda: blockwise("EMBEDDING_LOOKUP", "int4", "float32"), None, WRONG),
    "merged-hybrid": (recurrent_both_ways, None, ["error aborts"]),
    "merged-asymmetric": (lambda: recurrent_both_ways(asymmetric_quantize_inputs=True), None, []),
    "non-constant-lstm-weights": (lstm_with_weights_as_an_input, [], ["error aborts"]),
    "non-constant-padding": (
        lambda: single(
            "SPACE_TO_BATCH_ND", quantized(IMAGE, 0.1, 9), [2, 2], np.int32([[1, 1], [0, 0]]), shape=(4, 3, 2, 2)
        ),
        WRONG,
        [],
    ),
    "decoded": (lambda: decoded(0), [], None),
    "decoded-along-an-axis": (lambda: decoded(1), REFUSES, None),
    "fine": (lambda: single("ADD", X, X), [], []),
    "no-kernel": (lambda: single("GELU", X), ["error operator"], []),
    "no-type": (lambda: single("GATHER", X.astype(np.int64), [0]), ["error type"], []),
    "no-index-type": (lambda: single("GATHER", X, const(np.int64([0]))), ["error type"], []),
    "hybrid": (lambda: single("FULLY_CONNECTED", X, WEIGHTS), ["error hybrid"], []),
    "run-time-operand": (lambda: single("TRANSPOSE", X, np.int32([1, 0]), shape=(4, 2)), ["error refuses"], []),
    "too-many-inputs": (lambda: single("CONCATENATION", *[X] * 11, axis=0), ["error refuses"], []),
    "wrong-results": (
        lambda: single("GREATER", quantized(np.int16(X * 99), 0.5), quantized(np.int16(X * -99), 0.5)),
        ["error wrong"],
        None,
    ),
    "large-scale": (
        lambda: single("LESS", quantized(NOISE[0], 2), quantized(NOISE[1], 3)),
        ["error aborts"],
        ["error wrong"],
    ),
    "long-softmax": (
        lambda: single("SOFTMAX", quantized(np.zeros((1, 600), np.int8), 0.1)),
        ["warning aborts"],
        ["warning aborts"],
    ),
    "new-version": (
        lambda: edited(single("ABS", X), lambda g: setattr(g.operators[0], "version", 99)),
        [],
        ["error version"],
    ),
    "stale-shape": (
        lambda: edited(single("ABS", X), lambda g: setattr(g.outputs[0], "shape", (1, 4))),
        ["error shape"],
        [],
    ),
    "hybrid-batches": (
        lambda: single("BATCH_MATMUL", ramp(2, 2, 2, 4), const(IMAGE.reshape(2, 2, 4, 2), Quantization(0.5))),
        ["error hybrid"],
        WRONG,
    ),
    "negative-size": (
        lambda: edited(single("ABS", X), lambda g: setattr(g.inputs[0], "shape", (-1, 4))),
        ["error shape"],
        REFUSES,
    ),
    "builtin-with-custom-options": (
        lambda: edited(single("ABS", X), lambda g: setattr(g.operators[0], "custom_options", b"abc")),
        REFUSES,
        [],
    ),
    "custom": (
        lambda: edited(single("ABS", X), lambda g: setattr(g.operators[0], "kind", "CUSTOM:mine")),
        ["error operator"],
        ["error operator"],
    ),
}
ROWS = [
    pytest.param(make, target, wanted, id=f"{name}-{target}")
    for name, (make, *both) in CASES.items()
    for target, wanted in zip(("micro", "litert"), both, strict=True)
    if wanted is not None
]


@pytest.mark.parametrize(("make", "target", "wanted"), ROWS)
def test_verdicts(make, target, wanted):
    assert verdicts(make()[0], target) == wanted


@pytest.mark.oracle
@pytest.mark.parametrize(("make", "target", "wanted"), ROWS)
def test_the_wheels_bear_the_verdicts_out(make, target, wanted):
    model, arrays = make()
    assert observe(target, model, [arrays])[0] in (("refuses", "wrong") if wanted else ("runs",))


@pytest.mark.parametrize(
    ("case", "wanted"),
    [
        (single("ADD", X, X), []),
        (single("GELU", X), ["error operator"]),
        (single("ABS", quantized(IMAGE, 0.5), quantization=Quantization(0.5)), ["error refuses"]),
        (single("TANH", quantized(IMAGE, 0.5)), ["warning differs"]),
    ],
)
def test_onert_micro(case, wanted):
    assert verdicts(case[0], "onert-micro") == wanted


def test_formats():
    circle = circletool.load(network().to_bytes("circle"))
    assert (verdicts(circle, "micro"), verdicts(circle, "litert")) == (["warning format"], ["error format"])


def test_another_schema_version():
    model = network()
    model.extras["version"] = 2
    assert (verdicts(model, "micro"), verdicts(model, "litert")) == ([], ["error format"])


def test_stale_dimensions_with_the_right_size():
    model, _ = edited(single("ABS", X), lambda g: setattr(g.outputs[0], "shape", (4, 2)))
    assert (verdicts(model, "micro"), verdicts(model, "litert")) == (["warning shape"], [])


def test_only_arm_boards_can_drive_an_ethos_u():
    model, _ = edited(single("ABS", X), lambda g: setattr(g.operators[0], "kind", "CUSTOM:ethos-u"))
    assert verdicts(model, "cmsis-nn-mve") == ["warning build"]
    assert verdicts(model, "esp-nn") == verdicts(model, "micro") == ["error operator"]
    assert circletool.verify(model, "micro")[-1].message.endswith("micro-32, cmsis-nn-dsp, cmsis-nn-mve")


def test_dynamic_axes():
    builder = circletool.Builder("tflite")
    model = builder.build(builder.abs(builder.input("x", (None, 2))))
    assert (verdicts(model, "micro"), verdicts(model, "litert")) == (["warning shape"], [])


@pytest.mark.parametrize(("offset", "wanted"), [(0, []), (4, []), (8, []), (2, ["warning alignment"])])
def test_only_a_buffer_of_misaligned_elements_matters(offset, wanted):
    model, _ = single("FULLY_CONNECTED", quantized(np.int8(X), 0.5), WEIGHTS, [1, 2, 3], quantization=Quantization(1))
    for tensor in model.main.operators[0].inputs[1:]:
        tensor.data = np.frombuffer(bytes(offset) + tensor.data.tobytes(), np.uint8, offset=offset)
    assert verdicts(model, "micro") == wanted


def test_buffers_after_the_flatbuffer(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("circletool.formats.circle.binary.MOST_INLINE_BYTES", 0)
        outside = circletool.load(network().to_bytes())
    assert (verdicts(outside, "micro"), verdicts(outside, "litert")) == (WRONG, [])
    assert verdicts(circletool.load(outside.to_bytes()), "micro") == []


def test_scales_on_an_axis_that_a_bias_lacks():
    model = network()
    model.main.operators[0].inputs[2].quantization.axis = 3
    assert (verdicts(model, "micro"), verdicts(model, "litert")) == ([], ["error refuses"])


def test_an_unknown_target():
    with pytest.raises(circletool.InputError, match="micro, litert, onert-micro"):
        circletool.verify(network(), "cortex")


@pytest.mark.corpus
@pytest.mark.oracle
def test_verdicts_and_heads_across_the_corpus(shared):
    script = Path(__file__).parents[2] / "scripts/check_targets.py"
    finished = subprocess.run([sys.executable, script, "--corpus", shared / "corpus"], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr


def unusual_models():
    """Scales, zero points and operands that converters avoid, so that random models lack them."""
    rng, usual = np.random.default_rng(0), Quantization(0.05)

    def data(dtype, scale=0.05, zero_point=0, shape=(1, 6, 6, 4)):
        return quantized(rng.integers(0 if dtype == "uint8" else -100, 100, shape).astype(dtype), scale, zero_point)

    def weights(shape, scale=0.01, zero_point=0, axis=0):
        return const(rng.integers(-9, 9, shape, np.int8), Quantization(scale, zero_point, axis))

    real, bias = rng.normal(size=(1, 6, 6, 4)).astype(np.float32), const(np.zeros(4, np.float32))
    for dtype in ("int8", "uint8", "int16"):
        for kind in ("SOFTMAX", "LOGISTIC", "TANH", "LOG_SOFTMAX", "RELU6"):
            yield kind, [data(dtype)], {"quantization": Quantization(0.003)}
        for kind in ("MAX_POOL_2D", "AVERAGE_POOL_2D"):
            yield kind, [data(dtype)], {"quantization": Quantization(0.03), "filter_height": 2, "filter_width": 2}
        yield "CONCATENATION", [data(dtype), data(dtype, 0.1)], {"quantization": usual, "axis": 0}
        for kind in ("ADD", "SUB"):
            yield kind, [data(dtype, 1), data(dtype, 1)], {"quantization": Quantization(1.1e-6)}
            yield kind, [np.ones(3, dtype)] * 2, {}
    for kind in ("ADD", "SUB", "MUL"):
        yield kind, [data("int16", zero_point=3), data("int16")], {"quantization": usual}
    for kind in ("SOFTMAX", "LOGISTIC", "TANH"):
        yield kind, [data("int16", zero_point=3)], {}
    yield (
        "ADD",
        [data("int16", 0.5), data("int16", 0.5, shape=(4,))],
        {"quantization": Quantization(0.5), "pot_scale_int16": True},
    )
    for scale in (5e-4, 0.5):
        sums = const(np.int32([1, 2, 3, 4]), Quantization(scale))
        yield "FULLY_CONNECTED", [data("int8"), weights((4, 4)), sums], {"quantization": usual}
        yield "CONV_2D", [data("int8"), weights((4, 1, 1, 4), zero_point=2), sums], {"quantization": usual}
    yield "DEPTHWISE_CONV_2D", [real, weights((1, 2, 2, 4), axis=3), bias], {}
    yield "CONV_2D", [real, weights((4, 1, 1, 2)), bias], {}
    for kind in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
        yield kind, [real, np.int32([3, 3])], {"shape": (1, 3, 3, 4)}
    yield "EXPAND_DIMS", [X, np.int32([0])], {"shape": (1, 2, 4)}
    yield "CUMSUM", [X, np.array(0, np.int32)], {"shape": (2, 4)}


@pytest.mark.oracle
def test_verdicts_on_unusual_models():
    wrong, counts = [], Counter()
    for kind, operands, options in unusual_models():
        try:
            model, arrays = single(kind, *operands, **options)
        except circletool.CircletoolError:
            continue
        found = disagreements(model, [arrays], ("micro", "litert"), counts, lucky=True)
        wrong += [f"{kind} {model.main.inputs[0].dtype}: {text}" for text in found]
    assert wrong == []
    assert counts["micro refuses"] + counts["litert refuses"] > 30
