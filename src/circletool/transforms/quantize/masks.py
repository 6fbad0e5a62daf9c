"""Keeps values such as a -1e9 mask or a -FLT_MAX pad from setting a scale.

Such a value only has to lose a maximum, or to vanish in a softmax. It may be clipped, as long as it stays large enough
for that. How large is worked out backwards from the operator that absorbs it. If none does, the tensor stays float.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping

from circletool.ir import DType, Graph, Operator, Tensor
from circletool.ops import CIRCLE
from circletool.transforms.quantize.calibration import HUGE_RATIO, Statistics
from circletool.transforms.quantize.schemes import Range, joined

_BLENDING = ("AVERAGE_POOL_2D", "RESIZE_BILINEAR")
_IGNORED_SIGNS = {"ARG_MAX": (-1,), "ARG_MIN": (1,), "SHAPE": (-1, 1), "RANK": (-1, 1)}
"""For operators whose results are not real numbers."""


class Masks:
    def __init__(self, graph: Graph, statistics: Mapping[Tensor, Statistics], bits: Callable[[Operator], int]) -> None:
        """`bits` is the width of an operator's activations."""
        self._statistics, self._bits = statistics, bits
        self._clip_at = {x: math.inf if x in graph.outputs else 0.0 for x in statistics if statistics[x].huge_signs}
        """The magnitude to which a tensor's huge values may be clipped; infinity if they must be kept."""
        for operator in reversed(graph.operators):
            for position, x in enumerate(operator.inputs):
                if x and x in self._clip_at:
                    self._clip_at[x] = max(self._clip_at[x], self._clip_for_consumer(operator, position, x))
        self.ranges = {tensor: self._range(tensor) for tensor in statistics}
        self._narrow_limits(graph)

    def stays_float(self, tensor: Tensor) -> bool:
        """Whether it has huge values that matter, beside ordinary ones that would all round to zero."""
        return self._is_kept(tensor) and (self._extent(tensor) > 0 or not self._statistics[tensor].is_finite)

    def float_only_tensor(self, operator: Operator) -> Tensor | None:
        """A tensor whose huge values keep the operator in float32."""
        bias = CIRCLE.input(operator, "bias")
        real = [x for x in (*operator.present_inputs, *operator.outputs) if x in self._statistics]
        found = [x for x in real if self.stays_float(x) and not (x is bias and self._statistics[x].is_finite)]
        return next(iter(found or (self._huge_operands(operator) if _moves_or_compares(operator) else ())), None)

    def unused_mask(self, operator: Operator) -> Tensor | None:
        """A huge constant that the operator passed on in no sample, so that the ranges after it leave it no room."""
        if operator.kind not in ("MUL", "SELECT", "SELECT_V2") or (y := operator.outputs[0]) not in self._statistics:
            return None
        huge = (x for x in operator.present_inputs if x.is_constant and x in self._clip_at and y not in self._clip_at)
        return next((x for x in huge if operator.kind != "MUL" or not self._extent(y)), None)

    def _huge_operands(self, operator: Operator) -> list[Tensor]:
        """Those whose range would round another operand to zero, if the two shared a scale."""
        real = [x for x in operator.present_inputs if x in self._statistics]
        sizes = {x: max(map(abs, self.ranges[x])) for x in real}
        return [x for x in real if self._is_kept(x) and any(0 < HUGE_RATIO * n < sizes[x] for n in sizes.values())]

    def _narrow_limits(self, graph: Graph) -> None:
        """A constant of MINIMUM and MAXIMUM alone needs only the range of their results, however large it is."""
        results: defaultdict[Tensor, list[Tensor | None]] = defaultdict(list)
        for operator in graph.operators:
            for x in operator.present_inputs:
                results[x].append(operator.outputs[0] if operator.kind in ("MINIMUM", "MAXIMUM") else None)
        for x, ends in results.items():
            if x.is_constant and x in self.ranges and x not in graph.outputs and all(ends):
                self.ranges[x] = joined(self.ranges[y] for y in ends if y)

    def _is_kept(self, tensor: Tensor) -> bool:
        return self._clip_at.get(tensor) == math.inf

    def _range(self, tensor: Tensor) -> Range:
        seen = self._statistics[tensor]
        if tensor not in self._clip_at or self._is_kept(tensor):
            return seen.whole
        end = seen.huge_signs[0] * self._clip_at[tensor]
        return joined([seen.ordinary, (end, end)])

    def _extent(self, tensor: Tensor, sign: int = 0) -> float:
        """The largest magnitude among the ordinary values of this sign, or of either."""
        low, high = self._statistics[tensor].ordinary
        return max(-low * (sign <= 0), high * (sign >= 0))

    def _bound(self, tensor: Tensor, sign: int) -> float:
        """The magnitude that a result's huge values must reach; infinity unless they all have this sign."""
        if self._statistics[tensor].huge_signs != (sign,):
            return math.inf
        return max(self._clip_at[tensor], self._extent(tensor, sign))

    def _clip_for_consumer(self, operator: Operator, position: int, x: Tensor) -> float:
        """The least magnitude to which this operand's huge values can be clipped without changing the results."""
        sign, *other_signs = self._statistics[x].huge_signs
        kind, results = operator.kind, [y for y in operator.outputs if y in self._statistics]
        if other_signs:
            return math.inf
        if not results:
            return 0.0 if sign in _IGNORED_SIGNS.get(kind, ()) and self._extent(x) else math.inf
        if _moves_or_compares(operator):
            passing = [y for y in results if sign in self._statistics[y].huge_signs]
            return max(self._bound(y, sign) if y in passing else self._extent(y, sign) for y in results)
        if kind == "SOFTMAX" and sign < 0 and self._extent(x) and (beta := operator.options.get("beta") or 0) > 0:
            # A whole row of masked values then weighs less than half an LSB of the result.
            margin = math.log(max(x.shape[-1], 1) * 2 ** (self._bits(operator) + 1))
            return self._extent(x, sign) + margin / beta
        if kind in ("ADD", "SUB", "MUL") and (other := operator.inputs[1 - position]):
            return self._clip_before_arithmetic(kind, position, sign, other, results[0])
        return math.inf

    def _clip_before_arithmetic(self, kind: str, position: int, sign: int, other: Tensor, y: Tensor) -> float:
        if kind != "MUL":
            passed = -sign if (kind, position) == ("SUB", 1) else sign
            return self._bound(y, passed) + self._extent(other, passed if (kind, position) == ("SUB", 0) else -passed)
        # The other factor must be a gate of zeros and ones, or a scaling.
        least = self._statistics[other].least_magnitude
        if other in self._clip_at or y not in self._clip_at or not 0 < self._extent(other) <= HUGE_RATIO * least:
            return math.inf
        return self._bound(y, self._statistics[y].huge_signs[0]) / least


def _moves_or_compares(operator: Operator) -> bool:
    return CIRCLE.definitions[operator.kind].scale_rule(DType.INT8) == "same" and operator.kind not in _BLENDING
