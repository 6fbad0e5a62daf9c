"""Loading and running cases. The reference values here are worked by hand."""

import json
import subprocess
import sys
from unittest import SkipTest

import numpy as np
import pytest

import circletool
from circletool import DType, InputError
from circletool.testing import load_cases
from tests.support.models import one_operator, quantized

PAIR = np.zeros(2, np.float32)
ABS_VECTORS = {"input_data": "-1.5, 2", "reference_output_data": "1.5f, 2."}


def model(kind="ABS", *operands, result=None, **options):
    """`result` holds fields to overwrite in the output tensor."""
    built, _ = one_operator(kind, *(operands or [PAIR]), **options)
    for field, value in (result or {}).items():
        setattr(built.main.outputs[0], field, value)
    return built


def array(built, name="test_kernel_model_circle"):
    return f"const unsigned char {name}[] = {{\n{', '.join(map(hex, built.to_bytes()))}}};\n"


def namespace(name, arrays, **vectors):
    lines = "".join(f"const std::vector<float> {key} = {{{values}}}; // {key}\n" for key, values in vectors.items())
    return f"namespace {name}\n{{\n/* a diagram: {{ */\n{arrays}{lines}}} // namespace {name}\n"


@pytest.fixture
def header(tmp_path):
    def write(*namespaces):
        path = tmp_path / "Kernel.h"
        path.write_text(
            f"#ifndef K\n#define K\nnamespace onert_micro::test_model\n{{\n{''.join(namespaces)}"
            "class T : public B<float> { T() { _input_data = x::input_data; } std::vector<float> _input_data; };\n"
            "}\n#endif\n"
        )
        return load_cases(path)

    return write


def outcomes(cases, **options):
    return {case.name: case.run(**options).status for case in cases}


def test_vectors_bind_in_the_order_of_their_numbers(header):
    subtract, split = array(model("SUB", PAIR, PAIR)), array(model("UNPACK", PAIR, num=2, axis=0))
    cases = header(
        namespace("infix", subtract, input2_data="1, 1", input1_data="5, 3", reference_output_data="4, 2"),
        namespace("suffix", subtract, input_data_10="1, 1", input_data_9="5, 3", reference_output_data="4, 2"),
        namespace("bare_first", subtract, input1_data="1, 1", input_data="5, 3", reference_output_data="4, 2"),
        namespace("empty", array(model()), input1_data="-1, 1", input2_data="", reference_output_data="1, 1"),
        namespace("two", split, input_data="7, 8", reference_output_data_2="8", reference_output_data_1="7"),
        namespace(
            "bool", array(model("LOGICAL_NOT", PAIR > 0)), input_data="1., 0", reference_output_data="false,true"
        ),
    )
    assert list(outcomes(cases).values()) == ["passed"] * 6


def test_two_models_in_one_namespace(header):
    arrays = "".join(array(model("NEG", PAIR.astype(kind)), f"test_{kind}_model_circle") for kind in ("int32", "int64"))
    vectors = {"input_data_32": "1, 2", "reference_output_data_32": "-1, -2"}
    cases = header(namespace("n", arrays, **vectors, input_data="5000000000, 0", reference_output_data="-5e9, 0"))
    assert outcomes(cases) == {"n::test_int32_model_circle": "passed", "n::test_int64_model_circle": "passed"}


