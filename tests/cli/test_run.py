import json
from pathlib import Path

import h5py
import numpy as np
import pytest

import circletool
from circletool import Quantization


@pytest.fixture(autouse=True)
def _models(tmp_path, monkeypatch):
    """pair.circle gives a + b and a * b; scores.tflite passes five int8 values through."""
    monkeypatch.chdir(tmp_path)
    builder = circletool.Builder()
    a, b = builder.input("a", (1, 3)), builder.input("b", (1, 3))
    builder.signature("both", inputs=["left", "right"], outputs=["sum", "product"])
    builder.build(builder.add(a, b), builder.mul(a, b)).save("pair.circle")
    builder = circletool.Builder("tflite")
    builder.build(builder.reshape(builder.input("x", (5,), "int8", Quantization(0.5, -2)), [1, 5])).save(
        "scores.tflite"
    )


PAIR = ("run", "pair.circle", "-i", "1,2,3", "-i", "4,0.5,-1")
SCORES = ("run", "scores.tflite", "-i", "-128,7,0,7,-2")
SUM, PRODUCT = np.float32([[5, 2.5, 2]]), np.float32([[4, 1, -3]])


def test_outputs_are_printed(cli):
    finished = cli(*PAIR)
    assert (finished.status, finished.err) == (0, "")
    assert finished.out.splitlines()[1::2] == ["  5.0, 2.5, 2.0", "  4.0, 1.0, -3.0"]


def test_real_values_stand_beside_quantized_ones(cli):
    assert "-128 (-63), 7 (4.5), 0 (1), 7 (4.5), -2 (0)" in cli(*SCORES).out
    (output,) = json.loads(cli(*SCORES, "--json").out)["outputs"]
    assert (output["values"], output["real"]) == ([[-128, 7, 0, 7, -2]], [[-63, 4.5, 1, 4.5, 0]])


def test_real_inputs_are_quantized_only_on_request(cli):
    assert cli("run", "scores.tflite", "-i", "0.5,1,2,3,4").status == 2
    assert "-1 (0.5), 0 (1), 2 (2)" in cli("run", "scores.tflite", "-i", "0.5,1,2,3,4", "--quantize").out


def test_top_scores_with_labels(cli):
    Path("labels.txt").write_bytes("\ufeffa\r\n[red]b\x1b[0m\r\nc\r\n\r\nd\r\ne\r\n".encode())
    rows = [line.split() for line in cli(*SCORES, "--top", 3, "--labels", "labels.txt").out.splitlines()[2:]]
    assert rows == [["1", "7", "4.5", r"[red]b\x1b[0m"], ["3", "7", "4.5", "d"], ["2", "0", "1", "c"]]


def test_labels_that_are_one_short_are_refused(cli):
    Path("labels.txt").write_text("a\nb\nc\nd\n")
    assert "4 labels, but the model has 5 classes; is a background" in cli(*SCORES, "--labels", "labels.txt").err


def test_long_outputs_are_cut_unless_all_is_asked_for(cli):
    builder = circletool.Builder()
    builder.build(builder.abs(builder.input("x", (3, 50, 1), "int32"))).save("long.circle")
    command = ("run", "long.circle", "-i", ",".join(map(str, range(150))))
    assert "  [1] 50, 51," in cli(*command).out
    assert "99\n  and 50 more" in cli(*command).out
    assert cli(*command, "--all").out.endswith(" 149\n")


def test_json_has_no_bare_nan(cli):
    builder = circletool.Builder()
    builder.build(builder.abs(builder.input("x", (1, 3)))).save("abs.circle")
    printed = cli("run", "abs.circle", "-i", "nan,-inf,0.1", "--json").out
    assert json.loads(printed, parse_constant=pytest.fail)["outputs"][0]["values"] == [["NaN", "Infinity", 0.1]]


def test_outputs_and_trace_are_saved(cli):
    assert cli(*PAIR, "-o", "out.npz", "--trace", "layers.npz", "--output-prefix", "out").status == 0
    with np.load("out.npz") as saved, np.load("layers.npz") as layers:
        assert saved.files == ["output0", "output1"]
        assert layers.files == ["0", "1", "2", "3"]
        np.testing.assert_array_equal(list(saved.values()), [SUM, PRODUCT], strict=True)
        np.testing.assert_array_equal(layers["3"], PRODUCT, strict=True)
    assert (Path("out0").read_bytes(), Path("out1").read_bytes()) == (SUM.tobytes(), PRODUCT.tobytes())


