"""Makes one operator from what a user passes: the work that the builder and the editor share."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from operator import index
from typing import Any, Literal, TypeAlias, TypedDict, cast

import numpy as np
from numpy.typing import ArrayLike

from circletool.builder.constants import Value, Values, as_tensor, is_numeric, is_untyped, literal, typings
from circletool.builder.options import complete_options, custom_options, suggestion
from circletool.builder.results import Result, Results
from circletool.errors import CircletoolError, InputError, UnsupportedError, located
from circletool.formats.flatbuffer import load_schema
from circletool.ir import DType, Format, Operator, Quantization, Shape, Tensor
from circletool.ops import Definition, Ints
from circletool.ops.context import Declared, TypeMismatchError

Sizes: TypeAlias = Sequence[int | None]
"""A shape, with None or -1 for a dynamic dimension."""
DTypeName: TypeAlias = Literal[
    "bool", "int2", "int4", "int8", "int16", "int32", "int48", "int64", "uint4", "uint8", "uint16", "uint32", "uint64",
    "float8_e4m3fn", "float8_e5m2", "bfloat16", "float16", "float32", "float64", "complex64", "complex128", "string",
    "resource", "variant", "ggml_q4_0", "ggml_q4_1", "ggml_q8_0", "ggml_q8_1", "mxfp4", "mxint8", "shape",
]  # fmt: skip
ElementType: TypeAlias = DTypeName | DType | np.dtype[Any] | type[np.generic | complex | float | int]
"""Narrower than NumPy's DTypeLike, so that a type checker finds a misspelt name."""
DTypes: TypeAlias = ElementType | list[ElementType | None] | None
Names: TypeAlias = str | Sequence[str] | None
Quantizations: TypeAlias = Quantization | Sequence[Quantization | None] | None
Shapes: TypeAlias = Sizes | Sequence[Sizes] | None


class CommonKeywords(TypedDict, total=False):
    """Those of `ResultKeywords` that are no operator's own parameter."""

    quantization: Quantizations
    intermediates: Sequence[Tensor]


class ResultKeywords(CommonKeywords, total=False):
    """What an operator's method may be told of its result or, in lists, of each of its results."""

    name: Names
    dtype: DTypes
    shape: Shapes


def shape_of(sizes: Sizes) -> Shape:
    """With -1 for each dynamic dimension."""
    try:
        shape = tuple(-1 if size is None else index(size) for size in sizes)
    except TypeError:
        raise InputError(f"a shape is a sequence of whole numbers, not {sizes!r:.60}") from None
    if not all(-1 <= size < 2**31 for size in shape):
        raise InputError(
            f"the sizes in {list(shape)} must be from 0 to 2**31 - 1, or None or -1 for a dynamic dimension"
        )
    return shape


def wanted_results(dtype: DTypes, quantization: Quantizations, shape: Shapes) -> list[Declared]:
    """Each argument describes the first result or, as a list, each result in turn."""
    dtypes = dtype if isinstance(dtype, list) else [dtype]
    quantizations = quantization if isinstance(quantization, Sequence) else [quantization]
    several = isinstance(shape, Sequence) and any(isinstance(item, Sequence) for item in shape)
    shapes = cast(Sequence[Sizes | None], shape if several else [shape])
    return [
        Declared(None if d is None else DType.of(d), None if s is None else shape_of(s), quantization_of(q))
        for d, s, q in zip_longest(dtypes, shapes or [None], quantizations)
    ]


def result_names(name: Names, count: int) -> list[str]:
    """One name for several results gives `y`, `y:1`, `y:2`, as in TensorFlow. An empty name is yet to be chosen."""
    if name is None or isinstance(name, str):
        return [f"{name}:{position}" if name and position else name or "" for position in range(count)]
    if not (isinstance(name, Sequence) and len(name) == count and all(isinstance(each, str) for each in name)):
        raise InputError(f"name must be a string, or a list of {count} for its results, not {name!r:.60}")
    return list(name)


def quantization_of(given: object) -> Quantization | None:
    if given is None or isinstance(given, Quantization):
        return given
    raise InputError(f"quantization must be a Quantization(scale, zero_point), not {given!r:.60}")


@dataclass(frozen=True, slots=True)
class Request:
    """An operator as the user asks for it."""

    kind: str
    inputs: Sequence[Value | None]
    options: Mapping[str, Any]
    wanted: Sequence[Declared]
    """What the user says of the results; there is always an entry for the first."""
    intermediates: Sequence[Tensor] = ()


def assemble(request: Request, format: Format, results: Results, checked: bool = True) -> tuple[Operator, list[Result]]:
    """The operator, still without outputs, and what they must be."""
    definition = results.definitions.get(request.kind)
    _require_kind(request, format, results.definitions, checked)
    failures: list[CircletoolError] = []
    fallback = None
    entries = definition.inputs if definition and format != "tosa" else ()
    indices = {position for position, entry in enumerate(entries) if entry.role is Ints}
    for inputs in typings(request.inputs, indices, request.wanted[0].dtype, format):
        operator = _operator(request, format, definition, inputs)
        fallback = fallback or operator
        if definition is None:
            break
        try:
            inferred = results.infer(operator, request.wanted if checked else ())
            return operator, inferred if checked else _overridden(inferred, request.wanted)
        except (TypeMismatchError, UnsupportedError):
            continue
        except CircletoolError as error:
            failures.append(error)
    if fallback and not (checked and definition):
        return fallback, results.assume(fallback, request.wanted)
    if failures:
        raise failures[0]
    # No choice of types passed the type checks. The error to report is the one for the declared types.
    operator = _operator(request, format, definition, _declared_inputs(request, format, definition))
    return operator, results.infer(operator, request.wanted)


