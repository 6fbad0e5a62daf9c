"""Carries out one request to quantize, and says what became of each layer."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from circletool.errors import InputError, UnsupportedError, located, warn
from circletool.formats.circle.stale import drop_stale_metadata
from circletool.formats.tensors.samples import Progress, no_progress
from circletool.ir import Array, Format, Network, Operator
from circletool.ir.copying import copy_network
from circletool.model import Model, load
from circletool.numerics.loss import Loss
from circletool.numerics.runtimes import MICRO, Numerics
from circletool.runtime.interpreter import Interpreter
from circletool.runtime.machine import Machine
from circletool.targets.findings import target_findings
from circletool.targets.registry import target_named
from circletool.targets.target import Target
from circletool.transforms.quantize.bias_correction import BiasCorrection
from circletool.transforms.quantize.calibration import Calibration, calibrate
from circletool.transforms.quantize.cautions import kinds_of, warn_of_inputs, warn_of_layers, warn_of_runtimes
from circletool.transforms.quantize.from_uint8 import computes_in_uint8, uint8_to_int8
from circletool.transforms.quantize.loss import output_losses, reference_runs
from circletool.transforms.quantize.planner import Build, Planner
from circletool.transforms.quantize.promotion import Promotions, fewest_promotions
from circletool.transforms.quantize.qconf import Configuration, read_qconf
from circletool.transforms.quantize.request import Request
from circletool.transforms.quantize.scale_rules import is_float32
from circletool.transforms.quantize.schemes import FLOAT, SCHEMES, scheme_named
from circletool.transforms.quantize.settings import Setting, chosen_settings
from circletool.transforms.quantize.weights import make_weights_real, multiply_by_reciprocal


@dataclass(frozen=True)
class LayerOutcome:
    operator: int
    """Its index in the original model."""
    kind: str
    name: str
    scheme: str
    per_channel: bool | None
    """None for a layer without quantized weights."""
    reason: str | None
    """Why it does not have the default scheme and granularity."""
    promoted: bool


@dataclass(frozen=True)
class Outcome:
    model: Model
    layers: list[LayerOutcome]


class Job:
    """Checks a request against a model before any sample is read, and then carries it out."""

    def __init__(self, model: Network, request: Request) -> None:
        self.original, self.request, self.source = model, request, Model.of(copy_network(model))
        if model.format == "tosa":
            raise UnsupportedError("only circle and tflite models can be quantized")
        graph = self.source.main
        self.indices = {operator: index for index, operator in enumerate(graph.operators)}
        self.target = None if request.target is None else target_named(request.target)
        config = Configuration(None, None, {}) if request.config is None else read_qconf(request.config, graph)
        scheme = (config.scheme or SCHEMES["int8"]) if request.scheme is None else scheme_named(request.scheme)
        per_channel = config.per_channel is not False if request.per_channel is None else request.per_channel
        self.default = Setting(scheme, per_channel)
        self.chosen = chosen_settings(graph, self.default, config.layers, request.layers)
        self.wider_schemes = request.wider_schemes(scheme)
        self.from_uint8 = computes_in_uint8(graph) and scheme.name == "int8"
        if self.from_uint8 and (self.chosen or self.wider_schemes or request.float_io or request.percentile < 100):
            raise InputError("a uint8 model keeps its ranges and layers; only a granularity and a target can be chosen")

    @property
    def numerics(self) -> Numerics:
        return self.target.numerics if self.target else MICRO

    @property
    def needs_samples(self) -> bool:
        return bool(self.wider_schemes) or self._calibrates

    @property
    def _calibrates(self) -> bool:
        to_integers = any(each.scheme.is_integer for each in (self.default, *self.chosen.values()))
        return to_integers and not self.from_uint8 and any(map(is_float32, self.source.main.used_tensors()))

    def require_readable(self, path: Path) -> None:
        """Refuse an output file whose suffix names a format that the target does not read."""
        named = path.suffix.lower()[1:]
        if self.target and named in get_args(Format) and named not in self.target.formats:
            raise InputError(
                f"{path}: {self.target.title} does not read {named} files; write .{self.target.formats[0]}"
            )

    def losses(self, model: Network, samples: Iterable[Sequence[Array]]) -> list[Loss]:
        """Of each output, against the original. The weights of a hybrid original count as their real values."""
        original = self.original if self.from_uint8 else self.source
        return output_losses(model, reference_runs(original, samples), self.numerics)

    def run(self, samples: Iterable[Sequence[Array]], progress: Progress = no_progress) -> Outcome:
        Interpreter(self.source)  # Refuses a model that cannot run, before it is changed.
        if not self.from_uint8:
            return self._from_float(samples, progress)
        kept = uint8_to_int8(self.source.main, self.default.per_channel, self.target)
        model = self._finished(self.source)
        if kept:
            warn(f"left in uint8, because there is no int8 form: {kinds_of(kept)}")
        return Outcome(model, [])

    def _finished(self, model: Model) -> Model:
        drop_stale_metadata(model, types_changed=True)
        with located("the quantized model"):
            Interpreter(model)
        model = _for_target(model, self.target) if self.target else model
        if others := [repr(signature.name) for signature in model.signatures if signature.graph]:
            warn(f"only the main graph is quantized, so these signatures stay as they are: {', '.join(others)}")
        return model

    def _from_float(self, samples: Iterable[Sequence[Array]], progress: Progress) -> Outcome:
        former_scales = make_weights_real(self.source.main, Machine(self.source, MICRO))
        for operator in self.source.main.operators:
            if self.chosen.get(operator, self.default).scheme.is_integer:
                multiply_by_reciprocal(self.source.main, operator)
        samples = list(samples) if self.wider_schemes else samples
        calibration = calibrate(self.source, samples, self.request.percentile)
        if self.needs_samples and not calibration.example:
            raise InputError("there are no samples to take the tensors' ranges from")
        correction = BiasCorrection(calibration if self.request.correct_bias else Calibration())
        planner = Planner(
            self.source, calibration, former_scales, correction, self.default, self.request.float_io, self.target
        )
        promoted = self._promotions(planner, samples, progress) if self.wider_schemes else {}
        settings = self._settings(promoted)
        build = planner.build(settings)
        layers = [self._layer(operator, build, operator in promoted) for operator in planner.layers]
        self._require_quantized_layer(build, bool(promoted))
        model = self._finished(build.model)
        if self._calibrates:
            warn_of_inputs(self.source.main, calibration)
        warn_of_layers(build, {op: settings.get(op, self.default).scheme for op in build.forms})
        if not self.target:
            warn_of_runtimes(build.forms, self.source.format)
        return Outcome(model, layers)

    def _settings(self, promoted: Promotions) -> dict[Operator, Setting]:
        changed = {op: replace(self.chosen.get(op, self.default), scheme=new) for op, new in promoted.items()}
        return self.chosen | changed

    def _promotions(self, planner: Planner, samples: Iterable[Sequence[Array]], progress: Progress) -> Promotions:
        runs = list(reference_runs(self.source, samples))

        def worst_sqnr(promoted: Promotions) -> float:
            losses = output_losses(planner.build(self._settings(promoted)).model, runs, self.numerics)
            return min((loss.sqnr_db for loss in losses), default=math.inf)

        assert self.request.min_sqnr is not None
        free = [op for op in planner.layers if self.chosen.get(op, self.default).scheme is self.default.scheme]
        return fewest_promotions(free, self.wider_schemes, self.request.min_sqnr, worst_sqnr, progress)

    def _layer(self, operator: Operator, build: Build, promoted: bool) -> LayerOutcome:
        form, asked = build.forms[operator], self.chosen.get(operator, self.default)
        reason = build.reasons.get(operator)
        if not reason and promoted:
            reason = "promoted"
        elif not reason and form.scheme is not asked.scheme and asked.scheme.is_integer:
            reason = f"there is no {asked.scheme.name} form"
        elif not reason and asked != self.default:
            reason = "chosen"
        per_channel = None if form.rule.weights is None else form.rule.channel_axis is not None
        name = operator.outputs[0].name if operator.outputs else ""
        return LayerOutcome(
            self.indices[operator], operator.kind, name, form.scheme.name, per_channel, reason, promoted
        )

    def _require_quantized_layer(self, build: Build, promoted: bool) -> None:
        """Refuse a model in which nothing was quantized, unless warnings will give the reasons."""
        if build.reasons or any(form.scheme is not FLOAT and op.kind != "QUANTIZE" for op, form in build.forms.items()):
            return
        if promoted:
            raise UnsupportedError(f"an SQNR of {self.request.min_sqnr:g} dB needs every layer in float32")
        name, kinds = self.default.scheme.name, f"; it has {kinds_of(build.forms)}" if build.forms else ""
        article = "an" if name.startswith(("int", "uint")) else "a"
        raise UnsupportedError(f"the main graph has no float32 operator with {article} {name} form{kinds}")


def _for_target(model: Model, target: Target) -> Model:
    """The model in a format that the target reads. It is refused if any fault remains."""
    saved = load(model.to_bytes(model.format if model.format in target.formats else target.formats[0]))
    if finding := next((f for f in target_findings(saved, target, {}) if f.severity == "error"), None):
        way_out = "`circletool optimize` for that target may rewrite the original so that one does"
        raise UnsupportedError(f"no form of the model runs on {target.title}: {finding}; {way_out}")
    return saved
