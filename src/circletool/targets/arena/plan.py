"""Will it fit: the arena that TFLite Micro needs for a model, and a plan that needs less."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from circletool.errors import InputError, InvalidModelError, UnsupportedError, located
from circletool.formats.circle import offline_plan
from circletool.formats.circle.arena import NEVER, Schedule
from circletool.formats.circle.offline_plan import ETHOS_U, ONLINE
from circletool.formats.files import PathLike, read_bytes
from circletool.inference.structure import require_sound
from circletool.ir.graph import require_network
from circletool.model import Model, load
from circletool.targets.arena.allocations import Allocation, Peak
from circletool.targets.arena.layouts import Layout, best_layout, embedded_layout, layout_of
from circletool.targets.arena.loading import UNKNOWN_KERNEL, Loader
from circletool.targets.arena.memory_model import MemoryModel
from circletool.targets.arena.placement import live_bytes
from circletool.targets.arena.plot import plot_arena
from circletool.targets.arena.resource_variables import resource_variable_count
from circletool.targets.registry import TARGETS, target_named

_BARE_IDENTIFIERS = (b"TFL3", b"CIR0")


@dataclass(frozen=True, slots=True)
class Scratch:
    """The head with the buffers that the target's kernels for `kinds` ask for."""

    kinds: list[str]
    default_bytes: int
    planned_bytes: int


