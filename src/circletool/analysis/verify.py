"""Finds every fault of a model, each with its location."""

from collections.abc import Iterator
from contextlib import suppress

from circletool.analysis.quantization_faults import absurd_scale, operator_faults
from circletool.errors import CircletoolError, DanglingReferencesError, InvalidModelError, UnsupportedError
from circletool.formats.circle import appended, offline_plan
from circletool.formats.circle.arena import Schedule
from circletool.formats.circle.compression import require_decompressed
from circletool.formats.circle.offline_plan import ETHOS_U
from circletool.formats.circle.reader import NEWER_FIELDS
from circletool.formats.files import PathLike
from circletool.inference.findings import Finding, Places
from circletool.inference.structure import structural_findings
from circletool.ir import Graph, Network, Shape, Tensor
from circletool.ir.graph import require_network
from circletool.model import Model, load
from circletool.numerics.runtimes import MICRO
from circletool.ops.operands import ValueNeededError
from circletool.runtime.machine import Machine, declared_shapes, stored_shapes
from circletool.targets.findings import target_findings
from circletool.targets.registry import target_named
from circletool.targets.tosa_levels import level_findings, level_named


def verify(model: Network, target: str | None = None, *, level: str | None = None) -> list[Finding]:
    """Check the structure, every operator of every graph, and any arena plan. A valid model gives an empty list.

    With a `target`, such as "micro" or "cmsis-nn-dsp", also find what that runtime lacks, refuses or gets wrong.
    With a TOSA `level`, "8k" or "none", also find what exceeds its limits.
    """
    require_network(model)
    runtime = None if target is None else target_named(target)
    machine = Machine(model, runtime.numerics if runtime else MICRO)
    findings = [*_signature_findings(model), *_file_findings(model)]
    shapes: dict[Tensor, Shape | None] = {}
    for graph in model.graphs:
        findings += structural_findings(model, graph)
        findings += _scale_findings(model, graph)
        findings += _operator_findings(machine, graph, shapes)
    findings += _plan_findings(model)
    findings += level_findings(model, level_named(level)) if level is not None else ()
    return findings + list(target_findings(model, runtime, shapes) if runtime else ())


def load_and_verify(
    path: PathLike, array: str | None, target: str | None, level: str | None = None
) -> tuple[Model | None, list[Finding]]:
    """A file's model and its findings. Indices that are out of range are findings too, but leave no model."""
    try:
        model = load(path, array=array)
    except DanglingReferencesError as error:
        return None, [Finding("error", "reference", place, fault) for place, fault in error.faults]
    return model, verify(model, target, level=level)


def _plan_findings(model: Network) -> Iterator[Finding]:
    if (entry := offline_plan.embedded(model)) is None:
        return
    place = f"metadata {entry.name!r}"
    try:
        offsets = offline_plan.read_offsets(entry, model)
    except InvalidModelError as error:
        yield Finding("error", "plan-size", place, str(error))
        return
    try:
        schedule = Schedule(model)
        faults = list(offline_plan.faults(schedule, offsets))
    except CircletoolError as error:
        yield Finding("warning", "plan-unchecked", place, f"the plan cannot be checked: {error}")
        return
    on_purpose = any(operator.kind == ETHOS_U for _, operator in schedule.operators())
    for code, slot, message in faults:
        graph, index = schedule.locate(slot)
        yield Places(model, model.graphs[graph]).tensor("warning" if on_purpose else "error", code, index, message)


def _file_findings(model: Network) -> Iterator[Finding]:
    try:
        require_decompressed(model)
    except UnsupportedError as error:
        yield Finding("error", "unreadable-constant", "the model", str(error))
    for field in model.extras.get(NEWER_FIELDS, ()):
        yield Finding("error", "unknown-field", "the model", f"{field} is newer than our schema")
    for graph in model.graphs:
        for index, operator in enumerate(graph.operators):
            if (span := appended.code_span(operator)) and appended.npu_code(model, operator) is None:
                message = f"its {span.size:,} bytes of NPU code at offset {span.offset:,} are not in the file"
                yield Places(model, graph).operator("error", "npu-code", index, message)


def _signature_findings(model: Network) -> Iterator[Finding]:
    for signature in model.signatures:
        graph = model.graph(signature.graph)
        if graph is None or not signature.fits(graph):
            message = f"it does not name the inputs and outputs of subgraph {signature.graph}, so it cannot be called"
            yield Finding("warning", "signature", f"signature {signature.name!r}", message)


def _scale_findings(model: Network, graph: Graph) -> Iterator[Finding]:
    for index, tensor in enumerate(graph.tensors):
        if fault := absurd_scale(tensor):
            yield Places(model, graph).tensor("warning", "absurd-scale", index, fault)


def _operator_findings(machine: Machine, graph: Graph, inferred: dict[Tensor, Shape | None]) -> Iterator[Finding]:
    """Also records in `inferred` the shapes of the results that could be inferred, and None where values decide one."""
    places = Places(machine.network, graph)
    writers = {tensor: operator for operator in graph.operators for tensor in operator.outputs}
    # The sizes that the file declares for dynamic dimensions are one valid case, and they let every check run.
    shapes = stored_shapes(graph)
    is_entry = graph is machine.network.main or any(
        machine.network.graph(s.graph) is graph for s in machine.network.signatures
    )
    is_static = is_entry and None not in declared_shapes(graph)
    errors_for_any_shape = None if is_static else [bound.error for bound in machine.infer(graph, [None] * len(shapes))]
    inference = machine.infer(graph, shapes)
    for index, bound in enumerate(inference):
        if bound.definition is None:
            yield places.operator(
                "warning", "unsupported", index, "circletool has no kernel for it and cannot check it"
            )
        elif isinstance(bound.error, UnsupportedError):
            yield places.operator("warning", "unsupported", index, str(bound.error))
        elif bound.error and (errors_for_any_shape is None or errors_for_any_shape[index]):
            yield places.operator("error", "operator", index, str(bound.error))
        elif bound.error:
            yield places.operator("warning", "declared-shape", index, f"with the declared input shapes, {bound.error}")
        inferred |= {x: inference.operand(x).shape for x in bound.operator.outputs if x not in inference.guessed}
        if bound.definition and not bound.error and inference.guessed.isdisjoint(bound.operator.present_inputs):
            inferred |= {x: None for x in bound.operator.outputs if x in inference.guessed}
        yield from (places.operator("warning", "dead-scale", index, text) for text in bound.dead_scales[-1:])
        # A constant that cannot be read is a finding already, and non-constant weights have no values to judge.
        with suppress(CircletoolError, ValueNeededError):
            for code, message in operator_faults(bound, writers):
                yield places.operator("warning", code, index, message)
        yield from (places.operator("warning", "oddity", index, note) for note in bound.notes)
        yield from (
            places.operator("warning", "stale-shape", index, fault) for fault in inference.stale_shapes(bound.operator)
        )
