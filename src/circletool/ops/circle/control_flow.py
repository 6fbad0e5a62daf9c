"""Operators that run other subgraphs."""

from circletool.ir import DType
from circletool.ops import CIRCLE, Op, Operand, Prepared, control
from circletool.ops.circle.common.types import ANY

_PASSED = (*ANY, DType.RESOURCE)


@CIRCLE.operator("IF", [DType.BOOL], keeps_type=False, results="several")
def if_(op: Op, condition: Operand, *inputs: Operand, then_subgraph_index: int, else_subgraph_index: int) -> Prepared:
    """Run one of two subgraphs on the inputs."""
    return control.branch(op, condition, then_subgraph_index, else_subgraph_index, inputs)


@CIRCLE.operator("WHILE", _PASSED, results="several")
def while_(op: Op, *inputs: Operand, cond_subgraph_index: int, body_subgraph_index: int) -> Prepared:
    """Replace the inputs by the body's results for as long as the condition holds for them."""
    return control.loop(op, cond_subgraph_index, body_subgraph_index, inputs)


@CIRCLE.operator("STABLEHLO_COMPOSITE", _PASSED, keeps_type=False, results="several")
def stablehlo_composite(op: Op, *inputs: Operand, decomposition_subgraph_index: int, name: str = "") -> Prepared:
    """Run the subgraph that implements the operation called `name`."""
    return control.call(op, decomposition_subgraph_index, inputs)


@CIRCLE.operator("CALL_ONCE", (), results="none")
def call_once(op: Op, *, init_subgraph_index: int) -> Prepared:
    """Run a subgraph that sets up resources, in the first run and after each reset."""
    initialize = control.callee(op, init_subgraph_index, ())
    op.require_type(not initialize.outputs, f"subgraph {init_subgraph_index} must have no outputs")
    host, done = op.host, ("initialized", init_subgraph_index)

    def run() -> tuple[()]:
        if done not in host.resources:
            initialize()
            host.resources[done] = True
        return ()

    return Prepared((), run, pure=False)
