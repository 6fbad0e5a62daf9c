import struct
import tarfile

import numpy as np
import pytest
from flatbuffers import flexbuffers

import circletool
from circletool import (
    CircletoolError,
    CircletoolWarning,
    Interpreter,
    InvalidModelError,
    Quantization,
    UnsupportedError,
)
from circletool.testing import seeded_inputs
from tests.support.oracles import OracleRefusedError, run_oracle
from tests.support.recipes import CONTROL_FLOW, CONVOLUTION, SPARSE
from tests.support.samples import small_network, tosa_network


def load(text):
    return circletool.load(text.encode())


def operand(dtype, shape, rest):
    dims = " ".join(f"dim: {size}" for size in shape)
    return load(f'operand {{ name: "t" type: {dtype} shape {{ {dims} }} {rest} }}').main.tensors[0]


def operation(text):
    return load(f'operand {{ name: "x" }} operation {{ {text} }}').main.operators[0]


def filler(tag, *arguments):
    return f'filler {{ tag: "{tag}" arg: [{", ".join(f"{chr(34)}{each}{chr(34)}" for each in arguments)}] }}'


def test_a_recipe_runs():
    model = load(CONVOLUTION)
    assert (model.format, model.main.name, circletool.verify(model)) == ("tflite", "main", [])
    (got,) = Interpreter(model).run(np.arange(6, dtype=np.float32).reshape(1, 2, 3, 1))
    # 0 - 2*1 + 3*3 - 4*4 + 10, and one step to the right the same is 2 less.
    np.testing.assert_array_equal(got.reshape(-1), [1, 0])


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("\ufeff" + CONVOLUTION, id="byte-order-mark"),
        pytest.param(CONVOLUTION.replace("\n", "\r\n"), id="crlf"),
        pytest.param(("#\n" + CONVOLUTION).replace("\n", " # note\r"), id="cr"),
        pytest.param(CONVOLUTION.replace("\n", " # é } {\n"), id="comments"),
        pytest.param(CONVOLUTION.replace("{", ": <").replace("}", ">;"), id="angle-brackets"),
        pytest.param(CONVOLUTION.replace('"', "'").replace(" dim", ", dim").replace("{,", "{"), id="commas"),
        pytest.param(CONVOLUTION.replace('"ifm"', r'"i" "\146\x6d"').replace("dim: 3", "dim: 0x3"), id="escapes"),
        pytest.param(CONVOLUTION.replace("RELU", "1").replace("Conv2D", "CONV_2D"), id="schema-names"),
    ],
)
def test_other_spellings_give_the_same_model(text):
    assert load(text).to_bytes() == load(CONVOLUTION).to_bytes()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"ifm" type', '"ifm type', "line 1: this string has no closing quote"),
        ("RELU }\n}", "RELU }\n", "line 11: this operation has no closing '}'"),
        ("type: FLOAT32", "type FLOAT32", "line 1: expected ':' or '{' after type"),
        ("type: FLOAT32", "type: FLAOT32", "line 1: there is no type FLAOT32; did you mean FLOAT32"),
        ("dim: 3", "dim: 3.5", "line 1: dim must be an integer that fits int32, got 3.5"),
        ("dim: 3", "dim: 4000000000", "line 1: dim must be an integer that fits int32"),
        ("operand", "oprand", "line 1: the recipe has no field oprand; did you mean operand"),
        ('"-2"', '"-2,5"', 'line 4: arg must be a number, got "-2,5"'),
        ('"-2"', "-2", "line 4: arg must be a quoted string, got -2"),
        ('"explicit"', '"explicti"', "line 4: the tag must be .*did you mean explicit"),
        ('name: "ofm"', 'name: "ifm"', "line 10: two operands are named 'ifm'"),
        ('name: "ofm"', 'name: "ofm" name: "y"', "line 10: operand has name twice"),
        ("Conv2D", "Conv2", "line 12: there is no operation 'Conv2'; did you mean Conv2D"),
        ('input: "ker"', 'input: "kern"', "line 13: no operand is named 'kern'; did you mean ker"),
        ("activation", "activaton", "line 15: conv2d_options has no field activaton; did you mean activation"),
        ("RELU }", "RELU } add_options {}", "line 15: operation has both conv2d_options and add_options"),
        ('output: "ofm"\n', 'output: "ofm" }\n', "line 16: expected a field's name, got '}'"),
    ],
)
def test_a_mistake_is_reported_with_its_line(old, new, message):
    with pytest.raises(InvalidModelError, match=f"^{message}"):
        load(CONVOLUTION.replace(old, new, 1))


