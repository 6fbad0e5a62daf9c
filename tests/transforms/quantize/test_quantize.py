import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import circletool
from circletool import Builder, CircletoolWarning, InputError, Interpreter, Quantization, UnsupportedError, quantize
from tests.differential.compare import all_cases, draw_case
from tests.support.float_networks import (
    ANY_RUNTIME,
    NETWORKS,
    SAMPLES,
    SHAPE,
    kinds,
    network,
    normal,
    real_outputs,
    worst_error,
)
from tests.support.oracles import run_oracle

ROOT = Path(__file__).parents[3]


@ANY_RUNTIME
@pytest.mark.parametrize("scheme", ["int8", "int16x8", "uint8"])
@pytest.mark.parametrize("name", NETWORKS)
def test_results_stay_near_the_float_models(name, scheme):
    model = network(NETWORKS[name])
    before = model.to_bytes()
    quantized = quantize(model, SAMPLES, scheme, float_io=True)
    assert [x.dtype for x in quantized.main.tensors].count("float32") == 2
    assert worst_error(model, quantized) < 0.03
    assert model.to_bytes() == before


@pytest.mark.oracle
@pytest.mark.parametrize("oracle", ["micro", "litert"])
@pytest.mark.parametrize("scheme", ["int8", "int16x8"])
@pytest.mark.parametrize("name", NETWORKS)
def test_the_runtimes_give_our_exact_outputs(name, scheme, oracle):
    model = quantize(network(NETWORKS[name]), SAMPLES, scheme)
    dtype = model.main.inputs[0].dtype
    x = np.random.default_rng(0).integers(*dtype.bounds, SHAPE, dtype.numpy)
    np.testing.assert_array_equal(run_oracle(oracle, model, [x])[0], Interpreter(model, oracle).run(x), strict=True)


@ANY_RUNTIME
@pytest.mark.oracle
@pytest.mark.parametrize("per_channel", [False, True])
def test_onert_runs_uint8(per_channel):
    model = quantize(network(NETWORKS["convolutions"]), SAMPLES, "uint8", per_channel=per_channel, float_io=True)
    step = model.main.operators[-1].inputs[0].quantization.scale
    ((got,),) = run_oracle("onert", model, [SAMPLES[0]])
    np.testing.assert_allclose(got, Interpreter(model).run(SAMPLES[0])[0], atol=1.01 * step)


@pytest.mark.parametrize(
    ("scheme", "x", "weights", "stored"),
    [
        ("int8", Quantization(4 / 255, -64), Quantization([2 / 127, 4 / 127]), [[32, -127], [127, 32]]),
        ("int16x8", Quantization(3 / 32767), Quantization([2 / 127, 4 / 127]), [[32, -127], [127, 32]]),
        ("uint8", Quantization(4 / 255, 64), Quantization([2.5 / 255, 4 / 255], [204, 0]), [[255, 0], [255, 64]]),
    ],
)
def test_scales_cover_the_ranges(scheme, x, weights, stored):
    b = Builder()
    model = b.build(b.fully_connected(b.input("x", (1, 2)), [[0.5, -2], [4, 1]], [1, 1]))
    inputs = quantize(model, [[[-1.0, 0]], [[2.0, 3]]], scheme).main.operators[0].inputs
    assert (inputs[0].quantization, inputs[1].quantization, inputs[1].values().tolist()) == (x, weights, stored)
    assert inputs[2].dtype == ("int64" if scheme == "int16x8" else "int32")
    np.testing.assert_allclose(inputs[2].quantization.scales, x.scale * weights.scales, rtol=1e-6)


def test_weights_have_a_scale_along_their_own_channel_axis_or_one_in_all():
    model = network(NETWORKS["convolutions"])
    for per_channel, want in ((True, [(3, 0), (6, 3)]), (False, [(1, 0), (1, 0)])):
        scales = [op.inputs[1].quantization for op in quantize(model, SAMPLES, per_channel=per_channel).main.operators]
        assert [(each.scales.size, each.axis) for each in scales] == want


def test_operands_that_must_share_a_scale_need_no_conversion():
    model = quantize(network(lambda b, x: b.concatenation(b.mul(x, 3), b.add(x, 1), axis=3)), SAMPLES)
    join = model.main.operators[-1]
    assert kinds(model) == ["MUL", "ADD", "CONCATENATION"]
    assert len({x.quantization for x in join.inputs + join.outputs}) == 1


def test_a_fixed_scale_passes_through_a_reshape():
    model = quantize(network(lambda b, x: b.reshape(b.softmax(x), [-1])), SAMPLES)
    assert (kinds(model), model.main.outputs[0].quantization) == (["SOFTMAX", "RESHAPE"], Quantization(1 / 256, -128))


