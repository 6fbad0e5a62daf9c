import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import circletool
from circletool import InputError, Quantization
from circletool.analysis.compare.causes import CODES
from tests.support.device import ZERO_POINTS, X, device_layers, network, rescaled, spoiled
from tests.support.models import const, one_operator, quantized
from tests.support.oracles import run_oracle

MODEL = network()
SAMPLES = np.random.default_rng(1).integers(-128, 128, (5, *X.shape), np.int8)
SCORES = np.stack([device_layers(x=x)["scores"] for x in SAMPLES])


def nchw(values):
    return values.transpose(0, 3, 1, 2).reshape(values.shape)


def from_uint8(values):
    return (values.astype(int) + 128).astype(np.uint8).view(np.int8)


def zero(_):
    return 0


def test_a_faithful_device_does_not_differ():
    result = circletool.compare(MODEL, device_layers(), [X])
    assert result.first_difference is None
    assert [(layer.operator, layer.mismatches, layer.sqnr_db) for layer in result.layers] == [
        (operator, 0, None) for operator in range(4)
    ]


@pytest.mark.parametrize(
    ("operator", "fault", "cause", "detail"),
    [
        (1, {"rounding": "single"}, "rounding", "single rounding of"),
        (1, {"rounding": "float"}, "rounding", "in float64"),
        (3, {"rounding": "floor"}, "rounding", "floored"),
        (1, {"limits": lambda _: (-128, 127)}, "missing activation", "not applied"),
        (0, {"input_zero_point": zero}, "missing zero point", "input 0"),
        (1, {"zero_point": zero}, "missing zero point", "result's"),
        (1, {"padding": lambda _: -ZERO_POINTS[1]}, "missing zero point", "padding"),
        (2, {"zero_points": (ZERO_POINTS[1], 0)}, "missing zero point", "input 1"),
        (0, {"input_zero_point": lambda z: z + 1}, "wrong zero point", "input is 1 too high"),
        (1, {"input_zero_point": lambda z: -z}, "wrong zero point", "input has the wrong sign"),
        (1, {"zero_point": lambda z: z - 1}, "wrong zero point", "result is 1 too low"),
        (3, {"zero_point": lambda z: z + 1}, "wrong zero point", "result is 1 too high"),
        (3, {"zero_point": lambda z: -z}, "wrong zero point", "result has the wrong sign"),
        (2, {"zero_points": (ZERO_POINTS[1], ZERO_POINTS[2] + 1)}, "wrong zero point", "input 1 is 1 too high"),
        (3, {"bias": zero}, "missing bias", "bias"),
        (0, {"scales": lambda scales: scales[:1]}, "one scale for all channels", "first"),
        (0, {"result": nchw}, "transposed layout", "the result is stored with its axes in the order [0, 3, 1, 2]"),
        (0, {"input": nchw}, "transposed layout", "input 0"),
        (1, {"weights": lambda w: w.transpose(0, 2, 1, 3)}, "transposed layout", "input 1"),
        (3, {"weights": lambda w: w.reshape(288, 40).T}, "transposed layout", "input 1 (the weights)"),
        (0, {"input": from_uint8}, "uint8 read as int8", "input 0"),
        (3, {"result": from_uint8}, "uint8 read as int8", "the result"),
        (0, {"input": lambda x: x.view(np.uint8)}, "uint8 read as int8", "other sign"),
        (0, {"sums": lambda sums: sums.clip(-(2**15), 2**15 - 1)}, "saturating sum", "16 bits"),
        (3, {"sums": lambda sums: sums.astype(np.int16)}, "wrapping sum", "16 bits"),
        (1, {"limits": lambda limits: (limits[0], 2**31)}, "wrapping sum", "the result wraps"),
        (2, {"limits": (-(2**31), 2**31)}, "wrapping sum", "the result wraps"),
    ],
)
def test_a_planted_fault_is_named(operator, fault, cause, detail):
    samples = [device_layers({operator: fault}, x) for x in SAMPLES]
    dump = {name: np.stack([layers[name] for layers in samples]) for name in samples[0]}
    result = circletool.compare(MODEL, dump, [SAMPLES], batch=True)
    first = result.first_difference
    assert (first.operator, first.cause) == (operator, cause)
    assert any(detail in explanation.description for explanation in first.explanations)
    assert [layer.operator for layer in result.layers if layer.new_mismatches] == [operator]


