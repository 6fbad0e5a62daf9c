"""Random chains of the layers that have int8 kernels of their own, in the shapes and ranges that those treat apart."""

import numpy as np

from circletool import Quantization
from tests.backends.native_graphs import RandomGraph


class Int8Chain(RandomGraph):
    def __init__(self, seed):
        super().__init__(seed, "int8")

    def steps(self):
        return [
            "add_convolution",
            "add_pointwise",
            "add_depthwise",
            "add_depthwise",
            "add_residual",
            "add_column",
            "add_pool",
        ]

    def window(self, x, dilates=True):
        if self.pick(True, False, False):
            (height, width), options = super().window(x, dilates)
            return [height, self.pick(1, min(width, x.shape[2]))], options
        stride, padding = self.pick(1, 1, 2), self.pick("SAME", "VALID") if min(x.shape[1:3]) > 2 else "SAME"
        return [3, 3], {"padding": padding, "stride_h": stride, "stride_w": stride} | self.activation()

    def quantization(self):
        return Quantization(self.scale(2**-5), self.pick(-128, 127, *self.rng.integers(-100, 100, 4)))

    def weights(self, x, shape, axis):
        """Most are in the symmetric range that converters use. Some channels are pruned, with a tiny scale."""
        channels, depth = shape[axis], np.prod(shape) // shape[axis]
        scales = self.scale(0.01 / np.sqrt(depth), channels) * self.pick(1, 1, 1, 8)
        bias = self.rng.integers(-5000, 5000, channels)
        pruned = self.rng.random(channels) < self.pick(0, 0, 0.2)
        scales, bias = np.where(pruned, scales * 2**-18, scales), np.where(pruned, bias * 2**18, bias)
        values = np.maximum(self.values(shape), self.pick(-127, -127, -127, -128))
        return (
            self.b.constant(values, quantization=Quantization(scales, 0, axis)),
            self.b.constant(bias.astype(np.int32), quantization=Quantization(scales * x.quantization.scale)),
        )

    def add_pointwise(self, x):
        weights = self.weights(x, (self.pick(2, 4, 7, 8, 12, 20, 36, 132), 1, 1, x.shape[3]), 0)
        return self.b.conv_2d(x, *weights, **self.activation(), **self.result())

    def add_column(self, x):
        return self.add_depthwise(self.b.reshape(x, [x.shape[0], -1, 1, x.shape[3]]))

    def add_residual(self, x):
        weights = self.weights(x, (x.shape[3], 1, 1, x.shape[3]), 0)
        operands = [x, self.b.conv_2d(x, *weights, **self.result())]
        return self.b.add(*operands[:: self.pick(1, -1)], **self.activation(), **self.result())
