"""The bounds here are worked out from the specification; scripts/check_compliance.py compares with Arm's verifier."""

import json

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2

import circletool
from circletool import InputError, testing

ULP = 2.0**-23


def model_of(method, *arrays, **options):
    b = circletool.Builder("tosa")
    inputs = [b.input(f"x{i}", x.shape, x.dtype.name) for i, x in enumerate(arrays)]
    return b.build(getattr(b, method)(*inputs, **options))


@pytest.fixture
def save(tmp_path):
    def write(method, *arrays, **options):
        (case,) = testing.generate_cases(model_of(method, *arrays, **options), list(arrays))
        return case.save(tmp_path, "tosa")[0].parent

    return write


def outcome(folder, result=None, **options):
    if result is not None:
        np.save(folder / "result-0.npy", result)
    return testing.load_cases(folder)[0].run(**options)


def change_bound(folder, **changes):
    fields = json.loads((folder / "desc.json").read_text())
    (entry,) = fields["meta"]["compliance"]["tensors"].values()
    entry.update(changes)
    (folder / "desc.json").write_text(json.dumps(fields))


ONE, ONES = np.float32([1]), np.ones((1, 1, 4), np.float32)


@pytest.mark.parametrize(("method", "arrays", "options", "last", "beyond"), [
    pytest.param("abs", [ONE], {}, [1], [1 + ULP], id="exact"),
    pytest.param("abs", [np.float32([1e-40])], {}, [0], [2e-40], id="subnormals-may-flush"),
    pytest.param("add", [ONE, ONE * ULP / 2], {}, [1 + ULP], [1 - ULP / 2], id="a-tie-may-go-either-way"),
    pytest.param("rsqrt", [ONE], {}, [1 + 2 * ULP], [1 + 3 * ULP], id="two-ulp"),
    pytest.param("exp", [ONE * 0], {}, [1 + 3 * ULP], [1 + 4 * ULP], id="absolute"),
    pytest.param("log", [ONE], {}, [ULP / 2], [ULP * 0.51], id="absolute-with-a-floor"),
    pytest.param("log", [-ONE], {}, [np.nan], [0], id="nan-must-be-nan"),
    pytest.param("reduce_product", [np.ones(8, np.float32)], {"axis": 0}, [1 + 4 * ULP], [1 + 5 * ULP], id="product"),
    # The unit is 4 * 2**-24, and the variance of 1.6 * 4 allows 2.5 of them.
    pytest.param("matmul", [ONES, ONES.mT], {}, [[[4 + 4 * ULP]]], [[[4 + 8 * ULP]]], id="dot-product"),
])  # fmt: skip
def test_a_result_passes_up_to_its_bound(save, method, arrays, options, last, beyond):
    folder = save(method, *arrays, **options)
    assert outcome(folder, np.float32(last)).status == "passed"
    assert outcome(folder, np.float32(beyond)).status == "failed"


def test_a_failure_says_how_far_off_and_a_chosen_tolerance_wins(save):
    folder = save("add", np.float32([0, 1, 2, 3]), ONE)
    assert outcome(folder, np.float32([1, 2, 3 + 6 * ULP, 4])).message.endswith(
        "1 of 4 values break the ULP bound; the worst at [2]: got 3.00000072, expected 3, "
        "which is 3 ULP off where 0.5 are allowed"
    )
    assert outcome(folder, atol=1e-4).status == "passed"
    assert outcome(folder, atol=0).status == "failed"


def test_small_errors_that_do_not_cancel_fail_the_unbiased_data_sets(save):
    folder = save("matmul", np.ones((1, 100, 4), np.float32), ONES.mT)
    assert outcome(folder, np.full((1, 100, 1), 4 + 4 * ULP, np.float32)).status == "passed"
    change_bound(folder, dot_product_info={"s": 3, "ksb": 4})
    assert "biased" in outcome(folder).message


def test_an_implementation_is_judged_without_golden_files(save):
    folder = save("add", np.int32([1]), np.int32([2]))
    assert outcome(folder, written=True).status == "failed"
    (folder / "Conformance-result-0.npy").unlink()
    assert outcome(folder).status == "skipped"
    testing.load_cases(folder)[0].check([np.int32([3])])
    assert outcome(folder, np.int32([3]), written=True).status == "passed"
    assert "got 4, expected 3" in outcome(folder, np.int32([4]), written=True).message