@pytest.mark.parametrize(
    ("dtype", "shape", "text", "want"),
    [
        pytest.param("FLOAT32", [3], filler("explicit", "1.5f", "-2e1"), struct.pack("3f", 1.5, -20, 0), id="padded"),
        pytest.param("INT16", [2], filler("explicit", 1, "-2.9", 3), struct.pack("2h", 1, -2), id="cut"),
        pytest.param("INT64", [], filler("explicit", 2**63 - 1), struct.pack("q", 2**63 - 1), id="scalar"),
        pytest.param("UINT8", [3], filler("constant", 7, 8), b"\7\7\7", id="constant-takes-the-first"),
        pytest.param("INT32", [0], filler("explicit", 1, 2), struct.pack("2i", 1, 2), id="empty-shape"),
        pytest.param("BOOL", [4], filler("explicit", "T", "false", 1), b"\1\0\1\0", id="booleans"),
        pytest.param("INT4", [3], filler("explicit", -1, 2, -8), b"\x2f\x08", id="low-half-first"),
        pytest.param("STRING", [2], filler("explicit", "ab"), struct.pack("4i", 2, 16, 18, 18) + b"ab", id="strings"),
        pytest.param("INT8", [2], filler("gaussian", -1000, 1), b"\x80\x80", id="gaussian-saturates"),
    ],
)
def test_fillers(dtype, shape, text, want):
    assert operand(dtype, shape, text).data.tobytes() == want


def test_a_gaussian_filler_is_seeded_by_the_operands_name():
    text = f"shape {{ dim: 10000 }} {filler('gaussian', 3, 0.5)}"
    a, b = (x.values() for x in load(f'operand {{ name: "a" {text} }} operand {{ name: "b" {text} }}').main.tensors)
    np.testing.assert_array_equal(load(f'operand {{ name: "b" {text} }}').main.tensors[0].values(), b)
    np.testing.assert_allclose([a.mean(), a.std(), np.corrcoef(a, b)[0, 1]], [3, 0.5, 0], atol=0.03)


def test_fillers_cannot_exhaust_memory():
    circletool.limits.tensor_bytes = 1000
    with pytest.raises(UnsupportedError, match=r"line 3: bytes of all fillers: 1,200"):
        load("".join(f'operand {{ name: "{n}" shape {{ dim: 100 }} {filler("constant", 0)} }}\n' for n in "abc"))


def test_quantization():
    quant = "quant { min: -1 max: 1 scale: [0.5, 0.25] zero_point: [0, 1] quantized_dimension: 1 }"
    assert operand("INT8", [1, 2], quant).quantization == Quantization([0.5, 0.25], [0, 1], axis=1)
    ranged = operand("FLOAT32", [1], "quant { min: -1 max: 2 }")
    assert (ranged.quantization, ranged.extras["quantization"]) == (None, {"min": [-1], "max": [2]})


def test_sparsity():
    stated, made = load(SPARSE).main.tensors
    for tensor in (stated, made):
        np.testing.assert_array_equal(tensor.values(), [[0, 5, 0], [6, 0, 7]])
        assert tensor.data.tobytes() == struct.pack("3f", 5, 6, 7)


def test_subgraphs_and_signatures():
    model = load(CONTROL_FLOW)
    assert [graph.name for graph in model.graphs] == ["main", "negate", "sub_2"]
    assert {key: tensor.name for key, tensor in model.signatures[0].inputs.items()} == {"flag": "c", "value": "x"}
    interpreter = Interpreter(model)
    assert [interpreter.run(np.array(flag), np.float32(3))[0] for flag in (True, False)] == [-3, 9]


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ('type: "DepthwiseConv2D"', {"padding": "VALID", "stride_h": 1, "depth_multiplier": 1, "dilation_w_factor": 1}),
        ('type: "ArgMax" argmax_options {}', {"output_type": "INT64"}),
        ('type: "OneHot" onehot_options {}', {"axis": -1}),
        ('type: "Softmax" softmax_options {}', {"beta": 0}),
        ('type: "L2Normalize" l2norm_options { activation: RELU6 }', {"fused_activation_function": "RELU6"}),
        ('type: "Squeeze" squeeze_options { squeeze_dim: 0 squeeze_dim: -1 }', {"squeeze_dims": (0, -1)}),
        ('type: "BatchMatMul" batch_matmul_options { adj_y: true }', {"adjoint_lhs": False, "adjoint_rhs": True}),
        ('type: "Gather" gather_options { batch_dims: 1 }', {"axis": 0, "batch_dims": 1}),
    ],
)
def test_options_have_the_names_and_defaults_of_recipes(text, want):
    assert want.items() <= operation(text).options.items()


