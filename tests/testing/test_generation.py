import shutil
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pytest

import circletool
from circletool import Builder, CircletoolWarning, Interpreter, InvalidModelError, UnsupportedError
from circletool.testing import generate_cases, load_cases
from tests.support.models import const, one_operator, quantized
from tests.support.oracles import run_oracle

EDGES = Path(__file__).parents[2] / "examples/edges.tflite"
ODD_FLOATS = np.float32([0.1, -0.0, 1e-45, 3.4028235e38, 7.038531e-26, 16777216, np.inf, -np.inf, np.nan])
BASE_CLASSES = """
#pragma once
#include <vector>
namespace onert_micro::test_model {
template <typename T, typename U = T> struct TestDataBase {
  virtual ~TestDataBase() = default;
  virtual const unsigned char *get_model_ptr() = 0;
  virtual const std::vector<T> &get_input_data_by_index(int) = 0;
  virtual const std::vector<U> &get_output_data_by_index(int) = 0;
};
struct NegTestDataBase {
  virtual ~NegTestDataBase() = default;
  virtual const unsigned char *get_model_ptr() = 0;
};
}
"""
PRINTERS = """
#include <cstdio>
using namespace onert_micro::test_model;
template <typename T> void print(const std::vector<T> &values) {
  for (T value : values) fwrite(&value, sizeof value, 1, stdout);
}
template <typename T, typename U> void print(TestDataBase<T, U> &&data) {
  fwrite(data.get_model_ptr() + 4, 1, 4, stdout);
  print(data.get_input_data_by_index(0));
  print(data.get_output_data_by_index(0));
}
void print(NegTestDataBase &&data) { fwrite(data.get_model_ptr() + 4, 1, 4, stdout); }
"""
needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")


def save_quietly(cases, folder, format="onert-micro"):
    with warnings.catch_warnings(action="ignore", category=CircletoolWarning):
        return [path for case in cases for path in case.save(folder, format)]


def compiled_values(headers, folder):
    """What a program sees through the base classes: each model's identifier, first input and first output."""
    (folder / "test_models").mkdir()
    (folder / "test_models/TestDataBase.h").write_text(BASE_CLASSES)
    includes = "".join(f'#include "{header.name}"\n' for header in headers)
    classes = (header.read_text().split("\nclass ")[1].split()[0] for header in headers)
    calls = "".join(f"print({name}());" for name in classes)
    (folder / "main.cpp").write_text(f"{includes}{includes}{PRINTERS}int main() {{ {calls} }}\n")
    (folder / "second.cpp").write_text(includes)
    command = ["g++", "-std=c++17", "-Wall", "-Wextra", "-Werror", "-I.", "main.cpp", "second.cpp"]
    subprocess.run(command, cwd=folder, check=True)
    return subprocess.run([folder / "a.out"], capture_output=True, check=True).stdout


def first_values(cases):
    return b"".join(b"CIR0" + b"".join(x.tobytes() for x in case.inputs[:1] + case.expected[:1]) for case in cases)


@needs_compiler
def test_headers_compile_together_and_hold_the_values(tmp_path):
    cases = generate_cases(circletool.load(EDGES), name="edges", per_operator=True, negative=True)
    for name, kind, *operands in [
        ("neg_odd", "NEG", ODD_FLOATS),
        ("3 */ ../int", "LESS", np.int64([-(2**63), 2**63 - 1]), np.int64([0, 0])),
        ("class", "SELECT_V2", np.array([True, False]), np.int32([-(2**31), 1]), np.int32([2, 3])),
        ("模型", "ABS", np.zeros((0, 2), np.float32)),
    ]:
        model, inputs = one_operator(kind, *operands)
        for tensor in model.main.tensors:
            tensor.name += '*/ "\n#error \\'
        cases += generate_cases(model, inputs, name=name)
    headers = save_quietly(cases, tmp_path)
    assert {header.parent for header in headers} == {tmp_path}
    assert [case.run(atol=0).status for case in load_cases(tmp_path)] == ["passed"] * len(cases)
    assert compiled_values(headers, tmp_path) == first_values(cases)


@pytest.mark.corpus
@needs_compiler
def test_kws_gives_13_headers(cli, shared, tmp_path):
    finished = cli(
        "testgen", shared / "corpus/mlperf-tiny/kws_ref_model/model.tflite", "-o", tmp_path, "--per-operator"
    )
    headers = sorted(tmp_path.glob("*.h"))
    assert (finished.status, len(headers)) == (0, 13)
    assert cli("test", tmp_path).out == "13 passed, 0 failed\n"
    assert compiled_values(headers, tmp_path) == first_values(load_cases(tmp_path))


