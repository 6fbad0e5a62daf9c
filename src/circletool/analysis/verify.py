"""Every fault of a model, each with its place."""

from collections.abc import Iterator

from circletool.errors import UnsupportedError
from circletool.ir import Graph, Network
from circletool.numerics.runtimes import MICRO
from circletool.runtime.findings import Finding, Places
from circletool.runtime.inference import Bound, Inference
from circletool.runtime.inputs import fits
from circletool.runtime.machine import Machine, declared_shapes
from circletool.runtime.structure import structural_findings


def verify(model: Network) -> list[Finding]:
    """Check the structure and every operator of every graph. A sound model gives an empty list."""
    machine = Machine(model, MICRO)
    findings = list(_signature_findings(model))
    for graph in model.graphs:
        findings += structural_findings(model, graph)
        findings += _operator_findings(machine, graph)
    return findings


def _signature_findings(model: Network) -> Iterator[Finding]:
    for signature in model.signatures:
        graph = model.graph(signature.graph)
        inputs, outputs = set(signature.inputs.values()), set(signature.outputs.values())
        if graph is None or inputs != set(graph.inputs) or not outputs <= set(graph.outputs):
            message = f"it does not name the inputs and outputs of subgraph {signature.graph}"
            yield Finding("error", "signature", f"signature {signature.name!r}", message)


def _operator_findings(machine: Machine, graph: Graph) -> Iterator[Finding]:
    places = Places(machine.network, graph)
    # The declared shapes of free axes are one case that the file vouches for, and they let every check run.
    shapes = [tensor.shape if min(tensor.shape, default=0) >= 0 else None for tensor in graph.inputs]
    is_entry = graph is machine.network.main or any(
        machine.network.graph(s.graph) is graph for s in machine.network.signatures
    )
    certain = is_entry and None not in declared_shapes(graph)
    open_faults = None if certain else [bound.error for bound in machine.infer(graph, [None] * len(shapes))]
    inference = machine.infer(graph, shapes)
    for index, bound in enumerate(inference):
        if bound.definition is None:
            yield places.operator(
                "warning", "unsupported", index, "circletool has no kernel for it and cannot check it"
            )
        elif isinstance(bound.error, UnsupportedError):
            yield places.operator("warning", "unsupported", index, str(bound.error))
        elif bound.error and (open_faults is None or open_faults[index]):
            yield places.operator("error", "operator", index, str(bound.error))
        elif bound.error:
            yield places.operator("warning", "declared-shape", index, f"with the declared input shapes, {bound.error}")
        yield from (places.operator("warning", "oddity", index, note) for note in bound.notes)
        yield from (
            places.operator("warning", "stale-shape", index, fault) for fault in _stale_shapes(bound, inference)
        )


def _stale_shapes(bound: Bound, inference: Inference) -> Iterator[str]:
    for tensor in bound.operator.outputs:
        inferred = inference.operand(tensor).shape
        if tensor not in inference.guessed and not fits(inferred, tensor):
            yield f"{tensor.name!r} is declared {tensor.type}, but its shape is {list(inferred)}"
