"""Measures the error that each layer of a quantized model adds, and what that error alone does to the outputs.

A layer and its float counterpart both get the float model's values, rounded to the layer's input types, so the layer
inherits no error. The difference of their results is added to the float model's tensor, and the rest of it runs.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from circletool.analysis.ranking.counterparts import float_counterparts
from circletool.analysis.ranking.part import Part, downstream
from circletool.errors import CircletoolError, warn
from circletool.formats.tensors.conversion import is_quantized
from circletool.ir import Array, Graph, Tensor
from circletool.numerics.loss import Loss, differences
from circletool.runtime.interpreter import Interpreter
from circletool.runtime.state import has_state
from circletool.transforms.quantize.loss import as_quantized, as_real

Cause: TypeAlias = Literal["clipping", "rounding", "weights", "arithmetic"]

_MOST_SAMPLES = 64
_MOST_TRACE_BYTES = 2**28


@dataclass(frozen=True, slots=True)
class RankedLayer:
    operator: int | None
    """Its index in the quantized model; None for an input."""
    kind: str
    tensor: int
    name: str
    own_sqnr_db: float
    """Of its result, if its inputs have no error but their rounding."""
    output_sqnr_db: float
    """Of the worst output, if no other layer adds an error."""
    clipped: float | None
    """The share of the float model's values that lie outside its range. This and the levels are None for a float."""
    levels_used: int | None
    levels: int | None
    cause: Cause | None
    """The largest part of its own error."""


@dataclass(frozen=True)
class Ranking:
    samples: int
    layers: list[RankedLayer]
    """The one that harms the outputs most comes first."""


@dataclass(frozen=True)
class _Sample:
    real: Mapping[Tensor, Array]
    """The float model's tensors."""
    quantized: Mapping[Tensor, Array]


class Ranker:
    """Keeps the first samples of a comparison, and ranks the layers when it is asked to."""

    def __init__(self, ours: Interpreter, other: Interpreter) -> None:
        self._ours, self._inputs = ours, list[list[Array]]()
        self._real, self._quantized = sorted((ours, other), key=lambda side: _quantized_parts(side.graph))

    def keep(self, inputs: Sequence[Array]) -> None:
        if len(self._inputs) < _MOST_SAMPLES:
            self._inputs.append([np.array(as_real(*each)) for each in zip(inputs, self._ours.inputs, strict=True)])

    @cached_property
    def ranking(self) -> Ranking | None:
        """None unless one model is float and the other quantized. TOSA has no scales to tell by."""
        real, quantized = (_quantized_parts(side.graph) for side in (self._real, self._quantized))
        if real[0] or real == quantized or self._real.model.format == "tosa":
            return None
        if has_state(self._real) or has_state(self._quantized):
            warn("the layers are not ranked, because the error of a layer with state is not its own")
            return None
        samples, counterparts = self._traces(), float_counterparts(self._quantized.graph, self._real.graph)
        counterparts = {
            y: counterpart
            for y, counterpart in counterparts.items()
            if all(s.quantized[y].size == s.real[counterpart].size for s in samples)
        }
        layers = []
        results = self._results()
        for index, y in results:
            # A layer is left out if it has no counterpart, or if its error makes the float model fail.
            with suppress(CircletoolError), np.errstate(all="ignore"):
                if y in counterparts:
                    layers.append(self._measure(index, y, counterparts, samples))
        if missing := len(results) - len(layers):
            warn(f"{missing} of the layers could not be ranked; one that the float model lacks counts towards the next")
        return Ranking(len(samples), sorted(layers, key=lambda layer: (layer.output_sqnr_db, layer.own_sqnr_db)))

    def _results(self) -> list[tuple[int | None, Tensor]]:
        """The tensors to rank, each with the index of its operator."""
        graph = self._quantized.graph
        # Samples that were given for the quantized model are rounded already, so the inputs' error is unknown.
        found: list[tuple[int | None, Tensor]] = [
            (None, x) for x in graph.inputs if is_quantized(x) and self._ours is self._real
        ]
        found += [(i, y) for i, op in enumerate(graph.operators) if op.kind != "DEQUANTIZE" for y in op.outputs]
        varying = downstream(graph, graph.inputs)
        return [(index, y) for index, y in found if y in varying and (is_quantized(y) or y.dtype.is_float)]

    def _traces(self) -> list[_Sample]:
        samples, size = [], 0
        for inputs in self._inputs:
            samples.append(_Sample(_trace(self._real, inputs), _trace(self._quantized, inputs)))
            size += sum(values.nbytes for side in vars(samples[-1]).values() for values in side.values())
            if size > _MOST_TRACE_BYTES:
                break
        return samples

    def _measure(
        self, operator: int | None, y: Tensor, counterparts: Mapping[Tensor, Tensor], samples: Sequence[_Sample]
    ) -> RankedLayer:
        real, graph, counterpart = self._real, self._quantized.graph, counterparts[y]
        layer = Part(
            self._quantized.model, (counterparts.keys() - {y}) | {*graph.inputs}, [y], self._quantized.numerics
        )
        starts = {counterparts[x] for x in layer.inputs}
        original = Part(real.model, (set(counterparts.values()) - {counterpart}) | starts, [counterpart], real.numerics)
        unaffected = samples[0].real.keys() - downstream(real.graph, [counterpart])
        rest = Part(real.model, unaffected | {counterpart}, real.outputs, real.numerics)

        own, effects = _OwnError(y), [Loss() for _ in real.outputs]
        for sample in samples:
            values = sample.real
            quantized = {
                x: as_quantized(values[counterparts[x]], x).reshape(sample.quantized[x].shape) for x in layer.inputs
            }
            rounded = {
                counterparts[x]: as_real(q, x).reshape(values[counterparts[x]].shape) for x, q in quantized.items()
            }
            expected = values[counterpart] if operator is None else original.run({**values, **rounded}.__getitem__)[0]
            actual = as_real(layer.run(quantized.__getitem__)[0], y).reshape(expected.shape)
            own.add(values[counterpart], expected, actual, sample.quantized[y])
            # In this order a mask of -1e9 cancels before it can swamp the layer's result.
            changed = np.where(
                actual == expected, values[counterpart], actual + differences(expected, values[counterpart])
            )
            outputs = rest.run({**values, counterpart: changed.astype(values[counterpart].dtype)}.__getitem__)
            for effect, output, got in zip(effects, real.outputs, outputs, strict=True):
                effect.add(values[output], got)

        has_weights = any(x.is_constant and is_quantized(x) for op in layer.operators for x in op.present_inputs)
        return RankedLayer(
            operator=operator,
            kind="input" if operator is None else graph.operators[operator].kind,
            tensor=graph.tensors.index(y),
            name=y.name,
            own_sqnr_db=own.loss.sqnr_db,
            output_sqnr_db=min((effect.sqnr_db for effect in effects), default=math.inf),
            clipped=own.clipped / max(own.values, 1) if is_quantized(y) else None,
            levels_used=own.used.size if is_quantized(y) else None,
            levels=2**y.dtype.bits if is_quantized(y) else None,
            cause=own.cause("weights" if has_weights else "arithmetic"),
        )


