import numpy as np
import pytest

import circletool
from circletool import DType, InvalidModelError, Quantization, UnsupportedError
from circletool.ir import Tensor
from tests.support.recurrent import pattern, reals, run_steps, sigmoid, warnings_of

SEQUENCE = "UNIDIRECTIONAL_SEQUENCE_LSTM"
CELLS, FEATURES = 4, 3
INPUT_GATE, PEEPHOLES, PROJECTION, NORMS = {0, 4, 8, 11, 17}, {8, 9, 10}, {15, 16}, {17, 18, 19, 20}
"""Positions among the weights: those before the states, and then the norms."""
OPTIONAL = PEEPHOLES | PROJECTION | NORMS


def weight_shapes(absent, width=2):
    width = CELLS if absent >= PROJECTION else width
    shapes = (
        [(CELLS, FEATURES)] * 4 + [(CELLS, width)] * 4 + [(CELLS,)] * 7 + [(width, CELLS), (width,)] + [(CELLS,)] * 4
    )
    return [None if index in absent else shape for index, shape in enumerate(shapes)], width


def float_weights(absent):
    shapes, width = weight_shapes(absent)
    return [shape and reals(shape, 13 * index) for index, shape in enumerate(shapes)], width


def float_lstm(weights, width, kind=SEQUENCE, shape=(1, 3, FEATURES), **options):
    b = circletool.Builder()
    states = b.variable("hidden", (1, width)), b.variable("cell", (1, CELLS))
    return b.build(*b.operator(kind, b.input("x", shape), *weights[:17], *states, *weights[17:], **options))


def lstm_formula(sequence, w, width, activate=np.tanh, cell_clip=np.inf, proj_clip=np.inf):
    def gate(index, peephole):
        total = w[index] @ x + w[4 + index] @ h + (0 if peephole is None else peephole * c)
        if w[17 + index] is not None:
            total = (total - total.mean()) / total.std() * w[17 + index]
        return total + w[11 + index]

    h, c, outputs = np.zeros(width), np.zeros(CELLS), []
    for x in sequence:  # noqa: B007 - the gates read it
        keep = sigmoid(gate(1, w[9]))
        admit = 1 - keep if w[0] is None else sigmoid(gate(0, w[8]))
        c = np.clip(keep * c + admit * activate(gate(2, None)), -cell_clip, cell_clip)
        h = sigmoid(gate(3, w[10])) * activate(c)
        outputs.append(h := h if w[15] is None else np.clip(w[15] @ h + w[16], -proj_clip, proj_clip))
    return np.array(outputs)


@pytest.mark.parametrize("absent", [OPTIONAL, OPTIONAL | INPUT_GATE, NORMS, INPUT_GATE, set()], ids=str)
def test_float_lstm_follows_the_formula_in_sequences_and_single_steps(absent):
    (weights, width), x, clips = float_weights(absent), reals((6, FEATURES), 5), {"cell_clip": 0.2, "proj_clip": 0.3}
    want = lstm_formula(x, weights, width, **clips)
    in_two_runs = run_steps(float_lstm(weights, width, **clips), *x.reshape(2, 1, 3, FEATURES))
    in_six_runs = run_steps(float_lstm(weights, width, "LSTM", (1, FEATURES), **clips), *x[:, None])
    for got in (in_two_runs, in_six_runs):
        np.testing.assert_allclose(got.reshape(want.shape), want, atol=1e-5)


def test_no_activation_follows_the_formula_where_litert_reads_stale_memory():
    (weights, width), x = float_weights(OPTIONAL), reals((1, 3, FEATURES), 5)
    model = float_lstm(weights, width, fused_activation_function="NONE")
    np.testing.assert_allclose(run_steps(model, x)[0, 0], lstm_formula(x[0], weights, width, np.asarray), atol=1e-6)
    assert "LiteRT computes an LSTM without an activation wrongly" in warnings_of(model)


def test_bidirectional_lstm_merges_a_batch_where_litert_overruns_its_state():
    b, x = circletool.Builder(), reals((2, 3, FEATURES), 5)
    layers = float_weights(OPTIONAL), float_weights(NORMS | INPUT_GATE)
    states = [b.variable(f"state{index}", (2, size)) for index, size in enumerate((CELLS, CELLS, 2, CELLS))]
    operands = (b.input("x", x.shape), *layers[0][0][:17], *layers[1][0][:17], *states)
    model = b.build(*b.operator("BIDIRECTIONAL_SEQUENCE_LSTM", *operands, merge_outputs=True))
    want = [np.hstack([lstm_formula(row, *layers[0]), lstm_formula(row[::-1], *layers[1])[::-1]]) for row in x]
    np.testing.assert_allclose(run_steps(model, x)[0], want, atol=1e-6)
    assert "merged outputs wrongly" in warnings_of(model)


@pytest.mark.parametrize(
    ("absent", "options", "fault"),
    [
        (OPTIONAL | {0}, {}, "its input gate needs weights, recurrent weights and a bias"),
        (NORMS | {9}, {}, "only some of its gates have peepholes"),
        ({19}, {}, "only some of its gates have norms"),
        ({15}, {}, "a projection bias, but no projection"),
        (OPTIONAL, {"cell_clip": -1.0}, "must not be negative"),
        (OPTIONAL, {"shape": (1, 3, 5)}, r"input_to_input must have shape \[4, 5\]"),
    ],
)
def test_contradictory_lstms_are_invalid(absent, options, fault):
    with pytest.raises(InvalidModelError, match=fault):
        float_lstm(*float_weights(absent), **options)


