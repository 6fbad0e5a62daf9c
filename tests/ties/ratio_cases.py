"""Scales whose ratio gives other results in float32 than in float64, for operators that no `Setting` tells apart."""

import numpy as np

from circletool import Quantization
from tests.support.models import Value
from tests.ties.recurrent_cases import half_open_lstm
from tests.ties.settings import case, one_run, ramp

ONCE = ("halves",)


@case("ABS RELU LEAKY_RELU", "int8,float32-ratio", "int16,float32-ratio", settings=ONCE)
def three_quarters(setting, kind, variant):
    """0.21 / 0.28 is exactly 3/4 in float32 alone."""
    x = ramp(setting, variant.split(",")[0], 0.21)
    return one_run(kind, x, quantization=Quantization(0.28, 0))


@case("HARD_SWISH", "int8,float32-ratio", settings=ONCE)
def hard_swish(setting, kind, variant):
    """The two ratios round to neighbouring 16-bit multipliers."""
    x = Value(np.arange(-128, 128).astype(np.int8), Quantization(0.0595, 0))
    return one_run(kind, x, quantization=Quantization(0.0319, 0))


@case("DIV", "int8,float32-ratio", settings=ONCE)
def div(setting, kind, variant):
    """No quotient is far below 1 LSB, where older wheels fail an assertion."""
    a, b = np.meshgrid(np.arange(20, 36, dtype=np.int8), np.int8([-7, -3, 1, 2, 3, 5]))
    operands = Value(a.ravel(), Quantization(0.21, 0)), Value(b.ravel(), Quantization(0.7, 0))
    return one_run(kind, *operands, quantization=Quantization(0.2, 0))


@case("UNIDIRECTIONAL_SEQUENCE_LSTM", "int8,float32-ratio", settings=ONCE)
def lstm(setting, kind, variant):
    """The product of the input's scale and the weights' is a power of two in float32 alone."""
    model, runs = half_open_lstm(setting, kind, variant)
    x, *weights = model.main.operators[0].inputs[:5]
    x.quantization = Quantization(2**-13 / 0.19, x.quantization.zero_point)
    for matrix in weights:
        matrix.quantization = Quantization(0.19)
    return model, runs
