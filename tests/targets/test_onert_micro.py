import numpy as np
import pytest

from circletool import Quantization
from circletool.targets.onert_micro import departures, refusal
from tests.support.models import one_operator, quantized

X = np.zeros((1, 4, 4, 2), np.float32)
Q = X.astype(np.int8)
OUT = {"quantization": Quantization(0.5)}


def operator(kind, *operands, **options):
    return one_operator(kind, *operands, **options)[0].main.operators[0]


def test_refusals():
    assert refusal(operator("ABS", X)) is None
    assert refusal(operator("GELU", X)) == "onert-micro has no kernel for GELU"
    assert refusal(operator("NEG", X.astype(np.int32))) == "onert-micro runs NEG on float32, not on int32"
    assert refusal(operator("CAST", X, dtype="bool")) == "onert-micro's CAST gives int8, int16, int32, not bool"


@pytest.mark.parametrize(
    ("kind", "operands", "options", "expected"),
    [
        ("TANH", [X], {}, ""),
        ("TANH", [quantized(Q, 0.1)], {}, "truncates"),
        ("MUL", [quantized(Q, 0.1)] * 2, OUT, ""),
        ("MUL", [quantized(Q, 0.1, 5)] * 2, OUT, "adds the inputs' zero points"),
        ("MEAN", [quantized(Q, 0.1), [1, 2]], OUT, "never rescales"),
        ("SUM", [X, [3]], {}, ""),
        ("SUM", [X, [-1]], {}, "negative axis"),
    ],
)
def test_departures_are_named_only_where_they_apply(kind, operands, options, expected):
    found = departures(operator(kind, *operands, **options))
    assert [expected in note for note in found] == ([True] if expected else [])
