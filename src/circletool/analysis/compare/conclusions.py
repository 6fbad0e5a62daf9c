"""Makes a comparison's report from its records, and chooses the cause among the hypotheses that fit."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from circletool.analysis.compare.causes import ARITHMETIC, CODES, KNOWN_FAULT, OVERWRITTEN, STOPPED, UNLIKE_TYPES
from circletool.analysis.compare.diagnosis import Segment
from circletool.analysis.compare.errors import Location
from circletool.analysis.compare.evidence import Verdict
from circletool.analysis.compare.known_faults import KnownFault, known_faults
from circletool.analysis.compare.records import Record
from circletool.analysis.compare.references import Layers
from circletool.analysis.compare.report import FirstDifference, Layer
from circletool.analysis.compare.reruns import Reruns
from circletool.errors import InputError, warn
from circletool.ir import Network, Tensor
from circletool.ir.graph import operator_title
from circletool.targets.target import Target


class First(NamedTuple):
    """The earliest tensor that has differed, when it first did."""

    tensor: int
    sample: int
    location: Location | None
    ours: Layers
    known: set[Tensor]
    """Those of which the other side's values are all known."""


@dataclass(frozen=True)
class Conclusions:
    model: Network
    writers: Mapping[Tensor, int]
    records: Mapping[int, Record]
    first: First | None
    reruns: Reruns
    targets: Sequence[Target]
    """Those that the other side may be."""
    only_numerics_differ: bool

    def layer(self, index: int) -> Layer:
        record, graph = self.records[index], self.model.main
        has_own_errors = record.mistake or (record.new and record.new.mismatches)
        is_first = self.first and self.first.tensor == index
        causes = self._causes(self._segment(index), index)[1] if has_own_errors or is_first else []
        return record.layer(graph, index, self.writers.get(graph.tensors[index]), causes)

    def first_difference(self, wanted: Collection[int] | None) -> FirstDifference | None:
        """`wanted` are the tensors of a log whose values would say more, or None if the other side is no log."""
        if self.first is None:
            return None
        index, indices = self.first.tensor, self.model.main.indices()
        segment = self._segment(index)
        verdict, causes, faults = self._causes(segment, index)
        unseen = (indices[y] for _, y in segment.results if y not in self.first.known)
        return FirstDifference(
            operator=self.writers.get(segment.target),
            tensor=index,
            cause=" or ".join(causes),
            cause_codes=[CODES[cause] for cause in causes],
            explanations=list(verdict.matches if verdict.conclusive else ()),
            inconclusive=list(() if verdict.conclusive else verdict.matches),
            suspects=segment.operators,
            sample=self.first.sample,
            location=self.first.location,
            known_faults=faults,
            wanted=[] if wanted is None or STOPPED in verdict.causes else sorted({*wanted, *unseen}),
        )

    def _segment(self, index: int) -> Segment:
        tensors = self.model.main.tensors
        known = self.first.known if self.first else {tensors[other] for other in self.records}
        return Segment(self.model, self.writers, tensors[index], known)

    def _causes(self, segment: Segment, index: int) -> tuple[Verdict, list[str], list[KnownFault]]:
        verdict = self._verdict(index, len(segment.operators))
        if not self.records[index].alike:
            return verdict, [UNLIKE_TYPES], []
        faults = known_faults(self.model, segment.operators, verdict.causes, self.targets)
        return verdict, [KNOWN_FAULT] if any(fault.is_cause for fault in faults) else verdict.causes, faults

    def _verdict(self, index: int, operators: int) -> Verdict:
        record, graph = self.records[index], self.model.main
        own = record.diagnosis.verdict if record.diagnosis else Verdict()
        if self.only_numerics_differ:
            return Verdict([match for match in own.matches if match.cause in ARITHMETIC], conclusive=True)
        # An input that was read too late spoils our whole run.
        of_inputs = (other.mistake for at, other in self.records.items() if graph.tensors[at] in graph.inputs)
        if mistake := record.mistake or next((x for x in of_inputs if x and x.cause == OVERWRITTEN), None):
            return Verdict([mistake], conclusive=True)
        verdicts = (self.reruns.verdict(index, operators), own)
        conclusive = any(verdict.conclusive for verdict in verdicts)
        return Verdict([x for each in verdicts if each.conclusive == conclusive for x in each.matches], conclusive)


def check_for_nan(layers: Sequence[Layer], differs: bool) -> None:
    """NaN spreads through any kernel, right or wrong."""
    computed = [layer for layer in layers if layer.operator is not None]
    if not (blank := [layer for layer in computed if 0 < layer.values == layer.both_nan]):
        return
    first = f"operator {blank[0].operator} ({operator_title(blank[0].kind, blank[0].name)})"
    fault = f"{len(blank)} of {len(computed)} layers are all NaN on both sides, from {first} on"
    if not differs and (len(blank) == len(computed) or any(layer.is_output for layer in blank)):
        raise InputError(f"{fault}, so agreement cannot be shown; use inputs that keep the results finite")
    warn(f"{fault}; they show no agreement")
