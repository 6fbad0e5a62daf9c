"""Operator definitions: for each operator, its options, checks, output types and kernel, in one function.

docs/architecture.md explains how to write one.
"""

from circletool.backends import Kernel
from circletool.ops.context import Op, Subgraph
from circletool.ops.definition import CIRCLE, TOSA, Definition, OperatorSet, operator_set
from circletool.ops.operands import Const, Ints, Operand, State, Weights
from circletool.ops.prepared import Lazy, Prepared

__all__ = [
    "CIRCLE",
    "TOSA",
    "Const",
    "Definition",
    "Ints",
    "Kernel",
    "Lazy",
    "Op",
    "Operand",
    "OperatorSet",
    "Prepared",
    "State",
    "Subgraph",
    "Weights",
    "operator_set",
]
