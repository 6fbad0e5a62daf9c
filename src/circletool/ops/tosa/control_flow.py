"""Branches and loops. Unlike circle's, the blocks that they call keep the shapes that they declare."""

from collections.abc import Sequence
from dataclasses import replace

from circletool.ir import DType, TensorType
from circletool.ops import TOSA, Op, Operand, Prepared, control
from circletool.ops.tosa.rules import MOVABLE, result

_PASSED = (*MOVABLE, DType.INT4, DType.INT48)


@TOSA.operator("COND_IF", _PASSED, main="arguments", keeps_type=False, results="several")
def cond_if(op: Op, condition: Operand, *arguments: Operand, then_graph: str, else_graph: str) -> Prepared:
    """Call one of two graphs with the arguments."""
    prepared = control.branch(op, condition, then_graph, else_graph, arguments)
    if not _has_fixed_shapes(op):
        return prepared if prepared.dynamic else _fixed(op, prepared)
    for name in (then_graph, else_graph):
        graph = op.host.subgraph(name)
        _require_shapes(op, f"the inputs of {name!r}", graph.inputs, arguments)
        _require_shapes(op, f"the outputs of {name!r}", graph.outputs, prepared.types)
    return _fixed(op, prepared)


@TOSA.operator("WHILE_LOOP", _PASSED, results="several")
def while_loop(op: Op, *carried: Operand, cond_graph: str, body_graph: str) -> Prepared:
    """Pass the values through the body for as long as the condition graph gives true."""
    prepared = control.loop(op, cond_graph, body_graph, carried)
    if op.operator:
        for given, last in zip(op.operator.present_inputs, op.operator.outputs, strict=False):
            op.require(
                given.dynamic_axes or not last.dynamic_axes,
                f"{last.name!r} has a dynamic dimension, but is {given.type}",
            )
    if not _has_fixed_shapes(op):
        return prepared if prepared.dynamic else _fixed(op, prepared)
    condition, body = op.host.subgraph(cond_graph), op.host.subgraph(body_graph)
    op.require(condition.outputs[0].size == 1, f"{cond_graph!r} must give one element, got {condition.outputs[0]}")
    _require_shapes(op, f"the inputs of {cond_graph!r}", condition.inputs, carried)
    _require_shapes(op, f"the inputs of {body_graph!r}", body.inputs, carried)
    _require_shapes(op, f"the outputs of {body_graph!r}", body.outputs, carried)
    return _fixed(op, prepared)


def _has_fixed_shapes(op: Op) -> bool:
    tensors = (*op.operator.present_inputs, *op.operator.outputs) if op.operator else ()
    return not any(tensor.dynamic_axes or tensor.extras.get("is_unranked") for tensor in tensors)


def _require_shapes(op: Op, what: str, found: Sequence[TensorType], wanted: Sequence[TensorType]) -> None:
    for index, (got, want) in enumerate(zip(found, wanted, strict=True)):
        op.require(got.shape == want.shape, f"number {index} of {what} is {got}, but must be {want}")


def _fixed(op: Op, prepared: Prepared) -> Prepared:
    results = [result(op, entry.dtype, entry.shape, index) for index, entry in enumerate(prepared.types)]
    return replace(prepared, result=results, dynamic=False)
