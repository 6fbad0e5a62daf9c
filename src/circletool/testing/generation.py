"""Makes cases from a model, with circletool's results as the reference."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from circletool.errors import InputError, located, warn
from circletool.formats.c_source import identifier
from circletool.formats.circle.stale import drop_stale_metadata, graphs_alone
from circletool.ir import Array, DType, Network
from circletool.ir.copying import copy_network
from circletool.ir.graph import require_network
from circletool.model import Model
from circletool.runtime.interpreter import Interpreter
from circletool.testing.arguments import require_list, require_type
from circletool.testing.cases import Case
from circletool.testing.contents import Contents
from circletool.testing.inputs import seeded_inputs
from circletool.testing.negative_cases import invalid_variants
from circletool.transforms.extract import Extractor

# An identifier is cut at 128 characters, and the operator's number, its kind and a fault must fit after the name.
_LONGEST_NAME = 56
_LONGEST_KIND = 32


def generate_cases(
    model: Network,
    inputs: Sequence[ArrayLike] | None = None,
    *,
    name: str = "model",
    seed: int = 0,
    per_operator: bool = False,
    negative: bool = False,
    numerics: str = "micro",
    progress: Callable[[int], object] | None = None,
) -> list[Case]:
    """A case for the model, or with `per_operator` one for each operator, with its activations from a full run.

    Without `inputs`, they are drawn from `seed`. `negative` adds variants with a wrong type, a wrong shape and missing
    quantization, wherever that makes the model invalid. `progress` is told how many more cases are made.
    """
    interpreter = Interpreter(model, numerics)
    given = seeded_inputs(interpreter, seed) if inputs is None else inputs
    require_list(given, "inputs")
    require_type(name, str, "name", "a str")
    name = safe_name(name)
    cases: list[Case] = []
    if per_operator:
        valid_cases = _operator_cases(model, interpreter.trace(*given), name, numerics)
    else:
        valid_cases = iter([_case(name, model, given, numerics)])
    for case in valid_cases:
        cases += [case, *(_negative_cases(case) if negative else ())]
        if progress:
            progress(1)
    return cases


def operator_case(
    model: Network, index: int, layers: Mapping[int | str, Array], *, name: str = "model", numerics: str = "micro"
) -> Case:
    """A case for one operator of the main graph, fed from `layers`, which holds arrays by tensor index."""
    require_network(model)
    require_type(index, Integral, "index", "an operator's number")
    require_type(layers, Mapping, "layers", "a trace, or a dict of arrays by tensor index")
    return _operator_case(model, _extractor(model), index, layers, name, numerics)


def _extractor(model: Network) -> Extractor[Network]:
    # No extracted operator keeps the metadata, and dropping a memory plan would warn once for each.
    return Extractor(graphs_alone(model))


def _operator_case(
    model: Network,
    extractor: Extractor[Network],
    index: int,
    layers: Mapping[int | str, Array],
    name: str,
    numerics: str,
) -> Case:
    graph, piece = model.main, extractor.operators([index])
    operator = graph.operators[index]
    copy = next(other for other in reversed(piece.main.operators) if other.kind == operator.kind)
    originals = dict(zip(copy.present_inputs, operator.present_inputs, strict=True))
    digits = len(str(len(graph.operators) - 1))
    name = f"{name}_{index:0{digits}}_{identifier(operator.kind).lower()[:_LONGEST_KIND]}"
    needed = [extractor.tensor_indices[originals[tensor]] for tensor in piece.main.inputs]
    if missing := [number for number in needed if number not in layers]:
        raise InputError(f"operator {index} reads tensor {missing[0]}, which is not in layers")
    return _case(name, piece, [layers[number] for number in needed], numerics)


def safe_name(name: str) -> str:
    """`name` as a C identifier. If characters are lost, a checksum keeps two models' tests from sharing a file."""
    plain = identifier(name)
    if plain and name.isascii() and len(plain) <= _LONGEST_NAME:
        return plain
    checksum = zlib.crc32(name.encode(errors="backslashreplace"))
    return identifier(f"{plain[:_LONGEST_NAME] or 'model'}_{checksum:08x}")


def _operator_cases(model: Network, layers: Mapping[int | str, Array], name: str, numerics: str) -> Iterator[Case]:
    extractor, found = _extractor(model), False
    for index, operator in enumerate(model.main.operators):
        if any(tensor.dtype is DType.RESOURCE for tensor in (*operator.present_inputs, *operator.outputs)) or (
            not operator.outputs
        ):
            warn(f"operator {index} ({operator.kind}) works on the model's state, so it gets no test of its own")
        elif operator.kind not in ("CONST", "CONST_SHAPE"):
            with located(f"operator {index} ({operator})"):
                yield _operator_case(model, extractor, index, layers, name, numerics)
            found = True
    if not found:
        raise InputError("the model has no operator that can be tested alone")


def _case(name: str, model: Network, inputs: Sequence[ArrayLike], numerics: str) -> Case:
    graph = model.main
    if not graph.outputs:
        raise InputError("the model has no outputs to test")
    # The order of a float sum depends on the memory layout, and a saved case is read back row-major.
    inputs = [np.asarray(x, order="C") if isinstance(x, np.ndarray) else x for x in inputs]
    layers, indices = Interpreter(model, numerics).trace(*inputs), graph.indices()
    given, expected = ([layers[indices[x]] for x in tensors] for tensors in (graph.inputs, graph.outputs))
    fixed = _with_shapes_of_run(model, layers)
    origin = f"Generated by circletool, with {numerics} numerics as the reference."
    contents = Contents(lambda: fixed, given, expected, origin=origin)
    return Case(name, None, lambda: contents)


def _with_shapes_of_run(model: Network, layers: Mapping[int | str, Array]) -> Model:
    """Vectors and raw files have no shapes, so the model must declare those that the run had."""
    graph, fixed = model.main, Model.of(copy_network(model))
    computed = {*graph.inputs, *(tensor for operator in graph.operators for tensor in operator.outputs)}
    for index, (tensor, copy) in enumerate(zip(graph.tensors, fixed.main.tensors, strict=False)):
        if tensor in computed and (shape := layers[index].shape) != tensor.shape:
            copy.shape, copy.shape_signature = shape, None
            drop_stale_metadata(fixed)
    return fixed


def _negative_cases(case: Case) -> Iterator[Case]:
    variants = list(invalid_variants(case.model))
    if not variants:
        warn(f"{case}: no wrong type, shape or quantization makes this model invalid, so it has no negative case")
    for fault, model, reason in variants:
        yield _negative_case(f"{case}_{fault}", model, reason, fault)


def _negative_case(name: str, model: Model, reason: str, fault: str) -> Case:
    origin = f"Generated by circletool. The model must be refused: {fault.replace('_', ' ')}."
    return Case(name, None, lambda: Contents(lambda: model, fault=reason, origin=origin))
