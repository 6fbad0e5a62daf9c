"""Builds a model one operator at a time, inferring each result. The operators' own methods are generated on top."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeAlias, TypeVar, cast, get_args

from numpy.typing import ArrayLike

from circletool.builder.assembly import (
    DTypes,
    ElementType,
    Names,
    Quantizations,
    Request,
    Shapes,
    Sizes,
    assemble,
    input_stems,
    loadable_inputs,
    quantization_of,
    result_names,
    shape_of,
    spelled_out,
    wanted_results,
)
from circletool.builder.constants import Value, Values, as_tensor, constant
from circletool.builder.expressions import arithmetic, indexed
from circletool.builder.options import CALLEES, has_option
from circletool.builder.results import Result, Results
from circletool.errors import InputError, located
from circletool.inference.structure import quantization_fault
from circletool.ir import DType, Format, Graph, Quantization, Signature, Tensor
from circletool.ir.expressions import set_owner
from circletool.model import Model
from circletool.ops.versions import operator_version

Key = TypeVar("Key", int, str)
"""How options refer to a subgraph: by index in circle and tflite, by name in TOSA."""
Body: TypeAlias = Callable[..., Tensor | Sequence[Tensor] | None]
"""Adds the operators of a subgraph, given its inputs, and returns its outputs."""


@dataclass(slots=True)
class _Scope:
    graph: Graph
    members: set[Tensor] = field(default_factory=set)


class BaseBuilder(Generic[Key]):
    def __init__(self, format: Format = "circle") -> None:
        if format not in get_args(Format):
            raise InputError(f"the format must be one of {', '.join(get_args(Format))}, not {format!r}")
        graph = Graph("main")
        self._open(Model(format, [graph]), graph)

    def _open(self, model: Model, graph: Graph) -> None:
        self._model: Model = model
        self._results = Results(model)
        self._scope = self._outermost = _Scope(graph, set(graph.tensors))
        self._signatures: dict[str, tuple[int, Sequence[str] | None, Sequence[str] | None]] = {}
        self._names = {tensor.name for each in model.graphs for tensor in each.tensors}
        self._checked = True
        for tensor in graph.tensors:
            set_owner(tensor, self)

    def input(
        self, name: str, shape: Sizes, dtype: ElementType = "float32", quantization: Quantization | None = None
    ) -> Tensor:
        """Add an input to the graph. None or -1 in `shape` is a dynamic dimension."""
        with located(f"input {name!r}"):
            if self._checked and any(tensor.name == name for tensor in self._scope.graph.inputs):
                raise InputError("the graph already has an input of this name")
            tensor = self._declare(name, shape, dtype, quantization)
        self._scope.graph.inputs.append(tensor)
        return tensor

    def variable(
        self,
        name: str,
        shape: Sequence[int],
        dtype: ElementType = "float32",
        quantization: Quantization | None = None,
        *,
        initial: ArrayLike | None = None,
    ) -> Tensor:
        """Add a tensor that lasts from run to run, such as an LSTM's state. It starts at zero, or TOSA's `initial`."""
        with located(f"variable {name!r}"):
            if -1 in shape_of(shape):
                raise InputError("it cannot have a dynamic dimension")
            if initial is not None and self._model.format != "tosa":
                raise InputError("only TOSA's variables have initial values; use a resource variable and call_once")
            first = None if initial is None else constant(name, initial, DType.of(dtype))
            if first and first.shape != tuple(shape):
                raise InputError(f"its initial values have shape {list(first.shape)}, not {list(shape)}")
            tensor = self._declare(name, shape, dtype, quantization)
        tensor.is_variable, tensor.data = True, first.data if first else None
        return tensor

    def constant(
        self,
        values: ArrayLike,
        dtype: ElementType | None = None,
        quantization: Quantization | None = None,
        *,
        name: str = "",
    ) -> Tensor:
        """Add a copy of `values`, as they are. An array keeps its type; Python numbers become int32 or float32."""
        with located(f"constant {name!r}" if name else "constant"):
            element = None if dtype is None else DType.of(dtype)
            return self._add(self._sound(constant(name, values, element, quantization_of(quantization))))

    def operator(
        self,
        kind: str,
        /,
        *inputs: Value | None,
        name: Any = None,
        result_name: Names = None,
        dtype: DTypes = None,
        quantization: Quantizations = None,
        shape: Shapes = None,
        intermediates: Sequence[Tensor] = (),
        **options: Any,
    ) -> list[Tensor]:
        """Add an operator by its kind, such as "CONV_2D" or "CUSTOM:name", and give its outputs.

        `name`, `dtype`, `quantization` and `shape` describe the first output or, as lists, each in turn. `shape` is
        needed only where it depends on non-constant values, or where circletool has no definition of the operator.
        Where `name` can be an option, as for such a custom operator, `result_name` names the outputs.
        """
        is_unknown_custom = kind.startswith("CUSTOM:") and kind not in self._results.definitions
        if name is not None and (is_unknown_custom or has_option(kind, self._model.format, "name")):
            options["name"], name = name, None
        with located(kind):
            self._require_reachable(inputs)
            request = Request(kind, inputs, options, wanted_results(dtype, quantization, shape), intermediates)
            operator, results = assemble(request, self._model.format, self._results, self._checked)
            names = result_names(result_name or name, len(results))
        for tensor, stem in input_stems(operator, self._results.definitions.get(kind)):
            self._add(tensor, stem)
        for tensor in operator.intermediates:
            self._add(tensor, "intermediate")
        stem = kind.rpartition(":")[2].lower()
        for text, result in zip(names, results, strict=True):
            operator.outputs.append(self._add(self._results.assign(Tensor(text, DType.UNKNOWN, ()), result), stem))
        if self._model.format != "tosa":
            operator.version = operator_version(operator)
        self._scope.graph.operators.append(operator)
        return list(operator.outputs)

    def subgraph(self, body: Body, *like: Tensor, name: str = "") -> Key:
        """Add a graph for IF, WHILE and their like to call, and give what their options refer to it by.

        `body` is called once, with an input of the type of each of `like`. What it adds to this builder goes into the
        new graph, and what it returns are that graph's outputs. It may use constants from outside, but no other tensor.
        """
        graphs, outer = self._model.graphs, self._scope
        index = len(graphs)
        graph = Graph(name or f"subgraph_{index}")
        with located(f"subgraph {graph.name!r}"):
            if self._model.graph(graph.name):
                raise InputError("there is already a graph of this name")
            _require_tensors(like, "each input's example")
            graphs.append(graph)
            self._scope = _Scope(graph)
            try:
                for tensor in like:
                    shape = tensor.shape_signature or tensor.shape
                    self.input(self._fresh_name(graph.name), shape, tensor.dtype, tensor.quantization)
                returned = body(*graph.inputs)
                returned = () if returned is None else returned
                graph.outputs = self._outputs(returned if isinstance(returned, Sequence) else [returned])
            except BaseException:
                self._drop_subgraphs(index)
                raise
            finally:
                self._scope = outer
        return cast(Key, graph.name if self._model.format == "tosa" else index)

    @contextmanager
    def unchecked(self) -> Iterator[None]:
        """In this block, operators that break their definition are added all the same, as negative tests need.

        A result is what `dtype`, `shape` and `quantization` say; otherwise what can be inferred; otherwise like the
        operator's main input.
        """
        before, self._checked = self._checked, False
        try:
            yield
        finally:
            self._checked = before

    def build(self, *outputs: Tensor) -> Model:
        """The model so far, with these outputs. Later calls to the builder do not change it."""
        if self._scope is not self._outermost:
            raise InputError("build was called inside a subgraph; return the subgraph's outputs instead")
        with located("build"):
            self._scope.graph.outputs = self._outputs(outputs)
        model = replace(
            self._model,
            graphs=[_snapshot(graph) for graph in self._model.graphs],
            signatures=[*self._model.signatures],
            metadata=[*self._model.metadata],
            extras={**self._model.extras},
        )
        for name, (index, input_names, output_names) in self._signatures.items():
            with located(f"signature {name!r}"):
                graph = model.graphs[index]
                sides = _named(graph.inputs, input_names, "inputs"), _named(graph.outputs, output_names, "outputs")
            model.signatures.append(Signature(name, index, *sides))
        return model

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        graph, graphs = self._scope.graph, self._model.graphs
        tensors, operators, subgraphs = len(graph.tensors), len(graph.operators), len(graphs)
        try:
            yield
        except BaseException:
            self._scope.members.difference_update(graph.tensors[tensors:])
            del graph.tensors[tensors:], graph.operators[operators:]
            self._drop_subgraphs(subgraphs)
            raise

    def _drop_subgraphs(self, first: int) -> None:
        if self._model.graphs[first:]:
            del self._model.graphs[first:]
            self._results.forget_subgraphs()

    def _python_operator(self, symbol: str, *operands: Any) -> Tensor:
        with self._all_or_nothing():
            if symbol == "[]":
                return indexed(self._one, self._model.format, *operands)
            return arithmetic(self._one, self._model.format, symbol, *operands)

    def _calling(self, kind: str, /, *inputs: Values, **keywords: Any) -> list[Tensor]:
        """What the method of an operator with subgraphs does. Each function that it is given becomes one."""
        definition = self._results.definitions[kind]
        functions = {option: keywords.pop(CALLEES[option]) for option in definition.options if option in CALLEES}
        with self._all_or_nothing():
            with located(kind):
                if any(map(callable, inputs)):
                    raise InputError(f"pass the functions as {' and '.join(f'{CALLEES[x]}=' for x in functions)}")
                given: list[Any] = spelled_out(definition, inputs)
                first = sum(not entry.variadic for entry in definition.inputs)
                for option, function in functions.items():
                    if (function is None) == (keywords[option] is None):
                        raise InputError(f"it needs either a function as {CALLEES[option]}, or {option}")
                    callee = keywords[option] if function is None else function
                    if callable(callee):
                        given[first:] = map(as_tensor, given[first:])
                        callee = self.subgraph(callee, *given[first:])
                    keywords[option] = callee
            return self._several(kind, *given, **keywords)

    def _several(self, kind: str, /, *inputs: Values | None, **keywords: Any) -> list[Tensor]:
        """What an operator's own method does."""
        given = spelled_out(self._results.definitions.get(kind), inputs)
        usual = given if self._model.format == "tosa" else loadable_inputs(kind, given)
        return self.operator(kind, *usual, **keywords)

    def _one(self, kind: str, /, *inputs: Values | None, **keywords: Any) -> Tensor:
        with self._all_or_nothing():
            results = self._several(kind, *inputs, **keywords)
            if len(results) != 1:
                raise InputError(f"{kind}: it has {len(results)} results here; add it with operator({kind!r}, ...)")
        return results[0]

    def _declare(self, name: str, shape: Sizes, dtype: ElementType, quantization: Quantization | None) -> Tensor:
        if not isinstance(name, str):
            raise InputError("the name comes first, and must be a string")
        result = Result.stated(DType.of(dtype), shape_of(shape), quantization_of(quantization))
        return self._add(self._sound(self._results.assign(Tensor(name, DType.UNKNOWN, ()), result)), "tensor")

    def _sound(self, tensor: Tensor) -> Tensor:
        if self._checked and (fault := quantization_fault(tensor)):
            raise InputError(fault)
        return tensor

    def _add(self, tensor: Tensor, stem: str = "constant") -> Tensor:
        if tensor not in self._scope.members:
            tensor.name = tensor.name or self._fresh_name(stem)
            self._names.add(tensor.name)
            self._scope.members.add(tensor)
            self._scope.graph.tensors.append(tensor)
            set_owner(tensor, self)
        return tensor

    def _fresh_name(self, stem: str) -> str:
        number = len(self._scope.graph.tensors)
        while f"{stem}_{number}" in self._names:
            number += 1
        return f"{stem}_{number}"

    def _require_reachable(self, values: Sequence[object]) -> None:
        for tensor in values:
            if isinstance(tensor, Tensor) and tensor not in self._scope.members and not self._is_global(tensor):
                inside = self._scope is not self._outermost
                advice = "; pass it to the subgraph as an input" if inside else " or builder"
                raise InputError(f"tensor {tensor.name!r} belongs to another graph{advice}")

    def _is_global(self, tensor: Tensor) -> bool:
        return tensor.is_constant or (self._model.format == "tosa" and tensor.is_variable)

    def _outputs(self, tensors: Any) -> list[Tensor]:
        outputs = list(tensors)
        _require_tensors(outputs, "each output")
        self._require_reachable(outputs)
        return [self._add(tensor) for tensor in outputs]


def _require_tensors(values: Sequence[object], what: str) -> None:
    for value in values:
        if not isinstance(value, Tensor):
            advice = "unpack it with *" if isinstance(value, list | tuple) else "make it one with constant()"
            raise InputError(f"{what} must be a tensor, not {type(value).__name__}; {advice}")


def _snapshot(graph: Graph) -> Graph:
    """The tensors are shared, so that those that the builder gave out are the model's; no builder call changes one."""
    operators = [
        replace(op, inputs=[*op.inputs], outputs=[*op.outputs], options={**op.options}) for op in graph.operators
    ]
    return Graph(graph.name, [*graph.tensors], operators, [*graph.inputs], [*graph.outputs], {**graph.extras})


def _named(tensors: Sequence[Tensor], names: Sequence[str] | None, side: str) -> dict[str, Tensor]:
    names = [tensor.name for tensor in tensors] if names is None else names
    if isinstance(names, str) or not len(set(names)) == len(names) == len(tensors):
        raise InputError(f"it needs a different name for each of {len(tensors)} {side}, got {names!r}")
    return dict(zip(names, tensors, strict=True))
