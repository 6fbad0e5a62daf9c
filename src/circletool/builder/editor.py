"""Edits a model, and infers the shapes downstream of each edit again."""

from __future__ import annotations

from abc import ABC
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self, TypeAlias, cast

from circletool.builder.assembly import DTypes, Quantizations, Shapes, Sizes, shape_of
from circletool.builder.base import BaseBuilder, Key
from circletool.builder.builder import Builder, TosaBuilder
from circletool.builder.constants import Value
from circletool.builder.options import DERIVED, complete_options, custom_options
from circletool.builder.propagation import Propagation, signature_of
from circletool.errors import InputError, UnsupportedError, located
from circletool.formats.circle.stale import drop_stale_metadata
from circletool.inference.operators import options_of
from circletool.ir import Graph, Network, Operator, Shape, Signature, Tensor
from circletool.ir.copying import copy_network
from circletool.ir.edits import GraphIndex, drop_unused_tensors
from circletool.model import Model

OperatorKey: TypeAlias = int | Operator
TensorKey: TypeAlias = int | str | Tensor


class BaseEditor(BaseBuilder[Key]):
    """The edits, which are the same in every format."""

    def __init__(self, model: Network, subgraph: int | str = 0) -> None:
        copied = Model.of(copy_network(model))
        if (graph := copied.graph(subgraph)) is None:
            raise InputError(f"there is no subgraph {subgraph!r}; the model has {len(model.graphs)}")
        self._open(copied, graph)
        self._graph, self._first_outline = graph, _outline(copied)
        self._propagation = Propagation(copied, self._results)
        self._scope.members = self._propagation.index(graph).tensors
        self._replacements: dict[Tensor, Tensor] = {}
        self._maybe_dead: list[Operator] = []
        """Producers of erased operators' inputs. They stay until `build`, so that later edits may still use them."""
        self._generated_names: set[str] = set()
        self._by_name: dict[str, Tensor | None] = {}
        """None for a name that several tensors have."""
        self._named_count = 0

    @property
    def operators(self) -> tuple[Operator, ...]:
        """In execution order. Pass their `inputs` and `outputs` to this editor's methods, but do not assign them."""
        return tuple(self._graph.operators)

    def tensor(self, key: TensorKey) -> Tensor:
        """The tensor with this index or name. The name of a replaced operator's output gives its replacement."""
        self._require_reachable([key])
        for tensor in self._graph.tensors[self._named_count :]:
            self._by_name[tensor.name] = None if tensor.name in self._by_name else tensor
        self._named_count = len(self._graph.tensors)
        if not isinstance(key, str):
            return key if isinstance(key, Tensor) else self._graph.tensor(key)
        found = self._by_name.get(key)
        # Users may rename tensors at any time.
        if not (found and (found.name == key or found in self._replacements)):
            found = self._graph.tensor(key)
        while found in self._replacements:
            found = self._replacements[found]
        return found

    def options(self, operator: OperatorKey) -> dict[str, Any]:
        """A copy of the operator's options, by their names in the schema."""
        found = self._operator(operator)
        definition = self._results.definitions.get(found.kind)
        return dict(options_of(found, definition) if definition else found.options)

    def set_options(self, operator: OperatorKey, /, **options: Any) -> None:
        """Change some of an operator's options."""
        found = self._operator(operator)
        definition = self._results.definitions.get(found.kind)
        with self._edit() as index:
            index.undo.save(found, "options", "custom_options")
            with located(self._place(found)):
                given, dtype = self.options(found) | options, found.outputs[0].dtype if found.outputs else None
                complete = complete_options(found.kind, self._model.format, definition, given, found.inputs, dtype)
                if not found.kind.startswith("CUSTOM:"):
                    found.options = complete
                elif definition:
                    found.custom_options = custom_options(found.kind, complete)
                else:
                    raise UnsupportedError("circletool has no definition of it, so cannot read its present options")
            self._propagation.run(self._graph, {found: {}})

    def set_input_shape(self, input: TensorKey, shape: Sizes) -> None:
        """Give a graph input another shape; None is a dynamic dimension. A number is a position among the inputs."""
        inputs = self._graph.inputs
        if isinstance(input, int) and not 0 <= input < len(inputs):
            raise InputError(f"there is no input {input}: the graph has {len(inputs)}")
        tensor = inputs[input] if isinstance(input, int) else self.tensor(input)
        if tensor not in inputs:
            raise InputError(f"{tensor.name!r} is not an input; those are {', '.join(repr(x.name) for x in inputs)}")
        with self._edit():
            self._propagation.reshape(self._graph, {tensor: shape_of(shape)})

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
        """Add the same operator on other inputs, and return its outputs, whose types are inferred again.

        Pass all of its inputs, or only those that are not constants. Keywords change its options, or
        describe the outputs as for `operator`.
        """
        found = self._operator(operator)
        non_constant = [position for position, x in enumerate(found.inputs) if x and not x.is_constant]
        if len(inputs) == len(non_constant):
            new = dict(zip(non_constant, inputs, strict=True))
            inputs = tuple(new.get(position, x) for position, x in enumerate(found.inputs))
        kept = {name: value for name, value in self.options(found).items() if name not in DERIVED.get(found.kind, ())}
        pairs = [(old, new) for old, new in zip(found.inputs, inputs, strict=False) if old and isinstance(new, Tensor)]
        # An output that had the type or the scale of an input takes the new input's; any other keeps its own.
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
        if found.custom_options and options.keys() <= {"result_name"}:
            self._graph.operators[-1].custom_options = found.custom_options
        return outputs

    def reroute(self, old: TensorKey, new: TensorKey) -> None:
        """Make the consumers of `old` read `new`, except the operators that compute `new`. This inserts those."""
        pairs = [(self.tensor(old), self.tensor(new))]
        with self._edit() as index:
            self._propagation.run(self._graph, self._replace_uses(index, pairs, keep_names=False))

    def replace(self, operator: OperatorKey, *outputs: TensorKey) -> None:
        """Remove an operator, and put these tensors in place of its outputs. A graph output keeps its name.

        `build` leaves out the operators that only the removed one needed.
        """
        self._replace(self._operator(operator), [self.tensor(key) for key in outputs], keep_names=True)

    def remove(self, operator: OperatorKey) -> None:
        """Remove an operator. The consumers of its output read its first non-constant input, which keeps its name."""
        found, index = self._operator(operator), self._propagation.index(self._graph)
        source = next((x for x in found.present_inputs if not x.is_constant), None)
        if not any(map(index.use_count, found.outputs)):
            index.erase(found)
        elif source and len(found.outputs) == 1:
            self._replace(found, [source], keep_names=False)
        else:
            raise InputError(f"{self._place(found)}: no single input can take the place of its outputs; use replace")

    def build(self, *outputs: Tensor) -> Model:
        """The edited model, with these outputs if any are given. Later edits do not change it."""
        built = super().build(*outputs or self._graph.outputs)
        if _outline(self._model) == self._first_outline:
            return copy_network(built)
        built.signatures = [_updated(signature, built.graphs[signature.graph]) for signature in built.signatures]
        model = copy_network(built)
        edited = model.graphs[self._model.graphs.index(self._graph)]
        copies = dict(zip(self._graph.operators, edited.operators, strict=True))
        GraphIndex(model, edited).erase_dead(filter(None, map(copies.get, self._maybe_dead)))
        for graph in model.graphs:
            drop_unused_tensors(graph)
        drop_stale_metadata(model)
        return model

    def _operator(self, key: OperatorKey) -> Operator:
        operators = self._graph.operators
        if isinstance(key, Operator):
            if key not in self._propagation.index(self._graph):
                raise InputError(f"the editor's graph has no such operator ({key}); take one from its `operators`")
            return key
        if not isinstance(key, int) or not -len(operators) <= key < len(operators):
            raise InputError(f"there is no operator {key!r}: the graph has {len(operators)}")
        return operators[key]

    def _place(self, operator: Operator) -> str:
        return self._propagation.place(self._graph, operator)

    def _fresh_name(self, stem: str) -> str:
        self._generated_names.add(name := super()._fresh_name(stem))
        return name

    def _replace(self, operator: Operator, tensors: list[Tensor], keep_names: bool) -> None:
        with self._edit() as index:
            with located(self._place(operator)):
                if len(tensors) != (count := len(operator.outputs)):
                    raise InputError(f"it has {count} outputs, so needs as many tensors, not {len(tensors)}")
                if operator in index.ancestors(tensors, since=operator):
                    raise InputError("its replacement is computed from it; use reroute to insert operators after it")
                pairs = list(zip(operator.outputs, tensors, strict=True))
                affected = self._replace_uses(index, pairs, keep_names)
            index.erase(operator)
            affected.pop(operator, None)
            self._propagation.run(self._graph, affected)
        self._replacements |= {old: new for old, new in pairs if not old.is_variable and new not in self._replacements}
        self._maybe_dead += filter(None, map(index.producer, (*operator.present_inputs, *tensors)))

    def _replace_uses(
        self, index: GraphIndex, pairs: Iterable[tuple[Tensor, Tensor]], keep_names: bool
    ) -> dict[Operator, dict[Tensor, Shape]]:
        """Returns the operators to infer again, with the shapes that they were made for."""
        affected: defaultdict[Operator, dict[Tensor, Shape]] = defaultdict(dict)
        for old, new in pairs:
            if not new.name and new not in index.tensors:
                index.undo.save(new, "name")
                new.name = self._fresh_name("constant")
            was, now = (
                f"{x.name!r} is {x.dtype}{f' with {x.quantization}' if x.quantization else ''}" for x in (old, new)
            )
            self._names.add(new.name)
            anonymous = new.name in self._generated_names and not (index.is_input(new) or index.is_output(new))
            if keep_names and anonymous and not (index.is_output(old) or old.is_variable):
                index.swap_names(old, new)
            consumers = index.replace_uses(old, new, keep_name=keep_names)
            if consumers and (old.dtype, old.quantization) != (new.dtype, new.quantization):
                raise InputError(
                    f"{was}, which {consumers[0].kind} relies on, but {now}; convert it with quantize or cast"
                )
            for consumer in consumers:
                affected[consumer][new] = signature_of(old)
        return affected

    @contextmanager
    def _edit(self) -> Iterator[GraphIndex]:
        """Any exception in the block undoes its changes."""
        index = self._propagation.index(self._graph)
        with index.undo.transaction():
            yield index


