import pytest

from tests.differential.compare import all_cases, compare

SEEDS = 4
MOST_DRAWS = 40


@pytest.mark.oracle
@pytest.mark.parametrize(("kind", "variant"), all_cases())
def test_agrees_with_the_runtimes(kind, variant):
    compared = 0
    for seed in range(MOST_DRAWS):
        outcome = compare(kind, variant, seed)
        assert outcome.mismatches == []
        compared += bool(outcome.compared)
        if compared == SEEDS:
            break
    assert compared, outcome.refusals