def test_a_golden_pair(cli):
    for name, arrays in {"input.h5": ([[1, 2, 3]], [[4, 0.5, -1]]), "expected.h5": (SUM, PRODUCT + 0.01)}.items():
        with h5py.File(name, "w") as file:
            file["value/0"], file["value/1"] = np.array(arrays, ">f4")
    command = ("run", "pair.circle", "-i", "input.h5", "--expect", "expected.h5")
    finished = cli(*command)
    assert finished.status == 1
    assert "3 of 3 values differ" in finished.out.splitlines()[-1]
    assert cli(*command, "--atol", 0.02).status == 0
    assert "no values for the output" in cli(*PAIR, "--expect", "5,2.5,2").err


def test_a_signature_has_its_own_names(cli):
    printed = cli("run", "pair.circle", "--signature", "both", "-i", "right=1,1,1", "-i", "left=1,2,3").out
    assert "output 0 'sum' float32[1,3]\n  2.0, 3.0, 4.0\n" in printed


def test_a_seed_repeats_and_fills_in(cli):
    first, again, other = (cli("run", "pair.circle", "--seed", seed).out for seed in (1, 1, 2))
    assert first == again != other
    product = json.loads(cli("run", "pair.circle", "-i", "b=0,0,0", "--seed", 1, "--json").out)["outputs"][1]
    assert product["values"] == [[0, 0, 0]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (PAIR[:2], "no data for input 0 'a' float32[1,3], input 1 'b'"),
        (PAIR[:4], "no data for input 1 'b'"),
        ((*PAIR, "-o", "out.npy"), "has 2 outputs; use .npz"),
        ((*PAIR, "-o", "pair.circle"), "the suffix must be"),
        ((*PAIR, "-o", "x.npz", "--trace", "./x.npz"), "two outputs have that name"),
        ((*PAIR, "-o", "missing/out.npz"), "cannot write"),
        ((*PAIR, "--numerics", "cmsis"), "one of micro, litert, micro-2026.08"),
        ((*PAIR, "--subgraph", "3"), "no subgraph 3"),
        ((*PAIR, "--batch", "--seed", "1"), "does not go with --seed"),
    ],
)
def test_a_mistake_is_one_line(cli, arguments, cause):
    finished = cli(*arguments)
    assert (finished.status, finished.out, finished.err.count("\n")) == (2, "", 1)
    assert cause in finished.err


@pytest.mark.parametrize(
    "arguments",
    [
        ("-i", "in0", "--output-prefix", "in"),
        ("-i", "in", "--output-prefix", "./in"),
        ("-i", "x=in0", "-o", "link.bin"),
    ],
)
def test_an_output_never_replaces_an_input(cli, arguments):
    Path("in0").write_bytes(bytes(5))
    Path("link.bin").symlink_to("in0")
    assert "this command reads that file" in cli("run", "scores.tflite", *arguments).err


def test_an_output_never_replaces_the_model(cli):
    Path("scores.tflite").rename("model.bin")
    assert "this command reads that file" in cli("run", "model.bin", "--seed", 0, "-o", "model.bin").err


def test_a_batch_is_saved_across_chunks(cli):
    a, b = np.random.default_rng(0).normal(size=(2, 2500, 1, 3)).astype(np.float32)
    np.savez("set.npz", a=a, b=b)
    finished = cli("run", "pair.circle", "--batch", "-i", "set.npz", "-o", "out.npz", "--output-prefix", "out")
    assert finished.out.startswith("2,500 samples\n")
    with np.load("out.npz") as saved:
        np.testing.assert_array_equal(list(saved.values()), [a + b, a * b], strict=True)
    assert Path("out1").read_bytes() == (a * b).tobytes()


def test_a_folder_is_printed_by_file(cli):
    Path("set").mkdir()
    Path("set/10.csv").write_text("0,0,0,0,8")
    np.int8([0, 2, 0, 0, 0]).tofile("set/9.bin")
    command = ("run", "scores.tflite", "--batch", "-i", "set", "--top", 1)
    assert cli(*command).out == "9.bin: 1 (2)\n10.csv: 4 (5)\n"
    samples = json.loads(cli(*command, "--json").out)["samples"]
    assert [(s["sample"], s["outputs"][0]["top"][0][0]["index"]) for s in samples] == [("9.bin", 1), ("10.csv", 4)]


def test_a_late_fault_in_a_batch_keeps_the_old_output(cli):
    samples = np.zeros((2000, 5), np.int64)
    samples[-1] = 300
    np.save("set.npy", samples)
    Path("out.npy").write_bytes(b"old")
    assert cli("run", "scores.tflite", "--batch", "-i", "set.npy", "-o", "out.npy").status == 2
    assert Path("out.npy").read_bytes() == b"old"


@pytest.mark.parametrize("option", [("-o", "no/y.npy"), ("--output-prefix", "no/y"), ("--batch", "--plot", "no/y.png")])
def test_a_bad_output_path_is_refused_before_the_data_is_read(cli, option):
    assert "cannot write" in cli("run", "scores.tflite", "-i", "1,wrong", *option).err
