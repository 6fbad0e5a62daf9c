"""What goes wrong in the firmware around the kernels."""

import numpy as np
import pytest

import circletool
from circletool import Builder, CircletoolWarning, InputError, Quantization, compare
from tests.support.board_log import run_lines, saved
from tests.support.device import SCALES, ZERO_POINTS, X, device_layers, network

MODEL = network()
REAL = (X.astype(np.float32) - ZERO_POINTS[0]) * SCALES[0]
MISFILLED = {
    "cast to int8": REAL.round(4).astype(np.int8),
    "bytes of float32": (REAL + np.float32(0.003)).ravel()[:54].view(np.int8).reshape(X.shape),
    "zero point is not added": (X.astype(int) - ZERO_POINTS[0]).astype(np.int8),
}


def read_afterwards(layers, offsets):
    arena = np.zeros(1024, np.int8)
    for name, values in layers.items():
        arena[offsets[name] :][: values.size] = values.ravel()
    return {name: arena[offsets[name] :][: values.size].reshape(values.shape) for name, values in layers.items()}


@pytest.mark.parametrize("inputs", [[X], None])
@pytest.mark.parametrize("faults", [{}, {0: {"rounding": "floor"}}])
def test_tensors_read_after_the_run(inputs, faults):
    offsets = {"x": 576, "first": 288, "second": 0, "sum": 576, "scores": 288}
    dump = read_afterwards({"x": X} | device_layers(faults), offsets)
    result = compare(MODEL, dump, inputs)
    assert result.first_difference.cause_codes == ["arena-overwritten"]
    assert "tensor 0 was read after the run" in result.first_difference.explanations[0].description


def test_wrong_values_that_later_operators_copy_are_not_overwritten():
    b = Builder()
    y = b.reshape(flat := b.reshape(negated := b.neg(b.input("x", (8, 8))), [64]), [4, 16])
    negated.name, flat.name, y.name = "negated", "flat", "y"
    x, wrong = np.random.default_rng(0).normal(size=(2, 8, 8)).astype(np.float32)
    model = b.build(y)
    for dump in {"negated": wrong, "flat": wrong}, {"negated": wrong, "y": wrong}:
        for given in x, 0 * x:
            assert compare(model, dump, [given]).first_difference.cause == "unknown"


@pytest.mark.parametrize("how", MISFILLED)
def test_a_logged_input_that_was_not_quantized(tmp_path, how):
    x = MISFILLED[how]
    first = compare(MODEL, saved(tmp_path, run_lines(MODEL, {"x": x} | device_layers(x=x))), [X]).first_difference
    assert (first.operator, first.cause_codes) == (None, ["input-not-quantized"])
    assert how in first.explanations[0].description


@pytest.mark.parametrize("how", ["cast to int8", "zero point is not added"])
def test_the_output_alone_shows_an_input_that_was_not_quantized(how):
    first = compare(MODEL, {"scores": device_layers(x=MISFILLED[how])["scores"]}, [X]).first_difference
    assert first.cause_codes == ["input-not-quantized"]
    assert how in first.explanations[0].description


