import numpy as np
import pytest

import circletool
from circletool import InvalidModelError
from tests.support.models import one_operator, run_one
from tests.support.recurrent import warnings_of

LOGITS = np.float32([[0, 1, -np.inf, 2], [3, np.nan, 3, 3]])
SEEDED_CASES = {
    "uniform": (
        "RANDOM_UNIFORM",
        [[3]],
        {"seed": 42, "seed2": 7},
        [[0.8627677, 0.6567626, 0.9905459], [0.7336807, 0.1201656, 0.6091596]],
    ),
    "seeds-keep-32-bits": (
        "RANDOM_UNIFORM",
        [[3]],
        {"seed": 2**40 - 5, "seed2": 0},
        [[0.65228, 0.8896561, 0.347415], [0.9977731, 0.5574273, 0.0283023]],
    ),
    "normal": (
        "RANDOM_STANDARD_NORMAL",
        [[3]],
        {"seed": 42, "seed2": 7},
        [[-0.4527416, -0.3004075, -0.0788286], [0.5393324, 0.5731345, 0.6630019]],
    ),
    "classes-with-finite-logits": (
        "MULTINOMIAL",
        [LOGITS, 5],
        {"seed": 42, "seed2": 7},
        [[[3, 3, 3, 3, 3], [2, 3, 2, 3, 3]], [[1, 3, 0, 3, 3], [3, 2, 3, 2, 2]]],
    ),
}
"""With LiteRT's results in two runs."""


@pytest.mark.parametrize(("kind", "operands", "seeds", "want"), SEEDED_CASES.values(), ids=SEEDED_CASES)
def test_seeded_streams_go_on_from_run_to_run_and_start_again_on_reset(kind, operands, seeds, want):
    model, arrays = one_operator(kind, *operands, **seeds)
    interpreter = circletool.Interpreter(model)
    for _ in range(2):
        np.testing.assert_allclose([interpreter.run(*arrays)[0] for _ in want], want, atol=1e-6)
        interpreter.reset()


def test_operators_without_a_seed_draw_different_numbers_and_verify_says_so():
    b = circletool.Builder()
    model = b.build(b.random_uniform([64]), b.random_uniform([64]))
    drawn = [output.tobytes() for _ in range(2) for output in circletool.Interpreter(model).run()]
    assert len(set(drawn)) == 4
    assert "no seed" in warnings_of(model)


def test_the_stream_goes_on_when_the_shape_changes():
    b = circletool.Builder()
    interpreter = circletool.Interpreter(
        b.build(*b.operator("RANDOM_UNIFORM", b.input("size", (1,), "int32"), seed=1, dtype="float32", shape=(None,)))
    )
    pieces = [interpreter.run([size])[0] for size in (4, 0, 8)]
    np.testing.assert_array_equal(np.concatenate(pieces), run_one("RANDOM_UNIFORM", [12], seed=1))


@pytest.mark.parametrize(
    ("kind", "operands", "fault"),
    [
        ("RANDOM_UNIFORM", [[2, -1]], "negative size"),
        ("MULTINOMIAL", [LOGITS, -1], "cannot draw -1 samples"),
        ("MULTINOMIAL", [LOGITS[:, :0], 1], "from 0 classes"),
    ],
)
def test_impossible_draws_are_invalid(kind, operands, fault):
    with pytest.raises(InvalidModelError, match=fault):
        run_one(kind, *operands, seed=1)
