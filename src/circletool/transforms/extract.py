"""Cuts part of a model's main graph out as a model of its own."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import inf
from numbers import Integral
from typing import Generic, TypeAlias

from circletool.errors import InputError, warn
from circletool.formats.circle.stale import drop_whole_model_metadata
from circletool.inference.structure import uninterpreted_field_findings
from circletool.ir import DType, Graph, Operator, Tensor
from circletool.ir.copying import AnyNetwork, copy_network
from circletool.ir.edits import GraphIndex, drop_unused_tensors, keep_called_graphs
from circletool.ir.graph import require_network
from circletool.numerics.runtimes import MICRO
from circletool.runtime.machine import Machine, stored_shapes

TensorKey: TypeAlias = int | str | Tensor

_HANDLES = frozenset({"VAR_HANDLE", "HASHTABLE"})
_WEIGHT_DECODERS = frozenset({"DEQUANTIZE", "DENSIFY"})


def extract(
    model: AnyNetwork,
    operators: Iterable[int] | None = None,
    *,
    inputs: Iterable[TensorKey] | None = None,
    outputs: Iterable[TensorKey] | None = None,
) -> AnyNetwork:
    """The operators with these indices, or those that compute `outputs` from `inputs`, as a model that runs alone.

    Tensors are given by name or index, and default to the graph's own inputs and outputs. The result also has the
    operators that only compute its constants, and its variables and the subgraphs that it calls, but nothing unused.
    """
    if (operators is None) == (inputs is None and outputs is None):
        raise InputError("say what to extract: either operators, or inputs and outputs")
    extractor = Extractor(model)
    return extractor.between(inputs, outputs) if operators is None else extractor.operators(operators)


class Extractor(Generic[AnyNetwork]):
    """Analyses a model once, after which a cut takes time in proportion to its size. The model must not change."""

    def __init__(self, network: AnyNetwork) -> None:
        require_network(network)
        self._network, self._graph = network, network.main
        graph, self._index = network.main, GraphIndex(network, network.main)
        self.tensor_indices = _positions([*graph.tensors, *graph.used_tensors()])
        self._input_positions, self._output_positions = _positions(graph.inputs), _positions(graph.outputs)
        self._initializers = {operator for operator in graph.operators if operator.kind == "CALL_ONCE"}
        self._state_writers: defaultdict[object, set[Operator]] = defaultdict(set)
        """CALL_ONCE does not count, because every piece that has state includes it."""
        for operator in graph.operators:
            if operator not in self._initializers and self._index.writes_state(operator):
                for name in self._state([operator]):
                    self._state_writers[name].add(operator)
        self._constant_operators: set[Operator] = set()
        """Operators that need no input data, so that any piece can include them."""
        inference = Machine(network, MICRO).infer(graph, stored_shapes(graph))
        for bound in inference:
            operator = bound.operator
            fixed = bound.folded or operator.kind in _HANDLES | _WEIGHT_DECODERS
            if fixed and all(x.is_constant or self._is_folded(x) for x in operator.present_inputs):
                self._constant_operators.add(operator)
        # A file's intermediate shapes can be stale, which is harmless until one becomes an input's.
        computed = (y for operator in graph.operators for y in operator.outputs if not y.is_variable)
        self._shapes = {y: inference.operand(y).shape for y in computed if y not in inference.guessed}
        if any(uninterpreted_field_findings(network, graph)):
            self._shapes = {}

    def operators(self, indices: Iterable[int]) -> AnyNetwork:
        """The piece that has the operators with these indices."""
        graph, index, chosen = self._graph, self._index, set[Operator]()
        for number in indices:
            if not isinstance(number, Integral) or not 0 <= number < len(graph.operators):
                raise InputError(f"there is no operator {number!r}: the graph has {len(graph.operators)}")
            chosen.add(graph.operators[number])
        if not chosen:
            raise InputError("no operator is chosen")
        ordered = index.in_order(chosen)
        uses = Counter(x for operator in ordered for x in dict.fromkeys(operator.present_inputs))
        inputs = [x for x in uses if index.producer(x) not in chosen and not self._needs_no_input(x)]
        written = [y for op in ordered for y in op.outputs if not y.is_variable and y.dtype is not DType.RESOURCE]
        outputs = [y for y in written if not uses[y] or (index.use_count(y) > uses[y] and not self._is_folded(y))]
        kept, _ = self._sources(list(uses), set(inputs))
        for operator in index.in_order(self._writers_of_state(chosen) - chosen):
            warn(f"{self._describe(operator)} is left out, but updates state that the piece uses")
        inputs, outputs = _ordered_as(self._input_positions, inputs), _ordered_as(self._output_positions, outputs)
        return self._piece(chosen | kept, inputs, outputs)

    def between(self, inputs: Iterable[TensorKey] | None, outputs: Iterable[TensorKey] | None) -> AnyNetwork:
        """The piece that computes `outputs` from `inputs`. None stands for the graph's own."""
        starts = self._graph.inputs if inputs is None else self._tensors(inputs)
        ends = self._graph.outputs if outputs is None else self._tensors(outputs)
        if not ends:
            raise InputError("no output is chosen")
        kept, missing = self._sources(ends, stops := set(starts))
        if missing:
            names = ", ".join(repr(tensor.name) for tensor in sorted(missing, key=self.tensor_indices.__getitem__))
            raise InputError(f"the outputs also depend on {names}; add what they need to the inputs")
        kept = self._with_state_writers(kept, stops)
        used = {*ends, *(x for operator in kept for x in operator.present_inputs)}
        for tensor in () if inputs is None else starts:
            if tensor not in used:
                raise InputError(f"the outputs do not depend on {tensor.name!r}")
            if self._index.producer(tensor) in kept:
                raise InputError(f"{tensor.name!r} cannot be an input: the outputs need the operator that writes it")
        return self._piece(kept, [x for x in starts if x in used], ends)

    def _tensors(self, keys: Iterable[TensorKey]) -> list[Tensor]:
        listed = [keys] if isinstance(keys, str | int | Tensor) else keys
        tensors = [key if isinstance(key, Tensor) else self._graph.tensor(key) for key in listed]
        if foreign := next((tensor for tensor in tensors if tensor not in self.tensor_indices), None):
            raise InputError(f"tensor {foreign.name!r} is not in the model's main graph")
        return list(dict.fromkeys(tensors))

    def _describe(self, operator: Operator) -> str:
        return f"operator {self._index.position(operator)} ({operator.kind})"

    def _is_folded(self, tensor: Tensor) -> bool:
        return self._index.producer(tensor) in self._constant_operators

    def _needs_no_input(self, tensor: Tensor) -> bool:
        if self._index.producer(tensor):
            return self._is_folded(tensor)
        stored = tensor.data is not None or tensor.is_variable or not tensor.type.size
        return stored and not self._index.is_input(tensor)

    def _sources(self, tensors: Sequence[Tensor], stops: set[Tensor]) -> tuple[set[Operator], set[Tensor]]:
        """The operators that compute `tensors` from `stops`, and the other inputs that they would need."""
        operators, missing, pending = set(), set(), list(tensors)
        while pending:
            if (tensor := pending.pop()) in stops:
                continue
            if (producer := self._index.producer(tensor)) is None:
                missing |= set() if self._needs_no_input(tensor) else {tensor}
            elif producer not in operators:
                operators.add(producer)
                pending += producer.present_inputs
        return operators, missing

    def _with_state_writers(self, kept: set[Operator], stops: set[Tensor]) -> set[Operator]:
        """Add what updates the state that `kept` reads, though no output depends on it within one run."""
        while writers := self._writers_of_state(kept) - kept:
            for writer in self._index.in_order(writers):
                sources, missing = self._sources(writer.present_inputs, stops)
                if missing:
                    place, name = self._describe(writer), min(tensor.name for tensor in missing)
                    raise InputError(f"the outputs read state that {place} updates from {name!r}; add it to the inputs")
                kept |= {writer, *sources}
        return kept

    def _writers_of_state(self, operators: Iterable[Operator]) -> set[Operator]:
        return {writer for name in self._state(operators) for writer in self._state_writers[name]}

    def _state(self, operators: Iterable[Operator]) -> set[object]:
        """A key for each variable or table that the operators access, themselves or in the graphs that they call."""
        keys: set[object] = set()
        for operator in operators:
            inner = [op for graph in self._index.called_graphs(operator) for op in graph.operators]
            handles = [self._index.producer(x) for x in operator.present_inputs if x.dtype is DType.RESOURCE]
            handles += [op for op in inner if op.kind in _HANDLES]
            keys.update(str(handle.options) for handle in handles if handle)
            keys.update(x for op in (operator, *inner) for x in (*op.present_inputs, *op.outputs) if x.is_variable)
        return keys

    def _piece(self, operators: set[Operator], inputs: list[Tensor], outputs: list[Tensor]) -> AnyNetwork:
        """Copy these operators and the graphs that they call, and nothing else."""
        accessed = [
            *(x for operator in operators for x in operator.present_inputs),
            *(x for operator in operators for called in self._index.called_graphs(operator) for x in called.tensors),
        ]
        if any(tensor.dtype is DType.RESOURCE for tensor in accessed):
            operators |= self._initializers
        main = replace(self._graph, operators=self._index.in_order(operators), inputs=inputs, outputs=outputs)
        main.tensors = sorted(set(main.used_tensors()), key=self.tensor_indices.__getitem__)
        view = replace(self._network, graphs=[main, *self._network.graphs[1:]], signatures=[])
        called = set(view.reachable(main))
        piece = copy_network(replace(view, graphs=[graph if graph in called else Graph() for graph in view.graphs]))
        keep_called_graphs(piece, piece.main)
        for tensor in piece.main.inputs:
            tensor.data, tensor.sparsity = None, None
        for original, tensor in zip(main.tensors, piece.main.tensors, strict=True):
            if (shape := self._shapes.get(original, tensor.shape)) != tensor.shape:
                tensor.shape = shape
                if len(tensor.shape_signature or ()) != len(shape) or not tensor.dynamic_axes:
                    tensor.shape_signature = None
        for graph in piece.graphs:
            drop_unused_tensors(graph)
        drop_whole_model_metadata(piece)
        return piece


def _positions(tensors: Sequence[Tensor]) -> dict[Tensor, int]:
    return {tensor: position for position, tensor in reversed(list(enumerate(tensors)))}


def _ordered_as(positions: Mapping[Tensor, int], tensors: Sequence[Tensor]) -> list[Tensor]:
    """Those that are inputs or outputs of the whole graph come first, in its order."""
    return sorted(dict.fromkeys(tensors), key=lambda tensor: positions.get(tensor, inf))
