"""Takes the mean error of rounded weights out of the bias (Nagel and others, 2019).

After a ReLU the inputs are mostly positive, so the rounding errors of a channel's weights do not average out. They
shift the whole channel. The layer is linear, so the mean shift is what those errors make of the mean input.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from circletool.ir import Array, DType, Graph, Network, Operator, Quantization, Tensor
from circletool.ops import CIRCLE
from circletool.runtime.interpreter import Interpreter
from circletool.transforms.quantize.calibration import Calibration


@dataclass
class BiasCorrection:
    calibration: Calibration
    _shifts: dict[tuple[Operator, DType, Quantization | None], Array] = field(default_factory=dict)

    def corrected(self, operator: Operator, bias: Array, rounded: Tensor) -> Array:
        """The real bias of a float operator, for use with the `rounded` weights."""
        if (key := (operator, rounded.dtype, rounded.quantization)) not in self._shifts:
            self._shifts[key] = self._shift(operator, rounded)
        return np.asarray(bias - self._shifts[key], np.float32)

    def _shift(self, operator: Operator, rounded: Tensor) -> Array:
        x, weights, bias = (CIRCLE.input(operator, role) for role in ("data", "weights", "bias"))
        if not (x and x in self.calibration.means and weights and weights.dtype.is_float and rounded.quantization):
            return np.zeros((), np.float32)
        errors = rounded.quantization.dequantize(rounded.values()) - weights.values()
        values = {**self.calibration.example, x: self.calibration.means[x], weights: errors}
        inputs = [None if not t or t is bias else Tensor.constant(t.name, values[t]) for t in operator.inputs]
        y = Tensor("", DType.FLOAT32, values[operator.outputs[0]].shape)
        options = {name: value for name, value in operator.options.items() if name != "fused_activation_function"}
        alone = replace(operator, inputs=inputs, outputs=[y], options=options)
        graph = Graph("", [*alone.present_inputs, y], [alone], [], [y])
        (shifts,) = Interpreter(Network("circle", [graph])).run()
        mean = shifts.reshape(-1, shifts.shape[-1]).sum(0) / max(shifts[..., 0].size, 1)
        return np.where(np.isfinite(mean), mean, 0)