@pytest.mark.parametrize("kind", ["NEG", "SIN", "EXP", "ADD_N"])
def test_an_operator_without_a_sound_integer_form_stays_float(kind):
    model = network(lambda b, x: b.add(b.operator(kind, *[b.tanh(x)] * (1 + (kind == "ADD_N")))[0], 1))
    with pytest.warns(CircletoolWarning, match=f"left in float32.*: {kind}$"):
        quantized = quantize(model, SAMPLES, float_io=True)
    assert kinds(quantized)[1:-1] == ["TANH", "DEQUANTIZE", kind, "QUANTIZE", "ADD"]
    assert worst_error(model, quantized) < 0.03


def test_int16x8_gives_prelu_an_int8_alpha_or_leaves_it_in_float():
    alpha = quantize(network(NETWORKS["prelu"]), SAMPLES, "int16x8").main.operators[0].inputs[1]
    assert (alpha.dtype, alpha.quantization.per_channel) == ("int8", False)
    with pytest.warns(CircletoolWarning, match="left in float32.*PRELU"):
        quantize(network(lambda b, x: b.prelu(x, b.tanh(x))), SAMPLES, "int16x8")


@pytest.mark.filterwarnings("ignore::circletool.CircletoolWarning")
@pytest.mark.parametrize("scheme", ["int8", "int16x8"])
def test_no_operator_gets_a_form_that_litert_lacks(scheme):
    def faults(model):
        findings = circletool.verify(circletool.load(model.to_bytes("tflite")), "litert")
        return {finding.message for finding in findings if finding.severity == "error"}

    added = {}
    for kind in (kind for kind, variant in all_cases() if variant == "float32"):
        _, model, steps = draw_case(kind, "float32", 0)
        with suppress(circletool.CircletoolError):
            added[kind] = faults(quantize(model, map(tuple, steps), scheme)) - faults(model)
    assert len(added) > 50
    assert {kind: found for kind, found in added.items() if found} == {}


@pytest.mark.parametrize(
    "samples",
    [([x] for x in SAMPLES), SAMPLES[:, 0], SAMPLES.tolist(), SAMPLES[:, 0].tolist(), [{"x": x[0]} for x in SAMPLES]],
    ids=["representative-dataset", "no-batch-axis", "lists", "lists-without-batch-axis", "by-name"],
)
def test_every_form_of_the_samples_gives_the_same_model(samples):
    model = network(NETWORKS["classifier"])
    assert quantize(model, samples).to_bytes() == quantize(model, SAMPLES).to_bytes()


def test_a_divisor_is_not_rounded_to_zero():
    model = network(lambda b, x: b.div(b.tanh(x), [1e-3, 1, 10, 100]))
    with pytest.warns(CircletoolWarning, match="DIV"):
        assert worst_error(model, quantize(model, SAMPLES, float_io=True)) < 0.03


@pytest.mark.parametrize("scheme", ["int8", "int16x8"])
def test_a_division_by_one_number_becomes_an_integer_product(scheme):
    model = network(lambda b, x: b.softmax(b.add(x, np.float32([0, 0, 0, -1e9])) / 8**0.5))
    quantized = quantize(model, SAMPLES, scheme, float_io=True)
    assert kinds(quantized)[1:-1] == ["ADD", "MUL", "SOFTMAX"]
    assert worst_error(model, quantized) < 0.03


def test_float_ids_still_find_their_rows_and_their_padding():
    b, table = Builder("tflite"), normal(1000, 4)
    ids = b.input("ids", (1, 4))
    model = b.build(b.gather(table, b.cast(b.reshape(ids, [4]), "int32")), b.not_equal(ids, 0))
    samples = np.float32([[0, 1, 502, 999], [7, 3, 2, 1]])
    with pytest.warns(CircletoolWarning, match="indices or sizes: RESHAPE, CAST, NOT_EQUAL$"):
        quantized = quantize(model, samples)
    rows, is_word = Interpreter(quantized).run(samples[:1])
    scale = quantized.main.outputs[0].quantization
    np.testing.assert_allclose(scale.dequantize(rows), table[[0, 1, 502, 999]], atol=scale.scale)
    assert is_word.tolist() == [[False, True, True, True]]


