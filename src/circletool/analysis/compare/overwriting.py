"""Finds tensors that were read from the arena after the run, when later ones had taken their place.

No plan is assumed: every planner aligns its tensors, so a later tensor's bytes show up in whole aligned blocks.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from circletool.analysis.compare.references import Counterpart, Layers
from circletool.formats.circle.arena import ALIGNMENT
from circletool.ir import Array, Graph

_LEAST_VARIETY = 5
"""A block with fewer different bytes, as after a RELU, could recur by chance."""
_MOST_BLOCKS = 2**14


def overwritten(graph: Graph, ours: Layers, theirs: Mapping[int, Counterpart]) -> dict[int, list[int]]:
    """For each such tensor, the later ones whose bytes it holds."""
    found, indices = {}, graph.indices()
    our_holders: defaultdict[bytes, set[int]] = defaultdict(set)
    last_holders: dict[bytes, int] = {}
    for tensor in reversed([*graph.inputs, *(y for operator in graph.operators for y in operator.outputs)]):
        if (index := indices[tensor]) not in ours or tensor.dtype.numpy.hasobject:
            continue
        own = _blocks(ours[index])
        dumped = _blocks(theirs[index].leading.astype(ours[index].dtype)) if index in theirs else set()
        # Operators such as RESHAPE copy blocks, wrong ones too, and that is no sign of overwriting.
        copies = {holder for block in own for holder in our_holders.get(block, ())}
        # Our input may have come from the dump, and is then overwritten as well.
        is_dumped_input = tensor in graph.inputs and dumped == own
        suspect = dumped if is_dumped_input else dumped - own
        sources = (last_holders.get(block) for block in suspect if own or block in our_holders)
        foreign = [source for source in sources if source is not None and source not in copies]
        if foreign and (is_dumped_input or 2 * len(foreign) >= len(suspect)):
            found[index] = sorted(set(foreign))
        for block in own:
            our_holders[block].add(index)
        for block in own | dumped:
            last_holders.setdefault(block, index)
    return found


def _blocks(values: Array) -> set[bytes]:
    count = min(values.nbytes // ALIGNMENT, _MOST_BLOCKS)
    blocks = np.frombuffer(values.tobytes(), np.uint8, count * ALIGNMENT).reshape(count, ALIGNMENT)
    variety = 1 + np.count_nonzero(np.diff(np.sort(blocks)), axis=1)
    return {block.tobytes() for block in blocks[variety >= _LEAST_VARIETY]}