def test_double_rounding_is_named_against_numerics_that_round_once():
    x = np.int8([[3, 4, -3, -4, 11]]).T
    weights = circletool.Builder().constant(np.int8([[1]]), quantization=Quantization(1))
    model, _ = one_operator("FULLY_CONNECTED", quantized(x, 1), weights, quantization=Quantization(8))
    dump = {"output0": np.int8([1, 1, 0, -1, 2])}
    first = circletool.compare(model, dump, [x], numerics="litert").first_difference
    assert first.cause == "rounding"
    assert any(explanation.description.startswith("double rounding:") for explanation in first.explanations)


def test_an_integer_sum_that_saturates():
    model, arrays = one_operator("ADD", np.int32([2**31 - 1, *range(5)]), np.int32([9] * 6))
    first = circletool.compare(model, {"output0": [2**31 - 1, *range(9, 14)]}, arrays).first_difference
    assert first.cause == "saturating sum"


def test_several_causes_are_all_named():
    x = np.int8([-5, 3])
    model, _ = one_operator("ADD", quantized(x, 1), quantized(x, 1), quantization=Quantization(1, -128))
    first = circletool.compare(model, {"output0": np.int8([0, 6])}, [x, x]).first_difference
    assert first.cause == "missing zero point or uint8 read as int8"


def test_one_wrong_value_more_and_the_cause_is_unknown():
    fault = {"limits": lambda _: (-128, 127), "result": spoiled((0, 4, 4, 1))}
    first = circletool.compare(MODEL, device_layers({1: fault}), [X]).first_difference
    assert (first.operator, first.cause, first.explanations) == (1, "unknown", [])


@pytest.mark.parametrize(
    ("where", "channels", "border"),
    [(np.s_[..., 2], [2], None), (np.s_[:, -1], [0, 1, 2, 3], 1), (np.s_[0, 1, 4, :2], [0, 1], 2)],
)
def test_where_unexplained_errors_lie(where, channels, border):
    location = circletool.compare(MODEL, device_layers({0: {"result": spoiled(where)}}), [X]).first_difference.location
    assert (location.channels, location.border) == (channels, border)


def test_inherited_errors_are_told_from_new_ones():
    theirs, ours = device_layers({0: {"input_zero_point": zero}, 3: {"bias": zero}}), device_layers()
    layers = circletool.compare(MODEL, theirs, [X]).layers
    assert [layer.cause for layer in layers] == ["missing zero point", None, None, "missing bias"]
    errors = theirs["second"].astype(int) - ours["second"]
    sqnr = 10 * np.log10(np.square(ours["second"].astype(int) - ZERO_POINTS[2]).sum() / np.square(errors).sum())
    assert (layers[1].mismatches, layers[1].largest_steps) == (np.count_nonzero(errors), np.abs(errors).max())
    assert (layers[1].sqnr_db, layers[1].new_mismatches) == (pytest.approx(sqnr), 0)


def test_a_partial_dump_widens_the_suspects():
    dump = {"scores": device_layers({1: {"limits": lambda _: (-128, 127)}})["scores"]}
    first = circletool.compare(MODEL, dump, [X]).first_difference
    assert (first.operator, first.suspects, first.cause) == (3, (0, 1, 2, 3), "missing activation")
    assert [explanation.operators for explanation in first.explanations] == [(1,)]


def test_an_input_that_differs_comes_first():
    first = circletool.compare(MODEL, device_layers(x=from_uint8(X)) | {"x": from_uint8(X)}, [X]).first_difference
    assert (first.operator, first.tensor, first.cause) == (None, 0, "uint8 read as int8")


def test_a_dump_in_the_wrong_type_or_layout():
    layers = device_layers()
    dump = layers | {"first": layers["first"].view(np.uint8), "sum": layers["sum"].astype(np.int64).ravel()}
    assert [layer.cause for layer in circletool.compare(MODEL, dump, [X]).layers] == ["uint8 read as int8", *[None] * 3]
    dump = {"second": layers["second"].transpose(0, 3, 1, 2)}
    assert circletool.compare(MODEL, dump, [X]).first_difference.cause == "transposed layout"


def test_values_that_cannot_be_run_leave_new_errors_open():
    builder = circletool.Builder()
    indices = builder.arg_max(builder.input("x", (2, 3)), 1)
    model = builder.build(builder.gather(np.float32([1, 2, 3]), indices))
    with pytest.warns(circletool.CircletoolWarning, match="cannot be told"):
        result = circletool.compare(model, {"op0": [0, 99]}, [np.eye(2, 3, dtype=np.float32)])
    assert (result.first_difference.operator, result.layers[0].new_mismatches) == (0, None)


