from collections import Counter

import pytest

from tests.differential.graphs import TYPES, draw_graph
from tests.differential.verdicts import judge


@pytest.mark.oracle
@pytest.mark.parametrize("target", ["micro", "litert"])
@pytest.mark.parametrize("dtype", TYPES)
def test_a_graph_agrees_with_the_wheel_or_verify_says_why(dtype, target):
    outcomes = Counter()
    for seed in range(12):
        outcome, fault = judge(*draw_graph(dtype, seed), target)
        assert fault is None, f"seed {seed}"
        outcomes[outcome] += 1
    assert outcomes["agrees"] >= 6
