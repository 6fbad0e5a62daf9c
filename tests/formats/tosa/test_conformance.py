import json

import numpy as np
import pytest

from circletool import InputError, UnsupportedError
from circletool.formats.tosa.conformance import as_declared, read_case
from circletool.ir import DType, Tensor


@pytest.fixture
def describe(tmp_path):
    """Writes a desc.json one level below a folder that holds the input."""
    (folder := tmp_path / "case").mkdir()
    np.save(tmp_path / "x.npy", np.int32([1, -2]))

    def write(**fields):
        usual = {"tosa_file": "test.tosa", "ifm_name": ["x"], "ifm_file": ["../x.npy"], "ofm_name": ["y"]}
        (folder / "desc.json").write_text(json.dumps(usual | {"ofm_file": ["y.npy"]} | fields))
        return folder / "desc.json"

    return write


def test_json_stands_in_for_a_missing_npy_file(describe, tmp_path):
    (tmp_path / "case/golden.json").write_text('{"type": "int8", "data": [[23], [-77]]}')
    case = read_case(describe(expected_result_file=["golden.npy"]), tmp_path)
    assert (case.graph.name, case.inputs["x"].tolist()) == ("test.tosa", [1, -2])
    np.testing.assert_array_equal(case.expected["y"], np.int8([[23], [-77]]), strict=True)


def test_results_that_the_reference_model_left_are_expected(describe, tmp_path):
    assert read_case(describe(), tmp_path).expected is None
    np.save(tmp_path / "case/y.npy", np.int8([5]))
    assert read_case(describe(), tmp_path).expected["y"].tolist() == [5]


def test_an_expected_failure_needs_no_inputs(describe, tmp_path):
    case = read_case(describe(expected_failure=True, expected_failure_desc="bad axis", ifm_file=["no.npy"]), tmp_path)
    assert (case.expected_failure, case.inputs) == ("bad axis", {})


def test_status_1_is_unpredictable_and_no_failure(describe, tmp_path):
    case = read_case(describe(expected_failure=True, expected_return_code=1), tmp_path)
    assert (case.unpredictable, case.expected_failure) == (True, None)


def test_no_path_leaves_the_named_tree(describe, tmp_path):
    (tmp_path / "case/link.npy").symlink_to(tmp_path / "x.npy")
    for name in ("../x.npy", "link.npy", str(tmp_path / "x.npy")):
        with pytest.raises(InputError, match="lies outside"):
            read_case(describe(ifm_file=[name]), tmp_path / "case")


@pytest.mark.parametrize(("fields", "error", "says"), [
    ({"tosa_file": None}, InputError, "does not name a graph"),
    ({"ifm_file": []}, InputError, "ifm_name has 1 entries, but ifm_file has 0"),
    ({"ifm_file": "x.npy"}, InputError, "must be a list of strings"),
    ({"ifm_file": ["desc.json"]}, InputError, 'needs "type" and "data"'),
    ({"ifm_file": ["no.npy"], "meta": {"data_gen": {}}}, UnsupportedError, "a recipe"),
])  # fmt: skip
def test_a_bad_description_says_why(describe, tmp_path, fields, error, says):
    with pytest.raises(error, match=says):
        read_case(describe(**fields), tmp_path)


def test_wide_files_are_narrowed_only_if_they_fit():
    x = Tensor("x", DType.INT8, (2,))
    np.testing.assert_array_equal(as_declared({"x": np.int32([1, -2])}, [x])[0], np.int8([1, -2]), strict=True)
    with pytest.raises(InputError, match="does not fit int8"):
        as_declared({"x": np.int32([1, 200])}, [x])
