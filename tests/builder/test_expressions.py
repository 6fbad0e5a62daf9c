"""Python's operators on a builder's tensors, held to what NumPy gives for the same expression."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest

from circletool import Builder, CircletoolError, Editor, InputError, Interpreter, load, verify
from tests.support.oracles import run_oracle

X = np.arange(1, 25, dtype=np.float32).reshape(2, 3, 4)
ANY_FORMAT = [
    "x + x", "x * 2", "2 * x", "1 - x", "x - 0.5", "1 + x", "-x", "abs(3 - x)", "x ** 2", "2 ** x[:, :1]",
    "np.arange(4) * x", "np.float32(2) - x", "x + [1, 2, 3, 4]", "x @ np.ones((2, 4, 2))", "np.ones((2, 1, 3)) @ x",
    "x[0, 1:]", "x[-1]", "x[..., -1]", "x[1, 2, 3]", "x[:, None, 1:-1]", "x[None, 0, ..., None]", "x[:, -9:10**12]",
    "x[np.int64(1)]", "x[...]",
]  # fmt: skip
CIRCLE_ONLY = ["x / 4", "6 / x", "-x // 5", "30 // x", "-x % 5", "30 % x", "x[::-1]", "x[:, 2:0:-1, ::3]", "x[1, 3:]"]


def built(expression, format, shape=X.shape):
    b = Builder(format)
    return load(b.build(eval(expression, {"np": np, "x": b.input("x", shape)})).to_bytes())


def expected(expression, x=X):
    return np.asarray(eval(expression, {"np": np, "x": x}), np.float32)


@pytest.mark.parametrize(
    ("format", "expression"),
    [*(("tosa", x) for x in ANY_FORMAT), *(("circle", x) for x in (*ANY_FORMAT, *CIRCLE_ONLY))],
)
def test_an_expression_means_what_it_does_in_numpy(format, expression):
    (got,) = Interpreter(built(expression, format)).run(X)
    np.testing.assert_array_equal(got, expected(expression), strict=True)


@pytest.mark.oracle
@pytest.mark.parametrize("oracle", ["litert", "micro"])
def test_the_runtimes_index_as_numpy_does(oracle):
    for expression in (x for x in (*ANY_FORMAT, *CIRCLE_ONLY) if x.startswith("x[") and expected(x).size):
        ((got,),) = run_oracle(oracle, built(expression, "tflite"), [X])
        assert got.ravel().tolist() == expected(expression).ravel().tolist(), expression


@pytest.mark.parametrize("expression", ["x[-1]", "x[1:, 0]", "x[:, None, ::-1]"])
def test_indexing_holds_for_any_size_of_a_dynamic_dimension(expression):
    (got,) = Interpreter(built(expression, "circle", (None, 3, 4))).run(X)
    np.testing.assert_array_equal(got, expected(expression), strict=True)


@pytest.mark.parametrize(
    ("format", "expression", "message"),
    [
        ("circle", "x[2]", r"indexing 'x': index 2 is out of range for axis 0 of int32\[2,3\]"),
        ("circle", "x[0, 0, 0]", "3 indices are too many"),
        ("circle", "x[..., ...]", "only one ellipsis"),
        ("circle", "x[::0]", "step cannot be 0"),
        ("circle", "x[[0, 1]]", "use gather"),
        ("circle", "x[x]", "use gather"),
        ("circle", "x[True]", "use gather"),
        ("circle", "x[0.5:]", "whole number"),
        ("circle", "x / 2", "would truncate"),
        ("circle", "x * 0.5", "0.5 is not a whole number"),
        ("circle", "x + None", "ADD"),
        ("tosa", "x[::2]", "neither a step"),
        ("tosa", "x % 2", "no operator for %"),
    ],
)
def test_a_mistake_is_explained_and_adds_nothing(format, expression, message):
    b = Builder(format)
    x = b.input("x", (2, 3), "int32")
    with pytest.raises(CircletoolError, match=message):
        eval(expression, {"x": x})
    assert b.build(x).main.tensors == [x]


def test_a_tensor_is_neither_ordered_nor_iterable():
    b = Builder()
    x = b.input("x", (2,))
    for mistake, message in ((lambda: x > 0, "greater"), (lambda: x <= x, "less_equal"), (lambda: list(x), "iterable")):
        with pytest.raises(TypeError, match=message):
            mistake()


def test_only_a_builders_or_an_editors_tensors_take_operators():
    model = built("-x", "circle")
    with pytest.raises(InputError, match="belongs to no builder"):
        model.main.inputs[0] + 1
    editor = Editor(model)
    editor.replace(0, editor.tensor("x") * 3)
    assert Interpreter(editor.build()).run(X)[0].tolist() == (X * 3).tolist()


def test_a_shared_constant_joins_the_builder_of_the_other_operand():
    first, second = Builder(), Builder()
    two, x = first.constant(2.0), second.input("x", ())
    assert Interpreter(second.build(two * x)).run(4.0) == [8]
    with pytest.raises(InputError, match="another graph or builder"):
        x + first.input("y", ())


def test_a_model_does_not_hold_on_to_its_builder():
    b = Builder()
    model, alive = b.build(b.input("x", (2,)) + 1), weakref.ref(b)
    assert pickle.loads(pickle.dumps(model)).to_bytes() == copy.deepcopy(model).to_bytes() == model.to_bytes()
    del b
    gc.collect()
    assert alive() is None


def test_a_shape_can_come_from_a_long_chain_of_constant_operators():
    b = Builder()
    shape = b.constant([2, 3])
    for _ in range(1500):
        shape = -shape
    y = b.reshape(b.input("x", (6,)), shape)
    assert y.shape == (2, 3)
    assert verify(b.build(y)) == []