def test_negative_cases(header):
    invalid, negation = array(model(result={"dtype": DType.INT32})), array(model("NEG"))
    unknown = model()
    unknown.main.operators[0].kind = "CUSTOM:Mine"
    expected = {
        namespace("neg_type", invalid): "passed",
        namespace("input_1_wrong_type", invalid): "passed",
        namespace("neg_with_vectors", invalid, **ABS_VECTORS): "passed",
        namespace("neg_with_empty_vectors", invalid, input_data="", reference_output_data=""): "passed",
        namespace("neg_shape", array(model(result={"shape": (3,)}))): "passed",
        namespace("neg_but_valid", array(model())): "failed",
        namespace("neg_valid_with_vectors", array(model()), **ABS_VECTORS): "failed",
        namespace("neg_unreadable", invalid.replace("0x0,", "0xg,", 1)): "failed",
        namespace("neg_beyond_onert_micro", array(model("GELU"))): "skipped",
        namespace("neg_unknown_operator", array(unknown)): "skipped",
        namespace("neg_empty", "unsigned char test_circle[] = {};"): "skipped",
        namespace("neg_float", negation, input_data="1, 2", reference_output_data="-1, -2"): "passed",
        namespace("neg_f32_2d", negation, input_data="1, 2", reference_output_data="-1, -2"): "passed",
        namespace("neg_int8", invalid, **ABS_VECTORS): "failed",
        namespace("invalid_positive", invalid, **ABS_VECTORS): "failed",
        namespace("unknown_operator", array(unknown), **ABS_VECTORS): "skipped",
    }
    assert list(outcomes(header(*expected)).values()) == list(expected.values())


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        ({"reference_output_data": "1.5, 2.001"}, "the most by 0.001 at [1]: got 2.0, expected 2.001"),
        ({"reference_output_data": "1.5"}, "got shape [2], expected [1]"),
        ({"reference_output_data": ""}, "got shape [2], expected [0]"),
        ({"input_data": "1, 2, 3"}, "line 10: input_data has 3 values, but 'x0' is float32[2]"),
        ({"input2_data": "1, 2"}, "the model needs 1 input vector, but has input_data, input2_data"),
    ],
)
def test_wrong_vectors_fail(header, vectors, message):
    (case,) = header(namespace("abs", array(model()), **ABS_VECTORS | vectors))
    assert case.run().status == "failed"
    assert message in case.run().message


def test_a_failure_names_onert_micros_departure(header):
    # tanh(0.5) * 128 = 59.15, and tanh(1) * 128 = 97.48; the reference is one step lower in the first.
    tanh = array(model("TANH", quantized(np.zeros(2, np.int8), 0.5)))
    (case,) = header(namespace("tanh", tanh, input_data="1, 2", reference_output_data="58, 97"))
    assert "by 1 step (0.00781) at [0]: got 59, expected 58; for TANH, onert-micro computes in" in case.run().message
    assert case.run(int_atol=1).status == "passed"


def test_a_pasted_documentation_page(tmp_path):
    data = model().to_bytes()
    rows = [", ".join(map(hex, data[start : start + 16])) for start in range(0, len(data), 16)]
    listing = ",\n".join(f"{number} {row}" for number, row in enumerate(rows, 38))
    page = "Loading...\na::abs_float Namespace Reference\nVariables\nconst unsigned char\xa0test_circle []\n"
    page += "".join(f"const std::vector< float >\xa0{name} = {{{text}}}\n" for name, text in ABS_VECTORS.items())
    for name, text in ABS_VECTORS.items():
        page += f"◆\xa0{name}\n\nconst std::vector<float> a::abs_float::{name} = {{{text}}}\n\n"
        page += f"Definition at line 75 of file K.h.\n\n75{{{text}}};\n\nReferenced by a::T::T().\n"
    page += "const unsigned char a::abs_float::test_circle[]\n\nDefinition at line 37 of file K.h.\n\n"
    page += f"37 {{\n{listing}}};\n"

    def result(text):
        (tmp_path / "page.txt").write_text(text, encoding="utf-8")
        (case,) = load_cases(tmp_path)
        return case.run()

    assert (result(page).name, result(page).status) == ("abs_float", "passed")
    assert result(page.replace("\n", "\r")).status == "passed"
    for space in ("\xa0", "\t", "  "):
        assert (
            result(page.replace("Definition at line 37 of file K.h.", "Initial value:").replace(" ", space)).status
            == "passed"
        )
        assert result(page.replace(" ", space)).status == "passed"
    assert circletool.load(tmp_path / "page.txt").to_bytes() == data
    assert "got 1.5, expected 1.6" in result(page.replace("1.5f", "1.6f")).message
    assert "more than once, with different values" in result(page.replace("1.5f", "1.6f", 1)).message
    assert result(page.replace(f"39 {rows[1]},\n", "")).status == "failed"


def test_check_asserts_on_circletool_or_on_given_outputs(header):
    good, bad, empty = header(
        namespace("good", array(model()), **ABS_VECTORS),
        namespace("bad", array(model("NEG")), **ABS_VECTORS),
        namespace("empty", "unsigned char test_circle[] = {};"),
    )
    good.check()
    good.check([np.abs(good.inputs[0])])
    with pytest.raises(AssertionError, match=r"good: output 0 .* got -1\.5, expected 1\.5"):
        good.check(good.inputs)
    with pytest.raises(AssertionError, match="got 0 outputs"):
        good.check([])
    with pytest.raises(AssertionError, match=r"bad: .* got -2\.0, expected 2\.0"):
        bad.check()
    with pytest.raises(SkipTest):
        empty.check()


