"""The numerics micro-2026.08 against its wheel. Install that with `pip --no-deps --target`, first on PYTHONPATH."""

import pytest

import circletool
from tests.differential.compare import all_cases, difference, draw_case
from tests.differential.coverage import must_answer
from tests.support.older_release import OLDER_PROFILE, later_fix
from tests.support.oracles import OracleRefusedError, run_oracle
from tests.ties.record import installed_profile

SEEDS = 4
MOST_DRAWS = 60


@pytest.mark.oracle
@pytest.mark.parametrize(("kind", "variant"), [case for case in all_cases() if must_answer("micro", *case)])
def test_agrees_with_the_older_wheel(kind, variant):
    if installed_profile("micro") != OLDER_PROFILE:
        pytest.skip("another tflite-micro wheel is installed")
    compared = 0
    for seed in range(MOST_DRAWS):
        draw, model, steps = draw_case(kind, variant, seed)
        if draw.oracles == ["onert"]:
            pytest.skip("only circle has this operator")
        if "micro" not in draw.oracles or "micro" in draw.distrusted or later_fix(model):
            continue
        try:
            answers = run_oracle("micro", model, *steps, arena_size=2**20)
        except OracleRefusedError:
            continue
        interpreter = circletool.Interpreter(model, OLDER_PROFILE)
        for arrays, wanted in zip(steps, answers, strict=True):
            for got, want in zip(interpreter.run(*arrays), wanted, strict=True):
                assert difference(got, want, draw) is None, f"seed {seed}"
        if (compared := compared + 1) == SEEDS:
            break
    assert compared
