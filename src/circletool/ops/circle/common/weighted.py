"""What convolutions and FULLY_CONNECTED share: which types go together, and the arithmetic that each pairing has."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from circletool.backends.numpy.calls import Finish
from circletool.backends.numpy.exactness import Integers
from circletool.backends.numpy.filters import Filter
from circletool.backends.numpy.hybrid import QUANTIZED_ROWS, quantize_rows
from circletool.backends.numpy.output_stage import FloatFinish
from circletool.backends.numpy.requantize import Requantization, requantize
from circletool.ir import Array, DType, Quantization, Shape, TensorType
from circletool.numerics.fixed_point import Rescale, Rounding
from circletool.ops import Kernel, Lazy, Op, Operand, Prepared, Weights
from circletool.ops.circle.common.fused import Activation, activation_range, clamp_in_place, float_range
from circletool.ops.circle.common.types import FLOATS, INDICES
from circletool.ops.circle.quantization import dequantize

BiasType: TypeAlias = Literal["FLOAT32", "INT32", "INT64"]
"""FLOAT32, the schema's default, means that the option is not set."""

_INTEGER_WEIGHTS = {
    DType.INT8: (DType.INT8, DType.INT4),
    DType.UINT8: (DType.UINT8, DType.UINT4),
    DType.INT16: (DType.INT8, DType.INT4, DType.INT16, DType.UINT8, DType.UINT4),
}
_BLOCKS = (DType.GGML_Q4_0, DType.GGML_Q4_1, DType.GGML_Q8_0, DType.GGML_Q8_1)


@dataclass(frozen=True)
class Hybrid:
    """How LiteRT quantizes a float input to meet integer weights."""

    groups: int
    """The input is this many runs of values, each with a scale of its own."""
    asymmetric: bool
    weights_first: bool = False
    """The sum is multiplied by the weights' scale and then by the input's, not by their product."""


