"""One operator with given inputs, to be run as it is or with one thing changed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from circletool.analysis.compare.references import real_values
from circletool.formats.tensors.conversion import is_quantized
from circletool.inference.standalone import primitive_of
from circletool.ir import Array, DType, Graph, Network, Operator, Quantization, Tensor
from circletool.numerics.runtimes import Numerics
from circletool.ops import operator_set
from circletool.ops.circle.common.fused import activation_clamp
from circletool.ops.definition import Role
from circletool.primitives import Clamp, Hybrid, Primitive, Requantization
from circletool.runtime.interpreter import Interpreter


@dataclass(frozen=True)
class Trial:
    """The operator's inputs are all constants or variables. `position` says which of its outputs is asked for."""

    network: Network
    operator: Operator
    position: int
    numerics: Numerics

    @classmethod
    def of(
        cls, network: Network, operator: Operator, output: Tensor, values: Mapping[Tensor, Array], numerics: Numerics
    ) -> "Trial":
        inputs = [holding(x, values[x]) if x is not None and x in values else x for x in operator.inputs]
        return cls(network, replace(operator, inputs=inputs), operator.outputs.index(output), numerics)

    @property
    def output(self) -> Tensor:
        return self.operator.outputs[self.position]

    @property
    def zero_point(self) -> int:
        return zero_point_of(self.output)

    def input(self, role: Role) -> Tensor:
        tensor = operator_set(self.network.format).input(self.operator, role)
        assert tensor
        return tensor

    def input_title(self, position: int) -> str:
        weights = operator_set(self.network.format).input(self.operator, "weights")
        return f"input {position}{' (the weights)' * (self.operator.inputs[position] is weights)}"

    @cached_property
    def primitive(self) -> Primitive | None:
        definition = operator_set(self.network.format).definitions.get(self.operator.kind)
        return primitive_of(self.operator, definition, self.network.format, self.numerics)

    @property
    def activation(self) -> Any:
        return self.operator.options.get("fused_activation_function", "NONE")

    @cached_property
    def clamp(self) -> tuple[float, float]:
        """The least and the greatest result that the activation lets through, as quantized values for integers."""
        stage = getattr(self.primitive, "output_stage", None) or getattr(self.primitive, "clamp", None)
        stage = stage.clamp if isinstance(stage, Hybrid) else stage
        if not isinstance(stage, Clamp | Requantization):
            stage = activation_clamp(self.output.type, self.activation)
        least, most = self.output.dtype.bounds if self.output.dtype.is_integer else (-np.inf, np.inf)
        return max(stage.low, least), min(stage.high, most)

    @cached_property
    def result(self) -> Array:
        graph = Graph(operators=[self.operator], outputs=[self.output])
        graph.tensors = list(dict.fromkeys(graph.used_tensors()))
        network = Network(self.network.format, [graph, *self.network.graphs[1:]])
        return Interpreter(network, self.numerics).run()[0]

    def with_inputs(self, changes: Mapping[int, Tensor | None]) -> "Trial":
        inputs = [changes.get(position, tensor) for position, tensor in enumerate(self.operator.inputs)]
        return replace(self, operator=replace(self.operator, inputs=inputs))

    def with_output(self, **changes: Any) -> "Trial":
        outputs = [replace(tensor, **changes) for tensor in self.operator.outputs]
        return replace(self, operator=replace(self.operator, outputs=outputs))

    def without_activation(self) -> "Trial":
        options = {name: value for name, value in self.operator.options.items() if name != "fused_activation_function"}
        return replace(self, operator=replace(self.operator, options=options))

    def in_float(self, changed: Mapping[int, Array] | None = None) -> Array:
        """A quantized result before rounding, zero point and activation. `changed` replaces inputs' values."""
        reals = {
            position: Tensor.constant(x.name, real_values((changed or {}).get(position, x.values()), x), DType.FLOAT32)
            for position, x in enumerate(self.operator.inputs)
            if x and is_quantized(x)
        }
        trial = self.without_activation().with_inputs(reals)
        assert self.output.quantization
        if self.operator.kind == "QUANTIZE":
            real = trial.operator.present_inputs[0].values()
        else:
            real = trial.with_output(dtype=DType.FLOAT32, quantization=None).result
        return np.asarray(real / self.output.quantization.scales[0])

    def quantized(self, rescaled: Array) -> Array:
        """The end of the output stage: add the zero point to whole numbers, and clamp."""
        return np.asarray(np.clip(np.nan_to_num(rescaled) + self.zero_point, *self.clamp), self.output.dtype.numpy)

    def wrapped(self, rescaled: Array) -> Array:
        """Like `quantized`, if the activation still clamps but the type's own bounds do not."""
        (low, high), (least, most) = self.clamp, self.output.dtype.bounds
        clamps_below = low > least or self.activation != "NONE"
        values = np.clip(rescaled + self.zero_point, low if clamps_below else -(2**62), high if high < most else 2**62)
        return np.asarray(values).astype(np.int64).astype(self.output.dtype.numpy)


def holding(tensor: Tensor, values: Array) -> Tensor:
    return Tensor.constant(tensor.name, np.asarray(values), tensor.dtype, tensor.quantization)


def zero_point_of(tensor: Tensor) -> int:
    return tensor.quantization.zero_point if tensor.quantization and tensor.dtype.is_integer else 0


def with_zero_point(tensor: Tensor, zero_point: int) -> Quantization:
    assert tensor.quantization
    return Quantization(tensor.quantization.scales, zero_point, tensor.quantization.axis)
