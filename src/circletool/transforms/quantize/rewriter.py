"""Writes the quantized graph, given a form for each operator."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from circletool.ir import Array, DType, Network, Operator, Quantization, Tensor
from circletool.ir.copying import copy_network
from circletool.model import Model
from circletool.ops import CIRCLE
from circletool.ops.versions import operator_version
from circletool.transforms.quantize.bias_correction import BiasCorrection
from circletool.transforms.quantize.scale_rules import ScaleRule
from circletool.transforms.quantize.schemes import FLOAT, Range, Scheme, joined, quantized_constant
from circletool.transforms.quantize.weights import quantized_bias, weight_quantization

_Typed: TypeAlias = tuple[Tensor, DType]


@dataclass(frozen=True)
class Form:
    """One way to quantize an operator. The default leaves it as it is."""

    scheme: Scheme = FLOAT
    rule: ScaleRule = ScaleRule()  # noqa: RUF009 - it is frozen
    symmetric: bool = False
    """The operands have no zero points."""
    zero_bias: bool = False
    """A missing bias becomes one of zeros."""


@dataclass(frozen=True)
class Plan:
    forms: Mapping[Operator, Form]
    interface: Mapping[Tensor, Scheme]
    """For each real input and output of the graph."""
    ranges: Mapping[Tensor, Range]
    former_scales: Mapping[Tensor, Quantization]
    """The quantization that some weights had before."""
    correction: BiasCorrection


class Rewriter:
    """A tensor keeps its name and index, and takes the type that its producer gives it. Consumers may need another.

    The source stays as it is. Methods take its tensors and operators, and give those of the copy.
    """

    def __init__(self, source: Network, plan: Plan, runs: Callable[[Operator], bool]) -> None:
        """`runs` says whether the target runs a given QUANTIZE. If not, the conversion goes through float32."""
        self.source, self.plan, self.runs = source.main, plan, runs
        self.model = Model.of(copy_network(source))
        self.copies = dict(zip(self.source.tensors, self.model.main.tensors, strict=False))
        self.real = {tensor for tensor in self.source.tensors if tensor.dtype is DType.FLOAT32}
        self.ranges = self._shared_ranges()
        self.origins: dict[Operator, Operator | Tensor] = {}
        """The new operators in order, each with the layer, input or output of the source whose form calls for it."""
        self.producers: dict[Tensor, Operator] = {y: op for op in self.source.operators for y in op.outputs}
        self.constants: dict[tuple[Tensor, DType, Quantization | None], Tensor] = {}
        self.replacements: dict[Tensor, Tensor] = {}
        """The quantized constant that takes the index of a float one, if that is no longer used."""
        self.conversions: dict[tuple[Tensor, DType, Quantization | None], Tensor] = {}

    def rewrite(self) -> Model:
        graph, plan = self.model.main, self.plan
        for x in self.source.inputs:
            if (scheme := plan.interface.get(x, FLOAT)).is_integer:
                self._retype(x, scheme, self._quantization_of(x, scheme))
        for operator, copy in zip(self.source.operators, graph.operators, strict=True):
            form = plan.forms.get(operator, Form())
            if form.scheme.is_integer:
                self._quantize(operator, copy, form)
            else:
                copy.inputs = [x and self._as_float(x) for x in operator.inputs]
                if form.rule.weights is not None:
                    self._quantize_only_weights(operator, copy, form)
            if form.scheme is not FLOAT:
                copy.version = operator_version(copy)
            self.origins[copy] = operator
        self._connect_outputs()
        graph.operators = list(self.origins)

        used = dict.fromkeys(graph.used_tensors())
        in_place = (x if x in used else self.replacements.get(x, x) for x in graph.tensors)
        graph.tensors = list(dict.fromkeys([*in_place, *used]))
        return self.model

    def _connect_outputs(self) -> None:
        graph, ends = self.model.main, {}
        for y in filter(self.real.__contains__, self.source.outputs):
            scheme, old = self.plan.interface[y], self.copies[y]
            new = (
                self._as_integer(y, scheme, self._quantization_of(y, scheme), y)
                if scheme.is_integer
                else self._as_float(y)
            )
            if old not in ends and new is not old and old not in graph.inputs:
                old.name, new.name = f"{old.name}/{old.dtype}", old.name
            ends[old] = new
        graph.outputs = [ends.get(tensor, tensor) for tensor in graph.outputs]
        for signature in self.model.signatures:
            if signature.graph == 0:
                signature.outputs = {name: ends.get(tensor, tensor) for name, tensor in signature.outputs.items()}

    def _shared_ranges(self) -> dict[_Typed, Range]:
        """Tensors that must have one scale get the range that covers them all, so that none needs converting.

        A tensor has a range for each type, so that a wide int16 concatenation leaves its int8 operands their precision.
        """
        groups: dict[_Typed, set[_Typed]] = {}
        ranges: dict[_Typed, Range] = {}
        for operator, form in self.plan.forms.items():
            if form.rule.shared:
                real = filter(self.real.__contains__, (*operator.present_inputs, *operator.outputs))
                keys = [(x, form.scheme.activations) for x in real]
                group = {member for key in keys if not key[0].is_constant for member in groups.get(key, [key])}
                groups |= dict.fromkeys(group, group)
                ranges |= dict.fromkeys(group, joined(ranges.get(key, self.plan.ranges[key[0]]) for key in keys))
        for operator, form in self.plan.forms.items():
            for x in operator.present_inputs if form.symmetric else ():
                key = x, form.scheme.activations
                ranges |= dict.fromkeys(groups.get(key, [key]), _symmetric(ranges.get(key, self.plan.ranges[x])))
        return ranges

    def _range(self, tensor: Tensor, scheme: Scheme) -> Range:
        return self.ranges.get((tensor, scheme.activations), self.plan.ranges[tensor])

    def _quantization_of(self, tensor: Tensor, scheme: Scheme, symmetric: bool = False) -> Quantization:
        """The one that its producer gave it, if that suits, and otherwise one for its range."""
        copy = self.copies[tensor]
        if copy.dtype is scheme.activations and copy.quantization and not (symmetric and copy.quantization.zero_point):
            return copy.quantization
        return scheme.for_range(*self._range(tensor, scheme))

    def _retype(self, tensor: Tensor, scheme: Scheme, quantization: Quantization) -> None:
        copy = self.copies[tensor]
        copy.dtype, copy.quantization = scheme.activations, quantization
        copy.extras.pop("quantization", None)

    def _quantize(self, operator: Operator, copy: Operator, form: Form) -> None:
        rule, scheme = form.rule, form.scheme
        data = {
            i: x for i, x in enumerate(operator.inputs) if x and x in self.real and i not in (rule.weights, rule.bias)
        }
        results = [y for y in operator.outputs if y in self.real]
        shared = self._shared_scale(list(data.values()), results, scheme) if rule.shared else None
        for position, x in data.items():
            wanted = shared or self._quantization_of(x, scheme, form.symmetric)
            copy.inputs[position] = self._as_integer(x, scheme, wanted, operator)
        if rule.weights is not None:
            x = next(iter(data.values()))
            self._quantize_weights(operator, copy, form, self._quantization_of(x, scheme).scale)
        for y in results:
            self._retype(y, scheme, shared or rule.fixed.get(y) or self._quantization_of(y, scheme))

    def _shared_scale(self, operands: list[Tensor], results: list[Tensor], scheme: Scheme) -> Quantization:
        """A scale that an earlier operator fixed passes through, unless it meets another or is too narrow."""
        first, *others = {self._quantization_of(x, scheme) for x in operands}
        low, high = (first.scale * (bound - first.zero_point) for bound in scheme.activations.bounds)
        observed = (self.plan.ranges[y] for y in results)
        if not others and all(low - first.scale <= least and most <= high + first.scale for least, most in observed):
            return first
        return scheme.for_range(*joined(self._range(x, scheme) for x in (*operands, *results)))

    def _quantize_weights(self, operator: Operator, copy: Operator, form: Form, input_scale: float) -> None:
        rule, scheme = form.rule, form.scheme
        assert rule.weights is not None
        bias = CIRCLE.input(operator, "bias")
        least = scheme.least_weight_scale(bias.values(), input_scale) if bias else np.zeros(1)
        copy.inputs[rule.weights] = weights = self._weights(operator, form, least)
        if rule.bias is not None and weights.quantization and (bias or form.zero_bias):
            real = bias.values() if bias else np.zeros(weights.shape[CIRCLE.definitions[operator.kind].channel_axis])
            name = bias.name if bias else f"{weights.name}/bias"
            real = self.plan.correction.corrected(operator, real, weights)
            self._set_bias(operator, copy, quantized_bias(name, real, scheme.bias, input_scale, weights.quantization))

    def _quantize_only_weights(self, operator: Operator, copy: Operator, form: Form) -> None:
        assert form.rule.weights is not None
        weights = self._weights(operator, form, np.zeros(1))
        copy.inputs[form.rule.weights] = self._converted(weights, weights, DType.FLOAT32, None, operator)
        if (bias := CIRCLE.input(operator, "bias")) and bias.is_constant and bias in self.real:
            real = self.plan.correction.corrected(operator, bias.values(), weights)
            self._set_bias(operator, copy, Tensor.constant(bias.name, real))

    def _set_bias(self, operator: Operator, copy: Operator, bias: Tensor) -> None:
        position = CIRCLE.definitions[operator.kind].position("bias")
        assert position is not None
        if old := CIRCLE.input(operator, "bias"):
            self.replacements.setdefault(self.copies[old], bias)
        copy.inputs += [None] * (position + 1 - len(copy.inputs))
        copy.inputs[position] = bias

    def _weights(self, operator: Operator, form: Form, least_scale: Array) -> Tensor:
        assert form.rule.weights is not None
        weights = operator.inputs[form.rule.weights]
        assert weights
        if weights not in self.real:
            return self.copies[weights]
        former = self.plan.former_scales.get(weights)
        scales = weight_quantization(weights.values(), form.scheme, form.rule.channel_axis, least_scale, former)
        return self._constant(weights, form.scheme.weights, scales)

    def _constant(self, tensor: Tensor, dtype: DType, quantization: Quantization) -> Tensor:
        if (key := (tensor, dtype, quantization)) not in self.constants:
            self.constants[key] = quantized_constant(tensor.name, tensor.values(), dtype, quantization)
            self.replacements.setdefault(self.copies[tensor], self.constants[key])
        return self.constants[key]

    def _as_float(self, tensor: Tensor) -> Tensor:
        copy = self.copies[tensor]
        if tensor not in self.real or copy.dtype is DType.FLOAT32:
            return copy
        return self._converted(copy, copy, DType.FLOAT32, None, self.producers.get(tensor, tensor))

    def _as_integer(self, tensor: Tensor, scheme: Scheme, scale: Quantization, user: Operator | Tensor) -> Tensor:
        copy, dtype = self.copies[tensor], scheme.activations
        if (copy.dtype, copy.quantization) == (dtype, scale):
            return copy
        if tensor.is_constant:
            return self._constant(tensor, dtype, scale)
        is_direct = copy.dtype is DType.FLOAT32 or self.runs(conversion(copy, copy.name, dtype, scale))
        return self._converted(copy, copy if is_direct else self._as_float(tensor), dtype, scale, user)

    def _converted(
        self, tensor: Tensor, via: Tensor, dtype: DType, scale: Quantization | None, origin: Operator | Tensor
    ) -> Tensor:
        """`tensor`, which is one of the new graph, in another type. It is made from `via`."""
        if (key := (tensor, dtype, scale)) not in self.conversions:
            operator = conversion(via, tensor.name, dtype, scale)
            self.origins[operator] = origin
            self.conversions[key] = operator.outputs[0]
        return self.conversions[key]


def conversion(x: Tensor, name: str, dtype: DType, quantization: Quantization | None) -> Operator:
    y = replace(x, name=f"{name}/{dtype}", dtype=dtype, quantization=quantization, extras={})
    y.data, y.is_variable, y.sparsity = None, False, None
    operator = Operator("QUANTIZE" if quantization else "DEQUANTIZE", [x], [y])
    operator.version = operator_version(operator)
    return operator


def _symmetric(found: Range) -> Range:
    """The int8 range that covers this one, and has the zero point 0."""
    largest = max(-found[0] * 127 / 128, found[1]) or 1.0
    return -largest * 128 / 127, largest
