"""Learns what an operator demands of scales, by trying its definition on made-up quantized operands."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from circletool.builder.results import folder
from circletool.errors import CircletoolError
from circletool.inference.operators import options_of
from circletool.ir import Array, DType, Operator, Quantization, Tensor
from circletool.ops import Op, Operand, Prepared, State, Weights
from circletool.ops.context import Declared
from circletool.runtime.machine import Machine
from circletool.transforms.quantize.schemes import Scheme

_ODD_SCALE = 0.37
"""No operator fixes this scale, so a result that has it took it from an operand."""
_VALUES_COMPARED = 32


@dataclass(frozen=True)
class ScaleRule:
    """By default, each operand and result may have any scale."""

    shared: bool = False
    """The real operands and results all have one scale and zero point."""
    fixed: Mapping[Tensor, Quantization] = field(default_factory=dict)
    """The results whose scale the operator dictates."""
    weights: int | None = None
    """The position among the inputs of the weights, and below of their bias."""
    bias: int | None = None
    channel_axis: int | None = None
    """Where the weights may have a scale for each index."""


def is_real(tensor: Tensor | None) -> bool:
    return tensor is not None and tensor.dtype is DType.FLOAT32


def scale_rule(
    operator: Operator, example: Mapping[Tensor, Array], scheme: Scheme, machine: Machine
) -> ScaleRule | None:
    """None if the operator has no quantized form. `example` has its inputs' values in some run."""
    definition = machine.definitions[operator.kind]
    entries = list(zip(definition.inputs_for(len(operator.inputs)), operator.inputs, strict=False))
    # A divisor that rounds to zero would end the run.
    if operator.kind in {"DIV", *scheme.lacking} or operator.callees or not any(map(is_real, operator.inputs)):
        return None
    if any(x and (x.is_variable or entry.role is State) for entry, x in entries):
        return None
    if operator.kind == "PRELU" and scheme.weights is not scheme.activations:
        # The runtimes read alpha as int8 with one scale, though the definition takes more forms.
        return ScaleRule(weights=1) if operator.present_inputs[1].is_constant else None
    packed = {entry.name: i for i, (entry, x) in enumerate(entries) if x and entry.role is Weights}
    if not all(x.is_constant for entry, x in entries if x and entry.role is Weights):
        return None
    bias = packed.pop("bias", None)
    if len(packed) > 1:
        return None
    with suppress(CircletoolError), np.errstate(all="ignore"):
        return _Trial(operator, example, scheme, machine, next(iter(packed.values()), None), bias).rule()
    return None


class _Trial:
    def __init__(
        self,
        operator: Operator,
        example: Mapping[Tensor, Array],
        scheme: Scheme,
        machine: Machine,
        weights: int | None,
        bias: int | None,
    ) -> None:
        self.operator, self.machine, self.definition = operator, machine, machine.definitions[operator.kind]
        self.dtype, self.weights, self.bias = scheme.activations, weights, bias
        self.odd = Quantization(_ODD_SCALE, {DType.INT8: 9, DType.UINT8: 137}.get(self.dtype, 0))
        self.example, self.scheme, self.random = example, scheme, np.random.default_rng(0)
        self.operands = self._drawn()

    def _drawn(self) -> list[Operand | None]:
        operands: list[Operand | None] = []
        for position, x in enumerate(self.operator.inputs):
            if x is None or not is_real(x):
                operands.append(_operand(self.example[x], x.dtype, x.quantization) if x else None)
            elif position in (self.weights, self.bias):
                dtype = self.scheme.weights if position == self.weights else self.scheme.bias
                operands.append(Operand(dtype, x.shape, Quantization(_ODD_SCALE)))
            else:
                steps = self.random.integers(-40, 40, self.example[x].shape) + self.odd.zero_point
                operands.append(_operand(np.asarray(steps, self.dtype.numpy), self.dtype, self.odd))
        return operands

    def rule(self) -> ScaleRule | None:
        try:
            prepared = self._prepare(self.operands, self.dtype)
        except CircletoolError:
            # It has no scale to offer for its result, so it is free if it accepts one.
            self._prepare(self.operands, self.dtype, self.odd)
            return ScaleRule(not self._accepts_unlike_scales(), {}, self.weights, self.bias, self._channel_axis())
        scales = {y: result.quantization for y, result in zip(self.operator.outputs, prepared.types, strict=True)}
        fixed = {y: scale for y, scale in scales.items() if is_real(y) and scale and scale != self.odd}
        if not prepared.pure or self.weights is not None:
            return None
        if fixed:
            return ScaleRule(fixed=fixed)
        size = max(min((result.size for result in prepared.types), default=1), 1)
        draws = (self._drawn() for _ in range(-(-_VALUES_COMPARED // size)))
        return ScaleRule(shared=True) if all(map(self._means_the_same, draws)) else None

    def _prepare(
        self, operands: Sequence[Operand | None], dtype: DType, quantization: Quantization | None = None
    ) -> Prepared:
        declared = [
            Declared(dtype, y.shape, quantization) if is_real(y) else Declared(y.dtype, y.shape, y.quantization)
            for y in self.operator.outputs
        ]
        op = Op(self.machine, declared, building=True)
        prepared = self.definition.prepare(op, operands, options_of(self.operator, self.definition))
        # A note says that the runtimes compute something other than what the scales mean.
        op.support(not op.notes or dtype is DType.FLOAT32, "a quantized form with oddities")
        return prepared

    def _accepts_unlike_scales(self) -> bool:
        operands = [
            replace(x, quantization=Quantization(_ODD_SCALE / (position + 1), self.odd.zero_point))
            if x and x.quantization is self.odd
            else x
            for position, x in enumerate(self.operands)
        ]
        with suppress(CircletoolError):
            return bool(self._prepare(operands, self.dtype, self.odd))
        return False

    def _channel_axis(self) -> int | None:
        if self.weights is None or (weights := self.operands[self.weights]) is None:
            return None
        for axis in (axis for axis, size in enumerate(weights.shape) if size > 1):
            operands = list(self.operands)
            operands[self.weights] = replace(weights, quantization=Quantization(np.ones(weights.shape[axis]), 0, axis))
            with suppress(CircletoolError):
                self._prepare(operands, self.dtype, self.odd)
                return axis
        return None

    def _means_the_same(self, operands: Sequence[Operand | None]) -> bool:
        """Some operators take integers and pay no heed to their scale, which suits a RESHAPE but not a NEG."""
        reals = [
            _operand(self.odd.dequantize(x.value), DType.FLOAT32, None) if x and is_real(tensor) else x
            for x, tensor in zip(operands, self.operator.inputs, strict=True)
        ]
        got = folder(self.definition, self._prepare(operands, self.dtype), operands)
        wanted = folder(self.definition, self._prepare(reals, DType.FLOAT32), reals)
        for index, y in enumerate(self.operator.outputs):
            want, slack = wanted(index), 0.0
            if is_real(y):
                want, slack = np.clip(want / self.odd.scale + self.odd.zero_point, *self.dtype.bounds), 1.01
            if got(index).shape != want.shape or not np.allclose(got(index), want, 0, slack):
                return False
        return True


def _operand(values: Array, dtype: DType, quantization: Quantization | None) -> Operand:
    return Operand(dtype, values.shape, quantization, read=lambda: values)
