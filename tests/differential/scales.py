"""Drawn one-operator cases, with quantization that converters give to dead tensors, or that is slightly off."""

import numpy as np

import circletool
from circletool import Quantization
from circletool.formats.circle.conversion import inexpressible
from circletool.formats.flatbuffer import load_schema
from tests.differential.compare import all_cases, draw_case
from tests.differential.coverage import must_answer
from tests.differential.verdicts import judge

CHANGES = {
    "zero": lambda q: Quantization(q.scales * 0, q.zero_points, q.axis),
    "tiny": lambda q: Quantization(q.scales * np.float32(3e-33), q.zero_points, q.axis),
    "faint": lambda q: Quantization(q.scales * np.float32(1e-16), q.zero_points, q.axis),
    "small": lambda q: Quantization(q.scales * np.float32(2e-8), q.zero_points, q.axis),
    "nudged": lambda q: Quantization(q.scales * np.float32(1.0003), q.zero_points, q.axis),
    "doubled": lambda q: Quantization(q.scales * 2, q.zero_points, q.axis),
    "shifted": lambda q: Quantization(q.scales, q.zero_points ^ 1, q.axis),
}
_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")


def quantized_cases():
    return [(kind, variant) for kind, variant in all_cases() if "int8" in variant or "int16" in variant]


def changed_cases(kind, variant, seed, target):
    """Names, models and steps: each change to the first two operands and the result in turn, and then to all."""
    _, original, steps = draw_case(kind, variant, seed)
    is_single = len(original.graphs) == len(original.main.operators) == 1
    if not (is_single and must_answer(target, kind, variant)) or inexpressible(original, load_schema("tflite")):
        return
    if judge(original, steps, target) != ("agrees", None):
        return
    (operator,), indices = original.main.operators, original.main.indices()
    operands = [x for x in operator.present_inputs if _is_scaled(x)][:2]
    chosen = [indices[x] for x in (*operands, *filter(_is_scaled, operator.outputs[:1]))]
    # We refuse a zero point on the weights of hybrid kernels, which ignore it.
    for name, change in CHANGES.items():
        if name == "shifted" and variant.startswith("hybrid"):
            continue
        for group in [*([index] for index in chosen), *[chosen] * (len(chosen) > 1)]:
            model = circletool.load(original.to_bytes("tflite"))
            for tensor in map(model.main.tensor, group):
                tensor.quantization = change(tensor.quantization)
            if kind in _WEIGHTED:
                _match_bias(model.main.operators[0])
            yield f"{kind} {variant} seed {seed}, {name} {group}", model, steps


def _is_scaled(tensor):
    return tensor.quantization and tensor.quantization.scales.size and tensor.dtype.bits <= 16


def _match_bias(operator):
    x, weights, bias = (*operator.inputs, None)[:3]
    if operator.kind == "TRANSPOSE_CONV":
        weights, x, bias = (*operator.inputs, None)[1:4]
    if bias and bias.quantization and x.quantization:
        bias.quantization = Quantization(x.quantization.scales * weights.quantization.scales)
