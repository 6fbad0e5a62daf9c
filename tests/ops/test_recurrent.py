import numpy as np
import pytest

import circletool
from circletool import InvalidModelError, Quantization, UnsupportedError
from tests.support.models import const, one_operator, run_one
from tests.support.recurrent import pattern, reals, run_steps, sigmoid, warnings_of


def rnn_formula(sequence, weights, recurrent, bias):
    state, states = np.zeros(len(bias)), []
    for x in sequence:
        states.append(state := np.tanh(weights @ x + recurrent @ state + bias))
    return np.array(states)


def rnn_weights(units, features, start):
    return reals((units, features), start), reals((units, units), start + 50), reals((units,), start + 100)


def test_rnn_carries_its_state_to_the_next_run():
    b, sequence, weights = circletool.Builder(), reals((4, 1, 3), 0), rnn_weights(2, 3, 20)
    model = b.build(b.rnn(b.input("x", (1, 3)), *weights, b.variable("state", (1, 2))))
    np.testing.assert_allclose(run_steps(model, *sequence)[:, 0], rnn_formula(sequence[:, 0], *weights), atol=1e-6)


@pytest.mark.parametrize("time_major", [False, True])
def test_sequence_rnn_takes_either_layout(time_major):
    b, samples, weights = circletool.Builder(), reals((2, 4, 3), 0), rnn_weights(2, 3, 30)
    axes = (1, 0, 2) if time_major else (0, 1, 2)
    x = b.input("x", samples.transpose(axes).shape)
    model = b.build(b.unidirectional_sequence_rnn(x, *weights, b.variable("state", (2, 2)), time_major=time_major))
    (got,) = run_steps(model, samples.transpose(axes))
    np.testing.assert_allclose(got.transpose(axes), [rnn_formula(sample, *weights) for sample in samples], atol=1e-6)


def test_an_empty_sequence_gives_an_empty_result():
    b = circletool.Builder()
    model = b.build(
        b.unidirectional_sequence_rnn(b.input("x", (1, None, 3)), *rnn_weights(2, 3, 0), b.variable("h", (1, 2)))
    )
    assert run_steps(model, np.zeros((1, 0, 3), np.float32)).shape == (1, 1, 0, 2)


@pytest.mark.parametrize("weighted", [False, True], ids=["replaces-x", "has-weights"])
def test_an_auxiliary_input_follows_the_formula_where_litert_does_not(weighted):
    b, x, aux = circletool.Builder(), reals((1, 4, 3), 0), reals((1, 4, 5), 12)
    forward, backward = rnn_weights(2, 3, 40), rnn_weights(2, 3 if weighted else 5, 70)
    extra = reals((2, 5), 7) if weighted else None
    inputs = (b.input("x", x.shape), *forward, b.variable("fw", (1, 2)), *backward, b.variable("bw", (1, 2)))
    kind = "BIDIRECTIONAL_SEQUENCE_RNN"
    model = b.build(*b.operator(kind, *inputs, b.input("aux", aux.shape), extra, extra, merge_outputs=True))
    (got,) = circletool.Interpreter(model).run(x, aux)

    if weighted:
        x = aux = np.concatenate([x, aux], axis=2)
        forward, backward = ((np.hstack([weights, extra]), *rest) for weights, *rest in (forward, backward))
    want = np.hstack([rnn_formula(x[0], *forward), rnn_formula(aux[0, ::-1], *backward)[::-1]])
    np.testing.assert_allclose(got[0], want, atol=1e-6)
    assert "LiteRT computes" in warnings_of(model)


@pytest.mark.parametrize("stored_as", [np.int8, np.uint8])
def test_8_bit_weights_quantize_the_input(stored_as):
    b, scale = circletool.Builder(), Quantization(0.5)
    weights, recurrent = (b.constant(np.int8(rows).view(stored_as), None, scale) for rows in ([[2, -4]], [[0]]))
    x, state = b.input("x", (1, 2)), b.variable("state", (1, 1))
    model = b.build(b.rnn(x, weights, recurrent, [0.25], state, fused_activation_function="NONE"))
    # A peak of 127 makes the step 1, so 2.4 counts as 2.
    assert run_steps(model, np.float32([[127, 2.4]])).item() == 127 - 4 + 0.25


