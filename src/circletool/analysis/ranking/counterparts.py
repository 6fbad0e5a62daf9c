"""Finds the tensor of a float model that each tensor of its quantized version stands for."""

from collections import Counter

from circletool.analysis.pairing import paired_layers
from circletool.analysis.ranking.part import downstream
from circletool.ir import Graph, Tensor

_CONVERSIONS = ("QUANTIZE", "DEQUANTIZE")


def float_counterparts(quantized: Graph, real: Graph) -> dict[Tensor, Tensor]:
    """Only tensors that depend on the inputs have counterparts. Both sides of a conversion have the same one."""
    ours, theirs = downstream(quantized, quantized.inputs), downstream(real, real.inputs)
    conversions = [(op.present_inputs[0], op.outputs[0]) for op in quantized.operators if op.kind in _CONVERSIONS]
    converted = {y for _, y in conversions}
    counterparts = {y: counterpart for y, counterpart in paired_layers(quantized, real).items() if y not in converted}
    # A converter that fuses an activation into a layer gives the layer the activation's name. A DIV may become a MUL.
    counts = Counter(tensor.name for tensor in theirs)
    named = {
        y.name: y
        for op in real.operators
        for y in op.outputs
        if y.name and counts[y.name] == 1 and op.kind.startswith(("RELU", "DIV"))
    }
    counterparts |= {y: named[y.name] for y in ours if y.name in named}
    counterparts |= dict(zip((*quantized.inputs, *quantized.outputs), (*real.inputs, *real.outputs), strict=True))
    for x, y in reversed(conversions):
        if y in quantized.outputs and x not in quantized.inputs:
            counterparts[x] = counterparts[y]
    for x, y in conversions:
        if x in counterparts:
            counterparts.setdefault(y, counterparts[x])
    return {y: counterpart for y, counterpart in counterparts.items() if y in ours and counterpart in theirs}