def integer_lstm(absent, dtype="int8", intermediates=5, width=2, cell_scale=2**-11, **options):
    b, (shapes, width), wide = circletool.Builder(), weight_shapes(absent, width), dtype == "int16"

    def constant(index, shape):
        if index in PEEPHOLES | NORMS:
            return b.constant(pattern(shape, 13 * index, 30000, np.int16), None, Quantization(7e-5))
        if len(shape) == 1:
            return b.constant(pattern(shape, 13 * index, 3000, np.int64 if wide else np.int32))
        return b.constant(pattern(shape, 13 * index, 127, np.int8), None, Quantization(0.011))

    weights = [shape and constant(index, shape) for index, shape in enumerate(shapes)]
    steps = Quantization(3e-5) if wide else Quantization(0.003, -9)
    x = b.input("x", (2, 2, FEATURES), dtype, Quantization(1e-4) if wide else Quantization(0.02, 3))
    states = (
        b.variable("hidden", (2, width), dtype, steps),
        b.variable("cell", (2, CELLS), "int16", Quantization(cell_scale)),
    )
    scales = [Quantization(0.0007)] * (intermediates - 1) + [Quantization(0.004, 7)]
    tensors = [Tensor("", DType.INT16, (0,), scale) for scale in scales[:intermediates]]
    return b.build(*b.operator(SEQUENCE, x, *weights[:17], *states, *weights[17:], intermediates=tensors, **options))


def integer_inputs(dtype):
    return pattern((2, 2, 2, FEATURES), 9, np.iinfo(dtype).max, dtype)


INTEGER_CASES = {
    "plain": ({"absent": OPTIONAL}, {"micro": [10, 9, -37, -31], "litert": [20, 20, -14, -10]}),
    "without-intermediates": ({"absent": OPTIONAL, "intermediates": 0, "cell_clip": 0.3}, {"micro": [5, 10, -34, -46]}),
    "int16": ({"absent": OPTIONAL, "intermediates": 0, "dtype": "int16"}, {"micro": [10586, -55, 1688, -580]}),
    "cell-scale-not-a-power-of-two": (
        {"absent": OPTIONAL, "cell_scale": 0.0004, "intermediates": 0},
        {"micro": [12, 11, -43, -36]},
    ),
    "no-input-gate": ({"absent": OPTIONAL | INPUT_GATE}, {"litert": [6, 10, 71, -20]}),
    "norms": ({"absent": PEEPHOLES | PROJECTION}, {"litert": [-23, 1, 12, 15]}),
    "projection": ({"absent": PEEPHOLES | NORMS, "proj_clip": 0.2}, {"litert": [13, 52]}),
    "peepholes-as-wide-as-the-output": ({"absent": NORMS}, {"litert": [21, 39]}),
    "peepholes-run-on-through-the-batch": ({"absent": NORMS, "time_major": True}, {"litert": [106, 68]}),
}
"""With the last row of the second run, from each runtime that runs the case."""


@pytest.mark.parametrize("numerics", ["micro", "litert"])
@pytest.mark.parametrize(("arguments", "recorded"), INTEGER_CASES.values(), ids=INTEGER_CASES)
def test_integer_lstm_gives_its_runtimes_result_or_else_the_others(arguments, recorded, numerics):
    got = run_steps(integer_lstm(**arguments), *integer_inputs(arguments.get("dtype", "int8")), numerics=numerics)
    assert got[-1, -1, -1].tolist() == recorded.get(numerics, next(iter(recorded.values())))


@pytest.mark.parametrize(
    ("arguments", "what"),
    [
        ({"absent": PEEPHOLES, "intermediates": 12}, "8-bit gate accumulators"),
        ({"absent": NORMS, "intermediates": 0}, "5 intermediate tensors"),
        ({"absent": NORMS, "dtype": "int16"}, "int8 inputs"),
        ({"absent": NORMS, "cell_scale": 0.0004}, "a power of two"),
        ({"absent": NORMS, "width": 6}, "peepholes and more outputs than cells"),
    ],
)
def test_integer_lstms_that_no_runtime_pins_down_are_refused(arguments, what):
    with pytest.raises(UnsupportedError, match=what):
        integer_lstm(**arguments)


def basic_lstm():
    b, activations = circletool.Builder(), Quantization(2**-7, 128)
    x, hidden = b.input("x", (1, 2), "uint8", activations), b.input("hidden", (1, 2), "uint8", activations)
    weights = b.constant((pattern((8, 4), 0, 127) + 128).astype(np.uint8), None, Quantization(2**-6, 120))
    bias = b.constant(pattern((8,), 40, 3000, np.int32), None, Quantization(2**-13))
    cell = b.variable("cell", (1, 2), "int16", Quantization(2**-11))
    return b.build(*b.operator("LSTM", x, hidden, weights, bias, cell, kernel_type="BASIC"))


BASIC_INPUTS = np.uint8([[201, 31]]), np.uint8([[90, 177]])


def test_the_basic_kernel_rounds_ties_up_and_keeps_a_variable_cell():
    interpreter = circletool.Interpreter(basic_lstm())
    first = interpreter.run(*BASIC_INPUTS)
    litert_gives = [[122, 139], [-274, 317], [201, 31, 90, 177], [-7984, 7, -6834, 1201, -7059, -9750, -2411, 1001]]
    assert [output[0].tolist() for output in interpreter.run(*BASIC_INPUTS)] == litert_gives
    interpreter.reset()
    np.testing.assert_equal(interpreter.run(*BASIC_INPUTS), first)