def test_rnn_needs_a_state_for_each_row():
    b = circletool.Builder()
    with pytest.raises(InvalidModelError, match=r"state must hold 3 rows of 2, got float32\[1,2\]"):
        b.rnn(b.input("x", (3, 3)), *rnn_weights(2, 3, 0), b.variable("state", (1, 2)))


def test_svdf_sums_each_unit_over_its_filters_and_their_memory():
    b, inputs = circletool.Builder(), reals((5, 1, 3), 0)
    features, time, bias = reals((4, 3), 20), reals((4, 3), 40), reals((2,), 60)
    x, state = b.input("x", (1, 3)), b.variable("state", (1, 12))
    model = b.build(b.svdf(x, features, time, bias, state, rank=2, fused_activation_function="TANH"))
    filtered = [np.convolve(inputs[:, 0] @ row, taps[::-1])[:5] for row, taps in zip(features, time, strict=True)]
    want = np.tanh(np.reshape(filtered, (2, 2, 5)).sum(axis=1).T + bias)
    np.testing.assert_allclose(run_steps(model, *inputs)[:, 0], want, atol=1e-6)


def integer_svdf(state_type, state_quantization):
    b = circletool.Builder()
    x = b.input("x", (1, 4), "int8", Quantization(0.02, 5))
    features = b.constant(pattern((4, 4), 0, 127, np.int8), None, Quantization(0.01))
    time = b.constant(pattern((4, 2), 20, 127, state_type), None, Quantization(0.004))
    state = b.variable("state", (1, 8), state_type, state_quantization)
    bias = b.constant([40, -70], None, Quantization(state_quantization.scale * 0.004))
    return b.build(b.svdf(x, features, time, bias, state, rank=2, quantization=Quantization(0.03, -3)))


SVDF_INPUTS = pattern((3, 1, 4), 30, 127, np.int8)


@pytest.mark.parametrize("numerics", ["micro", "litert"])
@pytest.mark.parametrize(
    ("state_type", "state_quantization", "tflite_micro_gives"),
    [
        pytest.param("int16", Quantization(0.001), [[17, 31], [-6, -14], [-75, -48]], id="skips-its-relu"),
        pytest.param("int8", Quantization(0.01, 60), [[-23, -30], [21, -34], [19, -17]], id="8-bit-state-wraps"),
    ],
)
def test_integer_svdf(numerics, state_type, state_quantization, tflite_micro_gives):
    got = run_steps(integer_svdf(state_type, state_quantization), *SVDF_INPUTS, numerics=numerics)
    np.testing.assert_array_equal(got[:, 0], np.int8(tflite_micro_gives), strict=True)


@pytest.mark.parametrize("rank", [0, -1, 3])
def test_svdf_needs_whole_units(rank):
    with pytest.raises(InvalidModelError, match=f"rank {rank} does not divide 4 filters"):
        run_one(
            "SVDF",
            reals((1, 3), 0),
            const(reals((4, 3), 0)),
            const(reals((4, 2), 0)),
            None,
            reals((1, 8), 0),
            rank=rank,
        )


GRU_WEIGHTS = (reals((6, 3), 10), reals((6,), 30), reals((6, 2), 40), reals((6,), 60))


@pytest.mark.parametrize("return_sequences", [False, True])
def test_gru_starts_each_run_from_its_initial_state(return_sequences):
    x, start = reals((4, 1, 3), 0), reals((1, 2), 70)
    weights, bias, recurrent, recurrent_bias = GRU_WEIGHTS
    h, want = start[0].astype(float), []
    for row in x[:, 0]:
        p, q = np.split(weights @ row + bias, 3), np.split(recurrent @ h + recurrent_bias, 3)
        z, r = sigmoid(p[0] + q[0]), sigmoid(p[1] + q[1])
        want.append(h := z * h + (1 - z) * np.tanh(p[2] + r * q[2]))
    model, _ = one_operator("GRU", x, *map(const, (*GRU_WEIGHTS, start)), return_sequences=return_sequences)
    for got in run_steps(model, x, x):
        np.testing.assert_allclose(got[:, 0], want if return_sequences else want[-1:], atol=1e-6)


def test_gru_refuses_a_batch():
    with pytest.raises(UnsupportedError, match="middle axis is not 1"):
        run_one("GRU", reals((1, 4, 3), 0), *map(const, GRU_WEIGHTS), reals((1, 2), 0))
