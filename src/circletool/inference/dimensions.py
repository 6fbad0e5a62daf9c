"""Follows dynamic dimensions through operators. A result's dimension is static only if a declared rule proves it.

The definition is prepared for the stored sizes, or else for those that its rule chooses, and gives the result's sizes.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import count
from typing import cast

import numpy as np

from circletool.errors import CircletoolError, InputError, InvalidModelError, UnsupportedError
from circletool.inference.findings import Places
from circletool.inference.operators import Bound, Folder, apply, context_of, operand_of, options_of
from circletool.ir import Array, DType, Graph, Network, Operator, Shape, Tensor
from circletool.ops import Const, Definition, Op, Operand, Prepared, operator_set
from circletool.ops.context import Host, TypeMismatchError
from circletool.ops.dimensions.symbols import STATIC, UNNAMED, Dims, Symbolic
from circletool.ops.operands import ValueNeededError

_SIZE_TYPES = (DType.INT32, DType.INT64)


@dataclass
class UndecidedError(Exception):
    """The definition refuses the sizes that it was prepared for, but it may accept others."""

    cause: CircletoolError


class Dimensions:
    """Remembers what is known of tensors beyond their shape signatures: equal dimensions, and values."""

    def __init__(self, network: Network, calls: "_Calls | None" = None) -> None:
        self.network, self._calls = network, calls
        self.known: dict[Tensor, Symbolic | None] = {}
        self._names: dict[tuple[Tensor, int], int] = {}
        self._new_names = count(1)

    def symbolic(self, tensor: Tensor) -> Symbolic:
        known = self.known.get(tensor) or Symbolic(operand_of(tensor), declared_symbols(tensor))
        symbols = tuple(
            self._names.setdefault((tensor, axis), next(self._new_names)) if symbol == UNNAMED else symbol
            for axis, symbol in enumerate(known.symbols)
        )
        operand = Operand(tensor.dtype, known.operand.shape, tensor.quantization, read=known.operand.read)
        return Symbolic(operand, symbols, known.value_symbols)

    def infer(self, operator: Operator, definition: Definition, op: Op) -> tuple[Prepared, list[Symbolic], bool]:
        """The results, and whether their ranks are certain. Any error but UndecidedError holds for all sizes."""
        inputs = [self.symbolic(x) if x else None for x in operator.inputs]
        present = [x for x in inputs if x]
        varies = any(x.varies for x in present)
        ruled = _dims_by_rule(operator, definition, inputs) if varies else None
        try:
            prepared, results = apply(operator, definition, op, [x.operand if x else None for x in inputs])
            fitted = False
        except (InvalidModelError, InputError, UnsupportedError) as error:
            if not varies or isinstance(error, TypeMismatchError):
                raise
            prepared, results = _apply_fitted(operator, definition, op, inputs, ruled is not None)
            fitted = True
        entries = zip(inputs, definition.inputs_for(len(inputs)), strict=False)
        is_static = not any(x and (x.varies if issubclass(e.role, Const) else any(x.symbols)) for x, e in entries)
        if operator.callees and (prepared.dynamic or not is_static):
            returned = (self._calls or _Calls(self.network, op.host)).results(operator, list(map(_signature, present)))
            return prepared, list(map(_returned, results, returned)), False
        outputs = []
        for index, y in enumerate(results):
            dims = ruled[index] if isinstance(ruled, tuple) else ruled
            if dims is not None and len(dims) == y.rank:
                symbols = tuple(dim.symbol for dim in dims)
            else:
                symbols = (STATIC if is_static else UNNAMED,) * y.rank
            if prepared.dynamic and symbols:
                # As for WHERE, the data decides the first dimension.
                symbols = (UNNAMED, *symbols[1:])
            if fitted or prepared.dynamic:
                shape = tuple(1 if fitted and symbol else size for size, symbol in zip(y.shape, symbols, strict=True))
                y = Operand(y.dtype, shape, y.quantization)
            output = Symbolic(y, symbols)
            if varies and y.is_constant:
                flowed = _value_symbols(definition, prepared, inputs, output, index)
                output = Symbolic(y, symbols, flowed if flowed.any() else None)
            outputs.append(output)
        return prepared, outputs, not prepared.dynamic and (is_static or ruled is not None)


class _Calls:
    """Follows shape signatures through subgraphs, which take their caller's shapes whatever they declare."""

    def __init__(self, network: Network, host: Host) -> None:
        self.network, self.host = network, host
        self._outputs: dict[tuple[Graph, tuple[Shape, ...]], list[Shape | None]] = {}

    def results(self, operator: Operator, arguments: list[Shape]) -> list[Shape | None]:
        """A signature is None where even the rank can vary."""
        body = operator.options.get("body_subgraph_index", operator.options.get("body_graph"))
        if body is None:
            branches = (self.outputs(key, arguments) for key in operator.callees)
            return [reduce(_either, column) for column in zip(*branches, strict=True)]
        # Each pass makes another dimension dynamic, until the body keeps to the signatures that it is given.
        while (widened := list(map(_either, arguments, self.outputs(body, arguments)))) != arguments:
            if None in widened:
                return [None] * len(arguments)
            arguments = cast(list[Shape], widened)
        return widened

    def outputs(self, key: int | str, arguments: list[Shape]) -> list[Shape | None]:
        graph = self.network.graph(key)
        assert graph
        given = tuple(arguments[len(arguments) - len(graph.inputs) :])
        if (graph, given) not in self._outputs:
            # A recursive call finds this entry, and so takes the shapes as unknown.
            self._outputs[graph, given] = [None] * len(graph.outputs)
            dimensions = Dimensions(self.network, self)
            dimensions.known.update(zip(graph.inputs, map(_with_signature, graph.inputs, given), strict=True))
            for operator in graph.operators:
                dimensions.known.update(zip(operator.outputs, self._inferred(dimensions, operator), strict=False))
            self._outputs[graph, given] = [_signature(dimensions.symbolic(y)) for y in graph.outputs]
        return self._outputs[graph, given]

    def _inferred(self, dimensions: Dimensions, operator: Operator) -> Sequence[Symbolic | None]:
        """Where no rule proves a result's shape, the declared one holds for as long as those of the inputs do."""
        if definition := operator_set(self.network.format).definitions.get(operator.kind):
            with suppress(CircletoolError, UndecidedError, ValueNeededError):
                op = context_of(Bound(operator, definition), self.host)
                _, results, is_proven = dimensions.infer(operator, definition, op)
                if is_proven or operator.callees:
                    return results
        inputs = ((x.shape_signature or x.shape, _signature(dimensions.symbolic(x))) for x in operator.present_inputs)
        is_as_declared = all(_either(declared, inferred) == declared for declared, inferred in inputs)
        return [None if is_as_declared else _with_signature(y, (-1,) * len(y.shape)) for y in operator.outputs]


