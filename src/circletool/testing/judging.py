"""Holds outputs to a case: to TOSA's bounds where the case states them, and otherwise to its expected values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from circletool.ir import Array
from circletool.runtime.interpreter import Interpreter
from circletool.testing.assertions import Tolerance, mismatch
from circletool.testing.compliance.checks import violation
from circletool.testing.compliance.float64 import Reference, references
from circletool.testing.contents import Contents


@dataclass(frozen=True)
class Judge:
    contents: Contents
    tolerance: Tolerance

    def differences(self, outputs: Sequence[Array]) -> str | None:
        """What is wrong with `outputs`, or None."""
        contents = self.contents
        if contents.model().format == "tosa" and not contents.expected:
            # TOSA has one arithmetic, so the test needs no stored results.
            return self._differences(outputs, Interpreter(contents.model()).run(*contents.inputs))
        return self._differences(outputs, contents.expected)

    def written_differences(self, own: Sequence[Array]) -> str | None:
        """The same for what an implementation wrote. If that is all the case has, circletool's `own` are expected."""
        contents = self.contents
        return self._differences(contents.written, own if contents.expected is contents.written else contents.expected)

    def _differences(self, outputs: Sequence[Array], expected: Sequence[Array]) -> str | None:
        if not expected:
            return "there are no expected results to compare with"
        tensors = self.contents.model().main.outputs
        if not len(expected) <= len(outputs) <= len(tensors):
            return f"got {len(outputs)} outputs, expected {len(expected)}"
        faults = []
        for position, (tensor, got, wanted) in enumerate(zip(tensors, outputs, expected, strict=False)):
            if self.contents.for_onert_micro and got.size == wanted.size:
                wanted = wanted.reshape(got.shape)
            if position in self._references:
                fault = violation(got, self._references[position], self.contents.bounds[position])
            else:
                fault = mismatch(got, wanted, tensor.quantization if tensor.dtype.is_integer else None, self.tolerance)
            if fault:
                faults.append(f"output {position} {tensor.name!r}: {fault}")
        return "; ".join(faults) or None

    @cached_property
    def _references(self) -> dict[int, Reference]:
        contents = self.contents
        if self.tolerance.is_chosen or not contents.bounds:
            return {}
        return references(contents.model(), contents.inputs, contents.bounds)
