"""`Interpreter`, the runtime's public interface."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from circletool.backends.native.instruction_sets import choose
from circletool.errors import InputError, InvalidModelError, UnsupportedError, within_memory
from circletool.formats.circle.compression import require_decompressed
from circletool.formats.circle.reader import NEWER_FIELDS
from circletool.inference.structure import uninterpreted_field_findings
from circletool.ir import Array, Graph, Network, Signature, Tensor
from circletool.ir.graph import require_network
from circletool.numerics.runtimes import Numerics, numerics_named
from circletool.runtime.backend import Backend
from circletool.runtime.batch import Batches
from circletool.runtime.inputs import as_input, in_order
from circletool.runtime.machine import GraphRunner, Machine, declared_shapes
from circletool.runtime.program import Program
from circletool.runtime.steps import Values
from circletool.runtime.streams import run_in_order
from circletool.runtime.trace import Trace
from circletool.runtime.user_kernels import UserKernel, user_definitions


class Interpreter:
    """Runs a model with the arithmetic of the runtime that `numerics` names: "micro" or "litert".

    It runs the main graph, or the `subgraph` with that index or name, or the `signature` with that name, whose names
    and order the inputs and outputs then take. `kernels` maps an operator's kind, or a custom operator's name, to a
    function `kernel(operator, *arrays)` that computes it for this interpreter. `backend` is "native", "numpy" or
    "auto", which takes the faster of them. CIRCLETOOL_BACKEND replaces that default.
    """

    _batches: Batches | None
    _shortcut: Callable[[Sequence[Any]], list[Array] | None] | None

    def __init__(
        self,
        model: Network,
        numerics: str | Numerics = "micro",
        *,
        signature: str | None = None,
        subgraph: int | str | None = None,
        kernels: Mapping[str, UserKernel] | None = None,
        backend: str | None = None,
    ) -> None:
        require_network(model)
        self.model = model
        self._arguments = {
            "numerics": numerics,
            "signature": signature,
            "subgraph": subgraph,
            "kernels": kernels,
            "backend": backend,
        }
        self._machine = Machine(
            model, numerics_named(numerics), user_definitions(model, kernels or {}), Backend(choose(backend))
        )
        self._lock = threading.RLock()
        self._enter(signature, subgraph)

    @property
    def numerics(self) -> str:
        return self._machine.numerics.name

    @property
    def backend(self) -> str:
        """Either "native" or "numpy". The native back end leaves some operators to NumPy."""
        return "native" if self._machine.backend.instruction_set else "numpy"

    def with_signature(self, name: str) -> "Interpreter":
        """An interpreter for another signature that shares this one's state, as a prefill and a decode step must."""
        sibling = object.__new__(Interpreter)
        sibling.model, sibling._machine, sibling._lock = self.model, self._machine, self._lock
        sibling._arguments = self._arguments | {"signature": name, "subgraph": None}
        sibling._enter(name, None)
        return sibling

    @within_memory
    def run(self, *inputs: ArrayLike | Mapping[str, ArrayLike], **named: ArrayLike) -> list[Array]:
        """The outputs, in new arrays. Give the inputs in order, by keyword, or as one mapping from their names."""
        with self._lock:
            if self._shortcut and not named and (results := self._shortcut(inputs)):
                return results
            program, values = self._execute(self._arrays(inputs, named), keep=False)
            if self._in_graph_order and (whole := program.whole):
                self._shortcut = whole.shortcut
        return [np.array(values[slot], order="C") for slot in self._output_slots]

    @within_memory
    def trace(self, *inputs: ArrayLike | Mapping[str, ArrayLike], **named: ArrayLike) -> Mapping[int | str, Array]:
        """Run once, and give every tensor of the graph by its index or name."""
        return Trace(*self._execute(self._arrays(inputs, named), keep=True))

    @within_memory
    def run_batch(
        self,
        *inputs: ArrayLike | Mapping[str, ArrayLike],
        threads: int | None = None,
        progress: Callable[[int], object] | None = None,
        **named: ArrayLike,
    ) -> list[Array]:
        """Run independent samples, each from the initial state; inputs and outputs have one more leading axis.

        `threads` defaults to the number of cores, or what BLAS may use. `progress` is told how many more are done.
        """
        arrays = self._arrays(inputs, named, batched=True)
        with self._lock:
            self._batches = self._batches or Batches(lambda: GraphRunner(self._machine.fresh(), self.graph))
            results = self._batches.run(arrays, threads, progress)
        return [results[self.graph.outputs.index(tensor)] for tensor in self.outputs]

    @within_memory
    def run_stream(
        self,
        *inputs: ArrayLike | Mapping[str, ArrayLike],
        progress: Callable[[int], object] | None = None,
        **named: ArrayLike,
    ) -> list[Array]:
        """Like `run_batch`, but the samples run in order, and the state carries over as it does between runs."""
        arrays = self._arrays(inputs, named, batched=True)
        with self._lock:
            results = run_in_order(self._runner, arrays, progress)
        return [results[self.graph.outputs.index(tensor)] for tensor in self.outputs]

    def reset(self) -> None:
        """Reset variables and all other state to their initial values."""
        with self._lock:
            self._machine.restore({}, {})

    def __getstate__(self) -> dict[str, Any]:
        machine = self._machine
        return {
            "model": self.model,
            "arguments": self._arguments,
            "state": machine.state,
            "resources": machine.resources,
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        Interpreter.__init__(self, saved["model"], **saved["arguments"])
        self._machine.restore(saved["state"], saved["resources"])

    @within_memory
    def _enter(self, signature: str | None, subgraph: int | str | None) -> None:
        graph, chosen = _entry_point(self.model, signature, subgraph)
        _require_support(self._machine, graph)
        self.graph: Graph = graph
        self.inputs: list[Tensor] = list(chosen.inputs.values() if chosen else graph.inputs)
        self.outputs: list[Tensor] = list(chosen.outputs.values() if chosen else graph.outputs)
        self.input_names: list[str] = list(chosen.inputs) if chosen else [tensor.name for tensor in graph.inputs]
        self.output_names: list[str] = list(chosen.outputs) if chosen else [tensor.name for tensor in graph.outputs]
        if chosen and not chosen.fits(graph):
            raise InvalidModelError(
                f"signature {chosen.name!r} does not name the inputs and outputs of its subgraph; "
                f"run subgraph {chosen.graph} without the signature"
            )
        self._runner = GraphRunner(self._machine, graph)
        self._runner.check(declared_shapes(graph))
        self._batches = self._shortcut = None
        self._in_graph_order = (self.inputs, self.outputs) == (graph.inputs, graph.outputs)
        indices = graph.indices()
        self._output_slots = [indices[tensor] for tensor in self.outputs]
        self._graph_order = [self.inputs.index(tensor) for tensor in graph.inputs] if chosen else None

    def _arrays(self, given: Sequence[Any], named: Mapping[str, ArrayLike], batched: bool = False) -> list[Array]:
        """The inputs, checked and in the graph's order."""
        if named or len(given) != len(self.inputs) or (given and type(given[0]) is not np.ndarray):
            given = in_order(self.input_names, given, named)
        arrays = [as_input(given[position], position, tensor, batched) for position, tensor in enumerate(self.inputs)]
        return [arrays[position] for position in self._graph_order] if self._graph_order else arrays

    def _execute(self, arrays: list[Array], keep: bool) -> tuple[Program, Values]:
        with self._lock:
            return self._runner.start(arrays, keep)


def _entry_point(network: Network, signature: str | None, subgraph: int | str | None) -> tuple[Graph, Signature | None]:
    chosen = None
    if signature is not None:
        if subgraph is not None:
            raise InputError("choose a signature or a subgraph, not both")
        chosen = next((entry for entry in network.signatures if entry.name == signature), None)
        if chosen is None:
            names = ", ".join(repr(entry.name) for entry in network.signatures) or "none"
            raise InputError(f"there is no signature {signature!r}; the model has {names}")
        subgraph = chosen.graph
    if graph := network.graph(0 if subgraph is None else subgraph):
        return graph, chosen
    raise InputError(f"there is no subgraph {subgraph!r}; the model has {len(network.graphs)}")


def require_understood(network: Network, entry: Graph) -> None:
    """Refuse a file with fields or metadata that may change the results, and that circletool cannot interpret."""
    require_decompressed(network)
    if newer := network.extras.get(NEWER_FIELDS):
        raise UnsupportedError(f"{newer[0]} is newer than our schema, and may change the results")
    graphs = network.reachable(entry)
    if finding := next((found for graph in graphs for found in uninterpreted_field_findings(network, graph)), None):
        raise UnsupportedError(str(finding))


def _require_support(machine: Machine, entry: Graph) -> None:
    require_understood(machine.network, entry)
    kinds = {operator.kind for graph in machine.network.reachable(entry) for operator in graph.operators}
    if missing := sorted(kinds - machine.definitions.keys()):
        raise UnsupportedError(f"no kernel for {', '.join(missing)}; from Python, Interpreter(kernels=...) takes yours")
