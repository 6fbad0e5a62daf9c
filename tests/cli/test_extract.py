import json

import numpy as np
import pytest

import circletool
from tests.support.oracles import run_oracle


@pytest.fixture
def path(tmp_path):
    builder = circletool.Builder("tflite")
    x = builder.input("x", (3,))
    for kind in ("ABS", "SQRT", "NEG", "EXP", "LOG"):
        (x,) = builder.operator(kind, x)
        x.name = kind.lower()
    builder.build(x).save(tmp_path / "model.tflite")
    return tmp_path / "model.tflite"


@pytest.mark.parametrize(
    ("arguments", "kinds", "inputs"),
    [
        (["--ops", "1-2"], ["SQRT", "NEG"], ["abs"]),
        (["--ops", "0 - 1, 4"], ["ABS", "SQRT", "LOG"], ["x", "exp"]),
        (["--from", "sqrt", "--to", "exp"], ["NEG", "EXP"], ["sqrt"]),
        (["--to", "1"], ["ABS"], ["x"]),
    ],
)
def test_selection(cli, path, arguments, kinds, inputs):
    finished = cli("extract", path, *arguments, "-o", piece := path.with_name("piece.circle"), "--json")
    assert [entry["name"] for entry in json.loads(finished.out)["inputs"]] == inputs
    assert [operator.kind for operator in circletool.load(piece).main.operators] == kinds


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--ops", "3-1"], "'3-1' is neither"),
        (["--ops", "1,,2"], "'' is neither"),
        (["--ops", "-1"], "'-1' is neither"),
        (["--ops", "0-9999999999"], "there is no operator 5"),
        (["--to", "nothing"], "no tensor is named 'nothing'"),
        (["--ops", "1", "--to", "neg"], "either --ops"),
        ([], "either --ops"),
    ],
)
def test_refusals(cli, path, arguments, message):
    finished = cli("extract", path, *arguments, "-o", piece := path.with_name("piece.circle"))
    assert (finished.status, piece.exists()) == (2, False)
    assert message in finished.err


@pytest.mark.corpus
@pytest.mark.oracle
@pytest.mark.parametrize(("name", "halves"), [("kws_ref_model", "0-5 6-12"), ("pretrainedResnet_quant", "0-5 6-15")])
def test_two_halves_give_the_whole_result_on_litert(cli, shared, tmp_path, name, halves):
    folder = shared / "corpus/mlperf-tiny" / name
    values = {circletool.load(folder / "model.tflite").main.inputs[0].name: np.load(folder / "inputs.npz")["0.0"]}
    for operators in halves.split():
        assert cli("extract", folder / "model.tflite", "--ops", operators, "-o", tmp_path / "half.tflite").status == 0
        half = circletool.load(tmp_path / "half.tflite")
        (outputs,) = run_oracle("litert", half, [values[tensor.name] for tensor in half.main.inputs])
        values = {tensor.name: array for tensor, array in zip(half.main.outputs, outputs, strict=True)}
    np.testing.assert_array_equal(outputs[0], np.load(folder / "litert.npz")["0.0"], strict=True)
