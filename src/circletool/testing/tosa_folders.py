"""Reads a TOSA conformance folder as a test case."""

from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from circletool.errors import CircletoolError, InputError, UnsupportedError
from circletool.formats.tosa.conformance import as_declared, read_case
from circletool.ir import Array
from circletool.model import load
from circletool.testing.contents import Contents


def read_folder(description: Path, root: Path) -> Contents:
    case = read_case(description, root)
    model = cache(partial(load, case.graph))
    if case.unpredictable:
        raise UnsupportedError("the specification calls its result unpredictable, so there is nothing to check")
    if case.expected_failure is not None:
        inputs: list[Array] = []
        # Some rules are checked only at run time, but an invalid graph may have no inputs that fit it.
        with suppress(CircletoolError):
            inputs = as_declared(case.inputs, model().main.inputs)
        return Contents(model, inputs, fault=case.expected_failure)
    graph = model().main
    inputs = as_declared(case.inputs, graph.inputs)
    if not case.expected:
        return Contents(model, inputs)
    if unknown := case.expected.keys() - {tensor.name for tensor in graph.outputs}:
        raise InputError(f"{description.name} expects a result for {min(unknown)!r}, which is no output of the graph")
    return Contents(model, inputs, as_declared(case.expected, graph.outputs))
