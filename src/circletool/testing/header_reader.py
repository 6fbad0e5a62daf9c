"""Reads the cases in an onert-micro test header, or in a documentation page that lists one."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from math import prod

from circletool.errors import CircletoolError, InputError, UnsupportedError
from circletool.formats.c_source import Declaration, bytes_of, declarations, model_arrays
from circletool.ir import Array, DType, Tensor
from circletool.model import Model, load
from circletool.testing.contents import Contents

_MAX_MODELS_PER_NAMESPACE = 16
_INPUT = re.compile(r"input_?([0-9]{0,6})_data(?:_([0-9]{1,6}))?")
_OUTPUT = re.compile(r"reference_output_?([0-9]{0,6})_data(?:_([0-9]{1,6}))?")
_WIDTH = re.compile(r"int(8|16|32|64)")
_NEG_OPERATOR = re.compile(r"neg_(?:float|u?int|[su]|quant)[0-9]*(?:_kernel)?")

_Copies = dict[str, list[Declaration]]
"""Declarations by name. A documentation page repeats a vector up to three times."""


def header_cases(text: str) -> Iterator[tuple[str, Callable[[], Contents]]]:
    """Each case's name, which is empty outside any namespace, and the function that reads it."""
    scopes: dict[tuple[str, ...], list[Declaration]] = defaultdict(list)
    for entry in declarations(text):
        scopes[entry.scope].append(entry)
    for scope, entries in scopes.items():
        name, models = scope[-1] if scope else "", _by_name(model_arrays(entries))
        vectors = _by_name([entry for entry in entries if entry.name not in models])
        if len(models) > _MAX_MODELS_PER_NAMESPACE and vectors:
            raise InputError(f"line {entries[0].line}: {len(models)} models share one namespace's vectors")
        if not models and any(map(_OUTPUT.fullmatch, vectors)):
            yield name, partial(_no_model, entries[0])
        for array, copies in models.items():
            own = _own_vectors(array, list(models), vectors) if vectors and len(models) > 1 else vectors
            # `xxd -i model.circle` gives a name with that ending too, but no test.
            is_test_model = array.endswith("circle") and (scope or array.startswith("test_"))
            if is_test_model or any(map(_OUTPUT.fullmatch, own)):
                yield f"{name}::{array}".lstrip(":") if len(models) > 1 else name, partial(_read, name, copies, own)


def _by_name(entries: list[Declaration]) -> _Copies:
    copies = defaultdict(list)
    for entry in entries:
        copies[entry.name].append(entry)
    return copies


def _own_vectors(array: str, arrays: list[str], vectors: _Copies) -> _Copies:
    """Where an int32 and an int64 model share a namespace, names that end in `_32` belong to the first."""
    width = _WIDTH.search(array)
    marked = {name[: -len(width[1]) - 1]: vectors[name] for name in vectors if width and name.endswith(f"_{width[1]}")}
    others = tuple(f"_{found[1]}" for found in map(_WIDTH.search, arrays) if found)
    return marked or {name: copies for name, copies in vectors.items() if not name.endswith(others)}


def _no_model(first: Declaration) -> Contents:
    raise InputError(f"line {first.line}: there are reference vectors, but no model array beside them")


def _read(namespace: str, arrays: list[Declaration], vectors: _Copies) -> Contents:
    data, *repeats = map(bytes_of, arrays)
    if any(repeat != data for repeat in repeats):
        raise InputError(_disagreement(arrays))
    if not data:
        raise UnsupportedError(f"line {arrays[0].line}: the model array is empty")
    model = cache(partial(load, data))
    inputs, outputs = _in_order(_INPUT, vectors), _in_order(_OUTPUT, vectors)
    if fault := _why_negative(namespace, vectors, model):
        return Contents(model, fault=fault, for_onert_micro=True)
    graph = model().main
    # onert-micro's own tests check only the first output.
    compared = (
        graph.outputs[:1] if [copies[0].name for copies in outputs] == ["reference_output_data"] else graph.outputs
    )
    given = _tensor_values(inputs, graph.inputs, "input")
    return Contents(model, given, _tensor_values(outputs, compared, "reference output"), for_onert_micro=True)


def _why_negative(namespace: str, vectors: _Copies, model: Callable[[], Model]) -> str | None:
    if not any(copies[0].body.strip() for copies in vectors.values()) and not any(map(_OUTPUT.fullmatch, vectors)):
        return "it has no vectors, which marks a negative case"
    if not namespace.startswith("neg_") or _NEG_OPERATOR.fullmatch(namespace):
        return None
    try:
        is_negation = any(operator.kind == "NEG" for operator in model().main.operators)
    except CircletoolError:
        is_negation = False
    return None if is_negation else "its namespace starts with neg_"


def _in_order(pattern: re.Pattern[str], vectors: _Copies) -> list[list[Declaration]]:
    numbers = {name: int(found[1] or found[2] or -1) for name in vectors if (found := pattern.fullmatch(name))}
    return [vectors[name] for name in sorted(numbers, key=numbers.__getitem__)]


def _tensor_values(vectors: list[list[Declaration]], tensors: Sequence[Tensor], role: str) -> list[Array]:
    if len(vectors) != len(tensors):
        vectors = [copies for copies in vectors if copies[0].body.strip()]
    if len(vectors) != len(tensors) or not (vectors or role == "input"):
        names = ", ".join(copies[0].name for copies in vectors) or "none"
        raise InputError(f"the model needs {len(tensors)} {role} vector{'s' * (len(tensors) != 1)}, but has {names}")
    return [_values(copies, tensor, role == "input") for copies, tensor in zip(vectors, tensors, strict=True)]


def _values(copies: list[Declaration], tensor: Tensor, is_input: bool) -> Array:
    if not (tensor.dtype.is_integer or tensor.dtype.is_float or tensor.dtype is DType.BOOL):
        raise UnsupportedError(f"a vector cannot hold the {tensor.dtype} values of {tensor.name!r}")
    values, *repeats = (copy.values(tensor.dtype) for copy in copies)
    if any(repeat.tobytes() != values.tobytes() for repeat in repeats):
        raise InputError(_disagreement(copies))
    shape = tuple(1 if size < 0 else size for size in tensor.shape)
    if values.size == prod(shape):
        tensor.type.with_shape(shape).check_size()
        return values.reshape(shape)
    if is_input:
        first = copies[0]
        raise InputError(
            f"line {first.line}: {first.name} has {values.size} values, but {tensor.name!r} is {tensor.type}"
        )
    return values


def _disagreement(copies: list[Declaration]) -> str:
    lines = ", ".join(str(copy.line) for copy in copies[:8])
    return f"{copies[0].name} is given more than once, with different values, on lines {lines}"
