import random

import pytest

from circletool import Builder, Interpreter, Model, extract, load
from circletool.ir import DType, Graph, Network, Operator, Signature, Tensor
from circletool.ir.copying import copy_network
from circletool.ir.edits import GraphIndex, drop_unused_tensors


def tensor(name=""):
    return Tensor(name, DType.FLOAT32, (2,))


def chain(length):
    """t0 -> t1 -> ..., with a signature."""
    tensors = [tensor(f"t{i}") for i in range(length + 1)]
    operators = [Operator("NEG", [tensors[i]], [tensors[i + 1]]) for i in range(length)]
    graph = Graph("main", tensors, operators, tensors[:1], tensors[-1:])
    signature = Signature("run", 0, {"x": tensors[0]}, {"y": tensors[-1]})
    return GraphIndex(Network("circle", [graph], signatures=[signature]), graph)


def contents(index):
    graph = index.graph
    operators = [(operator, *operator.inputs) for operator in graph.operators]
    return [(x, x.name) for x in graph.tensors], operators, [*graph.outputs], {**index.network.signatures[0].outputs}


def assert_agrees_with_a_scan(index):
    graph, ready = index.graph, set(index.graph.inputs)
    for position, operator in enumerate(graph.operators):
        assert index.position(operator) == position
        assert ready >= set(operator.inputs)
        ready.update(operator.outputs)
    assert set(graph.outputs) <= ready <= set(graph.tensors)
    assert list(index.network.signatures[0].outputs.values()) == graph.outputs
    for x in graph.tensors:
        assert index.consumers(x) == [operator for operator in graph.operators if x in operator.inputs]
        assert index.producer(x) is next((operator for operator in graph.operators if x in operator.outputs), None)
        assert index.is_output(x) == (x in graph.outputs)


def edit_at_random(index, rng):
    graph = index.graph
    live = [*graph.inputs, *(operator.outputs[0] for operator in graph.operators)]
    action = rng.choice(["append", "replace", "replace", "erase"])
    if action == "append":
        index.insert(Operator("ADD", rng.choices(live, k=2), [tensor(f"t{len(graph.tensors)}")]))
    elif action == "replace":
        index.replace_uses(*rng.choices(live, k=2))
    else:
        index.erase_dead(graph.operators[-1:])


@pytest.mark.parametrize("seed", range(10))
def test_random_edits_keep_the_index_right_and_a_failure_undoes_them(seed):
    index, rng = chain(6), random.Random(seed)

    def fail():
        with index.undo.transaction():
            for _ in range(3):
                with index.undo.transaction():
                    edit_at_random(index, rng)
            raise KeyboardInterrupt

    for _ in range(30):
        edit_at_random(index, rng)
        before = contents(index)
        with pytest.raises(KeyboardInterrupt):
            fail()
        assert contents(index) == before
        assert_agrees_with_a_scan(index)


@pytest.mark.parametrize("place", [lambda count: 0, lambda count: 1, lambda count: count // 2, lambda count: count - 1])
def test_the_order_survives_many_insertions_at_one_place(place):
    index = chain(2)
    expected = list(index.graph.operators)
    for _ in range(300):
        position, new = place(len(expected)), Operator("ABS", index.graph.inputs[:1], [tensor()])
        index.insert(new, before=expected[position])
        expected.insert(position, new)
    assert index.in_order(set(expected)) == index.graph.operators == expected


def test_a_replaced_output_keeps_its_name_and_its_dead_producers_go():
    index = chain(3)
    graph = index.graph
    index.insert(new := Operator("ABS", [graph.tensors[1]], [tensor("new")]))
    index.replace_uses(graph.outputs[0], new.outputs[0])
    index.erase_dead(graph.operators[2:3])
    drop_unused_tensors(graph)
    assert [operator.kind for operator in graph.operators] == ["NEG", "ABS"]
    assert [x.name for x in graph.tensors] == ["t0", "t1", "t3"]


def test_operators_with_side_effects_are_not_dead():
    def store(value):
        b.assign_variable(b.var_handle(shared_name="v"), value)
        return value

    b = Builder()
    x, shared = b.input("x", (1, 1)), b.variable("shared", (1, 1))
    writes, pure = b.subgraph(store, x), b.subgraph(b.neg, x)
    for branch in (writes, pure):
        b.if_(b.constant([True]), x, then_subgraph_index=branch, else_subgraph_index=pure)
    outputs = [b.rnn(x, [[1]], [[1]], [0], state) for state in (b.variable("own", (1, 1)), shared, shared)]
    model = b.build(outputs[-1])
    index = GraphIndex(model, model.main)
    assert [index.is_dead(operator) for operator in model.main.operators] == [False, True, True, False, False]


def test_a_copy_keeps_the_class_and_shares_nothing_that_edits_change():
    network = chain(2).network
    copy = copy_network(Model.of(network))
    assert (type(copy), type(copy_network(network))) == (Model, Network)
    assert set(copy.main.used_tensors()).isdisjoint(network.main.tensors)
    assert copy.signatures[0].outputs == {"y": copy.main.outputs[0]}


def test_graphs_that_share_a_variable_still_do_in_a_copy():
    def store(value):
        b.assign(state, value)
        return b.identity(value)

    b = Builder("tosa")
    x, state = b.input("x", (1,), "int32"), b.variable("state", (1,), "int32", initial=[0])
    branch = b.subgraph(store, x)
    (same,) = b.cond_if(b.constant([True]), x, then_graph=branch, else_graph=branch)
    assert Interpreter(copy_network(b.build(b.add(same, state)))).run([4])[0].tolist() == [8]


@pytest.mark.parametrize(
    ("kind", "option", "wrap"),
    [("CALL", "subgraph", int), ("STABLEHLO_CUSTOM_CALL", "called_computations", lambda i: (i,))],
)
def test_a_piece_keeps_the_graph_that_an_operator_without_a_kernel_calls(kind, option, wrap):
    b = Builder("tflite")
    x = b.input("x", (2,))
    b.subgraph(b.neg, x)
    called = b.subgraph(b.exp, x)
    model = b.build(b.abs(x))
    model.main.operators[0].kind, model.main.operators[0].options = kind, {option: wrap(called)}
    piece = load(extract(model, [0]).to_bytes())
    assert (piece.main.operators[0].options[option], piece.graphs[1].operators[0].kind) == (wrap(1), "EXP")
