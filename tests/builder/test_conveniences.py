"""Names, casts, functions as subgraphs, LSTMs from their weights, and what an editor shows of the builder."""

import pydoc
from typing import get_args

import numpy as np
import pytest
from flatbuffers import flexbuffers

from circletool import Builder, CircletoolError, DType, Editor, InputError, Interpreter, Quantization, TosaBuilder, load
from circletool.builder.assembly import DTypeName
from tests.support.oracles import run_oracle


def run(model, *inputs):
    return [y.tolist() for y in Interpreter(load(model.to_bytes())).run(*inputs)]


def test_results_take_their_names():
    b = Builder("tflite")
    x = b.input("x", (2, 2))
    results = [
        b.relu(x, name="a"),
        b.reshape(x, [4], name="b"),
        b.cast(x, "int32", name="c"),
        *b.split(0, x, num_splits=2, name="d"),
        *b.unpack(x, name=["e", "f"]),
        b.gather_nd(x, [[0], [1]], batch_dims=1, name="g"),
        *b.operator("ABS", x, name="h"),
    ]
    assert [y.name for y in load(b.build(*results).to_bytes()).main.outputs] == [*"abcd", "d:1", *"efgh"]
    with pytest.raises(InputError, match="a list of 2 for its results"):
        b.unpack(x, name=["one"])
    editor = Editor(b.build(*results))
    assert editor.clone(0, editor.tensor("b"), name="again")[0].name == "again"


def test_an_option_called_name_stays_an_option():
    b = Builder("tflite")
    x = b.input("x", (2,))
    (y,) = b.stablehlo_composite(x, decomposition=lambda x: -x, name="odml.neg", result_name="y")
    (z,) = b.operator("CUSTOM:Mine", y, shape=(2,), name="kept", result_name="z")
    composite, custom = b.build(z).main.operators
    assert (composite.options["name"], y.name, z.name) == ("odml.neg", "y", "z")
    assert flexbuffers.Loads(custom.custom_options) == {"name": "kept"}
    editor = Editor(b.build(z))
    editor.clone(1, editor.tensor("x"), shape=(2,), result_name="again")
    assert editor.operators[-1].custom_options == custom.custom_options


@pytest.mark.parametrize(("format", "loop", "branch"), [("circle", "while_", "if_"), ("tosa", "while_loop", "cond_if")])
def test_loops_and_branches_take_functions(format, loop, branch):
    b = Builder(format)
    x = b.input("x", ())
    steps, rest = getattr(b, loop)(0, x, cond=lambda _, x: b.greater(x, 1), body=lambda n, x: [n + 1, x * 0.5])
    (y,) = getattr(b, branch)(b.greater(steps, 2), rest, then=lambda x: x + 10, else_=lambda x: -x)
    assert [run(b.build(steps, y), value) for value in (20.0, 3.0)] == [[5, 10.625], [2, -0.75]]


def test_a_failed_call_leaves_no_subgraph():
    b = Builder()
    x, flag = b.input("x", ()), b.input("flag", (), "bool")
    for message, call in {
        "either a function as else_": lambda: b.if_(flag, x, then=b.neg),
        "pass it to the subgraph": lambda: b.if_(flag, x, then=b.neg, else_=lambda y: y + x),
        "pass the functions as cond= and body=": lambda: b.while_(b.neg, b.neg, x),
        "not ndarray": lambda: b.if_(flag, x, then=b.neg, else_=lambda _: np.ones(2)),
        "bool": lambda: b.while_(x, cond=b.neg, body=b.neg),
    }.items():
        with pytest.raises(CircletoolError, match=message):
            call()
        assert len(b.build(x).graphs) == 1
    assert run(b.build(*b.if_(flag, x, then=b.square, else_subgraph_index=b.subgraph(b.abs, x))), 3.0, True) == [9]


def lstm_case(time_major, form):
    rng = np.random.default_rng(0)
    x, w, u, bias = (rng.normal(size=shape).astype(np.float32) for shape in ((2, 5, 3), (16, 3), (16, 4), (16,)))
    hidden = cell = np.zeros((2, 4))
    steps = []
    for step in x.swapaxes(0, 1):
        i, f, g, o = np.split(step @ w.T + hidden @ u.T + bias, 4, axis=1)
        cell = cell / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
        steps.append(hidden := np.tanh(cell) / (1 + np.exp(-o)))
    x = np.ascontiguousarray(x.swapaxes(0, 1)) if time_major else x
    b = Builder("tflite")
    y = b.lstm_layer(b.input("x", x.shape), *(form(b, each) for each in (w, u, bias)), time_major=time_major)
    return b.build(y), x, np.stack(steps, axis=0 if time_major else 1)


@pytest.mark.parametrize("time_major", [False, True])
@pytest.mark.parametrize(
    "form",
    [
        pytest.param(lambda _, w: w.tolist(), id="stacked"),
        pytest.param(lambda b, w: b.constant(w), id="one-constant"),
        pytest.param(lambda _, w: np.split(w, 4), id="four-arrays"),
        pytest.param(lambda b, w: [*map(b.constant, np.split(w, 4))], id="four-constants"),
    ],
)
def test_an_lstm_from_its_weights(time_major, form):
    model, x, want = lstm_case(time_major, form)
    np.testing.assert_allclose(run(model, x)[0], want, atol=1e-5)