@pytest.mark.parametrize(("changes", "status", "says"), [
    ({"mode": "NEW"}, "skipped", "'NEW' is not supported"),
    ({"mode": "ABS_ERROR"}, "skipped", "defines no ABS_ERROR bound"),
    ({"mode": None}, "failed", "has no mode"),
    ({"ulp_info": {}}, "failed", "lacks ulp"),
    ({"ulp_info": {"ulp": "1"}}, "failed", "must hold finite numbers"),
    ({"data_type": "FP16"}, "failed", "is for FP16"),
])  # fmt: skip
def test_a_bound_that_cannot_be_applied_never_passes(save, changes, status, says):
    change_bound(folder := save("add", ONE, ONE), **changes)
    result = outcome(folder)
    assert (result.status, says in result.message) == (status, True)


def test_a_float_that_several_operators_round_gets_no_bound(tmp_path):
    b = circletool.Builder("tosa")
    (case,) = testing.generate_cases(b.build(b.exp(b.exp(b.input("x", (1,), "float32")))))
    description = case.save(tmp_path, "tosa")[0]
    assert "meta" not in json.loads(description.read_text())
    assert outcome(description.parent).status == "passed"


@pytest.mark.parametrize(("x", "dtype", "want"), [
    pytest.param(np.int32([2**24 + 2**16 + 1]), bfloat16, 2**24 + 2**17, id="rounds-once"),
    pytest.param(np.float32([500]), float8_e4m3fn, np.nan, id="does-not-saturate"),
    pytest.param(np.array([1.25], float8_e5m2), np.float16, 1.25, id="widens"),
])  # fmt: skip
def test_bf16_and_fp8_are_cast_and_saved(save, x, dtype, want):
    (case,) = testing.load_cases(save("cast", x, dtype=np.dtype(dtype).name))
    np.testing.assert_array_equal(case.expected[0].astype(np.float64), [want])
    case.check()


def test_a_level_is_checked_only_on_request(save):
    folder = save("abs", np.ones((1,) * 7, np.int32))
    model = circletool.load(folder / "test.tosa")
    assert circletool.verify(model) == circletool.verify(model, level="none") == []
    assert circletool.verify(model, level="8K")[0].message == "its rank is 7, but level 8K allows 6"
    assert [outcome(folder, level=level).status for level in (None, "8k")] == ["passed", "skipped"]
    with pytest.raises(InputError, match="must be 8k or none"):
        circletool.verify(model, level="4k")


def test_a_level_limits_the_stride():
    model = model_of("max_pool2d", np.ones((1, 1, 1, 1), np.int8), kernel=(1, 1), stride=(8193, 1))
    assert [f.message for f in circletool.verify(model, level="8k")] == [
        "its stride is 8,193, but level 8K allows 8,192"
    ]


def test_what_only_1_1_allows_runs_in_1_1_and_is_not_invalid_in_1_0():
    model = model_of("matmul", ONES, ONES.mT)
    model.main.inputs[0].shape, model.main.outputs[0].shape = (2, 1, 4), (2, 1, 1)
    assert [finding.code for finding in circletool.verify(model)] == ["unsupported"]
    model.extras["version"] = {"_major": 1, "_minor": 1}
    (result,) = circletool.Interpreter(model).run(np.concatenate([ONES, 2 * ONES]), ONES.mT)
    assert result.ravel().tolist() == [4, 8]


def test_a_block_scaled_tensor_is_not_taken_for_its_bare_values():
    model = model_of("cast", np.ones(32, float8_e5m2), dtype="float32")
    model.main.inputs[0].extras["scale_type"] = "FP8UE8M0"
    loaded = circletool.load(model.to_bytes())
    assert loaded.to_bytes() == model.to_bytes()
    with pytest.raises(circletool.UnsupportedError):
        circletool.Interpreter(loaded)


def test_nan_times_a_single_weight_of_zero_is_nan():
    x, zero = np.float16([np.nan, 1]).reshape(1, 2, 1, 1), np.zeros((1, 1, 1, 1), np.float16)
    (result,) = circletool.Interpreter(model_of("conv2d", x, zero, zero.ravel())).run(x, zero, zero.ravel())
    np.testing.assert_array_equal(result.ravel(), [np.nan, 0])
