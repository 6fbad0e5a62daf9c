"""Cuts part of a model's main graph out as a model of its own."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import TypeAlias

from circletool.builder.copies import copy_model, drop_unused_tensors, forget_layout
from circletool.errors import InputError, warn
from circletool.ir import DType, Graph, Network, Operator, Tensor
from circletool.model import Model
from circletool.numerics.runtimes import MICRO
from circletool.runtime.machine import Machine, stored_shapes

TensorKey: TypeAlias = int | str | Tensor

_HANDLES = frozenset({"VAR_HANDLE", "HASHTABLE"})
_WEIGHT_DECODERS = frozenset({"DEQUANTIZE", "DENSIFY"})


def extract(
    model: Network,
    operators: Iterable[int] | None = None,
    *,
    inputs: Iterable[TensorKey] | None = None,
    outputs: Iterable[TensorKey] | None = None,
) -> Model:
    """The operators with these indices, or those that compute `outputs` from `inputs`, as a model that runs alone.

    Tensors are given by name or index, and default to the graph's own inputs and outputs. The result also has the
    operators that only prepare its constants, and its variables and the subgraphs that it calls, but nothing unused.
    """
    if (operators is None) == (inputs is None and outputs is None):
        raise InputError("say what to extract: either operators, or inputs and outputs")
    piece = copy_model(model)
    graph = piece.main
    cut = _Cut(piece)
    if operators is not None:
        cut.select(operators)
    else:
        starts, ends = (None if keys is None else _tensors(model.main, graph, keys) for keys in (inputs, outputs))
        cut.between(starts, graph.outputs if ends is None else ends)
    _keep_called_graphs(piece)
    for kept in piece.graphs:
        drop_unused_tensors(kept)
    forget_layout(piece)
    # These describe the inputs and outputs of the whole model.
    piece.signatures, piece.metadata, piece.archive = [], [], b""
    return piece


def _tensors(original: Graph, copy: Graph, keys: Iterable[TensorKey]) -> list[Tensor]:
    indices, found = original.indices(), []
    for key in [keys] if isinstance(keys, str | int | Tensor) else keys:
        tensor = key if isinstance(key, Tensor) else original.tensor(key)
        if tensor not in indices:
            raise InputError(f"tensor {tensor.name!r} is not in the model's main graph")
        found.append(copy.tensors[indices[tensor]])
    return list(dict.fromkeys(found))


class _Cut:
    """Reduces the main graph of a copy."""

    def __init__(self, network: Network) -> None:
        self.network, self.graph = network, network.main
        self.writers = {y: operator for operator in self.graph.operators for y in operator.outputs if not y.is_variable}
        self.preparers: set[Operator] = set()
        """Operators that need nothing from a run, so any piece can take them along."""
        inference = Machine(network, MICRO).infer(self.graph, stored_shapes(self.graph))
        for bound in inference:
            operator = bound.operator
            fixed = bound.folded or operator.kind in _HANDLES | _WEIGHT_DECODERS
            if fixed and all(x.is_constant or self.writers.get(x) in self.preparers for x in operator.present_inputs):
                self.preparers.add(operator)
        # A file's inner shapes can be stale, which is harmless until one becomes an input's.
        self.shapes = {x: inference.operand(x).shape for x in self.writers if x not in inference.guessed}

    def select(self, indices: Iterable[int]) -> None:
        graph, chosen = self.graph, set[Operator]()
        for index in indices:
            if not isinstance(index, Integral) or not 0 <= index < len(graph.operators):
                raise InputError(f"there is no operator {index!r}: the graph has {len(graph.operators)}")
            chosen.add(graph.operators[index])
        if not chosen:
            raise InputError("no operator is chosen")
        ordered = [operator for operator in graph.operators if operator in chosen]
        read = dict.fromkeys(x for operator in ordered for x in operator.present_inputs)
        wanted = {*graph.outputs, *(x for op in graph.operators if op not in chosen for x in op.present_inputs)}
        written = [x for operator in ordered for x in operator.outputs if x in self.writers]
        inputs = [x for x in read if self.writers.get(x) not in chosen and not self._stands_alone(x)]
        outputs = [x for x in written if x not in read or (x in wanted and self.writers[x] not in self.preparers)]
        outputs = [x for x in outputs if x.dtype is not DType.RESOURCE]
        kept, _ = self._sources(list(read), set(inputs))
        state = {name for operator in chosen for name in self._state(operator)}
        for index, operator in enumerate(graph.operators):
            if operator not in chosen and self._updates(operator, state):
                warn(f"operator {index} ({operator.kind}) is left out, but updates state that the piece uses")
        self._keep(chosen | kept, _ordered_as(graph.inputs, inputs), _ordered_as(graph.outputs, outputs))

    def between(self, inputs: list[Tensor] | None, outputs: list[Tensor]) -> None:
        if not outputs:
            raise InputError("no output is chosen")
        stops = set(self.graph.inputs if inputs is None else inputs)
        kept, missing = self._sources(outputs, stops)
        if missing:
            names = ", ".join(repr(tensor.name) for tensor in self.graph.tensors if tensor in missing)
            raise InputError(f"the outputs also depend on {names}; add what they need to the inputs")
        kept |= self._state_writers(kept, stops)
        used = {*outputs, *(x for operator in kept for x in operator.present_inputs)}
        for tensor in inputs or ():
            if tensor not in used:
                raise InputError(f"the outputs do not depend on {tensor.name!r}")
            if self.writers.get(tensor) in kept:
                raise InputError(f"{tensor.name!r} cannot be an input: the outputs need the operator that writes it")
        self._keep(kept, [x for x in (self.graph.inputs if inputs is None else inputs) if x in used], outputs)

    def _stands_alone(self, tensor: Tensor) -> bool:
        if tensor in self.writers:
            return self.writers[tensor] in self.preparers
        stored = tensor.data is not None or tensor.is_variable or not tensor.type.size
        return stored and tensor not in self.graph.inputs

    def _sources(self, tensors: Sequence[Tensor], stops: set[Tensor]) -> tuple[set[Operator], set[Tensor]]:
        """The operators that compute `tensors` from `stops`, and the tensors that they lack."""
        operators, missing, pending = set(), set(), list(tensors)
        while pending:
            if (tensor := pending.pop()) in stops:
                continue
            if (writer := self.writers.get(tensor)) is None:
                missing |= set() if self._stands_alone(tensor) else {tensor}
            elif writer not in operators:
                operators.add(writer)
                pending += writer.present_inputs
        return operators, missing

    def _state_writers(self, kept: set[Operator], stops: set[Tensor]) -> set[Operator]:
        """What updates the state that `kept` reads, though no output depends on it within one run."""
        found: set[Operator] = set()
        while True:
            state = {name for operator in kept | found for name in self._state(operator)}
            writers = (op for op in self.graph.operators if op not in found and self._updates(op, state))
            if (writer := next(writers, None)) is None:
                return found
            sources, missing = self._sources(writer.present_inputs, stops)
            if missing:
                place = f"operator {self.graph.operators.index(writer)} ({writer.kind})"
                name = min(tensor.name for tensor in missing)
                raise InputError(f"the outputs read state that {place} updates from {name!r}; add it to the inputs")
            found |= {writer, *sources}

    def _state(self, operator: Operator) -> set[object]:
        """Something that names each variable or table that the operator touches, itself or in the graphs it calls."""
        inner = [op for graph in self._called(operator) for op in graph.operators]
        handles = [self.writers.get(x) for x in operator.present_inputs if x.dtype is DType.RESOURCE]
        handles += [op for op in inner if op.kind in _HANDLES]
        variables = (x for op in (operator, *inner) for x in (*op.present_inputs, *op.outputs) if x.is_variable)
        return {*(str(handle.options) for handle in handles if handle), *variables}

    def _updates(self, operator: Operator, state: set[object]) -> bool:
        """CALL_ONCE does not count: every piece that has state takes it along."""
        inner = (op for graph in self._called(operator) for op in graph.operators)
        writes = any(all(y.is_variable for y in op.outputs) for op in (operator, *inner))
        return writes and operator.kind != "CALL_ONCE" and not state.isdisjoint(self._state(operator))

    def _called(self, operator: Operator) -> list[Graph]:
        callees = filter(None, map(self.network.graph, operator.callees))
        return [graph for callee in callees for graph in self.network.reachable(callee)]

    def _keep(self, operators: set[Operator], inputs: list[Tensor], outputs: list[Tensor]) -> None:
        graph = self.graph
        tensors = [
            *(x for operator in operators for x in operator.present_inputs),
            *(x for operator in operators for called in self._called(operator) for x in called.tensors),
        ]
        if any(tensor.dtype is DType.RESOURCE for tensor in tensors):
            operators |= {operator for operator in graph.operators if operator.kind == "CALL_ONCE"}
        graph.operators = [operator for operator in graph.operators if operator in operators]
        graph.inputs, graph.outputs = inputs, outputs
        for tensor in inputs:
            tensor.data, tensor.sparsity = None, None
        for tensor, shape in self.shapes.items():
            if shape != tensor.shape:
                tensor.shape = shape
                if len(tensor.shape_signature or ()) != len(shape) or not tensor.free_axes:
                    tensor.shape_signature = None


def _ordered_as(first: Sequence[Tensor], tensors: Sequence[Tensor]) -> list[Tensor]:
    """Those that the whole graph has too come first, in its order."""
    return list(dict.fromkeys([*(tensor for tensor in first if tensor in tensors), *tensors]))


def _keep_called_graphs(network: Network) -> None:
    called = network.reachable(network.main)
    numbers = {old: new for new, old in enumerate(i for i, graph in enumerate(network.graphs) if graph in called)}
    network.graphs = [network.graphs[old] for old in numbers]
    for operator in (operator for graph in network.graphs for operator in graph.operators):
        for name, value in operator.options.items():
            if name.endswith("subgraph_index"):
                operator.options[name] = numbers.get(value, -1)
            elif name == "branch_subgraph_indices" and value:
                operator.options[name] = tuple(numbers.get(index, -1) for index in value)
