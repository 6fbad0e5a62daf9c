"""The public builder classes."""

from collections.abc import Sequence
from typing import Any, Unpack

from circletool.builder.assembly import ResultTypeAndShape
from circletool.builder.circle_methods import CircleMethods
from circletool.builder.constants import Value, as_tensor
from circletool.builder.gather_nd import BatchedGather, check_gather_nd
from circletool.builder.tosa_methods import TosaMethods
from circletool.errors import InputError, located
from circletool.ir import Format, Tensor


class Builder(CircleMethods):
    """Builds a circle or tflite model. Each method adds the operator that it names, and checks it at once.

    `Builder("tosa")` gives a `TosaBuilder`.
    """

    def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
        return TosaBuilder() if "tosa" in (*arguments[:1], keywords.get("format")) else super().__new__(cls)

    def __init__(self, format: Format = "circle") -> None:
        super().__init__(format)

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
        **result: Unpack[ResultTypeAndShape],
    ) -> Tensor:
        """Gather the slices of `x` at the index tuples in the last axis of `indices`, as OpenVINO's GatherND does.

        The first `batch_dims` axes of both operands are batch dimensions, and each batch is indexed on its own.
        `flatten_batch` merges them in the output, as opset 5 does. `wrap_negative` counts negative indices backwards.
        With the defaults this is one GATHER_ND; otherwise standard operators come before and after it.
        """
        if not (batch_dims or wrap_negative):
            return super().gather_nd(x, indices, **result)
        with located("gather_nd"), self._all_or_nothing():
            if result:
                raise InputError(f"{' and '.join(result)} cannot be given with batch_dims or wrap_negative")
            data, places = as_tensor(x), as_tensor(indices)
            check_gather_nd(data, places, batch_dims)
            return BatchedGather(self, data, places, batch_dims).add(flatten_batch, wrap_negative)


class TosaBuilder(TosaMethods):
    """Builds a TOSA model. Each method adds the operator that it names, and checks it at once."""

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
