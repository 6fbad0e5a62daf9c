"""Finds the tensor of a float model that each tensor of its quantized version stands for."""

from collections import Counter

from circletool.analysis.pairing import paired_layers
from circletool.analysis.ranking.part import downstream
from circletool.ir import Graph, Tensor

CONVERSIONS = ("QUANTIZE", "DEQUANTIZE")


def float_twins(quantized: Graph, real: Graph) -> dict[Tensor, Tensor]:
    """Only tensors that depend on the inputs have twins. Both sides of a conversion have the same one."""
    ours, theirs = downstream(quantized, quantized.inputs), downstream(real, real.inputs)
    conversions = [(op.present_inputs[0], op.outputs[0]) for op in quantized.operators if op.kind in CONVERSIONS]
    converted = {y for _, y in conversions}
    twins = {y: twin for y, twin in paired_layers(quantized, real).items() if y not in converted}
    # A converter that fuses an activation into a layer gives the layer the activation's name.
    counts = Counter(tensor.name for tensor in theirs)
    named = {
        y.name: y
        for op in real.operators
        for y in op.outputs
        if y.name and counts[y.name] == 1 and op.kind.startswith("RELU")
    }
    twins |= {y: named[y.name] for y in ours if y.name in named}
    twins |= dict(zip((*quantized.inputs, *quantized.outputs), (*real.inputs, *real.outputs), strict=True))
    for x, y in reversed(conversions):
        if y in quantized.outputs and x not in quantized.inputs:
            twins[x] = twins[y]
    for x, y in conversions:
        if x in twins:
            twins.setdefault(y, twins[x])
    return {y: twin for y, twin in twins.items() if y in ours and twin in theirs}
