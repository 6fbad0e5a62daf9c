"""TFLite Micro's compressed weights: bit-packed indices into a lookup table, listed in a metadata entry.

Loading decompresses them, so that everything else sees ordinary constants. Saving stores a constant in its compressed
form again if it is unchanged, and writes the entry anew with the tensor and buffer indices of the new file.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from circletool.errors import CircletoolError, InvalidModelError, UnsupportedError, located, warn
from circletool.formats.circle.buffers import BufferTable, LoadedBuffers
from circletool.formats.flatbuffer import Tree, decode, encode, load_schema
from circletool.ir import Array, DType, Graph, Metadata, Network, Operator, Tensor
from circletool.ir.lookup_tables import channels_of, looked_up
from circletool.limits import limits

METADATA_NAME = "COMPRESSION_METADATA"
_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
_MAY_BE_COMPRESSED = {"ASSIGN_VARIABLE": (1,), "CONCATENATION": range(10), "RESHAPE": (1,), "TRANSPOSE_CONV": (0, 1, 3)}
"""Input positions. TFLite Micro never reads the two that are shapes."""


@dataclass(frozen=True, eq=False)
class CompressedConstant:
    data: Array
    """The decompressed bytes. A tensor is unchanged as long as its `data` is this object."""
    layout: object
    misreaders: frozenset[str]
    """The kinds of the operators that could not decompress it in the loaded file either."""
    indices: Array
    table: Array
    index_bits: int


@dataclass(eq=False, slots=True)
class Compression(Metadata):
    constants: list[CompressedConstant]


def decompress(network: Network, buffers: LoadedBuffers) -> None:
    """An entry that cannot be read stays as it is, and `require_decompressed` then refuses the model."""
    entries = [entry for entry in network.metadata if entry.name == METADATA_NAME]
    if len(entries) != 1:
        return
    try:
        constants = _read_constants(entries[0], network, buffers)
    except CircletoolError as error:
        warn(f"the compressed weights cannot be read: {error}")
        return
    for tensor, constant in constants.items():
        tensor.data = constant.data
    tables = {id(constant.table) for constant in constants.values()}
    buffers.unused -= {index for index, data in enumerate(buffers.contents) if id(data) in tables}
    position = network.metadata.index(entries[0])
    network.metadata[position] = Compression(METADATA_NAME, entries[0].data, list(constants.values()))


def require_decompressed(network: Network) -> None:
    if any(entry.name == METADATA_NAME and not isinstance(entry, Compression) for entry in network.metadata):
        raise UnsupportedError(f"its weights are compressed, and its {METADATA_NAME} is damaged or too new to read")


def compressed_tensors(network: Network) -> dict[Tensor, CompressedConstant]:
    """The tensors that saving stores in their compressed form."""
    loaded = _loaded_constants(network)
    found: dict[Tensor, CompressedConstant] = {}
    # TFLite Micro refuses an entry in which a subgraph without compressed tensors precedes one that has some.
    for graph in network.graphs if loaded else ():
        count, misreaders = len(found), _misreaders(graph)
        for tensor in graph.tensors:
            constant = loaded.get(id(tensor.data))
            is_readable = constant and misreaders[tensor] <= constant.misreaders
            if constant and is_readable and constant.layout == _layout(tensor):
                found[tensor] = constant
        if len(found) == count:
            break
    return found


def with_current_indices(
    metadata: list[Metadata], network: Network, tensors: dict[Tensor, CompressedConstant], buffers: BufferTable
) -> list[Metadata]:
    """`metadata`, with the entry rewritten for a file in which `tensors` are compressed."""
    if not (entry := next((entry for entry in metadata if isinstance(entry, Compression)), None)):
        return metadata
    if count := len(entry.constants) - len(set(tensors.values())):
        warn(f"{count} of {len(entry.constants)} compressed constants were removed or are now stored uncompressed")
    if not tensors:
        return [other for other in metadata if other is not entry]
    listed = [
        [
            {"tensor": index, "value_buffer": buffers.number(constant.table), "index_bitwidth": constant.index_bits}
            for index, tensor in enumerate(graph.tensors)
            if (constant := tensors.get(tensor))
        ]
        for graph in network.graphs
    ]
    if (listed := [items for items in listed if items]) == _listed_tensors(entry):
        return metadata
    data = encode({"subgraphs": [{"lut_tensors": items} for items in listed]}, load_schema("compression"))
    return [replace(entry, data=np.frombuffer(data, np.uint8)) if other is entry else other for other in metadata]


def _loaded_constants(network: Network) -> dict[int, CompressedConstant]:
    entries = (entry for entry in network.metadata if isinstance(entry, Compression))
    return {id(constant.data): constant for entry in entries for constant in entry.constants}


def _listed_tensors(entry: Metadata) -> list[list[Tree]]:
    """For each subgraph, its compressed tensors in order of their indices."""
    tree, _ = decode(entry.data.tobytes(), load_schema("compression"))
    subgraphs = tree.get("subgraphs", [])
    listed = [sorted(subgraph.get("lut_tensors", ()), key=lambda item: item["tensor"]) for subgraph in subgraphs]
    tables = [tree, *subgraphs, *(item for items in listed for item in items)]
    if tree["schema_version"] > 1 or any(key.startswith("#") for table in tables for key in table):
        raise UnsupportedError(f"{METADATA_NAME} is newer than our schema")
    return listed


def _read_constants(entry: Metadata, network: Network, buffers: LoadedBuffers) -> dict[Tensor, CompressedConstant]:
    listed, constants = _listed_tensors(entry), {}
    if not 0 < len(listed) <= len(network.graphs):
        raise InvalidModelError(f"{METADATA_NAME} lists {len(listed)} subgraphs of {len(network.graphs)}")
    stored, unpacked = sum(data.size for data in buffers.contents if data is not None), 0
    for graph, items in zip(network.graphs, listed, strict=False):
        misreaders = _misreaders(graph)
        for item in items:
            tensor, number, bits = graph.tensor(item["tensor"]), item["value_buffer"], item["index_bitwidth"]
            with located(f"tensor {tensor.name!r}"):
                table = buffers.contents[number] if number < len(buffers.contents) else None
                if table is None or tensor.data is None or tensor in constants:
                    raise InvalidModelError("it needs one buffer of indices and one lookup table")
                unpacked += tensor.data.size
                limits.check("sharing_factor", unpacked // stored, "growth through shared buffers")
                if tensor.sparsity is not None:
                    raise UnsupportedError("a lookup table cannot hold sparse values")
                data = looked_up(tensor.type, tensor.data, table, bits)
            kinds = frozenset(misreaders[tensor])
            constants[tensor] = CompressedConstant(data, _layout(tensor), kinds, tensor.data, table, bits)
    return constants


def _layout(tensor: Tensor) -> object:
    return tensor.dtype, tensor.shape, channels_of(tensor.type)


def misread_inputs(operator: Operator) -> list[Tensor]:
    """The inputs whose indices TFLite Micro's reference kernel would take for values, if they were compressed."""
    readable = _MAY_BE_COMPRESSED.get(operator.kind, ())
    if operator.kind in _WEIGHTED and not any(x and x.dtype is DType.INT4 for x in operator.inputs[1:2]):
        readable = (1, 2)
    return [x for position, x in enumerate(operator.inputs) if x and position not in readable]


def _misreaders(graph: Graph) -> defaultdict[Tensor, set[str]]:
    kinds: defaultdict[Tensor, set[str]] = defaultdict(set, {tensor: {"output"} for tensor in graph.outputs})
    for operator in graph.operators:
        for tensor in misread_inputs(operator):
            kinds[tensor].add(operator.kind)
    return kinds