@pytest.mark.oracle
@pytest.mark.parametrize("oracle", ["litert", "micro"])
def test_the_runtimes_run_an_lstm_from_its_weights(oracle):
    model, x, want = lstm_case(False, lambda _, w: w)
    np.testing.assert_allclose(run_oracle(oracle, model, [x])[0][0], want, atol=1e-5)


def quantized_lstm(dtype, bias):
    rng, b = np.random.default_rng(0), Builder("tflite")
    is_8bit, limits = dtype == "int8", np.iinfo(dtype)
    source, hidden = (Quantization(0.05, 3), Quantization(2**-7, -2)) if is_8bit else map(Quantization, (2e-4, 2**-15))
    y = b.lstm_layer(
        b.input("x", (2, 5, 3), dtype, source),
        *(b.constant(rng.integers(-127, 128, (16, depth)), "int8", Quantization(0.01)) for depth in (3, 4)),
        bias,
        hidden_state=b.variable("hidden", (2, 4), dtype, hidden),
        cell_state=b.variable("cell", (2, 4), "int16", Quantization(2**-11)),
        quantization=hidden,
    )
    return b.build(y), rng.integers(limits.min, limits.max, (3, 2, 5, 3), dtype)


@pytest.mark.parametrize("bias", [None, list(range(16))])
@pytest.mark.parametrize(("dtype", "bias_type"), [("int8", DType.INT32), ("int16", DType.INT64)])
def test_a_quantized_lstms_bias_has_the_type_of_its_accumulators(dtype, bias_type, bias):
    (lstm,) = quantized_lstm(dtype, bias)[0].main.operators
    assert [x.dtype for x in lstm.inputs[12:16]] == [bias_type] * 4


@pytest.mark.oracle
@pytest.mark.parametrize("bias", [None, list(range(-120, 120, 15))])
@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_tflite_micro_agrees_on_a_quantized_lstm(dtype, bias):
    model, sequences = quantized_lstm(dtype, bias)
    interpreter = Interpreter(model, "micro")
    want = run_oracle("micro", model, *([x] for x in sequences))
    np.testing.assert_array_equal([interpreter.run(x) for x in sequences], want, strict=True)


@pytest.mark.parametrize(
    ("shape", "rows", "message"),
    [((1, 2, 3), 6, r"\[4 \* units, features\], not \[6, 3\]"), ((None, 2, 3), 8, "hidden_state"), ((2, 3), 8, "rank")],
)
def test_a_wrong_lstm_is_explained(shape, rows, message):
    b = Builder()
    with pytest.raises(InputError, match=message):
        b.lstm_layer(b.input("x", shape), np.ones((rows, 3)), np.ones((8, 2)))


def test_pytorchs_two_biases_are_not_taken_for_one():
    b = Builder()
    with pytest.raises(InputError, match=r"2 values for each gate, not \[4\]"):
        b.lstm_layer(b.input("x", (1, 2, 3)), np.ones((8, 3)), np.ones((8, 2)), np.ones(16))


@pytest.mark.parametrize(("dtype", "zero_points", "want"), [("int32", [], 2**30), ("int8", [[0], [3]], 127)])
def test_a_rescale_of_int48_takes_a_16_bit_multiplier(dtype, zero_points, want):
    b = TosaBuilder()
    y = b.rescale(b.input("x", (1,), "int48"), [2**14], [20], *zero_points, dtype=dtype)
    assert run(b.build(y), [2**36]) == [[want]]


NARROW_CASTS = [
    ("int2", [-3, -1.5, 0.9, np.nan], [-2, -1, 0, 1]),
    ("float8_e4m3fn", [1.0625, 1.1875, -448, 2**-9], [1, 1.25, -448, 2**-9]),
    ("float8_e5m2", [1.125, 1.375, 1e6, 2**-16], [1, 1.5, np.inf, 2**-16]),
]
"""The int2 values are LiteRT's. For float8, ties go to the even neighbour."""


def round_trip(dtype):
    b = Builder("tflite")
    return b.build(b.cast(b.cast(b.input("x", (4,)), dtype), "float32"))


@pytest.mark.parametrize(("dtype", "x", "want"), NARROW_CASTS)
def test_tflite_casts_types_that_circle_lacks(dtype, x, want):
    model = round_trip(dtype)
    assert run(model, np.float32(x)) == [want]
    assert [op.options for op in load(model.to_bytes()).main.operators] == [op.options for op in model.main.operators]
    b = Builder("circle")
    with pytest.raises(InputError, match=f"circle has no type {dtype}"):
        b.cast(b.input("x", (4,)), dtype)


def test_a_type_checker_knows_every_type_by_name():
    assert set(get_args(DTypeName)) == set(DType) - {DType.UNKNOWN}


@pytest.mark.parametrize("thing", [Builder, TosaBuilder, Editor])
def test_help_shows_aliases_by_name(thing):
    text = pydoc.render_doc(thing, renderer=pydoc.plaintext)
    assert "x: Value" in text.replace("'", "")  # Before 3.14, Python quotes annotations.
    assert "_SupportsArray" not in text
