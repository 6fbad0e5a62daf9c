"""Schemes for single layers: by kind, name and index, from ONE's qconf.json, and for a goal."""

import json
from itertools import combinations

import numpy as np
import pytest

import circletool
from circletool import CircletoolWarning, InputError, UnsupportedError, quantize
from tests.support.float_networks import (
    ANY_RUNTIME,
    SAMPLES,
    assert_runtime_agrees,
    network,
    normal,
    real_outputs,
    sqnr_db,
)


def named(name, tensor):
    tensor.name = name
    return tensor


def three_layers(b, x):
    first = named("block/first", b.conv_2d(x, normal(4, 3, 3, 4), normal(4)))
    second = named("block/second", b.conv_2d(first, normal(5, 1, 1, 4), normal(5)))
    return named("head", b.fully_connected(second, normal(3, 180), normal(3)))


MODEL = network(three_layers)


def forms(model):
    """Of each layer with weights: the types of its data and weights, and whether those have several scales."""
    layers = (op.inputs for op in model.main.operators if len(op.inputs) > 1)
    return [f"{x.dtype} {w.dtype}{'*' * bool(w.quantization and w.quantization.per_channel)}" for x, w, _ in layers]


@pytest.mark.parametrize(
    ("layers", "want"),
    [
        ({"FULLY_CONNECTED": "per-tensor"}, ["int8 int8*", "int8 int8*", "int8 int8"]),
        ({"block/second": "int16x8"}, ["int8 int8*", "int16 int8*", "int8 int8*"]),
        ({"block/*": "float32"}, ["float32 float32", "float32 float32", "int8 int8*"]),
        ({0: "int8x4", "2": "int16x8:per-tensor"}, ["int8 int4*", "int8 int8*", "int16 int8"]),
        ({"block/first": "int8", "conv_2d": "int16x8:per-tensor"}, ["int8 int8", "int16 int8", "int8 int8*"]),
    ],
    ids=["kind", "name", "pattern", "index", "a-name-overrides-its-kind"],
)
def test_layers_get_what_was_chosen(layers, want):
    assert forms(quantize(MODEL, SAMPLES, layers=layers)) == want


@pytest.mark.oracle
@pytest.mark.parametrize("oracle", ["micro", "litert"])
@pytest.mark.parametrize("other", ["int16x8", "float32", "int8x4", "uint8", "int16", "weights-int8", "weights-int4"])
def test_mixed_models_run_in_the_runtimes(other, oracle):
    model = quantize(MODEL, SAMPLES, layers={0: "int16x8", 1: other}, target=oracle)
    assert_runtime_agrees(oracle, model)
    assert sqnr_db(MODEL, model) > (15 if "4" in other else 30)


def test_an_input_or_output_has_the_type_of_its_layer():
    graph = quantize(MODEL, SAMPLES, layers={0: "int16x8", "head": "float32"}).main
    assert [(x.name, x.dtype) for x in graph.inputs + graph.outputs] == [("x", "int16"), ("head", "float32")]


