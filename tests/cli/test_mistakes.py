"""Ordinary mistakes give one line, and leave the folder as it was. The same idea has the same spelling."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from circletool import Builder, Quantization, load
from circletool.cli.app import COMMANDS

EXAMPLES = Path(__file__).parents[2] / "examples"
CALLS = {
    "dump": "MODEL",
    "view": "MODEL --no-browser",
    "diff": "MODEL int8.tflite",
    "run": "MODEL -i DATA -o out.npz",
    "eval": "MODEL -i DATA --truth truth.txt",
    "bench": "MODEL -i DATA",
    "convert": "MODEL -o out.circle",
    "quantize": "MODEL -i DATA -o out.tflite",
    "optimize": "MODEL -o out.tflite",
    "extract": "MODEL --ops 0 -o out.tflite",
    "verify": "MODEL --resolver out.h",
    "plan": "MODEL -o out.tflite",
    "compile": "MODEL -i DATA --self-test -o out",
    "compare": "MODEL -i DATA --against litert --case out",
    "test": "MODEL --junit out.xml",
    "testgen": "MODEL -i DATA -o out",
}


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLES / "edges.tflite", "int8.tflite")
    shutil.copy(EXAMPLES / "edges_float.tflite", "float.tflite")
    Path("cut.tflite").write_bytes(Path("int8.tflite").read_bytes()[:900])
    Path("truth.txt").write_text("0\n1\n")
    np.save("data.npy", np.zeros((2, 8, 8, 1), np.int8))
    np.save("wrong.npy", np.zeros((5, 7), np.float32))


@pytest.fixture
def refused(cli):
    def message(command):
        before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
        done = cli(*command.split())
        assert (done.status, done.out, done.err.count("\n")) == (2, "", 1), done
        assert {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")} == before
        return done.err

    return message


def call(name, model, data="data.npy"):
    return f"{name} {CALLS[name].replace('MODEL', model).replace('DATA', data)}"


def test_every_command_that_reads_a_model_is_tried():
    assert set(COMMANDS) - set(CALLS) == {"ops", "log-header"}


@pytest.mark.parametrize("name", CALLS)
def test_a_model_that_is_missing_damaged_or_no_model(refused, name):
    for model in ("missing.tflite", "cut.tflite", "truth.txt"):
        assert model in refused(call(name, model))


@pytest.mark.parametrize("name", [name for name in CALLS if "DATA" in CALLS[name]])
def test_data_that_is_missing_or_of_another_shape(refused, name):
    for data in ("missing.npy", "wrong.npy"):
        assert data in refused(call(name, "float.tflite", data))


@pytest.mark.parametrize("name", ["quantize", "optimize", "plan", "compile"])
def test_tosa_where_it_does_not_belong(refused, name):
    load("float.tflite").save("float.tosa")
    np.save("one.npy", np.zeros((1, 8, 8, 1), np.float32))
    assert "tflite" in refused(call(name, "float.tosa", "one.npy"))
    if name != "compile":
        assert "circletool convert" in refused(call(name, "float.tflite", "one.npy").replace("out.tflite", "out.tosa"))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("verify int8.tflite --resolver float.tflite", "would overwrite another file"),
        ("log-header -o truth.txt", "would overwrite another file"),
        ("run int8.tflite data.npy", "each -i takes one file or folder"),
        ("eval int8.tflite data.npy --truth truth.txt --against=", "--against is empty"),
        ("compile int8.tflite -o out --target esp-nn", "--numerics names a runtime's arithmetic and --cpu"),
        ("plan int8.tflite --numerics litert", "here --target names"),
        ("bench int8.tflite --numerics esp-nn", "the closest is --numerics micro-2026.08"),
        ("compare int8.tflite --against esp-nn", "the closest is --against micro-2026.08"),
        ("compare int8.tflite --against litert --seed 0 --case out --case-format zip", "must be one of"),
        ("compare missing.tflite --against litert --plot out.jpg", "must be .png or .svg"),
        ("testgen int8.tflite -o out --format tosa --numerics litert", "does not apply"),
        ("convert int8.tflite", "OUT is missing"),
        ("convert int8.tflite a.circle -o b.circle", "give one of them"),
        ("eval int8.tflite -i data.npy -i data.npy --truth truth.txt", "one data set"),
    ],
)
def test_a_mistake_is_named(refused, command, message):
    assert message in refused(command)


@pytest.mark.parametrize(
    ("command", "one", "other"),
    [
        ("eval int8.tflite --truth truth.txt", "data.npy", "-i data.npy"),
        ("convert int8.tflite", "out.circle", "-o out.circle"),
        ("compare float.tflite --against litert --seed 0", "--tolerance 0.5", "--rtol 0.5"),
    ],
)
def test_two_spellings(cli, command, one, other):
    first, second = (cli(*f"{command} {spelling}".split()) for spelling in (one, other))
    assert (first.status, first) == (0, second)


def test_a_target_chooses_the_numerics(cli):
    """TFLite Micro rounds twice and gives 1 for 0.4375; LiteRT's FULLY_CONNECTED rounds once."""
    b = Builder("tflite")
    weights = b.constant(np.int8([[1]]), quantization=Quantization(0.4375))
    b.build(
        b.fully_connected(b.input("x", (1, 1), "int8", Quantization(1)), weights, quantization=Quantization(1))
    ).save("fc.tflite")
    for options, want in {"": 1, "--target litert": 0, "--target litert --numerics micro": 1}.items():
        done = cli("run", "fc.tflite", "-i", "1", "--json", *options.split())
        assert (json.loads(done.out)["outputs"][0]["values"], done.err) == ([[want]], "")


