"""Optimizes a file, and measures the model before and after."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from circletool.analysis.verify import verify
from circletool.errors import CircletoolError, located
from circletool.inference.findings import Finding
from circletool.ir import Format
from circletool.model import Model, load
from circletool.targets.arena.plan import plan
from circletool.targets.registry import target_named
from circletool.transforms.optimize.optimizer import Settings, run_optimizer

_BINARY_SUFFIXES: dict[str, Format] = {".circle": "circle", ".tflite": "tflite"}


@dataclass(frozen=True)
class Size:
    operators: int
    bytes: int
    arena_bytes: int | None
    """The smallest arena in which it loads on the target, or on TFLite Micro. None if that cannot be planned."""


@dataclass(frozen=True)
class Report:
    before: Size
    after: Size
    rewrites: dict[str, int]
    checked: bool
    findings: list[Finding]
    """What the target still refuses or gets wrong."""


def optimize_file(source: Path, array: str | None, destination: Path, settings: Settings) -> Report:
    model = load(source, array=array)
    with located(source):
        optimized, rewrites = run_optimizer(model, settings)
        is_binary = source.suffix.lower() in _BINARY_SUFFIXES
        before = _size(model, source.stat().st_size if is_binary else len(model.to_bytes()), settings.target)
        # The file, not the model in memory, has the format and the alignment that the target will see.
        data = optimized.to_bytes(_BINARY_SUFFIXES.get(destination.suffix.lower()))
        written = load(data)
        after = _size(written, len(data), settings.target)
        findings = verify(written, settings.target) if settings.target else []
    optimized.save(destination)
    return Report(before, after, dict(rewrites), settings.check, findings)


def _size(model: Model, file_bytes: int, target: str | None) -> Size:
    arena = None
    with suppress(CircletoolError):
        arena = plan(model, target if target and target_named(target).memory else None).arena_bytes
    return Size(sum(len(graph.operators) for graph in model.graphs), file_bytes, arena)
