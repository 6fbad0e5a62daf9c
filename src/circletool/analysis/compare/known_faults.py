"""What is known to go wrong on a target in the operators that a comparison suspects."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from circletool.analysis.compare.causes import ARITHMETIC, NOT_QUANTIZED, OVERWRITTEN, STATE_RESET, STOPPED, UNKNOWN
from circletool.errors import CircletoolError
from circletool.formats.board_log import COMPILED
from circletool.ir import Network
from circletool.targets.registry import TARGETS
from circletool.targets.rules import Rule, Use
from circletool.targets.target import Target

_REPRODUCED_AS = {"cmsis-nn-lstm-state": STATE_RESET}
"""Faults that a hypothesis imitates exactly. Unless that fits, they are not the cause."""
_FAILURES = ("aborts", "asserts", "may abort", "refuses")


@dataclass(frozen=True, slots=True)
class KnownFault:
    """What `verify` says of an operator on `targets`."""

    operator: int
    code: str
    message: str
    targets: list[str]
    is_cause: bool
    """False if the board's target is not known, or if other operators may be at fault too."""


def possible_targets(named: Target | None, kernels: str | None) -> list[Target]:
    """`kernels` is what a board's log says of itself."""
    if target := named or TARGETS.get(kernels or ""):
        return [target]
    return [] if kernels == COMPILED else [each for each in TARGETS.values() if each.memory and each.name != "micro"]


def known_faults(
    model: Network, suspects: Sequence[int], causes: Collection[str], targets: Sequence[Target]
) -> list[KnownFault]:
    """`causes` are those that the values bear out, and `targets` those that the other side may be."""
    found: dict[tuple[int, str, str], KnownFault] = {}
    for index in suspects if model.format != "tosa" else ():
        use = Use(model.main.operators[index], model)
        for board in targets:
            for rule in (rule for rule in _applying(board, use) if _fits(rule, causes)):
                _, code, message = rule.verdict(board.title, use)
                is_certain = rule.consequence != "differs" and (len(suspects) == 1 or code in _REPRODUCED_AS)
                fault = KnownFault(index, code, message, [], len(targets) == 1 and is_certain)
                found.setdefault((index, code, message), fault).targets.append(board.name)
    return list(found.values())


def _applying(target: Target, use: Use) -> Iterator[Rule]:
    for rule in target.rules:
        with suppress(CircletoolError):
            if rule.covers(use.operator) and rule.applies(use):
                yield rule


def _fits(rule: Rule, causes: Collection[str]) -> bool:
    if STOPPED in causes:
        return rule.consequence in _FAILURES
    if rule.code in _REPRODUCED_AS:
        return _REPRODUCED_AS[rule.code] in causes
    if OVERWRITTEN in causes or NOT_QUANTIZED in causes:
        return False
    if rule.consequence == "differs":
        return all(cause in (*ARITHMETIC, UNKNOWN) for cause in causes)
    # Without assertions, a kernel that would have aborted goes on.
    return rule.consequence in ("wrong results", "aborts") and not any(cause in ARITHMETIC for cause in causes)
