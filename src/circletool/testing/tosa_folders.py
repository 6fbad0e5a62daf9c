"""Reads a TOSA conformance folder as a test case."""

from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from circletool.errors import CircletoolError, InputError, UnsupportedError, located
from circletool.formats.tosa.conformance import as_declared, read_case
from circletool.ir import Array, DType
from circletool.model import load
from circletool.testing.compliance.bounds import Bound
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
    if unknown_types := [tensor for tensor in graph.tensors if tensor.dtype in (DType.UNKNOWN, DType.MXINT8)]:
        raise UnsupportedError(f"the type of {unknown_types[0].name!r}, from TOSA 1.1, is not supported")
    inputs = as_declared(case.inputs, graph.inputs)
    if unknown := (case.expected or {}).keys() - {tensor.name for tensor in graph.outputs}:
        raise InputError(f"{description.name} expects a result for {min(unknown)!r}, which is no output of the graph")
    with located(description):
        bounds = {
            position: Bound.of(case.compliance[tensor.name], tensor)
            for position, tensor in enumerate(graph.outputs)
            if tensor.dtype.is_float and tensor.name in case.compliance
        }
    written = as_declared(case.written, graph.outputs) if case.written else []
    has_golden = case.expected is not None and case.expected is not case.written
    expected = as_declared(case.expected or {}, graph.outputs) if has_golden else written
    return Contents(model, inputs, expected, bounds=bounds, written=written)
