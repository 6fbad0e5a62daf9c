"""TFLite Micro's offline arena plan: a metadata entry with an offset for each tensor.

TFLite Micro follows a plan whose tensors overlap, and computes wrong results. So a plan is written only if it has
been checked, or if it was loaded from a file and the graphs have not changed since.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from circletool.errors import CircletoolError, InvalidModelError, warn
from circletool.formats.circle.arena import NEVER, Block, Schedule, tensor_bytes
from circletool.ir import Array, Metadata, Network, Operator, Tensor

METADATA_NAME = "OfflineMemoryAllocation"
ONLINE = -1
"""The offset that leaves a tensor to TFLite Micro's own planner."""
ETHOS_U = "CUSTOM:ethos-u"
"""Its compiler makes the plan, with overlaps on purpose, and the offsets are part of its command stream."""
_HEADER_WORDS = 3


class Fault(NamedTuple):
    code: str
    slot: int
    message: str


@dataclass(eq=False, slots=True)
class _LoadedPlan(Metadata):
    made_for: object


def entry_for(network: Network, offsets: Sequence[int]) -> Metadata:
    return Metadata(METADATA_NAME, np.array([1, len(network.graphs), len(offsets), *offsets], "<i4").view(np.uint8))


def embedded(network: Network) -> Metadata | None:
    """The entry that TFLite Micro follows, which is the last."""
    return next((entry for entry in reversed(network.metadata) if entry.name == METADATA_NAME), None)


