"""Tables that are filled once and then looked up, such as vocabularies."""

from typing import Any, NamedTuple

import numpy as np

from circletool.errors import InvalidModelError
from circletool.ir import Array, DType, TensorType
from circletool.ops import CIRCLE, Op, Operand, Prepared
from circletool.ops.circle.resources import new_handle, require_handle

_KEYS = (DType.STRING, DType.INT64, DType.INT32)
_VALUES = (*_KEYS, DType.FLOAT32)


class _Table(NamedTuple):
    types: tuple[DType, DType]
    entries: dict[Any, Any]


@CIRCLE.operator("HASHTABLE", [DType.RESOURCE])
def hashtable(op: Op, *, table_id: int = 0, key_dtype: str = "STRING", value_dtype: str = "INT64") -> Prepared:
    """The handle of the table with this number."""
    return new_handle(op, ("table numbered", table_id), (1,))


@CIRCLE.operator("HASHTABLE_IMPORT", _KEYS, main="keys", results="none")
def hashtable_import(op: Op, handle: Operand, keys: Operand, values: Operand) -> Prepared:
    """Fill a table, unless it is filled already. Of equal keys, the first counts."""
    require_handle(op, handle)
    op.require_dtype(values, *_VALUES)
    op.require_shape(values, keys.shape)
    host = op.host

    def run(number: Array, key_data: Array, value_data: Array) -> tuple[()]:
        if (name := ("table", number.item())) not in host.resources:
            pairs = zip(key_data.ravel()[::-1].tolist(), value_data.ravel()[::-1].tolist(), strict=True)
            host.resources[name] = _Table((keys.dtype, values.dtype), dict(pairs))
        return ()

    return Prepared((), run, pure=False)


@CIRCLE.operator("HASHTABLE_FIND", _KEYS, main="keys", keeps_type=False)
def hashtable_find(op: Op, handle: Operand, keys: Operand, default: Operand) -> Prepared:
    """The table's value for each key, or `default` where it has none."""
    require_handle(op, handle)
    op.require_dtype(default, *_VALUES)
    op.require(default.size, f"default must have an element, got {default}")
    host = op.host

    def run(number: Array, key_data: Array, default_data: Array) -> Array:
        table: _Table | None = host.resources.get(("table", number.item()))
        if table is None:
            raise InvalidModelError("the table is used before HASHTABLE_IMPORT has filled it")
        if table.types != (keys.dtype, default.dtype):
            raise InvalidModelError(f"the table maps {' to '.join(table.types)}, not {keys.dtype} to {default.dtype}")
        missing = default_data.item(0)
        found = [table.entries.get(key, missing) for key in key_data.ravel().tolist()]
        return np.array(found, default.dtype.numpy).reshape(keys.shape)

    return Prepared(TensorType(default.dtype, keys.shape), run, pure=False)


@CIRCLE.operator("HASHTABLE_SIZE", [DType.RESOURCE], keeps_type=False)
def hashtable_size(op: Op, handle: Operand) -> Prepared:
    """How many keys the table has."""
    require_handle(op, handle)
    host = op.host

    def run(number: Array) -> Array:
        table: _Table | None = host.resources.get(("table", number.item()))
        return np.array([len(table.entries) if table else 0], np.int64)

    return Prepared(TensorType(DType.INT64, (1,)), run, pure=False)
