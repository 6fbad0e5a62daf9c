"""Infers types again downstream of an edit, and stops where they no longer change."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from heapq import heappop, heappush

from circletool.builder.results import Result, Results, ShapeNeededError
from circletool.errors import CircletoolError, UnsupportedError, located
from circletool.ir import Graph, Network, Operator, Shape, Tensor
from circletool.ir.edits import GraphIndex, UndoLog
from circletool.limits import limits
from circletool.ops.context import Declared
from circletool.ops.definition import CIRCLE
from circletool.ops.versions import operator_version

_STATED_SHAPES = {"RESHAPE": 1, "SLICE": 2, "TRANSPOSE_CONV": 0, "CONV_3D_TRANSPOSE": 0}
"""The position of the constant that gives the output's shape."""

OldShapes = Mapping[Tensor, Shape]
"""For each input of an operator that an edit has changed, the shape signature that the operator was made for."""


def signature_of(tensor: Tensor) -> Shape:
    return tensor.shape_signature or tensor.shape


class Propagation:
    """Holds a use index of each graph that edits reach. Every change that it makes is recorded in `undo`."""

    def __init__(self, network: Network, results: Results) -> None:
        self.network, self.results, self.undo = network, results, UndoLog()
        self._indexes: dict[Graph, GraphIndex] = {}
        self._inferred: dict[Tensor, Result] = {}

    def index(self, graph: Graph) -> GraphIndex:
        """The graph's index, with any operators that were added since the last call."""
        if graph in self._indexes:
            added = self._indexes[graph].refresh()
        else:
            self._indexes[graph], added = GraphIndex(self.network, graph, self.undo), graph.operators
        # These stay as they are, but an operator further on may need a shape that they compute.
        for operator in added:
            if operator.kind in self.results.definitions:
                with suppress(CircletoolError):
                    for tensor, result in zip(operator.outputs, self._infer(operator), strict=False):
                        if result.type.shape == tensor.shape:
                            self._remember(tensor, result)
        return self._indexes[graph]

    def place(self, graph: Graph, operator: Operator) -> str:
        return self.network.place(graph, f"operator {self.index(graph).position(operator)} ({operator})")

    def reshape(self, graph: Graph, shapes: Mapping[Tensor, Shape], depth: int = 0) -> None:
        """Give inputs of the graph new shape signatures."""
        index = self.index(graph)
        affected: defaultdict[Operator, dict[Tensor, Shape]] = defaultdict(dict)
        for tensor, shape in shapes.items():
            for consumer in index.consumers(tensor):
                affected[consumer][tensor] = signature_of(tensor)
            self._assign(tensor, Result.stated(tensor.dtype, shape, tensor.quantization))
        self.run(graph, affected, depth)

    def run(self, graph: Graph, affected: Mapping[Operator, OldShapes], depth: int = 0) -> None:
        """Infer these operators again, and in turn the consumers of each output that changes."""
        limits.check("subgraph_depth", depth, "depth of subgraph calls")
        index, pending = self.index(graph), dict(affected)
        positions = sorted(map(index.position, pending))
        while positions:
            operator = graph.operators[position := heappop(positions)]
            with located(self.place(graph, operator)):
                changed = self._update(index, operator, pending.pop(operator), depth)
            for tensor, shape in changed.items():
                for consumer in index.consumers(tensor):
                    if (later := index.position(consumer)) > position:
                        if consumer not in pending:
                            heappush(positions, later)
                        pending[consumer] = {tensor: shape, **pending.get(consumer, {})}

    def _infer(self, operator: Operator) -> list[Result]:
        return self.results.infer(operator, [Declared(y.dtype, None, y.quantization) for y in operator.outputs])

    def _remember(self, tensor: Tensor, result: Result) -> None:
        self._inferred[tensor] = result
        self.results.note(tensor, result)

    def _assign(self, tensor: Tensor, result: Result) -> bool:
        """Returns whether the tensor's consumers could infer something else now."""
        old, declared = self._inferred.get(tensor), (tensor.type, signature_of(tensor))
        self.undo.on_failure(self._remember, tensor, old or Result(tensor.type))
        self.undo.save(tensor, "dtype", "shape", "shape_signature", "quantization")
        self._inferred[tensor] = result
        self.results.assign(tensor, result)
        return declared != (result.type, result.signature) or not (old and old.is_interchangeable(result))

    def _update(self, index: GraphIndex, operator: Operator, before: OldShapes, depth: int) -> OldShapes:
        """Infer one operator again. Returns the outputs that changed, with their old shape signatures."""
        reshaped = {x for x, shape in before.items() if shape != signature_of(x)}
        if operator.kind not in self.results.definitions:
            if reshaped:
                raise UnsupportedError("circletool has no definition of it, so cannot infer its outputs' new shapes")
            return {}
        self.undo.save(operator, "options", "version")
        self._update_batch_size(index, operator, before)
        self._update_callees(operator, reshaped, depth)
        try:
            results = self._infer(operator)
        except ShapeNeededError:
            return {}
        if len(results) != len(operator.outputs):
            raise UnsupportedError(f"it would have {len(results)} outputs in place of {len(operator.outputs)}")
        changed = {}
        for tensor, result in zip(operator.outputs, results, strict=True):
            shape = signature_of(tensor)
            if not tensor.is_variable and self._assign(tensor, result):
                changed[tensor] = shape
        if self.network.format != "tosa":
            operator.version = max(operator.version, operator_version(operator))
        return changed

    def _update_batch_size(self, index: GraphIndex, operator: Operator, shapes: OldShapes) -> None:
        """Converters write the batch size into shape constants as a plain number."""
        if operator.kind not in _STATED_SHAPES:
            return
        position = _STATED_SHAPES[operator.kind]
        data, stated = CIRCLE.input(operator, "data"), next(iter(operator.inputs[position:]), None)
        if not (data and data.shape and (before := shapes.get(data))):
            return
        batch = signature_of(data)[0]
        if batch == before[0]:
            return
        if batch < 0 and "CONV" in operator.kind and stated and stated.is_constant:
            raise UnsupportedError("its output_shape is a constant, so the batch size cannot be dynamic")

        def with_new_batch(sizes: list[int]) -> list[int]:
            # RESHAPE infers a -1, which may be a multiple of the batch size, as in [batch * time, features].
            if operator.kind == "RESHAPE" and sizes[:1] == [-1]:
                return sizes
            fits = sizes[:1] == [before[0]] and (batch >= 0 or operator.kind == "SLICE" or -1 not in sizes[1:])
            return [batch, *sizes[1:]] if fits else sizes

        if stated and stated.is_constant and len(stated.shape) == 1:
            values = stated.values().copy()
            values[:] = with_new_batch(values.tolist())
            inputs = list(operator.inputs)
            inputs[position] = Tensor.constant(stated.name, values, stated.dtype)
            index.set_inputs(operator, inputs)
        if operator.options.get("new_shape"):
            new_shape = tuple(with_new_batch(list(operator.options["new_shape"])))
            operator.options = operator.options | {"new_shape": new_shape}

    def _update_callees(self, operator: Operator, reshaped: Collection[Tensor], depth: int) -> None:
        for callee in filter(None, map(self.network.graph, operator.callees)):
            shapes = {}
            for parameter, argument in zip(callee.inputs[::-1], operator.present_inputs[::-1], strict=False):
                shape = signature_of(argument)
                if argument in reshaped and shape != signature_of(parameter):
                    # A dimension that a loop lets grow stays dynamic.
                    dynamic = parameter.dynamic_axes if len(shape) == len(parameter.shape) else ()
                    shapes[parameter] = tuple(-1 if axis in dynamic else size for axis, size in enumerate(shape))
            if shapes:
                self.undo.on_failure(self.results.forget_subgraphs)
                self.reshape(callee, shapes, depth + 1)
                self.results.forget_subgraphs()
