"""Infers again what lies downstream of an edit."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from circletool.builder.results import Result, Results, ShapeNeededError
from circletool.builder.versions import operator_version
from circletool.errors import CircletoolError, UnsupportedError, located
from circletool.ir import Graph, Network, Operator, Shape, Tensor
from circletool.limits import limits
from circletool.ops.context import Declared

_STATED_SHAPES = {"RESHAPE": (0, 1), "SLICE": (0, 2), "TRANSPOSE_CONV": (2, 0), "CONV_3D_TRANSPOSE": (2, 0)}
"""Where these have their data, and the constant that spells their result's shape."""


def signature_of(tensor: Tensor) -> Shape:
    return tensor.shape_signature or tensor.shape


class Propagation:
    def __init__(self, network: Network, results: Results, graph: Graph, depth: int = 0) -> None:
        limits.check("subgraph_depth", depth, "depth of subgraph calls")
        self.network, self.results, self.graph, self.depth = network, results, graph, depth
        self.before: dict[Tensor, Shape] = {}
        """The tensors that the edit reaches, with the shapes that their readers were made for."""
        self._swapped: dict[Operator, dict[Tensor, Shape]] = {}

    def swap(self, readers: Iterable[Operator], old: Tensor, new: Tensor) -> None:
        """These operators were made for `old`, and now read `new`."""
        for reader in readers:
            self._swapped.setdefault(reader, {})[new] = signature_of(old)

    def reshape(self, tensor: Tensor, shape: Shape) -> None:
        self.before[tensor] = signature_of(tensor)
        self.results.assign(tensor, Result.stated(tensor.dtype, shape, tensor.quantization))

    def run(self, edited: Collection[Operator] = ()) -> None:
        for index, operator in enumerate(self.graph.operators):
            before = {x: self.before[x] for x in operator.present_inputs if x in self.before}
            before |= self._swapped.get(operator, {})
            if before or operator in edited:
                with located(self.network.place(self.graph, f"operator {index} ({operator})")):
                    self._follow(operator, before)
            elif operator.kind in self.results.definitions:
                # It stays as it is, but an operator further on may need the shape that it computes.
                with suppress(CircletoolError):
                    for tensor, result in zip(operator.outputs, self._infer(operator), strict=False):
                        self.results.note(tensor, result)

    def _infer(self, operator: Operator) -> list[Result]:
        return self.results.infer(operator, [Declared(y.dtype, None, y.quantization) for y in operator.outputs])

    def _follow(self, operator: Operator, before: Mapping[Tensor, Shape]) -> None:
        reshaped = {x for x, shape in before.items() if shape != signature_of(x)}
        if operator.kind not in self.results.definitions:
            if reshaped:
                raise UnsupportedError("circletool has no definition of it, so cannot tell its results' new shapes")
            return
        self._follow_batch(operator, before)
        self._follow_into_callees(operator, reshaped)
        try:
            results = self._infer(operator)
        except ShapeNeededError:
            return
        if len(results) != len(operator.outputs):
            raise UnsupportedError(f"it would have {len(results)} results in place of {len(operator.outputs)}")
        for tensor, result in zip(operator.outputs, results, strict=True):
            if not tensor.is_variable:
                self.before[tensor] = signature_of(tensor)
                self.results.assign(tensor, result)
        if self.network.format != "tosa":
            operator.version = max(operator.version, operator_version(operator))

    def _follow_batch(self, operator: Operator, shapes: Mapping[Tensor, Shape]) -> None:
        """Converters write the batch size into such constants as a plain number."""
        if operator.kind not in _STATED_SHAPES:
            return
        position = _STATED_SHAPES[operator.kind][1]
        data, stated = (next(iter(operator.inputs[at:]), None) for at in _STATED_SHAPES[operator.kind])
        if not (data and data.shape and (before := shapes.get(data))):
            return
        batch = signature_of(data)[0]
        if batch == before[0]:
            return
        if batch < 0 and "CONV" in operator.kind and stated and stated.is_constant:
            raise UnsupportedError("its output_shape is a constant, so the batch size cannot be free")

        def followed(sizes: list[int]) -> list[int]:
            fits = sizes[:1] == [before[0]] and (batch >= 0 or operator.kind == "SLICE" or -1 not in sizes[1:])
            return [batch, *sizes[1:]] if fits else sizes

        if stated and stated.is_constant and len(stated.shape) == 1:
            values = stated.values().copy()
            values[:] = followed(values.tolist())
            operator.inputs[position] = renewed = Tensor.constant(stated.name, values, stated.dtype)
            self.graph.tensors.append(renewed)
        if operator.options.get("new_shape"):
            operator.options["new_shape"] = tuple(followed(list(operator.options["new_shape"])))

    def _follow_into_callees(self, operator: Operator, reshaped: Collection[Tensor]) -> None:
        for callee in filter(None, map(self.network.graph, operator.callees)):
            inner = Propagation(self.network, self.results, callee, self.depth + 1)
            for parameter, argument in zip(callee.inputs[::-1], operator.present_inputs[::-1], strict=False):
                shape = signature_of(argument)
                if argument in reshaped and shape != signature_of(parameter):
                    # What a loop lets grow stays free.
                    free = parameter.free_axes if len(shape) == len(parameter.shape) else ()
                    inner.reshape(parameter, tuple(-1 if axis in free else size for axis, size in enumerate(shape)))
            if inner.before:
                inner.run()
                self.results.forget_subgraphs()
