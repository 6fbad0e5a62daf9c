"""Random graphs full of the patterns that the passes look for, and of near misses."""

import numpy as np

from circletool import Quantization
from tests.backends.native_graphs import RandomGraph


class WastefulGraph(RandomGraph):
    def layer(self, x):
        kinds = (self.add_convolution, self.add_depthwise, self.add_fully_connected, self.add_transpose_conv)
        return self.pick(*kinds)(x)

    def activation(self):
        return {"fused_activation_function": self.pick(*["NONE"] * 6, "RELU", "RELU6", "RELU_N1_TO_1")}

    def like(self, x):
        return {"quantization": x.quantization} if x.quantization else {}

    def shared(self, x):
        """Now and then a tensor inside a pattern gets another use."""
        if self.rng.random() < 0.2 and len(x.shape) == 4 and x.dtype == self.dtype:
            self.tensors.append(x)
        return x

    def affine(self, x):
        for _ in range(self.pick(1, 2, 3)):
            shape = self.pick((), (1,), x.shape[-1:], x.shape[-1:], (1, 1, x.shape[-1]), (x.shape[-2], 1))
            values = self.values(shape) + np.float32(3 * self.pick(1, -1)) if self.is_float else self.values(shape)
            constant = self.b.constant(values / 3 if self.is_float else values, **self.result())
            name = self.pick("add", "mul", "sub", "div" if self.is_float else "mul")
            operands = [x, constant][:: 1 if name == "div" else self.pick(1, -1)]
            x = self.shared(getattr(self.b, name)(*operands, **self.activation(), **self.result()))
        return x

    def clamp(self, x):
        for _ in range(self.pick(1, 1, 2)):
            if (name := self.pick("relu", "relu6", "relu_n1_to_1", "minimum", "maximum")).startswith("relu"):
                x = getattr(self.b, name)(x, **self.pick(self.like(x), self.like(x), self.result()))
            else:
                bound = np.float32(self.pick(0, -1, 0.5) if name == "maximum" else self.pick(6, 1, 2))
                value = x.quantization.quantize(bound, x.dtype) if x.quantization else bound
                x = getattr(self.b, name)(x, self.b.constant(value, **self.like(x)), **self.like(x))
        return x

    def add_transpose_conv(self, x):
        kernel, strides = [self.pick(1, 2, 3, 4) for _ in "hw"], [self.pick(1, 2, 3) for _ in "hw"]
        padding, channels = self.pick("SAME", "VALID"), self.pick(1, 3, 4)
        sizes = [
            size * stride if padding == "SAME" else (size - 1) * stride + taps
            for size, stride, taps in zip(x.shape[1:3], strides, kernel, strict=True)
        ]
        if max(sizes) > 40:
            return self.add_pool(x)
        weights, bias = self.weights(x, (channels, *kernel, x.shape[3]), 0)
        if self.dtype == "int16":
            bias = self.b.constant(bias.values().astype(np.int64), quantization=bias.quantization)
        options = {"padding": padding, "stride_h": strides[0], "stride_w": strides[1]} | self.result()
        return self.b.transpose_conv([x.shape[0], *sizes, channels], weights, x, self.pick(bias, None), **options)

    def add_normalized_layer(self, x):
        return self.clamp(self.affine(self.shared(self.layer(x))))

    def add_layer_after_arithmetic(self, x):
        return self.layer(self.affine(x))

    def add_clamped(self, x):
        return self.clamp(self.shared(self.pick(self.layer, self.add_pool, self.add_binary)(x)))

    def add_behind_reshape(self, x):
        y = self.layer(x)
        flat = self.b.reshape(y, self.pick([-1, y.shape[3]], [y.shape[0], y.shape[3], -1]))
        flat = self.b.reshape(flat, [1, *flat.shape]) if len(flat.shape) == 2 else flat
        return self.b.reshape(self.pick(self.affine, self.clamp)(flat), y.shape)

    def add_padded_layer(self, x):
        kernel, strides = [self.pick(1, 2, 3, 5) for _ in "hw"], [self.pick(1, 2) for _ in "hw"]
        margins = [self.pick(((k - 1) // 2, k // 2), ((k - 1) // 2, k // 2), (0, k - 1), (k, 1)) for k in kernel]
        padded = self.shared(self.b.pad(x, [(0, 0), *margins, (0, 0)]))
        return self.convolution(padded, kernel, padding="VALID", stride_h=strides[0], stride_w=strides[1])

    def convolution(self, x, kernel, **options):
        if self.pick(True, False):
            weights = self.weights(x, (1, *kernel, x.shape[3]), 3)
            return self.b.depthwise_conv_2d(x, *weights, **options, **self.result())
        return self.b.conv_2d(x, *self.weights(x, (3, *kernel, x.shape[3]), 0), **options, **self.result())

    def add_dilated(self, x):
        block, kernel = np.array([self.pick(1, 2, 3) for _ in "hw"]), np.array([self.pick(1, 2, 3) for _ in "hw"])
        span = (kernel - 1) * block
        before = self.pick(span // 2, span // 2, span)
        after = span - before + self.pick(0, 0, 1)
        extra = -(x.shape[1:3] + before + after) % block
        batches = self.shared(self.b.space_to_batch_nd(x, block, np.stack([before, after + extra], 1)))
        y = self.convolution(batches, kernel.tolist(), padding=self.pick("VALID", "VALID", "SAME"))
        return self.b.batch_to_space_nd(y, block, np.stack([0 * extra, extra], 1))

    def add_transposes(self, x):
        order = self.rng.permutation(4)
        moved = self.shared(self.b.transpose(x, order))
        return self.b.transpose(moved, self.pick(np.argsort(order), np.argsort(order)[[0, 2, 1, 3]]))

    def add_between_transposes(self, x):
        order = self.rng.permutation(4)
        moved = self.shared(self.b.transpose(self.pick(x, self.layer(x)), order))
        moved = self.pick(self.affine, self.clamp, self.add_repetition)(moved)
        return self.b.transpose(self.shared(moved), np.argsort(order))

    def add_reshapes(self, x):
        flat = self.b.squeeze(self.b.expand_dims(self.b.reshape(x, [-1]), 0), squeeze_dims=[0])
        return self.b.reshape(flat, self.pick(x.shape, (*x.shape[2::-1], x.shape[3])))

    def add_shape_arithmetic(self, x):
        batch = self.b.strided_slice(self.b.shape(x), [0], [1], [1], shrink_axis_mask=1)
        return self.b.reshape(x, self.b.pack(batch, *(np.int32(size) for size in (-1, 1, x.shape[3]))))

    def add_identity(self, x):
        return self.pick(
            lambda: self.b.pad(x, np.zeros((4, 2), np.int32)),
            lambda: self.b.slice(x, [0] * 4, x.shape),
            lambda: self.b.strided_slice(x, [0] * 4, [0] * 4, [1, self.pick(1, -1), 1, 1], begin_mask=15, end_mask=15),
            lambda: self.b.concatenation(x, axis=1),
            lambda: self.b.max_pool_2d(x, filter_height=1, filter_width=1, stride_h=self.pick(1, 2), stride_w=1),
            lambda: self.b.mul(x, 1) if self.is_float else self.b.transpose(x, [0, 1, 2, 3]),
        )()

    def add_repetition(self, x):
        first, second = (self.b.leaky_relu(x, alpha=self.pick(0.2, 0.2, 0.5), **self.like(x)) for _ in "ab")
        return self.b.add(self.shared(first), self.shared(second), **self.result())

    def add_constant_arithmetic(self, x):
        a, b = (self.b.constant(self.values(x.shape[3:]), **self.result()) for _ in "ab")
        return self.b.add(x, self.pick(self.b.mul, self.b.sub)(a, b, **self.result()), **self.result())

    def add_round_trip(self, x):
        if self.is_float:
            return self.b.cast(self.b.cast(x, dtype="float64"), dtype="float32")
        finer = Quantization(x.quantization.scale / self.pick(1, 3, 64))
        wide = self.pick(self.b.dequantize(x), self.b.quantize(x, dtype="int16", quantization=finer))
        return self.b.quantize(wide, dtype=self.dtype, **self.pick(self.like(x), self.result()))
