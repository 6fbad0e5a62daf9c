from pathlib import Path

import numpy as np
import pytest

import circletool
from circletool import Builder, CircletoolWarning, InputError, Interpreter, extract
from circletool.ir import Metadata
from circletool.transforms.extract import Extractor
from tests.support.oracles import run_oracle

EDGES = Path(__file__).parents[2] / "examples/edges.tflite"
IMAGE = np.random.default_rng(0).integers(-128, 128, (1, 8, 8, 1), np.int8)


def names(tensors):
    return [tensor.name for tensor in tensors]


def kinds(model):
    return [operator.kind for operator in model.main.operators]


def run(model, *inputs):
    return Interpreter(circletool.load(model.to_bytes())).run(*inputs)


def branching():
    """sum = relu(x) + neg(y), with `left` and `right` for the two terms."""
    b = Builder()
    left, right = b.relu(b.input("x", (2,))), b.neg(b.input("y", (2,)))
    total = b.add(left, right)
    left.name, right.name, total.name = "left", "right", "sum"
    return b.build(total)


@pytest.mark.parametrize("runtime", ["circletool", pytest.param("litert", marks=pytest.mark.oracle)])
def test_two_halves_give_the_whole(runtime):
    def compute(model, *inputs):
        return run(model, *inputs) if runtime == "circletool" else run_oracle(runtime, model, inputs)[0]

    model = circletool.load(EDGES)
    halves = extract(model, [0, 1]), extract(model, inputs=["lines"])
    np.testing.assert_array_equal(compute(halves[1], *compute(halves[0], IMAGE)), compute(model, IMAGE), strict=True)
    assert model.to_bytes() == circletool.load(EDGES).to_bytes()


def test_nothing_unused_is_kept():
    model = circletool.load(EDGES)
    piece = extract(model, [2])
    assert (names(piece.main.tensors), piece.signatures) == (["lines", "strengths"], [])
    assert model.main.operators[0].inputs[1].data.tobytes() not in piece.to_bytes()


@pytest.mark.parametrize(
    ("arguments", "inputs", "outputs"),
    [
        ({"operators": [2, 0]}, ["x", "right"], ["sum"]),
        ({"operators": range(2)}, ["x", "y"], ["left", "right"]),
        ({"outputs": ["right"]}, ["y"], ["right"]),
        ({"inputs": ["right", 0]}, ["right", "x"], ["sum"]),
        ({"inputs": "x", "outputs": "left"}, ["x"], ["left"]),
    ],
)
def test_inputs_and_outputs(arguments, inputs, outputs):
    graph = extract(branching(), **arguments).main
    assert (names(graph.inputs), names(graph.outputs)) == (inputs, outputs)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either operators"),
        ({"operators": [0], "outputs": ["sum"]}, "either operators"),
        ({"operators": []}, "no operator is chosen"),
        ({"operators": [3]}, "no operator 3"),
        ({"operators": [-1]}, "no operator -1"),
        ({"outputs": ["total"]}, "no tensor is named 'total'"),
        ({"inputs": ["left"]}, "also depend on 'y'"),
        ({"inputs": ["x", "y"], "outputs": ["left"]}, "do not depend on 'y'"),
    ],
)
def test_a_bad_cut_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        extract(branching(), **arguments)


def test_what_prepares_constants_comes_along():
    b = Builder()
    weights = b.dequantize(np.float16([[1, 2]]))
    piece = extract(b.build(b.fully_connected(b.relu(b.input("x", (1, 2))), weights)), [2])
    assert kinds(piece) == ["DEQUANTIZE", "FULLY_CONNECTED"]
    assert run(piece, [[3.0, -4.0]])[0] == -5


