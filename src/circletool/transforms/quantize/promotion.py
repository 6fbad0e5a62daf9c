"""Searches for the fewest layers that need a more precise scheme, if the outputs are to reach an SQNR.

The search starts with every layer promoted, and demotes them one by one. Promoting one by one would stall: a tensor
keeps its rounding noise until both its producer and its consumers are promoted.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import TypeAlias

from circletool.errors import UnsupportedError
from circletool.formats.tensors.samples import Progress
from circletool.ir import Operator
from circletool.transforms.quantize.schemes import Scheme

Promotions: TypeAlias = Mapping[Operator, Scheme]

_MOST_COMBINATIONS = 128
"""All sets of one layer fewer are tried, if there are no more than this."""


def fewest_promotions(
    layers: Sequence[Operator],
    wider_schemes: Sequence[Scheme],
    goal_db: float,
    measure: Callable[[Promotions], float],
    progress: Progress,
) -> Promotions:
    """`wider_schemes` are those to promote to, cheapest first. `measure` gives the worst output's SQNR."""
    search = _Search(layers, goal_db, measure)
    if search.reaches({}):
        return {}
    sufficient = [scheme for scheme in wider_schemes if search.reaches(dict.fromkeys(layers, scheme))]
    if not sufficient:
        best = max(search.sqnr(dict.fromkeys(layers, scheme)) for scheme in wider_schemes)
        raise UnsupportedError(
            f"an SQNR of {goal_db:g} dB is out of reach: promoting every layer that may be promoted gives {best:.1f} dB"
        )
    with progress(len(layers) * len(sufficient), "layers") as advance:
        found = [search.narrowed(search.smallest_set(scheme, advance), wider_schemes) for scheme in sufficient]
    return min(found, key=lambda promoted: (len(promoted), sum(map(wider_schemes.index, promoted.values()))))


class _Search:
    def __init__(self, layers: Sequence[Operator], goal_db: float, measure: Callable[[Promotions], float]) -> None:
        self.layers, self.goal_db, self.measure = layers, goal_db, measure
        self.measured: dict[frozenset[tuple[Operator, Scheme]], float] = {}

    def sqnr(self, promoted: Promotions) -> float:
        if (key := frozenset(promoted.items())) not in self.measured:
            self.measured[key] = self.measure(promoted)
        return self.measured[key]

    def reaches(self, promoted: Promotions) -> bool:
        return self.sqnr(promoted) >= self.goal_db

    def smallest_set(self, scheme: Scheme, advance: Callable[[int], object]) -> Promotions:
        promoted = self._demote(dict.fromkeys(self.layers, scheme), advance)
        while len(fewer := self._demote(promoted)) < len(promoted):
            promoted = fewer
        while len(promoted) > 1 and math.comb(len(self.layers), len(promoted) - 1) <= _MOST_COMBINATIONS:
            smaller = (dict.fromkeys(chosen, scheme) for chosen in combinations(self.layers, len(promoted) - 1))
            if not self.reaches(best := max(smaller, key=self.sqnr)):
                break
            promoted = best
        return promoted

    def narrowed(self, promoted: Promotions, wider_schemes: Sequence[Scheme]) -> Promotions:
        """Give each promoted layer the cheapest scheme that still reaches the goal."""
        for layer in list(promoted):
            promoted = next(filter(self.reaches, ({**promoted, layer: scheme} for scheme in wider_schemes)))
        return promoted

    def _demote(
        self, promoted: dict[Operator, Scheme], advance: Callable[[int], object] = lambda _: None
    ) -> dict[Operator, Scheme]:
        """Try each layer once, the one that adds least noise first."""

        def added_noise(layer: Operator) -> float:
            return _noise(self.sqnr(_without(promoted, layer))) - _noise(self.sqnr(promoted))

        costs = {layer: added_noise(layer) for layer in promoted}
        while costs:
            del costs[layer := min(costs, key=costs.__getitem__)]
            advance(1)
            if self.reaches(fewer := _without(promoted, layer)):
                promoted = fewer
                # The tensors that it shares with its neighbours are now quantized, so demoting those costs less.
                touched = {*layer.present_inputs, *layer.outputs}
                costs |= {op: added_noise(op) for op in costs if touched & {*op.present_inputs, *op.outputs}}
        return promoted


def _without(promoted: Promotions, layer: Operator) -> dict[Operator, Scheme]:
    return {other: scheme for other, scheme in promoted.items() if other is not layer}


def _noise(sqnr_db: float) -> float:
    return float(10 ** (-sqnr_db / 10))
