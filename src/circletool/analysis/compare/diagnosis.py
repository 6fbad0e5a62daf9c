"""Tries the hypotheses on a layer that differs, and keeps those that reproduce every value of the other side."""

from collections.abc import Collection, Iterator, Mapping
from typing import TypeAlias

from circletool.analysis.compare.causes import ARITHMETIC, OTHER_RUNTIMES, UNKNOWN, Hypothesis
from circletool.analysis.compare.errors import Errors
from circletool.analysis.compare.evidence import Evidence, Explanation, Rivals, Verdict
from circletool.analysis.compare.hypotheses import hypotheses, storage_hypotheses
from circletool.analysis.compare.logged import checksum
from circletool.analysis.compare.references import Counterpart
from circletool.analysis.compare.trial import Trial
from circletool.errors import CircletoolError
from circletool.ir import Array, Network, Tensor
from circletool.numerics.runtimes import Numerics

_MOST_TRIED_ALONE = 6
"""With more operators between two dumped tensors, only the first, the last and the neighbours of a match are tried."""

_Key: TypeAlias = tuple[str, str, int]
"""A hypothesis's cause and description, and which it is among the variants that share those."""
_Candidate: TypeAlias = tuple[_Key, tuple[int, ...]]
"""A hypothesis, and the operators that follow it."""


class Segment:
    """The operators that lead to `target` from the nearest tensors whose values on the other side are known.

    There are none if it is an input or a constant.
    """

    def __init__(
        self, network: Network, writers: Mapping[Tensor, int], target: Tensor, known: Collection[Tensor]
    ) -> None:
        self.network, self.target = network, target
        pending = [target] * (target in writers)
        results = set(pending)
        self.starts: set[Tensor] = set()
        while pending:
            for x in network.main.operators[writers[pending.pop()]].present_inputs:
                if x in writers and x not in known and not x.is_variable:
                    pending += [x] * (x not in results)
                    results.add(x)
                elif not x.is_variable and (x.data is None or x in known):
                    self.starts.add(x)
        self.results = sorted(((writers[tensor], tensor) for tensor in results), key=lambda result: result[0])
        self.operators = tuple(dict.fromkeys(index for index, _ in self.results))
        self.last_readers = {x: index for index in self.operators for x in network.main.operators[index].present_inputs}


class Diagnosis:
    """The hypotheses that explain the errors in a segment's target, in every run so far."""

    def __init__(self, segment: Segment, numerics: Numerics, tolerance: float | None) -> None:
        self.segment, self.numerics, self.tolerance = segment, numerics, tolerance
        self._fitting: dict[_Candidate, Evidence] = {}
        self._rivals = 1.0
        self._seen: set[int] = set()

    @property
    def verdict(self) -> Verdict:
        """Leaves out a set of operators if a part of that set is enough."""
        found = dict.fromkeys(Explanation(*key[:2], scope) for key, scope in self._fitting)
        matches = [
            one
            for one in found
            if not any(o.description == one.description and set(o.operators) < set(one.operators) for o in found)
        ]
        supported = any(
            evidence.supports(key[0], self._rivals, len(self.segment.operators))
            for (key, _), evidence in self._fitting.items()
        )
        # A control that fits casts doubt on any fault, but is far less likely than a runtime that exists.
        causes = {match.cause for match in matches}
        return Verdict(matches, supported and (UNKNOWN not in causes or not causes.isdisjoint(OTHER_RUNTIMES)))

    def examine(self, starts: Mapping[Tensor, Array], ours: Array, theirs: Counterpart) -> None:
        """Keep the hypotheses that one more run bears out. `ours` is our result from `starts`."""
        # A repeated result is no new evidence, though it can still refute.
        is_first, is_new = not self._seen, (digest := hash(theirs.values.tobytes())) not in self._seen
        self._seen.add(digest)
        try:
            run = _Run(self, starts, ours, theirs)
        except CircletoolError:
            self._fitting = {}
            return
        # State from elsewhere in the graph is lost on operators that run alone.
        if run.values[self.segment.target].tobytes() != ours.tobytes():
            self._fitting = {}
            return
        if is_first:
            matches, self._rivals = run.search()
            self._fitting = dict.fromkeys(matches, Evidence())
        self._fitting = {
            candidate: evidence + run.evidence(candidate) if is_new else evidence
            for candidate, evidence in self._fitting.items()
            if is_first or run.fits(run.outcome(candidate))
        }


