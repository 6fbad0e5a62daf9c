from contextlib import suppress

import pytest

import circletool
from circletool import CircletoolError, CircletoolWarning, UnsupportedError, quantize
from circletool.targets.registry import TARGETS
from tests.differential.compare import all_cases, draw_case
from tests.support.float_networks import NETWORKS, SAMPLES, assert_runtime_agrees, kinds, network, normal, sqnr_db

QUIET = pytest.mark.filterwarnings("ignore::circletool.CircletoolWarning")
SCHEMES = ["int8", "int16x8", "uint8", "int8x4", "int16", "weights-int8", "weights-int4"]


def errors(model, target):
    return [str(finding) for finding in circletool.verify(model, target) if finding.severity == "error"]


def mobile(b, x):
    features = b.relu6(NETWORKS["convolutions"](b, x))
    gated = b.mul(features, b.logistic(features))
    return b.softmax(b.fully_connected(b.mean(gated, [1, 2]), normal(5, 6) / 9))


def test_onert_micro_gets_per_channel_convolutions_and_a_per_tensor_fully_connected():
    model = network(lambda b, x: b.fully_connected(b.conv_2d(x, normal(3, 3, 3, 4)), normal(2, 108)))
    for per_channel in (True, False):
        quantized = quantize(model, SAMPLES, per_channel=per_channel, target="onert-micro")
        assert [op.inputs[1].quantization.scales.size for op in quantized.main.operators] == [3, 1]
        assert errors(quantized, "onert-micro") == []


def test_onert_micro_gets_scales_that_avoid_its_faults():
    model = network(lambda b, x: b.mean(b.mul(b.add(x, 1), b.add(x, 2)), [1, 2], keep_dims=True))
    quantized = quantize(model, SAMPLES, target="onert-micro")
    assert (kinds(quantized), errors(quantized, "onert-micro")) == (kinds(model), [])
    assert sqnr_db(model, quantized) > 25


def test_a_target_decides_which_kernels_exist():
    model = network(lambda b, x: b.exp(b.tanh(x)))
    assert kinds(quantize(model, SAMPLES, target="litert")) == ["TANH", "EXP"]
    with pytest.warns(CircletoolWarning, match="TFLite Micro has no kernel for int8 -> int8: EXP"):
        assert kinds(quantize(model, SAMPLES, target="micro")) == ["TANH", "DEQUANTIZE", "EXP", "QUANTIZE"]


def test_an_operator_that_the_target_lacks_in_every_type_is_refused():
    with pytest.raises(UnsupportedError, match=r"no form of the model runs on onert-micro: .*GELU"):
        quantize(network(lambda b, x: b.gelu(b.tanh(x))), SAMPLES, target="onert-micro")


@QUIET
@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("target", TARGETS)
def test_every_scheme_passes_verify_for_every_target(target, scheme):
    model = network(mobile)
    quantized = quantize(model, SAMPLES, scheme, target=target)
    assert errors(quantized, target) == []
    assert sqnr_db(model, quantized) > (15 if "4" in scheme else 25)


@pytest.mark.oracle
@QUIET
@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("oracle", ["micro", "litert"])
@pytest.mark.parametrize("name", ["mobile", "convolutions", "classifier", "upsampling", "float16-weights"])
def test_the_runtimes_agree(name, oracle, scheme):
    assert_runtime_agrees(oracle, quantize(network(NETWORKS.get(name, mobile)), SAMPLES, scheme, target=oracle))


@QUIET
@pytest.mark.parametrize(("target", "scheme"), [("micro", "int16x8"), ("micro", "int8"), ("onert-micro", "int8")])
def test_whatever_a_target_runs_in_float_it_runs_quantized(target, scheme):
    faults = {}
    for kind in (kind for kind, variant in all_cases() if variant == "float32"):
        _, model, steps = draw_case(kind, "float32", 0)
        with suppress(CircletoolError):
            quantize(model, map(tuple, steps), scheme)
            if not errors(model, target):
                faults[kind] = "refused"
                faults[kind] = errors(quantize(model, map(tuple, steps), scheme, target=target), target)
    assert len(faults) > 30
    assert {kind: found for kind, found in faults.items() if found} == {}
