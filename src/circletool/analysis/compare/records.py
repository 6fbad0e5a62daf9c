"""The errors and the diagnosis of each tensor, over the samples so far."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from circletool.analysis.compare.causes import CODES, NOT_QUANTIZED, OVERWRITTEN, STOPPED
from circletool.analysis.compare.diagnosis import Diagnosis
from circletool.analysis.compare.errors import Tally
from circletool.analysis.compare.evidence import Explanation
from circletool.analysis.compare.references import Counterpart
from circletool.analysis.compare.report import Layer
from circletool.analysis.compare.unquantized import mistake_in
from circletool.ir import Array, Graph


@dataclass
class Record:
    alike: bool
    total: Tally = field(default_factory=Tally)
    new: Tally | None = field(default_factory=Tally)
    diagnosis: Diagnosis | None = None
    examined: int = 0
    mistake: Explanation | None = None
    """One that the other side's values show by themselves, with no need of a diagnosis."""

    def layer(self, graph: Graph, index: int, writer: int | None, causes: list[str]) -> Layer:
        tensor, total, new = graph.tensors[index], self.total, self.new
        source = "input" if tensor.data is None else "constant"
        return Layer(
            operator=writer,
            kind=source if writer is None else graph.operators[writer].kind,
            tensor=index,
            name=tensor.name,
            is_output=tensor in graph.outputs,
            values=total.values,
            mismatches=total.mismatches,
            largest_steps=total.largest_in_lsb,
            largest_error=total.largest_error,
            mean_error=total.absolute / max(total.values, 1),
            mean_squared_error=total.noise / max(total.values, 1),
            sqnr_db=total.sqnr_db if total.noise else None,
            new_mismatches=new.mismatches if new else None,
            new_largest_steps=new.largest_in_lsb if new else None,
            new_sqnr_db=new.sqnr_db if new and new.noise else None,
            cause=" or ".join(causes) or None,
            cause_codes=[CODES[cause] for cause in causes],
            both_nan=total.both_nan,
            top1_agreement=total.top1_agreement,
            is_whole=total.is_whole,
        )


def evident_mistake(
    graph: Graph, index: int, ours: Array, other: Counterpart, overwritten: Mapping[int, list[int]]
) -> Explanation | None:
    """`overwritten` has the later tensors whose bytes a tensor holds."""
    if other.is_missing:
        return Explanation(STOPPED, "the board failed or halted in this operator, or its log is cut here", ())
    if later := overwritten.get(index):
        listed = f"tensor{'s' * bool(later[1:])} {', '.join(map(str, later))}"
        text = f"tensor {index} was read after the run, when its place in the arena held {listed}"
        return Explanation(OVERWRITTEN, f"{text}; log-header prints each layer as it is computed", ())
    if other.tensor in graph.inputs and (how := mistake_in(ours, other)):
        return Explanation(NOT_QUANTIZED, f"the input {how}", ())
    return None