def test_files_that_are_no_tests_are_passed_over(tmp_path):
    (tmp_path / "Base.h").write_text("namespace a { class Base {}; }")
    (tmp_path / "xxd.h").write_text(array(model(), "model_circle"))
    (tmp_path / "notes.txt").write_bytes(b"{ \0")
    model().save(tmp_path / "alone.circle")
    with pytest.raises(InputError, match="no test case in"):
        load_cases(tmp_path)


def test_tosa_folders(tmp_path):
    graph = model("ABS", np.zeros(2, np.int32), format="tosa")
    invalid = model("ABS", np.zeros(2, np.int32), format="tosa", result={"shape": (3,)})
    folders = {
        "right": (graph, [1, 2], {}),
        "wrong": (graph, [1, 3], {}),
        "no_results": (graph, None, {}),
        "refused": (invalid, None, {"expected_failure": True}),
        "not_refused": (graph, None, {"expected_failure": True}),
        "no_graph": (graph, None, {"expected_failure": True, "tosa_file": "gone.tosa"}),
    }
    for name, (built, result, fields) in folders.items():
        (folder := tmp_path / "abs" / name).mkdir(parents=True)
        built.save(folder / "test.tosa")
        np.save(folder / "x.npy", np.int32([-1, 2]))
        names = {"ifm_name": ["x0"], "ifm_file": ["x.npy"], "ofm_name": [built.main.outputs[0].name]}
        if result:
            (folder / "y.json").write_text(json.dumps({"type": "int32", "data": result}))
            names["expected_result_file"] = ["y.npy"]
        (folder / "desc.json").write_text(json.dumps({"tosa_file": "test.tosa"} | names | fields))
    statuses = ["passed", "failed", "skipped", "passed", "failed", "failed"]
    assert outcomes(load_cases(tmp_path)) == dict(zip(folders, statuses, strict=True))
    assert outcomes(load_cases(tmp_path / "abs/right/desc.json", tmp_path / "abs/right")) == {"right": "passed"}


POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
WRONG_FILES = {
    POINTER: "Git LFS pointer",
    b"<html>\n": "web page",
    b"\xef\xbb\xbf\n<!-- x --><html><style>p {}</style>": "web page",
    b"404: Not Found": "web page",
    b"": "empty",
}


@pytest.mark.parametrize(
    "data",
    [
        *WRONG_FILES,
        *(b"text", b"\0" * 16, b"PK", b'{"regions": [', b"{}", b"char m[] = {1, 2};"),
        pytest.param(model().to_bytes()[:-40], id="cut-short"),
    ],
)
def test_a_negative_case_needs_a_model(tmp_path, data):
    (tmp_path / "x.circle").write_bytes(data)
    (tmp_path / "x.circle.refused.txt").write_text("a wrong type")
    (tmp_path / "desc.json").write_text('{"tosa_file": "x.circle", "expected_failure": true}')
    (tmp_path / "x.h").write_text(f"char test_circle[] = {{{', '.join(map(str, data + bytes(1)))}}};")
    assert [case.run().status for case in load_cases(tmp_path)] == ["failed"] * 3


def test_a_graph_that_the_reader_refuses_passes_as_negative(tmp_path):
    model("ABS", np.zeros(2, np.int32), format="tosa").save(graph := tmp_path / "test.json")
    graph.write_text(graph.read_text().replace('"x0"', '"other"', 1))
    (tmp_path / "desc.json").write_text('{"tosa_file": "test.json", "expected_failure": true}')
    result = load_cases(tmp_path)[0].run()
    assert result.status == "passed"
    assert "there is no tensor" in result.message


@pytest.mark.parametrize("name", ["Kernel.h", "Kernel.CC", "desc.json"])
@pytest.mark.parametrize(("data", "message"), WRONG_FILES.items())
def test_a_failed_download_fails_by_name(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    (result,) = (case.run() for case in load_cases(tmp_path))
    assert (result.path.name, result.status) == (name, "failed")
    assert message in result.message


def test_pytest_is_not_imported():
    subprocess.run(
        [sys.executable, "-c", "import sys, circletool.testing; assert 'pytest' not in sys.modules"], check=True
    )
