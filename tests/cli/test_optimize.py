import json
from pathlib import Path

import numpy as np
import pytest

import circletool
from circletool import Builder, Interpreter, Metadata, Quantization
from circletool.transforms.optimize import optimizer

Q = Quantization(0.05, -3)


@pytest.fixture(autouse=True)
def _models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    b = Builder("tflite")
    x = b.quantize(b.input("image", (-1, 4)), dtype="int8", quantization=Q)
    y = b.dequantize(b.relu6(b.add(x, b.constant([1, 2, 3, 4], dtype="int8", quantization=Q), quantization=Q)))
    y.name = "scores"
    b.signature("serve")
    model = b.build(y)
    model.metadata.append(Metadata("notes", np.frombuffer(b"trained on Tuesday", np.uint8)))
    model.save("net.tflite")
    b = Builder("tflite")
    b.build(b.gelu(b.squeeze(b.input("x", (1, 4))))).save("gelu.tflite")


def test_the_report_has_the_sizes_before_and_after(cli):
    finished = cli("optimize", "net.tflite", "-o", "out.tflite", "--json")
    report = json.loads(finished.out)
    for side, name, operators in (("before", "net.tflite", 4), ("after", "out.tflite", 3)):
        arena = circletool.plan(circletool.load(name)).arena_bytes
        assert report[side] == {"operators": operators, "bytes": Path(name).stat().st_size, "arena_bytes": arena}
    assert (finished.status, report["rewrites"], report["checked"]) == (0, {"fuse-activations": 1}, True)


def test_integer_io_keeps_names_and_signatures(cli):
    assert cli("optimize", "net.tflite", "-o", "out.tflite", "--integer-io").status == 0
    interpreter = Interpreter(circletool.load("out.tflite"), signature="serve")
    ends = [(tensor.name, tensor.dtype, tensor.quantization) for tensor in (*interpreter.inputs, *interpreter.outputs)]
    assert ends == [("image", "int8", Q), ("scores", "int8", Q)]
    assert interpreter.run(np.int8([[-100, 0, 10, 120]]))[0].tolist() == [[-3, 5, 16, 117]]


@pytest.mark.parametrize(("target", "signatures"), [([], 1), (["--target", "micro"], 0)])
def test_strip_removes_what_the_target_never_reads(cli, target, signatures):
    assert cli("optimize", "net.tflite", "-o", "out.tflite", "--strip", *target).status == 0
    model = circletool.load("out.tflite")
    assert ({t.name for t in model.main.tensors}, model.metadata, len(model.signatures)) == ({""}, [], signatures)


def test_strip_keeps_an_arena_plan_that_still_holds(cli):
    cli("plan", "gelu.tflite", "-o", "planned.tflite")
    finished = cli("optimize", "planned.tflite", "-o", "out.tflite", "--strip")
    assert ([entry.name for entry in circletool.load("out.tflite").metadata], finished.err) == (
        ["OfflineMemoryAllocation"],
        "",
    )


@pytest.mark.parametrize("shape", ["3,4", "[3, 4]", "3x4", "image=(3, 4)", "0=3,4", " 3 4 "])
def test_a_shape_is_read_as_people_write_it(cli, shape):
    assert cli("optimize", "net.tflite", "-o", "out.tflite", "--input-shape", shape).status == 0
    (y,) = circletool.load("out.tflite").main.outputs
    assert (y.shape, y.dynamic_axes) == ((3, 4), ())


def test_what_remains_for_the_target_is_listed(cli):
    finished = cli("optimize", "gelu.tflite", "-o", "out.circle", "--target", "onert-micro")
    assert finished.status == 1
    assert "GELU" in finished.out
    assert "1 error and 0 warnings remain for onert-micro" in finished.out
    assert [operator.kind for operator in circletool.load("out.circle").main.operators] == ["RESHAPE", "GELU"]


def test_nothing_is_written_if_the_results_differ(cli, monkeypatch):
    def drop_the_clamp(graph, operator):
        return operator.kind == "RELU6" and graph.bypass(operator, *operator.inputs)

    monkeypatch.setitem(optimizer._OPERATOR_PASSES, "remove-identities", drop_the_clamp)
    Path("out.tflite").write_text("earlier")
    finished = cli("optimize", "net.tflite", "-o", "out.tflite")
    assert (finished.status, Path("out.tflite").read_text()) == (1, "earlier")
    assert "differs in the micro numerics: output 0" in finished.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("net.tflite --passes fold", "there is no pass 'fold'; the passes are remove-dead,"),
        ("net.tflite --input-shape -1,4", "--input-shape takes sizes such as"),
        ("net.tflite --input-shape 4", "cannot have the shape [4]"),
        ("net.tflite --input-shape y=1,4", "there is no input 'y'; the model has 'image'"),
        ("net.tflite --input-shape 1,5 --no-check", "does not take these input shapes: operator 1 (ADD"),
        ("net.tflite --target esp32", "the target must be one of"),
        ("net.tflite --atol -1", "atol must be 0 or more"),
        ("gelu.tflite --integer-io", "no QUANTIZE or DEQUANTIZE gives input 'x' an integer form"),
    ],
)
def test_bad_arguments_get_one_line(cli, arguments, message):
    finished = cli("optimize", "-o", "out.tflite", *arguments.split())
    assert (finished.status, finished.err.count("\n"), Path("out.tflite").exists()) == (2, 1, False)
    assert message in finished.err
