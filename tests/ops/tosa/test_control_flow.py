import numpy as np
import pytest

import circletool
from circletool import Interpreter, InvalidModelError
from circletool.ir import Operator


def reloaded(model):
    return Interpreter(circletool.load(model.to_bytes()))


def branching(otherwise):
    b = circletool.Builder("tosa")
    condition, x = b.input("condition", (1, 1), "bool"), b.input("x", (2,), "int32")
    graphs = {
        "then_graph": b.subgraph(lambda y: b.add(y, y), x),
        "else_graph": b.subgraph(lambda y: otherwise(b, y), x),
    }
    with b.unchecked():
        return b.build(*b.cond_if(condition, x, **graphs))


@pytest.mark.parametrize(("condition", "want"), [(True, [2, 4]), (False, [-1, -2])])
def test_cond_if_takes_one_branch(condition, want):
    assert reloaded(branching(lambda b, y: b.negate(y))).run([[condition]], [1, 2])[0].tolist() == want


def test_branches_must_agree_on_shapes():
    with pytest.raises(InvalidModelError, match=r"int32\[4\], but must be int32\[2\]"):
        reloaded(branching(lambda b, y: b.tile(y, [2])))


@pytest.mark.parametrize(("turns", "want"), [(0, 1), (5, 32)])
def test_while_loop_tests_first(turns, want):
    b = circletool.Builder("tosa")
    carried = b.input("turns", (), "int32"), b.input("x", (), "int32")
    cond_graph = b.subgraph(lambda n, x: b.greater(n, 0), *carried)
    body_graph = b.subgraph(lambda n, x: [b.sub(n, 1), b.add(x, x)], *carried)
    _, doubled = b.while_loop(*carried, cond_graph=cond_graph, body_graph=body_graph)
    assert reloaded(b.build(doubled)).run(turns, 1) == [want]


def test_a_variable_lasts_until_reset():
    b = circletool.Builder("tosa")
    total = b.variable("total", (1,))
    b.assign(total, updated := b.add(b.identity(total), b.input("x", (1,))))
    interpreter = reloaded(b.build(updated))
    assert [interpreter.run([x])[0].item() for x in (1, 2, 3)] == [1, 3, 6]
    interpreter.reset()
    assert interpreter.run([1])[0].item() == 1


def test_blocks_share_a_variable():
    b = circletool.Builder("tosa")
    shared, x = b.variable("shared", (1,)), b.input("x", (1,))
    b.assign(shared, np.float32([5]))
    swap = b.subgraph(b.identity, x)
    (before,) = b.cond_if(True, x, then_graph=swap, else_graph=swap)
    model = b.build(before, b.identity(shared))
    block = model.graph(swap)
    block.tensors.append(shared)
    block.operators = [Operator("IDENTITY", [shared], block.outputs), Operator("IDENTITY", block.inputs, [shared])]
    assert [array.item() for array in reloaded(model).run([1])] == [5, 1]


@pytest.mark.parametrize(("free", "declared"), [(False, (-1, 2)), (True, (-1, 5))])
def test_a_free_axis_does_not_hide_a_misdeclared_result(free, declared):
    b = circletool.Builder("tosa")
    x = b.input("x", (None if free else 1, 2))
    never = b.subgraph(lambda y: b.constant(False), x)
    model = b.build(*b.while_loop(x, cond_graph=never, body_graph=b.subgraph(b.abs, x)))
    model.main.outputs[0].shape_signature = declared
    with pytest.raises(InvalidModelError, match=r"has a dynamic dimension|is declared"):
        reloaded(model).run([[1, 2]])


@pytest.mark.parametrize("dtype", ["int8", "bfloat16"])
def test_a_condition_must_be_bool(dtype):
    model = branching(lambda b, y: y)
    model.main.inputs[0].dtype = circletool.DType(dtype)
    with pytest.raises(InvalidModelError, match="condition must be bool"):
        reloaded(model)
