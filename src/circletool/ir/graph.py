"""Operators, graphs, and the network that holds them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from circletool.errors import InputError
from circletool.ir.dtypes import Array
from circletool.ir.tensor import Tensor

Format: TypeAlias = Literal["circle", "tflite", "tosa"]
UPGRADED_FULLY_CONNECTED = "FULLY_CONNECTED of TOSA 0.80"
"""The location of the RESHAPE that gives such an operator's int48 result its rank, which no valid 1.0 graph can."""
NAMES_ONE_GRAPH = ("subgraph_index", "subgraph", "_graph")
"""The suffixes of the options that name one graph."""
LISTS_GRAPHS = ("branch_subgraph_indices", "called_computations")


def operator_title(kind: str, output_name: str) -> str:
    """How messages name an operator. The tensors of a stripped model have no names."""
    return f"{kind} -> {output_name!r}" if output_name else kind


@dataclass(eq=False, slots=True)
class Operator:
    kind: str
    """A name from the schema such as "CONV_2D", or "CUSTOM:<name>", or "UNKNOWN:<code>" for a newer opcode."""
    inputs: list[Tensor | None]
    """None stands for an optional input that is absent."""
    outputs: list[Tensor]
    options: dict[str, Any] = field(default_factory=dict)
    """By their names in circle's or TOSA's schema; enum values are names, and vectors are tuples or bytes."""
    version: int = 1
    custom_options: bytes = b""
    intermediates: list[Tensor] = field(default_factory=list)
    extras: dict[str, Any] = field(default_factory=dict)

    @property
    def present_inputs(self) -> list[Tensor]:
        return [tensor for tensor in self.inputs if tensor is not None]

    @property
    def callees(self) -> list[int | str]:
        """The graphs that the options refer to."""
        single = (key for name, key in self.options.items() if name.endswith(NAMES_ONE_GRAPH) and key is not None)
        return [*single, *(key for name in LISTS_GRAPHS for key in self.options.get(name) or ())]

    def __str__(self) -> str:
        return operator_title(self.kind, self.outputs[0].name if self.outputs else "")


@dataclass(eq=False, slots=True)
class Graph:
    """Operators in the order they run. A tensor's index is its position in `tensors`."""

    name: str = ""
    tensors: list[Tensor] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)
    inputs: list[Tensor] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)
    extras: dict[str, Any] = field(default_factory=dict)

    @property
    def data_format(self) -> str | int:
        """Only circle's schemas up to 0.6 can state another than CHANNELS_LAST."""
        stated: str | int = self.extras.get("deprecated_data_format", "CHANNELS_LAST")
        return stated

    def tensor(self, key: int | str) -> Tensor:
        """The tensor with this index or name."""
        if isinstance(key, str):
            found = [index for index, tensor in enumerate(self.tensors) if tensor.name == key]
            if len(found) != 1:
                raise InputError(
                    f"tensors {found} are all named {key!r}; use an index" if found else f"no tensor is named {key!r}"
                )
            key = found[0]
        if not 0 <= key < len(self.tensors):
            raise InputError(f"there is no tensor {key}: the graph has {len(self.tensors)}")
        return self.tensors[key]

    def indices(self) -> dict[Tensor, int]:
        return {tensor: index for index, tensor in enumerate(self.tensors)}

    def stored_elements(self) -> int:
        """The number of elements in the largest constant whose bytes the file holds."""
        held = (t for t in self.tensors if t.data is not None and t.type.size <= 4 * t.data.size)
        return max((tensor.type.size for tensor in held), default=0)

    def used_tensors(self) -> Iterator[Tensor]:
        """Every tensor that the graph refers to, in order of use and with repeats."""
        per_operator = (t for op in self.operators for t in (*op.present_inputs, *op.intermediates, *op.outputs))
        for tensor in (*self.inputs, *per_operator, *self.outputs):
            yield tensor
            if tensor.quantization and tensor.quantization.details:
                yield from (t for t in tensor.quantization.details.fields.values() if isinstance(t, Tensor))

    def __repr__(self) -> str:
        return f"<Graph {self.name!r}: {len(self.operators)} operators, {len(self.tensors)} tensors>"


@dataclass(slots=True)
class Signature:
    """A named entry point: a graph, by index, and names for its inputs and outputs."""

    name: str
    graph: int
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]
    extras: dict[str, Any] = field(default_factory=dict)

    def fits(self, graph: Graph) -> bool:
        """Whether it names all of the graph's inputs, and only outputs of the graph."""
        return set(self.inputs.values()) == set(graph.inputs) and set(self.outputs.values()) <= set(graph.outputs)


@dataclass(eq=False, slots=True)
class Metadata:
    name: str
    data: Array


@dataclass(eq=False)
class Network:
    """All that a model file holds. The first graph is the main one."""

    format: Format
    graphs: list[Graph]
    description: str = ""
    signatures: list[Signature] = field(default_factory=list)
    metadata: list[Metadata] = field(default_factory=list)
    archive: bytes = field(default=b"", repr=False)
    """The zip of associated files that follows the FlatBuffer, as a zip file of its own."""
    extras: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def main(self) -> Graph:
        return self.graphs[0]

    @property
    def tosa_version(self) -> tuple[int, int]:
        """The major and minor version that a TOSA file states; a graph that is built or upgraded is 1.0."""
        stated = self.extras.get("version") if self.format == "tosa" else None
        return (stated["_major"], stated["_minor"]) if stated else (1, 0)

    def graph(self, key: int | str) -> Graph | None:
        """The graph that an option refers to: circle and tflite use its index, TOSA its name."""
        if isinstance(key, str):
            return next((graph for graph in self.graphs if graph.name == key), None)
        return self.graphs[key] if 0 <= key < len(self.graphs) else None

    def reachable(self, start: Graph) -> list[Graph]:
        """`start` and every graph that it calls, directly or not."""
        found = [start]
        for graph in found:
            for key in {key: None for operator in graph.operators for key in operator.callees}:
                if (callee := self.graph(key)) and callee not in found:
                    found.append(callee)
        return found

    def place(self, graph: Graph, part: str) -> str:
        """The location of `part` in a message: prefixed with its subgraph, unless that is the main graph."""
        return part if graph is self.main else f"subgraph {self.graphs.index(graph)}, {part}"


def require_network(model: object) -> None:
    """Refuse anything but a network, such as a path passed to a public function by mistake."""
    if not isinstance(model, Network):
        raise InputError(f"this takes a model from circletool.load or a builder, not a {type(model).__name__}")
