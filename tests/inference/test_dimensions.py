"""A dimension that is inferred as static must have that size in every run."""

from contextlib import suppress

import numpy as np
import pytest

from circletool import Builder, CircletoolError, Interpreter, InvalidModelError
from circletool.builder.results import Results
from circletool.inference.dimensions import fault_for_all_sizes
from circletool.inference.operators import Inference
from circletool.numerics.runtimes import MICRO
from circletool.ops import CIRCLE, TOSA
from circletool.ops.context import Declared
from circletool.ops.dimensions.table import CIRCLE_RULES, TOSA_RULES
from circletool.runtime.machine import Machine
from tests.differential.compare import all_cases, draw_case

N = None
SEEDS = 2
RANK_MAY_VARY = ("SQUEEZE", "GATHER_ND")
SIZES = (0, 1, 2, 3, 4, 5, 6, 8, 12, 30, 9000)


def size(b, x, axis):
    return b.strided_slice(b.shape(x), [axis], [axis + 1], [1], shrink_axis_mask=1)


def looped(b, x):
    goes_on = b.subgraph(lambda y: b.less(size(b, y, 1), 4), x)
    return b.while_(x, cond_subgraph_index=goes_on, body_subgraph_index=b.subgraph(lambda y: b.pad(y, PAD), x))[0]


def branched(b, x):
    """The branch is built for one size, but takes any."""
    branch = b.subgraph(b.neg, b.constant(np.ones((1, 3), "f")))
    return b.if_(np.True_, x, then_subgraph_index=branch, else_subgraph_index=branch)[0]


def thrice(b, step, *carried):
    return b.while_(3, *carried, cond=lambda n, *_: b.greater(n, 0), body=lambda n, *xs: [n - 1, *step(*xs)])[1]


PAD = [[0, 0], [1, 1], [0, 0]]
WINDOW = {"pad": (1, 0, 0, 0), "stride": (2, 1)}
CIRCLE_CASES = [
    ((1, N), lambda b, x: b.strided_slice(x, [0, 8000], [0, 0], [1, 1], begin_mask=1, end_mask=3), (1, N)),
    ((N, 4), lambda b, x: b.strided_slice(x, [0, 1], [1, 3], [1, 1]), (N, 2)),
    ((N, 4, N), lambda b, x: b.strided_slice(x, [0, -3], [0, 0], [1, 1], ellipsis_mask=1, shrink_axis_mask=2), (N, 4)),
    ((N, N), lambda b, x: b.slice(x, [2, 1], [3, -1]), (3, N)),
    ((N, 2, 3), lambda b, x: b.reshape(x, b.pack(size(b, x, 0), -1)), (N, 6)),
    ((N, N, 4), lambda b, x: b.reshape(b.relu(x), b.pack(size(b, x, 0), size(b, x, 1), 2, -1)), (N, N, 2, 2)),
    ((N, N, 4), lambda b, x: b.reshape(x, b.pack(size(b, x, 0), -1)), (N, N)),
    ((N, 4), lambda b, x: b.reshape(b.concatenation(x, x), b.pack(size(b, x, 0), -1)), (N, N)),
    ((N, 4), lambda b, x: b.reshape(x, b.pack(b.floor_div(size(b, x, 0), 2), b.mul(size(b, x, 1), 2))), (N, 8)),
    ((N, 4), lambda b, x: b.fill(b.minimum(b.shape(x), 1), 1.0), (N, 1)),
    ((N, 4), lambda b, x: b.fill(b.gather(b.cast(b.shape(x), dtype="int64"), [1, 1, 0]), 1.0), (4, 4, N)),
    ((N, 4), lambda b, x: b.fill(b.pack(b.rank(x)), 1.0), (2,)),
    ((N,), lambda b, x: b.range(0, b.floor_div(size(b, x, 0), 8000), 1), (N,)),
    ((N, N), lambda b, x: b.add(x, np.ones((3, 1), "f")), (3, N)),
    ((N, N), lambda b, x: b.concatenation(x, np.ones((3, 2), "f"), axis=1), (3, N)),
    ((N, N), lambda b, x: b.fully_connected(x, np.ones((5, 3))), (N, 5)),
    ((N, 2, N), lambda b, x: b.batch_matmul(x, np.ones((3, 5), "f")), (N, 2, 5)),
    ((1, N, 5, N), lambda b, x: b.conv_2d(x, np.ones((2, 3, 3, 3)), padding="VALID", stride_h=9000), (1, N, 3, 2)),
    ((N, 4), lambda b, x: b.gather(x, [3, 5]), (2, 4)),
    ((N, 4), lambda b, x: b.split_v(x, [2, -1], 0)[0], (2, 4)),
    ((2, N), lambda b, x: b.topk_v2(x, 3)[1], (2, 3)),
    ((2, N, 3), looped, (2, N, 3)),
    ((N, 3), branched, (N, 3)),
    ((N, 3), lambda b, x: b.if_(np.False_, x, then=lambda y: y, else_=lambda y: y[:, 1:])[0], (N, N)),
    ((1, 3), lambda b, x: thrice(b, lambda y: [b.concatenation(y, y)], x), (N, 3)),
    ((2, 3, 3, 5), lambda b, x: thrice(b, lambda y: [b.transpose(y, [1, 2, 0, 3])], x), (N, N, N, 5)),
    ((2, 3, 3, 5), lambda b, x: thrice(b, lambda y: [b.transpose(y, [1, 0, 2, 3])], x), (N, N, 3, 5)),
    ((4, 2), lambda b, x: thrice(b, lambda y, z: [-z, y[1:]], x, x), (N, 2)),
    ((4, 2), lambda b, x: thrice(b, lambda y, z: [-z, thrice(b, lambda w: [w[:, :1]], y)], x, x), (4, N)),
]
TOSA_CASES = [
    ((N, N, 4, 2), lambda b, x: b.max_pool2d(x, kernel=(3, 2), **WINDOW), (N, N, 3, 2)),
    ((1, N, 4, N), lambda b, x: b.conv2d(x, np.ones((5, 3, 2, 2)), np.ones(5), **WINDOW), (1, N, 3, 5)),
    ((N, 3), lambda b, x: b.reduce_sum(b.mul(x, b.exp(x)), axis=0), (1, 3)),
    ((N, 3), lambda b, x: b.argmax(b.transpose(b.concat(x, x, axis=1), perms=(1, 0)), axis=1), (6,)),
    ((N, 3), lambda b, x: b.tile(b.pad(x, [1, 0, 0, 1]), [1, 2]), (N, 8)),
    ((N, 3), lambda b, x: b.reshape(b.slice(x, [1, 0], [2, 2]), [4]), (4,)),
]