@pytest.mark.parametrize(
    ("theirs", "options", "mismatches"),
    [
        ([1.00001, 1e-5, 1e9, np.nan, np.inf], {}, 0),
        ([1.00001, 1e-5, 1e9, np.nan, np.inf], {"tolerance": 0}, 2),
        ([1, 0, 1e9, 0, 1e30], {}, 2),
        ([np.nan, 0, -np.inf, np.nan, -np.inf], {}, 3),
    ],
)
def test_floats(theirs, options, mismatches):
    model, arrays = one_operator("ABS", np.float32([1, 0, 1e9, np.nan, np.inf]))
    result = circletool.compare(model, {1: np.float32(theirs)}, arrays, **options)
    assert (result.layers[0].mismatches, result.layers[0].largest_steps) == (mismatches, None)


def test_a_float_layer_without_its_activation():
    x = np.float32([-1, 2])
    model, _ = one_operator("ADD", x, x, fused_activation_function="RELU")
    assert circletool.compare(model, {2: x + x}, [x, x]).first_difference.cause == "missing activation"


def test_against_the_other_numerics():
    model, arrays = one_operator("RELU6", quantized(np.int8([-3, 4, 90]), 0.5), quantization=Quantization(0.25))
    first = circletool.compare(model, "litert", arrays).first_difference
    assert (first.cause, len(first.explanations)) == ("other kernel", 1)
    assert circletool.compare(model, "micro", arrays).first_difference is None


def test_against_the_float_original_over_a_data_set():
    def squaring(dtype, quantization):
        builder = circletool.Builder()
        x = builder.input("x", (1, 2), dtype, quantization)
        return builder.build(builder.mul(x, x, quantization=quantization))

    # In steps of 1 the squares stop at 127, where the first of two equals wins.
    samples = np.float32([[[2, 3]], [[12, 13]], [[5, 1]], [[0, -4]]])
    real, integer = squaring("float32", None), squaring("int8", Quantization(1))
    for model, other, inputs in ((real, integer, samples), (integer, real, samples.astype(np.int8))):
        result = circletool.compare(model, other, [inputs], batch=True)
        (layer,) = result.layers
        assert (result.samples, layer.mismatches, layer.largest_steps, layer.top1_agreement) == (4, 2, 42, 0.75)
        assert (layer.mean_error, layer.mean_squared_error) == ((17 + 42) / 8, (17**2 + 42**2) / 8)
        assert (result.first_difference.sample, result.first_difference.cause) == (1, "unlike types")


@pytest.mark.parametrize(
    ("against", "inputs", "options", "message"),
    [
        ({"first": X}, [X], {}, r"the dump has int8\[1, 9, 8, 3\] for 'first'"),
        ({"scores": np.zeros(40)}, [X], {}, "dump the quantized values"),
        ({"x": X}, [X], {}, "nothing to compare"),
        ({"other": X}, [X], {}, "it holds 'other'"),
        ({"scores": np.zeros(40, np.int8), "output0": X}, [X], {}, "are both tensor"),
        ({"scores": np.zeros(40, np.int8)}, None, {}, "no data for input 0"),
        ({"scores": SCORES[[0, 1, 2, 3, 4, 4]]}, [SAMPLES], {"batch": True}, "has 6 samples, and the inputs have 5"),
        ({"scores": SCORES[:4]}, [SAMPLES], {"batch": True}, "has 4 samples"),
        ("litert", [X], {"tolerance": -1}, "tolerance"),
        (7, [X], {}, "not a int"),
    ],
)
def test_refusals(against, inputs, options, message):
    with pytest.raises(InputError, match=message):
        circletool.compare(MODEL, against, inputs, **options)


@pytest.mark.oracle
def test_the_device_of_these_tests_is_tflite_micro():
    indices = [MODEL.main.indices()[operator.outputs[0]] for operator in MODEL.main.operators]
    np.testing.assert_equal(run_oracle("micro", MODEL, [X], layers=indices)[0], list(device_layers().values()))