@dataclass(frozen=True)
class Plan:
    """A model's memory on one target. The first four figures are heads, and count tensors without kernel scratch."""

    default_bytes: int
    """With TFLite Micro's own planner."""
    planned_bytes: int
    """With the best plan known, which may be the model's own."""
    lower_bound_bytes: int
    """No plan needs less while the operators keep their order and none works in place."""
    embedded_bytes: int | None
    """With the plan that the model already has, if it has a sound one."""
    peak: Peak
    scratch: Scratch | None
    custom_operators: list[str]
    tail_bytes: int
    allocations: list[Allocation] = field(repr=False)
    target: str
    arena_bytes: int
    """The smallest arena in which the model loads as it is, if the arena starts at a multiple of 16."""
    used_bytes: int
    """Head and tail once it has loaded, which is what `arena_used_bytes()` returns."""
    planned_arena_bytes: int
    """The smallest arena for the model that `embed` returns."""
    resource_variables: int
    """How many the firmware's MicroResourceVariables must hold. They are counted in the arena."""
    caveats: list[str]
    """Why the figures are estimates. They are exact if this is empty."""
    _model: Model = field(repr=False)
    _offsets: list[int] | None = field(repr=False)
    """None if the model's own plan is to stay."""
    _file_bytes: int | None = field(default=None, repr=False)

    @cached_property
    def flash_bytes(self) -> int:
        """The size of the model's file. The code of TFLite Micro and its kernels is not counted."""
        return self._file_bytes or len(self._model.to_bytes())

    def embed(self) -> Model:
        """The model with this plan in its metadata, once it is proved. It shares its graphs with the original."""
        model = self._model
        if self._offsets is None:
            return replace(model, metadata=list(model.metadata))
        if ETHOS_U in self.custom_operators:
            raise UnsupportedError("an Ethos-U operator depends on the plan that its compiler made, which is missing")
        if self.planned_bytes >= 2**31:
            raise UnsupportedError(f"a plan's offsets end at 2 GiB, and this one needs {self.planned_bytes:,} bytes")
        entry = offline_plan.entry_for(model, self._offsets)
        if fault := next(offline_plan.faults(Schedule(model), offline_plan.read_offsets(entry, model)), None):
            raise InvalidModelError(f"the plan does not fit the model as it is now: {fault.message}")
        return replace(model, metadata=[*(other for other in model.metadata if other.name != entry.name), entry])

    def plot(self, path: PathLike) -> None:
        """Draw both plans over time, as PNG or SVG."""
        heads = self.default_bytes, self.planned_bytes, self.lower_bound_bytes
        plot_arena(self.allocations, self.peak, *heads, self.scratch is not None, path)

    def to_json(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "arena_bytes": self.arena_bytes,
            "used_bytes": self.used_bytes,
            "planned_arena_bytes": self.planned_arena_bytes,
            "flash_bytes": self.flash_bytes,
            "resource_variables": self.resource_variables,
            "caveats": self.caveats,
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


def plan(model: Model, target: str | None = None) -> Plan:
    """Predict the arena that TFLite Micro needs with the shapes that the file declares, and look for a smaller.

    Without a target, the figures are those of the `tflite-micro` wheel.
    """
    require_network(model)
    name, builds = _builds_of(target)
    _require_plannable(model)
    schedule = Schedule(model)
    loaders, tensors = [Loader(schedule, build) for build in builds], schedule.blocks()
    load = live_bytes(tensors, len(schedule.steps))
    peak = int(load.argmax())
    custom_operators = sorted({op.kind for _, op in schedule.operators() if op.kind.startswith("CUSTOM:")})

    default = layout_of(loaders, [ONLINE] * len(schedule.tensors))
    own, is_sound = embedded_layout(loaders, overlaps_on_purpose=ETHOS_U in custom_operators)
    if ETHOS_U in custom_operators:
        best = own or default
    else:
        best = best_layout(loaders, tensors, default)
        best = own if own and is_sound and not best.beats(own) else best
    current, kinds = own or default, sorted({kind for loader in loaders for kind in loader.kinds_with_scratch})

    return Plan(
        default_bytes=default.tensor_head,
        planned_bytes=best.tensor_head,
        lower_bound_bytes=int(load[peak]),
        embedded_bytes=own.tensor_head if own and is_sound else None,
        peak=Peak(*schedule.steps[peak], peak, schedule.describe(peak)),
        scratch=Scratch(kinds, default.usage.head, best.usage.head) if kinds else None,
        custom_operators=custom_operators,
        tail_bytes=current.usage.tail,
        allocations=[
            Allocation(
                *schedule.locate(b.slot),
                schedule.tensors[b.slot].name,
                *(b.size, b.first, b.last, default.placed[b.slot], best.placed[b.slot]),
            )
            for b in tensors
        ],
        target=name,
        arena_bytes=current.usage.arena,
        used_bytes=current.usage.head + current.usage.tail,
        planned_arena_bytes=best.usage.arena,
        resource_variables=resource_variable_count(model),
        caveats=list(_caveats(loaders, builds, current)),
        _model=model,
        _offsets=None if best is own else best.offsets,
    )


def plan_file(path: Path, array: str | None, target: str | None) -> Plan:
    """Like `plan`, but a binary file takes its own size in flash, which may not be the size that we would save."""
    _builds_of(target)
    model = load(path, array=array)
    with located(path):
        result = plan(model, target)
    data = read_bytes(path) if path.is_file() else b""
    return replace(result, _file_bytes=len(data)) if bytes(data[4:8]) in _BARE_IDENTIFIERS else result


def _builds_of(name: str | None) -> tuple[str, Sequence[MemoryModel]]:
    target = target_named("micro" if name is None else name)
    if not target.memory:
        known = ", ".join(other.name for other in TARGETS.values() if other.memory)
        raise InputError(f"{target.title} does not use TFLite Micro's arena; the target must be one of {known}")
    return target.name, target.memory


def _require_plannable(model: Model) -> None:
    if model.format == "tosa":
        raise UnsupportedError("TFLite Micro does not run TOSA; convert the model to tflite first")
    for graph in model.graphs:
        require_sound(model, graph)


def _caveats(loaders: Sequence[Loader], builds: Sequence[MemoryModel], layout: Layout) -> Iterator[str]:
    loader, memory = loaders[0], builds[0]
    if builds[1:]:
        needs = (f"{usage.arena} on an {build.chip}" for build, usage in zip(builds, layout.usages, strict=True))
        yield f"it is the largest of the bytes that each chip's kernels need: {', '.join(needs)}"
    kinds = {operator.kind for graph in loader.schedule.network.graphs for operator in graph.operators}
    if unknown := sorted(kinds - memory.kernels.keys()):
        yield (
            f"TFLite Micro has no kernel for {', '.join(unknown)}; each such operator is allowed "
            f"{UNKNOWN_KERNEL.data} bytes, so add any buffers that your own kernel asks for"
        )
    if loader.compressed:
        yield "the records of compressed weights are rounded up, and they are decompressed in the arena"
    if any(block.last == NEVER for each in loaders for block in each.scratch):
        yield "a subgraph that nothing calls asks for scratch, whose size TFLite Micro leaves uninitialized"