@pytest.mark.parametrize("format", ["onert-micro", "npz", "raw"])
def test_a_saved_case_holds_the_given_inputs_and_their_result(tmp_path, format):
    b = Builder("tflite")
    x, y = b.input("input1", (None, 3), "float32"), b.input("input0", (), "float32")
    inputs = [ODD_FLOATS.reshape(3, 3), np.float32(2)]
    generate_cases(b.build(b.neg(x), b.neg(y)), inputs)[0].save(tmp_path / "new", format)
    (case,) = load_cases(tmp_path)
    assert case.model.format == ("tflite" if format == "npz" else "circle")
    assert [values.tobytes() for values in case.inputs] == [values.tobytes() for values in inputs]
    np.testing.assert_array_equal(case.expected[0], -inputs[0], strict=True)
    assert case.expected[1] == -2
    assert case.run(atol=0).status == "passed"


@pytest.mark.oracle
@pytest.mark.parametrize("numerics", ["micro", "litert"])
def test_generated_headers_pass_on_the_runtime_that_they_follow(tmp_path, numerics):
    save_quietly(generate_cases(circletool.load(EDGES), per_operator=True, numerics=numerics), tmp_path)
    cases = load_cases(tmp_path)
    assert len(cases) == 5
    for case in cases:
        case.check(*run_oracle(numerics, case.model, case.inputs))


def test_each_operator_gets_its_real_activations():
    b = Builder()
    x = b.input("x", (2,), "float32")
    model = b.build(b.sub(b.abs(x), b.mul(x, x)))
    for tensor in model.main.tensors:
        tensor.name = "same"
    cases = generate_cases(model, [np.float32([-3, 2])], name="m", per_operator=True)
    assert {str(case): (np.array(case.inputs).tolist(), case.expected[0].tolist()) for case in cases} == {
        "m_0_abs": ([[-3, 2]], [3, 2]),
        "m_1_mul": ([[-3, 2]], [9, 4]),
        "m_2_sub": ([[3, 2], [9, 4]], [-6, -2]),
    }


@pytest.mark.parametrize("format", ["onert-micro", "npz", "raw"])
def test_negative_variants_are_invalid(tmp_path, format):
    cases = generate_cases(circletool.load(EDGES), negative=True)
    assert [*map(str, cases)] == ["model", "model_wrong_type", "model_wrong_shape", "model_no_quantization"]
    save_quietly(cases[1:], tmp_path, format)
    loaded = load_cases(tmp_path)
    assert [(case.negative, case.run().status) for case in loaded] == [(True, "passed")] * 3
    for case in loaded:
        with pytest.raises(InvalidModelError):
            Interpreter(case.model)


def test_a_fault_that_the_model_allows_gives_no_variant():
    model, _ = one_operator("ABS", ODD_FLOATS)
    assert [*map(str, generate_cases(model, negative=True))] == ["model", "model_wrong_type"]


def test_names_that_lose_letters_stay_apart():
    model, _ = one_operator("ABS", ODD_FLOATS)
    names = ["模型", "模式", "a" * 300, "a" * 301]
    assert len({generate_cases(model, name=name)[0].files(".")[0] for name in names}) == 4


def test_a_header_warns_where_onert_micro_departs(tmp_path):
    model, inputs = one_operator("TANH", quantized(np.int8([1]), 0.1))
    with pytest.warns(CircletoolWarning, match="for TANH, onert-micro computes in float and truncates"):
        generate_cases(model, inputs)[0].save(tmp_path)


def test_a_type_without_a_c_name_writes_nothing(tmp_path):
    model, inputs = one_operator("CAST", np.float32([1]), dtype="float16")
    with pytest.raises(UnsupportedError, match=r"cannot hold the float16 .* use the format npz"):
        generate_cases(model, inputs)[0].save(tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format", ["npz", "raw"])
@pytest.mark.parametrize(
    ("x", "options", "expected"),
    [
        (np.uint8([0, 200]), {"dtype": "int16", "input_unsigned": True}, [0, 400]),
        (np.int8([1, 100]), {"dtype": "uint8", "output_unsigned": True}, [2, 200]),
    ],
)
def test_unsigned_tosa_values_are_saved_as_the_graph_is(tmp_path, format, x, options, expected):
    model, _ = one_operator("RESCALE", x, [2**30], const(np.int8([29])), format="tosa", **options)
    with pytest.warns(CircletoolWarning, match="no unsigned types"):
        generate_cases(model, [x])[0].save(tmp_path, format)
    (case,) = load_cases(tmp_path)
    assert case.run().status == "passed"
    assert case.expected[0].view(options["dtype"]).tolist() == expected


def test_a_wrong_archive_is_described_with_the_tensors_name(tmp_path):
    _, inputs, _ = generate_cases(one_operator("ADD", ODD_FLOATS, ODD_FLOATS)[0])[0].save(tmp_path, "npz")
    np.savez(inputs, input0=ODD_FLOATS, input1=ODD_FLOATS[:2])
    assert "'x1' float32[9]" in load_cases(tmp_path)[0].run().message
    np.savez(inputs, x1=ODD_FLOATS)
    assert "arrays for 1 of the model's 2 tensors" in load_cases(tmp_path)[0].run().message
