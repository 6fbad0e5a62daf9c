"""Writes a case as a header for onert-micro's test tree. Text from the model appears only as identifiers."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from circletool.errors import UnsupportedError, warn
from circletool.formats.c_source import identifier, initializer
from circletool.ir import Array, DType, Network, Tensor
from circletool.targets import onert_micro
from circletool.targets.onert_micro_import import imports
from circletool.testing.contents import Contents

_NOT_NOTICED = "onert-micro imports this invalid model without dying, so its EXPECT_DEATH fails"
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

// Unnamed, because the linker would merge the class with any of the same name in onert-micro's own tests.
namespace
{{

class {class_name} : public {base}
{{
public:
  const unsigned char *get_model_ptr() override
  {{
    return {namespace}::test_kernel_model_circle;
  }}
{getters}}};

}} // namespace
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


class Vector(NamedTuple):
    element: str
    """Its C type."""
    name: str
    values: Array


class Header:
    """A case as onert-micro's tests see it."""

    def __init__(self, name: str, contents: Contents) -> None:
        self._name, self._contents, self._model = name, contents, contents.model()
        self._operators = [operator for graph in self._model.graphs for operator in graph.operators]
        self.is_negative = contents.fault is not None
        dtype = next((x.dtype for x in (*self._model.main.inputs, *self._model.main.outputs)), DType.FLOAT32)
        self.type_word = "float" if dtype is DType.FLOAT32 else identifier(dtype)
        title, words = camel_case(name), identifier(name) or "model"
        if self.is_negative:
            self.file_name, self.class_name = f"Neg{title}Kernel.h", f"NegTestData{title}Kernel"
            self.namespace = f"neg_{words}"
        else:
            title = self.type_word.capitalize() + title
            self.file_name, self.class_name = f"{title}Kernel.h", f"TestData{title}"
            # The type suffix avoids C++ keywords. Only the namespace of a negative case starts with `neg_`.
            self.namespace = f"{'model_' * bool(re.match(r'(?i)[0-9]|neg(_|$)', words))}{words}_{self.type_word}"

    @property
    def inputs(self) -> list[Vector]:
        return _vectors("input_data", "input{}_data", self._model.main.inputs, self._contents.inputs)

    @property
    def outputs(self) -> list[Vector]:
        alone = "reference_output_data"
        return _vectors(alone, alone + "_{}", self._model.main.outputs, self._contents.expected)

    @cached_property
    def obstacle(self) -> str | None:
        """Why the test cannot pass on onert-micro as it is."""
        if self.is_negative:
            return _NOT_NOTICED if imports(self._model) else None
        return next(iter(self._refusals()), None)

    @property
    def departures(self) -> list[str]:
        """The known reasons for which onert-micro's results can differ from the reference."""
        runnable = [] if self.is_negative else [op for op in self._operators if not onert_micro.refusal(op)]
        return list({_line(f"for {op.kind}, {note}"): None for op in runnable for note in onert_micro.departures(op)})

    def text(self) -> str:
        """Warns of each reason for which the test can fail on onert-micro."""
        if self._model.format == "tosa":
            raise UnsupportedError("onert-micro does not run TOSA; convert the model to circle, or use the format npz")
        base, vectors, getters, namespace = "NegTestDataBase", "", "", self.namespace
        summary = _summary(self._model)
        if self.is_negative:
            notes = [self.obstacle] if self.obstacle else []
            summary += "".join(f"\n// {note}." for note in notes)
        else:
            inputs, outputs = self.inputs, self.outputs
            given, result = (inputs or outputs)[0].element, outputs[0].element
            base = f"TestDataBase<{given}>" if given == result else f"TestDataBase<{given}, {result}>"
            vectors = "".join(
                f"\nconst std::vector<{element}> {vector} = {initializer(values)};\n"
                for element, vector, values in (*inputs, *outputs)
            )
            getters = _getter("input", given, inputs, namespace) + _getter("output", result, outputs, namespace)
            notes = [*self._refusals(), *self.departures]
        for note in notes:
            warn(f"{self._name}: {note}")
        return _HEADER.format(
            origin=self._contents.origin or "Written by circletool.",
            guard=f"ONERT_MICRO_TEST_MODELS_{namespace.upper() if namespace.islower() else namespace}_KERNEL_H",
            namespace=namespace,
            summary=summary,
            model=initializer(self._model.to_bytes("circle")),
            vectors=vectors,
            class_name=self.class_name,
            base=base,
            getters=getters,
        )

    def _refusals(self) -> list[str]:
        findings = onert_micro.constant_outputs(onert_micro.TARGET, self._model)
        notes = [*filter(None, map(onert_micro.refusal, self._operators)), *(finding.message for finding in findings)]
        return list(dict.fromkeys(map(_line, notes)))


def camel_case(name: str) -> str:
    """A word with capitals keeps them, and an underscore stays between two numbers."""
    words = (word.title() if word.islower() else word[:1].upper() + word[1:] for word in identifier(name).split("_"))
    return re.sub(r"(?<![0-9])_|_(?![0-9])", "", "_".join(words))


def _line(note: str) -> str:
    """Fit for a comment, although a note may quote the name of a custom operator."""
    return re.sub(r"[^ -~]|[\\?]", "_", note)


def _vectors(alone: str, numbered: str, tensors: Sequence[Tensor], arrays: Sequence[Array]) -> list[Vector]:
    vectors = []
    for number, (tensor, values) in enumerate(zip(tensors, arrays, strict=False), 1):
        if tensor.dtype not in _C_TYPES:
            raise UnsupportedError(
                f"a header cannot hold the {tensor.dtype} tensor {tensor.name!r}; use the format npz"
            )
        vectors.append(Vector(_C_TYPES[tensor.dtype], alone if len(arrays) == 1 else numbered.format(number), values))
    return vectors


def _getter(role: str, element: str, vectors: list[Vector], namespace: str) -> str:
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