class _Run:
    def __init__(self, diagnosis: Diagnosis, starts: Mapping[Tensor, Array], ours: Array, theirs: Counterpart) -> None:
        self.segment, self.numerics, self.tolerance = diagnosis.segment, diagnosis.numerics, diagnosis.tolerance
        self.theirs, self.target = theirs, diagnosis.segment.target
        self.values = {**starts, self.target: ours}
        self.hypotheses: dict[Tensor, dict[_Key, Hypothesis]] = {}
        self.clamps: dict[Tensor, tuple[float, ...]] = {}
        for index, tensor in self.segment.results:
            trial = self._trial(index, tensor, self.values)
            self.values[tensor], self.clamps[tensor] = trial.result, trial.clamp
            self.hypotheses[tensor] = _keyed(hypotheses(trial))
        if not self.segment.operators:
            subject = "the input" if self.target.data is None else "the constant"
            self.hypotheses[self.target] = _keyed(storage_hypotheses(ours, self.target, subject))

    def search(self) -> tuple[list[_Candidate], float]:
        """The candidates that fit, and an estimate of how many could have fitted by chance."""
        indices, ours = self.segment.operators, self.values[self.target]
        alone = list(indices if len(indices) <= _MOST_TRIED_ALONE else (indices[0], indices[-1]))
        pending = [*(candidate for index in alone for candidate in self._alone(index)), *self._together()]
        pending = list(dict.fromkeys(pending))
        matches, rivals = [], Rivals(ours, self.theirs.values, self.target, self.theirs.seen)
        while pending:
            if (outcome := self.outcome(candidate := pending.pop(0))) is not None:
                rivals.add(outcome)
            if self.fits(outcome):
                matches.append(candidate)
                # A fault in how one operator writes can equal another in how the next one reads.
                for index in self._neighbours(*candidate[1]) if len(candidate[1]) == 1 else ():
                    if index not in alone and len(alone) < 2 * _MOST_TRIED_ALONE:
                        alone.append(index)
                        pending += self._alone(index)
        return matches, len(rivals) * (len(indices) / len(alone) if alone else 1)

    def fits(self, outcome: Array | None) -> bool:
        if outcome is None or self._errors(outcome).wrong.any():
            return False
        return self.theirs.checksum is None or self.theirs.checksum == checksum(outcome)

    def outcome(self, candidate: _Candidate) -> Array | None:
        """The target under the hypothesis; None if that changes nothing, or cannot be computed."""
        if not self.segment.operators:
            return self.hypotheses[self.target][candidate[0]].compute()
        try:
            return self._changes(*candidate).get(self.target)
        except CircletoolError:
            return None

    def evidence(self, candidate: _Candidate) -> Evidence:
        """The least at any stage from the last fault on: a narrow or saturated layer hides what came before it."""
        stages = [Evidence.of(self._errors(self.values[self.target]), self.target, self.clamps.get(self.target, ()))]
        changed = self._changes(*candidate)
        written = [(index, tensor) for index, tensor in self.segment.results if tensor in changed]
        for index, tensor in reversed(written):
            live = [x for at, x in written if at <= index < self.segment.last_readers.get(x, 0)]
            if tensor is not self.target:
                stages.append(sum((self._evidence_in(x, changed[x]) for x in live), Evidence()))
            if (self._trial(index, tensor, self.values | changed).result != changed[tensor]).any():
                break
        return min(stages, key=lambda stage: stage.bits)

    def _evidence_in(self, tensor: Tensor, values: Array) -> Evidence:
        errors = Errors.of(self.values[tensor], tensor, Counterpart(values, tensor), self.tolerance)
        return Evidence.of(errors, tensor, self.clamps[tensor])

    def _errors(self, values: Array) -> Errors:
        return Errors.of(values, self.target, self.theirs, self.tolerance)

    def _alone(self, index: int) -> list[_Candidate]:
        keys = {key: None for at, tensor in self.segment.results if at == index for key in self.hypotheses[tensor]}
        return [(key, (index,)) for key in keys]

    def _together(self) -> Iterator[_Candidate]:
        """The hypotheses that all operators, or all of one kind, use other arithmetic."""
        indices, operators = self.segment.operators, self.segment.network.main.operators
        found: dict[_Candidate, None] = {} if indices else {(key, ()): None for key in self.hypotheses[self.target]}
        for index, tensor in self.segment.results:
            same_kind = tuple(other for other in indices if operators[other].kind == operators[index].kind)
            for key in self.hypotheses[tensor] if len(indices) > 1 else ():
                found |= {(key, scope): None for scope in (same_kind, indices) if key[0] in ARITHMETIC}
        return iter(found)

    def _neighbours(self, index: int) -> list[int]:
        operators = self.segment.network.main.operators
        ends = {*operators[index].present_inputs, *operators[index].outputs}
        return [i for i in self.segment.operators if ends & {*operators[i].present_inputs, *operators[i].outputs}]

    def _changes(self, key: _Key, scope: Collection[int]) -> dict[Tensor, Array]:
        """The results that are other than ours if the operators in `scope` follow the hypothesis."""
        changed: dict[Tensor, Array] = {}
        for index, tensor in self.segment.results:
            affected = not changed.keys().isdisjoint(self.segment.network.main.operators[index].present_inputs)
            trial = self._trial(index, tensor, self.values | changed) if affected else None
            choices = {} if index not in scope else _keyed(hypotheses(trial)) if trial else self.hypotheses[tensor]
            result = choices[key].compute() if key in choices else None
            result = trial.result if trial and result is None else result
            if result is not None and result.shape != self.values[tensor].shape:
                return {}
            if result is not None and (result != self.values[tensor]).any():
                changed[tensor] = result
        return changed

    def _trial(self, index: int, tensor: Tensor, values: Mapping[Tensor, Array]) -> Trial:
        network = self.segment.network
        return Trial.of(network, network.main.operators[index], tensor, values, self.numerics)


def _keyed(listed: Iterator[Hypothesis]) -> dict[_Key, Hypothesis]:
    keyed: dict[_Key, Hypothesis] = {}
    for hypothesis in listed:
        variant = sum(key[1] == hypothesis.description for key in keyed)
        keyed[hypothesis.cause, hypothesis.description, variant] = hypothesis
    return keyed
