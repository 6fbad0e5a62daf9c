import numpy as np
import pytest
from numpy.testing import assert_array_equal

from circletool import Builder, InputError, Interpreter, Quantization


def mixed_model():
    """One operator for each way of batching: stacked, reshaped and sample by sample; and a constant output."""
    b = Builder()
    (doubled,) = b.operator("MUL", b.input("x", (1, 6), "int32"), b.constant([2]))
    (matrix,) = b.operator("RESHAPE", doubled, [2, 3])
    return b.build(*b.operator("TRANSPOSE", matrix, [1, 0]), b.constant([7]))


@pytest.mark.parametrize(("count", "threads"), [(1, None), (5, 1), (700, 1), (700, 3)])
def test_samples_come_back_in_order(count, threads):
    xs, done = np.arange(count * 6, dtype=np.int32).reshape(count, 1, 6), []
    transposed, constant = Interpreter(mixed_model()).run_batch(xs, threads=threads, progress=done.append)
    assert_array_equal(transposed, 2 * xs.reshape(count, 2, 3).transpose(0, 2, 1), strict=True)
    assert_array_equal(constant, np.full((count, 1), 7, np.int32), strict=True)
    assert sum(done) == count


def test_broadcasting_never_reaches_across_samples():
    b = Builder()
    model = b.build(*b.operator("ADD", b.input("row", (1, 2), "int32"), b.input("block", (1, 3, 2), "int32")))
    rows, blocks = np.arange(6, dtype=np.int32).reshape(3, 1, 2), np.zeros((3, 1, 3, 2), np.int32)
    assert_array_equal(Interpreter(model).run_batch(rows, blocks)[0], rows[:, None] + blocks)


def test_each_sample_starts_from_the_initial_state_and_leaves_none():
    b = Builder()
    one = np.ones((1, 1), np.float32)
    operands = b.input("x", (1, 1)), one, one, np.zeros(1, np.float32), b.variable("sum", (1, 1))
    interpreter = Interpreter(b.build(*b.operator("RNN", *operands, fused_activation_function="NONE")))
    interpreter.run([[10]])
    assert interpreter.run_batch([[[1]], [[2]]])[0].ravel().tolist() == [1, 2]
    assert interpreter.run([[5]])[0].item() == 15


def test_the_sample_at_fault_is_named():
    b = Builder()
    model = b.build(*b.operator("GATHER", b.constant([1, 2, 3]), b.input("index", (1,), "int32")))
    with pytest.raises(InputError, match=r"sample 2: operator 0 \(GATHER"):
        Interpreter(model).run_batch([[0], [1], [3]])


def test_results_of_differing_shapes_are_refused():
    b = Builder()
    model = b.build(*b.operator("WHERE", b.input("mask", (2,), "bool")))
    with pytest.raises(InputError, match="one by one"):
        Interpreter(model).run_batch([[True, True], [True, False]])


@pytest.mark.parametrize(("shape", "message"), [((0, 1, 6), "at least one"), ((4, 6), r"samples of shape \[6\]")])
def test_wrong_batches_are_named(shape, message):
    with pytest.raises(InputError, match=message):
        Interpreter(mixed_model()).run_batch(np.zeros(shape, np.int32))


def test_integers_after_float_sums_equal_single_runs():
    b, rng = Builder(), np.random.default_rng(0)
    sums = b.fully_connected(b.input("x", (1, 256)), rng.normal(size=(256, 256)))
    interpreter = Interpreter(b.build(b.quantize(sums, dtype="int16", quantization=Quantization(0.002))))
    xs = rng.normal(size=(200, 1, 256)).astype(np.float32)
    assert_array_equal(interpreter.run_batch(xs)[0], [interpreter.run(x)[0] for x in xs])
