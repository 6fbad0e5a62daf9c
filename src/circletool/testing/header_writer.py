"""Writes a case as a header for onert-micro's test tree. Text from the model appears only as identifiers."""

import re
from collections.abc import Sequence

from circletool.errors import UnsupportedError, warn
from circletool.formats.c_source import identifier, initializer
from circletool.ir import Array, DType, Network, Tensor
from circletool.targets import onert_micro
from circletool.testing.contents import Contents

_C_TYPES = {
    DType.BOOL: "bool",
    DType.FLOAT32: "float",
    DType.FLOAT64: "double",
    **{DType(f"{sign}int{bits}"): f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}
_HEADER = """\
// {origin}

#ifndef {guard}
#define {guard}

#include "test_models/TestDataBase.h"

#include <cassert>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <vector>

namespace onert_micro
{{
namespace test_model
{{
namespace {namespace}
{{

{summary}
alignas(16) const unsigned char test_kernel_model_circle[] = {model};
{vectors}
}} // namespace {namespace}

class {class_name} : public {base}
{{
public:
  const unsigned char *get_model_ptr() override
  {{
    return {namespace}::test_kernel_model_circle;
  }}
{getters}}};

}} // namespace test_model
}} // namespace onert_micro

#endif // {guard}
"""
_GETTER = """
  const std::vector<{element}> &get_{role}_data_by_index(int i) override
  {{
    switch (i)
    {{
{cases}      default:
        assert(false && "no {role} of this type has that index");
        std::abort();
    }}
  }}
"""


def file_name(name: str, contents: Contents) -> str:
    return f"{'Neg' * (contents.fault is not None)}{_title(name, contents)}Kernel.h"


def header_text(name: str, contents: Contents) -> str:
    model, is_negative = contents.model(), contents.fault is not None
    if model.format == "tosa":
        raise UnsupportedError("onert-micro does not run TOSA; convert the model to circle, or use the format npz")
    graph, namespace, title = model.main, _namespace(name, contents), _title(name, contents)
    base, vectors, getters = "NegTestDataBase", "", ""
    if not is_negative:
        inputs = _vectors("input_data", "input{}_data", graph.inputs, contents.inputs)
        outputs = _vectors("reference_output_data", "reference_output_data_{}", graph.outputs, contents.expected)
        given, result = (inputs or outputs)[0][0], outputs[0][0]
        base = f"TestDataBase<{given}>" if given == result else f"TestDataBase<{given}, {result}>"
        vectors = "".join(
            f"\nconst std::vector<{element}> {vector} = {initializer(values)};\n"
            for element, vector, values in (*inputs, *outputs)
        )
        getters = _getter("input", given, inputs, namespace) + _getter("output", result, outputs, namespace)
        _warn_of_limits(name, model)
    return _HEADER.format(
        origin=contents.origin or "Written by circletool.",
        guard=f"ONERT_MICRO_TEST_MODELS_{namespace.upper()}_KERNEL_H",
        namespace=namespace,
        summary=_summary(model),
        model=initializer(model.to_bytes("circle")),
        vectors=vectors,
        class_name=f"NegTestData{title}Kernel" if is_negative else f"TestData{title}",
        base=base,
        getters=getters,
    )


def _type_word(contents: Contents) -> str:
    graph = contents.model().main
    dtype = next((tensor.dtype for tensor in (*graph.inputs, *graph.outputs)), DType.FLOAT32)
    return "float" if dtype is DType.FLOAT32 else identifier(dtype)


def _namespace(name: str, contents: Contents) -> str:
    """The type suffix avoids C++ keywords. Only the namespace of a negative case starts with `neg_`."""
    words = identifier(name).lower() or "model"
    if contents.fault is not None:
        return f"neg_{words}"
    return f"{'model_' * bool(re.match(r'[0-9]|neg(_|$)', words))}{words}_{_type_word(contents)}"


def _title(name: str, contents: Contents) -> str:
    """CamelCase, in which an underscore stays between two numbers."""
    title = re.sub(r"(?<![0-9])_|_(?![0-9])", "", identifier(name).title())
    return title if contents.fault is not None else _type_word(contents).capitalize() + title


def _vectors(
    alone: str, numbered: str, tensors: Sequence[Tensor], arrays: Sequence[Array]
) -> list[tuple[str, str, Array]]:
    """The C element type, the name and the values of each vector."""
    vectors = []
    for number, (tensor, values) in enumerate(zip(tensors, arrays, strict=False), 1):
        if tensor.dtype not in _C_TYPES:
            raise UnsupportedError(
                f"a header cannot hold the {tensor.dtype} tensor {tensor.name!r}; use the format npz"
            )
        vectors.append((_C_TYPES[tensor.dtype], alone if len(arrays) == 1 else numbered.format(number), values))
    return vectors


def _getter(role: str, element: str, vectors: list[tuple[str, str, Array]], namespace: str) -> str:
    cases = "".join(
        f"      case {position}:\n        return {namespace}::{vector};\n"
        for position, (own_element, vector, _) in enumerate(vectors)
        if own_element == element
    )
    return _GETTER.format(role=role, element=element, cases=cases)


def _summary(model: Network) -> str:
    graph = model.main
    kinds = dict.fromkeys(identifier(operator.kind) for operator in graph.operators)
    lines = [f"Operators: {', '.join(kinds)}"]
    for role, tensors in (("Input", graph.inputs), ("Output", graph.outputs)):
        for position, tensor in enumerate(tensors):
            scheme = tensor.quantization
            has_one_scale = scheme and scheme.scales.size == 1
            scale = f", scale {scheme.scales[0]!s}, zero point {scheme.zero_point}" if scheme and has_one_scale else ""
            lines.append(f"{role} {position}: {tensor.type}{scale}")
    return "\n".join(f"// {line}" for line in lines)


def _warn_of_limits(name: str, model: Network) -> None:
    notes: dict[str, None] = {}
    for operator in (operator for graph in model.graphs for operator in graph.operators):
        if refusal := onert_micro.refusal(operator):
            notes[refusal] = None
        else:
            notes |= {f"for {operator.kind}, {note}": None for note in onert_micro.departures(operator)}
    if len({tensor.dtype for tensor in model.main.inputs}) > 1:
        notes["its inputs differ in type, and onert-micro's checkKernel sets only those of the first input's type"] = (
            None
        )
    for note in notes:
        warn(f"{name}: {note}")
