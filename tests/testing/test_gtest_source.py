"""The `.test.cpp` for onert-micro. Which models it imports alive was observed on a host build of ONE e248efe47."""

import warnings

import numpy as np
import pytest

from circletool import Builder, CircletoolWarning, InputError, Quantization
from circletool.targets.onert_micro_import import imports
from circletool.testing import generate_cases, load_cases, save_gtest
from circletool.testing.negative_cases import invalid_variants
from tests.support.models import const, one_operator, quantized

X = np.ones((1, 2, 4, 2), np.float32)
Q = quantized(X.astype(np.int8), 0.5)
OUT = {"quantization": Quantization(0.5)}
IMPORTED = [
    ("ADD", [X, X], {}, {"wrong_shape"}),
    ("ADD", [Q, Q], OUT, {"wrong_shape"}),
    ("CONV_2D", [X, const(X), const(X[0, 0, 0, :1])], {}, {"wrong_type", "wrong_shape"}),
    ("DEPTHWISE_CONV_2D", [X, const(X), const(X[0, 0, 0])], {}, {"wrong_shape"}),
    ("CONCATENATION", [X, X], {}, {"wrong_type", "wrong_shape"}),
    ("DEQUANTIZE", [Q], {}, {"no_quantization"}),
    ("MEAN", [Q, [1]], OUT, {"no_quantization"}),
    ("RESHAPE", [X, [16]], {}, set()),
    ("SELECT_V2", [X > 0, X, X], {}, {"wrong_type", "wrong_shape"}),
    ("SPACE_TO_DEPTH", [X], {"block_size": 2}, set()),
    ("TANH", [Q], {}, set()),
    ("TRANSPOSE", [X, [0, 2, 1, 3]], {}, {"wrong_type"}),
    ("GELU", [X], {}, set()),
]


def source(model, folder, inputs=None, **options):
    return save_gtest(generate_cases(model, inputs, **options), folder).read_text()


@pytest.mark.parametrize(("kind", "operands", "options", "expected"), IMPORTED, ids=[row[0] for row in IMPORTED])
def test_the_faults_that_onert_micro_imports(kind, operands, options, expected):
    model, _ = one_operator(kind, *operands, **options)
    assert {fault for fault, variant, _ in invalid_variants(model) if imports(variant)} == expected


def test_a_negative_case_that_is_imported_is_marked_everywhere(tmp_path):
    cases = generate_cases(one_operator("ADD", X, X)[0], name="add", negative=True)
    with warnings.catch_warnings(record=True, action="always", category=CircletoolWarning) as caught:
        headers = [path for case in cases for path in case.save(tmp_path)]
    assert [str(warning.message).split(":")[0] for warning in caught] == ["add_wrong_shape"]
    assert ["without dying" in path.read_text() for path in headers] == [False, False, True]
    text = save_gtest(cases, tmp_path, "add").read_text()
    assert [line for line in text.splitlines() if line.startswith("TEST")] == [
        "TEST(FloatAddTest, add_float_P)",
        "TEST(FloatAddTest, neg_add_wrong_type_NEG)",
        "TEST(FloatAddTest, DISABLED_neg_add_wrong_shape_NEG)",
    ]
    assert all(f'#include "{path.name}"' in text for path in headers)
    assert len(load_cases(tmp_path)) == 3


def test_a_test_that_would_abort_the_program_is_disabled(tmp_path):
    text = source(one_operator("GELU", X)[0], tmp_path)
    assert "// Disabled: onert-micro has no kernel for GELU.\nTEST(FloatModelTest, DISABLED_model_float_P)" in text
    b = Builder()
    loop = b.while_(b.input("flag", (), "bool"), cond=b.logical_not, body=b.logical_not)
    assert "// Disabled: onert-micro copies four bytes" in source(b.build(*loop), tmp_path)


def test_every_input_is_set_and_every_output_is_checked(tmp_path):
    b = Builder()
    x, index = b.input("x", (2,)), b.input("index", (1,), "int32")
    text = source(b.build(b.gather(x, index), b.less(x, 0)), tmp_path)
    assert "checkKernel" not in text
    assert "static_cast<int32_t *>(interpreter.getInputDataAt(1))" in text
    assert "EXPECT_EQ(output1, vectors::reference_output_data_2);" in text


@pytest.mark.parametrize(
    ("value", "matcher"), [(1, "(0), 1.0e-04f)"), (3e6, "(0), 3.0e+00f)"), (np.nan, "NanSensitiveFloatNear(1.0e-04f)")]
)
def test_the_bound_for_floats(tmp_path, value, matcher):
    model, inputs = one_operator("NEG", np.float32([value, np.inf]))
    assert matcher in source(model, tmp_path, inputs)


@pytest.mark.parametrize(
    ("name", "title"), [("BatchToSpaceND", "BatchToSpaceND"), ("my_LSTM", "MyLSTM"), ("conv_2d_3_4", "Conv2D3_4")]
)
def test_a_name_keeps_its_capitals(tmp_path, name, title):
    cases = generate_cases(one_operator("ABS", X)[0], name=name)
    (header,) = cases[0].save(tmp_path)
    assert (header.name, save_gtest(cases, tmp_path, name).name) == (f"Float{title}Kernel.h", f"Float{title}.test.cpp")
    assert f"class TestDataFloat{title} " in header.read_text()
    assert [case.name for case in load_cases(tmp_path)] == [f"{name}_float"]


@pytest.mark.parametrize("cases", [[], ["add"]])
def test_anything_but_cases_is_refused(tmp_path, cases):
    with pytest.raises(InputError, match="case"):
        save_gtest(cases, tmp_path)
