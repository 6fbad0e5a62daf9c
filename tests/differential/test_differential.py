import pytest

from tests.differential import compare as comparing
from tests.differential.compare import all_cases, compare
from tests.support.oracles import OracleRefusedError

SEEDS = 4
MOST_DRAWS = 40


def check_case(kind, variant):
    compared, answered, refusals = 0, set(), []
    for seed in range(MOST_DRAWS):
        outcome = compare(kind, variant, seed)
        assert outcome.mismatches == []
        compared += bool(outcome.compared)
        answered.update(outcome.compared)
        refusals += outcome.refusals
        if compared >= SEEDS and answered.issuperset(outcome.required):
            break
    assert answered, refusals
    assert answered == set(outcome.required), f"coverage.py states other oracles; the last refusals: {refusals[-2:]}"


@pytest.mark.oracle
@pytest.mark.parametrize(("kind", "variant"), all_cases())
def test_agrees_with_the_runtimes(kind, variant):
    check_case(kind, variant)


@pytest.mark.oracle
def test_a_case_fails_when_one_of_its_oracles_stops_answering(monkeypatch):
    run_oracle = comparing.run_oracle

    def without_micro(oracle, *arguments):
        if oracle == "micro":
            raise OracleRefusedError("micro: switched off")
        return run_oracle(oracle, *arguments)

    monkeypatch.setattr(comparing, "run_oracle", without_micro)
    check_case("ADD", "uint8")
    with pytest.raises(AssertionError, match="micro: switched off"):
        check_case("ADD", "int8")
