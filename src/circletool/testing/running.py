"""Decides whether a case passes."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from circletool.errors import InvalidModelError, UnreadableModelError
from circletool.inference.findings import Places
from circletool.ir import Network
from circletool.numerics.runtimes import Numerics
from circletool.ops.tosa.rules import NewerVersionError
from circletool.runtime.interpreter import Interpreter
from circletool.runtime.machine import Machine, declared_shapes
from circletool.targets import onert_micro
from circletool.targets.tosa_levels import Level, level_findings, level_named
from circletool.testing.assertions import Tolerance
from circletool.testing.contents import Contents
from circletool.testing.judging import Judge

Outcome: TypeAlias = tuple[Literal["passed", "failed", "skipped"], str]


def outcome(
    contents: Contents, numerics: Numerics, tolerance: Tolerance, level: Level | None, written: bool
) -> Outcome:
    if contents.fault is not None:
        if written:
            return "skipped", "it is a negative test, which has no outputs"
        return _negative_outcome(contents, numerics, level)
    model, judge = contents.model(), Judge(contents, tolerance)
    if excess := _excess(model, level):
        return "skipped", excess
    outputs = Interpreter(model, numerics).run(*contents.inputs)
    if written and not contents.written:
        return "failed", "no implementation has written the files that a desc.json names in ofm_file"
    if contents.written and (fault := judge.written_differences(outputs)):
        return "failed", f"in ofm_file, {fault}"
    if not contents.expected:
        return "skipped", "it runs, but there are no expected results to compare with"
    if contents.bounds and (fault := judge.differences(contents.expected)):
        return "failed", f"in the expected results, {fault}"
    if written or not (fault := judge.differences(outputs)):
        return "passed", ""
    operators = model.main.operators if contents.for_onert_micro else []
    notes = {f"; for {op.kind}, {note}": None for op in operators for note in onert_micro.departures(op)}
    return "failed", fault + "".join(notes)


def _excess(model: Network, level: Level | None) -> str | None:
    return next(map(str, level_findings(model, level)), None) if level and model.format == "tosa" else None


def _negative_outcome(contents: Contents, numerics: Numerics, level: Level | None) -> Outcome:
    try:
        model = contents.model()
        if excess := _excess(model, level):
            return "passed", f"refused: {excess}"
        interpreter = Interpreter(model, numerics)
        if contents.inputs:
            interpreter.run(*contents.inputs)
    except UnreadableModelError as error:
        return "failed", str(error)
    except (InvalidModelError, NewerVersionError) as error:
        return "passed", f"refused: {error}"
    if contents.for_onert_micro:
        if contradiction := next(_contradicted_shapes(model, numerics), None):
            return "passed", f"refused: {contradiction}"
        if limit := next(filter(None, map(onert_micro.refusal, model.main.operators)), None):
            return "skipped", f"the model is valid, but {limit}"
    if not level and (excess := _excess(model, level_named("8k"))):
        return "skipped", f"the model is valid, and is refused only at a level: {excess}"
    return "failed", f"the model is valid, but must be refused: {contents.fault}"


def _contradicted_shapes(model: Network, numerics: Numerics) -> Iterator[str]:
    """Declared shapes that differ from the inferred ones. A runtime that trusts declared shapes must refuse these."""
    graph = model.main
    inference = Machine(model, numerics).infer(graph, declared_shapes(graph))
    for index, bound in enumerate(inference):
        for fault in inference.stale_shapes(bound.operator):
            yield f"{Places(model, graph).of_operator(index)}: {fault}"
