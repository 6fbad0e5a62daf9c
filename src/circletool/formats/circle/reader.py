"""Converts a decoded circle or tflite FlatBuffer to the IR."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from circletool.errors import DanglingReferencesError, InvalidModelError, warn
from circletool.formats.circle import buffers, compression, offline_plan, operators, stale
from circletool.formats.flatbuffer import Schema, Tree
from circletool.formats.flatbuffer.options import leftovers, plain_options
from circletool.ir import (
    Array,
    DType,
    Format,
    Graph,
    Metadata,
    Network,
    Operator,
    Quantization,
    QuantizationDetails,
    Signature,
    Tensor,
)

T = TypeVar("T")

USUAL_VERSION = {"circle": 0, "tflite": 3}
TENSOR_REFERENCES = ("scales", "zero_points")
"""The fields of quantization details that hold a tensor's index."""
NEWER_FIELDS = "newer_fields"
"""The key in a network's extras for the fields newer than our schema in tables that have no object in the IR."""

# The fields that the IR has a place for; the others go to `extras`.
_IR_FIELDS = {
    table: frozenset(names.split())
    for table, names in {
        "Model": "version operator_codes subgraphs description buffers metadata signature_defs",
        "SubGraph": "tensors inputs outputs operators name",
        "Tensor": "shape type buffer name quantization is_variable sparsity shape_signature",
        "QuantizationParameters": "scale zero_point details details_type quantized_dimension",
        "Operator": "opcode_index inputs outputs custom_options intermediates " + " ".join(operators.OPTION_KEYS),
        "SignatureDef": "inputs outputs signature_key subgraph_index",
    }.items()
}
_NO_BYTES = np.zeros(0, np.uint8)


def from_tree(tree: Tree, schema: Schema) -> Network:
    """Every buffer of `tree` must hold its own data."""
    reader = _Reader(tree, schema)
    network = reader.network()
    if reader.faults:
        more = f" (and {len(reader.faults) - 1} more; `circletool verify` lists them)" if reader.faults[1:] else ""
        error = DanglingReferencesError(": ".join(reader.faults[0]) + more)
        error.faults = reader.faults
        raise error
    compression.decompress(network, reader.buffers)
    offline_plan.note_loaded(network)
    stale.note_loaded(network)
    return network


def _newer_fields_outside_the_ir(tree: Tree) -> list[str]:
    signatures = tree.get("signature_defs", ())
    tables = {
        "OperatorCode": tree.get("operator_codes", ()),
        "Buffer": tree.get("buffers", ()),
        "Metadata": tree.get("metadata", ()),
        "TensorMap": [entry for table in signatures for side in ("inputs", "outputs") for entry in table.get(side, ())],
    }
    slots = ((name, key[1:]) for name, found in tables.items() for table in found for key in table if key[0] == "#")
    return [f"slot {slot} of table {name}" for name, slot in dict.fromkeys(slots)]


def _numbers(table: Tree, name: str) -> list[int]:
    return table[name].tolist() if name in table else []