def _signature(x: Symbolic) -> Shape:
    return tuple(-1 if symbol else size for size, symbol in zip(x.operand.shape, x.symbols, strict=True))


def _either(one: Shape | None, other: Shape | None) -> Shape | None:
    if one is None or other is None or len(one) != len(other):
        return None
    return tuple(size if size == rival else -1 for size, rival in zip(one, other, strict=True))


def _with_signature(x: Tensor | Operand, signature: Shape) -> Symbolic:
    """A dynamic dimension keeps the size that `x` has there."""
    stored = x.shape if len(x.shape) == len(signature) else (1,) * len(signature)
    shape = tuple(max(old, 0) if size < 0 else size for old, size in zip(stored, signature, strict=True))
    symbols = tuple(UNNAMED if size < 0 else STATIC for size in signature)
    return Symbolic(Operand(x.dtype, shape, x.quantization), symbols)


def _returned(result: Operand, signature: Shape | None) -> Symbolic:
    return _with_signature(result, (-1,) * result.rank if signature is None else signature)


def declared_symbols(tensor: Tensor) -> Shape:
    return tuple(UNNAMED if axis in tensor.dynamic_axes else STATIC for axis in range(len(tensor.shape)))


def fault_for_all_sizes(network: Network, graph: Graph, bounds: Sequence[Bound], host: Host) -> str | None:
    """The first fault that is proven to occur whatever sizes the graph's dynamic dimensions take."""
    dimensions, unknown = Dimensions(network), set[Tensor]()
    for index, bound in enumerate(bounds):
        operator = bound.operator
        unknown.update(operator.outputs)
        if bound.definition and not operator.callees and unknown.isdisjoint(operator.present_inputs):
            try:
                _, results, is_proven = dimensions.infer(operator, bound.definition, context_of(bound, host))
            except (InvalidModelError, InputError) as error:
                return f"{Places(network, graph).of_operator(index)}: {error}"
            except (UndecidedError, UnsupportedError, ValueNeededError):
                continue
            if is_proven:
                dimensions.known.update(zip(operator.outputs, results, strict=True))
                unknown.difference_update(operator.outputs)
    return None


