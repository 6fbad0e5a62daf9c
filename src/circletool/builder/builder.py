"""The public builder classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, Self, Unpack, overload

from circletool.builder.assembly import ResultKeywords, result_names
from circletool.builder.circle_methods import Activation, CircleMethods
from circletool.builder.constants import Value, Values, as_tensor
from circletool.builder.gather_nd import BatchedGather, check_gather_nd
from circletool.builder.lstm import GATES, gate_biases, per_gate
from circletool.builder.tosa_methods import TosaMethods
from circletool.errors import InputError, located
from circletool.ir import Format, Tensor


class Builder(CircleMethods):
    """Builds a circle or tflite model. Each method adds the operator that it names, and checks it at once.

        b = Builder("tflite")
        x = b.input("x", (1, 4))
        model = b.build(b.relu(2 * x[:, 1:] + 1, name="y"))

    A `Value` is a tensor, or the numbers of a constant. An operator's `**result` keywords describe its result or, as
    lists, each of its results: `name`, `dtype`, `quantization`, and `shape` where that cannot be inferred.

    `Builder("tosa")` gives a `TosaBuilder`.
    """

    @overload
    def __new__(cls, format: Literal["tosa"]) -> TosaBuilder: ...  # type: ignore[misc]
    @overload
    def __new__(cls, format: Literal["circle", "tflite"] = "circle") -> Self: ...
    @overload
    def __new__(cls, format: Format) -> Any: ...
    def __new__(cls, format: Format = "circle", *_: Any, **__: Any) -> Any:
        return TosaBuilder() if format == "tosa" else super().__new__(cls)

    def signature(
        self,
        name: str = "serving_default",
        *,
        subgraph: int = 0,
        inputs: Sequence[str] | None = None,
        outputs: Sequence[str] | None = None,
    ) -> None:
        """Add a signature. `inputs` and `outputs` name the graph's in order, and default to the tensors' names."""
        if name in self._signatures or any(name == signature.name for signature in self._model.signatures):
            raise InputError(f"there is already a signature {name!r}")
        if not isinstance(subgraph, int) or self._model.graph(subgraph) is None:
            raise InputError(f"signature {name!r}: there is no subgraph {subgraph!r}")
        self._signatures[name] = subgraph, inputs, outputs

    def gather_nd(
        self,
        x: Value,
        indices: Value,
        *,
        batch_dims: int = 0,
        flatten_batch: bool = False,
        wrap_negative: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Gather the slices of `x` at the index tuples in the last axis of `indices`, as OpenVINO's GatherND does.

        The first `batch_dims` axes of both operands are batch dimensions, and each batch is indexed on its own.
        `flatten_batch` merges them in the output, as opset 5 does. `wrap_negative` counts negative indices backwards.
        With the defaults this is one GATHER_ND; otherwise standard operators come before and after it.
        """
        if not (batch_dims or wrap_negative):
            return super().gather_nd(x, indices, **result)
        with located("gather_nd"), self._all_or_nothing():
            (name,) = result_names(result.pop("name", None), 1)
            if result:
                raise InputError(f"{' and '.join(result)} cannot be given with batch_dims or wrap_negative")
            data, tuples = as_tensor(x), as_tensor(indices)
            check_gather_nd(data, tuples, batch_dims)
            gathered = BatchedGather(self, data, tuples, batch_dims).add(flatten_batch, wrap_negative)
        gathered.name = name or gathered.name
        self._names.add(gathered.name)
        return gathered

    def lstm_layer(
        self,
        x: Value,
        input_weights: Values,
        recurrent_weights: Values,
        bias: Values | None = None,
        *,
        hidden_state: Tensor | None = None,
        cell_state: Tensor | None = None,
        fused_activation_function: Activation = "TANH",
        cell_clip: float = 0.0,
        time_major: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """A UNIDIRECTIONAL_SEQUENCE_LSTM over `x`, which is [batch, time, features], from its weights alone.

        They have the shapes [4 * units, features], [4 * units, units] and [4 * units], with the gates in the order
        input, forget, cell, output: PyTorch's, or the transpose of Keras's. Each may also be a list of four.
        The states are new variables unless they are given, as they must be for a quantized `x`.
        """
        with located("lstm_layer"), self._all_or_nothing():
            data = as_tensor(x)
            if len(data.shape) != 3:
                raise InputError(f"x must have rank 3, got {data.type}")
            weights = [
                *per_gate(input_weights, "input_weights", 2),
                *per_gate(recurrent_weights, "recurrent_weights", 2),
            ]
            units = next(iter(as_tensor(weights[0]).shape), 1)
            biases = gate_biases(bias, units, data.dtype)
            if not (hidden_state and cell_state) and (data.dtype.is_integer or int(time_major) in data.dynamic_axes):
                raise InputError("x is quantized or has a dynamic batch size, so give hidden_state and cell_state")
            states = [
                state or self.variable(self._fresh_name(stem), (data.shape[time_major], units))
                for stem, state in (("hidden_state", hidden_state), ("cell_state", cell_state))
            ]
            peepholes, projection, norms = [None] * 3, [None] * 2, [None] * GATES
            return self._one(
                "UNIDIRECTIONAL_SEQUENCE_LSTM",
                *(data, *weights, *peepholes, *biases, *projection, *states, *norms),
                fused_activation_function=fused_activation_function,
                cell_clip=cell_clip,
                time_major=time_major,
                **result,
            )


class TosaBuilder(TosaMethods):
    """Builds a TOSA model. Each method adds the operator that it names, and checks it at once.

    A `Value` and the `**result` keywords are as in `Builder`.
    """

    def __init__(self) -> None:
        super().__init__("tosa")

    def assign(self, variable: Tensor, value: Value) -> None:
        """Store a value in a variable. Operators added from here on read the new value."""
        with located("assign"), self._all_or_nothing():
            if not (isinstance(variable, Tensor) and variable.is_variable):
                raise InputError("the first argument must come from variable()")
            self.identity(value, dtype=variable.dtype, shape=variable.shape)
        graph = self._scope.graph
        del graph.tensors[-1]
        graph.operators[-1].outputs = [self._add(variable)]