class _OwnError:
    """Splits a layer's error into what quantizing an exact result would lose, and the rest."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor, self.loss, self.used = tensor, Loss(), np.zeros(0, tensor.dtype.numpy)
        self.values = self.clipped = 0
        self.clipping_noise = self.rounding_noise = 0.0

    def add(self, original: Array, expected: Array, actual: Array, quantized: Array) -> None:
        self.loss.add(expected, actual)
        if is_quantized(self.tensor):
            self.used = np.union1d(self.used, quantized)
            self.values += original.size
            self.clipped += int(np.count_nonzero(self._quantization_errors(original)[1]))
            noise, is_clipped = self._quantization_errors(expected)
            self.clipping_noise += float(noise[is_clipped].sum())
            self.rounding_noise += float(noise[~is_clipped].sum())

    def cause(self, otherwise: Cause) -> Cause | None:
        rest = self.loss.noise - self.clipping_noise - self.rounding_noise
        parts: dict[Cause, float] = {"clipping": self.clipping_noise, "rounding": self.rounding_noise, otherwise: rest}
        return max(parts, key=parts.__getitem__) if self.loss.noise else None

    def _quantization_errors(self, real: Array) -> tuple[Array, Array]:
        """The squared errors of the nearest quantized values, and which lie more than one LSB outside the range."""
        assert self.tensor.quantization
        errors = np.abs(as_real(as_quantized(real, self.tensor), self.tensor).astype(np.float64) - real)
        return np.square(errors), errors > 1.001 * self.tensor.quantization.scales.max()


def _quantized_parts(graph: Graph) -> tuple[bool, bool]:
    """Whether it has quantized activations, and whether it has quantized constants."""
    found = {tensor.is_constant for tensor in graph.used_tensors() if is_quantized(tensor)}
    return False in found, True in found


def _trace(interpreter: Interpreter, inputs: Sequence[Array]) -> dict[Tensor, Array]:
    """The tensors that depend on the inputs, and the outputs."""
    graph, trace = interpreter.graph, interpreter.trace(*map(as_quantized, inputs, interpreter.inputs))
    wanted = downstream(graph, graph.inputs) | set(graph.outputs)
    return {tensor: trace[index] for index, tensor in enumerate(graph.tensors) if tensor in wanted}