class Editor(BaseEditor[int], Builder, ABC):
    """A builder that starts from a copy of `model`, in its main graph or in `subgraph`. A failed edit changes nothing.

    Refer to an operator by its current index or as one of `operators`, and to a tensor by its index, its name or
    itself. For a TOSA model this gives a `TosaEditor`.
    """

    def __new__(cls, model: Network | None = None, subgraph: int | str = 0, *_: Any, **__: Any) -> Self:
        if cls is Editor and isinstance(model, Network) and model.format == "tosa":
            return cast(Self, TosaEditor(model, subgraph))
        return super().__new__(cls)


@Editor.register
class TosaEditor(BaseEditor[str], TosaBuilder):
    """An `Editor` with the methods of `TosaBuilder`."""


def _outline(network: Network) -> list[object]:
    """All that a memory plan depends on. If it is unchanged, the model's offline plan is still valid."""
    outline: list[object] = []
    for graph in network.graphs:
        outline += [[*graph.inputs], [*graph.outputs], [(x, x.dtype, x.shape) for x in graph.tensors]]
        outline += [(operator, *operator.inputs) for operator in graph.operators]
    return outline


def _updated(signature: Signature, graph: Graph) -> Signature:
    """The signature after edits, which may have added inputs or chosen other outputs."""
    sides = []
    for named, tensors in ((signature.inputs, graph.inputs), (signature.outputs, graph.outputs)):
        kept = {name: tensor for name, tensor in named.items() if tensor in tensors}
        added = {tensor.name: tensor for tensor in tensors if tensor not in kept.values()}
        sides.append(kept | {name + "_" * (name in kept): tensor for name, tensor in added.items()})
    return replace(signature, inputs=sides[0], outputs=sides[1])
