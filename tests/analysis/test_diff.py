import json

import numpy as np
import pytest

import circletool
from circletool import DType, Quantization
from circletool.ir import Signature
from circletool.ir.copying import copy_network

WEIGHTS = np.arange(12, dtype=np.int8).reshape(3, 4)


def network(weights=WEIGHTS, scales=(0.1, 0.2, 0.3), activation="NONE", extra=False, swap=False, last="SUB"):
    builder = circletool.Builder("tflite")
    x = builder.input("x", (1, 4), "int8", Quantization(0.5, 1))
    dense = builder.fully_connected(
        x,
        builder.constant(weights, quantization=Quantization(scales), name="w"),
        fused_activation_function=activation,
        quantization=Quantization(0.25),
    )
    real = builder.dequantize(dense)
    real = builder.abs(real) if extra else real
    operands = [builder.leaky_relu(real, alpha=0.2), real]
    return builder.build(*builder.operator(last, *operands[:: -1 if swap else 1]))


def listed(first, second, **options):
    return [(d.aspect, d.place.partition(" (")[0], d.message) for d in circletool.diff(first, second, **options)]


@pytest.mark.parametrize("format", ["tflite", "circle"])
def test_a_model_equals_its_file_in_either_format(format):
    assert listed(network(), circletool.load(network().to_bytes(format)), strict=True) == []


def test_the_order_of_tensors_is_no_difference():
    shuffled = copy_network(network())
    shuffled.main.tensors.reverse()
    assert listed(network(), circletool.load(shuffled.to_bytes()), strict=True) == []


def test_names_and_the_order_of_independent_operators_count_only_if_strict():
    def branches(*kinds):
        builder = circletool.Builder()
        x = builder.input("x", (2,))
        results = {kind: builder.operator(kind, x)[0] for kind in kinds}
        return builder.build(builder.sub(results["SIN"], results["COS"]))

    one, other = branches("SIN", "COS"), branches("COS", "SIN")
    assert listed(one, other) == []
    assert {aspect for aspect, _, _ in listed(one, other, strict=True)} == {"names", "order"}


@pytest.mark.parametrize(
    ("change", "wanted"),
    [
        ({"activation": "RELU"}, ("options", "operator 0", "fused_activation_function NONE -> RELU")),
        (
            {"weights": WEIGHTS + 2 * np.eye(3, 4, 2, np.int8)},
            ("weights", "operator 0", "input 1 'w': 2 of 12 values differ, by at most 2; at [0, 2] 2 -> 4"),
        ),
        (
            {"scales": (0.1, 0.25, 0.3)},
            ("quantization", "operator 0", "input 1 'w': 1 of 3 scales differ; scale 1: 0.2 -> 0.25"),
        ),
        ({"scales": 0.1}, ("quantization", "operator 0", "input 1 'w': scales 3 -> 1")),
        ({"last": "DIV"}, ("structure", "operator 3", "kind SUB -> DIV")),
    ],
)
def test_one_change_is_one_difference(change, wanted):
    assert listed(network(), network(**change)) == [wanted]


def test_swapped_operands():
    assert [(place, text[:10]) for _, place, text in listed(network(), network(swap=True))] == [
        ("operator 3", "input 0 is"),
        ("operator 3", "input 1 is"),
    ]


def test_an_inserted_operator_does_not_upset_the_pairing():
    found = listed(network(), network(extra=True))
    assert found[-1] == ("structure", "operator 2", "only in the second model")
    assert [text.endswith("of operator 2") for _, _, text in found[:-1]] == [True, True]
    assert ("structure", "operator 2", "only in the first model") in listed(network(extra=True), network())


@pytest.mark.parametrize(
    "edit",
    [
        lambda graph: setattr(graph.inputs[0], "shape_signature", (-1, 4)),
        lambda graph: setattr(graph.inputs[0], "quantization", Quantization(0.5, 2)),
        lambda graph: setattr(graph.inputs[0], "quantization", None),
        lambda graph: setattr(graph.outputs[0], "dtype", DType.FLOAT16),
        lambda graph: setattr(graph.operators[1], "custom_options", b"1"),
        lambda graph: setattr(graph.tensor("w"), "data", graph.tensor("w").data[:5]),
        lambda graph: setattr(graph.tensor("w"), "is_variable", True),
        lambda graph: graph.outputs.append(graph.inputs[0]),
        lambda graph: graph.operators[0].inputs.append(graph.tensor("w")),
    ],
)
def test_every_field_counts(edit):
    edit((other := copy_network(network())).main)
    assert listed(network(), other)
    assert listed(other, network())


def signed(name="s", inputs="xy", outputs="pq", graph=0):
    builder = circletool.Builder("tflite")
    a, b = builder.input("a", (2,)), builder.input("b", (2,))
    model = builder.build(builder.sub(a, b), builder.div(a, b))
    model.graphs.append(copy_network(model).main)
    ends = (inputs, model.graphs[graph].inputs), (outputs, model.graphs[graph].outputs)
    model.signatures = [Signature(name, graph, *(dict(zip(*end, strict=True)) for end in ends))]
    return circletool.load(model.to_bytes())


@pytest.mark.parametrize(
    ("change", "wanted"),
    [
        ({"inputs": "yx"}, ["'x' is input 0 -> 1", "'y' is input 1 -> 0"]),
        ({"outputs": "qp"}, ["'p' is output 0 -> 1", "'q' is output 1 -> 0"]),
        ({"name": "t", "inputs": "zx"}, ["'x' is input 0 -> 1"]),
        ({"graph": 1}, ["subgraph 0 -> 1"]),
        ({"name": "t", "inputs": "uv"}, []),
    ],
)
def test_a_signature_that_binds_a_name_otherwise_is_structure(change, wanted):
    assert listed(signed(), signed(**change)) == [("structure", "signature 's'", message) for message in wanted]
    assert listed(signed(), signed(**change), strict=True)


def test_floats_are_compared_by_their_bits():
    def adding(*values):
        builder = circletool.Builder()
        return builder.build(builder.add(builder.input("x", (2,)), np.float32(values)))

    assert listed(adding(np.nan, 0), adding(np.nan, 0)) == []
    assert "1 of 2 values differ; at [1] 0.0 -> -0.0" in listed(adding(np.nan, 0.0), adding(np.nan, -0.0))[0][2]


def test_command(cli, tmp_path):
    for name, model in (("a.tflite", network()), ("a.circle", network()), ("b.circle", network(activation="RELU"))):
        model.save(tmp_path / name)
    same = cli("diff", tmp_path / "a.tflite", tmp_path / "a.circle")
    assert (same.status, same.out) == (0, "no differences\n")
    different = cli("diff", tmp_path / "a.tflite", tmp_path / "b.circle", "--json")
    assert (different.status, json.loads(different.out)["differences"][0]["aspect"]) == (1, "options")
    assert cli("diff", tmp_path / "a.tflite", tmp_path / "absent").status == 2