@pytest.mark.parametrize("command", ["run --batch", "eval --truth truth.txt"])
def test_results_come_with_the_faults_of_the_target(cli, command):
    load("int8.tflite").save("int8.circle")
    done = cli(*command.split(), "int8.circle", "-i", "data.npy", "--target", "esp-nn")
    assert (done.status, "warning: these results may not be those of esp-nn: " in done.err) == (0, True)


def test_a_target_without_exact_numerics_says_so(cli):
    assert "can differ by 1 LSB" in cli("run", "int8.tflite", "--seed", 0, "--target", "onert-micro").err


def test_the_class_folders_of_eval_serve_for_calibration(cli):
    for index, folder in enumerate(["images/0", "images/1", "images/1"]):
        Path(folder).mkdir(parents=True, exist_ok=True)
        np.save(f"{folder}/{index}.npy", np.full((8, 8, 1), index / 2, np.float32))
    report = json.loads(cli("quantize", "float.tflite", "-i", "images", "-o", "out.tflite", "--json").out)
    assert (report["samples"], report["inputs"][0]["scale"]) == (3, pytest.approx(1 / 255))


@pytest.mark.parametrize(
    ("name", "place"),
    [("a;" * 200 + "end", f"(CONV_2D -> '{'a;' * 14}...{'a;' * 13}end'): "), ("", "(CONV_2D): ")],
    ids=["long", "empty"],
)
def test_a_name_in_prose(cli, refused, name, place):
    model = load("int8.tflite")
    model.main.operators[0].options["stride_w"], model.main.operators[0].outputs[0].name = 0, name
    model.save("bad.tflite")
    assert place in refused("run bad.tflite --seed 0")
    assert place in cli("verify", "bad.tflite").out
    assert name in json.loads(cli("verify", "bad.tflite", "--json").out)["findings"][0]["place"]


@pytest.mark.parametrize("command", ["verify int8.tflite --resolver", "log-header -o"])
def test_a_header_replaces_only_a_generated_one(cli, refused, command):
    load("int8.tflite").save("model_data.h")
    assert "would overwrite" in refused(f"{command} model_data.h")
    Path("out.h").touch()
    assert [cli(*command.split(), "out.h").status for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("name", ["extract", "plan", "optimize"])
def test_the_model_in_a_package_is_an_input_too(cli, refused, name):
    Path("metadata").mkdir()
    Path("metadata/MANIFEST").write_text(r'{"models": ["int\u0038.tflite"], "note": "from float.tflite"}')
    assert "reads that file" in refused(call(name, ".").replace("out.tflite", "int8.tflite"))
    assert cli(*call(name, ".").replace("out.tflite", "float.tflite").split()).status == 0


def test_a_narrow_terminal_cuts_the_name_and_not_the_operator(cli):
    model = load("int8.tflite")
    for tensor in model.main.tensors:
        tensor.name = "a;" * 200 + "end"
    model.save("long.tflite")
    line = "Memory peaks at operator 1 (DEPTHWISE_CONV_2D -> 'a;a;a;a;a;a;...;a;a;a;a;end'):"
    assert line in cli("plan", "long.tflite").out.splitlines()


def test_options_that_find_nothing_say_so(cli):
    assert "its kinds are AVERAGE_POOL_2D, CONV_2D, " in cli("dump", "int8.tflite", "--kind", "conv2d").err
    assert "nothing is checked" in cli("run", "int8.tflite", "--seed", 0, "--int-atol", 1).err


@pytest.mark.parametrize("command", [(), ("run",)])
def test_help_shows_no_value_after_a_flag(cli, command):
    assert "bool" not in cli(*command, "--help").out.lower()