def admits(signature, shape):
    return all(stated in (-1, actual) for stated, actual in zip(signature, shape, strict=True))


@pytest.mark.parametrize(
    ("format", "shape", "make", "want"),
    [*(("circle", *case) for case in CIRCLE_CASES), *(("tosa", *case) for case in TOSA_CASES)],
)
def test_static_dimensions_are_found_and_hold_in_every_run(format, shape, make, want):
    b, rng, runs = Builder(format), np.random.default_rng(0), 0
    y = make(b, b.input("x", shape))
    signature = y.shape_signature or y.shape
    assert signature == tuple(-1 if size is None else size for size in want)
    interpreter = Interpreter(b.build(y))
    for sizes in [*((size, size) for size in SIZES), *rng.choice(SIZES, (12, 2)).tolist()]:
        chosen = iter(sizes)
        actual = [size or next(chosen) for size in shape]
        with suppress(CircletoolError):
            if np.prod(actual) < 10**6:
                assert admits(signature, interpreter.run(np.ones(actual, "f"))[0].shape), actual
                runs += 1
    assert runs


def followed(model):
    """Infers the graph again from its inputs, and gives the tensors that this could be done for."""
    results, known = Results(model), {x for x in model.main.tensors if x.is_constant or x.is_variable}
    known.update(model.main.inputs)
    for operator in model.main.operators:
        wanted = [Declared(y.dtype, None, y.quantization) for y in operator.outputs]
        with suppress(CircletoolError):
            if known.issuperset(operator.present_inputs):
                known.update(map(results.assign, operator.outputs, results.infer(operator, wanted)))
    return known


@pytest.mark.parametrize("kind", sorted({kind for kind, _ in all_cases()}))
def test_drawn_operators_keep_their_static_dimensions_at_other_sizes(kind):
    variants = [variant for other, variant in all_cases() if other == kind]
    for seed in range(SEEDS):
        model, rng = draw_case(kind, variants[seed % len(variants)], seed)[1], np.random.default_rng(seed)
        graph, machine = model.main, Machine(model, MICRO)
        drawn = [x.shape for x in graph.inputs]
        for x in graph.inputs:
            dynamic = rng.random(len(x.shape)) < (0 if x.quantization and x.quantization.per_channel else 0.5)
            x.shape_signature = tuple(np.where(dynamic, -1, x.shape).tolist())
            x.shape = tuple(np.where(dynamic & (seed % 2 == 0), 1, x.shape).tolist())
        bounds = list(machine.infer(graph, drawn))
        assert fault_for_all_sizes(model, graph, bounds, machine) is None
        known = followed(model)
        for turn in range(8):
            # Equal sizes stay equal, so that the operands often still fit each other.
            other = {size: size if not turn or rng.random() < 0.4 else int(rng.choice(SIZES[1:])) for size in range(99)}
            shapes = [
                tuple(other.get(size, size) if axis in x.dynamic_axes else size for axis, size in enumerate(shape))
                for x, shape in zip(graph.inputs, drawn, strict=True)
            ]
            inference = machine.infer(graph, shapes, lazy=True)
            for y in [y for bound in inference for y in bound.operator.outputs if y not in inference.guessed]:
                shape = inference.operand(y).shape
                if y in known and (len(shape) == len(y.shape) or kind not in RANK_MAY_VARY):
                    assert admits(y.shape_signature or y.shape, shape), (seed, shapes)


def test_every_rule_belongs_to_an_operator():
    assert CIRCLE_RULES.keys() <= CIRCLE.definitions.keys()
    assert TOSA_RULES.keys() <= TOSA.definitions.keys()


def test_a_fault_behind_a_placeholder_size_is_found_before_any_run():
    b = Builder()
    y = b.conv_2d(b.input("x", (N, N, 4, 2)), np.ones((5, 3, 3, 2)), padding="VALID")
    with b.unchecked():
        model = b.build(b.add(y, np.ones(4, "f")))
    with pytest.raises(InvalidModelError, match=r"operator 1 .* do not broadcast"):
        Interpreter(model)


def test_a_graph_with_dynamic_dimensions_is_inferred_once(monkeypatch):
    b, walks, walk = Builder(), [], Inference.__iter__
    model = b.build(b.relu(b.input("x", (N, 2))))
    monkeypatch.setattr(Inference, "__iter__", lambda self: walks.append(self) or walk(self))
    Interpreter(model).run(np.ones((1, 2), "f"))
    assert len(walks) == 1
