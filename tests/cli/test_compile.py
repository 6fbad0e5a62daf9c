import json
from pathlib import Path

import numpy as np
import pytest

import circletool
from tests.support.models import one_operator

EDGES = Path(__file__).parents[2] / "examples/edges.tflite"
FILES = ["net.h", "net.c", "net_kernels.h", "net_constants.h"]


def test_it_writes_the_files_and_prints_the_memory(cli, tmp_path):
    finished = cli("compile", EDGES, "-o", tmp_path / "new/folder", "--json")
    report = json.loads(finished.out)
    assert (finished.status, finished.err, report["files"]) == (0, "", FILES)
    assert f"#define NET_ARENA_BYTES {report['arena_bytes']}\n" in (tmp_path / "new/folder/net.h").read_text()


def test_the_text_is_repeatable_and_has_only_the_kernels_in_use():
    files = circletool.compile_to_c(circletool.load(EDGES)).files
    assert files == circletool.compile_to_c(circletool.load(EDGES)).files
    assert "softmax" in files["net_kernels.h"].lower()
    assert not any(word in files["net_kernels.h"].lower() for word in ("lstm", "__asm__", "malloc", "stdio"))


def test_a_chain_of_element_wise_operators_works_in_place():
    b = circletool.Builder()
    model = b.build(b.reshape(b.tanh(b.add(b.relu(b.input("x", (1000,))), 1.0)), [10, 100]))
    assert circletool.compile_to_c(model).arena_bytes == 4000


def test_compiling_again_replaces_its_own_files_only(cli, tmp_path):
    assert cli("compile", EDGES, "-o", tmp_path, "--self-test").status == 0
    assert cli("compile", EDGES, "-o", tmp_path).status == 0
    assert not any("self_test" in path.read_text() for path in tmp_path.iterdir())
    (tmp_path / "main.c").write_text("int main(void) {}")
    finished = cli("compile", EDGES, "-o", tmp_path, "--name", "main")
    assert (finished.status, "did not write this file" in finished.err) == (2, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted([*FILES, "main.c"])
    assert (tmp_path / "main.c").read_text() == "int main(void) {}"


def test_a_refusal_names_every_operator_and_writes_nothing(cli, tmp_path):
    b = circletool.Builder()
    x = b.input("x", (2, 3))
    b.build(b.relu(b.sign(b.l2_normalization(b.sign(x))))).save(tmp_path / "m.circle")
    finished = cli("compile", tmp_path / "m.circle", "-o", tmp_path / "out")
    assert finished.status == 2
    assert "no C kernel for SIGN (operators 0, 2); L2_NORMALIZATION (operator 1)\n" in finished.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--name", "../net"], "ASCII letters and digits"),
        (["--name", "3d"], "start with a letter"),
        (["--name", "String"], "would hide the C library's string.h"),
        (["--name", "signal"], "would hide the C library's signal.h"),
        (["--name", "net_constants"], "would replace a file of a model named 'net'"),
        (["--cpu", "m0"], "generic or cortex-m4"),
        (["--numerics", "other"], "micro"),
        (["-i", "1,2,3"], "add --self-test"),
    ],
)
def test_bad_arguments(arguments, message, cli, tmp_path):
    finished = cli("compile", EDGES, "-o", tmp_path / "out", *arguments)
    assert (finished.status, finished.err.count("\n"), list(tmp_path.iterdir())) == (2, 1, [])
    assert message in finished.err


def test_the_cpu_may_be_written_as_arm_does(cli, tmp_path):
    assert cli("compile", EDGES, "-o", tmp_path, "--cpu", "Cortex-M4").status == 0
    assert "smlad" in (tmp_path / "net_kernels.h").read_text()


def test_only_the_batch_may_be_dynamic():
    model, _ = one_operator("RELU", np.zeros((1, 4), np.float32))
    model.main.inputs[0].shape_signature = (-1, 4)
    assert circletool.compile_to_c(model).arena_bytes == 16
    model.main.inputs[0].shape_signature = (1, -1)
    with pytest.raises(circletool.UnsupportedError, match=r"dynamic shape \[1, -1\]"):
        circletool.compile_to_c(model)


def test_a_model_that_the_interpreter_would_misread_is_refused():
    model, _ = one_operator("RELU", np.zeros(4, np.float32))
    model.main.extras["deprecated_data_format"] = "CHANNELS_FIRST"
    with pytest.raises(circletool.UnsupportedError, match="CHANNELS_FIRST"):
        circletool.compile_to_c(model)
