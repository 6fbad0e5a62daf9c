import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import circletool
from circletool import Builder, CircletoolWarning, InputError, Interpreter, Quantization, UnsupportedError, quantize
from tests.differential.compare import all_cases, draw_case
from tests.support.oracles import run_oracle

ROOT = Path(__file__).parents[2]
SHAPE = (1, 6, 6, 4)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


SAMPLES = normal(8, *SHAPE)
NETWORKS = {
    "convolutions": lambda b, x: b.depthwise_conv_2d(
        b.conv_2d(x, normal(3, 3, 3, 4), normal(3), fused_activation_function="RELU"), normal(1, 3, 3, 6), normal(6)
    ),
    "classifier": lambda b, x: b.softmax(b.fully_connected(b.mean(x, [1, 2]), normal(5, 4), normal(5))),
    "upsampling": lambda b, x: b.transpose_conv(
        [1, 12, 12, 2], normal(2, 2, 2, 4), x, normal(2), stride_h=2, stride_w=2
    ),
    "residual": lambda b, x: b.add(b.mul(b.logistic(x), x), normal(4)),
    "prelu": lambda b, x: b.prelu(x, normal(1, 1, 4)),
    "fixed-scales-joined": lambda b, x: b.concatenation(b.tanh(x), b.logistic(x), x, axis=3),
    "padded-pool": lambda b, x: b.max_pool_2d(
        b.padv2(x, [[0, 0], [1, 1], [1, 1], [0, 0]], -np.inf), filter_height=2, filter_width=2
    ),
    "fixed-scale-exceeded": lambda b, x: b.maximum(b.reshape(b.logistic(x), [-1]), np.linspace(0, 2, 144)),
    "float16-weights": lambda b, x: b.fully_connected(x, b.dequantize(normal(3, 4).astype(np.float16))),
    "faint-weights-large-bias": lambda b, x: b.conv_2d(x, normal(2, 1, 1, 4) * 1e-9, [50, -20]),
    "dead-channel": lambda b, x: b.conv_2d(x, normal(2, 1, 1, 4) * np.float32([0, 1]).reshape(2, 1, 1, 1), [1, 0]),
}


def network(make):
    b = Builder("tflite")
    b.signature()
    return b.build(make(b, b.input("x", SHAPE)))


def kinds(model):
    return [operator.kind for operator in model.main.operators]


def worst_error(model, quantized):
    """As a share of the outputs' span."""
    want, got = (Interpreter(circletool.load(each.to_bytes())).run_batch(SAMPLES)[0] for each in (model, quantized))
    return np.abs(got - want).max() / np.ptp(want)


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


def test_the_examples_are_what_their_script_makes():
    assert subprocess.run([sys.executable, ROOT / "scripts/make_examples.py", "--check"]).returncode == 0