def test_called_subgraphs_are_kept_and_renumbered():
    b = Builder()
    flag, x = b.input("flag", (), "bool"), b.input("x", (1,))
    for first, second in ((b.relu, b.tanh), (b.neg, b.square)):
        (x,) = b.if_(flag, x, then_subgraph_index=b.subgraph(first, x), else_subgraph_index=b.subgraph(second, x))
    piece = extract(b.build(x), [1])
    assert len(piece.graphs) == 3
    assert [run(piece, flag, [3.0])[0].item() for flag in (np.True_, np.False_)] == [-3, 9]


def test_state_keeps_its_start_and_its_updates():
    b = Builder()
    b.call_once(init_subgraph_index=b.subgraph(lambda: b.assign_variable(b.var_handle(shared_name="sum"), [10.0])))
    total = b.add(b.read_variable(b.var_handle(shared_name="sum"), dtype="float32", shape=(1,)), b.input("x", (1,)))
    b.assign_variable(b.var_handle(shared_name="sum"), total)
    piece = extract(b.build(b.neg(total)), outputs=[total])
    interpreter = Interpreter(piece)
    assert "NEG" not in kinds(piece)
    assert [interpreter.run([1.0])[0].item() for _ in range(2)] == [11, 12]


def test_variable_tensors_do_not_become_inputs():
    b = Builder()
    y = b.rnn(b.neg(b.input("x", (1, 1))), [[1]], [[1]], [0], b.variable("h", (1, 1)), fused_activation_function="NONE")
    interpreter = Interpreter(extract(b.build(y), [1]))
    assert [interpreter.run([[2.0]])[0].item() for _ in range(2)] == [2, 4]


def test_a_stale_shape_is_put_right():
    model = branching()
    model.main.tensor("left").shape = ()
    assert extract(model, [2]).main.inputs[0].shape == (2,)


def test_tosa():
    b = Builder("tosa")
    piece = extract(b.build(b.add(b.abs(b.input("x", (1,), "int32")), [5])), [1])
    assert run(piece, [-2])[0] == 3


def test_a_tosa_variable_keeps_its_update():
    b = Builder("tosa")
    state = b.variable("state", (1,), "int32", initial=[10])
    total = b.add(b.identity(state), b.input("x", (1,), "int32"))
    b.assign(state, total)
    model = b.build(b.negate(total))
    interpreter = Interpreter(extract(model, outputs=[total]))
    assert [interpreter.run([1])[0].item() for _ in range(2)] == [11, 12]
    with pytest.warns(CircletoolWarning, match="updates state"):
        assert run(extract(model, [0]))[0] == 10


def test_a_memory_plan_is_dropped_with_a_warning():
    model = branching()
    model.metadata.append(Metadata("OfflineMemoryAllocation", np.zeros(12, np.uint8)))
    with pytest.warns(CircletoolWarning, match="memory plan"):
        assert extract(model, [0]).metadata == []


def test_a_branch_that_updates_a_variable_is_kept_or_named():
    def store_square(value):
        b.assign_variable(b.var_handle(shared_name="v"), b.mul(value, value))
        return b.neg(value)

    b = Builder("tflite")
    x = b.input("x", (2,))
    branch = b.subgraph(store_square, x)
    (negated,) = b.if_(b.constant([True]), x, then_subgraph_index=branch, else_subgraph_index=branch)
    total = b.add(b.read_variable(b.var_handle(shared_name="v"), dtype="float32", shape=(2,)), x)
    model = b.build(total, negated)
    assert Interpreter(extract(model, outputs=[total])).run([2, 3])[0].tolist() == [6, 12]
    with pytest.warns(CircletoolWarning, match=r"operator 0 \(IF\) is left out, but updates state"):
        extract(model, [2, 3])


def test_cuts_that_share_an_extractor_do_not_affect_each_other_or_the_model():
    model = branching()
    before, extractor = model.to_bytes(), Extractor(model)
    for index in range(len(model.main.operators)):
        assert extractor.operators([index]).to_bytes() == extract(branching(), [index]).to_bytes()
    assert model.to_bytes() == before