def test_an_int16_concatenation_leaves_its_int8_operands_their_own_scales():
    model = network(lambda b, x: b.concatenation(b.mul(x, 100), b.mul(x, 0.3), axis=3))
    got = real_outputs(quantize(model, SAMPLES, layers={"CONCATENATION": "int16x8"}))
    np.testing.assert_allclose(got[..., 4:], SAMPLES * 0.3, atol=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": {"block/frist": "int8"}}, "did you mean 'block/first'"),
        ({"layers": {3: "int8"}}, "layer 3: no operator"),
        ({"layers": {"head": "int12"}}, "layer 'head': 'int12' is not one of int8"),
        ({"layers": ["head"]}, "layers must map"),
        ({"percentile": 0.999}, "above 50"),
        ({"min_sqnr": np.nan}, "number of dB"),
        ({"promote_to": "int16x8"}, "only for a goal"),
        ({"min_sqnr": 30, "promote_to": "uint8"}, "promoted to int16x8, float32, not to uint8"),
        ({"target": "tpu"}, "the target must be one of"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        quantize(MODEL, SAMPLES, **options)


def configured(tmp_path, document, encoding="utf-8", **options):
    text = document if isinstance(document, str) else json.dumps(document, indent=1)
    (path := tmp_path / "qconf.json").write_text(text, encoding, newline="\r\n")
    return forms(quantize(MODEL, SAMPLES, config=path, **options))


def entry(**keys):
    return {"dtype": "uint8", "granularity": "channel", **keys}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@ANY_RUNTIME
def test_qconf_gives_defaults_and_layers(tmp_path, encoding):
    layers = [entry(name="block/first", dtype="int16"), entry(names=["head"])]
    document = {"default_quantization_dtype": "uint8", "default_granularity": "layer", "layers": layers}
    with pytest.warns(CircletoolWarning, match="int16 weights are for ONE"):
        assert configured(tmp_path, document, encoding) == ["int16 int16*", "uint8 uint8", "uint8 uint8*"]


def test_options_override_qconf(tmp_path):
    document = {"default_quantization_dtype": "uint8", "default_granularity": "layer", "layers": [entry(name="head")]}
    got = configured(tmp_path, document, scheme="int8", per_channel=True, layers={"head": "per-tensor"})
    assert got == ["int8 int8*", "int8 int8*", "uint8 uint8"]


@ANY_RUNTIME
def test_qconf_takes_the_alternate_that_fits(tmp_path):
    document = {"layers": [entry(names=["old"], alternate={"a": ["older"], "b": ["block/second"]})]}
    assert configured(tmp_path, document) == ["int8 int8*", "uint8 uint8*", "int8 int8*"]


def test_a_misspelt_key_of_qconf_is_reported(tmp_path):
    with pytest.warns(CircletoolWarning, match="'layer' is unknown"):
        configured(tmp_path, {"layer": [entry(name="head")]})


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ('{"layers": [,]}', "not valid JSON.*line 1"),
        ([], "the file must be an object"),
        ({"layers": [entry(name="haed")]}, "no layer is named 'haed'; did you mean 'head'"),
        ({"layers": [entry(names="head")]}, r"layers\[0\]: names must be a list"),
        ({"layers": [entry()]}, "neither 'name' nor 'names'"),
        ({"layers": [{"name": "head", "dtype": "uint8"}]}, "no 'granularity'"),
        ({"layers": [entry(name="head", granularity="row")]}, "'channel' or 'layer'"),
        ({"layers": [entry(name="head"), entry(name="head")]}, "listed twice"),
        ({"layers": [entry(name="head", alternate={"a": ["head"]})]}, "only one may"),
        ({"default_quantization_dtype": 8}, "the scheme must be one of"),
    ],
)
def test_bad_qconf(tmp_path, document, message):
    with pytest.raises(InputError, match=f"qconf.json: .*{message}"):
        configured(tmp_path, document)


def with_an_offset(b, x):
    """The third layer adds 300 and the fourth takes it away, so the tensor between them needs more than 8 bits."""
    return b.mul(b.sub(b.add(b.abs(b.mul(x, 2)), 300), 300), 0.5)


def promoted(model):
    layers = (op for op in model.main.operators if "QUANTIZE" not in op.kind)
    return {index: str(op.outputs[0].dtype) for index, op in enumerate(layers) if op.outputs[0].dtype != "int8"}


def test_a_goal_promotes_the_layers_around_the_bad_tensor_to_int16():
    model = network(with_an_offset)
    repaired = quantize(model, SAMPLES, min_sqnr=30)
    assert promoted(repaired) == {2: "int16", 3: "int16"}
    assert sqnr_db(model, quantize(model, SAMPLES)) < 20 < 30 < sqnr_db(model, repaired)


def test_a_goal_that_is_met_changes_nothing():
    assert quantize(MODEL, SAMPLES, min_sqnr=10).to_bytes() == quantize(MODEL, SAMPLES).to_bytes()


@pytest.mark.parametrize("goal", [37, 40, 43])
def test_no_smaller_set_of_layers_reaches_the_goal(goal):
    model = network(with_an_offset)
    repaired = quantize(model, SAMPLES, min_sqnr=goal)
    assert sqnr_db(model, repaired) >= goal
    for fewer in combinations(range(5), len(promoted(repaired)) - 1):
        assert sqnr_db(model, quantize(model, SAMPLES, layers=dict.fromkeys(fewer, "float32"))) < goal


def test_a_goal_uses_float_where_the_target_has_no_int16():
    with pytest.warns(CircletoolWarning, match="left in float32"):
        repaired = quantize(network(with_an_offset), SAMPLES, min_sqnr=30, target="onert-micro")
    assert "int16" not in promoted(repaired).values()
    assert [f for f in circletool.verify(repaired, "onert-micro") if f.severity == "error"] == []


@ANY_RUNTIME
def test_a_goal_moves_int4_weights_to_int8():
    repaired = quantize(MODEL, SAMPLES, "weights-int4", min_sqnr=30)
    assert sqnr_db(MODEL, repaired) >= 30
    assert {op.inputs[0].dtype for op in repaired.main.operators if op.kind == "DEQUANTIZE"} == {"int8"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"promote_to": "int16x8"}, r"90 dB is out of reach: .* gives \d\d\.\d dB"),
        ({"layers": {"head": "int8x4"}}, "out of reach"),
        ({}, "needs every layer in float32"),
    ],
)
def test_a_goal_out_of_reach(options, message):
    with pytest.raises(UnsupportedError, match=message):
        quantize(MODEL, SAMPLES, min_sqnr=90, **options)
