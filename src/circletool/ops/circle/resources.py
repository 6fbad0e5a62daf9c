"""Resource variables: values that subgraphs and runs share through a handle.

An entry of `host.resources` is replaced, never changed, so a shallow copy of it is a snapshot.
"""

from collections.abc import Hashable
from math import prod

import numpy as np

from circletool.errors import InvalidModelError
from circletool.ir import Array, DType, Shape, TensorType
from circletool.ops import CIRCLE, Op, Operand, Prepared
from circletool.ops.circle.common.data_movement import require_one_element
from circletool.ops.circle.common.types import ANY


def new_handle(op: Op, name: Hashable, shape: Shape) -> Prepared:
    """Gives the same number for the same `name`, in any subgraph."""
    host, declared = op.host, op.output().shape
    if declared in ((), (1,)):
        shape = declared or ()

    def run() -> Array:
        return np.full(shape, host.resources.setdefault(name, len(host.resources)), DType.RESOURCE.numpy)

    return Prepared(TensorType(DType.RESOURCE, shape), run, pure=False)


def require_handle(op: Op, handle: Operand) -> None:
    # Files older than the resource type number their variables with int32 constants.
    op.require_dtype(handle, DType.RESOURCE, DType.INT32)
    require_one_element(op, handle)


@CIRCLE.operator("VAR_HANDLE", [DType.RESOURCE])
def var_handle(op: Op, *, shared_name: str = "", container: str = "") -> Prepared:
    """The handle of the resource variable with this name."""
    return new_handle(op, ("variable named", container, shared_name), ())


@CIRCLE.operator("ASSIGN_VARIABLE", ANY, main="value", results="none")
def assign_variable(op: Op, handle: Operand, value: Operand) -> Prepared:
    """Store a value in a resource variable."""
    require_handle(op, handle)
    host = op.host

    def run(number: Array, data: Array) -> tuple[()]:
        host.resources["variable", number.item()] = np.array(data)
        return ()

    return Prepared((), run, pure=False)


@CIRCLE.operator("READ_VARIABLE", (*ANY, DType.RESOURCE), keeps_type=False)
def read_variable(op: Op, handle: Operand) -> Prepared:
    """The value of a resource variable, which is zero until one is assigned. Give the result's dtype and shape."""
    require_handle(op, handle)
    host, declared = op.host, op.output()
    op.require_type(declared.shape is not None, "the result's shape cannot be inferred; give its shape")
    shape = tuple(1 if size < 0 else size for size in declared.shape or ())
    result = TensorType(op.output_dtype(), shape, declared.quantization)
    op.support(result.dtype in ANY, f"a variable of type {result.dtype}")
    # A converter that knows nothing of the shape writes rank 0.
    dynamic = not shape or shape != declared.shape or bool(op.operator and op.operator.outputs[0].dynamic_axes)

    def run(number: Array) -> Array:
        stored: Array | None = host.resources.get(("variable", number.item()))
        if stored is None:
            return unassigned_value(result)
        if stored.dtype != result.dtype.numpy or not (dynamic or stored.size == prod(shape)):
            held = TensorType(DType.of(stored.dtype), stored.shape)
            raise InvalidModelError(f"the variable holds {held}, but is read as {result}")
        return stored if dynamic else stored.reshape(shape)

    return Prepared(result, run, dynamic=dynamic, pure=False)


def unassigned_value(result: TensorType) -> Array:
    """What a resource variable holds before its first assignment: real zeros."""
    if result.dtype is DType.STRING:
        return np.full(result.shape, b"", object)
    zero_point = result.quantization.zero_point if result.quantization and result.dtype.is_integer else 0
    return np.full(result.shape, np.int64(zero_point)).astype(result.dtype.numpy)
