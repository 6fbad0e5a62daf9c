"""What the graphs of one interpreter share: definitions, state, scratch memory and the limits of a run."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from circletool.backends.numpy.workspace import Workspace
from circletool.errors import CircletoolError, InputError, InvalidModelError, located, warn
from circletool.inference.dimensions import fault_for_all_sizes
from circletool.inference.findings import Places
from circletool.inference.operators import Bound, Inference
from circletool.inference.structure import require_sound
from circletool.ir import Array, Graph, Network, Shape, Tensor
from circletool.limits import limits
from circletool.numerics.runtimes import Numerics
from circletool.ops import Definition, operator_set
from circletool.ops.context import TypeMismatchError
from circletool.primitives import Primitive
from circletool.runtime.backend import Backend
from circletool.runtime.program import KERNEL_SETTINGS, Program, checked_operators
from circletool.runtime.steps import Values

_SHAPES_KEPT = 8


def stored_shapes(graph: Graph) -> list[Shape | None]:
    """The input shapes that the file stores, also for dynamic dimensions, with None for one with a negative size."""
    return [None if min(tensor.shape, default=0) < 0 else tensor.shape for tensor in graph.inputs]


def declared_shapes(graph: Graph) -> list[Shape | None]:
    """Like `stored_shapes`, but also with None for an input that has a dynamic dimension."""
    return [None if x.dynamic_axes else shape for x, shape in zip(graph.inputs, stored_shapes(graph), strict=True)]


def warn_of_dead_scales(operators: Sequence[Bound], places: Places) -> None:
    if dead := [(index, bound.dead_scales[-1]) for index, bound in enumerate(operators) if bound.dead_scales]:
        others = f"; verify lists {len(dead) - 1:,} more such operators" if dead[1:] else ""
        warn(f"{places.of_operator(dead[0][0])}: {dead[0][1]}{others}")


class Machine:
    def __init__(
        self,
        network: Network,
        numerics: Numerics,
        replacements: Mapping[str, Definition] | None = None,
        backend: Backend | None = None,
    ) -> None:
        self.backend = backend or Backend()
        self.network, self.format, self.numerics = network, network.format, numerics
        self.tosa_version = network.tosa_version
        self.definitions = {**operator_set(network.format).definitions, **(replacements or {})}
        self.workspace = Workspace()
        self.resources: dict[Any, Any] = {}
        self.state: dict[Tensor, Array] = {}
        self.iterations = 0
        self.depth = 0
        self._subgraphs: dict[Graph, GraphRunner] = {}

    def fresh(self) -> "Machine":
        """A new machine that shares only the definitions and the packed weights."""
        return Machine(self.network, self.numerics, self.definitions, self.backend)

    def infer(self, graph: Graph, shapes: Sequence[Shape | None], lazy: bool = False) -> Inference:
        return Inference(graph, shapes, self.definitions, self, lazy)

    def primitives(self, graph: Graph, shapes: Sequence[Shape | None] | None = None) -> list[Primitive | None]:
        """Each operator's primitive, or None if it has none or is faulty. No weights are read.

        `shapes` are those of the graph's inputs, and default to the stored ones.
        """
        inference = self.infer(graph, stored_shapes(graph) if shapes is None else shapes, lazy=True)
        return [bound.primitive for bound in inference]

    def subgraph(self, key: int | str) -> "GraphRunner":
        graph = self.network.graph(key)
        if graph is None:
            raise TypeMismatchError(f"there is no subgraph {key!r}")
        if graph not in self._subgraphs:
            # It is entered first, so that a graph that calls itself is checked once.
            self._subgraphs[graph] = runner = GraphRunner(self, graph)
            try:
                with self.nested():
                    # A TOSA block has fixed shapes; a circle or tflite subgraph takes its caller's.
                    runner.check(declared_shapes(graph) if self.format == "tosa" else [None] * len(graph.inputs))
            except CircletoolError as error:
                del self._subgraphs[graph]
                if isinstance(error, InvalidModelError):
                    raise TypeMismatchError(str(error)) from error
                raise
        return self._subgraphs[graph]

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.depth += 1
        try:
            limits.check("subgraph_depth", self.depth, "depth of subgraph calls")
            yield
        finally:
            self.depth -= 1

    @contextmanager
    def undone_on_failure(self) -> Iterator[None]:
        state, resources = self.state.copy(), self.resources.copy()
        try:
            yield
        except BaseException:
            self.restore(state, resources)
            raise

    def restore(self, state: dict[Tensor, Array], resources: dict[Any, Any]) -> None:
        """In place, because kernels hold on to the dictionaries."""
        self.state.clear()
        self.state.update(state)
        self.resources.clear()
        self.resources.update(resources)

    def count_iteration(self) -> None:
        self.iterations += 1
        limits.check("loop_iterations", self.iterations, "loop iterations in one run")


class GraphRunner:
    """Runs one graph, preparing it for each set of input shapes that it meets."""

    def __init__(self, machine: Machine, graph: Graph) -> None:
        self.machine, self.graph = machine, graph
        self.places = Places(machine.network, graph)
        self.inputs = [tensor.type for tensor in graph.inputs]
        self.outputs = [tensor.type for tensor in graph.outputs]
        self.program = lru_cache(_SHAPES_KEPT)(self._program)
        self._result_shapes: dict[tuple[Shape, ...], list[Shape | None]] = {}
        self._inferring = False

    def check(self, shapes: Sequence[Shape | None]) -> None:
        """Raise the first fault that can be found without running. An entry graph is prepared too."""
        require_sound(self.machine.network, self.graph)
        machine, stored = self.machine, stored_shapes(self.graph)
        if None in stored or machine.depth:
            checked_operators(machine.infer(self.graph, shapes), self.places)
            return
        try:
            self.program(tuple(stored))
        except InvalidModelError:
            if None not in shapes:
                raise
            # The stored sizes of dynamic dimensions may be placeholders, so only a fault that all sizes have counts.
            bounds = checked_operators(machine.infer(self.graph, shapes), self.places)
            if fault := fault_for_all_sizes(machine.network, self.graph, bounds, machine):
                raise InvalidModelError(fault) from None

    def start(self, arrays: Sequence[Array], keep: bool = False) -> tuple[Program, Values]:
        """A whole run, with this graph as the entry. If it fails, the state stays as it was."""
        machine = self.machine
        machine.iterations = 0
        program = self.fitting_program(tuple([array.shape for array in arrays]))
        # This is `undone_on_failure` inlined, because a context manager would slow every run of a small model.
        state, resources = machine.state.copy(), machine.resources.copy()
        try:
            return program, KERNEL_SETTINGS.copy().run(program.run, arrays, keep)
        except BaseException:
            machine.restore(state, resources)
            raise

    def fitting_program(self, shapes: tuple[Shape, ...]) -> Program:
        """The program for a user's shapes. Unless they are the declared ones, a fault is blamed on them."""
        try:
            return self.program(shapes)
        except InvalidModelError as error:
            if shapes == tuple(declared.shape for declared in self.inputs):
                raise
            raise InputError(f"inputs of shapes {[list(shape) for shape in shapes]} do not fit: {error}") from error

    def result_shapes(self, shapes: tuple[Shape, ...]) -> list[Shape | None]:
        if shapes not in self._result_shapes:
            if self._inferring or len(self._result_shapes) >= _SHAPES_KEPT:
                return [None] * len(self.outputs)
            self._inferring = True
            try:
                with self.machine.nested():
                    checked_operators(inference := self.machine.infer(self.graph, shapes), self.places)
            finally:
                self._inferring = False
            operands = [(tensor, inference.operand(tensor)) for tensor in self.graph.outputs]
            self._result_shapes[shapes] = [None if t in inference.guessed else x.shape for t, x in operands]
        return self._result_shapes[shapes]

    def __call__(self, *arrays: Array) -> list[Array]:
        with self.machine.nested():
            program = self.program(tuple(array.shape for array in arrays))
            values = program.run(arrays)
        return [values[slot] for slot in program.outputs]

    def _program(self, shapes: tuple[Shape, ...]) -> Program:
        inference = self.machine.infer(self.graph, shapes)
        for tensor, shape in zip(self.graph.inputs, shapes, strict=True):
            with located(f"input {tensor.name!r}"):
                tensor.type.with_shape(shape).check_size(inference.stored_elements)
        program = Program(inference, self.places, self.machine.state, self.machine.backend, self.machine.depth > 0)
        warn_of_dead_scales(program.operators, self.places)
        return program
