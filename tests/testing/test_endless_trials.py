from circletool import Builder, Interpreter, limits
from circletool.runtime.machine import Machine
from circletool.testing import seeded_inputs


def test_an_endless_loop_is_tried_once(monkeypatch):
    b, turns, count = Builder(), [], Machine.count_iteration
    x = b.input("x", ())
    always = b.subgraph(lambda x: b.equal(x, x), x)
    model = b.build(*b.while_(x, cond_subgraph_index=always, body_subgraph_index=b.subgraph(b.neg, x)))
    monkeypatch.setattr(Machine, "count_iteration", lambda machine: (turns.append(1), count(machine)))
    limits.loop_iterations = 10
    seeded_inputs(Interpreter(model))
    assert len(turns) == 11