def _dims_by_rule(
    operator: Operator, definition: Definition, inputs: list[Symbolic | None]
) -> Dims | tuple[Dims, ...] | None:
    if definition.dimensions:
        given = options_of(operator, definition)
        options = {
            name: p.default if given.get(name) is None else given[name] for name, p in definition.options.items()
        }
        options = {name: value for name, value in options.items() if value is not None}
        absent = [None] * (len(definition.inputs_for(len(inputs))) - len(inputs))
        # A rule runs before the definition's checks, which then say what is wrong with such operands.
        with suppress(ValueNeededError, LookupError, ValueError, TypeError, AttributeError, ArithmeticError):
            return definition.dimensions.function(*inputs, *absent, **options)
    return None


def _apply_fitted(
    operator: Operator, definition: Definition, op: Op, inputs: list[Symbolic | None], is_ruled: bool
) -> tuple[Prepared, list[Operand]]:
    try:
        return apply(operator, definition, op, [x.fitted() if x else None for x in inputs])
    except (InvalidModelError, InputError, UnsupportedError) as error:
        decisive = is_ruled and definition.dimensions and definition.dimensions.decisive
        if isinstance(error, TypeMismatchError) or (decisive and all(x.value_symbols is None for x in inputs if x)):
            raise
        raise UndecidedError(error) from None


def _value_symbols(
    definition: Definition, prepared: Prepared, inputs: list[Symbolic | None], result: Symbolic, index: int
) -> Array:
    """Which values of a folded result depend on the sizes."""
    flow, y = definition.dimensions.values if definition.dimensions else "mixed", result.operand
    present = [x for x in inputs if x]
    if flow in ("sizes", "static"):
        return np.array(present[0].symbols if flow == "sizes" else STATIC)
    if not any(any(x.symbols) for x in (*present, result)):
        if flow == "elementwise":
            mask = reduce(np.logical_or, (x.value_symbols != STATIC for x in present if x.value_symbols is not None))
            return np.broadcast_to(np.where(mask, UNNAMED, STATIC), y.shape)
        entries = definition.inputs_for(len(inputs))
        main = next((entry for entry in entries if entry.reaches_kernel), None)
        pairs = [(x, entry == main) for x, entry in zip(inputs, entries, strict=False) if x]
        copies = all(x.operand.dtype in _SIZE_TYPES if moves else not x.varies for x, moves in pairs)
        if flow == "moved" and copies and y.dtype in _SIZE_TYPES:
            # The kernel moves the symbols as it would the values.
            operands = [replace(x.operand, read=partial(_as_values, x)) if moves else x.operand for x, moves in pairs]
            return Folder(definition, prepared, operands)(index)
    return np.broadcast_to(UNNAMED, y.shape)


def _as_values(x: Symbolic) -> Array:
    return np.full(x.operand.shape, STATIC if x.value_symbols is None else x.value_symbols, x.operand.dtype.numpy)
