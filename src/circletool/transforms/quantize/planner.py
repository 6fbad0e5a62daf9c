"""Gives each operator the first of its forms that the target runs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from circletool.ir import DType, Network, Operator, Quantization, Tensor
from circletool.model import Model
from circletool.numerics.runtimes import MICRO
from circletool.runtime.machine import Machine
from circletool.targets import micro, scales
from circletool.targets.kernels import kernel_verdicts
from circletool.targets.target import Target
from circletool.transforms.quantize.bias_correction import BiasCorrection
from circletool.transforms.quantize.calibration import Calibration
from circletool.transforms.quantize.indices import float_indices, handles_indices
from circletool.transforms.quantize.masks import Masks
from circletool.transforms.quantize.rewriter import Form, Plan, Rewriter
from circletool.transforms.quantize.scale_rules import has_float_tensors, is_float32, scale_rule, weight_only_rule
from circletool.transforms.quantize.schemes import FLOAT, SCHEMES, Scheme
from circletool.transforms.quantize.settings import Setting

_MICRO_SCALES = replace(micro.TARGET, rules=scales.MICRO)


@dataclass(frozen=True)
class Build:
    model: Model
    forms: Mapping[Operator, Form]
    """By the operators of the float model."""
    reasons: Mapping[Operator, str]
    """Why a layer does not have the form that was asked for. One that has no such form at all is not listed."""
    masks: Masks


@dataclass
class Planner:
    source: Network
    calibration: Calibration
    former_scales: Mapping[Tensor, Quantization]
    correction: BiasCorrection
    default: Setting
    float_io: bool
    target: Target | None
    _forms: dict[tuple[Operator, Setting], list[Form]] = field(default_factory=dict)

    @property
    def layers(self) -> list[Operator]:
        return [op for op in self.source.main.operators if has_float_tensors(op) and op.kind != "DEQUANTIZE"]

    def build(self, chosen: Mapping[Operator, Setting]) -> Build:
        """A form's faults can depend on its neighbours' scales, so the graph is rewritten until none is refused."""
        settings = {operator: chosen.get(operator, self.default) for operator in self.layers}
        masks = Masks(self.source.main, self.calibration.statistics, lambda op: settings[op].scheme.activations.bits)
        untried = {operator: list(self.forms(operator, setting)) for operator, setting in settings.items()}
        reasons, indices = {}, float_indices(self.source.main)
        for operator, options in untried.items():
            if settings[operator].scheme.is_integer and handles_indices(operator, indices):
                untried[operator], reasons[operator] = [Form()], "the values are indices or sizes"
            elif options[0].scheme.is_integer and (tensor := masks.float_only_tensor(operator)):
                untried[operator], reasons[operator] = [Form()], f"no scale covers the huge values of {tensor.name!r}"
        interface = self._interface(settings, masks) | dict.fromkeys(indices, FLOAT)
        while True:
            forms = {operator: options[0] for operator, options in untried.items()}
            plan = Plan(forms, interface, masks.ranges, self.former_scales, self.correction)
            rewriter = Rewriter(self.source, plan, lambda conversion: not self._refusal(conversion))
            model, settled = rewriter.rewrite(), True
            refusals = {origin: why for new, origin in rewriter.origins.items() if (why := self._refusal(new))}
            for origin, why in refusals.items():
                if isinstance(origin, Tensor):
                    settled &= interface[origin] is FLOAT
                    interface[origin] = FLOAT
                elif len(untried.get(origin, ())) > 1:
                    settled = False
                    untried[origin].pop(0)
                    reasons.setdefault(origin, why)
            if settled:
                return Build(model, forms, reasons, masks)

    def forms(self, operator: Operator, setting: Setting) -> list[Form]:
        """In order of preference. The last leaves the operator in float32."""
        if (key := (operator, setting)) not in self._forms:
            schemes = [setting.scheme]
            if self.target and setting.scheme.substitute:
                schemes.append(SCHEMES[setting.scheme.substitute])
            found = (form for scheme in schemes for form in self._variations(operator, scheme, setting.per_channel))
            self._forms[key] = [*found, Form()]
        return self._forms[key]

    def _variations(self, operator: Operator, scheme: Scheme, per_channel: bool) -> Iterator[Form]:
        if scheme is FLOAT or (operator.kind in scheme.lacking and not self.target):
            return
        if scheme.is_integer:
            rule = scale_rule(operator, self.calibration.example, scheme, Machine(self.source, MICRO))
        else:
            rule = weight_only_rule(operator)
        if rule is None:
            return
        form = Form(scheme, rule, zero_bias=self.target is not None)
        if rule.channel_axis is not None:
            granularities = [form, replace(form, rule=replace(rule, channel_axis=None))]
            yield from granularities if per_channel else reversed(granularities)
            return
        yield form
        if self.target and rule.weights is None and not rule.shared and not rule.fixed:
            if sum(map(is_float32, operator.inputs)) == 1:
                yield replace(form, rule=replace(rule, shared=True))
            elif scheme.activations is DType.INT8:
                yield replace(form, symmetric=True)

    def _interface(self, settings: Mapping[Operator, Setting], masks: Masks) -> dict[Tensor, Scheme]:
        """An input or output has the widest type that was asked for the layers that touch it."""
        graph, interface = self.source.main, {}
        for tensor in filter(is_float32, (*graph.inputs, *graph.outputs)):
            side = (op for op in settings if tensor in (op.inputs if tensor in graph.inputs else op.outputs))
            widest = max((settings[op].scheme for op in side), key=lambda s: s.activations.bits, default=None)
            interface[tensor] = FLOAT if self.float_io or masks.stays_float(tensor) else widest or self.default.scheme
        return interface

    def _refusal(self, operator: Operator) -> str | None:
        if self.target:
            verdicts = kernel_verdicts(operator, self.target)
        else:
            # Even without a target, scales that TFLite Micro cannot compute with are avoided.
            verdicts = list(_MICRO_SCALES.rule_verdicts(operator))
        return next((text for level, code, text in verdicts if level == "error" or code == "target-unchecked"), None)
