import numpy as np
import pytest

import circletool
from tests.differential.verdicts import judge

STEPS = [[np.int32([3]), np.float32([1, 2]), np.float32([30, 50])]] * 2


def calling(make):
    builder = circletool.Builder("tflite")
    return builder.build(*make(builder, builder.input("n", (1,), "int32"), *(builder.input(x, (2,)) for x in "ab")))


def loop(step):
    def make(b, *carried):
        goes_on = b.subgraph(lambda n, *_: b.greater(n, [0]), *carried)
        body = b.subgraph(lambda n, x, y: [b.sub(n, [1]), *step(b, n, x, y)], *carried)
        return b.while_(*carried, cond_subgraph_index=goes_on, body_subgraph_index=body)[1:]

    return make


def branch(results):
    def make(b, n, x, _):
        graphs = {f"{side}_subgraph_index": b.subgraph(lambda x: results(b, x), x) for side in ("then", "else")}
        return b.if_(b.greater(n, [0]), x, **graphs)

    return make


def prefix_sum(b, n, x, y):
    prefix = b.slice(x, [0], b.minimum(n, [2]), shape=(None,))
    return x, b.add(y, b.sum(prefix, [0]))


def recurrent(b, n, x, y):
    state = b.variable("state", (1, 2))
    total = b.rnn(b.reshape(x, [1, 2]), np.eye(2), np.eye(2), [0, 0], state, fused_activation_function="NONE")
    return b.reshape(total, [2]), y


CASES = {
    "hands-on-an-earlier-input": (loop(lambda b, n, x, y: (b.add(x, y), x)), [], ["target-wrong"]),
    "hands-on-a-later-input": (loop(lambda b, n, x, y: (y, b.add(x, y))), [], []),
    "hands-on-an-unchanged-input": (loop(lambda b, n, x, y: (x, x)), [], []),
    "hands-on-a-copy": (loop(lambda b, n, x, y: (b.add(x, y), b.reshape(x, [2]))), [], []),
    "grows": (loop(lambda b, n, x, y: (b.concatenation(x, y, axis=0), y)), ["target-shape"], []),
    "slices-by-the-counter": (loop(prefix_sum), ["target-shape"], []),
    "keeps-state-in-a-branch": (branch(lambda b, x: recurrent(b, None, x, x)[0]), None, ["target-wrong"]),
    "keeps-state-in-a-loop": (loop(recurrent), None, ["target-wrong"]),
    "repeats-a-result": (branch(lambda b, x: [b.neg(x)] * 2), [], ["target-wrong"]),
    "repeats-an-input": (branch(lambda b, x: [x, x]), [], []),
    "gives-a-shape": (branch(lambda b, x: [b.shape(x), x]), [], ["target-aborts"]),
}
ROWS = [
    pytest.param(make, target, wanted, id=f"{name}-{target}")
    for name, (make, *both) in CASES.items()
    for target, wanted in zip(("micro", "litert"), both, strict=True)
    if wanted is not None
]


@pytest.mark.parametrize(("make", "target", "wanted"), ROWS)
def test_verdicts(make, target, wanted):
    assert sorted({f.code for f in circletool.verify(calling(make), target) if f.severity == "error"}) == wanted


@pytest.mark.oracle
@pytest.mark.parametrize(("make", "target", "wanted"), ROWS)
def test_the_wheels_bear_the_verdicts_out(make, target, wanted):
    assert (judge(calling(make), STEPS, target)[0] != "agrees") == bool(wanted)
