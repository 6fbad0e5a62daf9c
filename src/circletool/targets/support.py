"""The operators and types that a target runs. scripts/probe_targets.py writes the tables that are read here."""

import csv
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from pathlib import Path

from circletool.ir import DType, Operator

COLUMNS = ("kind", "versions", "runs", "wrong", "unchecked", "refuses")
PROBED_TYPES = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32 float64 complex64"
"""Every kernel is tried with each of these."""


@dataclass
class Support:
    """One kernel. The sets hold the results of `type_signature`; if they are empty, its types were not probed."""

    versions: range | None = None
    """None if the runtime ignores an operator's version."""
    runs: set[str] = field(default_factory=set)
    wrong: set[str] = field(default_factory=set)
    """The runtime loads these, and computes wrong results."""
    unchecked: set[str] = field(default_factory=set)
    """The runtime loads these, but its results could not be compared."""
    refuses: set[str] = field(default_factory=set)
    """Leaves out those that `lacks_first_type` covers."""
    data_types: tuple[DType, ...] = ()
    """For a kernel that is known from its source, the only types that its data input may have."""
    result_types: tuple[DType, ...] = ()

    def lacks_first_type(self, signature: str) -> bool:
        accepted = {known.partition(",")[0] for known in self.runs | self.wrong | self.unchecked}
        first = signature.partition(",")[0]
        return bool(self.runs) and first in PROBED_TYPES.split() and first not in accepted


def type_signature(operator: Operator) -> str:
    """The types of the inputs and then the outputs, a run of equal ones named once."""
    return ",".join(dtype for dtype, _ in groupby(t.dtype for t in (*operator.present_inputs, *operator.outputs)))


def table_path(target: str) -> Path:
    return Path(__file__).with_name(f"{target}.tsv")


@cache
def support_of(target: str) -> dict[str, Support]:
    with table_path(target).open(encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file, delimiter="\t")
    return {
        kind: Support(
            _versions(versions), set(runs.split()), set(wrong.split()), set(unchecked.split()), set(refuses.split())
        )
        for kind, versions, runs, wrong, unchecked, refuses in rows
    }


def _versions(text: str) -> range | None:
    first, _, last = text.partition("-")
    return range(int(first), int(last) + 1) if text else None
