"""Random graphs of the operators that the native kernels cover, with sizes that fit no vector."""

import numpy as np

from circletool import Builder, Quantization

CHANNELS = (1, 2, 3, 4, 5, 8, 9, 15, 16, 17, 24, 33, 40, 70)
ACTIVATIONS = ("NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1")


class RandomGraph:
    def __init__(self, seed, dtype):
        self.rng, self.dtype, self.b = np.random.default_rng(seed), dtype, Builder()
        self.is_float = dtype == "float32"
        shape = (self.pick(1, 1, 2, 3), self.size(), self.size(), self.pick(*CHANNELS))
        self.tensors = [self.b.input("x", shape, dtype, self.quantization())]
        for _ in range(self.rng.integers(2, 7)):
            x = self.tensors[-1] if self.rng.random() < 0.8 else self.pick(*self.tensors)
            self.tensors.append(getattr(self, self.pick(*self.steps()))(x))
        self.model = self.b.build(*dict.fromkeys([self.tensors[-1], self.pick(*self.tensors[1:])]))

    def steps(self):
        return [name for name in dir(self) if name.startswith("add_")] + ["add_convolution", "add_depthwise"]

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def size(self):
        return int(self.rng.integers(1, 14))

    def values(self, shape, dtype=None):
        dtype = np.dtype(dtype or self.dtype)
        if dtype.kind == "f":
            return self.rng.normal(size=shape).astype(dtype)
        return self.rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)

    def scale(self, typical, count=()):
        """Every third is a power of two, so that results fall on ties."""
        exponents = np.log2(typical) + self.rng.uniform(-1, 1, count)
        return 2.0 ** (np.round(exponents) if self.rng.random() < 1 / 3 else exponents)

    def quantization(self):
        if self.is_float:
            return None
        if self.dtype == "int16":
            return Quantization(self.scale(2**-13))
        return Quantization(self.scale(2**-5), int(self.rng.integers(-40, 40)) + 128 * (self.dtype == "uint8"))

    def result(self):
        return {} if self.is_float else {"quantization": self.quantization()}

    def activation(self):
        return {"fused_activation_function": self.pick(*ACTIVATIONS)}

    def weights(self, x, shape, axis):
        channels, depth = shape[axis], np.prod(shape) // shape[axis]
        if self.is_float:
            return self.values(shape) / np.float32(np.sqrt(depth)), self.values(channels)
        if self.dtype == "uint8":
            quantization = Quantization(self.scale(0.01 / np.sqrt(depth)), int(self.rng.integers(100, 156)))
        else:
            quantization = Quantization(self.scale(0.01 / np.sqrt(depth), self.pick(1, channels)), 0, axis)
        weights = self.b.constant(
            self.values(shape, "uint8" if self.dtype == "uint8" else "int8"), quantization=quantization
        )
        bias = self.rng.integers(-5000, 5000, channels).astype(
            self.pick("int32", "int64") if self.dtype == "int16" else "int32"
        )
        return weights, self.b.constant(bias, quantization=Quantization(quantization.scales * x.quantization.scale))

    def window(self, x, dilates=True):
        kernel, dilation = (
            [self.pick(1, 2, 3, 3, 5) for _ in "hw"],
            [self.pick(1, 1, 2) if dilates else 1 for _ in "hw"],
        )
        fits = all((k - 1) * d < size for k, d, size in zip(kernel, dilation, x.shape[1:3], strict=True))
        options = {"padding": self.pick("SAME", "VALID") if fits else "SAME"} | self.activation()
        options |= {"stride_h": self.pick(1, 1, 2, 3), "stride_w": self.pick(1, 1, 2)}
        return kernel, options | (
            {"dilation_h_factor": dilation[0], "dilation_w_factor": dilation[1]} if dilates else {}
        )

    def add_convolution(self, x):
        kernel, options = self.window(x)
        groups = self.pick(1, 1, *(count for count in (2, 3) if x.shape[3] % count == 0))
        shape = (groups * self.pick(*CHANNELS), *kernel, x.shape[3] // groups)
        return self.b.conv_2d(x, *self.weights(x, shape, 0), **options, **self.result())

    def add_depthwise(self, x):
        kernel, options = self.window(x)
        shape = (1, *kernel, x.shape[3] * (self.pick(1, 1, 2) if x.shape[3] < 10 else 1))
        return self.b.depthwise_conv_2d(x, *self.weights(x, shape, 3), **options, **self.result())

    def add_fully_connected(self, x):
        weights = self.weights(x, (self.pick(*CHANNELS), x.shape[3]), 0)
        return self.b.fully_connected(x, *weights, keep_num_dims=True, **self.activation(), **self.result())

    def add_matmul(self, x):
        if self.pick(True, False):
            return self.b.batch_matmul(x, x, adjoint_rhs=True, **self.result())
        shape = (*self.pick((), (x.shape[1],)), x.shape[3], self.pick(*CHANNELS))
        return self.b.batch_matmul(x, self.b.constant(self.values(shape), **self.result()), **self.result())

    def add_binary(self, x):
        shape = [self.pick(1, size) for size in x.shape][self.pick(0, 0, 1, 3) :]
        others = [other for other in self.tensors if other.shape == x.shape]
        operands = [x, self.pick(self.pick(*others), self.b.constant(self.values(shape), **self.result()))]
        operation = self.pick(self.b.add, self.b.sub, self.b.mul)
        return operation(*operands[:: self.pick(1, -1)], **self.activation(), **self.result())

    def add_pool(self, x):
        (height, width), options = self.window(x, dilates=False)
        pool = self.pick(self.b.average_pool_2d, self.b.max_pool_2d)
        return pool(x, filter_height=height, filter_width=width, **options)

    def add_reduction(self, x):
        axes = self.pick([1, 2], [3], [1], [0, 1, 2])
        return self.pick(self.b.mean, self.b.sum)(x, axes, keep_dims=True, **self.result())

    def add_softmax(self, x):
        return self.b.softmax(x, beta=self.pick(1.0, 0.4))

    def add_activation(self, x):
        if self.is_float and self.pick(True, False):
            return self.b.prelu(x, self.values(x.shape[3]))
        if self.pick(True, False):
            return self.pick(self.b.tanh, self.b.relu6)(x, **self.result())
        return self.pick(self.b.relu, self.b.leaky_relu)(x, **self.result())

    def add_conversion(self, x):
        if self.is_float:
            return self.b.relu(x)
        return self.b.quantize(self.pick(x, self.b.dequantize(x)), dtype=self.dtype, **self.result())

    def add_padding(self, x):
        return self.b.pad(x, self.rng.integers(0, 3, (4, 2)) * [[0], [1], [1], [self.pick(0, 1)]])

    def add_concatenation(self, x):
        return self.b.concatenation(x, x, axis=self.pick(0, 1, 2, 3))

    def add_reshape(self, x):
        return self.b.reshape(x, [x.shape[0], x.shape[2], x.shape[1], x.shape[3]])

    def add_transpose(self, x):
        return self.b.transpose(x, self.rng.permutation(4))

    def add_slice(self, x):
        steps = [self.pick(1, 1, 2, -1) for _ in x.shape]
        begin = [self.pick(0, int(self.rng.integers(size))) for size in x.shape]
        return self.b.strided_slice(x, begin, [0] * 4, steps, end_mask=15)

    def add_resize(self, x):
        resize = self.pick(self.b.resize_bilinear, self.b.resize_bilinear, self.b.resize_nearest_neighbor)
        options = self.pick({}, {"align_corners": True}, {"half_pixel_centers": True})
        return resize(x, [self.size(), self.pick(self.size(), 2 * x.shape[2])], **options)

    def add_numpy_operator(self, x):
        return self.b.maximum(x, x)
