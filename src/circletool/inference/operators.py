"""Takes a graph's operators through their definitions, to learn every tensor's type before anything runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import zip_longest
from typing import Any

import numpy as np

from circletool.errors import OUT_OF_MEMORY, CircletoolError, InputError, InvalidModelError, UnsupportedError
from circletool.inference.structure import fits
from circletool.ir import Array, Graph, Operator, Shape, Tensor
from circletool.ops import Definition, Op, Operand, Prepared, State
from circletool.ops.context import Declared, Host, TypeMismatchError
from circletool.ops.custom_options import decode_custom_options
from circletool.ops.operands import ValueNeededError
from circletool.ops.struct_options import STRUCTS, decode_struct
from circletool.primitives import Primitive


@dataclass(slots=True)
class Bound:
    """An operator with its definition, and the result of preparing it."""

    operator: Operator
    definition: Definition | None
    prepared: Prepared | None = None
    """None if preparing needs shapes or values that are not known before a run."""
    folded: bool = False
    """Its outputs are constants."""
    error: CircletoolError | None = None
    notes: list[str] = field(default_factory=list)
    dead_scales: list[str] = field(default_factory=list)

    @property
    def primitive(self) -> Primitive | None:
        return self.prepared.primitive if self.prepared else None


def options_of(operator: Operator, definition: Definition) -> Mapping[str, Any]:
    if operator.kind in STRUCTS:
        return decode_struct(operator.kind, operator.custom_options)
    if operator.kind.startswith("CUSTOM:") and definition.options:
        return decode_custom_options(operator.custom_options, definition.options)
    return operator.options


def context_of(bound: Bound, host: Host) -> Op:
    operator = bound.operator
    declared = [Declared(tensor.dtype, tensor.shape, tensor.quantization) for tensor in operator.outputs]
    intermediates = [tensor.type for tensor in operator.intermediates]
    return Op(
        host, declared, intermediates=intermediates, operator=operator, notes=bound.notes, dead_scales=bound.dead_scales
    )


def prepare(bound: Bound, operands: Sequence[Operand | None], host: Host) -> Prepared:
    assert bound.definition
    return apply(bound.operator, bound.definition, context_of(bound, host), operands)[0]


def apply(
    operator: Operator, definition: Definition, op: Op, operands: Sequence[Operand | None], stored_elements: int = 0
) -> tuple[Prepared, list[Operand]]:
    """Take an operator through its definition. Results that are constant get folded when their values are read."""
    with np.errstate(all="ignore"):
        prepared = definition.prepare(op, operands, options_of(operator, definition))
    foldable = prepared.pure and (not prepared.needs_data or all(x is None or x.is_constant for x in operands))
    read = Folder(definition, prepared, operands, stored_elements) if foldable else None
    return prepared, [
        Operand(y.dtype, y.shape, y.quantization, read=partial(read, index) if read else None)
        for index, y in enumerate(prepared.types)
    ]


@dataclass(eq=False, slots=True)
class Folder:
    """Gives a result's values by its index. The kernel is made and run on the first call."""

    definition: Definition
    prepared: Prepared
    operands: Sequence[Operand | None]
    stored_elements: int = 0
    results: list[Array] | None = None

    def __call__(self, index: int) -> Array:
        # Producers are run from a stack, because a chain of constant operators can be deeper than Python's.
        stack = [(self, self.waiting_producers())]
        while self.results is None:
            if producer := next(stack[-1][1], None):
                stack.append((producer, producer.waiting_producers()))
            else:
                stack.pop()[0].run()
        return self.results[index]

    def waiting_producers(self) -> Iterator["Folder"]:
        readers = (x.read.func for x in self.operands if x and isinstance(x.read, partial))
        return (reader for reader in readers if isinstance(reader, Folder) and reader.results is None)

    def run(self) -> None:
        for result in self.prepared.types:
            result.check_size(self.stored_elements)
        entries = self.definition.inputs_for(len(self.operands))
        data = (x for x, entry in zip_longest(self.operands, entries) if entry.reaches_kernel)
        with np.errstate(all="ignore"):
            returned = self.prepared.kernel()(*(x.value if x and x.is_constant else None for x in data))
            self.results = results_of(self.prepared, returned)


def operand_of(tensor: Tensor) -> Operand:
    read = cache(tensor.values) if tensor.is_constant else None
    return Operand(tensor.dtype, tensor.shape, tensor.quantization, read=read)


def known(tensor: Tensor, values: Array) -> Operand:
    return Operand(tensor.dtype, values.shape, tensor.quantization, read=lambda: values)


