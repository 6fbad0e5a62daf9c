"""The warnings about a quantized model that its SQNR does not give."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from circletool.errors import advice, warn
from circletool.ir import DType, Format, Graph, Operator, Tensor
from circletool.ops import CIRCLE
from circletool.transforms.quantize.calibration import Calibration
from circletool.transforms.quantize.planner import Build
from circletool.transforms.quantize.rewriter import Form
from circletool.transforms.quantize.schemes import FEWEST_LEVELS, FLOAT, SCHEMES, Range, Scheme


def warn_of_inputs(graph: Graph, calibration: Calibration) -> None:
    """The SQNR is measured on the same samples, so it cannot show that they are all zero."""
    seen = [calibration.statistics[x] for x in graph.inputs if x in calibration.statistics]
    if seen and all(statistics.is_finite and statistics.whole == (0, 0) for statistics in seen):
        warn("every float32 input is zero in all the samples, so the scales will not suit real data")


def warn_of_layers(build: Build, asked: Mapping[Operator, Scheme]) -> None:
    left = defaultdict(list)
    for operator, form in build.forms.items():
        if form.scheme is FLOAT and (operator in build.reasons or asked[operator].is_integer):
            left[build.reasons.get(operator, f"there is no {asked[operator].name} form")].append(operator)
        if form.scheme.is_integer and (mask := build.masks.unused_mask(operator)):
            warn(f"no sample uses the mask {mask.name!r}, so the scales leave it no room; add samples that do")
        if form.scheme.is_integer and operator.kind in ("CONCATENATION", "PACK"):
            _warn_of_squeezed_inputs(operator, form.scheme, build.masks.ranges)
    for reason, operators in left.items():
        warn(f"left in float32, because {reason}: {kinds_of(operators)}")


def _warn_of_squeezed_inputs(operator: Operator, scheme: Scheme, ranges: Mapping[Tensor, Range]) -> None:
    """The large values make up nearly all of the result's signal, so its SQNR stays high."""
    scale = scheme.for_range(*ranges[y := operator.outputs[0]]).scale
    for x in dict.fromkeys(operator.present_inputs):
        low, high = ranges[x]
        if low < high and not x.is_constant and (levels := int((high - low) / scale) + 1) < FEWEST_LEVELS:
            warn(
                f"{operator.kind} {y.name!r} leaves {x.name!r} only {levels} of {2**scheme.activations.bits:,} levels; "
                "make it an output of its own, or give this layer a wider scheme"
            )


def warn_of_runtimes(forms: Mapping[Operator, Form], format: Format) -> None:
    """Warn of the forms that a runtime refuses or gets wrong. A target would have ruled them out."""
    if any(form.scheme.weights is DType.INT16 and CIRCLE.input(op, "weights") for op, form in forms.items()):
        warn("int16 weights are for ONE's runtimes; TFLite Micro and LiteRT need the scheme int16x8")
    per_channel = {form.scheme for form in forms.values() if form.rule.channel_axis is not None and format == "tflite"}
    way_out = advice("--target", "; with --target (target=), the forms are those that the runtime gets right")
    if SCHEMES["uint8"] in per_channel:
        warn(f"with a scale for each channel, LiteRT refuses uint8 weights{way_out}")
    if not all(scheme.is_integer for scheme in per_channel):
        warn(f"with a scale for each channel, TFLite Micro dequantizes weights wrongly{way_out}")


def kinds_of(operators: Iterable[Operator]) -> str:
    return ", ".join(dict.fromkeys(operator.kind for operator in operators))
