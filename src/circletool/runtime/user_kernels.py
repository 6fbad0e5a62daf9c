"""Kernels that a user supplies, for custom operators or in place of ours."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from circletool.errors import InputError
from circletool.ir import Array, DType, Network, Operator, TensorType
from circletool.ops import Definition, Op, Operand, Prepared, operator_set

UserKernel: TypeAlias = Callable[..., Any]
"""Called as `kernel(operator, *arrays)`, with None for an absent input; returns an array for each output."""


def user_definitions(network: Network, kernels: Mapping[str, UserKernel]) -> dict[str, Definition]:
    """`kernels` is keyed by an operator's kind; a custom operator's bare name will do."""
    kinds = {operator.kind for graph in network.graphs for operator in graph.operators}
    builtin = operator_set(network.format).definitions
    definitions = {}
    for name, kernel in kernels.items():
        kind = name if name in kinds else f"CUSTOM:{name}"
        if kind in kinds:
            definitions[kind] = _definition(kind, kernel)
        elif name not in builtin and kind not in builtin:
            raise InputError(f"a kernel is given for {name!r}, but the model has only {', '.join(sorted(kinds))}")
    return definitions


def _definition(kind: str, kernel: UserKernel) -> Definition:
    def define(op: Op, *inputs: Operand | None) -> Prepared:
        operator = op.operator
        assert operator

        def run(*arrays: Array | None) -> Any:
            results = _checked(operator, kernel(operator, *(None if x is None else np.array(x) for x in arrays)))
            return results[0] if len(results) == 1 else results

        types: list[TensorType] = [tensor.type for tensor in operator.outputs]
        return Prepared(types, run, dynamic=True, pure=False)

    return Definition(kind, define, tuple(DType), main=None, keeps_type=False)


def _checked(operator: Operator, returned: Any) -> list[Array]:
    results = [np.array(array) for array in (returned if isinstance(returned, list | tuple) else [returned])]
    if len(results) != len(operator.outputs):
        raise InputError(f"the given kernel returned {len(results)} arrays for {len(operator.outputs)} outputs")
    for array, tensor in zip(results, operator.outputs, strict=True):
        if array.dtype != tensor.dtype.numpy:
            raise InputError(f"the given kernel returned {array.dtype} for {tensor.name!r}, which is {tensor.type}")
    return results
