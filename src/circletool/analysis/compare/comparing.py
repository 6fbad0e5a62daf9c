"""Runs a model beside its reference, one sample at a time."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from circletool.analysis.compare.causes import ARITHMETIC, CODES, UNLIKE_TYPES
from circletool.analysis.compare.comparison import Comparison
from circletool.analysis.compare.diagnosis import Diagnosis, Segment
from circletool.analysis.compare.errors import Errors, Location, Tally
from circletool.analysis.compare.evidence import Verdict
from circletool.analysis.compare.injected_run import InjectedRun
from circletool.analysis.compare.references import (
    Against,
    Counterpart,
    Dumped,
    Layers,
    converted,
    is_alike,
    open_reference,
)
from circletool.analysis.compare.report import FirstDifference, Layer
from circletool.errors import CircletoolError, CircletoolWarning, InputError, warn
from circletool.ir import Array, Network, Tensor
from circletool.ir.graph import require_network
from circletool.numerics.runtimes import RUNTIMES, numerics_named
from circletool.runtime.inputs import as_input, describe, in_order
from circletool.runtime.interpreter import Interpreter

_SAMPLES_EXAMINED = 8
"""Of those in which a layer has new errors. A hypothesis must reproduce them all."""


def compare(
    model: Network,
    against: Against,
    inputs: Sequence[ArrayLike] | Mapping[str, ArrayLike] | None = None,
    *,
    numerics: str = "micro",
    batch: bool = False,
    stream: bool = False,
    tolerance: float | None = None,
) -> Comparison:
    """Compare the model's layers with a dump (a path, or arrays by tensor), "micro" or "litert", or a second model.

    `inputs` is a list with an array for each input, or a mapping; a dump that has them needs none. With `batch`, the
    inputs and a dump's arrays have one more leading axis, of independent samples; `stream` is the same, but state
    carries over from sample to sample. Integers must be equal; a float may differ by `tolerance` times the sum of its
    own size and its layer's median size.
    """
    require_network(model)
    comparer = Comparer(model, against, numerics, batch or stream, tolerance, stream)
    tensors = comparer.interpreter.inputs
    if inputs is None:
        given = comparer.dumped_inputs()
        if missing := [describe(position, x) for position, x in enumerate(tensors) if position not in given]:
            raise InputError(f"no data for {', '.join(missing)}")
        inputs = [given[position] for position in range(len(tensors))]
    return comparer.run_arrays([inputs] if isinstance(inputs, Mapping | np.ndarray) else inputs)


def each_sample(chunks: Iterable[Sequence[Array]]) -> Iterator[list[Array]]:
    for stacked in chunks:
        if len(counts := {len(array) for array in stacked}) != 1:
            raise InputError(f"every input needs the same number of samples, but they have {sorted(counts)}")
        yield from ([np.asarray(array[sample]) for array in stacked] for sample in range(counts.pop()))


@dataclass
class _Record:
    """What the samples so far say of one tensor."""

    alike: bool
    total: Tally = field(default_factory=Tally)
    new: Tally | None = field(default_factory=Tally)
    diagnosis: Diagnosis | None = None
    examined: int = 0


class Comparer:
    def __init__(
        self,
        model: Network,
        against: Against,
        numerics: str,
        batch: bool,
        tolerance: float | None,
        stream: bool = False,
    ) -> None:
        if tolerance is not None and not 0 <= tolerance < np.inf:
            raise InputError(f"the tolerance must be a number from 0 up, not {tolerance}")
        self.model, self.numerics, self.batch, self.tolerance = model, numerics, batch, tolerance
        self.stream = stream
        self.interpreter = Interpreter(model, numerics)
        self.reference = open_reference(against, self.interpreter, numerics, batch)
        self._only_numerics_differ = isinstance(against, str) and against.lower() in RUNTIMES
        self.graph = model.main
        self.indices = self.graph.indices()
        self.writers = {x: index for index, operator in enumerate(self.graph.operators) for x in operator.outputs}
        self.records: dict[int, _Record] = {}
        self._injected: InjectedRun | None = None
        self._first: tuple[int, int, Location, Layers] | None = None
        """The earliest tensor that has differed, and the sample, the place and our layers when it first did."""

    def dumped_inputs(self) -> dict[int, Array]:
        return self.reference.inputs() if isinstance(self.reference, Dumped) else {}

    def run_arrays(self, inputs: Sequence[Any]) -> Comparison:
        """Inputs as `Interpreter.run` takes them, or as `run_batch` does."""
        ordered, tensors = in_order(self.interpreter.input_names, inputs, {}), self.interpreter.inputs
        arrays = [as_input(value, position, tensors[position], self.batch) for position, value in enumerate(ordered)]
        return self.run(each_sample([arrays]) if self.batch else [arrays])

    def run(self, samples: Iterable[Sequence[Array]]) -> Comparison:
        count = 0
        with np.errstate(all="ignore"):
            for count, inputs in enumerate(samples, start=1):
                self._add(count - 1, inputs)
        if not count:
            raise InputError("there are no samples to compare")
        if isinstance(self.reference, Dumped) and self.reference.samples != count:
            raise InputError(f"the dump has {self.reference.samples} samples, and the inputs have {count}")
        shown = (
            i for i, record in self.records.items() if self.graph.tensors[i].data is None or record.total.mismatches
        )
        layers = [self._layer(index) for index in sorted(shown, key=self._turn)]
        evidence = self._first[-1] if self._first else {}
        return Comparison(count, layers, self._first_difference(), self.model, self.numerics, evidence)

    def _turn(self, index: int) -> tuple[int, int]:
        return self.writers.get(self.graph.tensors[index], -1), index

    def _add(self, sample: int, inputs: Sequence[Array]) -> None:
        tensors = self.graph.tensors
        if not self.stream:
            self._reset()
        ours = self.interpreter.trace(*inputs)
        theirs = self.reference.counterparts(sample, inputs, ours)
        if self.writers and not any(tensors[index] in self.writers for index in theirs):
            raise InputError("the other side has no tensor that an operator computes, so there is nothing to compare")
        errors = {
            index: Errors.of(ours[index], tensors[index], other, self.tolerance) for index, other in theirs.items()
        }
        wrong = [index for index, error in errors.items() if error.wrong.any()]
        if wrong and (not self._first or self._turn(min(wrong, key=self._turn)) < self._turn(self._first[0])):
            first = min(wrong, key=self._turn)
            self._first = first, sample, Location.of(errors[first]), ours

        with warnings.catch_warnings(action="ignore", category=CircletoolWarning):
            known = {
                index: converted(other.values, other.tensor, tensors[index])
                for index, other in theirs.items()
                if tensors[index].data is None or index in wrong
            }
        # In a stream, the injected run must see every sample to have the right state.
        differs = self.stream or any(error.real.any() for error in errors.values())
        injected = self._inject(inputs, known) if differs else ours
        for index, other in theirs.items():
            record = self.records.setdefault(index, _Record(is_alike(tensors[index], other.tensor)))
            record.total.add(errors[index], ranks=tensors[index] in self.graph.outputs)
            if injected is None or injected[index].shape != other.values.shape:
                record.new = None
            elif record.new:
                new = (
                    errors[index]
                    if injected is ours
                    else Errors.of(injected[index], tensors[index], other, self.tolerance)
                )
                record.new.add(new)
                if new.wrong.any() and record.alike and record.examined < _SAMPLES_EXAMINED:
                    self._examine(record, tensors[index], other, injected, known)

    def _reset(self) -> None:
        for side in (self, self.reference, self._injected):
            if side and not isinstance(side, Dumped):
                side.interpreter.reset()

    def _inject(self, inputs: Sequence[Array], known: Mapping[int, Array]) -> Layers | None:
        try:
            if self._injected is None or self._injected.known != sorted(known):
                self._injected = InjectedRun(self.model, known, self.numerics)
            return self._injected.trace(inputs, known)
        except CircletoolError as error:
            if all(record.new for record in self.records.values()):
                warn(f"new errors cannot be told from inherited ones, as the other side's values do not run: {error}")
            return None

    def _examine(
        self, record: _Record, tensor: Tensor, other: Counterpart, injected: Layers, known: Mapping[int, Array]
    ) -> None:
        if record.diagnosis is None:
            segment = Segment(self.model, self.writers, tensor, set(map(self.graph.tensor, known)))
            record.diagnosis = Diagnosis(segment, numerics_named(self.numerics), self.tolerance)
        indices = {x: self.indices[x] for x in record.diagnosis.segment.starts}
        starts = {x: known[index] if index in known else injected[index] for x, index in indices.items()}
        record.diagnosis.examine(starts, injected[self.indices[tensor]], other)
        record.examined = record.examined + 1 if record.diagnosis.verdict.matches else _SAMPLES_EXAMINED

    def _verdict(self, record: _Record) -> Verdict:
        verdict = record.diagnosis.verdict if record.diagnosis else Verdict()
        if self._only_numerics_differ:
            return Verdict([match for match in verdict.matches if match.cause in ARITHMETIC], conclusive=True)
        return verdict

    def _causes(self, record: _Record) -> list[str]:
        return self._verdict(record).causes if record.alike else [UNLIKE_TYPES]

    def _layer(self, index: int) -> Layer:
        tensor, record = self.graph.tensors[index], self.records[index]
        total, new, writer = record.total, record.new, self.writers.get(tensor)
        source = "input" if tensor.data is None else "constant"
        causes = self._causes(record) if new and new.mismatches else []
        return Layer(
            operator=writer,
            kind=source if writer is None else self.graph.operators[writer].kind,
            tensor=index,
            name=tensor.name,
            is_output=tensor in self.graph.outputs,
            values=total.values,
            mismatches=total.mismatches,
            largest_steps=total.largest_in_lsb,
            largest_error=total.largest,
            mean_error=total.absolute / max(total.values, 1),
            mean_squared_error=total.noise / max(total.values, 1),
            sqnr_db=total.sqnr_db,
            new_mismatches=new.mismatches if new else None,
            new_largest_steps=new.largest_in_lsb if new else None,
            new_sqnr_db=new.sqnr_db if new else None,
            cause=" or ".join(causes) or None,
            cause_codes=[CODES[cause] for cause in causes],
            top1_agreement=total.agreeing_rows / total.rows if total.rows else None,
        )

    def _first_difference(self) -> FirstDifference | None:
        if self._first is None:
            return None
        index, sample, location, _ = self._first
        tensor, record = self.graph.tensors[index], self.records[index]
        known = set(map(self.graph.tensor, self.records))
        verdict, causes = self._verdict(record), self._causes(record)
        return FirstDifference(
            operator=self.writers.get(tensor),
            tensor=index,
            cause=" or ".join(causes),
            cause_codes=[CODES[cause] for cause in causes],
            explanations=list(verdict.matches if verdict.conclusive else ()),
            inconclusive=list(() if verdict.conclusive else verdict.matches),
            suspects=Segment(self.model, self.writers, tensor, known).operators,
            sample=sample,
            location=location,
        )