class _Reader:
    def __init__(self, tree: Tree, schema: Schema) -> None:
        self.tree, self.schema = tree, schema
        self.faults: list[tuple[str, str]] = []
        contents = [table["data"] if len(table.get("data", ())) else None for table in tree.get("buffers", ())]
        self.buffers = buffers.LoadedBuffers(contents, set(range(len(contents))))
        self.codes = [(operators.read_kind(code, schema), code["version"]) for code in tree.get("operator_codes", ())]

    def pick(self, items: Sequence[T], index: int, what: str, place: str) -> T | None:
        if 0 <= index < len(items):
            return items[index]
        self.faults.append((place, f"there is no {what} {index}, only {len(items)} in all"))
        return None

    def tensors(self, graph: Graph, table: Tree, name: str, place: str) -> list[Tensor]:
        picked = (self.pick(graph.tensors, index, "tensor", f"{place}{name}") for index in _numbers(table, name))
        return [tensor for tensor in picked if tensor is not None]

    def buffer(self, index: int, place: str) -> Array | None:
        self.buffers.unused.discard(index)
        return self.pick(self.buffers.contents, index, "buffer", place) if index or self.buffers.contents else None

    def extras(self, table: Tree, name: str) -> Tree:
        return leftovers(table, name, self.schema, _IR_FIELDS[name])

    def network(self) -> Network:
        tree = self.tree
        if not tree.get("subgraphs"):
            raise InvalidModelError("the model has no subgraph")
        graphs = [self.graph(table, f"subgraph {i}, " if i else "") for i, table in enumerate(tree["subgraphs"])]
        extras = self.extras(tree, "Model") | {buffers.EXTRAS_KEY: self.buffers}
        if tree["version"] != USUAL_VERSION[self.schema.name]:
            extras["version"] = tree["version"]
        if newer := _newer_fields_outside_the_ir(tree):
            extras[NEWER_FIELDS] = newer
        return Network(
            cast(Format, self.schema.name),
            graphs,
            tree.get("description", ""),
            [entry for table in tree.get("signature_defs", ()) for entry in self.signature(table, graphs)],
            [self.metadata(table) for table in tree.get("metadata", ())],
            extras=extras,
        )

    def metadata(self, table: Tree) -> Metadata:
        name = table.get("name", "")
        data = self.buffer(table["buffer"], f"metadata {name!r}")
        return Metadata(name, _NO_BYTES if data is None else data)

    def signature(self, table: Tree, graphs: list[Graph]) -> Iterator[Signature]:
        """The runtimes load a model whose signature has gone stale, so a dangling index here is no fault."""
        name, number = table.get("signature_key", ""), table["subgraph_index"]
        if not 0 <= number < len(graphs):
            warn(f"signature {name!r} is left out, because there is no subgraph {number}")
            return
        signature, tensors = Signature(name, number, {}, {}, self.extras(table, "SignatureDef")), graphs[number].tensors
        for side, named in (("inputs", signature.inputs), ("outputs", signature.outputs)):
            for entry in table.get(side, ()):
                key, index = entry.get("name", ""), entry["tensor_index"]
                if 0 <= index < len(tensors):
                    named[key] = tensors[index]
                else:
                    warn(f"{key!r} is left out of signature {name!r}, because there is no tensor {index}")
        yield signature

    def graph(self, table: Tree, place: str) -> Graph:
        graph = Graph(table.get("name", ""), extras=self.extras(table, "SubGraph"))
        graph.tensors = [self.tensor(entry, f"{place}tensor {i}") for i, entry in enumerate(table.get("tensors", ()))]
        for index, tensor in enumerate(graph.tensors):
            if tensor.quantization and tensor.quantization.details:
                self.link_details(tensor.quantization.details.fields, graph, f"{place}tensor {index}")
        graph.inputs = self.tensors(graph, table, "inputs", f"{place}graph ")
        graph.outputs = self.tensors(graph, table, "outputs", f"{place}graph ")
        for index, entry in enumerate(table.get("operators", ())):
            graph.operators.append(self.operator(entry, graph, f"{place}operator {index}"))
        return graph

    def link_details(self, fields: dict[str, Any], graph: Graph, place: str) -> None:
        for name in TENSOR_REFERENCES:
            if name in fields:
                fields[name] = None if fields[name] == -1 else self.pick(graph.tensors, fields[name], "tensor", place)

    def tensor(self, table: Tree, place: str) -> Tensor:
        known = isinstance(table["type"], str)
        tensor = Tensor(
            table.get("name", ""),
            DType(table["type"].lower()) if known else DType.UNKNOWN,
            tuple(_numbers(table, "shape")),
            data=self.buffer(table["buffer"], place),
            is_variable=table["is_variable"],
            shape_signature=tuple(_numbers(table, "shape_signature")) or None,
            sparsity=table.get("sparsity"),
            extras=self.extras(table, "Tensor") | ({} if known else {"type": table["type"]}),
        )
        if "quantization" in table:
            tensor.quantization = self.quantization(table["quantization"])
            taken = _IR_FIELDS["QuantizationParameters"] if tensor.quantization else frozenset()
            rest = leftovers(table["quantization"], "QuantizationParameters", self.schema, taken)
            if rest := {key: value for key, value in rest.items() if np.size(value)}:
                tensor.extras["quantization"] = rest
        return tensor

    def quantization(self, table: Tree) -> Quantization | None:
        details = None
        if "details" in table:
            kind = table["details_type"]
            details = QuantizationDetails(str(kind), plain_options(table["details"], kind, self.schema))
        if not details and not len(table.get("scale", ())):
            return None
        return Quantization(table.get("scale", ()), table.get("zero_point", ()), table["quantized_dimension"], details)

    def operator(self, table: Tree, graph: Graph, place: str) -> Operator:
        kind, version = self.pick(self.codes, table["opcode_index"], "operator code", place) or ("", 1)
        options, extras = operators.read_options(table, kind, self.schema)
        inputs = _numbers(table, "inputs")
        return Operator(
            kind,
            [None if i == -1 else self.pick(graph.tensors, i, "tensor", f"{place}, inputs") for i in inputs],
            self.tensors(graph, table, "outputs", f"{place}, "),
            options,
            version,
            table.get("custom_options", _NO_BYTES).tobytes(),
            self.tensors(graph, table, "intermediates", f"{place}, "),
            extras | self.extras(table, "Operator"),
        )
