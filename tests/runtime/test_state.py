import copy
import pickle

import numpy as np
import pytest

import circletool
from circletool import InputError, InvalidModelError, Quantization


def add_to_total(b, x, name="total"):
    handle = b.var_handle(shared_name=name)
    total = b.add(b.read_variable(handle, dtype="float32", shape=(1, 1)), x)
    b.assign_variable(handle, total)
    return total


def sum_in_a_tensor(b, x):
    return b.rnn(x, [[1.0]], [[1.0]], [0.0], b.variable("total", (1, 1)), fused_activation_function="NONE")


def sum_in_a_subgraph(b, x):
    key = b.subgraph(lambda inner: sum_in_a_tensor(b, inner), x)
    return b.stablehlo_composite(x, decomposition_subgraph_index=key)[0]


@pytest.fixture(params=[add_to_total, sum_in_a_tensor, sum_in_a_subgraph])
def summing(request):
    """Gives the sum of its inputs so far. An index other than 0 fails once the state has changed."""
    b = circletool.Builder()
    total = request.param(b, b.input("x", (1, 1)))
    model = b.build(b.gather(total, b.input("index", (), "int32")))
    return circletool.Interpreter(circletool.load(model.to_bytes()))


def add(interpreter, value, index=0):
    return interpreter.run([[value]], index)[0].item()


def test_state_lasts_until_reset(summing):
    assert [add(summing, value) for value in (1, 2, 4)] == [1, 3, 7]
    summing.reset()
    assert add(summing, 5) == 5


def test_a_failed_run_leaves_no_trace(summing):
    add(summing, 1)
    with pytest.raises(InputError):
        add(summing, 100, index=3)
    assert add(summing, 2) == 3


def test_interpreters_of_one_model_share_nothing(summing):
    add(summing, 1)
    assert add(circletool.Interpreter(summing.model), 2) == 2


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))], ids=["copy", "pickle"])
def test_a_copy_starts_from_the_state_and_goes_its_own_way(summing, clone):
    add(summing, 1)
    other = clone(summing)
    assert (add(other, 2), add(summing, 4), add(other, 8)) == (3, 5, 11)


def test_a_pickled_random_stream_goes_on_where_it_was():
    b = circletool.Builder()
    interpreter = circletool.Interpreter(b.build(b.random_uniform([4])))
    interpreter.run()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(interpreter)).run(), interpreter.run())


def test_a_variable_is_not_the_callers_array():
    b = circletool.Builder()
    handle, x = b.var_handle(shared_name="last"), b.input("x", (1,))
    last = b.read_variable(handle, dtype="float32", shape=(1,))
    b.assign_variable(handle, x)
    interpreter, given = circletool.Interpreter(b.build(last)), np.float32([1])
    interpreter.run(given)
    given[0] = 2
    assert interpreter.run(given)[0].item() == 1


def test_signatures_share_variables_by_name():
    b = circletool.Builder()
    x = b.input("x", (1, 1))
    b.signature("add", inputs=["x"], outputs=["total"])
    b.signature("subtract", subgraph=b.subgraph(lambda y: add_to_total(b, b.neg(y)), x))
    b.signature("elsewhere", subgraph=b.subgraph(lambda y: add_to_total(b, y, "other"), x))
    adding = circletool.Interpreter(b.build(add_to_total(b, x)), signature="add")
    subtracting, elsewhere = adding.with_signature("subtract"), adding.with_signature("elsewhere")
    runs = [(elsewhere, 100), (adding, 5), (subtracting, 2), (adding, 1), (elsewhere, 100)]
    assert [interpreter.run([[value]])[0].item() for interpreter, value in runs] == [100, 5, 3, 4, 200]
    subtracting.reset()
    assert adding.run([[1]])[0].item() == 1


def test_call_once_runs_first_and_again_after_reset():
    b = circletool.Builder()
    b.call_once(init_subgraph_index=b.subgraph(lambda: b.assign_variable(b.var_handle(shared_name="total"), [[10.0]])))
    interpreter = circletool.Interpreter(b.build(add_to_total(b, b.input("x", (1, 1)))))
    assert [interpreter.run([[1]])[0].item() for _ in range(2)] == [11, 12]
    interpreter.reset()
    assert interpreter.run([[1]])[0].item() == 11


def test_an_unassigned_variable_reads_as_its_zero_point():
    b = circletool.Builder()
    value = b.read_variable(b.var_handle(), dtype="int8", shape=(2,), quantization=Quantization(0.5, -7))
    np.testing.assert_array_equal(circletool.Interpreter(b.build(value)).run()[0], np.int8([-7, -7]), strict=True)


@pytest.mark.parametrize(("dtype", "zero_point", "litert_gives"), [("int8", -7, -7), ("uint8", 128, 0)])
def test_only_an_int8_variable_tensor_starts_at_its_zero_point(dtype, zero_point, litert_gives):
    b, quantization = circletool.Builder(), Quantization(0.5, zero_point)
    model = b.build(
        b.concatenation(b.input("x", (1,), dtype, quantization), b.variable("v", (1,), dtype, quantization))
    )
    assert circletool.Interpreter(model).run([1])[0].tolist() == [1, litert_gives]


def stored_then_read(values, **read_as):
    b = circletool.Builder()
    handle = b.var_handle()
    b.assign_variable(handle, b.constant(values))
    return circletool.Interpreter(b.build(b.read_variable(handle, **read_as))).run()[0]


@pytest.mark.parametrize("shape", [(None,), ()])
def test_a_variable_of_open_shape_has_the_shape_that_was_assigned(shape):
    assert stored_then_read([1, 2, 3], dtype="int32", shape=shape).tolist() == [1, 2, 3]


@pytest.mark.parametrize(("dtype", "shape"), [("float32", (3,)), ("int32", (2,))])
def test_a_variable_is_read_as_what_it_holds(dtype, shape):
    with pytest.raises(InvalidModelError, match=r"the variable holds int32\[3\], but is read as"):
        stored_then_read([1, 2, 3], dtype=dtype, shape=shape)
