"""Runs a model beside its reference, one sample at a time."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from circletool.analysis.compare import unquantized
from circletool.analysis.compare.checksums import Recovery
from circletool.analysis.compare.comparison import Comparison
from circletool.analysis.compare.conclusions import Conclusions, First, check_for_nan
from circletool.analysis.compare.diagnosis import Diagnosis, Segment
from circletool.analysis.compare.errors import Errors, Location
from circletool.analysis.compare.injected_run import InjectedRun, after_unknown_values
from circletool.analysis.compare.known_faults import possible_targets
from circletool.analysis.compare.logged import open_log
from circletool.analysis.compare.overwriting import overwritten
from circletool.analysis.compare.records import Record, evident_mistake
from circletool.analysis.compare.references import (
    Against,
    Counterpart,
    Dumped,
    Layers,
    SecondRun,
    converted,
    is_alike,
    open_reference,
)
from circletool.analysis.compare.reruns import Reruns
from circletool.analysis.compare.unset import unset_elements, without_unset
from circletool.analysis.ranking.ranker import Ranker
from circletool.errors import CircletoolError, CircletoolWarning, InputError, warn
from circletool.ir import Array, Network, Tensor
from circletool.ir.graph import require_network
from circletool.numerics.runtimes import RUNTIMES, numerics_named
from circletool.runtime.inputs import as_input, describe, in_order
from circletool.runtime.interpreter import Interpreter
from circletool.runtime.state import has_state
from circletool.targets.registry import target_named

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
    target: str | None = None,
) -> Comparison:
    """Compare the model's layers with a board's log, a dump (a path, or arrays by tensor), numerics, or a model.

    `inputs` is a list with an array for each input, or a mapping; a dump that has them needs none. With `batch`, the
    inputs and a dump's arrays have one more leading axis, of independent samples; `stream` is the same, but state
    carries over from sample to sample. Integers must be equal; a float may differ by `tolerance` times the sum of its
    own size and its layer's median size. With the board's `target`, its known faults are named as causes.
    """
    require_network(model)
    comparer = Comparer(model, against, numerics, batch or stream, tolerance, stream, target)
    if inputs is None:
        return comparer.run_own_inputs()
    return comparer.run_arrays([inputs] if isinstance(inputs, Mapping | np.ndarray) else inputs)


def each_sample(chunks: Iterable[Sequence[Array]]) -> Iterator[list[Array]]:
    for stacked in chunks:
        if len(counts := {len(array) for array in stacked}) != 1:
            raise InputError(f"every input needs the same number of samples, but they have {sorted(counts)}")
        yield from ([np.asarray(array[sample]) for array in stacked] for sample in range(counts.pop()))


class Comparer:
    def __init__(
        self,
        model: Network,
        against: Against,
        numerics: str,
        batch: bool,
        tolerance: float | None,
        stream: bool = False,
        target: str | None = None,
    ) -> None:
        if tolerance is not None and not 0 <= tolerance < np.inf:
            raise InputError(f"the tolerance must be a number from 0 up, not {tolerance}")
        self.model, self.numerics, self.batch, self.tolerance = model, numerics, batch, tolerance
        self.interpreter = Interpreter(model, numerics)
        self.log = open_log(against, model)
        self.reference = self.log or open_reference(against, self.interpreter, numerics, batch)
        self._is_device = not isinstance(self.reference, SecondRun)
        self._has_state = self._is_device and has_state(self.interpreter)
        self.stream = self._has_state and (stream or not batch) if self.log else stream
        self._only_numerics_differ = isinstance(against, str) and against.lower() in RUNTIMES
        self.graph = model.main
        self.indices = self.graph.indices()
        self.writers = {x: index for index, operator in enumerate(self.graph.operators) for x in operator.outputs}
        self.records: dict[int, Record] = {}
        named = None if target is None else target_named(target)
        self._targets = possible_targets(named, self.log.kernels if self.log else None) if self._is_device else []
        self._reruns = Reruns(model, numerics, tolerance, self._has_state, self.stream)
        self._recovery = Recovery(model, numerics_named(numerics))
        self._injected: InjectedRun | None = None
        self._unset = unset_elements(self.graph) if self._is_device else {}
        self._first: First | None = None
        self._overwritten: dict[int, list[int]] = {}
        self._wanted: set[int] = set()

    @property
    def has_inputs(self) -> bool:
        """Whether the other side brings them."""
        dumped = self.reference.inputs() if isinstance(self.reference, Dumped) else {}
        return bool(self.log) or len(dumped) == len(self.graph.inputs)

    @property
    def may_have_other_inputs(self) -> bool:
        """Whether nothing shows that the other side ran on our inputs."""
        return self._is_device and not self.has_inputs

    def run_own_inputs(self) -> Comparison:
        """On the inputs that the log or the dump has."""
        if self.log:
            self.batch = True
            self.log.keep_runs_with_inputs()
            return self.run(unquantized.checked(self.log.inputs_by_run(), self.graph.inputs))
        given, tensors = self.reference.inputs() if isinstance(self.reference, Dumped) else {}, self.graph.inputs
        if missing := [describe(position, x) for position, x in enumerate(tensors) if position not in given]:
            raise InputError(f"no data for {', '.join(missing)}")
        return self.run(unquantized.checked(self._samples([given[at] for at in range(len(tensors))]), tensors))

    def run_arrays(self, inputs: Sequence[Any]) -> Comparison:
        """Inputs as `Interpreter.run` takes them, or as `run_batch` does."""
        return self.run(self._samples(inputs))

    def run(self, samples: Iterable[Sequence[Array]]) -> Comparison:
        if self.log and self.stream:
            self.log.keep_runs_with_known_state()
        if self.log and not self.batch:
            self.log.keep_first_run()
        count = 0
        ranker = Ranker(self.interpreter, self.reference.interpreter) if isinstance(self.reference, SecondRun) else None
        with np.errstate(all="ignore"):
            for count, inputs in enumerate(samples, start=1):
                self._add(count - 1, inputs)
                if ranker:
                    ranker.keep(inputs)
        if not count:
            raise InputError("there are no samples to compare")
        if not isinstance(self.reference, SecondRun) and self.reference.samples != count:
            raise InputError(f"the dump has {self.reference.samples} samples, and the inputs have {count}")
        shown = (
            i for i, record in self.records.items() if self.graph.tensors[i].data is None or record.total.mismatches
        )
        conclusions = Conclusions(
            self.model, self.writers, self.records, self._first, self._reruns, self._targets, self._only_numerics_differ
        )
        first = conclusions.first_difference(self._wanted if self.log else None)
        layers = [conclusions.layer(index) for index in sorted(shown, key=self._turn)]
        check_for_nan(layers, differs=first is not None)
        evidence = self._first.ours if self._first else {}
        return Comparison(count, layers, first, self.model, self.numerics, evidence, ranker)

    def _samples(self, inputs: Sequence[Any]) -> Iterable[Sequence[Array]]:
        ordered, tensors = in_order(self.interpreter.input_names, inputs, {}), self.interpreter.inputs
        arrays = [as_input(value, position, tensors[position], self.batch) for position, value in enumerate(ordered)]
        return each_sample([arrays]) if self.batch else [arrays]

    def _turn(self, index: int) -> tuple[int, int]:
        return self.writers.get(self.graph.tensors[index], -1), index

    def _add(self, sample: int, inputs: Sequence[Array]) -> None:
        tensors = self.graph.tensors
        resets = not (self.stream and sample) or bool(self.log and self.log.starts_afresh(sample))
        if resets:
            self._reset()
        ours = self.interpreter.trace(*inputs)
        theirs = without_unset(self.reference.counterparts(sample, inputs, ours), ours, self._unset)
        if self.writers and not self.log and not any(tensors[index] in self.writers for index in theirs):
            raise InputError("the other side has no tensor that an operator computes, so there is nothing to compare")
        errors = self._errors(ours, theirs)
        if self._is_device:
            theirs, errors = self._try_reruns(inputs, resets, ours, theirs, errors)
        wrong = [index for index, error in errors.items() if error.differs]
        if wrong and not self._first and isinstance(self.reference, Dumped):
            self._overwritten = overwritten(self.graph, ours, theirs)

        with warnings.catch_warnings(action="ignore", category=CircletoolWarning):
            known = {
                index: converted(other.values, other.tensor, tensors[index])
                for index, other in theirs.items()
                if other.is_whole and (tensors[index].data is None or index in wrong)
            }
        if wrong and (not self._first or self._turn(wrong[0]) < self._turn(self._first.tensor)):
            location = Location.of(errors[wrong[0]]) if errors[wrong[0]].wrong.any() else None
            self._first = First(wrong[0], sample, location, ours, set(map(self.graph.tensor, known)))
        # In a stream, the injected run must see every sample to have the right state.
        differs = self.stream or any(error.real.any() for error in errors.values())
        # Where some tensors are overwritten, smaller ones may be too without showing it.
        injected = None if self._overwritten else self._inject(inputs, known, resets) if differs else ours
        in_doubt = after_unknown_values(self.graph, known, wrong)
        self._wanted |= {index for index in wrong if theirs[index].checksum is not None and index not in in_doubt}
        self._record(ours, theirs, errors, injected, known, in_doubt)

    def _try_reruns(
        self,
        inputs: Sequence[Array],
        resets: bool,
        ours: Layers,
        theirs: dict[int, Counterpart],
        errors: dict[int, Errors],
    ) -> tuple[dict[int, Counterpart], dict[int, Errors]]:
        """The other side and its errors again, with the values that its checksums turn out to stand for."""
        reruns = self._reruns.run(inputs, resets, any(error.differs for error in errors.values()))
        if not all(other.is_whole for other in theirs.values()):
            theirs = self._recovery.recovered(theirs, reruns)
            errors = self._errors(ours, theirs)
        self._reruns.judge(theirs, errors)
        return theirs, errors

    def _record(
        self,
        ours: Layers,
        theirs: Mapping[int, Counterpart],
        errors: Mapping[int, Errors],
        injected: Layers | None,
        known: Mapping[int, Array],
        in_doubt: set[int],
    ) -> None:
        tensors = self.graph.tensors
        for index, other in theirs.items():
            record = self.records.setdefault(index, Record(is_alike(tensors[index], other.tensor)))
            record.total.count(errors[index], is_output=tensors[index] in self.graph.outputs)
            if self._is_device and not record.mistake:
                record.mistake = evident_mistake(self.graph, index, ours[index], other, self._overwritten)
            if injected is None or index in in_doubt or injected[index].shape != other.values.shape:
                record.new = None
            elif record.new:
                new = errors[index]
                if injected is not ours:
                    new = Errors.of(injected[index], tensors[index], other, self.tolerance)
                record.new.count(new)
                if new.wrong.any() and record.alike and not record.mistake and record.examined < _SAMPLES_EXAMINED:
                    self._examine(record, tensors[index], other, injected, known)

    def _errors(self, ours: Layers, theirs: Mapping[int, Counterpart]) -> dict[int, Errors]:
        """In the order in which the tensors are computed."""
        tensors, order = self.graph.tensors, sorted(theirs, key=self._turn)
        return {index: Errors.of(ours[index], tensors[index], theirs[index], self.tolerance) for index in order}

    def _reset(self) -> None:
        self.interpreter.reset()
        if isinstance(self.reference, SecondRun):
            self.reference.interpreter.reset()
        if self._injected:
            self._injected.interpreter.reset()

    def _inject(self, inputs: Sequence[Array], known: Mapping[int, Array], is_reset: bool) -> Layers | None:
        try:
            if self._injected is None or self._injected.known != sorted(known):
                self._injected = None
                # A new run would lack the state.
                if not is_reset:
                    return None
                self._injected = InjectedRun(self.model, known, self.numerics)
            return self._injected.trace(inputs, known)
        except CircletoolError as error:
            if all(record.new for record in self.records.values()):
                warn(f"new errors cannot be told from inherited ones, as the other side's values do not run: {error}")
            return None

    def _examine(
        self, record: Record, tensor: Tensor, other: Counterpart, injected: Layers, known: Mapping[int, Array]
    ) -> None:
        if record.diagnosis is None:
            segment = Segment(self.model, self.writers, tensor, set(map(self.graph.tensor, known)))
            record.diagnosis = Diagnosis(segment, numerics_named(self.numerics), self.tolerance)
        indices = {x: self.indices[x] for x in record.diagnosis.segment.starts}
        starts = {x: known[index] if index in known else injected[index] for x, index in indices.items()}
        record.diagnosis.examine(starts, injected[self.indices[tensor]], other)
        record.examined = record.examined + 1 if record.diagnosis.verdict.matches else _SAMPLES_EXAMINED
