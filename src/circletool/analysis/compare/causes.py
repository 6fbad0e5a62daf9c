"""The causes that a comparison can name, as prose and as codes. Scripts read both, so they stay as they are."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from circletool.ir import Array

ROUNDING = "rounding"
OTHER_KERNEL = "other kernel"
OLDER_RELEASE = "older release"
ACTIVATION = "missing activation"
ZERO_POINT = "missing zero point"
WRONG_ZERO_POINT = "wrong zero point"
BIAS = "missing bias"
SCALE = "one scale for all channels"
LAYOUT = "transposed layout"
SIGN = "uint8 read as int8"
SATURATING = "saturating sum"
WRAPPING = "wrapping sum"
UNLIKE_TYPES = "unlike types"
OVERWRITTEN = "overwritten in the arena"
NOT_QUANTIZED = "input not quantized"
STATE_KEPT = "state not reset"
STATE_RESET = "state was reset"
STOPPED = "run stopped"
KNOWN_FAULT = "known fault"
UNKNOWN = "unknown"

CODES = {
    ROUNDING: "rounding",
    OTHER_KERNEL: "other-kernel",
    OLDER_RELEASE: "older-release",
    ACTIVATION: "missing-activation",
    ZERO_POINT: "missing-zero-point",
    WRONG_ZERO_POINT: "wrong-zero-point",
    BIAS: "missing-bias",
    SCALE: "per-tensor-scale",
    LAYOUT: "transposed-layout",
    SIGN: "wrong-signedness",
    SATURATING: "saturation",
    WRAPPING: "wraparound",
    UNLIKE_TYPES: "unlike-types",
    OVERWRITTEN: "arena-overwritten",
    NOT_QUANTIZED: "input-not-quantized",
    STATE_KEPT: "state-not-reset",
    STATE_RESET: "state-reset",
    STOPPED: "run-stopped",
    KNOWN_FAULT: "known-fault",
    UNKNOWN: "unknown",
}
"""Codes may be added, but none changes its name or its meaning."""

OTHER_RUNTIMES = (OTHER_KERNEL, OLDER_RELEASE)
ARITHMETIC = (ROUNDING, *OTHER_RUNTIMES)
"""The causes that are another way to compute, and no fault."""

Change: TypeAlias = Callable[[Array], Array]


@dataclass(frozen=True, slots=True)
class Hypothesis:
    cause: str
    description: str
    compute: Callable[[], Array | None]
    """May raise CircletoolError, if the operator cannot be run so."""


def wrong_zero_points(subject: str, right: int) -> list[tuple[str, int]]:
    """Each with its description. TFLite Micro and CMSIS-NN pass an input's zero point negated, and an output's not."""
    wrong = {right + 1: "is 1 too high", right - 1: "is 1 too low", -right: "has the wrong sign"}
    return [(f"the zero point of {subject} {how}", value) for value, how in wrong.items() if value != right]


def other_sign(values: Array) -> Array:
    return values.view(np.uint8 if values.dtype == np.int8 else np.int8)
