import json

import numpy as np
import pytest

import circletool
from tests.support.float_networks import NETWORKS, SAMPLES, network, real_outputs, sqnr_db

MODEL = network(NETWORKS["classifier"])


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MODEL.save("float.tflite")
    np.save("data.npy", SAMPLES)


def test_it_writes_what_the_function_gives_and_says_what_was_lost(cli):
    done = cli("quantize", "float.tflite", "-i", "data.npy", "-o", "out.tflite", "--layer", "1=per-tensor", "--json")
    written, report = circletool.load("out.tflite"), json.loads(done.out)
    assert written.to_bytes() == circletool.quantize(MODEL, SAMPLES, layers={1: "per-tensor"}).to_bytes()
    assert (done.status, done.err, report["samples"], report["bytes"]) == (0, "", 8, len(written.to_bytes()))
    (output,), want, got = report["outputs"], real_outputs(MODEL), real_outputs(written)
    assert output["sqnr_db"] == pytest.approx(sqnr_db(MODEL, written), abs=0.01)
    assert output["largest_error"] == pytest.approx(np.abs(got - want).max(), rel=1e-3)
    assert output["top1_agreement"] == np.mean(got.argmax(-1) == want.argmax(-1))
    assert [layer["reason"] for layer in report["layers"]] == [None, "chosen", None]


def test_promoted_layers_are_reported(cli):
    done = cli("quantize", "float.tflite", "-i", "data.npy", "-o", "out.tflite", "--min-sqnr", 48)
    assert "Promoted:" in done.out
    assert float(done.out.splitlines()[-1].split()[2]) >= 48


def test_what_verify_finds_in_the_result_is_a_warning(cli):
    network(lambda b, x: b.tanh(x)).save("tanh.tflite")
    done = cli("quantize", "tanh.tflite", "-i", "data.npy", "-o", "out.circle", "--target", "onert-micro")
    assert (done.status, "can differ by 1 LSB" in done.err) == (0, True)


def test_weights_alone_need_no_data(cli):
    done = cli("quantize", "float.tflite", "-o", "out.circle", "--scheme", "weights-int4")
    assert (done.status, done.out.splitlines()[-1]) == (0, "Give samples with -i to measure what was lost.")


def test_a_layers_name_stays_text(cli):
    model = network(NETWORKS["prelu"])
    model.main.outputs[0].name = "a=b\x1b[31m"
    model.save("odd.tflite")
    done = cli("quantize", "odd.tflite", "-i", "data.npy", "-o", "out.tflite", "--layer", "a=b\x1b[31m=int16x8")
    assert (done.status, "a=b\\x1b[31m" in done.out, "\x1b" in done.out) == (0, True, False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o out.tflite", "no samples for"),
        ("-i data.npy -o float.tflite", "float.tflite"),
        ("-i data.npy -o out.circle --target litert", "does not read circle files; write .tflite"),
        ("-i data.npy -o out.tflite --layer MEAN", "WHICH=HOW"),
        ("-i data.npy -o out.tflite --config none.json", "none.json"),
        ("-i data.npy -o out.tflite --min-sqnr 200 --promote-to int16x8", "out of reach"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(cli, tmp_path, arguments, message):
    done = cli("quantize", "float.tflite", *arguments.split())
    assert (done.status, done.out, done.err.count("\n"), message in done.err) == (2, "", 1, True), done.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.npy", "float.tflite"]


def test_samples_that_are_all_zero_get_a_warning(cli):
    np.save("zeros.npy", np.zeros_like(SAMPLES))
    assert "zero in all the samples" in cli("quantize", "float.tflite", "-i", "zeros.npy", "-o", "out.tflite").err


def test_a_model_without_floats_is_not_asked_for_samples(cli):
    circletool.quantize(MODEL, SAMPLES).save("int8.tflite")
    assert "has no float32 operator" in cli("quantize", "int8.tflite", "-o", "out.tflite").err
