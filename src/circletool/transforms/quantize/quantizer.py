"""Turns a float model into an integer one, with scales calibrated on samples."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from circletool.errors import InputError, UnsupportedError, located, warn
from circletool.formats.circle.stale import drop_stale_metadata
from circletool.ir import DType, Graph, Network, Operator, Quantization, Tensor
from circletool.ir.copying import copy_network
from circletool.ir.edits import drop_unused_tensors
from circletool.model import Model
from circletool.numerics.runtimes import MICRO
from circletool.ops.versions import operator_version
from circletool.runtime.interpreter import Interpreter
from circletool.runtime.machine import Machine, declared_shapes
from circletool.transforms.quantize.calibration import Sample, calibrate, joined
from circletool.transforms.quantize.scale_rules import ScaleRule, is_real, scale_rule
from circletool.transforms.quantize.schemes import SCHEMES, Range, Scheme, SchemeName, quantized_constant


def quantize(
    model: Network,
    samples: Iterable[Sample],
    scheme: SchemeName = "int8",
    *,
    per_channel: bool = True,
    float_io: bool = False,
) -> Model:
    """A copy of a float32 model whose main graph computes in integers, calibrated on the samples' minima and maxima.

    A sample is the input's array, or a list, tuple or mapping of all the inputs; a leading axis of size 1 may be left
    out. "int8" and "int16x8" are tflite's schemes, and "uint8" is circle's. With `float_io` the inputs and outputs stay
    float32. An operator that has no quantized form stays in float32, between a DEQUANTIZE and a QUANTIZE, and a
    warning names it.
    """
    if scheme not in SCHEMES:
        raise InputError(f"the scheme must be one of {', '.join(SCHEMES)}, not {scheme!r}")
    result = Model.of(copy_network(model))
    if result.format == "tosa":
        raise UnsupportedError("only circle and tflite models can be quantized")
    graph, machine = result.main, Machine(result, MICRO)
    _fold_weights(graph, machine)
    calibration = calibrate(result, samples)
    real = [operator for operator in graph.operators if any(map(is_real, (*operator.inputs, *operator.outputs)))]
    found = {operator: scale_rule(operator, calibration.example, SCHEMES[scheme], machine) for operator in real}
    rules = {operator: rule for operator, rule in found.items() if rule}
    if not rules:
        kinds = f"; it has {_kinds(real)}" if real else ""
        raise UnsupportedError(f"the main graph has no float32 operator with an {scheme} form{kinds}")
    if left := [operator for operator in real if operator not in rules]:
        warn(f"left in float32, because there is no {scheme} form: {_kinds(left)}")
    _require_finite(graph, rules, calibration.infinite, float_io)

    ends = _Rewriter(graph, SCHEMES[scheme], rules, calibration.ranges, per_channel).rewrite(float_io)
    for signature in result.signatures:
        if signature.graph == 0:
            signature.outputs = {name: ends.get(tensor, tensor) for name, tensor in signature.outputs.items()}
    drop_stale_metadata(result, types_changed=True)
    with located("the quantized model"):
        Interpreter(result)
    return result


def _kinds(operators: Iterable[Operator]) -> str:
    return ", ".join(dict.fromkeys(operator.kind for operator in operators))


def _require_finite(graph: Graph, rules: Mapping[Operator, ScaleRule], infinite: set[Tensor], float_io: bool) -> None:
    """Infinity saturates. That is harmless only while it is moved and compared, as the padding of a max pool is."""
    integer = {y for operator in rules for y in operator.outputs} | set(() if float_io else graph.inputs)
    exposed = [y for y in graph.outputs if y in integer or not float_io]
    for operator in graph.operators:
        if (rule := rules.get(operator)) is None:
            exposed += [x for x in operator.present_inputs if x in integer]
        elif not rule.shared:
            exposed += operator.present_inputs
    if tensor := next((x for x in exposed if x in infinite), None):
        raise InputError(f"tensor {tensor.name!r} reaches infinity, which no scale covers")


def _fold_weights(graph: Graph, machine: Machine) -> None:
    """Replace what is computed from constants alone, such as float16 weights made float32, by its result."""
    inference, folded = machine.infer(graph, declared_shapes(graph)), set()
    for bound in inference:
        operator = bound.operator
        if bound.folded and all(x.is_constant for x in operator.present_inputs) and all(map(is_real, operator.outputs)):
            folded.add(operator)
            for tensor in operator.outputs:
                value = Tensor.constant("", inference.operand(tensor).value)
                tensor.shape, tensor.data, tensor.shape_signature = value.shape, value.data, None
    graph.operators = [operator for operator in graph.operators if operator not in folded]
    if folded:
        drop_unused_tensors(graph)


class _Rewriter:
    """A tensor keeps its name and index, and takes the type that its producer gives it. Consumers may need another."""

    def __init__(
        self,
        graph: Graph,
        scheme: Scheme,
        rules: Mapping[Operator, ScaleRule],
        ranges: Mapping[Tensor, Range],
        per_channel: bool,
    ) -> None:
        self.graph, self.scheme, self.rules, self.per_channel = graph, scheme, rules, per_channel
        self.real = set(filter(is_real, graph.tensors))
        self.observed, self.ranges = ranges, self._shared_ranges(ranges)
        self.operators: list[Operator] = []
        self.forms: dict[tuple[Tensor, DType, Quantization | None], Tensor] = {}

    def rewrite(self, float_io: bool) -> dict[Tensor, Tensor]:
        """Returns the replacement of each old output."""
        graph = self.graph
        for tensor in () if float_io else filter(is_real, graph.inputs):
            self._retype(tensor, self._own(tensor))
        for operator in graph.operators:
            if rule := self.rules.get(operator):
                self._quantize(operator, rule)
                operator.version = operator_version(operator)
            else:
                operator.inputs = [self._form(x, None) if x and x in self.real else x for x in operator.inputs]
            self.operators.append(operator)
        ends = {y: self._form(y, None if float_io else self._own(y)) for y in graph.outputs if y in self.real}
        for old, new in ends.items():
            if new is not old and old not in graph.inputs:
                old.name, new.name = f"{old.name}/{old.dtype}", old.name
        graph.operators, graph.outputs = self.operators, [ends.get(tensor, tensor) for tensor in graph.outputs]

        used = set(graph.used_tensors())
        stand_ins = {tensor: form for (tensor, _, _), form in self.forms.items() if tensor not in used}
        graph.tensors = list(dict.fromkeys([*(stand_ins.get(x, x) for x in graph.tensors), *self.forms.values()]))
        return ends

    def _shared_ranges(self, ranges: Mapping[Tensor, Range]) -> dict[Tensor, Range]:
        """Tensors that must have one scale get the range that covers them all, so that none needs converting."""
        groups, result = {tensor: {tensor} for tensor in ranges if not tensor.is_constant}, dict(ranges)
        for operator in (operator for operator, rule in self.rules.items() if rule.shared):
            members = [x for x in (*operator.present_inputs, *operator.outputs) if x in self.real]
            group = {tensor for x in members for tensor in groups.get(x, ())}
            covering = joined(result[x] for x in members)
            groups |= dict.fromkeys(group, group)
            result |= dict.fromkeys(group, covering)
        return result

    def _own(self, tensor: Tensor) -> Quantization:
        if tensor.quantization and not is_real(tensor):
            return tensor.quantization
        return self.scheme.for_range(*self.ranges[tensor])

    def _retype(self, tensor: Tensor, quantization: Quantization) -> None:
        tensor.dtype, tensor.quantization = self.scheme.activations, quantization
        tensor.extras.pop("quantization", None)

    def _quantize(self, operator: Operator, rule: ScaleRule) -> None:
        data = {
            i: x for i, x in enumerate(operator.inputs) if x and x in self.real and i not in (rule.weights, rule.bias)
        }
        results = [y for y in operator.outputs if y in self.real]
        shared = self._shared_scale(list(data.values()), results) if rule.shared else None
        for position, x in data.items():
            operator.inputs[position] = self._form(x, shared or self._own(x))
        if rule.weights is not None:
            self._quantize_weights(operator, rule, self._own(next(iter(data.values()))).scale)
        for y in results:
            self._retype(y, shared or rule.fixed.get(y) or self._own(y))

    def _shared_scale(self, operands: list[Tensor], results: list[Tensor]) -> Quantization:
        """A scale that an earlier operator fixed passes through, unless it meets another or is too narrow."""
        first, *others = {self._own(x) for x in operands}
        low, high = (first.scale * (bound - first.zero_point) for bound in self.scheme.activations.bounds)
        observed = (self.observed[y] for y in results)
        if not others and all(low - first.scale <= least and most <= high + first.scale for least, most in observed):
            return first
        return self.scheme.for_range(*joined(self.ranges[x] for x in (*operands, *results)))

    def _quantize_weights(self, operator: Operator, rule: ScaleRule, input_scale: float) -> None:
        assert rule.weights is not None
        weights, bias = operator.inputs[rule.weights], None if rule.bias is None else operator.inputs[rule.bias]
        assert weights
        if weights in self.real:
            least = self.scheme.least_weight_scale(bias.values(), input_scale) if bias else np.zeros(1)
            scales = self.scheme.for_weights(weights.values(), rule.channel_axis if self.per_channel else None, least)
            operator.inputs[rule.weights] = weights = self._constant(weights, self.scheme.weights, scales)
        if bias and rule.bias is not None and weights.quantization:
            product = Quantization(weights.quantization.scales * np.float32(input_scale))
            operator.inputs[rule.bias] = self._constant(bias, self.scheme.bias, product)

    def _constant(self, tensor: Tensor, dtype: DType, quantization: Quantization) -> Tensor:
        if (key := (tensor, dtype, quantization)) not in self.forms:
            self.forms[key] = quantized_constant(tensor, dtype, quantization)
        return self.forms[key]

    def _form(self, tensor: Tensor, quantization: Quantization | None) -> Tensor:
        """The tensor with this scale, or as float32."""
        dtype = self.scheme.activations if quantization else DType.FLOAT32
        if tensor.dtype is dtype and (quantization is None or tensor.quantization == quantization):
            return tensor
        if tensor.is_constant and quantization:
            return self._constant(tensor, dtype, quantization)
        if (key := (tensor, dtype, quantization)) not in self.forms:
            form = replace(tensor, name=f"{tensor.name}/{dtype}", dtype=dtype, quantization=quantization, extras={})
            form.data, form.is_variable = None, False
            conversion = Operator("QUANTIZE" if quantization else "DEQUANTIZE", [tensor], [form])
            conversion.version = operator_version(conversion)
            self.operators.append(conversion)
            self.forms[key] = form
        return self.forms[key]
