"""Moves a model's data out of a memory-mapped file, because Windows cannot replace a file while it is mapped."""

from dataclasses import replace
from typing import Any

import numpy as np

from circletool.formats.circle import appended, buffers
from circletool.formats.circle.compression import Compression
from circletool.formats.files import PathLike, chunks, mapping_of, mappings_of_file
from circletool.ir import Array, Network


def unmap(network: Network, path: PathLike) -> None:
    """Copy into memory whatever `network` views in the file at `path`. The mapping closes with its last view."""
    if not (mappings := mappings_of_file(path)):
        return
    # Tensors that share a buffer must go on sharing one object. The original is kept so that its id stays unique.
    copies: dict[int, tuple[Array, Array]] = {}

    def copied(data: Any) -> Any:
        if mapping_of(data) not in mappings:
            return data
        if id(data) not in copies:
            copies[id(data)] = data, _copy(data)
        return copies[id(data)][1]

    for graph in network.graphs:
        for tensor in graph.tensors:
            tensor.data = copied(tensor.data)
    network.metadata = [replace(entry, data=copied(entry.data)) for entry in network.metadata]
    for entry in network.metadata:
        if isinstance(entry, Compression):
            entry.constants = [replace(c, indices=copied(c.indices), table=copied(c.table)) for c in entry.constants]
    if loaded := network.extras.get(buffers.EXTRAS_KEY):
        network.extras[buffers.EXTRAS_KEY] = replace(loaded, contents=list(map(copied, loaded.contents)))
    if after := network.extras.get(appended.EXTRAS_KEY):
        code, unknown = ({key: copied(data) for key, data in part.items()} for part in (after.npu_code, after.unknown))
        network.extras[appended.EXTRAS_KEY] = replace(after, npu_code=code, unknown=unknown)


def _copy(data: Array) -> Array:
    """In chunks, so that the file's pages and their copy are not both resident."""
    copy, position = np.empty(data.nbytes, np.uint8), 0
    for chunk in chunks([data.data]):
        copy[position : position + len(chunk)] = chunk
        position += len(chunk)
    return copy
