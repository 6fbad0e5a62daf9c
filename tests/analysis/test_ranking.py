import json
import math

import numpy as np
import pytest

import circletool
from circletool import Builder, CircletoolWarning, Quantization, quantize
from tests.support.float_networks import ANY_RUNTIME, SAMPLES, network, normal, sqnr_db


def ranked(real, quantized, samples=SAMPLES):
    return circletool.compare(real, quantized, [samples], batch=True).ranking.layers


def db(signal, noise):
    return 10 * np.log10(np.square(signal).sum() / np.square(noise).sum())


def test_each_figure_is_what_a_formula_gives():
    def model(dtype, *scales):
        first, second, third = [Quantization(scale) for scale in scales] or [None] * 3
        b = Builder()
        x = b.input("x", (1, 6, 6, 4), dtype, first)
        doubled = b.add(x, x, quantization=second)
        return b.build(b.mul(doubled, doubled, quantization=third))

    real = SAMPLES.astype(np.float64)
    x = np.rint(real * 16) / 16
    doubled = np.clip(2 * x, -128 / 40, 127 / 40)
    layers = {layer.kind: layer for layer in ranked(model("float32"), model("int8", 1 / 16, 1 / 40, 0.5))}
    assert next(iter(layers)) == "ADD"
    source, add = layers["input"], layers["ADD"]
    assert source.own_sqnr_db == pytest.approx(db(real, x - real), abs=0.01)
    assert source.output_sqnr_db == pytest.approx(db(4 * real**2, 4 * x**2 - 4 * real**2), abs=0.01)
    assert (source.clipped, source.levels_used, source.levels) == (0, len(np.unique(x)), 256)
    assert add.own_sqnr_db == pytest.approx(db(2 * x, doubled - 2 * x), abs=0.01)
    alone = (2 * real + doubled - 2 * x) ** 2
    assert add.output_sqnr_db == pytest.approx(db(4 * real**2, alone - 4 * real**2), abs=0.01)
    assert add.clipped == np.mean((2 * real > 128 / 40) | (2 * real < -129 / 40))
    assert (source.cause, add.cause, layers["MUL"].cause) == ("rounding", "clipping", "rounding")


def chain(b, x):
    for seed in range(4):
        x = b.conv_2d(x, normal(4 + seed, 1, 1, x.shape[-1]) / 2, normal(4 + seed) / 4)
    return x


@pytest.mark.parametrize("culprit", range(4))
def test_the_layer_with_coarse_weights_is_the_worst_and_its_successors_are_not_blamed(culprit):
    real = network(chain)
    quantized = quantize(real, SAMPLES, layers={culprit: "int8x4:per-tensor"})
    worst, *others = ranked(real, quantized)
    assert (worst.operator, worst.cause) == (culprit, "weights")
    assert worst.output_sqnr_db == pytest.approx(sqnr_db(real, quantized), abs=1.5)
    assert worst.own_sqnr_db < 27 < min(layer.own_sqnr_db for layer in others)


@pytest.mark.parametrize("value", [-1e9, -np.inf])
def test_a_mask_that_saturates_does_no_harm_to_the_output(value):
    real = network(lambda b, x: b.softmax(x / 2 + np.float32([0, 0, value, 0])))
    quantized = quantize(real, SAMPLES)
    layers = ranked(real, quantized)
    assert {layer.kind for layer in layers} == {"input", "MUL", "ADD", "SOFTMAX"}
    assert layers[0].output_sqnr_db > sqnr_db(real, quantized) - 1


@pytest.mark.filterwarnings("ignore:CONCATENATION .* leaves")
def test_scores_on_the_scale_of_boxes_use_few_levels():
    def detector(b, x):
        both = b.concatenation(b.mul(x, 100), b.mul(x, 0.5), axis=3)
        return b.slice(both, [0, 0, 0, 4], [1, 6, 6, 4])

    worst = ranked(network(detector), quantize(network(detector), SAMPLES))[0]
    assert (worst.operator, worst.cause, worst.levels_used) == (1, "rounding", 3)


def test_a_noisy_layer_that_hardly_reaches_the_output_is_not_the_worst(cli, tmp_path):
    real = network(lambda b, x: b.add(b.mul(b.conv_2d(x, normal(4, 1, 1, 4)), 1e-3), x))
    real.save(tmp_path / "real.tflite")
    quantize(real, SAMPLES, layers={0: "int8x4"}).save(tmp_path / "int8.tflite")
    np.save(tmp_path / "x.npy", SAMPLES)
    arguments = "compare", tmp_path / "real.tflite", "--against", tmp_path / "int8.tflite", "-i", tmp_path / "x.npy"
    done = cli(*arguments, "--batch")
    assert (done.status, "Worst on its own: operator 0 (CONV_2D" in done.out) == (1, True)
    ranking = json.loads(cli(*arguments, "--batch", "--json").out)["ranking"]
    assert (ranking["samples"], {layer["kind"] for layer in ranking["layers"][:2]}) == (8, {"input", "ADD"})


@pytest.mark.parametrize("options", [{"float_io": True}, {"layers": {1: "float32", 2: "int16x8"}}])
def test_conversions_are_layers_too(options):
    real = network(chain)
    quantized = quantize(real, SAMPLES, **options)
    want = [index for index, operator in enumerate(quantized.main.operators) if operator.kind != "DEQUANTIZE"]
    layers = [layer for layer in ranked(real, quantized) if layer.operator is not None]
    assert sorted(layer.operator for layer in layers) == want
    assert min(layer.own_sqnr_db for layer in layers) > 30


@ANY_RUNTIME
def test_weight_only_layers_have_no_levels():
    real = network(chain)
    worst, *others = ranked(real, quantize(real, scheme="float32", layers={2: "weights-int4"}))
    assert (worst.kind, worst.cause, worst.levels_used, worst.clipped) == ("CONV_2D", "weights", None, None)
    assert [layer.output_sqnr_db for layer in others] == [math.inf] * 3


def test_an_activation_that_the_converter_fused_is_no_error():
    def named(tensor):
        tensor.name = "activated"
        return tensor

    weights = normal(4, 1, 1, 4)
    real = network(lambda b, x: b.tanh(named(b.relu(b.conv_2d(x, weights)))))
    fused = network(lambda b, x: b.tanh(named(b.conv_2d(x, weights, fused_activation_function="RELU"))))
    assert min(layer.own_sqnr_db for layer in ranked(real, quantize(fused, SAMPLES))) > 30


def test_the_quantized_model_may_come_first_but_then_its_inputs_are_rounded_already():
    quantized = quantize(real := network(chain), SAMPLES)
    x = quantized.main.inputs[0]
    assert {layer.kind for layer in ranked(quantized, real, x.quantization.quantize(SAMPLES, x.dtype))} == {"CONV_2D"}


def test_models_of_one_kind_are_not_ranked():
    real = network(chain)
    quantized = quantize(real, SAMPLES, float_io=True)
    for first, second in ((real, real), (real, "litert"), (quantized, quantized)):
        assert circletool.compare(first, second, [SAMPLES[0]]).ranking is None


def test_a_layer_without_a_twin_is_reported():
    real, other = network(lambda b, x: b.tanh(x)), network(lambda b, x: b.tanh(b.mul(x, 1)))
    with pytest.warns(CircletoolWarning, match="1 of the layers could not be ranked"):
        assert [layer.kind for layer in ranked(real, quantize(other, SAMPLES))].count("TANH") == 1
