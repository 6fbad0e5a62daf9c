"""SVDF and LSTM."""

import numpy as np

from circletool.backends.c.calls import Call, Fields, InnerKernel, kernel
from circletool.backends.c.products import dense
from circletool.backends.c.stages import bounds, one_rescale, output_stage
from circletool.ir import DType
from circletool.numerics.tables import sigmoid_samples
from circletool.primitives import FloatCell, Lstm, Svdf, TabulatedCell


def svdf(primitive: Svdf) -> list[Call]:
    x, state = primitive.x, primitive.state
    features, (feature_fields,) = dense([primitive.features], state.dtype)
    time, (time_fields,) = dense([primitive.time], x.dtype)
    parameters: Fields = {
        "batches": x.shape[0],
        "units": primitive.time.filter.channels,
        "filters": primitive.features.filter.channels,
        "memory": primitive.memory,
        "features": feature_fields,
        "state_zero_point": primitive.time.input_zero_point,
        "time": time_fields,
    }
    return [Call(kernel("svdf", ELEMENT=x.dtype, STATE=state.dtype, FEATURES=features, TIME=time), parameters, (0, 1))]


def lstm(primitive: Lstm) -> list[Call]:
    dtype, steps, batch = primitive.x.dtype, primitive.steps, primitive.batch
    products, gates = dense([*primitive.from_input, *primitive.from_hidden], dtype if dtype.is_float else DType.INT32)
    update, update_fields = _cell(primitive)
    parameters: Fields = {
        "steps": steps,
        "batches": batch,
        "cells": primitive.result.shape[-1],
        "time_stride": batch if primitive.time_major else 1,
        "batch_stride": 1 if primitive.time_major else steps,
        "from_input": gates[:4],
        "from_hidden": gates[4:],
        "update": update_fields,
    }
    gate = dtype if dtype.is_float else DType.INT64
    loop = kernel("lstm", ELEMENT=dtype, CELL=primitive.cell.dtype, GATE=gate, DENSE=products, UPDATE=update)
    return [Call(loop, parameters, (0, 1, 2))]


def _cell(primitive: Lstm) -> InnerKernel:
    cell, clamp = primitive.update, bounds(primitive.cell_clamp, primitive.cell.dtype)
    if isinstance(cell, FloatCell):
        return kernel("lstm_cell_float"), clamp
    stage, stage_fields = output_stage(cell.output_stage, primitive.x.dtype)
    if not isinstance(cell, TabulatedCell):
        fields: Fields = {"integer_bits": cell.integer_bits, **clamp, "stage": stage_fields}
        return kernel("lstm_cell_fixed_point", STAGE=stage), fields
    (rounding, forget), (_, update) = one_rescale(cell.forget_rescale), one_rescale(cell.update_rescale)
    return kernel("lstm_cell_tabulated", RESCALE=rounding, STAGE=stage), {
        "samples": sigmoid_samples().astype(np.uint16),
        "forget": forget,
        "update": update,
        **clamp,
        "multiplier": cell.tanh.multiplier,
        "shift": cell.tanh.shift,
        "stage": stage_fields,
    }
