import numpy as np
import pytest

import circletool
from circletool import InvalidModelError, UnsupportedError, limits


def repeat(b, count, x, step):
    """`step` applied to x, `count` times."""
    condition = b.subgraph(lambda left, _: b.greater(left, 0), count, x)
    body = b.subgraph(lambda left, value: [b.sub(left, 1), step(value)], count, x)
    return b.while_(count, x, cond_subgraph_index=condition, body_subgraph_index=body)[1]


def choose(b, condition, x, if_true, if_false):
    graphs = {"then_subgraph_index": b.subgraph(if_true, x), "else_subgraph_index": b.subgraph(if_false, x)}
    return b.if_(condition, x, **graphs)[0]


def loaded(b, *outputs):
    return circletool.Interpreter(circletool.load(b.build(*outputs).to_bytes()))


@pytest.fixture
def b():
    return circletool.Builder()


@pytest.mark.parametrize(("count", "want"), [(0, 3), (1, 6), (5, 96)])
def test_a_loop_turns_while_its_condition_holds(b, count, want):
    doubled = repeat(b, b.input("count", (), "int32"), b.input("x", (1,), "int32"), lambda x: b.add(x, x))
    assert loaded(b, doubled).run(count, [3])[0].tolist() == [want]


def test_shapes_can_grow_in_a_loop_and_what_follows_adapts(b):
    grown = repeat(b, b.input("count", (), "int32"), b.input("x", (1,)), lambda x: b.concatenation(x, [1.0], axis=0))
    interpreter = loaded(b, b.neg(grown), b.shape(grown))
    for count in (20, 0, 3):
        assert [output.tolist() for output in interpreter.run(count, [7])] == [[-7] + [-1] * count, [count + 1]]


def test_branches_can_differ_in_shape(b):
    chosen = choose(b, b.input("twice", (), "bool"), b.input("x", (2,)), lambda x: b.tile(x, [2]), b.neg)
    interpreter = loaded(b, b.add(chosen, 1.0))
    assert [interpreter.run(twice, [1, 2])[0].tolist() for twice in (True, False)] == [[2, 3, 2, 3], [0, -1]]


def test_a_branch_need_not_fit_shapes_that_never_reach_it(b):
    x = b.input("x", (None,))
    guarded = choose(b, b.equal(b.shape(x), 2), x, lambda pair: b.add(pair, [1.0, 2.0]), b.neg)
    interpreter = loaded(b, guarded)
    assert [interpreter.run(values)[0].tolist() for values in ([1, 1], [1, 1, 1])] == [[2, 3], [-1, -1, -1]]


def test_a_fault_after_a_call_shows_before_any_run(b):
    x = b.input("x", (3,))
    (called,) = b.stablehlo_composite(x, decomposition_subgraph_index=b.subgraph(b.neg, x))
    with b.unchecked():
        model = b.build(b.add(called, [1.0, 2.0]))
    with pytest.raises(InvalidModelError, match="do not broadcast"):
        circletool.Interpreter(model)


def test_the_turns_of_nested_loops_count_toward_one_limit_for_each_run(b, monkeypatch):
    monkeypatch.setattr(limits, "loop_iterations", 12)
    count = b.input("count", (), "int32")
    interpreter = loaded(b, repeat(b, count, count, lambda x: repeat(b, b.constant(3), x, lambda y: b.add(y, 1))))
    with pytest.raises(UnsupportedError, match="loop iterations in one run: 13 is past the limit of 12"):
        interpreter.run(4)
    assert [interpreter.run(3)[0].item() for _ in range(2)] == [12, 12]


@pytest.fixture
def counting_down(b):
    """Calls itself until its input is 0, and gives the sum of the inputs on the way."""
    x = b.input("x", (), "int32")
    placeholder = b.subgraph(b.neg, x)

    def recurse(n):
        return b.add(n, b.stablehlo_composite(b.sub(n, 1), decomposition_subgraph_index=placeholder)[0])

    model = b.build(choose(b, b.greater(x, 0), x, recurse, b.zeros_like))
    (call,) = (op for graph in model.graphs for op in graph.operators if op.kind == "STABLEHLO_COMPOSITE")
    call.options["decomposition_subgraph_index"] = 0
    return circletool.Interpreter(model)


def test_recursion_ends_at_the_depth_limit_and_the_interpreter_lives_on(counting_down):
    with pytest.raises(UnsupportedError, match="depth of subgraph calls"):
        counting_down.run(1000)
    assert counting_down.run(10)[0].item() == 55


def test_subgraphs_must_fit_their_callers(b):
    flag, x, number = b.input("flag", (), "bool"), b.input("x", (2,)), b.input("number", (), "int32")
    negate, compare = b.subgraph(b.neg, x), b.subgraph(lambda y: b.greater(y, 0.0), x)
    largest = b.subgraph(lambda y: b.reduce_any(b.greater(y, 0.0), [0]), x)
    faults = {
        "there is no subgraph 9": lambda: b.stablehlo_composite(x, decomposition_subgraph_index=9),
        r"takes float32\[2\], but is given int32": lambda: b.stablehlo_composite(
            number, decomposition_subgraph_index=negate
        ),
        "one branch gives float32": lambda: b.if_(flag, x, then_subgraph_index=negate, else_subgraph_index=compare),
        "condition must have one element": lambda: choose(b, b.greater(x, 0.0), x, b.neg, b.neg),
        "must give one bool": lambda: b.while_(x, cond_subgraph_index=negate, body_subgraph_index=negate),
        "must give one element, not 2": lambda: b.while_(x, cond_subgraph_index=compare, body_subgraph_index=negate),
        "must give what it takes": lambda: b.while_(x, cond_subgraph_index=largest, body_subgraph_index=compare),
        "but is given nothing": lambda: b.call_once(init_subgraph_index=negate),
    }
    for fault, add_operator in faults.items():
        with pytest.raises(InvalidModelError, match=fault):
            add_operator()


def test_a_fault_inside_a_loop_names_both_places(b):
    index = b.input("index", (), "int32")
    interpreter = loaded(b, repeat(b, index, index, lambda at: b.gather(np.int32([1, 2, 3]), at)))
    with pytest.raises(circletool.InputError, match=r"WHILE.*subgraph 2, operator 1 \(GATHER"):
        interpreter.run(2)
