"""Moves transposes across the operators between them, so that they cancel.

Converters from PyTorch and ONNX put each convolution between two transposes, and leave batch normalization, activations
and residual additions in the channels-first order. Those operators work in any order of the axes.
"""

from dataclasses import replace

import numpy as np

from circletool.ir import DType, Operator, Tensor
from circletool.transforms.optimize.activations import RANGES
from circletool.transforms.optimize.layers import LAYERS
from circletool.transforms.optimize.movement import RESHAPES, fusable_producer, keeps_elements_in_order, permutation
from circletool.transforms.optimize.operators import data_of, has_one_scale, integers, new_operator, same_encoding
from circletool.transforms.optimize.removal import PADS, REDUCTIONS
from circletool.transforms.optimize.rewriter import Rewriter

_ELEMENTWISE = (
    *RANGES,
    *("ABS", "ELU", "EXP", "GELU", "HARD_SWISH", "LEAKY_RELU", "LOG", "LOGISTIC", "NEG", "RSQRT", "SQRT", "SQUARE"),
    *("ADD", "DIV", "MAXIMUM", "MINIMUM", "MUL", "POW", "PRELU", "SQUARED_DIFFERENCE", "SUB", "TANH"),
)
_AXES = {"SPLIT": (0,), "SPLIT_V": (2,)} | dict.fromkeys(REDUCTIONS, (1,))
"""The positions of the inputs that name axes."""
_PER_AXIS = {"SLICE": (1, 2)} | dict.fromkeys(PADS, (1,))
"""The positions of the inputs that have an entry for each axis."""


def move_transposes(graph: Rewriter, operator: Operator) -> bool:
    """Compute what follows a TRANSPOSE in the earlier order of axes, if that saves one or frees a layer for fusion."""
    if operator.kind != "TRANSPOSE" or not (order := permutation(graph, operator)) or order == sorted(order):
        return False
    region = _Region(graph, order)
    if not region.transposed_from(operator.outputs[0]) or graph.source(data_of(operator), "TRANSPOSE"):
        return False
    region.grow(operator.outputs[0])
    return bool(region.operators) and region.move(bool(fusable_producer(graph, data_of(operator), *LAYERS)))