def test_custom_options_become_a_flexbuffer():
    block = "max_pool_with_argmax_options { filter_height: 2 filter_width: 3 stride_w: 4 output_type: INT32 }"
    operator = operation(f'type: "Custom" custom_code: "MaxPoolWithArgmax" input: "x" input: "" {block}')
    assert (operator.kind, operator.inputs[1]) == ("CUSTOM:MaxPoolWithArgmax", None)
    window = {"ksize": [1, 2, 3, 1], "strides": [1, 1, 4, 1], "padding": "VALID"}
    assert flexbuffers.Loads(operator.custom_options) == window | {
        "T": 0,
        "Targmax": 2,
        "include_batch_in_index": False,
    }


@pytest.mark.parametrize(
    "text",
    [
        'operation { type: "RmsNorm" }',
        'operand { name: "x" type: UINT4 }',
        'operand { name: "x" type: MXINT8 mx_quant { axis: -1 } }',
        'operation { type: "BatchMatMul" batch_matmul_options { adjoint_lhs: false } }',
        '# format: circle\noperand { name: "x" }',
    ],
)
def test_what_makes_a_recipe_circle(text):
    assert load(text).format == "circle"


def test_an_invalid_model_loads_and_verify_reports_it(cli, tmp_path):
    (path := tmp_path / "test.recipe").write_text(CONVOLUTION.replace("dim: 2 dim: 3 dim: 1", "dim: 2 dim: 3", 1))
    finished = cli("verify", path)
    assert (finished.status, "must have rank 4" in " ".join(finished.out.split())) == (1, True)


@pytest.mark.parametrize("text", [CONVOLUTION, SPARSE, CONTROL_FLOW], ids=["convolution", "sparse", "control-flow"])
def test_convert_writes_a_recipe_of_the_same_model(text, cli, tmp_path):
    load(text).save(tmp_path / "a.tflite")
    assert cli("convert", tmp_path / "a.tflite", tmp_path / "b.recipe").err == ""
    assert circletool.load(tmp_path / "b.recipe").to_bytes() == load(text).to_bytes()


def test_writing_says_what_it_renames_and_what_ones_tool_lacks(tmp_path):
    model = small_network("circle")
    for tensor, name in zip(model.main.tensors, ['a "\\\n\udcff é', "", "same", "same"], strict=False):
        tensor.name = name
    with pytest.warns(CircletoolWarning) as caught:
        model.save(tmp_path / "a.recipe")
    messages = " ".join(str(warning.message) for warning in caught)
    assert "the new names 'tensor_1', 'same_3'" in messages
    assert "ONE's circlechef lacks" in messages
    again = circletool.load(tmp_path / "a.recipe")
    assert (again.format, again.main.tensors[0].name) == ("circle", model.main.tensors[0].name)
    assert circletool.diff(model, again) == []


def test_tosa_has_no_recipe(tmp_path):
    with pytest.raises(UnsupportedError, match="convert the TOSA graph"):
        tosa_network().save(tmp_path / "a.recipe")
    assert list(tmp_path.iterdir()) == []


LITERT_FAULTS = {
    "FullyConnected_U8_000": "on x86 its hybrid kernel gives a weight of -128 the wrong sign if the input is negative",
    "LocalResponseNormalization_000": "its reference kernel drops the last channel of each window",
}


@pytest.mark.corpus
@pytest.mark.oracle
@pytest.mark.filterwarnings("ignore::circletool.CircletoolWarning")
def test_ones_recipes_load_and_agree_with_litert(shared, tmp_path):
    with tarfile.open(shared / "recipes.tar.xz") as archive:
        texts = {entry.name: archive.extractfile(entry).read() for entry in archive if entry.name.endswith(".recipe")}
    ran, compared = 0, 0
    for name, text in texts.items():
        model = circletool.load(text)
        model.save(tmp_path / "again.recipe")
        assert circletool.load(tmp_path / "again.recipe").to_bytes() == model.to_bytes(), name
        try:
            interpreter = Interpreter(model, numerics="litert")
            inputs = seeded_inputs(interpreter)
            got = interpreter.run(*inputs)
            ran += 1
            (want,) = run_oracle("litert", model, inputs)
        except (CircletoolError, OracleRefusedError):
            continue
        if name.split("/")[1] in LITERT_FAULTS:
            continue
        compared += 1
        for ours, theirs in zip(got, want, strict=True):
            if ours.dtype.kind == "f":
                largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
                np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5 * largest, err_msg=name, strict=True)
            else:
                np.testing.assert_array_equal(ours, theirs, err_msg=name)
    assert ran >= 0.94 * len(texts)
    assert compared >= 0.8 * len(texts)
