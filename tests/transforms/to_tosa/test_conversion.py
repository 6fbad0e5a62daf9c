"""The form of a converted graph, refusals, and the commands."""

from pathlib import Path

import numpy as np
import pytest

import circletool
from circletool import Builder, CircletoolWarning, Interpreter, InvalidModelError, Quantization, UnsupportedError
from tests.support.models import const, one_operator, quantized
from tests.transforms.to_tosa.cases import random_graph

EXAMPLES = Path(__file__).parents[3] / "examples"
SCALE = Quantization(0.05, 3)


def kinds(model):
    return [operator.kind for operator in model.main.operators]


def test_a_convolution_is_conv2d_and_rescale_and_a_lookup_is_table():
    b = Builder()
    weights = b.constant(np.ones((2, 1, 1, 3), np.int8), quantization=Quantization([0.1, 0.2], 0, 0))
    y = b.tanh(b.conv_2d(b.input("x", (1, 4, 4, 3), "int8", SCALE), weights, quantization=SCALE))
    assert kinds(b.build(y).to_tosa()) == ["CONV2D", "RESCALE", "TABLE"]


def test_the_refusal_lists_every_operator():
    b = Builder()
    x = b.cumsum(b.cumsum(b.input("x", (4,), "float32"), 0), 0)
    model = b.build(b.quantize(b.relu(x), dtype="uint8", quantization=SCALE))
    with pytest.raises(
        UnsupportedError, match=r"of CUMSUM \(operator 0 and 1 more\); QUANTIZE with uint8 \(operator 3"
    ):
        model.to_tosa(allow_inexact=True)


@pytest.mark.parametrize(
    ("kind", "operands", "options", "difference"),
    [
        ("SOFTMAX", [quantized(np.arange(4096).astype(np.int8), 0.1)], {}, "overflow its 32-bit accumulators"),
        ("SUM", [np.int32([1, 2]), [0]], {}, "overflow its 32-bit accumulators"),
        ("ARG_MAX", [np.float32([1, 3, 2]), [0]], {"output_type": "INT64"}, "int32, not int64"),
        ("POW", [np.float32([4]), const(np.float32(0.5))], {}, "base that is not positive"),
        (
            "AVERAGE_POOL_2D",
            [quantized(np.ones((1, 128, 128, 1), np.int16), 1)],
            {"filter_height": 128, "filter_width": 128},
            "by 1 LSB",
        ),
    ],
)
def test_a_difference_needs_permission(kind, operands, options, difference):
    model, arrays = one_operator(kind, *operands, **options)
    with pytest.raises(UnsupportedError, match=f"{kind} .*{difference}.*--allow-inexact"):
        model.to_tosa()
    with pytest.warns(CircletoolWarning, match=f"{kind} .*{difference}"):
        converted = model.to_tosa(allow_inexact=True)
    np.testing.assert_array_equal(Interpreter(converted).run(*arrays), Interpreter(model).run(*arrays))


def test_non_constant_weights_are_refused():
    model, _ = one_operator("FULLY_CONNECTED", np.ones((1, 2), np.float32), np.ones((3, 2), np.float32))
    with pytest.raises(UnsupportedError, match="FULLY_CONNECTED with non-constant weights"):
        model.to_tosa()


def test_an_invalid_model_is_called_invalid():
    model, _ = one_operator("ADD", np.ones(2, np.float32), np.ones(2, np.float32))
    model.main.inputs[1].shape = (3,)
    with pytest.raises(InvalidModelError, match=r"operator 0 .*do not broadcast"):
        model.to_tosa()


def test_a_stale_shape_after_a_refusal_does_not_make_the_model_invalid():
    b = Builder()
    x = b.input("x", (2,), "float32")
    model = b.build(b.add(b.cumsum(x, 0), x))
    model.main.operators[0].kind = "CUSTOM:Unknown"
    model.main.operators[0].outputs[0].shape = (3,)
    with pytest.raises(UnsupportedError, match="no equivalent of CUSTOM:Unknown"):
        model.to_tosa()


def test_dynamic_dimensions_take_their_stored_sizes():
    model, _ = one_operator("RELU", np.ones((2, 3), np.float32))
    model.main.inputs[0].shape_signature = (-1, 3)
    with pytest.warns(CircletoolWarning, match=r"stored sizes.*float32\[2,3\]"):
        assert model.to_tosa().main.inputs[0].dynamic_axes == ()


def test_outputs_that_are_inputs_constants_or_repeated():
    b = Builder()
    x = b.input("x", (2,), "float32")
    model = b.build(y := b.relu(x))
    model.main.outputs += [model.main.inputs[0], model.main.outputs[0]]
    model.main.tensors.append(constant := circletool.Tensor.constant(y.name, np.float32([7, 8])))
    model.main.outputs.append(constant)
    interpreter = Interpreter(circletool.load(model.to_bytes("tosa")))
    np.testing.assert_array_equal(interpreter.run(np.float32([-1, 2])), [[0, 2], [-1, 2], [0, 2], [7, 8]])
    assert len({*interpreter.output_names, "x"}) == 5


@pytest.mark.parametrize("name", [None, "", "twin"])
def test_compare_pairs_every_layer_both_ways(name):
    model, arrays = random_graph(3, "int8")
    for tensor in model.main.tensors:
        tensor.name = tensor.name if name is None else name
    converted = circletool.load(model.to_bytes("tosa"))
    for first, second in ((model, converted), (converted, model)):
        layers = circletool.compare(first, second, arrays).layers
        assert [layer.mismatches for layer in layers] == [0] * len(model.main.operators)


def test_compare_finds_the_layer_whose_tosa_form_is_wrong():
    model = circletool.load(EXAMPLES / "edges.tflite")
    converted = model.to_tosa()
    shift = next(op for op in converted.main.operators if op.kind == "RESCALE").inputs[2]
    shift.data = shift.data + 1
    x = np.random.default_rng(0).integers(-128, 128, model.main.inputs[0].shape, np.int8)
    assert circletool.compare(model, converted, [x]).first_difference.operator == 0


@pytest.mark.parametrize(("name", "options"), [("edges.tosa", []), ("edges.json", ["--format", "tosa"])])
def test_convert_and_compare(cli, tmp_path, name, options):
    assert cli("convert", EXAMPLES / "edges.tflite", tmp_path / name, *options).status == 0
    assert circletool.load(tmp_path / name).format == "tosa"
    compared = cli("compare", EXAMPLES / "edges.tflite", "--against", tmp_path / name, "-i", EXAMPLES / "vertical.csv")
    assert (compared.status, "No difference in 5 tensors" in compared.out) == (0, True)


def test_the_command_writes_nothing_until_a_difference_is_allowed(cli, tmp_path):
    one_operator("SUM", np.int32([1, 2]), [0])[0].save(source := tmp_path / "sum.circle")
    refused = cli("convert", source, target := tmp_path / "sum.tosa")
    assert (refused.status, "--allow-inexact" in refused.err, target.exists()) == (2, True, False)
    allowed = cli("convert", source, target, "--allow-inexact")
    assert (allowed.status, "warning:" in allowed.err, target.exists()) == (0, True, True)


def test_a_channels_first_graph_is_not_converted_as_channels_last():
    model, _ = one_operator("MAX_POOL_2D", np.ones((1, 2, 2, 2), np.float32), filter_height=2, filter_width=2)
    model.main.extras["deprecated_data_format"] = "CHANNELS_FIRST"
    with pytest.raises(UnsupportedError, match="CHANNELS_FIRST"):
        model.to_bytes("tosa")