class _Region:
    """Connected operators whose tensors could all have their axes as they are before a TRANSPOSE by `order`."""

    def __init__(self, graph: Rewriter, order: list[int]) -> None:
        self.graph, self.order, self.inverse = graph, order, np.argsort(order).tolist()
        self.operators: set[Operator] = set()
        self.moved: dict[Tensor, Tensor] = {}
        """Each tensor's values with the axes in the earlier order."""
        self.added: list[Operator] = []
        self.removed: list[Operator] = []
        self.has_cycle = False
        """A TRANSPOSE leads from the region back into it, so its tensors have no common order."""

    def grow(self, start: Tensor) -> None:
        graph, pending, seen = self.graph, [start], {start}
        while pending:
            tensor = pending.pop()
            for operator in filter(None, (graph.producer(tensor), *graph.consumers(tensor))):
                if (key := (operator, *self.order)) in graph.tried_layouts or not self._is_movable(operator):
                    continue
                if tensor in (joined := {*self._varying(operator), *self._results(operator)}):
                    graph.tried_layouts.add(key)
                    self.operators.add(operator)
                    pending += joined - seen
                    seen |= joined

    def move(self, follows_layer: bool) -> bool:
        graph, operators = self.graph, self.graph.in_order(self.operators)
        results = dict.fromkeys(y for operator in operators for y in self._results(operator))
        self.moved = {y: self._with_earlier_axes(y) for y in results}
        before = {operator: self._entries(operator) for operator in operators}
        # Only a move towards the outputs may leave the count as it is, so that none can be undone by another.
        may_tie = follows_layer and not self.added
        after = {operator: self._exits(operator) for operator in operators}
        if len(self.added) >= len(self.removed) + may_tie or self.has_cycle:
            return False
        copies = {operator: self._copy(operator) for operator in operators}
        if graph.adds_fault([*operators, *self.removed], [*copies.values(), *self.added]):
            return False
        for old, new in self.moved.items():
            graph.inherit(old, new)
        for operator in operators:
            for new_step in (*before[operator], copies[operator], *after[operator]):
                graph.insert(new_step, operator)
            graph.erase(operator)
        for transpose in self.removed:
            if data_of(transpose) in results:
                graph.bypass(transpose, self.moved[data_of(transpose)])
        transposes = [step for steps in (*before.values(), *after.values()) for step in steps]
        graph.tried_layouts.update((copy, *order) for copy in copies.values() for order in (self.order, self.inverse))
        graph.erase_dead([*self.removed, *transposes])
        graph.pending += reversed(graph.in_order(step for step in (*copies.values(), *transposes) if step in graph))
        return True

    def transposed_from(self, tensor: Tensor) -> Operator | None:
        transpose = self.graph.source(tensor, "TRANSPOSE")
        return transpose if transpose and self._transposes(transpose, self.order) else None

    def _transposes(self, operator: Operator, order: list[int]) -> bool:
        if operator.kind != "TRANSPOSE" or permutation(self.graph, operator) != order:
            return False
        return same_encoding(data_of(operator), *operator.outputs) and has_one_scale(operator.outputs[0])

    def _is_movable(self, operator: Operator) -> bool:
        graph, kind = self.graph, operator.kind
        if kind not in (*_ELEMENTWISE, "CONCATENATION", *_AXES, *_PER_AXIS) or not graph.is_plain(operator):
            return False
        if not all(map(has_one_scale, (*operator.present_inputs, *operator.outputs))):
            return False
        parameters = [operator.present_inputs[position] for position in (_AXES | _PER_AXIS).get(kind, ())]
        if not all(map(graph.is_fixed, parameters)):
            return False
        if any(len(graph.sizes(x) or ()) != len(self.order) for x in self._varying(operator)):
            return False
        if any(len(x.shape) > len(self.order) for x in self._operands(operator)):
            return False
        if not all(map(graph.may_copy, self._constants(operator))):
            return False
        if kind not in REDUCTIONS:
            return True
        # The order of a sum's terms changes, and the runtimes choose a quantized kernel by the axes.
        y, reduced = operator.outputs[0], parameters[0].values().reshape(-1) % len(self.order)
        kept = [earlier for axis, earlier in enumerate(self.order) if axis not in reduced]
        is_exact = y.dtype is DType.FLOAT32 and y not in graph.rounding_sensitive
        return is_exact and (operator.options["keep_dims"] or kept == sorted(kept))

    def _operands(self, operator: Operator) -> list[Tensor]:
        return operator.present_inputs if operator.kind in (*_ELEMENTWISE, "CONCATENATION") else [data_of(operator)]

    def _varying(self, operator: Operator) -> list[Tensor]:
        return [x for x in self._operands(operator) if not self.graph.is_fixed(x)]

    def _constants(self, operator: Operator) -> list[Tensor]:
        """Those whose axes must move too. A single value is the same in any order."""
        return [x for x in self._operands(operator) if self.graph.is_fixed(x) and x.type.size != 1]

    def _results(self, operator: Operator) -> list[Tensor]:
        """The outputs whose axes move."""
        return [] if operator.kind in REDUCTIONS and not operator.options["keep_dims"] else operator.outputs

    def _entries(self, operator: Operator) -> list[Operator]:
        """The transposes that it needs for the operands that come from outside the region."""
        graph, entries = self.graph, []
        for x in self._varying(operator):
            if x in self.moved:
                continue
            if transpose := self.transposed_from(x):
                self.moved[x] = data_of(transpose)
                self.has_cycle |= graph.producer(data_of(transpose)) in self.operators
                self.removed += [] if graph.is_output(x) or self._outside_consumers(x) else [transpose]
                continue
            self.moved[x] = self._with_earlier_axes(x)
            entries.append(entry := _transpose(x, self.moved[x], self.inverse))
            is_reshape = (sizes := graph.new_shape(x)) and keeps_elements_in_order(self.order, sizes)
            is_absorbed = is_reshape and graph.exclusive_source(x, *RESHAPES)
            self.added += [] if is_absorbed else [entry]
        return entries

    def _exits(self, operator: Operator) -> list[Operator]:
        """The transposes that give its outputs back to the rest of the graph."""
        exits = []
        for y in self._results(operator):
            outside = self._outside_consumers(y)
            inverses = [each for each in outside if self._transposes(each, self.inverse)]
            # Each output of the graph must stay a tensor of its own.
            cancelled = [each for each in inverses if not self.graph.is_output(each.outputs[0])] or inverses[:1]
            self.removed += cancelled
            exits.append(_transpose(self.moved[y], y, self.order))
            self.added += exits[-1:] if self.graph.is_output(y) or cancelled != outside else []
        return exits

    def _outside_consumers(self, tensor: Tensor) -> list[Operator]:
        return [operator for operator in self.graph.consumers(tensor) if operator not in self.operators]

    def _with_earlier_axes(self, x: Tensor) -> Tensor:
        moved = Tensor(f"{x.name}/transposed", x.dtype, tuple(x.shape[axis] for axis in self.inverse), x.quantization)
        moved.shape_signature = x.shape_signature and tuple(x.shape_signature[axis] for axis in self.inverse)
        return moved

    def _copy(self, operator: Operator) -> Operator:
        order, constants = np.array(self.order), self._constants(operator)

        def moved_input(position: int, x: Tensor) -> Tensor:
            if position in _AXES.get(operator.kind, ()):
                return integers(x, "transposed", order[x.values()])
            if position in _PER_AXIS.get(operator.kind, ()):
                values = x.values()[self.inverse]
            elif x in constants:
                values = x.values().reshape((1,) * (order.size - len(x.shape)) + x.shape).transpose(self.inverse)
            else:
                return self.moved.get(x, x)
            return Tensor.constant(f"{x.name}/transposed", values, x.dtype, x.quantization)

        axis = {"axis": self.order[operator.options["axis"]]} if operator.kind == "CONCATENATION" else {}
        inputs = [x and moved_input(position, x) for position, x in enumerate(operator.inputs)]
        outputs = [self.moved.get(y, y) for y in operator.outputs]
        return replace(operator, inputs=inputs, outputs=outputs, options=operator.options | axis)


def _transpose(x: Tensor, y: Tensor, order: list[int]) -> Operator:
    return new_operator("TRANSPOSE", [x, integers(y, "perm", order)], [y])
