"""What a kernel destroys when it writes past the end of its scratch buffer."""

from circletool.formats.circle import offline_plan
from circletool.formats.circle.arena import Schedule
from circletool.ir import Network, Operator
from circletool.targets.arena.loading import Loader
from circletool.targets.arena.memory_model import MemoryModel
from circletool.targets.arena.placement import micro_offsets


def overwrites_a_tensor(model: Network, operator: Operator, written: int, memory: MemoryModel) -> bool:
    """Whether a live tensor lies within `written` bytes of the start of the operator's scratch."""
    schedule, entry = Schedule(model), offline_plan.embedded(model)
    offsets = offline_plan.read_offsets(entry, model) if entry else [offline_plan.ONLINE] * len(schedule.tensors)
    tensors, scratch = schedule.blocks(offline_plan.fixed_slots(offsets)), Loader(schedule, memory).scratch
    placed = micro_offsets(tensors + scratch, [offsets[block.slot] for block in tensors])
    life = schedule.operator_lives().get(operator)
    return any(
        start < offset < start + written and tensor.first <= own.last and own.first <= tensor.last
        for own, start in zip(scratch, placed[len(tensors) :], strict=True)
        if (own.first, own.last) == life
        for tensor, offset in zip(tensors, placed, strict=False)
    )
