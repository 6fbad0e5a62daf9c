"""Scales and values that put results on rounding ties, with non-zero zero points and active clamps.

Each operator is built for each of its types and each `Setting`. Nothing is random, so the record holds for any NumPy.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from circletool import DType, Quantization
from tests.support.models import Value, one_operator
from tests.support.recurrent import pattern

QUANTIZED = ("int8", "uint8", "int16")
INPUT_ZERO_POINTS = {"int8": -7, "uint8": 119, "int16": 0, "int32": 0}
SECOND_ZERO_POINTS = {"int8": 11, "uint8": 133, "int16": 0}
OUTPUT_ZERO_POINTS = {"int8": 5, "uint8": 141, "int16": 0, "int32": 0}


@dataclass(frozen=True)
class Setting:
    ratio: float
    """The real multiplier of the output stage."""
    output_scale: float
    activation: str
    spread: int
    """Most input values are within this many LSB of their zero point."""
    second_scale: float = 0.25
    """The scale of the weights, or of the second factor."""

    @property
    def input_scale(self):
        return self.ratio * self.output_scale

    def input(self, shape, dtype, scale=None, start=1, zero_points=INPUT_ZERO_POINTS):
        """The first and last values are the type's limits, so that results saturate."""
        zero_point, (low, high) = zero_points[dtype], DType.of(dtype).bounds
        low, high = max(low, -(2**20)), min(high, 2**20)
        values = np.clip(pattern(shape, start, min(self.spread, high)) + zero_point, low, high)
        values.flat[[0, -1]] = low, high
        return Value(values.astype(dtype), Quantization(scale or self.input_scale, zero_point))

    def factor(self, shape, dtype):
        """An input that will be multiplied by values of `second_scale`."""
        return self.input(shape, dtype, self.input_scale / self.second_scale)

    def output(self, dtype, factor=1):
        return Quantization(self.output_scale * factor, OUTPUT_ZERO_POINTS[dtype])

    def fused(self, dtype):
        return {"quantization": self.output(dtype), "fused_activation_function": self.activation}


SETTINGS = {
    # Ties in RoundingDivideByPOT, where double rounding differs from single rounding.
    "eighths": Setting(1 / 8, 1 / 2, "NONE", 23),
    # Ties in SaturatingRoundingDoublingHighMul, which go up even below zero.
    "halves": Setting(1 / 2, 1 / 16, "RELU_N1_TO_1", 18),
    # A multiplier above 1, which shifts left first.
    "three-halves": Setting(3 / 2, 1 / 8, "RELU6", 20),
    # Scales that no binary fraction holds, so results are just off ties. The clamp's limits are ties: 1 / 0.08.
    "decimal": Setting(1 / 4, 0.08, "RELU_N1_TO_1", 26, second_scale=0.1),
    # The ratio is just under 1/4 in float64, and exactly 1/4 if the product of the scales is rounded to float32.
    "under-a-quarter": Setting(1 / 4, 0.08, "RELU", 41, second_scale=0.29),
    # The whole range of the type, where results saturate and a multiplier of 15 bits differs from one of 31.
    "full-range": Setting(0.4371, 0.0173, "NONE", 32749, second_scale=0.0171),
}

CASES = {}
"""A case's name to the function that gives its model and the input arrays of each run."""
WRONG_RESULTS = {}
"""A case's name to the oracle that runs it without an error but computes wrong results, and so is not recorded."""


def case(kinds, *variants, wrong_in=None, settings=tuple(SETTINGS)):
    """Register `function(setting, kind, variant)` for space-separated kinds. A variant is mostly a type."""

    def register(function):
        for kind in kinds.split():
            for variant in variants:
                for setting in settings:
                    name = f"{kind} {variant} {setting}"
                    CASES[name] = partial(function, SETTINGS[setting], kind, variant)
                    WRONG_RESULTS[name] = wrong_in
        return function

    return register


def one_run(kind, *operands, **options):
    model, arrays = one_operator(kind, *operands, **options)
    return model, [arrays]


def ramp(setting, dtype, scale=None):
    """Consecutive values around the zero point, between others that are spread as the setting says."""
    x = setting.input((48,), dtype, scale)
    x.array[8:40] = np.arange(-16, 16) + x.quantization.zero_point
    return x