def _declared_inputs(request: Request, format: Format, definition: Definition | None) -> list[Tensor | None]:
    """Python numbers take the type that the definition declares for their input, or else the data's."""
    entries = definition.inputs_for(len(request.inputs)) if definition else []
    declared = [definition.literal_type(entry) for entry in entries] if definition else []
    typed = [None if x is None or is_untyped(x) else as_tensor(x) for x in request.inputs]
    peers = [x.dtype for x, dtype in zip_longest(typed, declared) if x and not dtype]
    data = next(filter(is_numeric, [*peers, request.wanted[0].dtype]), None)
    for position, entry in enumerate(entries):
        if data is DType.INT16 and entry.name == "weights":
            declared[position] = DType.INT8
        elif entry.name == "output_zp":
            declared[position] = request.wanted[0].dtype
        elif entry.name == "multiplier" and not _is_scale32(request, data):
            declared[position] = DType.INT16
        elif data and data.is_integer and entry.name.endswith("bias"):
            declared[position] = DType.INT48 if format == "tosa" and data is DType.INT16 else DType.INT32
    return [
        literal(cast(ArrayLike, x), dtype, data) if is_untyped(x) else tensor
        for x, tensor, dtype in zip_longest(request.inputs, typed, declared[: len(typed)])
    ]


def _is_scale32(request: Request, data: DType | None) -> bool:
    given = request.options.get("scale32")
    return data is not DType.INT48 if given is None else bool(given)


def spelled_out(definition: Definition | None, inputs: Sequence[Values | None]) -> list[Value | None]:
    """NumPy's spellings: one list of tensors or arrays for any number of inputs, and a bare size for a shape."""
    given: list[Any] = list(inputs)
    if definition is None or not given:
        return given
    last, entries = given[-1], definition.inputs
    if isinstance(last, list | tuple) and len(given) <= len(entries) and entries[-1].variadic:
        return [*given[:-1], *last] if any(isinstance(x, Tensor | np.ndarray) for x in last) else given
    for position, (entry, x) in enumerate(zip(entries, inputs, strict=False)):
        if entry.name in ("shape", "new_shape") and isinstance(x, int | np.integer):
            given[position] = [x]
    return given


def loadable_inputs(kind: str, inputs: Sequence[Value | None]) -> Sequence[Value | None]:
    """The schema lets any optional input be absent, but LiteRT and onert refuse or crash on these."""
    if inputs and inputs[-1] is None:
        if kind in ("PAD", "PADV2", "RESHAPE", "TRANSPOSE_CONV"):
            return inputs[:-1]
        if kind in ("CONV_2D", "DEPTHWISE_CONV_2D") and inputs[1] is not None:
            with located(kind):
                channels = as_tensor(inputs[1]).shape[:: 1 if kind == "CONV_2D" else -1][:1]
            return [*inputs[:-1], np.zeros(channels, np.int64)]
    return inputs


def input_stems(operator: Operator, definition: Definition | None) -> Iterator[tuple[Tensor, str]]:
    """Each input, with what its name should start with if it has none yet."""
    names = [entry.name for entry in definition.inputs] if definition else []
    for tensor, name in zip_longest(operator.inputs, names):
        if tensor:
            yield tensor, name if name and len(name) > 1 else "constant"


def _require_kind(request: Request, format: Format, defined: Collection[str], checked: bool) -> None:
    kinds = load_schema(format).enums["Op" if format == "tosa" else "BuiltinOperator"]
    if request.kind not in kinds and not request.kind.startswith(("CUSTOM:", "UNKNOWN:")):
        raise InputError(f"{format} has no such operator{suggestion(request.kind.upper(), list(kinds))}")
    if checked and request.kind not in defined and any(wanted.shape is None for wanted in request.wanted):
        raise UnsupportedError("circletool has no definition of it, so give the result's shape and dtype")


def _operator(request: Request, format: Format, definition: Definition | None, inputs: list[Tensor | None]) -> Operator:
    dtype = request.wanted[0].dtype
    options = complete_options(request.kind, format, definition, request.options, inputs, dtype)
    operator = Operator(request.kind, inputs, [], options, intermediates=list(request.intermediates))
    if request.kind.startswith("CUSTOM:"):
        operator.options, operator.custom_options = {}, custom_options(request.kind, options)
    if definition and format != "tosa":
        _scale_bias(operator, definition, request.inputs)
    return operator


def _scale_bias(operator: Operator, definition: Definition, given: Sequence[Value | None]) -> None:
    """The runtimes want an integer bias to state its scale, which follows from the others'. int16 needs int64."""
    named = dict(zip((entry.name for entry in definition.inputs), enumerate(operator.inputs), strict=False))
    position, bias = named.get("bias", (0, None))
    if bias and bias.dtype.is_integer and not isinstance(given[position], Tensor):
        factors = [x.quantization.scales for x in operator.inputs[:position] if x and x.quantization]
        if len(factors) == 2 and min(map(len, factors)) == 1:
            wide = any(x.dtype is DType.INT16 for x in operator.present_inputs) and is_untyped(given[position])
            dtype = DType.INT64 if wide and operator.options.get("quantized_bias_type") != "INT32" else bias.dtype
            operator.inputs[position] = Tensor.constant("", bias.values(), dtype, Quantization(np.multiply(*factors)))


def _overridden(inferred: Sequence[Result], wanted: Sequence[Declared]) -> list[Result]:
    results = list(inferred)
    for position, stated in enumerate(wanted):
        if stated != Declared() and inferred:
            result = inferred[min(position, len(inferred) - 1)]
            shape = result.signature if stated.shape is None else stated.shape
            quantization = stated.quantization or result.type.quantization
            results[position : position + 1] = [Result.stated(stated.dtype or result.type.dtype, shape, quantization)]
    return results
