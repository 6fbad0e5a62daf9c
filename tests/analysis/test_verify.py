import numpy as np
import pytest

import circletool
from circletool import DType, Operator, Quantization, Tensor
from circletool.ir import Signature
from circletool.ir.copying import copy_network
from tests.support.device import network

GOOD = network()
INDEX = {tensor.name: index for index, tensor in enumerate(GOOD.main.tensors)}
WEIGHTS = GOOD.main.indices()[GOOD.main.operators[0].inputs[1]]


def found(model):
    return [(finding.severity, finding.code, finding.operator, finding.tensor) for finding in circletool.verify(model)]


def setting(tensor, **fields):
    return lambda graph: [setattr(graph.tensor(tensor), name, value) for name, value in fields.items()]


def test_a_good_model_has_no_findings():
    assert found(GOOD) == []


@pytest.mark.parametrize(
    ("edit", "wanted", "words"),
    [
        (lambda g: g.operators.insert(0, g.operators.pop(1)), ("error", "unwritten-tensor", 0, None), "only later"),
        (lambda g: g.operators.pop(0), ("error", "unwritten-tensor", 0, None), "which nothing writes"),
        (lambda g: g.operators.pop(), ("error", "unwritten-tensor", None, INDEX["scores"]), "it is an output"),
        (lambda g: g.operators.append(g.operators[2]), ("error", "rewritten-tensor", 4, None), "already has a value"),
        (setting(WEIGHTS, data=np.zeros(107, np.uint8)), ("error", "buffer-size", None, WEIGHTS), "takes 108 bytes"),
        (setting(WEIGHTS, data=np.zeros(109, np.uint8)), ("warning", "buffer-size", None, WEIGHTS), "has 109"),
        (setting(WEIGHTS, shape=(4, -3, 3, 3)), ("error", "negative-size", None, WEIGHTS), "negative"),
        (setting("sum", shape=(1, -1, 8, 4)), ("warning", "negative-size", None, INDEX["sum"]), "negative"),
        (setting("x", shape_signature=(-1, 9)), ("warning", "shape-signature", None, 0), "[-1, 9]"),
        (
            setting(WEIGHTS, quantization=Quantization([1] * 4, [0] * 3)),
            ("warning", "quantization", None, WEIGHTS),
            "3 zero",
        ),
        (
            setting(WEIGHTS, quantization=Quantization([1] * 4, axis=4)),
            ("warning", "quantization", None, WEIGHTS),
            "not an axis",
        ),
        (setting(WEIGHTS, quantization=Quantization([1] * 3)), ("warning", "quantization", None, WEIGHTS), "3 scales"),
        (setting(WEIGHTS, quantization=Quantization([1] * 3)), ("error", "operator", 0, None), "but has 3"),
        (setting(WEIGHTS, quantization=Quantization([1] * 4, 3)), ("warning", "oddity", 0, None), "ignored"),
        (setting("sum", quantization=None), ("error", "operator", 3, None), "no quantization"),
        (setting("sum", quantization=Quantization(0)), ("warning", "dead-scale", 3, None), "the scale 0"),
        (setting("scores", dtype=DType.FLOAT32), ("error", "operator", 3, None), "float32"),
        (setting("x", shape=(1, 9, 8)), ("error", "operator", 0, None), "rank 4"),
        (setting("sum", shape=(1, 9, 8, 5)), ("warning", "stale-shape", 2, None), "its shape is [1, 9, 8, 4]"),
        (
            setting("x", shape=(1, 7, 8, 3), shape_signature=(1, -1, 8, 3)),
            ("warning", "declared-shape", 3, None),
            "declared",
        ),
        (lambda g: g.operators[1].options.update(stride_w=0), ("error", "operator", 1, None), "stride"),
        (lambda g: g.operators[1].options.update(padding=7), ("error", "operator", 1, None), "padding must be"),
        (lambda g: g.operators[2].inputs.pop(), ("error", "operator", 2, None), "is missing"),
        (lambda g: g.operators[2].inputs.append(g.inputs[0]), ("error", "operator", 2, None), "it has 3 inputs"),
        (lambda g: setattr(g.operators[2], "kind", "CUSTOM:mine"), ("warning", "unsupported", 2, None), "no kernel"),
        (
            lambda g: g.operators[3].options.update(weights_format="SHUFFLED4x16INT8"),
            ("warning", "unsupported", 3, None),
            "weights_format",
        ),
    ],
)
def test_one_broken_field(edit, wanted, words):
    edit((model := copy_network(GOOD)).main)
    assert wanted in found(model)
    finding = circletool.verify(model)[found(model).index(wanted)]
    assert finding.place.startswith(f"tensor {wanted[3]} (" if wanted[2] is None else f"operator {wanted[2]} (")
    assert words in finding.message


def test_faults_after_the_first_are_found():
    model = copy_network(GOOD)
    model.main.operators[0].options["stride_h"] = -1
    model.main.operators[3].inputs[1] = None
    assert found(model) == [("error", "operator", 0, None), ("error", "operator", 3, None)]


def test_a_signature_that_misses_an_input():
    builder = circletool.Builder()
    builder.signature("serve")
    model = builder.build(builder.abs(builder.input("x", (1,))))
    model.signatures[0].inputs.clear()
    assert [(finding.code, finding.place) for finding in circletool.verify(model)] == [
        ("signature", "signature 'serve'")
    ]


def test_a_fault_in_a_subgraph_names_it():
    model = copy_network(GOOD)
    x, y = Tensor("x", DType.FLOAT32, (1,)), Tensor("y", DType.INT32, (1,))
    model.graphs.append(circletool.Graph("", [x, y], [Operator("ABS", [x], [y])], [x], [y]))
    (finding,) = circletool.verify(model)
    assert (finding.subgraph, finding.place) == (1, "subgraph 1, operator 0 (ABS -> 'y')")


@pytest.mark.parametrize("stale", ["tensor", "subgraph"])
def test_a_signature_with_a_dangling_index_is_a_warning(stale):
    builder = circletool.Builder("tflite")
    x = builder.input("x", (2,))
    model = builder.build(y := builder.abs(x))
    model.signatures = [Signature("serve", 0, {"x": x}, {"y": y})]
    (signature,) = (model_t := model.to_object()).signatureDefs
    setattr(*((signature.inputs[0], "tensorIndex") if stale == "tensor" else (signature, "subgraphIndex")), 7)
    with pytest.warns(circletool.CircletoolWarning, match=f"left out.* there is no {stale} 7"):
        loaded = circletool.load(model_t)
    assert found(loaded) == [("warning", "signature", None, None)] * (stale == "tensor")
    assert circletool.Interpreter(loaded).run([-1, 2])[0].tolist() == [1, 2]


@pytest.mark.parametrize("signature", [(-1, 2, -1), (3,), (-1, 5)])
def test_a_stale_shape_signature_is_a_warning(signature):
    builder = circletool.Builder("tflite")
    model = builder.build(builder.abs(builder.input("x", (1, 2))))
    for tensor in model.main.tensors:
        tensor.shape_signature = signature
    assert {finding[:2] for finding in found(model)} == {("warning", "shape-signature")}
    assert circletool.Interpreter(model).run([[-1, 2]])[0].tolist() == [[1, 2]]


@pytest.mark.parametrize("method", ["equal", "add", "maximum"])
def test_more_axes_than_numpy_has_are_an_error(method):
    b = circletool.Builder()
    x = b.input("x", (1,))
    model = b.build(getattr(b, method)(x, x))
    model.main.inputs[0].shape = (1,) * 33
    assert any(finding.severity == "error" and "33 axes" in finding.message for finding in circletool.verify(model))
