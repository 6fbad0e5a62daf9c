import numpy as np
import pytest

import circletool
from circletool import Builder, CircletoolWarning, DType, InputError, Interpreter, Quantization, quantize
from tests.support.float_networks import NETWORKS, SAMPLES, assert_runtime_agrees, kinds, network, real_outputs, sqnr_db
from tests.support.oracles import run_oracle

BYTES = np.arange(256, dtype=np.uint8).reshape(64, 4)


def uint8_network(name):
    return quantize(network(NETWORKS[name]), SAMPLES, "uint8", per_channel=False)


def of_bytes(make):
    b = Builder()
    return b.build(make(b, b.input("x", BYTES.shape, "uint8", Quantization(0.1, 100))))


def assert_same_real_values(model, converted):
    (want,), (got,) = Interpreter(model).run(BYTES), Interpreter(converted).run((BYTES ^ 128).view(np.int8))
    np.testing.assert_array_equal(got.astype(int) + 128 * (got.dtype == np.int8), want)


@pytest.mark.parametrize("name", NETWORKS)
def test_no_uint8_is_left_and_the_results_stay(name):
    model = uint8_network(name)
    converted = quantize(model)
    assert "uint8" not in {tensor.dtype for tensor in converted.main.tensors}
    assert circletool.verify(converted) == circletool.verify(quantize(network(NETWORKS[name]), SAMPLES))
    step = model.main.outputs[0].quantization.scale
    np.testing.assert_allclose(real_outputs(converted), real_outputs(model), atol=3.01 * step)


@pytest.mark.oracle
@pytest.mark.parametrize("oracle", ["micro", "litert"])
@pytest.mark.parametrize("name", NETWORKS)
def test_the_runtimes_agree(name, oracle):
    assert_runtime_agrees(oracle, quantize(uint8_network(name), target=oracle))


def test_a_channel_that_fits_int8_keeps_its_values():
    def make(b, x):
        weights = b.constant([[100, 227, 0, 101], [255, 100, 38, 90]], "uint8", Quantization(0.5, 100))
        return b.fully_connected(x, weights, [310, 310], quantization=Quantization(9, 128))

    _, weights, bias = quantize(of_bytes(make)).main.operators[0].inputs
    assert weights.values().tolist() == [[0, 127, -100, 1], [127, 0, -51, -8]]
    assert (weights.quantization, bias.values().tolist()) == (Quantization([0.5, 0.5 * 155 / 127]), [310, 254])


def test_a_concatenation_gets_operands_with_its_scale():
    other = Quantization(0.05, 10)
    model = of_bytes(lambda b, x: b.concatenation(x, b.constant(BYTES, "uint8", other), axis=1, quantization=other))
    converted = quantize(model, target="micro")
    assert kinds(converted) == ["QUANTIZE", "CONCATENATION"]
    assert_same_real_values(model, converted)


@pytest.mark.parametrize(
    ("kind", "function", "scale"),
    [
        ("LOGISTIC", lambda x: 1 / (1 + np.exp(-x)), Quantization(1 / 255)),
        ("TANH", np.tanh, Quantization(1 / 200, 55)),
        ("SOFTMAX", lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True), Quantization(1 / 255)),
    ],
)
def test_a_result_that_int8_fixes_is_converted_to_the_scale_that_it_had(kind, function, scale):
    converted = quantize(of_bytes(lambda b, x: getattr(b, kind.lower())(x, quantization=scale)), target="litert")
    assert kinds(converted) == [kind, "QUANTIZE"]
    (got,) = Interpreter(converted).run((BYTES ^ 128).view(np.int8))
    want = scale.quantize(function(0.1 * (BYTES - 100.0)), DType.UINT8)
    np.testing.assert_allclose(got.astype(int) + 128, want, atol=2)


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda b, x: b.fully_connected(x, x[:3], quantization=Quantization(9, 99)), id="weights"),
        pytest.param(
            lambda b, x: b.fully_connected(
                x,
                b.constant(BYTES[:2], "uint8", Quantization(0.5, 3)),
                b.shape(x),
                quantization=Quantization(1, 99),
            ),
            id="bias",
        ),
    ],
)
def test_a_layer_with_non_constant_parameters_stays_uint8(make):
    with pytest.warns(CircletoolWarning, match="left in uint8.*FULLY_CONNECTED"):
        assert_same_real_values(of_bytes(make), quantize(of_bytes(make)))


def test_relu6_gets_an_operand_with_its_scale():
    model = of_bytes(lambda b, x: b.relu6(x, quantization=Quantization(0.025)))
    assert_same_real_values(model, quantize(model))


def test_a_float_model_with_a_uint8_input_is_calibrated():
    model = of_bytes(lambda b, x: b.fully_connected(b.dequantize(x), np.eye(4)))
    assert quantize(model, [BYTES]).main.operators[-1].inputs[1].dtype == "int8"


def test_an_operator_that_reads_the_stored_values_still_gets_uint8():
    model = of_bytes(lambda b, x: b.cast(x, dtype="int32"))
    with pytest.warns(CircletoolWarning, match="left in uint8.*CAST"):
        assert_same_real_values(model, quantize(model))


def test_the_target_chooses_the_granularity():
    model = uint8_network("float16-weights")
    converted = quantize(model, target="onert-micro")
    assert not converted.main.operators[0].inputs[1].quantization.per_channel
    assert sqnr_db(model, converted) > 30


def test_options_that_need_the_float_model_are_refused():
    with pytest.raises(InputError, match="a uint8 model keeps its ranges"):
        quantize(uint8_network("classifier"), SAMPLES, min_sqnr=30)


def detector():
    b, rng = Builder("tflite"), np.random.default_rng(0)
    encodings = b.input("encodings", (1, 64, 4), "uint8", Quantization(0.02, 100))
    scores = b.input("scores", (1, 64, 4), "uint8", Quantization(1 / 256))
    anchors = b.constant(rng.integers(20, 256, (64, 4)), "uint8", Quantization(1 / 255))
    options = {"max_detections": 5, "num_classes": 3, "nms_iou_threshold": 0.5}
    model = b.build(*b.detection_postprocess(encodings, scores, anchors, **options))
    return model, [BYTES[None], rng.permutation(BYTES)[None]]


def test_a_detection_postprocess_gets_float_inputs_and_finds_the_same_boxes():
    model, inputs = detector()
    converted = quantize(model, target="micro")
    assert kinds(converted) == ["DEQUANTIZE"] * 3 + kinds(model)
    assert "uint8" not in {tensor.dtype for tensor in converted.main.tensors}
    want, got = Interpreter(model).run(*inputs), Interpreter(converted).run(*((x ^ 128).view(np.int8) for x in inputs))
    assert want[3] == 5
    np.testing.assert_equal(got, want)


@pytest.mark.oracle
@pytest.mark.parametrize("oracle", ["micro", "litert"])
def test_the_runtimes_find_the_boxes_that_litert_finds_in_uint8(oracle):
    model, inputs = detector()
    (want,) = run_oracle("litert", model, inputs)
    (got,) = run_oracle(oracle, quantize(model, target=oracle), [(x ^ 128).view(np.int8) for x in inputs])
    for ours, theirs in zip(got, want, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)