def test_a_size_that_is_computed_in_float_is_right_beyond_the_samples():
    def upsampled(b, x):
        return b.resize_nearest_neighbor(x, b.cast(b.cast(b.shape(x)[1:3], "float32") * 2, "int32"))

    with pytest.warns(CircletoolWarning, match="indices or sizes: CAST, MUL$"):
        quantized = quantize(network(upsampled, (1, -1, -1, 4)), SAMPLES)
    assert Interpreter(quantized).run(np.zeros((1, 31, 5, 4), np.int8))[0].shape == (1, 62, 10, 4)


def test_a_cast_of_what_a_layer_computed_leaves_the_layer_quantized():
    model = network(lambda b, x: b.cast(b.conv_2d(x, normal(4, 1, 1, 4)) * 9, "int32"))
    with pytest.warns(CircletoolWarning, match="no int8 form: CAST$"):
        assert kinds(quantize(model, SAMPLES)) == ["CONV_2D", "MUL", "DEQUANTIZE", "CAST"]


def test_other_signatures_do_not_stay_in_float_in_silence():
    b = Builder("tflite")
    x = b.input("x", SHAPE)
    b.signature("other", subgraph=b.subgraph(b.tanh, x))
    with pytest.warns(CircletoolWarning, match="stay as they are: 'other'"):
        quantize(b.build(b.logistic(x)), SAMPLES)


@pytest.mark.parametrize(("scheme", "target"), [("uint8", "litert"), ("weights-int8", "micro")])
def test_per_channel_weights_that_a_runtime_fails_on_get_a_warning(scheme, target):
    model = network(lambda b, x: b.conv_2d(x, normal(4, 1, 1, 4)))
    with pytest.warns(CircletoolWarning, match="with --target"):
        assert circletool.verify(quantize(model, SAMPLES, scheme), target)
    assert not circletool.verify(quantize(model, SAMPLES, scheme, target=target), target)


def test_scores_on_the_scale_of_boxes_get_a_warning():
    def head(b, x):
        return b.concatenation([x * 100, b.mul(b.logistic(x), b.logistic(x), name="scores")], axis=3, name="head")

    with pytest.warns(CircletoolWarning, match="CONCATENATION 'head' leaves 'scores' only 1 of 256 levels"):
        quantize(network(head), SAMPLES)
    quantize(network(head), SAMPLES, layers={"head": "int16x8"})


@pytest.mark.parametrize("float_io", [False, True])
def test_names_and_signatures_survive(float_io):
    model = network(NETWORKS["classifier"])
    quantized = circletool.load(quantize(model, SAMPLES, float_io=float_io).to_bytes())
    interpreter = Interpreter(quantized, signature="serving_default")
    assert [x.name for x in interpreter.inputs + interpreter.outputs] == ["x", model.main.outputs[0].name]
    assert interpreter.outputs[0].dtype == ("float32" if float_io else "int8")


def test_samples_of_several_inputs():
    b = Builder()
    model = b.build(b.gather(b.input("x", (2,)), b.input("at", (1,), "int32")))
    inputs = quantize(model, iter([([0.0, 1], [0]), {"at": [1], "x": [0.0, 255]}])).main.inputs
    assert [(x.dtype, x.quantization) for x in inputs] == [("int8", Quantization(1, -128)), ("int32", None)]


@pytest.mark.parametrize(
    ("make", "arguments", "error", "message"),
    [
        (Builder.relu, ([],), InputError, "no samples"),
        (Builder.relu, ([SAMPLES[0], SAMPLES[0, 0, 0]],), InputError, "sample 1: input 0"),
        (Builder.relu, (SAMPLES, "int4"), InputError, "one of int8, int16x8, uint8"),
        (Builder.rsqrt, (SAMPLES,), InputError, "sample 0: tensor 'rsqrt_1' holds NaN"),
        (Builder.sin, (SAMPLES,), UnsupportedError, "no float32 operator with an int8 form; it has SIN"),
    ],
)
def test_refusals(make, arguments, error, message):
    with pytest.raises(error, match=message):
        quantize(network(make), *arguments)


@pytest.mark.parametrize("percentile", [90, 99, 99.9])
def test_a_percentile_ends_the_range_where_numpy_puts_it(percentile):
    samples = np.random.default_rng(1).standard_t(3, (200, *SHAPE)).astype(np.float32)
    scale = quantize(network(Builder.abs), samples, percentile=percentile).main.inputs[0].quantization
    ends = scale.dequantize(np.int8([-128, 127]))
    want = np.percentile(samples, 100 - percentile, method="lower"), np.percentile(samples, percentile, method="higher")
    np.testing.assert_allclose(ends, want, rtol=0.015)