@dataclass(frozen=True)
class WeightedSum:
    """Sums of an input times weights, plus a bias. `kernel` says which values meet; the methods say how they add up."""

    op: Op
    x: Operand
    weights: Weights
    bias: Weights | None
    shape: Shape
    activation: Activation
    kernel: Callable[[Filter, Finish], Kernel]
    channel_axis: int = 0
    """The axis of the weights that runs along the result's channels."""
    splittable: bool = True
    centred: bool = False
    """`kernel` subtracts the input's zero point itself."""

    def __post_init__(self) -> None:
        op, bias, channels = self.op, self.bias, self.shape[-1]
        if bias:
            op.require_dtype(bias, *(FLOATS if self.x.dtype.is_float else INDICES))
            op.require(bias.size == channels, f"bias {bias} does not match {channels} output channels")
        op.require(self.weights.size, f"weights {self.weights} are empty")

    @property
    def has_wide_sum(self) -> bool:
        return self.x.dtype is DType.INT16 and not (self.bias and self.bias.dtype is DType.INT32)

    def real(self, hybrid: Hybrid | None) -> Prepared:
        """For a float input. Integer weights that LiteRT does not run as `hybrid` are dequantized, as in ONE."""
        weights, result = self.weights, TensorType(self.x.dtype, self.shape)
        if weights.dtype in FLOATS or weights.dtype in _BLOCKS:
            return self._prepared(result, lambda: self._float_kernel(weights.value))
        self.op.require_type(
            weights.dtype.is_integer and weights.dtype.bits <= 16, f"weights {weights} do not suit {self.x}"
        )
        if weights.quantization and weights.quantization.details:
            self.op.support(hybrid and weights.rank == 2, "blockwise quantization outside FULLY_CONNECTED")
            dequantized = dequantize(self.op, weights)
            return self._prepared(result, lambda: self._blockwise_kernel(dequantized.kernel()(weights.value)))
        scales, zero_points = self.op.channel_quantization(weights, self.channel_axis)
        # Early tflite files keep symmetric int8 weights in uint8 tensors.
        disguised = weights.dtype is DType.UINT8 and self.op.host.format == "tflite"
        signed = weights.dtype in (DType.INT8, DType.INT4) or disguised
        if hybrid and signed and not zero_points.any() and self.x.dtype is DType.FLOAT32:
            return self._prepared(result, lambda: self._hybrid_kernel(hybrid, scales.astype(np.float32), result))
        return self._prepared(
            result, lambda: self._float_kernel(self._centred(zero_points) * self._by_channel(scales.astype(np.float32)))
        )

    def integer(self, rounding: Rounding, bias_type: BiasType = "FLOAT32", symmetric: bool = True) -> Prepared:
        """For a quantized input. If `symmetric`, the runtimes ignore the zero points of int8 and int4 weights."""
        op, x, weights = self.op, self.x, self.weights
        op.require_dtype(weights, *_INTEGER_WEIGHTS[x.dtype])
        op.require_type(
            x.dtype is DType.INT16 or not self.bias or self.bias.dtype is DType.INT32, f"{x} needs an int32 bias"
        )
        source = op.quantization(x)
        stated = weights.quantization
        if symmetric and weights.dtype in (DType.INT8, DType.INT4) and stated and stated.zero_points.any():
            op.notes.append(f"the zero points of weights {weights} are ignored, as in TFLite Micro")
            weights = replace(weights, quantization=Quantization(stated.scales, 0, stated.axis, stated.details))
        scales, zero_points = op.channel_quantization(weights, self.channel_axis)
        result = op.quantized_output(x.dtype, self.shape)
        target = op.quantization(result)
        wide = self.has_wide_sum and (self.bias is not None or bias_type != "INT32")
        rescale = Rescale(
            source.scale * scales / target.scale, Rounding.WIDE if wide and rounding is Rounding.DOUBLE else rounding
        )
        formula = Requantization(
            rescale, target.zero_point, *activation_range(result, self.activation), x.dtype.numpy, 64 if wide else 32
        )
        inputs = Integers.of(x.dtype, source.zero_point)

        def make() -> Kernel:
            packed = self._filter(self._centred(zero_points), inputs.centred if self.centred else inputs)
            assert packed.reach is not None
            return self.kernel(packed, requantize(formula, packed.bias, packed.reach, op.host.workspace))

        return self._prepared(result, make)

    def _prepared(self, result: TensorType, make: Callable[[], Kernel]) -> Prepared:
        return Prepared(result, Lazy(make), batchable=True)

    def _by_channel(self, vector: Array) -> Array:
        return vector.reshape([-1 if axis == self.channel_axis else 1 for axis in range(self.weights.rank)])

    def _centred(self, zero_points: Array) -> Array:
        values = self.weights.value.astype(np.float32)
        if zero_points.any():
            values -= self._by_channel(zero_points.astype(np.float32))
        return values

    def _filter(self, values: Array, inputs: Integers | None, biased: bool = True) -> Filter:
        bias = self.bias.value if self.bias and biased else None
        return Filter(values.swapaxes(0, self.channel_axis), bias, inputs, self.splittable)

    def _float_kernel(self, values: Array) -> Kernel:
        packed = self._filter(values, None)
        return self.kernel(
            packed, FloatFinish(packed.bias, self.x.dtype.numpy, *float_range(self.x.dtype, self.activation))
        )

    def _blockwise_kernel(self, values: Array) -> Kernel:
        """LiteRT quantizes each row asymmetrically here, whatever the option says."""
        multiply, depth = self._float_kernel(values), values.shape[1]
        return lambda x: multiply(np.multiply(*quantize_rows(x.reshape(-1, depth).astype(np.float32), asymmetric=True)))

    def _hybrid_kernel(self, hybrid: Hybrid, scales: Array, result: TensorType) -> Kernel:
        packed = self._filter(self.weights.value.view(np.int8), QUANTIZED_ROWS, biased=False)
        summed = self.kernel(packed, FloatFinish(packed.bias, np.dtype(np.float32)))
        bias = self.bias.value.reshape(-1).astype(np.float32) if self.bias else np.float32(0)
        clamp, shape = clamp_in_place(result, self.activation), self.shape
        if not result.size:
            return summed

        def run(x: Array) -> Array:
            quantized, steps = quantize_rows(x.reshape(hybrid.groups, -1), hybrid.asymmetric)
            sums, steps = summed(quantized.reshape(x.shape)).reshape(hybrid.groups, -1, scales.size), steps[..., None]
            products = sums * scales * steps if hybrid.weights_first else sums * (steps * scales)
            return clamp((products + bias).reshape(shape))

        return run