@pytest.mark.corpus
def test_the_anomaly_detector_differs_by_rounding_at_operator_2(cli, shared, tmp_path):
    folder = shared / "corpus/mlperf-tiny/ad01_int8"
    np.save(tmp_path / "x.npy", np.load(folder / "inputs.npz")["0.0"])

    def first_difference(dump):
        finished = cli("compare", folder / "model.tflite", "--against", dump, "-i", tmp_path / "x.npy", "--json")
        return json.loads(finished.out)["first_difference"]

    assert first_difference(folder / "micro-trace.npz") is None
    first = first_difference(folder / "litert-trace.npz")
    assert (first["operator"], first["tensor"], first["cause"]) == (2, 23, "rounding")
    np.save(tmp_path / "output.npy", np.load(folder / "litert.npz")["0.0"])
    assert first_difference(tmp_path / "output.npy")["cause"] == "rounding"


@pytest.mark.corpus
@pytest.mark.oracle
def test_the_wheel_s_layers_differ_from_litert_s_by_rounding(shared, tmp_path):
    path, dump = shared / "corpus/mlperf-tiny/ad01_int8/model.tflite", tmp_path / "wheel.npz"
    program = """import sys, numpy as np
from tflite_micro.python.tflite_micro import runtime
wheel = runtime.Interpreter.from_file(sys.argv[1], intrepreter_config=runtime.InterpreterConfig.kPreserveAllTensors)
wheel.set_input(np.random.default_rng(0).integers(-128, 128, (1, 640), np.int8), 0)
wheel.invoke()
np.savez(sys.argv[2], **{str(i): wheel.GetTensor(i, 0)["tensor_data"] for i in [0, *range(21, 31)]})"""
    subprocess.run([sys.executable, "-c", program, path, dump], check=True)
    result = circletool.compare(circletool.load(path), dump, numerics="litert")
    assert (result.first_difference.operator, result.first_difference.cause) == (1, "rounding")
    assert [layer.new_mismatches for layer in result.layers] == [0, 0, 1, 5, 1, 0, 0, 0, 1, 0, 0]
    assert circletool.compare(circletool.load(path), dump).first_difference is None


def test_the_manual_lists_each_cause_with_its_code():
    manual = (Path(__file__).parents[2] / "docs/compare.md").read_text(encoding="utf-8")
    table = manual.partition("| Cause | Code |")[2].partition("\n\n")[0]
    assert dict(re.findall(r"^\| `(.+?)` \| `(.+?)` \|", table, re.MULTILINE)) == CODES


@pytest.mark.parametrize(
    ("kind", "shape", "axis"), [("DEPTHWISE_CONV_2D", (1, 3, 3, 8), 3), ("CONV_2D", (8, 3, 3, 2), 0)]
)
def test_an_accumulator_that_saturates_after_each_product_is_named_in_grouped_convolutions(kind, shape, axis):
    rng = np.random.default_rng(0)
    x, weights = (rng.integers(-127, 128, size, np.int8) for size in ((1, 12, 12, 4), shape))
    filters = const(weights, Quantization(1))
    model, _ = one_operator(kind, quantized(x, 1, 100), filters, padding="VALID", quantization=Quantization(512))
    accumulators = np.zeros((1, 10, 10, 8), np.int64)
    for channel, kernel in enumerate(weights.swapaxes(0, axis)):
        first = channel // 2 if axis else channel // 4 * 2
        for (row, column, i), weight in np.ndenumerate(kernel):
            pixels = x[:, row : row + 10, column : column + 10, first + i].astype(int) - 100
            accumulators[..., channel] = np.clip(accumulators[..., channel] + pixels * int(weight), -32768, 32767)
    dump = {"output0": rescaled(accumulators, 1 / 512).astype(np.int8)}
    assert circletool.compare(model, dump, [x]).first_difference.cause_codes == ["saturation"]


def test_layers_that_are_all_nan_are_no_agreement():
    builder = circletool.Builder("tflite")
    x = builder.input("x", (2,))
    model, nans = builder.build(builder.less(builder.sqrt(builder.neg(x)), x)), np.full(2, np.nan, np.float32)
    with pytest.warns(circletool.CircletoolWarning, match=r"1 of 3 layers are all NaN .* operator 1 \(SQRT"):
        assert [layer.both_nan for layer in circletool.compare(model, "litert", [[1, 2]]).layers] == [0, 2, 0]
    with pytest.raises(InputError, match="agreement cannot be shown"):
        circletool.compare(one_operator("ABS", nans)[0], {"input0": nans, "output0": nans})