@pytest.mark.parametrize("how", ["cast to int8", "bytes of float32"])
def test_the_board_s_own_input_gets_a_warning(how):
    with pytest.warns(CircletoolWarning, match=f"may not be quantized.*{how}"):
        assert not compare(MODEL, {"x": MISFILLED[how]} | device_layers(x=MISFILLED[how])).first_difference


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("x", [X, X // 32 + 62, 0 * X], ids=["noise", "bytes-like-exponents", "zeros"])
def test_a_sound_input_gets_no_warning(x):
    assert not compare(MODEL, {"x": x} | device_layers(x=x)).first_difference


def test_another_input_is_not_called_unquantized():
    other = np.roll(X, 1)
    assert compare(MODEL, {"x": other} | device_layers(x=other), [X]).first_difference.cause == "unknown"


def running_total():
    b = Builder("tflite")
    x, handle = b.input("x", (1, 8), "int32"), b.var_handle(shared_name="total")
    zeros = np.zeros((1, 8), np.int32)
    b.call_once(init_subgraph_index=b.subgraph(lambda: b.assign_variable(b.var_handle(shared_name="total"), zeros)))
    total = b.add(before := b.read_variable(handle, dtype="int32", shape=(1, 8)), x)
    b.assign_variable(handle, total)
    before.name, total.name = "before", "total"
    return b.build(total)


TOTAL, XS = running_total(), np.random.default_rng(0).integers(-99, 99, (3, 1, 8), np.int32)


@pytest.mark.parametrize(
    ("totals", "inputs", "options", "code"),
    [
        pytest.param(XS.cumsum(0), XS, {"batch": True}, "state-not-reset", id="board-streams"),
        pytest.param(XS, XS, {"stream": True}, "state-reset", id="board-resets"),
        pytest.param(3 * XS[0], XS[0], {}, "state-not-reset", id="third-run"),
        pytest.param(XS.cumsum(0) + (XS[2, 0, 0] == XS), XS, {"batch": True}, "unknown", id="another-fault-too"),
    ],
)
def test_state_that_was_or_was_not_reset(totals, inputs, options, code):
    assert compare(TOTAL, {"total": totals}, [inputs], **options).first_difference.cause_codes == [code]


def total_runs(totals, numbers):
    layers = ({"x": x, "before": y - x, "total": y} for x, y in zip(XS, totals.astype(np.int32), strict=True))
    return [run_lines(TOTAL, each, run) for each, run in zip(layers, numbers, strict=True)]


def test_a_log_says_when_the_state_starts_afresh(tmp_path):
    totals = np.stack([XS[0], XS[0] + XS[1], XS[2]])
    assert compare(TOTAL, saved(tmp_path, *total_runs(totals, [0, 1, 0]))).first_difference is None
    first = compare(TOTAL, saved(tmp_path, *total_runs(totals * 0 + XS, [0, 1, 2]))).first_difference
    assert (first.sample, first.cause) == (1, "state was reset")


def test_runs_after_a_lost_one_have_no_known_state(tmp_path):
    runs = total_runs(XS.cumsum(0), [0, 1, 2])
    with pytest.warns(CircletoolWarning, match="1 of the log's 2 runs .* the state"):
        assert compare(TOTAL, saved(tmp_path, runs[0], runs[2])).first_difference is None
    with pytest.raises(InputError, match="first usable run is run 1"):
        compare(TOTAL, saved(tmp_path, *runs[1:]))


def transposed_convolution():
    b, quantization = Builder("tflite"), Quantization(0.05, 3)
    weights = b.constant(np.int8(np.arange(36).reshape(4, 3, 3, 1) * 7 % 41 - 20), quantization=Quantization(0.02))
    x = b.input("x", (1, 4, 4, 1), "int8", quantization)
    models = []
    for activation in "RELU", "NONE":
        y = b.transpose_conv([1, 4, 4, 4], weights, x, fused_activation_function=activation, quantization=quantization)
        models.append(circletool.load(b.build(y).to_bytes()))
    return models


def test_a_known_fault_needs_its_target():
    model, unclamped = transposed_convolution()
    x = X.ravel()[:16].reshape(1, 4, 4, 1)
    dump = {"output0": circletool.Interpreter(unclamped).run(x)[0]}
    first = compare(model, dump, [x]).first_difference
    (fault,) = first.known_faults
    assert (first.cause, fault.is_cause) == ("missing activation", False)
    assert (fault.code, fault.targets) == ("cmsis-nn-transpose-conv-activation", ["cmsis-nn-dsp", "cmsis-nn-mve"])
    first = compare(model, dump, [x], target="cmsis-nn-dsp").first_difference
    assert (first.cause, first.explanations[0].cause) == ("known fault", "missing activation")


def test_an_assertion_that_the_board_got_past_is_not_the_cause_of_wrong_values():
    b, scale = Builder("tflite"), Quantization(0.1)
    weights = b.constant(np.arange(-16, 16).reshape(8, 4), "int8", scale)
    layer = b.fully_connected(b.input("x", (4,), "int8", scale), weights, keep_num_dims=True, quantization=scale)
    model, x = b.build(layer), np.int8([5, -3, 2, 9])
    assert [finding.code for finding in circletool.verify(model, "cmsis-nn-dsp")] == ["cmsis-nn-fc-rank"]
    first = compare(
        model, {"output0": np.int8([7, 1, 90, -4, 3, 3, 50, 8])}, [x], target="cmsis-nn-dsp"
    ).first_difference
    assert (first.cause, first.known_faults) == ("unknown", [])
