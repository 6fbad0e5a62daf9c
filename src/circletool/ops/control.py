"""Calling, branching and looping over other graphs, for every format."""

from collections.abc import Sequence
from math import prod
from typing import Any

from circletool.backends import Kernel
from circletool.errors import CircletoolError, InvalidModelError
from circletool.ir import Array, DType, Shape, TensorType
from circletool.ops.context import Op, Subgraph
from circletool.ops.operands import Operand
from circletool.ops.prepared import Prepared


def call(op: Op, key: int | str, arguments: Sequence[Operand]) -> Prepared:
    """The kernel takes the arguments."""
    graph = callee(op, key, arguments)
    return _calling(graph.outputs, graph.result_shapes(_shapes(arguments)), lambda *arrays: _returned(graph(*arrays)))


def branch(
    op: Op, condition: Operand, then_key: int | str, else_key: int | str, arguments: Sequence[Operand]
) -> Prepared:
    """The kernel takes the condition, then the arguments."""
    op.require_dtype(condition, DType.BOOL)
    if_true, if_false = callee(op, then_key, arguments), callee(op, else_key, arguments)
    op.require_type(
        _dtypes(if_true.outputs) == _dtypes(if_false.outputs),
        f"one branch gives {_listed(if_true.outputs)}, the other {_listed(if_false.outputs)}",
    )
    op.require(condition.size == 1, f"{condition.name} must have one element, got {condition}")

    def run(chosen: Array, *arrays: Array) -> Any:
        return _returned((if_true if chosen.item() else if_false)(*arrays))

    either = zip(_shapes_if_called(if_true, arguments), _shapes_if_called(if_false, arguments), strict=True)
    return _calling(if_true.outputs, [one if one == other else None for one, other in either], run)


def loop(op: Op, condition_key: int | str, body_key: int | str, carried: Sequence[Operand]) -> Prepared:
    """The kernel takes the first values of what the loop carries."""
    condition, body = callee(op, condition_key, carried), callee(op, body_key, carried)
    op.require_type(
        _dtypes(condition.outputs) == [DType.BOOL],
        f"subgraph {condition_key!r} must give one bool, but gives {_listed(condition.outputs)}",
    )
    op.require_type(
        _dtypes(body.outputs) == _dtypes(carried),
        f"subgraph {body_key!r} must give what it takes, {_listed(carried)}, but gives {_listed(body.outputs)}",
    )
    (answer_shape,) = condition.result_shapes(_shapes(carried))
    one_element = f"subgraph {condition_key!r} must give one element"
    op.require(prod(answer_shape or ()) == 1, f"{one_element}, not {prod(answer_shape or ())}")
    count_iteration = op.host.count_iteration

    def continues(arrays: Sequence[Array]) -> bool:
        (answer,) = condition(*arrays)
        if answer.size != 1:
            raise InvalidModelError(f"{one_element}, not {answer.size}")
        return bool(answer.item())

    def run(*first: Array) -> Any:
        arrays = list(first)
        while continues(arrays):
            count_iteration()
            arrays = body(*arrays)
        return _returned(arrays)

    steady = tuple(_shapes_if_called(body, carried)) == _shapes(carried)
    return _calling([x.type for x in carried], [x.shape if steady else None for x in carried], run)


def callee(op: Op, key: int | str, arguments: Sequence[Operand]) -> Subgraph:
    """The graph that `key` names, which must take these arguments. It adapts to their shapes."""
    graph = op.host.subgraph(key)
    op.require_type(
        _dtypes(graph.inputs) == _dtypes(arguments),
        f"subgraph {key!r} takes {_listed(graph.inputs)}, but is given {_listed(arguments)}",
    )
    return graph


def _calling(declared: Sequence[TensorType], shapes: Sequence[Shape | None], run: Kernel) -> Prepared:
    """A shape is None where it depends on the data."""
    results = [
        result.with_shape([1 if size < 0 else size for size in result.shape] if shape is None else shape)
        for result, shape in zip(declared, shapes, strict=True)
    ]
    return Prepared(results, run, dynamic=None in shapes, pure=False)


def _shapes_if_called(graph: Subgraph, arguments: Sequence[Operand]) -> Sequence[Shape | None]:
    """The condition may guard the graph against these shapes, so a fault is raised only if the call happens."""
    try:
        return graph.result_shapes(_shapes(arguments))
    except CircletoolError:
        return [None] * len(graph.outputs)


def _shapes(types: Sequence[TensorType]) -> tuple[Shape, ...]:
    return tuple(entry.shape for entry in types)


def _returned(arrays: list[Array]) -> Array | list[Array]:
    return arrays[0] if len(arrays) == 1 else arrays


def _dtypes(types: Sequence[TensorType]) -> list[DType]:
    return [entry.dtype for entry in types]


def _listed(types: Sequence[TensorType]) -> str:
    return ", ".join(map(str, types)) or "nothing"
