"""Decides whether a case passes."""

from collections.abc import Iterator, Sequence
from typing import Literal, TypeAlias

from circletool.errors import InvalidModelError, UnreadableModelError
from circletool.inference.findings import Places
from circletool.ir import Array, Network
from circletool.numerics.runtimes import Numerics
from circletool.runtime.interpreter import Interpreter
from circletool.runtime.machine import Machine, declared_shapes
from circletool.targets import onert_micro
from circletool.testing.assertions import Tolerance, mismatch
from circletool.testing.contents import Contents

Outcome: TypeAlias = tuple[Literal["passed", "failed", "skipped"], str]


def outcome(contents: Contents, numerics: Numerics, tolerance: Tolerance) -> Outcome:
    if contents.fault is not None:
        return _negative_outcome(contents, numerics)
    model = contents.model()
    outputs = Interpreter(model, numerics).run(*contents.inputs)
    if not contents.expected:
        return "skipped", "it runs, but there are no expected results to compare with"
    if not (fault := differences(contents, outputs, tolerance)):
        return "passed", ""
    operators = model.main.operators if contents.for_onert_micro else []
    notes = {f"; for {op.kind}, {note}": None for op in operators for note in onert_micro.departures(op)}
    return "failed", fault + "".join(notes)


def differences(contents: Contents, outputs: Sequence[Array], tolerance: Tolerance) -> str | None:
    """How `outputs` differ from the expected ones, or None."""
    if not contents.expected:
        return "there are no expected results to compare with"
    tensors = contents.model().main.outputs
    if not len(contents.expected) <= len(outputs) <= len(tensors):
        return f"got {len(outputs)} outputs, expected {len(contents.expected)}"
    faults = []
    for position, (tensor, got, wanted) in enumerate(zip(tensors, outputs, contents.expected, strict=False)):
        if contents.for_onert_micro and got.size == wanted.size:
            wanted = wanted.reshape(got.shape)
        if fault := mismatch(got, wanted, tensor.quantization if tensor.dtype.is_integer else None, tolerance):
            faults.append(f"output {position} {tensor.name!r}: {fault}")
    return "; ".join(faults) or None


def _negative_outcome(contents: Contents, numerics: Numerics) -> Outcome:
    try:
        model = contents.model()
        interpreter = Interpreter(model, numerics)
        if contents.inputs:
            interpreter.run(*contents.inputs)
    except UnreadableModelError as error:
        return "failed", str(error)
    except InvalidModelError as error:
        return "passed", f"refused: {error}"
    if contents.for_onert_micro:
        if contradiction := next(_contradicted_shapes(model, numerics), None):
            return "passed", f"refused: {contradiction}"
        if limit := next(filter(None, map(onert_micro.refusal, model.main.operators)), None):
            return "skipped", f"the model is valid, but {limit}"
    return "failed", f"the model is valid, but must be refused: {contents.fault}"


def _contradicted_shapes(model: Network, numerics: Numerics) -> Iterator[str]:
    """Declared shapes that differ from the inferred ones. A runtime that trusts declared shapes must refuse these."""
    graph = model.main
    inference = Machine(model, numerics).infer(graph, declared_shapes(graph))
    for index, bound in enumerate(inference):
        for fault in inference.stale_shapes(bound.operator):
            yield f"{Places(model, graph).of_operator(index)}: {fault}"
