"""Places the buffers in one arena: the state first, and then the tensors and scratch of a run.

TFLite Micro's planner, and so `targets.arena`, keeps buffers that are live together apart. Here a result may overlap
an input that its operator is the last to read, so each pair of buffers has its own range of forbidden distances.
"""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from circletool.compiler.steps import Buffer, Schedule, Step
from circletool.ir import DType, TensorType

ALIGNMENT = 8
_PLACEMENTS = 20_000
"""The search stops after it has placed about this many buffers, over all rounds."""
_MOST_ROUNDS = 300

_Conflicts = dict[Buffer, list[tuple[Buffer, int, int]]]
"""For a buffer: others, each with the open range that is forbidden for its offset minus the other's."""


@dataclass(frozen=True)
class Layout:
    offsets: dict[Buffer, int]
    scratch: list[int]
    """The offset of each step's scratch."""
    state_bytes: int
    arena_bytes: int


def lay_out(plan: Schedule) -> Layout:
    offsets, state_bytes = {}, 0
    for buffer in plan.state:
        offsets[buffer] = state_bytes
        state_bytes += _aligned(buffer.size)
    lives = _lifetimes(plan)
    hosts, leads = _overlaps(plan, lives)
    scratch = [_scratch(step) for step in plan.steps]
    lives |= {buffer: (time, time) for time, buffer in enumerate(scratch) if buffer.size}
    sizes: dict[Buffer, int] = defaultdict(int)
    for buffer in lives:
        host = hosts.get(buffer, buffer)
        sizes[host] = max(sizes[host], _aligned(buffer.size))
    placed, span = _search(sizes, _conflicts(lives, hosts, leads))
    offsets |= {buffer: state_bytes + placed[hosts.get(buffer, buffer)] for buffer in lives}
    arena_bytes = max(state_bytes + span, ALIGNMENT)
    return Layout(offsets, [offsets.get(buffer, 0) for buffer in scratch], state_bytes, arena_bytes)


def _aligned(size: int) -> int:
    return size + -size % ALIGNMENT


def _scratch(step: Step) -> Buffer:
    return Buffer(TensorType(DType.INT8, (max((call.scratch_bytes for call in step.calls), default=0),)))


def _lifetimes(plan: Schedule) -> dict[Buffer, tuple[int, int]]:
    """The first and the last step at which each buffer of a run is live."""
    uses = [(-1, plan.storage[tensor]) for tensor in plan.graph.inputs]
    uses += [(time, used) for time, step in enumerate(plan.steps) for used in (*step.inputs, *step.outputs)]
    uses += [(len(plan.steps), plan.storage[tensor]) for tensor in plan.graph.outputs]
    lives: dict[Buffer, tuple[int, int]] = {}
    for time, used in uses:
        if isinstance(used, Buffer) and not used.is_state:
            lives[used] = lives.get(used, (time,))[0], time
    return lives


def _overlaps(
    plan: Schedule, lives: dict[Buffer, tuple[int, int]]
) -> tuple[dict[Buffer, Buffer], dict[tuple[Buffer, Buffer], int]]:
    """The buffer whose offset each in-place result takes, and the lead of each result that may overlap its input."""
    hosts: dict[Buffer, Buffer] = {}
    leads = {}
    for time, step in enumerate(plan.steps):
        calls = [call for call in step.calls if call.output is not None]
        if len(calls) != 1 or (lead := calls[0].lead) is None or (result := step.outputs[0]).is_state:
            continue
        for source in (step.inputs[position] for position in calls[0].replaceable):
            if isinstance(source, Buffer) and not source.is_state and lives[source][1] == time:
                if lead:
                    leads[result, source] = _aligned(lead)
                else:
                    hosts[result] = hosts.get(source, source)
                break
    return hosts, leads


def _conflicts(
    lives: dict[Buffer, tuple[int, int]], hosts: dict[Buffer, Buffer], leads: dict[tuple[Buffer, Buffer], int]
) -> _Conflicts:
    conflicts: _Conflicts = defaultdict(list)
    live: list[Buffer] = []
    for later in sorted(lives, key=lives.__getitem__):
        live = [buffer for buffer in live if lives[buffer][1] >= lives[later][0]]
        for earlier in live:
            first, second = hosts.get(earlier, earlier), hosts.get(later, later)
            below, above = _aligned(later.size), _aligned(earlier.size)
            below = min(below, leads.get((later, earlier), below))
            if first is not second:
                conflicts[second].append((first, -below, above))
                conflicts[first].append((second, -above, below))
        live.append(later)
    return conflicts


def _search(sizes: dict[Buffer, int], conflicts: _Conflicts) -> tuple[dict[Buffer, int], int]:
    """The best of several orders. It is seeded, so a model always compiles to the same text."""
    return min((_place(order, sizes, conflicts) for order in _orders(sizes)), key=lambda placement: placement[1])


def _orders(sizes: dict[Buffer, int]) -> Iterator[list[Buffer]]:
    yield list(sizes)
    yield list(reversed(sizes))
    yield sorted(sizes, key=lambda buffer: -sizes[buffer])
    generator = random.Random(0)
    for _ in range(min(_MOST_ROUNDS, len(sizes) ** 2, _PLACEMENTS // max(len(sizes), 1))):
        weights = {buffer: size * generator.random() for buffer, size in sizes.items()}
        yield sorted(sizes, key=weights.__getitem__, reverse=True)


def _place(order: list[Buffer], sizes: dict[Buffer, int], conflicts: _Conflicts) -> tuple[dict[Buffer, int], int]:
    """Put each buffer in turn where it widens the arena least, which may be below all others."""
    offsets: dict[Buffer, int] = {}
    bottom = top = 0
    for buffer in order:
        size = sizes[buffer]
        taken = sorted(
            (offsets[other] + low, offsets[other] + high) for other, low, high in conflicts[buffer] if other in offsets
        )
        upward, downward = bottom, top - size
        for low, high in taken:
            upward = high if low < upward < high else upward
        for low, high in sorted(taken, key=lambda span: -span[1]):
            downward = low if low < downward < high else downward
        offsets[buffer] = offset = upward if max(upward + size - top, 0) <= max(bottom - downward, 0) else downward
        bottom, top = min(bottom, offset), max(top, offset + size)
    return {buffer: offset - bottom for buffer, offset in offsets.items()}, top - bottom
