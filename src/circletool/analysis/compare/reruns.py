"""Mistakes in how the firmware calls the model. Each is tried by running the whole model that way."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from circletool.analysis.compare import unquantized
from circletool.analysis.compare.causes import NOT_QUANTIZED, STATE_KEPT, STATE_RESET, Change
from circletool.analysis.compare.errors import Errors
from circletool.analysis.compare.evidence import Evidence, Explanation, Verdict
from circletool.analysis.compare.references import Counterpart, Layers
from circletool.errors import CircletoolError
from circletool.ir import Array, Network
from circletool.runtime.interpreter import Interpreter

_MOST_WARM_UPS = 3


@dataclass(eq=False)
class _Rerun:
    model: Network
    numerics: str
    cause: str
    description: str
    resets: Literal["as we do", "always", "never"] = "as we do"
    warm_ups: int = 0
    changes: Mapping[int, Change] = field(default_factory=dict)
    """By the input's position."""
    evidence: defaultdict[int, Evidence] = field(default_factory=lambda: defaultdict(Evidence))
    """For each differing tensor that it has reproduced."""

    @cached_property
    def _interpreter(self) -> Interpreter:
        return Interpreter(self.model, self.numerics)

    def trace(self, inputs: Sequence[Array], we_reset: bool) -> Layers:
        inputs = [self.changes[at](x) if at in self.changes else x for at, x in enumerate(inputs)]
        if self.resets == "always" or (we_reset and self.resets == "as we do"):
            self._interpreter.reset()
            for _ in range(self.warm_ups):
                self._interpreter.run(*inputs)
        return self._interpreter.trace(*inputs)


class Reruns:
    """Keeps the reruns that reproduce every sample, up to and including the first tensor that differs from ours."""

    def __init__(self, model: Network, numerics: str, tolerance: float | None, has_state: bool, stream: bool) -> None:
        self.tolerance = tolerance
        self._remaining = [
            _Rerun(model, numerics, NOT_QUANTIZED, f"input {position} {description}", changes={position: change})
            for position, tensor in enumerate(model.main.inputs)
            for description, change in unquantized.mistakes(tensor)
        ]
        if has_state:
            self._remaining += _state_mistakes(model, numerics, stream)
        self._rivals = len(self._remaining)
        self._traces: dict[_Rerun, Layers] = {}

    def run(self, inputs: Sequence[Array], we_reset: bool, differs: bool) -> list[Layers]:
        self._traces = {}
        for rerun in self._remaining:
            # A mistake in the input shows in every sample, and one in the state may show later.
            if differs or not rerun.changes:
                with suppress(CircletoolError):
                    self._traces[rerun] = rerun.trace(inputs, we_reset)
        return list(self._traces.values())

    def judge(self, theirs: Mapping[int, Counterpart], errors: Mapping[int, Errors]) -> None:
        """`errors` are ours in the last `run`, in the order in which the tensors are computed."""
        self._remaining = [
            rerun for rerun, layers in self._traces.items() if self._holds(rerun, layers, theirs, errors)
        ]

    def verdict(self, index: int, operators: int) -> Verdict:
        """`operators` is the number since the last compared tensors."""
        fitting = [rerun for rerun in self._remaining if index in rerun.evidence]
        return Verdict(
            [Explanation(rerun.cause, rerun.description, ()) for rerun in fitting],
            any(x.supports(each.cause, self._rivals, operators) for each in fitting for x in each.evidence.values()),
        )

    def _holds(
        self, rerun: _Rerun, layers: Layers, theirs: Mapping[int, Counterpart], errors: Mapping[int, Errors]
    ) -> bool:
        has_explained = False
        for index, ours in errors.items():
            other = theirs[index]
            if other.differs_unseen or layers[index].shape != other.values.shape:
                return has_explained
            if Errors.of(layers[index], other.tensor, other, self.tolerance).wrong.any():
                return has_explained
            if ours.wrong.any():
                has_explained = True
                rerun.evidence[index] += Evidence.of(ours, other.tensor)
        return True


def _state_mistakes(model: Network, numerics: str, stream: bool) -> Iterator[_Rerun]:
    if stream:
        yield _Rerun(model, numerics, STATE_RESET, "every run starts from the initial state, as with --batch", "always")
    else:
        yield _Rerun(model, numerics, STATE_KEPT, "the state is never reset between runs, as with --stream", "never")
    for count in range(1, _MOST_WARM_UPS + 1):
        runs = "an earlier run" if count == 1 else f"{count} earlier runs"
        yield _Rerun(model, numerics, STATE_KEPT, f"the state is left from {runs} on the same input", warm_ups=count)
