"""SVDF and the integer LSTMs on rounding ties."""

import numpy as np

import circletool
from circletool import DType, Quantization, Tensor
from tests.support.models import Value, const
from tests.support.recurrent import pattern
from tests.ties.settings import INPUT_ZERO_POINTS, OUTPUT_ZERO_POINTS, case, one_run


def three_runs(setting, builder, outputs):
    model = builder.build(*outputs)
    (x,) = model.main.inputs
    return model, [[setting.input(x.shape, str(x.dtype), start=start).array] for start in (1, 30, 70)]


@case("SVDF", "int8,int16")
@case("SVDF", "int8,int8", wrong_in="litert")
def svdf(setting, kind, variant):
    """Both the state and the output are requantized by the setting's ratio. A variant ends in the state's type."""
    builder, state_type = circletool.Builder("circle"), variant.split(",")[1]
    state_scale = setting.input_scale / setting.second_scale
    source = Quantization(state_scale * setting.ratio / setting.second_scale, INPUT_ZERO_POINTS["int8"])
    x = builder.input("x", (4, 3), "int8", source)
    feature_weights = builder.constant(pattern((8, 3), 3, 3), "int8", Quantization(setting.second_scale))
    time_weights = builder.constant(pattern((8, 2), 9, 3), state_type, Quantization(setting.second_scale))
    bias = builder.constant(pattern((4,), 5, 9), "int32", Quantization(setting.input_scale))
    state = builder.variable("state", (4, 16), state_type, Quantization(state_scale, INPUT_ZERO_POINTS[state_type]))
    options = {"rank": 2, "fused_activation_function": "RELU", "quantization": setting.output("int8")}
    return three_runs(
        setting, builder, builder.operator(kind, x, feature_weights, time_weights, bias, state, **options)
    )


def lstm_intermediates(dtype, hidden_quantization):
    gates = [Tensor("", DType.INT16, (0,), Quantization(2**-12)) for _ in range(4)]
    return [*gates, Tensor("", DType.INT8, (0,), hidden_quantization)] if dtype == "int8" else []


@case("UNIDIRECTIONAL_SEQUENCE_LSTM", "int8", "int16")
@case("LSTM", "int8", "int8,peepholes,projection,norms")
def lstm(setting, kind, variant):
    """The gates' accumulators are requantized to the scale 2**-12 by 8 times the setting's ratio."""
    (dtype, *extras), builder, cells = variant.split(","), circletool.Builder("circle"), 4
    is_int8 = dtype == "int8"
    ratio = setting.ratio * (8 if is_int8 else 1 / 4)
    hidden_quantization = Quantization(2**-8 if is_int8 else 2**-15, OUTPUT_ZERO_POINTS[dtype])

    def per_gate(shape, dtype, scale, most, start, count=4):
        return [
            builder.constant(pattern(shape, start + 13 * gate, most), dtype, Quantization(scale))
            for gate in range(count)
        ]

    shape = (4, 3) if kind == "LSTM" else (2, 2, 3)
    x = builder.input("x", shape, dtype, Quantization(2**-5, INPUT_ZERO_POINTS[dtype]))
    weights = per_gate((cells, 3), "int8", ratio * 2**-7, 125, 1)
    weights += per_gate((cells, cells), "int8", setting.ratio * 2**-4, 50, 7)
    peepholes = per_gate((cells,), "int16", setting.ratio / 8, 20, 3, count=3) if extras else [None] * 3
    biases = per_gate((cells,), "int32" if is_int8 else "int64", ratio * 2**-12, 3000, 5)
    projection = per_gate((cells, cells), "int8", setting.ratio / 4, 9, 2, count=1) if extras else [None]
    hidden = builder.variable("hidden", (shape[0], cells), dtype, hidden_quantization)
    cell = builder.variable("cell", (shape[0], cells), "int16", Quantization(2**-12))
    norms = per_gate((cells,), "int16", 2**-10, 2000, 11) if extras else [None] * 4
    intermediates = lstm_intermediates(dtype, hidden_quantization)
    options = {"cell_clip": 0.75, "proj_clip": 0.25 * bool(extras), "intermediates": intermediates}
    operands = [x, *weights, *peepholes, *biases, *projection, None, hidden, cell, *norms]
    return three_runs(setting, builder, builder.operator(kind, *operands, **options))


@case("UNIDIRECTIONAL_SEQUENCE_LSTM", "int8,half-open", "int16,half-open")
@case("LSTM", "int8,half-open", "int8,half-open,projection")
def half_open_lstm(setting, kind, variant):
    """Three gates have no weights, so they are exactly 1/2 and their products are ties.

    Values stay where tanh is linear, and the output's scale is the cell's, so that 1 LSB anywhere reaches the output.
    """
    (dtype, _, *projected), builder, cells = variant.split(","), circletool.Builder("circle"), 4
    hidden_quantization = Quantization(2**-12, OUTPUT_ZERO_POINTS[dtype])

    def cell_gate_only(shape, dtype, scale, most):
        values = [pattern(shape, 3, most) * (gate == 2) for gate in range(4)]
        return [builder.constant(each, dtype, Quantization(scale)) for each in values]

    shape = (8, 3) if kind == "LSTM" else (4, 2, 3)
    x = builder.input("x", shape, dtype, Quantization(2**-12, INPUT_ZERO_POINTS[dtype]))
    weights = cell_gate_only((cells, 3), "int8", setting.ratio, 5)
    weights += cell_gate_only((cells, cells), "int8", setting.ratio, 3)
    biases = cell_gate_only((cells,), "int32" if dtype == "int8" else "int64", setting.input_scale, 9)
    projection = (
        builder.constant(pattern((cells, cells), 2, 3), "int8", Quantization(setting.ratio)) if projected else None
    )
    hidden = builder.variable("hidden", (shape[0], cells), dtype, hidden_quantization)
    cell = builder.variable("cell", (shape[0], cells), "int16", Quantization(2**-12))
    operands = [x, *weights, None, None, None, *biases, projection, None, hidden, cell, *[None] * 4]
    outputs = builder.operator(kind, *operands, intermediates=lstm_intermediates(dtype, hidden_quantization))
    return three_runs(setting, builder, outputs)


@case("LSTM", "uint8,basic")
def basic_lstm(setting, kind, _):
    """All scales but the weights' are fixed. The gates' accumulators are requantized by the setting's ratio."""
    activations, scale = Quantization(2**-7, 128), setting.ratio * 2**-5
    x, hidden = (Value((pattern((4, 3), start, 127) + 128).astype(np.uint8), activations) for start in (1, 30))
    weights = const(pattern((12, 6), 3, 100) + 133, Quantization(scale, 133), "uint8")
    bias = const(pattern((12,), 5, 3000), Quantization(scale / 128), "int32")
    cell = Value(pattern((4, 3), 7, setting.spread, np.int16), Quantization(2**-11))
    return one_run(kind, x, hidden, weights, bias, cell, kernel_type="BASIC")