def test_a_percentile_does_not_clip_all_of_a_sparse_tensor():
    samples = np.zeros((200, *SHAPE), np.float32)
    samples[0, 0, 0, 0, 0] = 51
    (x,) = quantize(network(lambda b, x: b.abs(x)), samples, percentile=99).main.inputs
    assert x.quantization == Quantization(0.2, -128)


def test_an_int16_logarithm_gives_no_warning_of_numpys():
    assert "LOG" in kinds(quantize(network(lambda b, x: b.log(b.abs(x) + 1)), SAMPLES, "int16x8"))


def test_a_percentile_leaves_constants_whole():
    offsets = np.float32([0] * 143 + [50]).reshape(SHAPE)
    model = quantize(network(lambda b, x: b.add(x, offsets)), SAMPLES, percentile=90)
    stored = model.main.operators[0].inputs[1]
    assert stored.quantization.dequantize(stored.values()).max() == pytest.approx(50)


@pytest.mark.parametrize("scheme", ["int16x8", "weights-int4"])
@pytest.mark.parametrize("kind", ["conv_2d", "depthwise_conv_2d", "fully_connected", "transpose_conv"])
@ANY_RUNTIME
def test_bias_correction_removes_each_channels_mean_error(kind, scheme):
    make = {
        "conv_2d": lambda b, x: b.conv_2d(x, normal(3, 3, 3, 4), normal(3), stride_h=2),
        "depthwise_conv_2d": lambda b, x: b.depthwise_conv_2d(x, normal(1, 5, 5, 8), normal(8)),
        "fully_connected": lambda b, x: b.fully_connected(x, normal(3, 144), normal(3)),
        "transpose_conv": NETWORKS["upsampling"],
    }
    model, samples = network(make[kind]), SAMPLES + 5

    def shift(**options):
        errors = real_outputs(quantize(model, samples, scheme, **options), samples) - real_outputs(model, samples)
        return np.abs(errors.reshape(-1, errors.shape[-1]).mean(0)).max()

    assert shift() < shift(correct_bias=False) / 20


@pytest.mark.parametrize(("scheme", "largest"), [("weights-int8", 127), ("weights-int4", 7)])
@ANY_RUNTIME
def test_weight_only_needs_no_samples_and_computes_in_float(scheme, largest):
    weights = normal(3, 144)
    model = quantize(network(lambda b, x: b.fully_connected(x, weights)), scheme=scheme)
    steps = np.abs(weights).max(1, keepdims=True) / largest
    assert (kinds(model), model.main.operators[0].inputs[0].dtype) == (["DEQUANTIZE", "FULLY_CONNECTED"], scheme[8:])
    want = SAMPLES.reshape(8, 1, 144) @ (np.rint(weights / steps) * steps).T
    np.testing.assert_allclose(real_outputs(model), want, atol=1e-4)


def test_weight_only_covers_tables_and_constant_matrices():
    b = Builder()
    rows = b.gather(normal(9, 4), b.input("ids", (2,), "int32"))
    model = quantize(b.build(b.batch_matmul(rows, normal(4, 5))), scheme="weights-int8")
    stored = [op.inputs[0].quantization for op in model.main.operators if op.kind == "DEQUANTIZE"]
    assert [(each.scales.size, each.axis) for each in stored] == [(9, 0), (5, 1)]


def test_the_int8_weights_of_a_hybrid_model_are_not_rounded_again():
    stored = np.int8([[127, -3, 5, 9], [11, -20, 7, 1]])
    model = network(lambda b, x: b.fully_connected(x, b.constant(stored, "int8", Quantization(0.01))))
    weights = quantize(model, SAMPLES).main.operators[0].inputs[1]
    assert (weights.values().tolist(), weights.quantization) == (stored.tolist(), Quantization([0.01, 0.01]))


def test_a_generator_may_reuse_its_buffer():
    def reusing(buffer):
        for buffer[...] in SAMPLES:
            yield buffer

    model = network(NETWORKS["convolutions"])
    first, second = (quantize(model, each, min_sqnr=10) for each in (reusing(SAMPLES[0].copy()), SAMPLES))
    assert first.to_bytes() == second.to_bytes()


def test_a_comparison_with_a_scale_that_aborts_the_runtimes_stays_float():
    with pytest.warns(CircletoolWarning, match="scale of 1 or more: GREATER"):
        model = quantize(network(lambda b, x: b.greater(b.mul(x, 200), 100.0)), SAMPLES)
    assert kinds(model) == ["MUL", "DEQUANTIZE", "GREATER"]


def test_the_examples_are_what_their_script_makes():
    assert subprocess.run([sys.executable, ROOT / "scripts/make_examples.py", "--check"]).returncode == 0
