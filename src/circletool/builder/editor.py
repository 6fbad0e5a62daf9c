"""Changes a model, with the shapes downstream following each change."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import fields, replace
from typing import Any, TypeAlias

from circletool.builder.assembly import DTypes, Quantizations, Shapes, Sizes, shape_of
from circletool.builder.builder import Builder
from circletool.builder.constants import Value
from circletool.builder.copies import copy_model, drop_unused_tensors, forget_layout
from circletool.builder.options import DERIVED, complete_options, custom_options
from circletool.builder.propagation import Propagation
from circletool.errors import CircletoolError, InputError, UnsupportedError, located
from circletool.inference.operators import options_of
from circletool.ir import Graph, Network, Operator, Signature, Tensor
from circletool.model import Model

OperatorKey: TypeAlias = int | Operator
TensorKey: TypeAlias = int | str | Tensor


class Editor(Builder):
    """A builder that starts from a copy of `model`, in its main graph or in `subgraph`. A failed edit changes nothing.

    An operator is named by its present index, or is one of `operators`; a tensor likewise, or by its name.
    """

    def __init__(self, model: Network, subgraph: int | str = 0) -> None:
        copied = copy_model(model)
        if (graph := copied.graph(subgraph)) is None:
            raise InputError(f"there is no subgraph {subgraph!r}; the model has {len(model.graphs)}")
        self._open(copied, graph)
        self._graph, self._first_outline = graph, self._outline()

    @property
    def operators(self) -> tuple[Operator, ...]:
        """In the order they run. Their `inputs` and `outputs` can be passed to any method of this editor."""
        return tuple(self._graph.operators)

    def tensor(self, key: TensorKey) -> Tensor:
        self._require_reachable([key])
        return key if isinstance(key, Tensor) else self._graph.tensor(key)

    def options(self, operator: OperatorKey) -> dict[str, Any]:
        """A copy of the operator's options, by their names in the schema."""
        found = self._operator(operator)
        definition = self._results.definitions.get(found.kind)
        return dict(options_of(found, definition) if definition else found.options)

    def set_options(self, operator: OperatorKey, /, **options: Any) -> None:
        """Change some of an operator's options."""
        found = self._operator(operator)
        definition = self._results.definitions.get(found.kind)
        with self._edit() as propagation:
            with located(self._place(found)):
                given, dtype = self.options(found) | options, found.outputs[0].dtype if found.outputs else None
                complete = complete_options(found.kind, self._model.format, definition, given, found.inputs, dtype)
                if not found.kind.startswith("CUSTOM:"):
                    found.options = complete
                elif definition:
                    found.custom_options = custom_options(complete)
                else:
                    raise UnsupportedError("circletool has no definition of it, so cannot read its present options")
            propagation.run([found])

    def set_input_shape(self, input: TensorKey, shape: Sizes) -> None:
        """Give a graph input another shape; None is a free axis. A number is the input's position among the inputs."""
        inputs = self._graph.inputs
        if isinstance(input, int) and not 0 <= input < len(inputs):
            raise InputError(f"there is no input {input}: the graph has {len(inputs)}")
        tensor = inputs[input] if isinstance(input, int) else self.tensor(input)
        if tensor not in inputs:
            raise InputError(f"{tensor.name!r} is not an input; those are {', '.join(repr(x.name) for x in inputs)}")
        with self._edit() as propagation:
            propagation.reshape(tensor, shape_of(shape))
            propagation.run()

    def clone(
        self,
        operator: OperatorKey,
        /,
        *inputs: Value | None,
        dtype: DTypes = None,
        quantization: Quantizations = None,
        shape: Shapes = None,
        **options: Any,
    ) -> list[Tensor]:
        """Add the same operator on other inputs, and give its outputs, whose types are inferred again.

        Give all of its inputs, or only those that are not constants. Keywords change its options.
        """
        found = self._operator(operator)
        varying = [position for position, x in enumerate(found.inputs) if x and not x.is_constant]
        if len(inputs) == len(varying):
            new = dict(zip(varying, inputs, strict=True))
            inputs = tuple(new.get(position, x) for position, x in enumerate(found.inputs))
        kept = {name: value for name, value in self.options(found).items() if name not in DERIVED.get(found.kind, ())}
        pairs = [(old, new) for old, new in zip(found.inputs, inputs, strict=False) if old and isinstance(new, Tensor)]
        # A result that had the type or the scale of an input takes the new input's; any other keeps its own.
        dtypes = {old.dtype: new.dtype for old, new in reversed(pairs) if not old.is_constant}
        scales = {old.quantization: new.quantization for old, new in reversed(pairs) if old.quantization}
        if dtype is None:
            dtype = [dtypes.get(y.dtype, y.dtype) for y in found.outputs[:1]] or None
        if quantization is None and all(dtypes.get(y.dtype, y.dtype) is y.dtype for y in found.outputs):
            quantization = [
                scales.get(y.quantization, y.quantization) if y.quantization else None for y in found.outputs
            ]
        outputs = self.operator(
            found.kind,
            *inputs,
            dtype=dtype,
            quantization=quantization or None,
            shape=shape,
            intermediates=[replace(tensor) for tensor in found.intermediates],
            **kept | options,
        )
        if found.custom_options and not options:
            self._graph.operators[-1].custom_options = found.custom_options
        return outputs

    def reroute(self, old: TensorKey, new: TensorKey) -> None:
        """Have what reads `old` read `new`, except the operators that compute `new`. This inserts them."""
        with self._edit() as propagation:
            self._reroute(self.tensor(old), self.tensor(new), propagation)
            propagation.run()

    def replace(self, operator: OperatorKey, *outputs: TensorKey) -> None:
        """Take an operator out, and put these tensors in place of its outputs."""
        found, tensors = self._operator(operator), [self.tensor(key) for key in outputs]
        with self._edit() as propagation:
            with located(self._place(found)):
                if len(tensors) != len(found.outputs):
                    raise InputError(
                        f"it has {len(found.outputs)} outputs, so needs as many tensors, not {len(tensors)}"
                    )
                if found in self._ancestors(tensors):
                    raise InputError("its replacement is computed from it; use reroute to insert operators after it")
                for old, new in zip(found.outputs, tensors, strict=True):
                    self._reroute(old, new, propagation)
            self._graph.operators.remove(found)
            propagation.run()

    def remove(self, operator: OperatorKey) -> None:
        """Take an operator out. Whatever read its result reads its first input that is not a constant."""
        found = self._operator(operator)
        read = {*self._graph.outputs, *(x for other in self._graph.operators for x in other.present_inputs)}
        source = next((x for x in found.present_inputs if not x.is_constant), None)
        if read.isdisjoint(found.outputs):
            self._graph.operators.remove(found)
        elif source and len(found.outputs) == 1:
            self.replace(found, source)
        else:
            raise InputError(f"{self._place(found)}: no one input can stand for its results; use replace")

    def build(self, *outputs: Tensor) -> Model:
        """The edited model, with these outputs if any are given. Later edits do not change it."""
        built = super().build(*outputs or self._graph.outputs)
        if changed := self._outline() != self._first_outline:
            built.signatures = [_current(signature, built.graphs[signature.graph]) for signature in built.signatures]
        model = copy_model(built)
        if changed:
            for graph in model.graphs:
                drop_unused_tensors(graph)
            forget_layout(model)
        return model

    def _operator(self, key: OperatorKey) -> Operator:
        operators = self._graph.operators
        if isinstance(key, Operator):
            if key not in operators:
                raise InputError(f"the editor's graph has no such operator ({key}); take one from its `operators`")
            return key
        if not isinstance(key, int) or not -len(operators) <= key < len(operators):
            raise InputError(f"there is no operator {key!r}: the graph has {len(operators)}")
        return operators[key]

    def _place(self, operator: Operator) -> str:
        return self._model.place(self._graph, f"operator {self._graph.operators.index(operator)} ({operator})")

    def _ancestors(self, tensors: Sequence[Tensor]) -> set[Operator]:
        needed, found = set(tensors), set()
        for operator in reversed(self._graph.operators):
            if not needed.isdisjoint(operator.outputs):
                found.add(operator)
                needed.update(operator.present_inputs)
        return found

    def _reroute(self, old: Tensor, new: Tensor, propagation: Propagation) -> None:
        graph, makers = self._graph, self._ancestors([new])
        readers = [operator for operator in graph.operators if old in operator.inputs and operator not in makers]
        if readers and (old.dtype, old.quantization) != (new.dtype, new.quantization):
            was, now = (
                f"{x.name!r} is {x.dtype}{f' with {x.quantization}' if x.quantization else ''}" for x in (old, new)
            )
            raise InputError(f"{was}, which {readers[0].kind} relies on, but {now}; convert it with quantize or cast")
        self._add(new)
        for reader in readers:
            reader.inputs = [new if x is old else x for x in reader.inputs]
        graph.outputs = [new if y is old else y for y in graph.outputs]
        for signature in self._model.signatures:
            signature.outputs = {name: new if y is old else y for name, y in signature.outputs.items()}
        if readers:
            first = graph.operators.index(readers[0])
            graph.operators[first:] = sorted(graph.operators[first:], key=lambda operator: operator not in makers)
        propagation.swap(readers, old, new)

    def _outline(self) -> list[object]:
        """All that a memory plan depends on."""
        return [
            (
                [*g.inputs],
                [*g.outputs],
                [(x, x.dtype, x.shape) for x in g.tensors],
                [(op, *op.inputs) for op in g.operators],
            )
            for g in self._model.graphs
        ]

    @contextmanager
    def _edit(self) -> Iterator[Propagation]:
        graphs = self._model.graphs
        parts: list[Any] = [*self._model.signatures, *graphs, *(x for g in graphs for x in (*g.tensors, *g.operators))]
        saved = [{field.name: _shallow(getattr(part, field.name)) for field in fields(part)} for part in parts]
        try:
            yield Propagation(self._model, self._results, self._graph)
        except CircletoolError:
            for part, values in zip(parts, saved, strict=True):
                for name, value in values.items():
                    setattr(part, name, value)
            self._results.forget()
            self._scope.members = set(self._graph.tensors)
            raise


def _current(signature: Signature, graph: Graph) -> Signature:
    """An edit may have added inputs, or chosen other outputs."""
    sides = []
    for named, tensors in ((signature.inputs, graph.inputs), (signature.outputs, graph.outputs)):
        kept = {name: tensor for name, tensor in named.items() if tensor in tensors}
        added = {tensor.name: tensor for tensor in tensors if tensor not in kept.values()}
        sides.append(kept | {name + "_" * (name in kept): tensor for name, tensor in added.items()})
    return replace(signature, inputs=sides[0], outputs=sides[1])


def _shallow(value: object) -> object:
    return copy(value) if isinstance(value, list | dict) else value
