"""TOSA's names for element types, and single values as its attributes store them."""

from typing import Any

import numpy as np

from circletool.errors import InvalidModelError
from circletool.ir import Array, DType, storage

_SAME_NAME = "BOOL INT4 INT8 INT16 INT32 INT48 INT64 UINT8 UINT16 MXINT8 SHAPE"
DTYPES = {name: DType[name] for name in _SAME_NAME.split()} | {
    "FP32": DType.FLOAT32,
    "FP16": DType.FLOAT16,
    "BF16": DType.BFLOAT16,
    "FP8E4M3": DType.FLOAT8_E4M3FN,
    "FP8E5M2": DType.FLOAT8_E5M2,
}
SIGNED = {DType.UINT8: DType.INT8, DType.UINT16: DType.INT16}
"""The signed types in which 1.0 stores 0.80's unsigned types."""
TYPE_NAMES = {dtype: name for name, dtype in DTYPES.items() if dtype not in SIGNED}
CLAMP_BOUNDS = ("min_val", "max_val")
"""These attributes are bytes in the file, and numbers in the IR."""


def usual_accumulator(kind: str, dtype: DType) -> str:
    """The `acc_type` of an operator that names none."""
    if dtype.is_float and dtype.bits == 8:
        return "FP16"
    return "FP32" if dtype.is_float else "INT48" if dtype is DType.INT16 and kind != "AVG_POOL2D" else "INT32"


def typed(values: Any, dtype: DType, what: str) -> Array:
    """Numbers as an array of `dtype`; integers must fit it."""
    array = np.asarray(values)
    if dtype.is_integer and array.size:
        low, high = dtype.bounds
        if not low <= array.min() <= array.max() <= high or (array % 1).any():
            raise InvalidModelError(f"{what} {array.tolist()!s:.60} does not fit {dtype}")
    with np.errstate(all="ignore"):
        return array.astype(dtype.numpy)


def read_number(data: bytes, dtype: DType) -> Any:
    """The one value in `data`, or `data` itself if it holds none that we can read."""
    size = storage.stored_size(dtype, ())
    if size is None or len(data) < size:
        return data
    return storage.unpack(np.frombuffer(data, np.uint8), dtype, ()).item()


def write_number(number: Any, dtype: DType, what: str) -> bytes:
    if isinstance(number, bytes):
        return number
    return storage.pack(typed(number, dtype, what), dtype).tobytes().ljust(8, b"\0")
