"""Pools, reductions and softmax."""

from dataclasses import asdict

import numpy as np

from circletool.backends.c.calls import Call, Fields, Number, kernel, support
from circletool.backends.c.stages import bounds, one_rescale, output_stage
from circletool.backends.c.walks import joint_walks, strides_of, walk
from circletool.ir import DType, TensorType
from circletool.primitives import AveragePool, Clamp, MaxPool, Reduce, Softmax, Softmax8, Softmax16
from circletool.primitives.windows import element_counts

_FOLDS = {"sum": "ADD", "mean": "ADD", "product": "MULTIPLY", "max": "KEEP_LARGER", "min": "KEEP_SMALLER"}


def pool(primitive: MaxPool | AveragePool) -> list[Call]:
    x, counts, is_maximum = primitive.x, element_counts(primitive.window), isinstance(primitive, MaxPool)
    support(len(primitive.window) == 2 and counts.all(), "this window")
    rows, columns = map(asdict, primitive.window)
    initial = primitive.initial if isinstance(primitive, MaxPool) else 0
    parameters: Fields = {
        "batches": x.shape[0],
        "channels": x.shape[-1],
        "rows": rows,
        "columns": columns,
        "initial": np.float32(initial) if x.dtype.is_float else int(initial),
        **bounds(primitive.clamp, x.dtype),
    }
    total = _sum_type(x.dtype, int(counts.max()))
    return [Call(kernel("pool", ELEMENT=x.dtype, SUM=total, MAXIMUM=is_maximum, ROUNDS=x.dtype.is_integer), parameters)]


def reduce(primitive: Reduce) -> list[Call]:
    x, result, operation, count = primitive.x, primitive.result, primitive.operation, primitive.count
    support(operation in _FOLDS and x.dtype.bits <= 32 and count, f"the type {x.dtype}" if count else "an empty input")
    support(operation != "product" or x.dtype.is_float, f"the type {x.dtype}")
    strides, axes = strides_of(x.shape), sorted(primitive.axes)
    kept = [axis for axis in range(x.rank) if axis not in axes]
    stage, stage_fields = output_stage(primitive.output_stage or Clamp(), result.dtype)
    initial: Number = int(operation == "product") - count * primitive.input_zero_point
    if operation in ("max", "min"):
        # The runtimes start a search among floats at the largest finite one.
        extremes = (np.finfo(np.float32).min, np.finfo(np.float32).max) if x.dtype.is_float else x.dtype.bounds
        initial = extremes[operation == "min"]
    parameters: Fields = {
        "results": result.size,
        "kept": walk([x.shape[axis] for axis in kept], [strides[axis] for axis in kept]),
        **joint_walks([x.shape[axis] for axis in axes], reduced=([strides[axis] for axis in axes], 0)),
        "initial": initial,
        "divisor": count,
        "stage": stage_fields,
    }
    loop = kernel(
        "reduce",
        INPUT=x.dtype,
        OUTPUT=result.dtype,
        SUM=_sum_type(x.dtype, count),
        OPERATION=_FOLDS[operation],
        DIVIDES=operation == "mean" and not primitive.output_stage,
        STAGE=stage,
    )
    return [Call(loop, parameters)]


def softmax(primitive: Softmax) -> list[Call]:
    return [Call(kernel("softmax_float"), {**_rows(primitive.x), "beta": np.float32(primitive.beta)}, lead=0)]


def softmax8(primitive: Softmax8) -> list[Call]:
    x, dtype, (_, exps) = primitive.x, primitive.result.dtype, primitive.exp_table()
    farthest = int(np.flatnonzero(exps != exps[-1]).max(initial=-1)) + 1
    table: Fields = {"exps": exps[: farthest + 1].astype(np.int32), "farthest": farthest}
    parameters: Fields = {**_rows(x), **table, **bounds(Clamp(), dtype)}
    return [Call(kernel("softmax_8bit", INPUT=x.dtype, OUTPUT=dtype), parameters, lead=0 if dtype.bits == 8 else None)]


def softmax16(primitive: Softmax16) -> list[Call]:
    rounding, rescale = one_rescale(primitive.input_rescale)
    tables: Fields = {
        "exps": primitive.exp_table().astype(np.int16),
        "reciprocals": primitive.reciprocal_table().astype(np.int16),
    }
    parameters: Fields = {**_rows(primitive.x), "input_rescale": rescale, **tables}
    return [Call(kernel("softmax_16bit", RESCALE=rounding), parameters, lead=0)]


def _rows(x: TensorType) -> Fields:
    return {"rows": x.size // x.shape[-1], "length": x.shape[-1]}


def _sum_type(dtype: DType, count: int) -> DType:
    return dtype if dtype.is_float else DType.INT32 if count << dtype.bits < 2**30 else DType.INT64
