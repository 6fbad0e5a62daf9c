import numpy as np
import pytest

import circletool
from circletool import InputError, UnsupportedError
from tests.support.models import one_operator, run_one
from tests.support.recurrent import reals, warnings_of

HEADS, DEPTH, ROWS = 2, 4, 40
WIDTH = HEADS * DEPTH
WEIGHTS = [reals((WIDTH, WIDTH), 70 * index) for index in range(4)]


def test_rope_uses_the_first_row_of_its_tables_everywhere_as_onert_does():
    x = np.float32([[[[1, 2, 3, 4], [5, 6, 7, 8]]]])
    sin, cos = np.float32([[[[1, 0, 1, 0], [9, 9, 9, 9]]]]), np.float32([[[[0, 1, 0, 1], [9, 9, 9, 9]]]])
    np.testing.assert_array_equal(run_one("ROPE", x, sin, cos), np.float32([[[[-3, 2, 1, 4], [-7, 6, 5, 8]]]]))
    assert "several rows" in warnings_of(one_operator("ROPE", x, sin, cos)[0])


def test_rope_refuses_the_mode_that_no_runtime_computes():
    with pytest.raises(UnsupportedError, match="GPT_J"):
        run_one("ROPE", *[np.zeros((1, 1, 1, 2), np.float32)] * 3, mode="GPT_J")


def decoder(heads=HEADS):
    b = circletool.Builder()
    x, cos, sin = b.input("x", (1, 1, WIDTH)), b.input("cos", (1, 1, DEPTH)), b.input("sin", (1, 1, DEPTH))
    caches = [b.variable(name, (1, ROWS, heads, DEPTH)) for name in ("keys", "values")]
    mask, position = b.input("mask", (1, 1, 1, ROWS)), b.input("position", (1,), "int64")
    return circletool.Interpreter(b.build(b.attention(x, *WEIGHTS, cos, sin, mask, *caches, position)))


def decode(interpreter, token, angles, position):
    tables = (np.float32(np.tile(function(angles), 2))[None, None] for function in (np.cos, np.sin))
    mask = np.float32(np.where(np.arange(ROWS) <= position, 0, -np.inf)).reshape(1, 1, 1, ROWS)
    return interpreter.run(token[None, None], *tables, mask, [position])[0][0, 0]


def test_decoding_token_by_token_equals_causal_attention_over_the_whole_text():
    tokens, angles = reals((ROWS, WIDTH), 3), np.arange(ROWS)[:, None] * [1, 0.1]
    queries, keys, values = ((tokens @ matrix.T).reshape(ROWS, HEADS, DEPTH) for matrix in WEIGHTS[:3])
    queries, keys = ((x[..., :2] + 1j * x[..., 2:]) * np.exp(1j * angles[:, None]) for x in (queries, keys))
    shares = np.tril(np.exp(np.einsum("ihd,jhd->hij", queries, keys.conj()).real / np.sqrt(DEPTH)))
    attended = np.einsum("hij,jhd->ihd", shares / shares.sum(axis=2, keepdims=True), values)

    interpreter = decoder()
    got = [decode(interpreter, tokens[position], angles[position], position) for position in range(ROWS)]
    np.testing.assert_allclose(got, attended.reshape(ROWS, WIDTH) @ WEIGHTS[3].T, atol=1e-5)


@pytest.mark.parametrize("position", [-1, ROWS])
def test_the_position_must_be_in_the_cache(position):
    with pytest.raises(InputError, match=f"position {position} is outside a cache of 40 rows"):
        decode(decoder(), reals((WIDTH,), 0), np.zeros(2), position)


def test_grouped_queries_are_refused():
    with pytest.raises(UnsupportedError, match="fewer heads for keys than for queries"):
        decoder(heads=1)
