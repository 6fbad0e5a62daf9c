"""Keeps values such as a -1e9 mask or a -FLT_MAX pad from setting a scale.

Such a value only has to lose a maximum, or to vanish in a softmax. It may saturate, if the range reaches far enough for
that. How far is worked out backwards, from the operator that absorbs it. Where nothing does, the tensor stays float.
"""

import math
from collections.abc import Callable, Mapping

from circletool.ir import DType, Graph, Operator, Tensor
from circletool.ops import CIRCLE
from circletool.transforms.quantize.calibration import HUGE_RATIO, Spread
from circletool.transforms.quantize.schemes import Range, joined

_BLENDING = ("AVERAGE_POOL_2D", "RESIZE_BILINEAR")
_IGNORED_SIGNS = {"ARG_MAX": (-1,), "ARG_MIN": (1,), "SHAPE": (-1, 1), "RANK": (-1, 1)}
"""For operators whose results are not real numbers."""


class Masks:
    def __init__(self, graph: Graph, spreads: Mapping[Tensor, Spread], bits: Callable[[Operator], int]) -> None:
        """`bits` is the width of an operator's activations."""
        self._spreads, self._bits = spreads, bits
        self._reach = {x: math.inf if x in graph.outputs else 0.0 for x in spreads if spreads[x].huge_signs}
        """The magnitude at which a tensor's huge values may saturate; infinity if they must be kept."""
        for operator in reversed(graph.operators):
            for position, x in enumerate(operator.inputs):
                if x and x in self._reach:
                    self._reach[x] = max(self._reach[x], self._needed_reach(operator, position, x))
        self.ranges = {tensor: self._range(tensor) for tensor in spreads}

    def stays_float(self, tensor: Tensor) -> bool:
        """Whether it has huge values that matter, beside ordinary ones that would all round to zero."""
        return self._is_kept(tensor) and (self._extent(tensor) > 0 or not self._spreads[tensor].is_finite)

    def obstacle(self, operator: Operator) -> Tensor | None:
        """A tensor whose huge values keep the operator in float32."""
        bias = CIRCLE.input(operator, "bias")
        real = [x for x in (*operator.present_inputs, *operator.outputs) if x in self._spreads]
        found = [x for x in real if self.stays_float(x) and not (x is bias and self._spreads[x].is_finite)]
        return next(iter(found or (self._dwarfing(operator) if _moves_or_compares(operator) else ())), None)

    def unused_mask(self, operator: Operator) -> Tensor | None:
        """A huge constant that the operator passed on in no sample, so that the ranges after it leave it no room."""
        if operator.kind not in ("MUL", "SELECT", "SELECT_V2") or (y := operator.outputs[0]) not in self._spreads:
            return None
        huge = (x for x in operator.present_inputs if x.is_constant and x in self._reach and y not in self._reach)
        return next((x for x in huge if operator.kind != "MUL" or not self._extent(y)), None)

    def _dwarfing(self, operator: Operator) -> list[Tensor]:
        real = [x for x in operator.present_inputs if x in self._spreads]
        sizes = {x: max(map(abs, self.ranges[x])) for x in real}
        return [x for x in real if self._is_kept(x) and any(0 < HUGE_RATIO * n < sizes[x] for n in sizes.values())]

    def _is_kept(self, tensor: Tensor) -> bool:
        return self._reach.get(tensor) == math.inf

    def _range(self, tensor: Tensor) -> Range:
        spread = self._spreads[tensor]
        if tensor not in self._reach or self._is_kept(tensor):
            return spread.whole
        end = spread.huge_signs[0] * self._reach[tensor]
        return joined([spread.ordinary, (end, end)])

    def _extent(self, tensor: Tensor, sign: int = 0) -> float:
        """The largest magnitude among the ordinary values of this sign, or of either."""
        low, high = self._spreads[tensor].ordinary
        return max(-low * (sign <= 0), high * (sign >= 0))

    def _bound(self, tensor: Tensor, sign: int) -> float:
        """The magnitude that a result's huge values must reach; infinity unless they all have this sign."""
        if self._spreads[tensor].huge_signs != (sign,):
            return math.inf
        return max(self._reach[tensor], self._extent(tensor, sign))

    def _needed_reach(self, operator: Operator, position: int, x: Tensor) -> float:
        sign, *other_signs = self._spreads[x].huge_signs
        kind, results = operator.kind, [y for y in operator.outputs if y in self._spreads]
        if other_signs:
            return math.inf
        if not results:
            return 0.0 if sign in _IGNORED_SIGNS.get(kind, ()) and self._extent(x) else math.inf
        if _moves_or_compares(operator):
            passing = [y for y in results if sign in self._spreads[y].huge_signs]
            return max(self._bound(y, sign) if y in passing else self._extent(y, sign) for y in results)
        if kind == "SOFTMAX" and sign < 0 and self._extent(x) and (beta := operator.options.get("beta") or 0) > 0:
            # A whole row of masked values then weighs less than half an LSB of the result.
            margin = math.log(max(x.shape[-1], 1) * 2 ** (self._bits(operator) + 1))
            return self._extent(x, sign) + margin / beta
        if kind in ("ADD", "SUB", "MUL") and (other := operator.inputs[1 - position]):
            return self._reach_before_arithmetic(kind, position, sign, other, results[0])
        return math.inf

    def _reach_before_arithmetic(self, kind: str, position: int, sign: int, other: Tensor, y: Tensor) -> float:
        if kind != "MUL":
            passed = -sign if (kind, position) == ("SUB", 1) else sign
            return self._bound(y, passed) + self._extent(other, passed if (kind, position) == ("SUB", 0) else -passed)
        # The other factor must be a gate of zeros and ones, or a scaling.
        least = self._spreads[other].least_magnitude
        if other in self._reach or y not in self._reach or not 0 < self._extent(other) <= HUGE_RATIO * least:
            return math.inf
        return self._bound(y, self._spreads[y].huge_signs[0]) / least


def _moves_or_compares(operator: Operator) -> bool:
    return CIRCLE.definitions[operator.kind].scale_rule(DType.INT8) == "same" and operator.kind not in _BLENDING
