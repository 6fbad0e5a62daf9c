import numpy as np
import pytest

import circletool
from circletool import Builder, Interpreter, Quantization
from circletool.testing import seeded_inputs
from tests.support.models import const, one_operator, quantized

X = np.zeros((4, 6, 2, 3), np.float32)


def drawn(model, seed=0):
    interpreter = Interpreter(model)
    inputs = seeded_inputs(interpreter, seed)
    return inputs, interpreter.run(*inputs)


def test_the_seed_decides_the_values():
    model, _ = one_operator("ABS", X)
    first, again, other = (drawn(model, seed)[0][0].tobytes() for seed in (1, 1, 2))
    assert first == again != other
    with pytest.raises(circletool.InputError, match="must not be negative"):
        drawn(model, -1)


def test_indices_cover_their_range():
    (_, indices), _ = drawn(one_operator("GATHER", X, np.zeros(200, np.int32), axis=1)[0])
    assert set(indices.tolist()) == set(range(6))
    (_, rows), _ = drawn(one_operator("GATHER_ND", X, np.zeros((200, 3), np.int64))[0])
    assert (rows.min(axis=0).tolist(), rows.max(axis=0).tolist()) == ([0, 0, 0], [3, 5, 1])


def test_tosa_scatters_to_distinct_places():
    operands = np.zeros((3, 6, 1), np.int32), np.zeros((3, 5), np.int32), np.zeros((3, 5, 1), np.int32)
    (_, indices, _), _ = drawn(one_operator("SCATTER", *operands, format="tosa")[0])
    assert [len(set(row) & set(range(6))) for row in indices.tolist()] == [5, 5, 5]


@pytest.mark.parametrize(
    ("zero_point", "options", "lows", "highs"),
    [(-79, {}, [-81, -128], [-78, -16]), (-56, {"input_unsigned": True}, [198, 136], [201, 255])],
)
def test_rescale_gets_all_that_its_shifts_allow(zero_point, options, lows, highs):
    # The specification asks for -2**(shift - 1) <= x - zero_point < 2**(shift - 1).
    operands = np.zeros((4000, 2), np.int8), [1, 1], const(np.int8([2, 7])), const(np.int8([zero_point]))
    (x,), _ = drawn(one_operator("RESCALE", *operands, format="tosa", per_channel=True, **options)[0])
    x = x.view(np.uint8) if options else x
    assert (x.min(axis=0).tolist(), x.max(axis=0).tolist()) == (lows, highs)


def test_rescales_parameters_may_be_inputs():
    model, _ = one_operator(
        "RESCALE", X.astype(np.int16), [1], *map(const, (np.int8([9]), np.int16([0]))), format="tosa"
    )
    for tensor in model.main.operators[0].present_inputs[1:]:
        tensor.data = None
        model.main.inputs.append(tensor)
    assert len(np.unique(drawn(model)[1][0])) > 10


def test_an_absurd_input_is_refused_before_it_is_drawn():
    b = Builder()
    with pytest.raises(circletool.UnsupportedError, match="tensor_bytes"):
        drawn(b.build(b.input("x", (2**30,), "int8")))


def test_only_the_divisor_is_kept_positive():
    (dividend, divisor), _ = drawn(one_operator("DIV", X.astype(np.int32), X.astype(np.int32))[0])
    assert dividend.min() < 0 < divisor.min()


def test_a_logarithm_deep_in_the_graph_stays_finite():
    b = Builder()
    _, (y,) = drawn(b.build(b.log(b.add(b.input("x", (50,), "float32"), b.input("y", (50,), "float32")))))
    assert np.isfinite(y).all()


def test_a_comparison_meets_equal_values():
    _, (equal,) = drawn(one_operator("EQUAL", X, X)[0])
    assert 0 < equal.sum() < equal.size


@pytest.mark.parametrize(
    ("kind", "operands"),
    [
        ("RESHAPE", (X, [12, 12])),
        ("TRANSPOSE", (X, [2, 0, 3, 1])),
        ("PAD", (X, [[0, 0], [1, 2], [0, 3], [0, 0]])),
        ("SLICE", (X, [1, 2, 0, 0], [2, 3, 2, 1])),
        ("STRIDED_SLICE", (X, [0, 0, 0, 0], [2, 3, 2, 1], [1, 1, 1, 1])),
        ("TILE", (X, [1, 2, 3, 1])),
        ("SUM", (X, [1, 3])),
        ("ARG_MAX", (X, const(1))),
        ("EXPAND_DIMS", (X, const(2))),
        ("RESIZE_BILINEAR", (X, [9, 5])),
        ("BATCH_TO_SPACE_ND", (X, [2, 2], [[1, 0], [0, 1]])),
        ("SPACE_TO_BATCH_ND", (X, [2, 3], [[0, 0], [0, 1]])),
    ],
)
def test_shape_operands_give_the_declared_shape(kind, operands):
    model, _ = one_operator(kind, *operands)
    graph = model.main
    for tensor in graph.operators[0].inputs[1:]:
        tensor.data = None
        graph.inputs.append(tensor)
    assert drawn(model)[1][0].shape == graph.outputs[0].shape


def test_a_narrow_output_range_is_used_but_not_clipped():
    x = quantized(np.zeros(4000, np.int8), 1.0)
    _, (y,) = drawn(one_operator("ADD", x, x, quantization=Quantization(0.5))[0])
    assert np.isin(y, (-128, 127)).mean() < 0.03
    assert y.min() < -100 < 100 < y.max()


def test_a_float_input_fills_the_range_that_it_is_quantized_to():
    model, _ = one_operator("QUANTIZE", np.zeros(4000, np.float32), dtype="int8", quantization=Quantization(3, -100))
    assert len(np.unique(drawn(model)[1][0])) > 250


def test_the_trial_leaves_the_interpreters_state_alone():
    b = Builder()
    weights = np.ones((1, 1), np.float32)
    state = b.variable("state", (1, 1), "float32")
    model = b.build(*b.operator("RNN", b.input("x", (1, 1), "float32"), weights, weights, weights[0], state))
    interpreter = Interpreter(model)
    seeded_inputs(interpreter, 0)
    assert interpreter.run(weights)[0] == Interpreter(model).run(weights)[0]