def read_offsets(entry: Metadata, network: Network) -> list[int]:
    words: list[int] = np.frombuffer(entry.data.tobytes(), "<i4", entry.data.size // 4).tolist()
    count = sum(len(graph.tensors) for graph in network.graphs)
    if len(words) >= _HEADER_WORDS and words[2] != count:
        raise InvalidModelError(f"it is for {words[2]} tensors, but the model has {count}")
    if len(words) < _HEADER_WORDS + count:
        raise InvalidModelError(f"its {entry.data.size} bytes cannot hold the offsets of {count} tensors")
    return words[_HEADER_WORDS : _HEADER_WORDS + count]


def fixed_slots(offsets: Sequence[int]) -> set[int]:
    return {slot for slot, offset in enumerate(offsets) if offset != ONLINE}


def planned_blocks(schedule: Schedule, offsets: Sequence[int]) -> list[Block]:
    """The schedule's blocks, and the variables that the plan moves from the tail to the head."""
    return schedule.blocks() + [
        Block(tensor_bytes(tensor), 0, len(schedule.steps) - 1, slot)
        for slot, tensor in enumerate(schedule.tensors)
        if tensor.is_variable and offsets[slot] != ONLINE
    ]


def ethos_u_scratch(operator: Operator) -> list[Tensor]:
    """The NPU's working memory: two inputs, after the command stream and the weights, that nothing writes."""
    return [tensor for tensor in operator.inputs[2:4] if tensor] if operator.kind == ETHOS_U else []


def variable_lookups(network: Network) -> dict[Tensor, int]:
    """For each variable, the slot whose offset decides whether TFLite Micro allocates it in the tail.

    That should be the variable's own slot. TFLite Micro takes its index within its subgraph, which outside the main
    graph is the slot of another tensor.
    """
    return {t: index for graph in network.graphs for index, t in enumerate(graph.tensors) if t.is_variable}


def variables_in_tail(network: Network, offsets: Sequence[int]) -> list[Tensor]:
    return [variable for variable, slot in variable_lookups(network).items() if offsets[slot] == ONLINE]


def faults(schedule: Schedule, offsets: Sequence[int]) -> Iterator[Fault]:
    """A plan without faults never lets one tensor overwrite another that is still needed."""
    slots = {tensor: slot for slot, tensor in enumerate(schedule.tensors)}
    for variable, lookup in variable_lookups(schedule.network).items():
        if offsets[slots[variable]] == ONLINE and offsets[lookup] != ONLINE:
            message = (
                f"TFLite Micro gives this variable no memory and crashes, because it mistakes entry {lookup} of the "
                f"arena plan for the variable's; that entry must be {ONLINE}"
            )
            yield Fault("plan-variable", slots[variable], message)
    # Vela lays the other tensors inside the NPU's scratch, and may overlap the operands of one of its operators.
    npu = [operator for _, operator in schedule.operators() if operator.kind == ETHOS_U]
    enclosing = {slots.get(tensor) for operator in npu for tensor in ethos_u_scratch(operator)}
    operands = [{slots.get(tensor) for tensor in (*op.present_inputs, *op.outputs)} for op in npu]
    fixed = fixed_slots(offsets) - enclosing
    blocks = [block for block in planned_blocks(schedule, offsets) if block.slot in fixed and block.last != NEVER]
    for block in blocks:
        offset, width = offsets[block.slot], schedule.tensors[block.slot].dtype.numpy.itemsize
        if offset < 0:
            yield Fault("plan-offset", block.slot, f"the arena plan puts it at {offset}, before the arena")
        elif offset % width:
            yield Fault("plan-offset", block.slot, f"the arena plan puts its {width}-byte elements at offset {offset}")
    reshapes = (op for _, op in schedule.operators() if op.kind == "RESHAPE" and op.present_inputs and op.outputs)
    same_bytes = {slots.get(op.outputs[0]): slots.get(op.present_inputs[0]) for op in reshapes}
    for later, earlier in _overlaps(schedule, blocks, offsets):
        sharing = (b for b in earlier if same_bytes.get(later.slot) != b.slot or offsets[b.slot] != offsets[later.slot])
        if other := next((b for b in sharing if not any({later.slot, b.slot} <= group for group in operands)), None):
            graph, index = schedule.locate(other.slot)
            name = f"tensor {index} ({schedule.tensors[other.slot].name!r})"
            message = (
                f"the arena plan puts it at {offsets[later.slot]}, over "
                f"{schedule.network.place(schedule.network.graphs[graph], name)} at {offsets[other.slot]}, "
                f"though both are needed at {schedule.describe(max(later.first, 0))}"
            )
            yield Fault("plan-overlap", later.slot, message)


def _overlaps(
    schedule: Schedule, blocks: list[Block], offsets: Sequence[int]
) -> Iterator[tuple[Block, Iterator[Block]]]:
    """Yield each block that overlaps live blocks, together with those blocks."""
    blocks = sorted(blocks, key=lambda block: block.first)
    starts: Array = np.array([offsets[block.slot] for block in blocks], np.int64)
    ends = starts + [tensor_bytes(schedule.tensors[block.slot]) for block in blocks]
    lasts = np.array([block.last for block in blocks], np.int64)
    oldest = 0
    for i, block in enumerate(blocks):
        while oldest < i and blocks[oldest].last < block.first:
            oldest += 1
        before = slice(oldest, i)
        hits = (lasts[before] >= block.first) & (starts[before] < ends[i]) & (ends[before] > starts[i])
        if hits.any():
            yield block, map(blocks.__getitem__, oldest + np.flatnonzero(hits))


def note_loaded(network: Network) -> None:
    """Remember the graphs that a file's plan came with."""
    if embedded(network):
        fingerprint = _fingerprint(network)
        network.metadata = [
            _LoadedPlan(entry.name, entry.data, fingerprint) if entry.name == METADATA_NAME else entry
            for entry in network.metadata
        ]


def metadata_to_write(network: Network) -> list[Metadata]:
    """The model's metadata, without an arena plan that edits have invalidated."""
    entry = embedded(network)
    if entry is None or (isinstance(entry, _LoadedPlan) and entry.made_for == _fingerprint(network)):
        return network.metadata
    try:
        schedule = Schedule(network)
        fault = next(faults(schedule, read_offsets(entry, network)), None)
        reason = fault and f"tensor {schedule.tensors[fault.slot].name!r}: {fault.message}"
    except CircletoolError as error:
        reason = str(error)
    if not reason:
        return network.metadata
    warn(f"the arena plan no longer fits the model and is dropped ({reason}); `circletool plan` can write a new one")
    return [entry for entry in network.metadata if entry.name != METADATA_NAME]


def _fingerprint(network: Network) -> object:
    """Everything in the model that an arena plan depends on."""
    fingerprint = []
    for graph in network.graphs:
        indices = graph.indices()
        lists = [graph.inputs, graph.outputs, *(s for op in graph.operators for s in (op.present_inputs, op.outputs))]
        fingerprint.append(
            (
                [(t.dtype, t.shape, t.data is None, t.is_variable) for t in graph.tensors],
                [(operator.kind, operator.callees) for operator in graph.operators],
                [[indices.get(tensor) for tensor in tensors] for tensors in lists],
            )
        )
    return fingerprint
