"""Will it fit: the arena that TFLite Micro needs for a model, and a plan that needs less."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from circletool.errors import InvalidModelError, UnsupportedError, warn
from circletool.formats.circle import offline_plan
from circletool.formats.circle.arena import Block, Schedule
from circletool.formats.circle.offline_plan import ETHOS_U, ONLINE
from circletool.formats.files import PathLike
from circletool.inference.structure import structural_findings
from circletool.ir.graph import require_network
from circletool.model import Model
from circletool.targets.arena.allocations import Allocation, Peak
from circletool.targets.arena.micro_memory import estimated_tail, scratch_sizes
from circletool.targets.arena.placement import candidates, head_of, live_bytes, micro_offsets
from circletool.targets.arena.plot import plot_arena


@dataclass(frozen=True, slots=True)
class Scratch:
    """Estimates of the head with the buffers that the reference kernels of `kinds` ask for."""

    kinds: list[str]
    default_bytes: int
    planned_bytes: int


@dataclass(frozen=True)
class Plan:
    """The head of the arena. The figures count tensors and are exact; `scratch` and `tail_bytes` are estimates."""

    default_bytes: int
    """With TFLite Micro's own planner."""
    planned_bytes: int
    lower_bound_bytes: int
    """No plan needs less while the operators keep their order and none works in place."""
    embedded_bytes: int | None
    """With the plan that the model already has, if it has a sound one."""
    peak: Peak
    scratch: Scratch | None
    custom_operators: list[str]
    """Their scratch is not known, and is in no figure."""
    tail_bytes: int
    allocations: list[Allocation] = field(repr=False)
    _model: Model = field(repr=False)
    _offsets: list[int] = field(repr=False)

    def embed(self) -> Model:
        """The model with this plan in its metadata, once it is proved. It shares its graphs with the original."""
        model = self._model
        if ETHOS_U in self.custom_operators:
            raise UnsupportedError("an Ethos-U operator depends on the plan that its compiler made; keep that one")
        if self.planned_bytes >= 2**31:
            raise UnsupportedError(f"a plan's offsets end at 2 GiB, and this one needs {self.planned_bytes:,} bytes")
        entry = offline_plan.entry_for(model, self._offsets)
        if fault := next(offline_plan.faults(Schedule(model), offline_plan.read_offsets(entry, model)), None):
            raise InvalidModelError(f"the plan does not fit the model as it is now: {fault.message}")
        return replace(model, metadata=[*(other for other in model.metadata if other.name != entry.name), entry])

    def plot(self, path: PathLike) -> None:
        """Draw both plans over time, as PNG or SVG."""
        plot_arena(self.allocations, self.peak, self.default_bytes, self.planned_bytes, self.lower_bound_bytes, path)

    def to_json(self) -> dict[str, Any]:
        return {
            "default_bytes": self.default_bytes,
            "planned_bytes": self.planned_bytes,
            "lower_bound_bytes": self.lower_bound_bytes,
            "embedded_bytes": self.embedded_bytes,
            "peak": asdict(self.peak),
            "scratch": self.scratch and asdict(self.scratch),
            "custom_operators": self.custom_operators,
            "tail_bytes": self.tail_bytes,
            "allocations": [asdict(allocation) for allocation in self.allocations],
        }


def plan(model: Model) -> Plan:
    """Predict the head that TFLite Micro will use with the shapes that the file declares, and look for a smaller."""
    require_network(model)
    _require_plannable(model)
    schedule = Schedule(model)
    tensors = schedule.blocks()
    asking = [(step, op.kind, size) for step, op in schedule.operators() for size in scratch_sizes(op)]
    everything = tensors + [Block(size, step, step) for step, _, size in asking]
    load = live_bytes(tensors, len(schedule.steps))
    peak = int(load.argmax())

    default = micro_offsets(tensors)
    default_head = head_of(everything, micro_offsets(everything) if asking else default)
    bound = int(live_bytes(everything, len(schedule.steps)).max())
    better, planned_head = _search(tensors, everything, (default_head, head_of(tensors, default)), bound)
    planned = better or default
    offsets = [ONLINE] * len(schedule.tensors)
    # Fixed offsets could leave the scratch buffers worse gaps than TFLite Micro finds when it places everything.
    if better or not asking:
        for block, offset in zip(tensors, planned, strict=True):
            offsets[block.slot] = offset

    return Plan(
        default_bytes=head_of(tensors, default),
        planned_bytes=head_of(tensors, planned),
        lower_bound_bytes=int(load[peak]),
        embedded_bytes=_embedded_head(schedule),
        peak=Peak(*schedule.steps[peak], peak, schedule.describe(peak)),
        scratch=Scratch(sorted({kind for _, kind, _ in asking}), default_head, planned_head) if asking else None,
        custom_operators=sorted({op.kind for _, op in schedule.operators() if op.kind.startswith("CUSTOM:")}),
        tail_bytes=estimated_tail(model),
        allocations=[
            Allocation(*schedule.locate(b.slot), schedule.tensors[b.slot].name, b.size, b.first, b.last, *both)
            for b, *both in zip(tensors, default, planned, strict=True)
        ],
        _model=model,
        _offsets=offsets,
    )


def _require_plannable(model: Model) -> None:
    if model.format == "tosa":
        raise UnsupportedError("TFLite Micro does not run TOSA; convert the model to tflite first")
    for graph in model.graphs:
        for finding in structural_findings(model, graph):
            if finding.severity == "error":
                raise InvalidModelError(str(finding))


def _search(
    tensors: Sequence[Block], everything: Sequence[Block], default: tuple[int, int], bound: int
) -> tuple[list[int] | None, int]:
    """Offsets that beat the `default` heads, which are with and without scratch, and their head with scratch."""
    best, heads = None, default
    search = candidates(everything, bound)
    while heads[0] > bound and (found := next(search, None)):
        offsets = found[: len(tensors)]
        # A plan has no place for scratch buffers: TFLite Micro fits them into the gaps.
        trial = head_of(everything, micro_offsets(everything, offsets)), head_of(tensors, offsets)
        if trial < heads and trial[1] <= default[1]:
            best, heads = offsets, trial
    return best, heads[0]


def _embedded_head(schedule: Schedule) -> int | None:
    if (entry := offline_plan.embedded(schedule.network)) is None:
        return None
    try:
        offsets = offline_plan.read_offsets(entry, schedule.network)
    except InvalidModelError as error:
        warn(f"TFLite Micro cannot use the model's own arena plan: {error}")
        return None
    if any(offline_plan.faults(schedule, offsets)) and all(op.kind != ETHOS_U for _, op in schedule.operators()):
        warn("the model's own arena plan is faulty; `circletool verify` says where")
        return None
    blocks = offline_plan.planned_blocks(schedule, offsets)
    return head_of(blocks, micro_offsets(blocks, [offsets[block.slot] for block in blocks]))
