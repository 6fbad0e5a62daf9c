"""Fixes the shapes of inputs, and brings the shapes that a graph declares up to date."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias

import numpy as np

from circletool.errors import InputError, InvalidModelError, advice, warn
from circletool.inference.findings import Places
from circletool.inference.operators import Bound
from circletool.inference.structure import fits
from circletool.ir import Graph, Network, Operator, Shape, Tensor
from circletool.numerics.runtimes import MICRO
from circletool.runtime.interpreter import Interpreter
from circletool.runtime.machine import Machine, declared_shapes, stored_shapes
from circletool.targets.target import Target
from circletool.testing.arguments import require_type

InputShapes: TypeAlias = Mapping[int | str, Sequence[int]]
"""By an input's position, its name, or its name in a signature."""


@dataclass(frozen=True)
class Inferred:
    operators: dict[Operator, Bound]
    """As they are prepared for the sizes that the file declares."""
    guessed: set[Tensor]
    """Tensors whose shape may differ from run to run."""


def fix_input_shapes(network: Network, shapes: InputShapes) -> None:
    require_type(shapes, Mapping, "input_shapes", "a dict of shapes by input name or position")
    fixed = set()
    for key, shape in shapes.items():
        tensor = _input_named(network, key)
        if not isinstance(shape, Sequence | np.ndarray) or not all(
            isinstance(size, Integral) and 0 < size < 2**31 for size in shape
        ):
            raise InputError(f"the shape of input {tensor.name!r} must be positive integers, got {shape!r:.60}")
        if tensor.shape and len(shape) != len(tensor.shape):
            raise InputError(f"input {tensor.name!r} is {tensor.type}, so it cannot have the shape {list(shape)}")
        if tensor in fixed:
            raise InputError(f"input {tensor.name!r} is given two shapes")
        tensor.shape, tensor.shape_signature = tuple(map(int, shape)), None
        fixed.add(tensor)


def fix_stored_sizes(network: Network, target: Target) -> None:
    """Give dynamic dimensions the sizes that the file stores, as a target without them does."""
    for x in network.main.inputs:
        if (axes := x.dynamic_axes) and min(x.shape) > 0:
            x.shape_signature = None
            if any(axis > 0 for axis in axes):
                way_out = advice("--input-shape", "; --input-shape gives it other sizes")
                warn(f"{target.title} has no dynamic dimensions, so input {x.name!r} is now {x.type}{way_out}")


def require_fitting_shapes(network: Network) -> None:
    if fault := _first_fault(network, declared_shapes(network.main)):
        raise InputError(f"the model does not take these input shapes: {fault}")


def require_fitting_stored_sizes(network: Network) -> None:
    """Converters store 1 for a dynamic dimension, whether or not the model runs with that size."""
    graph = network.main
    if not any(x.dynamic_axes for x in graph.inputs) or not (fault := _first_fault(network, stored_shapes(graph))):
        return
    Interpreter(network)  # Raises a fault that all sizes have.
    way_out = advice("--input-shape", "; give real ones with --input-shape (input_shapes)")
    raise InputError(
        f"it does not run with the sizes that the file stores for its dynamic dimensions: {fault}{way_out}"
    )


def _first_fault(network: Network, shapes: Sequence[Shape | None]) -> str | None:
    for index, bound in enumerate(Machine(network, MICRO).infer(network.main, shapes)):
        if isinstance(bound.error, InvalidModelError):
            return f"{Places(network, network.main).of_operator(index)}: {bound.error}"
    return None


def _input_named(network: Network, key: int | str) -> Tensor:
    inputs = network.main.inputs
    keys: dict[int | str, Tensor] = {key: x for position, x in enumerate(inputs) for key in (position, str(position))}
    keys |= {name: x for s in network.signatures if not s.graph for name, x in s.inputs.items()}
    keys |= {tensor.name: tensor for tensor in reversed(inputs)}
    if key not in keys:
        raise InputError(
            f"there is no input {key!r}; the model has {', '.join(repr(x.name) for x in inputs) or 'none'}"
        )
    return keys[key]


def infer_shapes(network: Network, graph: Graph, has_known_inputs: bool) -> Inferred:
    """Declare each result with the shape that it has. A caller may give a graph other shapes than it declares."""
    machine = Machine(network, MICRO)
    stored = machine.infer(graph, stored_shapes(graph))
    operators = {bound.operator: bound for bound in stored}
    certain, shapes = stored, declared_shapes(graph) if has_known_inputs else [None] * len(graph.inputs)
    if None in shapes:
        list(certain := machine.infer(graph, shapes))
    for tensor in (y for operator in graph.operators for y in operator.outputs if not y.is_variable):
        if tensor not in certain.guessed:
            shape = certain.operand(tensor).shape
            if tensor.dynamic_axes or shape != tensor.shape:
                tensor.shape, tensor.shape_signature = shape, None
        elif has_known_inputs and tensor not in stored.guessed and fits(shape := stored.operand(tensor).shape, tensor):
            tensor.shape = shape
    return Inferred(operators, certain.guessed)
