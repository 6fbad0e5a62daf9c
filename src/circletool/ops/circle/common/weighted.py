"""What convolutions and FULLY_CONNECTED share: which types go together, and the arithmetic of each combination."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from circletool.ir import Array, DType, Quantization, Shape, TensorType
from circletool.ops import Op, Operand, Prepared, Weights
from circletool.ops.circle.common.fused import Activation, activation_clamp, real_range, requantization
from circletool.ops.circle.common.types import FLOATS, GGML, INDICES
from circletool.ops.circle.quantization import dequantize
from circletool.primitives import Clamp, Filter, Hybrid, OutputStage, Weighted

BiasType: TypeAlias = Literal["FLOAT32", "INT32", "INT64"]
"""FLOAT32, the schema's default, means that the option is not set."""

_INTEGER_WEIGHTS = {
    DType.INT8: (DType.INT8, DType.INT4),
    DType.UINT8: (DType.UINT8, DType.UINT4),
    DType.INT16: (DType.INT8, DType.INT4, DType.INT16, DType.UINT8, DType.UINT4),
}
_NO_ZERO_POINT = np.zeros(1, np.int64)


@dataclass(frozen=True)
class Layer:
    """An operator with weights and a bias. `primitive` has its geometry; the methods choose its arithmetic."""

    op: Op
    x: Operand
    weights: Weights
    bias: Weights | None
    shape: Shape
    activation: Activation
    primitive: Callable[[TensorType, TensorType, Filter, int, OutputStage], Weighted]
    channel_axis: int = 0
    """The axis of the weights that runs along the result's channels. A `Filter` has it swapped with the first."""

    def __post_init__(self) -> None:
        op, bias, channels = self.op, self.bias, self.shape[-1]
        if bias:
            op.require_dtype(bias, *(FLOATS if self.x.dtype.is_float else INDICES))
            op.require(bias.size == channels, f"bias {bias} does not match {channels} output channels")
        op.require(self.weights.size, f"weights {self.weights} are empty")

    def real(self, hybrid: Hybrid | None) -> Prepared:
        """For a float input. Integer weights that LiteRT does not run as `hybrid` are dequantized, as in ONE."""
        op, weights, result = self.op, self.weights, TensorType(self.x.dtype, self.shape)
        clamp = activation_clamp(result, self.activation)
        if weights.dtype in FLOATS or weights.dtype in GGML:
            return self._prepared(result, self._filter(weights.dtype, lambda: weights.value), clamp)
        op.require_type(
            weights.dtype.is_integer and weights.dtype.bits <= 16, f"weights {weights} do not suit {self.x}"
        )
        if weights.quantization and weights.quantization.details:
            op.support(hybrid and weights.rank == 2, "blockwise quantization outside FULLY_CONNECTED")
            blocks = dequantize(op, weights)
            # Without a block_shape, LiteRT quantizes each row asymmetrically, whatever the option says.
            has_shape = weights.quantization.details.fields.get("block_shape")
            stage = Hybrid(
                self.x.size // weights.shape[1], not has_shape or bool(hybrid and hybrid.asymmetric), clamp=clamp
            )
            return self._prepared(result, self._filter(DType.FLOAT32, lambda: blocks.kernel()(weights.value)), stage)
        scales, zero_points = (v.astype(np.float32) for v in op.channel_quantization(weights, self.channel_axis))
        # Early tflite files keep symmetric int8 weights in uint8 tensors.
        disguised = weights.dtype is DType.UINT8 and op.host.format == "tflite"
        signed = weights.dtype in (DType.INT8, DType.INT4) or disguised
        if hybrid and signed and not zero_points.any() and self.x.dtype is DType.FLOAT32:
            stage = replace(hybrid, weight_scales=scales, clamp=Clamp(*real_range(self.activation)))
            return self._prepared(result, self._filter(DType.INT8, lambda: weights.value.view(np.int8)), stage)
        along = [-1 if axis == self.channel_axis else 1 for axis in range(weights.rank)]

        def dequantized() -> Array:
            return np.asarray((weights.value - zero_points.reshape(along)) * scales.reshape(along))

        return self._prepared(result, self._filter(DType.FLOAT32, dequantized), clamp)

    def integer(self, bias_type: BiasType = "FLOAT32", symmetric: bool = True) -> Prepared:
        """For a quantized input. If `symmetric`, the runtimes ignore the zero points of int8 and int4 weights."""
        op, x, weights, bias = self.op, self.x, self.weights, self.bias
        op.require_dtype(weights, *_INTEGER_WEIGHTS[x.dtype])
        op.require_type(x.dtype is DType.INT16 or not bias or bias.dtype is DType.INT32, f"{x} needs an int32 bias")
        source, stated = op.quantization(x), weights.quantization
        if symmetric and weights.dtype in (DType.INT8, DType.INT4) and stated and stated.zero_points.any():
            op.notes.append(f"the zero points of weights {weights} are ignored, as in TFLite Micro")
            weights = replace(weights, quantization=Quantization(stated.scales, 0, stated.axis, stated.details))
        scales, zero_points = op.channel_quantization(weights, self.channel_axis)
        result = op.quantized_output(x.dtype, self.shape)
        wide = x.dtype is DType.INT16 and (bias.dtype is not DType.INT32 if bias else bias_type != "INT32")
        per_channel = bool(stated and stated.per_channel)
        rescale = op.rescale(source.scale * scales, op.quantization(result).scale, wide=wide, per_channel=per_channel)
        stage = requantization(result, rescale, self.activation, 64 if wide else 32)
        weights_filter = self._filter(weights.dtype, lambda: weights.value, zero_points)
        return self._prepared(result, weights_filter, stage, source.zero_point)

    def _filter(self, dtype: DType, read: Callable[[], Array], zero_points: Array = _NO_ZERO_POINT) -> Filter:
        axis, bias, shape = self.channel_axis, self.bias, list(self.weights.shape)
        shape[0], shape[axis] = shape[axis], shape[0]
        read_bias = (lambda: bias.value) if bias else None
        return Filter(dtype, tuple(shape), lambda: read().swapaxes(0, axis), zero_points, read_bias)

    def _prepared(self, result: TensorType, weights: Filter, stage: OutputStage, zero_point: int = 0) -> Prepared:
        return Prepared.of(self.primitive(self.x.type, result, weights, zero_point, stage))
