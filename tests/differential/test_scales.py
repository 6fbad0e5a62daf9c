from itertools import islice

import pytest

from tests.differential.scales import changed_cases, quantized_cases
from tests.differential.verdicts import judge

EVERY = 17
"""scripts/check_graphs.py runs all of the changes."""


@pytest.mark.oracle
@pytest.mark.parametrize("target", ["micro", "litert"])
def test_unusual_scales_agree_with_the_wheel_or_verify_says_why(target):
    cases = (case for kind, variant in quantized_cases()[::2] for case in changed_cases(kind, variant, 0, target))
    outcomes = {name: judge(model, steps, target) for name, model, steps in islice(cases, 0, None, EVERY)}
    assert {name: fault for name, (_, fault) in outcomes.items() if fault} == {}
    assert {outcome for outcome, _ in outcomes.values()} >= {"agrees", "refuses"}
