"""Random cases. A function marked `@case` draws one model of its operator from a `Draw`."""

import numpy as np

import circletool
from circletool import DType, Quantization

CASES = {}
"""(kind, variant) to the function that draws such a case."""


def case(kinds, *variants):
    """Register `function(draw, kind, variant) -> outputs` for space-separated kinds. A variant is mostly a type."""

    def register(function):
        for kind in kinds.split():
            for variant in variants:
                CASES[kind, variant] = function
        return function

    return register


class Draw:
    def __init__(self, rng, wants_ties=False):
        self.rng = rng
        self.wants_ties, self.on_ties = wants_ties, False
        self.builder = circletool.Builder("circle")
        self.feeds = []
        """For each graph input, a function that draws its array."""
        self.steps = 1
        """Runs on one interpreter; more for operators with state."""
        self.oracles = ["micro", "litert"]
        self.distrusted = {}
        self.rtol, self.atol = 1e-5, 1e-5

    def distrust(self, oracle, reason):
        """This runtime accepts the case but is known to give garbage for it."""
        self.distrusted[oracle] = reason

    def aim_at_ties(self):
        """If this draw wants ties, scales become nearby powers of two and quantized values stay near their zero point.

        With arbitrary scales, two ways of rounding differ on only one result in thousands.
        """
        self.on_ties = self.wants_ties

    def tie_scale(self):
        return self.choice(1 / 2, 1 / 4, 1 / 8)

    def bounds(self, dtype, quantization, low, high, spread=12):
        """The bounds that were asked for; without any, those that keep a draw on ties from saturating."""
        if not (self.on_ties and quantization) or (low, high) != (None, None):
            return low, high
        (least, most), zero_point = DType.of(dtype).bounds, int(quantization.zero_points[0])
        return max(least, zero_point - spread), min(most, zero_point + spread)

    def integer(self, low, high):
        """Both ends are included."""
        return int(self.rng.integers(low, high, endpoint=True))

    def choice(self, *options):
        return options[self.integer(0, len(options) - 1)]

    def flag(self):
        return self.choice(False, True)

    def log_uniform(self, low, high):
        return float(np.float32(np.exp(self.rng.uniform(np.log(low), np.log(high)))))

    def shape(self, least_rank=1, most_rank=4, largest=6):
        return tuple(self.integer(1, largest) for _ in range(self.integer(least_rank, most_rank)))

    def broadcast_shapes(self, count=2, most_rank=4):
        full = self.shape(0, most_rank)
        if self.flag():
            return [full] * count
        return [
            tuple(self.choice(size, size, 1) for size in full[self.choice(0, self.integer(0, len(full))) :])
            for _ in range(count)
        ]

    def activation(self):
        return self.choice("NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1")

    def quantization(self, dtype, least_span=0.5, most_span=30.0):
        """One scale that spreads the type over a drawn span of reals; None for a type that is not quantized."""
        if dtype not in ("int8", "uint8", "int16"):
            return None
        low, high = DType.of(dtype).bounds
        zero_point = 0 if dtype == "int16" else self.choice(low, self.integer(low, high), self.integer(low, high))
        scale = self.tie_scale() if self.on_ties else self.log_uniform(least_span, most_span) / (high - low)
        return Quantization(scale, zero_point)

    def values(self, shape, dtype, low=None, high=None):
        """Uniform: by default all of an integer type of up to 16 bits, ±1000 for wider ones, ±4 for floats."""
        dtype = DType.of(dtype)
        if dtype is DType.BOOL:
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype.is_integer:
            least, most = dtype.bounds if dtype.bits <= 16 else (max(dtype.bounds[0], -1000), 1000)
            drawn = self.rng.integers(
                least if low is None else low, most if high is None else high, shape, endpoint=True
            )
            return np.asarray(drawn).astype(dtype.numpy)
        real, imaginary = self.rng.uniform(-4 if low is None else low, 4 if high is None else high, (2, *shape))
        return np.asarray(real + 1j * imaginary if dtype.numpy.kind == "c" else real).astype(dtype.numpy)

    def input(self, shape, dtype, quantization=None, low=None, high=None):
        low, high = self.bounds(dtype, quantization, low, high)
        self.feeds.append(lambda: self.values(shape, dtype, low, high))
        return self.builder.input(f"x{len(self.feeds)}", shape, dtype, quantization)

    def given(self, array, quantization=None):
        """A graph input with exactly these values."""
        self.feeds.append(lambda: array)
        return self.builder.input(f"x{len(self.feeds)}", array.shape, array.dtype, quantization)

    def constant(self, shape, dtype, quantization=None, low=None, high=None):
        low, high = self.bounds(dtype, quantization, low, high, spread=3)
        return self.builder.constant(self.values(shape, dtype, low, high), dtype, quantization)

    def operator(self, kind, *inputs, **options):
        return self.builder.operator(kind, *inputs, **options)