def results_of(prepared: Prepared, returned: Any) -> list[Array]:
    """A kernel's results as a list, checked against the types that its definition gave."""
    types = prepared.types
    arrays = [np.asarray(array) for array in ([returned] if len(types) == 1 else returned)]
    for array, promised in zip(arrays, types, strict=True):
        if array.dtype != promised.dtype.numpy or (array.shape != promised.shape and not prepared.dynamic):
            raise AssertionError(f"a kernel promised {promised} and gave {array.dtype}{list(array.shape)}")
    return arrays


class Inference:
    """Iterating prepares the operators in turn. A faulty one keeps its declared outputs, so the rest are still checked.

    `shapes` are those of the graph's inputs, with None for one that may change from run to run. With `lazy`, a
    constant is folded only if a later operator needs its values, so no weights are read.
    """

    def __init__(
        self,
        graph: Graph,
        shapes: Sequence[Shape | None],
        definitions: Mapping[str, Definition],
        host: Host,
        lazy: bool = False,
    ) -> None:
        self.graph, self.definitions, self.host, self.lazy = graph, definitions, host, lazy
        self.stored_elements = graph.stored_elements()
        self.operands: dict[Tensor, Operand] = {}
        self.guessed: set[Tensor] = set()
        """Tensors whose shape in `operands` is only the one that the file declares."""
        self.variables = [tensor for tensor in graph.tensors if tensor.is_variable and tensor not in graph.inputs]
        for tensor, shape in zip(graph.inputs, shapes, strict=True):
            self._set(tensor, shape)
        for tensor in self.variables:
            self._set(tensor, tensor.shape)

    def __iter__(self) -> Iterator[Bound]:
        for operator in self.graph.operators:
            bound = Bound(operator, self.definitions.get(operator.kind))
            for tensor in operator.outputs:
                self._set(tensor, tensor.shape if tensor.is_variable else None)
            try:
                if bound.definition:
                    self._infer(bound, bound.definition)
            except ValueNeededError:
                pass
            except MemoryError:
                bound.error = UnsupportedError(OUT_OF_MEMORY)
            except CircletoolError as error:
                on_a_guess = not self.guessed.isdisjoint(operator.present_inputs)
                if isinstance(error, TypeMismatchError | UnsupportedError) or not on_a_guess:
                    # No input has been read yet, so bad data, such as an index out of range, is the model's fault.
                    bound.error = InvalidModelError(str(error)) if isinstance(error, InputError) else error
            yield bound

    def operand(self, tensor: Tensor) -> Operand:
        if tensor not in self.operands:
            if tensor.data is not None:
                read = cache(tensor.values)
                self.operands[tensor] = Operand(tensor.dtype, tensor.shape, tensor.quantization, read=read)
            elif tensor.type.size:
                self._set(tensor, None)
            else:
                tensor.type.check_size()
                self.operands[tensor] = known(tensor, np.zeros(tensor.shape, tensor.dtype.numpy))
        return self.operands[tensor]

    def operands_of(self, operator: Operator) -> list[Operand | None]:
        return [self.operand(tensor) if tensor else None for tensor in operator.inputs]

    def stale_shapes(self, operator: Operator) -> Iterator[str]:
        """A message for each output of an inferred operator whose declared shape is not the inferred one."""
        for tensor in operator.outputs:
            if tensor not in self.guessed and not fits(shape := self.operand(tensor).shape, tensor):
                yield f"{tensor.name!r} is declared {tensor.type}, but its shape is {list(shape)}"

    def _set(self, tensor: Tensor, shape: Shape | None) -> None:
        (self.guessed.add if shape is None else self.guessed.discard)(tensor)
        shape = tuple(1 if size < 0 else size for size in tensor.shape) if shape is None else shape
        self.operands[tensor] = Operand(tensor.dtype, shape, tensor.quantization)

    def _infer(self, bound: Bound, definition: Definition) -> None:
        operator = bound.operator
        inputs = definition.inputs_for(len(operator.inputs))
        for tensor, entry in zip(operator.inputs, inputs, strict=False):
            if tensor and entry.role is State and self.operand(tensor).is_constant:
                self.variables.append(tensor)
                self._set(tensor, tensor.shape)
        op = context_of(bound, self.host)
        prepared, results = apply(operator, definition, op, self.operands_of(operator), self.stored_elements)
        if not self.guessed.isdisjoint(operator.present_inputs):
            return
        for result in results:
            result.check_size(self.stored_elements)
        bound.prepared = prepared
        outputs = list(zip(operator.outputs, results, strict=True))
        if not prepared.dynamic:
            for tensor, result in outputs:
                self._set(tensor, result.shape)
        if outputs and all(result.is_constant and not tensor.is_variable for tensor, result in outputs):
            deferred = self.lazy and not prepared.dynamic
            for tensor, y in outputs:
                self.operands[tensor] = (
                    replace(self.operands[tensor], read=y.read) if deferred else known(tensor, y.value)
                )
                self.guessed.discard(tensor)
            bound.folded = True
