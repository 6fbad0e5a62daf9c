"""Tries the hypotheses on a layer that differs. One stands only while it reproduces every value of the other side."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from circletool.analysis.compare.causes import OTHER_KERNEL, ROUNDING, UNKNOWN, Hypothesis
from circletool.analysis.compare.hypotheses import hypotheses
from circletool.analysis.compare.trial import Trial
from circletool.errors import CircletoolError
from circletool.ir import Array, Network, Tensor
from circletool.numerics.runtimes import Numerics

_MOST_TRIED_ALONE = 6
"""Beyond this many operators between two dumped tensors, only the first and the last are suspected singly."""

_Key: TypeAlias = tuple[str, str, int]
"""A hypothesis's cause and description, and which it is among the variants that share those."""


@dataclass(frozen=True, slots=True)
class Explanation:
    """A hypothesis that reproduces the other side's values when `operators` follow it."""

    cause: str
    description: str
    operators: tuple[int, ...]


def cause_of(explanations: Sequence[Explanation]) -> str:
    """Another runtime's kernel is the cause only where nothing says how that kernel differs."""
    causes = dict.fromkeys(explanation.cause for explanation in explanations)
    return " or ".join([cause for cause in causes if cause != OTHER_KERNEL] or causes) or UNKNOWN


class Segment:
    """The operators that lead to `target` from the nearest tensors whose values on the other side are known."""

    def __init__(
        self, network: Network, writers: Mapping[Tensor, int], target: Tensor, known: Collection[Tensor]
    ) -> None:
        self.network, self.target = network, target
        results, pending = {target}, [target]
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
        self._standing: list[tuple[_Key, tuple[int, ...]]] | None = None

    @property
    def explanations(self) -> list[Explanation]:
        """For each hypothesis, leaving out a set of operators if a part of that set is enough."""
        found = dict.fromkeys(Explanation(*key[:2], scope) for key, scope in self._standing or ())
        return [
            one
            for one in found
            if not any(o.description == one.description and set(o.operators) < set(one.operators) for o in found)
        ]

    def examine(
        self, starts: Mapping[Tensor, Array], ours: Array, numerics: Numerics, fits: Callable[[Array], bool]
    ) -> None:
        """Keep the hypotheses that one more run bears out. `ours` is our result from `starts`."""
        try:
            run = _Run(self, starts, numerics)
        except CircletoolError:
            self._standing = []
            return
        # State from elsewhere in the graph is lost on operators that run alone.
        if run.values[self.target].tobytes() != ours.tobytes():
            self._standing = []
            return
        standing = run.candidates() if self._standing is None else self._standing
        self._standing = [
            (key, scope)
            for key, scope in standing
            if (result := run.supposing(key, scope)) is not None and fits(result)
        ]


class _Run:
    def __init__(self, segment: Segment, starts: Mapping[Tensor, Array], numerics: Numerics) -> None:
        self.segment, self.numerics = segment, numerics
        self.values = dict(starts)
        self.hypotheses: dict[Tensor, dict[_Key, Hypothesis]] = {}
        for index, tensor in segment.results:
            trial = self._trial(index, tensor, self.values)
            self.values[tensor], self.hypotheses[tensor] = trial.result, _keyed(trial)

    def candidates(self) -> Iterator[tuple[_Key, tuple[int, ...]]]:
        """A fault in one operator, or other arithmetic in all of a kind, or in all."""
        indices, operators = self.segment.operators, self.segment.network.main.operators
        alone = indices if len(indices) <= _MOST_TRIED_ALONE else (indices[0], indices[-1])
        found: dict[tuple[_Key, tuple[int, ...]], None] = {}
        for index, tensor in self.segment.results:
            same_kind = tuple(other for other in indices if operators[other].kind == operators[index].kind)
            for key in self.hypotheses[tensor]:
                scopes = [(index,)] * (index in alone) + [same_kind, indices] * (key[0] in (ROUNDING, OTHER_KERNEL))
                found |= {(key, scope): None for scope in scopes}
        return iter(found)

    def supposing(self, key: _Key, scope: Collection[int]) -> Array | None:
        """The target if the operators in `scope` follow the hypothesis; None if that changes nothing, or cannot be."""
        changed: dict[Tensor, Array] = {}
        for index, tensor in self.segment.results:
            affected = not changed.keys().isdisjoint(self.segment.network.main.operators[index].present_inputs)
            try:
                trial = self._trial(index, tensor, self.values | changed) if affected else None
                choices = {} if index not in scope else _keyed(trial) if trial else self.hypotheses[tensor]
                result = choices[key].compute() if key in choices else None
                result = trial.result if trial and result is None else result
            except CircletoolError:
                return None
            if result is not None and result.shape != self.values[tensor].shape:
                return None
            if result is not None and (result != self.values[tensor]).any():
                changed[tensor] = result
        return changed.get(self.segment.target)

    def _trial(self, index: int, tensor: Tensor, values: Mapping[Tensor, Array]) -> Trial:
        network = self.segment.network
        return Trial.of(network, network.main.operators[index], tensor, values, self.numerics)


def _keyed(trial: Trial) -> dict[_Key, Hypothesis]:
    keyed: dict[_Key, Hypothesis] = {}
    for hypothesis in hypotheses(trial):
        variant = sum(key[1] == hypothesis.description for key in keyed)
        keyed[hypothesis.cause, hypothesis.description, variant] = hypothesis
    return keyed
