"""The commands `test` and `testgen`."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.support.models import one_operator


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    built, _ = one_operator("ABS", np.zeros(2, np.float32))
    built.main.outputs[0].name = "y\x1b[31m<&\0"
    built.save("abs.circle")
    return tmp_path / "abs.circle"


def test_a_header_passes_until_its_reference_changes(cli, model, tmp_path):
    assert cli("testgen", model, "-o", "out", "-i", "-1.5,2").out == "out/FloatAbsKernel.h\nout/FloatAbs.test.cpp\n"
    assert cli("test", "out").out == "1 passed, 0 failed\n"
    header = tmp_path / "out/FloatAbsKernel.h"
    header.write_text(header.read_text().replace(" 1.5f", " 1.501f"))
    finished = cli("test", header)
    assert finished.status == 1
    assert "the most by 0.001 at [0]: got 1.5, expected 1.501\n0 passed, 1 failed\n" in finished.out
    assert "\x1b" not in finished.out
    assert cli("test", header, "--atol", "0.01").status == cli("test", header, "--rtol", "0.01").status == 0


def test_json(cli, model):
    made = json.loads(cli("testgen", model, "-o", "out", "--format", "npz", "--json").out)
    assert sorted(made["files"]) == sorted(f"out/{path.name}" for path in (model.parent / "out").iterdir())
    report = json.loads(cli("test", "out", "--json").out)
    assert [(case["name"], case["status"]) for case in report.pop("cases")] == [(*made["cases"], "passed")]
    assert report == {"passed": 1, "failed": 0, "skipped": 0}


def test_one_unreadable_file_does_not_stop_the_rest(cli, model, tmp_path):
    cli("testgen", model, "-o", ".", "--negative")
    (tmp_path / "Cut\x1b.h").write_text((tmp_path / "FloatAbsKernel.h").read_text()[:900])
    (tmp_path / "Empty.H").write_text("unsigned char test_circle[] = {};")
    (tmp_path / "Link.h").symlink_to("nowhere")
    finished = cli("test", ".", "--junit", "report.xml")
    assert (finished.status, finished.out.splitlines()[-1]) == (1, "2 passed, 2 failed, 1 skipped")
    suite = ElementTree.parse("report.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "skipped")] == ["5", "2", "1"]
    assert "the file is truncated" in suite.find("testcase[@name='Cut\\x1b']/failure").get("message")


def test_the_report_does_not_replace_a_test(cli, model):
    cli("testgen", model, "-o", ".", "--negative")
    assert "--junit would overwrite" in cli("test", "--junit", "FloatAbsKernel.h", "NegAbsWrongTypeKernel.h").err
    assert cli("test", ".").out == "2 passed, 0 failed\n"


def test_a_folder_without_cases_is_named_beside_others(cli, model, tmp_path):
    cli("testgen", model, "-o", "full")
    (tmp_path / "empty").mkdir()
    finished = cli("test", "full", "empty", "full")
    assert (finished.status, finished.err) == (0, "warning: no test case in empty\n")


def test_checking_nothing_is_an_error(cli, model, tmp_path):
    assert "no test case in ." in cli("test", ".").err
    assert "gone.h: there is no such file" in cli("test", "gone.h").err
    (tmp_path / "Empty.h").write_text("unsigned char test_circle[] = {};")
    finished = cli("test", ".")
    assert (finished.status, finished.err) == (2, "error: every case was skipped, so nothing was checked\n")


def test_the_seed_decides_the_files(cli, model, tmp_path):
    for folder, seed in {"a": 1, "b": 1, "c": 2}.items():
        cli("testgen", model, "-o", folder, "--seed", seed)
    first, again, other = ((tmp_path / folder / "FloatAbsKernel.h").read_bytes() for folder in "abc")
    assert first == again != other


def test_raw_files_are_named_as_circle_interpreter_names_them(cli, model, tmp_path):
    cli("testgen", model, "-o", "raw", "--format", "raw", "-i", "-1,2")
    assert np.fromfile("raw/abs.circle.input0", np.float32).tolist() == [-1, 2]
    assert np.fromfile("raw/abs.circle.output0", np.float32).tolist() == [1, 2]
    assert cli("test", "raw").status == 0
    np.float32([1, 3]).tofile("raw/abs.circle.output0")
    assert cli("test", "raw/abs.circle").status == 1


def test_run_reads_the_inputs_that_testgen_wrote(cli, model):
    cli("testgen", model, "-o", "npz", "--format", "npz", "-i", "-1,2")
    assert cli("run", "npz/abs.circle", "-i", "npz/abs.circle.inputs.npz", "-o", "y.npz").status == 0
    with np.load("y.npz") as got, np.load("npz/abs.circle.expected.npz") as expected:
        assert got["output0"].tolist() == expected["output0"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", ".", "--format", "raw"], "this command reads that file"),
        (["-o", "abs.circle"], "cannot write: Not a directory"),
        (["-o", "out", "--format", "xml"], "the format must be one of onert-micro, npz, raw"),
    ],
)
def test_a_refused_testgen_changes_nothing(cli, model, tmp_path, arguments, message):
    before = model.read_bytes()
    finished = cli("testgen", model, *arguments)
    assert finished.status == 2
    assert message in finished.err
    assert (list(tmp_path.iterdir()), model.read_bytes()) == ([model], before)


@pytest.mark.corpus
def test_the_sample_page(cli, shared, tmp_path):
    page = shared / "samples/batch_to_space_nd.doxygen.txt"
    assert cli("test", page).out == "1 passed, 0 failed\n"
    lines = page.read_text(encoding="utf-8").splitlines(keepends=True)
    changed = (
        line.replace("88.19", "88.18") if "reference_output" in line or line.startswith("76") else line
        for line in lines
    )
    (tmp_path / "page.txt").write_text("".join(changed), encoding="utf-8")
    finished = cli("test", tmp_path / "page.txt")
    assert finished.status == 1
    assert "at [0, 0, 1, 0]: got 88.19333, expected 88.18333" in finished.out
