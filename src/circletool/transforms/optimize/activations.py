"""Clamps: the RELU family, and MINIMUM and MAXIMUM with a constant."""

from dataclasses import dataclass
from math import inf

import numpy as np

from circletool.ir import DType, Operator, Tensor
from circletool.ops.circle.common.fused import overflows_int32, quantized_range
from circletool.transforms.optimize.layers import LAYERS
from circletool.transforms.optimize.movement import fusable_producer, fuse_into
from circletool.transforms.optimize.operators import changed, has_one_scale, new_operator, same_encoding
from circletool.transforms.optimize.rewriter import Rewriter

RANGES = {"RELU": (0.0, inf), "RELU6": (0.0, 6.0), "RELU_N1_TO_1": (-1.0, 1.0), "RELU_0_TO_1": (0.0, 1.0)}
_FUSED = {"NONE": (-inf, inf)} | {name: RANGES[name] for name in ("RELU", "RELU6", "RELU_N1_TO_1")}
_CLAMPS = (*RANGES, "MINIMUM", "MAXIMUM")
_WITH_ACTIVATION = (
    *LAYERS,
    *("ADD", "SUB", "MUL", "DIV", "AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D", "CONV_3D", "CONV_3D_TRANSPOSE"),
)
"""The operators whose kernels apply a fused activation."""


@dataclass(frozen=True)
class Clamp:
    """Limits x to a range of real values, and does not rescale it."""

    x: Tensor
    low: float
    high: float

    def after(self, earlier: tuple[float, float]) -> tuple[float, float]:
        """The range that is left if x already lies in `earlier`."""
        low, high = (min(max(end, self.low), self.high) for end in earlier)
        return low, high

    def limits(self, real: tuple[float, float]) -> tuple[float, float]:
        """A real range as the kernels apply it to x."""
        return quantized_range(self.x.type, *real) if self.x.quantization else real


def clamp_of(graph: Rewriter, operator: Operator) -> Clamp | None:
    if operator.kind not in _CLAMPS or not graph.is_plain(operator):
        return None
    operands, y = operator.present_inputs, operator.outputs[0]
    if not same_encoding(y, *operands) or not has_real_range(y):
        return None
    if operator.kind in RANGES:
        return Clamp(operands[0], *RANGES[operator.kind])
    for x, other in (operands, operands[::-1]):
        values = graph.values(other)
        if values is not None and values.size == 1 and values.ndim <= len(graph.sizes(x) or ()):
            bound = float((y.quantization.dequantize(values) if y.quantization else values).item())
            if np.isfinite(bound):
                return Clamp(x, bound, inf) if operator.kind == "MAXIMUM" else Clamp(x, -inf, bound)
    return None


def has_real_range(tensor: Tensor) -> bool:
    """Whether it is float32, or has 8 or 16 bits and one scale, at which no activation's bounds overflow."""
    if tensor.quantization is None:
        return tensor.dtype is DType.FLOAT32
    is_narrow = tensor.dtype in (DType.INT8, DType.UINT8, DType.INT16)
    return is_narrow and has_one_scale(tensor) and not overflows_int32(tensor.quantization.scales.min(initial=1), 0, 6)


def has_no_effect(graph: Rewriter, clamp: Clamp) -> bool:
    """Whether the producer of x already keeps it within the clamp's range."""
    earlier = _range_of(graph, graph.source(clamp.x, *_WITH_ACTIVATION, *_CLAMPS))
    return clamp.limits(clamp.after(earlier)) == clamp.limits(earlier)


def _range_of(graph: Rewriter, producer: Operator | None) -> tuple[float, float]:
    if producer and (clamp := clamp_of(graph, producer)):
        return clamp.low, clamp.high
    return _FUSED.get(producer.options.get("fused_activation_function", "") if producer else "", _FUSED["NONE"])


def fuse_activations(graph: Rewriter, operator: Operator) -> bool:
    """Make RELU, RELU6, RELU_N1_TO_1, or a MINIMUM and a MAXIMUM that amount to one, part of the operator before it."""
    if not (clamp := clamp_of(graph, operator)) or not (
        chain := fusable_producer(graph, clamp.x, *_WITH_ACTIVATION, *_CLAMPS)
    ):
        return False
    producer = chain[0]
    wanted = clamp.limits(clamp.after(_range_of(graph, producer)))
    if producer.kind in _CLAMPS:
        first = clamp_of(graph, producer)
        kind = next((name for name, real in RANGES.items() if clamp.limits(real) == wanted), None)
        return bool(
            first and kind and fuse_into(graph, chain, operator, new_operator(kind, [first.x], producer.outputs))
        )
    name = next((name for name, real in _FUSED.items() if clamp.limits(real) == wanted), None)
    if name is None or producer.options["fused_activation_function"] not in _FUSED:
        return False
    return fuse_into(graph, chain, operator, changed(producer, fused_activation_function=name))
