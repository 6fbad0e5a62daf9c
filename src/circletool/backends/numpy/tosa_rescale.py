"""TOSA's RESCALE, which refuses the inputs for which the specification defines no result."""

import numpy as np

from circletool.backends import Kernel
from circletool.backends.numpy.unpredictable import refuse, require_within
from circletool.ir import Array
from circletool.numerics.fixed_point import Rounding
from circletool.primitives import TosaRescale

_RUN_LENGTH = 2**13
"""Elements that go through all passes at once, so that they stay in the cache."""


def tosa_rescale(primitive: TosaRescale) -> Kernel:
    stage, shifts, zero_point = primitive.output_stage, primitive.shifts, primitive.input_zero_point
    multipliers, source, result = stage.rescale.multiplier, primitive.input_dtype, primitive.result
    refuse(multipliers < 0, "multiplier", multipliers, "below 0")
    require_within("shift", shifts, 2, 62)
    lows, highs = (end + zero_point for end in primitive.domain())
    safe_low, safe_high = int(lows.max()), int(highs.min())
    always_safe = safe_low <= source.bounds[0] and source.bounds[1] <= safe_high

    length = shifts.size * max(1, min(_RUN_LENGTH, result.size) // shifts.size)
    second_rounding = ((stage.rescale.rounding is Rounding.DOUBLE) & (shifts > 31)) * 2**30
    vectors = [multipliers, -2 * second_rounding, (1 << (shifts - 1)) + second_rounding, shifts]
    tiled, rounds_twice = np.tile(vectors, length // shifts.size), second_rounding.any()
    low, high = (np.int64(bound - stage.zero_point) for bound in (stage.low, stage.high))

    def run(x: Array) -> Array:
        x = x.view(source.numpy)
        if not always_safe and (int(x.min()) < safe_low or int(x.max()) > safe_high):
            refuse(((x < lows) | (x > highs)).reshape(x.shape), "x", x, "too large for its multiplier and shift")
        flat, out = x.reshape(-1), np.empty(x.size, stage.dtype.numpy)
        for start in range(0, flat.size, length):
            part = slice(start, start + length)
            values = flat[part].astype(np.int64)
            factors, if_negative, rounding, counts = tiled[:, : values.size]
            if zero_point:
                values -= zero_point
            values *= factors
            if rounds_twice:
                values += (values >> 63) & if_negative
            values += rounding
            values >>= counts
            np.add(values.clip(low, high, values), stage.zero_point, out[part], casting="unsafe")
        return out.view(result.dtype.numpy).reshape(result.shape)

    return run
