"""What an offline plan comes to in the arena, and the search for the best one."""

from collections.abc import Sequence
from typing import NamedTuple

from circletool.errors import InvalidModelError, warn
from circletool.formats.circle import offline_plan
from circletool.formats.circle.arena import Block
from circletool.formats.circle.offline_plan import ONLINE
from circletool.targets.arena.loading import Loader, Usage
from circletool.targets.arena.placement import candidates, head_of, live_bytes, micro_offsets


class Layout(NamedTuple):
    """The outcome of one offline plan."""

    offsets: list[int]
    """The plan's entry for each tensor of the model."""
    placed: dict[int, int]
    """By slot, where the tensors of the head then lie if there is no scratch."""
    tensor_head: int
    usages: list[Usage]
    """In each build of the target."""

    @property
    def usage(self) -> Usage:
        """In the build that needs most."""
        return max(self.usages, key=lambda usage: (usage.arena, usage.head))

    @property
    def heads(self) -> list[int]:
        """What a plan should make small, the most important first."""
        return [*sorted((usage.head for usage in self.usages), reverse=True), self.tensor_head]

    def beats(self, other: "Layout") -> bool:
        ours, theirs = ((each.usage.arena, each.heads) for each in (self, other))
        return ours < theirs and self.tensor_head <= other.tensor_head


def layout_of(loaders: Sequence[Loader], offsets: list[int]) -> Layout:
    blocks = loaders[0].schedule.blocks(variables=offline_plan.fixed_slots(offsets))
    placed = micro_offsets(blocks, [offsets[block.slot] for block in blocks])
    by_slot = {block.slot: offset for block, offset in zip(blocks, placed, strict=True)}
    return Layout(offsets, by_slot, head_of(blocks, placed), [each.usage(offsets, blocks, placed) for each in loaders])


def embedded_layout(loaders: Sequence[Loader], overlaps_on_purpose: bool) -> tuple[Layout | None, bool]:
    """What the model's own plan comes to, if TFLite Micro can follow it, and whether it is sound."""
    schedule = loaders[0].schedule
    if (entry := offline_plan.embedded(schedule.network)) is None:
        return None, False
    try:
        offsets = offline_plan.read_offsets(entry, schedule.network)
    except InvalidModelError as error:
        warn(f"TFLite Micro cannot use the model's own arena plan: {error}")
        return None, False
    is_sound = overlaps_on_purpose or not any(offline_plan.faults(schedule, offsets))
    if not is_sound:
        warn("the model's own arena plan is faulty; `circletool verify` says where")
    return layout_of(loaders, offsets), is_sound


def best_layout(loaders: Sequence[Loader], tensors: Sequence[Block], default: Layout) -> Layout:
    """The best layout found, which is never worse than `default`."""
    schedule = loaders[0].schedule
    reserved = set(offline_plan.variable_lookups(schedule.network).values())

    def fixing(placed: Sequence[int]) -> Layout:
        # A plan has no place for scratch buffers: TFLite Micro fits them into the gaps.
        offsets = [ONLINE] * len(schedule.tensors)
        for block, offset in zip(tensors, placed, strict=False):
            offsets[block.slot] = ONLINE if block.slot in reserved else offset
        return layout_of(loaders, offsets)

    best = default
    for build, loader in enumerate(loaders):
        everything = [*tensors, *loader.scratch]
        bound = int(live_bytes(everything, len(schedule.steps)).max())
        search = candidates(everything, bound)
        while best.usages[build].head > bound and (found := next(search, None)):
            if (trial := fixing(found)).heads < best.heads and trial.tensor_head <= default.tensor_head:
                best = trial
    # Fixed offsets could leave the other buffers worse gaps than TFLite Micro finds when it places everything.
    if best is default and not any(each.scratch for each in loaders) and reserved.isdisjoint(default.placed):
        return fixing([default.placed[block.slot] for block in tensors])
    return best
