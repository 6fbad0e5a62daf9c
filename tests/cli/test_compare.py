import json
from xml.etree import ElementTree

import numpy as np
import pytest

import circletool
from circletool import Quantization
from tests.support.device import X, device_layers, network, spoiled
from tests.support.models import one_operator, quantized

MODEL = network()
SAMPLES = np.random.default_rng(1).integers(-128, 128, (5, *X.shape), np.int8)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MODEL.save("model.tflite")
    np.save("x.npy", X)
    np.savez("good.npz", **device_layers())
    np.savez("bad.npz", **device_layers({1: {"limits": lambda _: (-128, 127)}}))
    np.savez("odd.npz", x=X, **device_layers({1: {"result": spoiled(np.s_[:, 0, :, 2])}}))


def test_command(cli):
    good = cli("compare", "model.tflite", "--against", "good.npz", "-i", "x.npy", "--json")
    assert (good.status, json.loads(good.out)["first_difference"]) == (0, None)
    bad = cli("compare", "model.tflite", "--against", "bad.npz", "-i", "x.npy", "--json")
    wanted = {"operator": 1, "tensor": MODEL.main.indices()[MODEL.main.tensor("second")], "cause": "missing activation"}
    assert bad.status == 1
    assert json.loads(bad.out)["first_difference"].items() >= wanted.items()
    odd = " ".join(cli("compare", "model.tflite", "--against", "odd.npz").out.split())
    assert "Cause: unknown The errors lie in 1 of 4 channels (2), all within 1 pixel of the border." in odd
    assert cli("compare", "model.tflite", "--against", "good.npz").status == 2


def test_command_over_a_data_set(cli):
    np.save("samples.npy", SAMPLES)
    finished = cli("compare", "model.tflite", "--against", "model.tflite", "-i", "samples.npy", "--batch")
    assert finished.status == 0
    assert "over 5 samples" in finished.out
    assert "top-1 agreement 100.00%" in finished.out


def test_command_with_too_little_evidence(cli):
    np.savez("stuck.npz", x=X, first=device_layers()["first"], second=np.full((1, 9, 8, 4), 127, np.int8))
    assert "Cause: unknown" in cli("compare", "model.tflite", "--against", "stuck.npz").out
    model, _ = one_operator("ADD", *[quantized(np.int8([1]), 1)] * 2, quantization=Quantization(1, -3))
    model.save("one.circle")
    np.savez("one.npz", input0=np.int8([1]), input1=np.int8([1]), output0=np.int8([2]))
    text = " ".join(cli("compare", "one.circle", "--against", "one.npz").out.split())
    assert "Cause: unknown There is too little evidence" in text
    assert "but not confirmed: - the result's zero point is not added" in text
    first = json.loads(cli("compare", "one.circle", "--against", "one.npz", "--json").out)["first_difference"]
    assert (first["explanations"], first["inconclusive"][0]["cause"]) == ([], "missing zero point")


def test_the_guilty_operator_becomes_a_test(cli, tmp_path):
    assert cli("compare", "model.tflite", "--against", "bad.npz", "-i", "x.npy", "--case", "case").status == 1
    (path,) = tmp_path.glob("case/*.tflite")
    piece, layers = circletool.load(path), device_layers()
    assert [operator.options["fused_activation_function"] for operator in piece.main.operators] == ["RELU"]
    for name, layer in (("inputs", "first"), ("expected", "second")):
        np.testing.assert_array_equal(*np.load(f"{path}.{name}.npz").values(), layers[layer])
    assert cli("test", "case").out.endswith("1 passed, 0 failed\n")


def test_pictures(cli, tmp_path):
    model = network()
    model.main.tensor("second").name = model.main.tensor("sum").name = "$\\bad$ <&> \x01名"
    model.save("named.tflite")
    cli("plan", "named.tflite", "--plot", "plan.svg")
    assert "$\\\\bad$ <&> \\x01名" in "".join(ElementTree.parse("plan.svg").getroot().itertext())
    cli("compare", "model.tflite", "--against", "bad.npz", "-i", "x.npy", "--plot", "errors.PNG")
    assert (tmp_path / "errors.PNG").read_bytes().startswith(b"\x89PNG")
    assert "must be .png or .svg" in cli("plan", "model.tflite", "--plot", "plan.gif").err


def test_a_dump_without_its_input_may_come_from_another(cli):
    np.savez("late.npz", **device_layers({1: {"result": spoiled(np.s_[:, 0, :, 2])}}))
    for dump, source, doubt in (("good", "--seed=1", True), ("odd", "--seed=1", False), ("late", "-ix.npy", False)):
        done = cli("compare", "model.tflite", "--against", f"{dump}.npz", source)
        assert (done.status, "may have had another input" in done.out) == (1, doubt)


def test_a_dump_that_numbers_the_operators(cli):
    np.savez("numbered.npz", **{str(index): values for index, values in enumerate(device_layers().values())})
    done = cli("compare", "model.tflite", "--against", "numbered.npz", "-i", "x.npy")
    assert (done.status, "for an operator, write op3" in done.err, "--batch" in done.err) == (2, True, False)
